"""Tells notebooks from scripts, and where they show the value of an expression statement."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import called_name, mentions

_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.BinOp, ast.Compare)
_VIEWS = frozenset({"len", "type", "head", "tail", "describe", "value_counts"})
"""Functions and methods that are called only for their result."""


def may_be_shown(at: Site) -> bool:
    """Whether the site starts a top-level statement of a notebook, or of a script exported from one."""
    return starts_top_level_statement(at) and in_notebook(at)


def starts_top_level_statement(at: Site) -> bool:
    offset = getattr(at.node, "col_offset", 0)
    return not offset or (at.line, offset) in at.module.cell_starts


def in_notebook(at: Site) -> bool:
    """By the file's type, or by syntax that makes sense only in a cell."""
    module = at.module
    return bool(module.cell_starts) or module.path.endswith(".ipynb") or module.memo(_has_cells, module)


def _has_cells(module: SourceModule) -> bool:
    """A bare value at the top level does nothing in a script, and `get_ipython()` is an exported magic."""
    bare = [each.value for each in (module.tree.body if module.tree else ()) if isinstance(each, ast.Expr)]
    return any(
        isinstance(each, _VALUES) or called_name(each) in _VIEWS or mentions(each, "get_ipython")
        for each in bare
    )
