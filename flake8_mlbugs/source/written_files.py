"""The programs within a notebook's source: the files that `%%writefile` writes, and `%%python` cells.

Each has a namespace of its own, and the notebook can import the files. In the source, such a cell stands
between two string statements, so that whatever takes source and tree needs no more than those.
"""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.source.modules import SourceModule

_WRITE, _APPEND, _END = "%%writefile:", "%%writefile -a:", "%%end"
_MARK = re.compile(r"""^['"]%%(?:writefile(?: -a)?:.*|end)['"]$""", re.MULTILINE)


class Programs(NamedTuple):
    """Every module keeps the rows that it has in the notebook's source."""

    modules: list[SourceModule]
    files: dict[str, SourceModule | None]
    """By absolute path; None for a file that is written twice, since an import may get either."""


def opening_mark(file: str, *, appends: bool) -> str:
    return ascii((_APPEND if appends else _WRITE) + file)


CLOSING_MARK = ascii(_END)


def without_marks(source: str) -> str:
    """A cell's own line that looks like a mark gets a trailing space, and so is none."""
    return _MARK.sub(r"\g<0> ", source)


def programs_in(notebook: SourceModule) -> Programs:
    if (
        CLOSING_MARK not in notebook.source
        or not notebook.path.lower().endswith(".ipynb")
        or not notebook.tree
    ):
        return Programs([notebook], {})
    own: list[tuple[range, list[ast.stmt]]] = []
    parts = [(notebook.path, own)]
    latest = {}
    for mark, rows, statements in _stretches(notebook.tree, notebook.lines):
        if mark == _END:
            own.append((rows, statements))
            continue
        name = mark.partition(":")[2] or f"<row {rows.start}>"
        path = os.path.normpath(os.path.join(notebook.folder, name))
        if path not in latest or not mark.startswith(_APPEND):
            latest[path] = len(parts)
            parts.append((path, []))
        parts[latest[path]][1].append((rows, statements))
    modules = [_module(notebook, path, stretches) for path, stretches in parts]
    files: dict[str, SourceModule | None] = {}
    for module in modules[1:]:
        files[module.path] = None if module.path in files else module
    return Programs(modules, files)


def _stretches(tree: ast.Module, lines: list[str]) -> Iterator[tuple[str, range, list[ast.stmt]]]:
    """Each mark, with the rows and the statements that follow it."""
    mark, first_row = _END, 1
    statements: list[ast.stmt] = []
    for statement in tree.body:
        match statement:
            case ast.Expr(ast.Constant(str(text))) if _MARK.match(lines[statement.lineno - 1]):
                yield mark, range(first_row, statement.lineno), statements
                mark, first_row, statements = text, statement.lineno + 1, []
            case _:
                statements.append(statement)
    yield mark, range(first_row, len(lines) + 1), statements


def _module(notebook: SourceModule, path: str, stretches: list[tuple[range, list[ast.stmt]]]) -> SourceModule:
    lines = [""] * stretches[-1][0].stop
    for rows, _ in stretches:
        lines[rows.start - 1 : rows.stop - 1] = notebook.lines[rows.start - 1 : rows.stop - 1]
    module = SourceModule(path, "\n".join(lines))
    module.shown_path = notebook.path
    module.tree = ast.Module([each for _, statements in stretches for each in statements], [])
    return module
