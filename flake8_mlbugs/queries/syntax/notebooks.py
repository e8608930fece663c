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
    """A `__main__` guard is no level of its own."""
    offset = getattr(at.node, "col_offset", 0)
    start = at.line, offset
    return not offset or start in at.module.cell_starts or start in at.module.memo(_top_level, at.module)


def are_adjacent(earlier: Site, later: Site) -> bool:
    """Whether no top-level statement lies between those of two sites."""
    body = later.module.memo(_top_level, later.module).values()
    return not any(earlier.line < each.lineno and (each.end_lineno or 0) < later.line for each in body)


def _top_level(module: SourceModule) -> dict[tuple[int, int], ast.stmt]:
    """The statements of the module and of its `__main__` guard, by where they start."""
    return {
        (each.lineno, each.col_offset): each
        for node in (module.tree.body if module.tree else ())
        for each in (node.body if isinstance(node, ast.If) and mentions(node.test, "__name__") else [node])
    }


def in_notebook(at: Site) -> bool:
    """By the file's type, or by syntax that makes sense only in a cell."""
    module = at.module
    return bool(module.cell_starts) or module.path.endswith(".ipynb") or module.memo(_has_cells, module)


def _has_cells(module: SourceModule) -> bool:
    """A bare value at the top level does nothing in a script, and `get_ipython()` is an exported magic."""
    bare = [each.value for each in module.memo(_top_level, module).values() if isinstance(each, ast.Expr)]
    return any(
        isinstance(each, _VALUES) or called_name(each) in _VIEWS or mentions(each, "get_ipython")
        for each in bare
    )
