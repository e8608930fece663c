"""The classes of other modules that name a class as a base."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.testcases import tests_of


def classes_based_on(project: Project, name: str) -> Iterator[tuple[SourceModule, ast.ClassDef]]:
    """By spelling: the base may be a namesake, which only resolving it tells."""
    is_a_base = re.compile(rf"^class\s+\w+[^:\n(]*\((?:[^:#]|#.*\n)*\b{re.escape(name)}\b", re.MULTILINE)
    for module in (project.checked, *project.modules_holding(name)):
        if is_a_base.search(module.source) and module.tree:
            for node in module.tree.body:
                if isinstance(node, ast.ClassDef) and name in map(_last_name, node.bases):
                    if node not in tests_of(module).definitions:
                        yield module, node


def _last_name(base: ast.expr) -> str | None:
    base = base.value if isinstance(base, ast.Subscript) else base
    return getattr(base, "attr", None) or getattr(base, "id", None)
