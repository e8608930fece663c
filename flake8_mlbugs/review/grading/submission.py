"""All the code that a submission can run: its file, the modules that it imports, and code in its strings."""

from __future__ import annotations

import ast
import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from flake8_mlbugs.config.table import dig
from flake8_mlbugs.files.document import Document, Span, UnreadableError
from flake8_mlbugs.files.lexing import with_plain_newlines
from flake8_mlbugs.files.reading import is_notebook, read_bytes
from flake8_mlbugs.review.grading import embedded
from flake8_mlbugs.review.grading.embedded import ScriptRun
from flake8_mlbugs.review.grading.names import Names
from flake8_mlbugs.review.outline import is_under
from flake8_mlbugs.review.places import span_of
from flake8_mlbugs.session import Session
from flake8_mlbugs.source.imports import Project

MAX_FILES = 200
MAX_PIECES = 10_000


class Piece(NamedTuple):
    """A whole file, or a snippet in one."""

    path: str
    names: Names
    locate: Callable[[ast.AST], Span]
    is_file: bool = False


class Submission:
    """The submitted file comes first in `documents` and `pieces`. `unread` says what was left out."""

    def __init__(self, path: str, content: bytes | str, provided: Sequence[str], session: Session) -> None:
        """Raises UnreadableError for the submitted file."""
        self._session = session
        self.documents = [session.load(path, content)]
        self.pieces: list[Piece] = []
        self.unread: list[str] = []
        self._folder = os.path.dirname(path)
        self._provided = provided
        self._contents = {path: content}
        seen = {os.path.realpath(path)}
        for document in self.documents:
            for path in self._take_in(document):
                name = os.path.relpath(path, self._folder)
                if os.path.realpath(path) in seen:
                    continue
                seen.add(os.path.realpath(path))
                if len(seen) > MAX_FILES:
                    self.unread.append(f"it imports more than {MAX_FILES} files, too many to be graded")
                    return
                try:
                    self._contents[path] = read_bytes(path)
                    module = session.load(path, self._contents[path])
                except UnreadableError as error:
                    self.unread.append(f"{name} cannot be read: {error}")
                    continue
                if not _is_written_by(document, module):
                    self.documents.append(module)

    def _take_in(self, document: Document) -> Iterator[str]:
        """Adds a file's pieces, and gives the files that they import or run."""
        project = document.tree and self._session.project(document.source, document.path, document.tree)
        if not (project and document.tree):
            return
        whole = Piece(document.path, Names(document.tree), partial(span_of, document=document), True)
        pieces = [whole]
        for cell, text in _code_cells(document.path, self._contents[document.path]):
            # Jupyter runs a cell as Python whatever language an editor has labelled it with.
            scan = embedded.in_cell if cell in document.texts() else embedded.whole_cell
            for found in scan(with_plain_newlines(text)):
                if isinstance(found, ScriptRun):
                    yield from self._script(found.path)
                else:
                    locate = partial(_in_cell, document.path, cell, found.rows_above)
                    pieces.append(_piece(found, whole, locate))
        for piece in pieces:
            if len(pieces) > MAX_PIECES:  # a string can run itself
                self.unread.append("it holds too much code in strings and magics to be graded")
                return
            for call in piece.names.calls:
                for found in embedded.in_call(call, piece.names):
                    if isinstance(found, ScriptRun):
                        yield from self._script(found.path)
                    else:
                        pieces.append(_piece(found, piece, partial(_at, piece.locate(call))))
            for each in piece.names.imports():
                yield from self._modules(each.name, project)
        self.pieces += pieces

    def _script(self, name: str) -> Iterator[str]:
        path = os.path.normpath(os.path.join(self._folder, name))
        if path.startswith(os.path.join(self._folder, "")) and os.path.isfile(path):
            yield path

    def _modules(self, name: str, project: Project) -> Iterator[str]:
        """The files that importing a dotted name runs: those of its packages too."""
        parts = name.lstrip(".").split(".")
        level = len(name) - len(name.lstrip("."))
        base = os.path.join(project.checked.folder, *[os.pardir] * (level - 1)) if level else self._folder
        for count in range(1, len(parts) + 1):
            # Python takes the file beside the script even if it is huge, or has the name of a library.
            stem = os.path.normpath(os.path.join(base, *parts[:count]))
            if not all(part.isidentifier() for part in parts[:count]):
                return
            if not level and any(is_under(".".join(parts[:count]), each) for each in self._provided):
                return
            if near := next(filter(os.path.isfile, (os.path.join(stem, "__init__.py"), f"{stem}.py")), None):
                yield near
            elif (module := project.find(project.checked, ".".join(parts[:count]), level)) and module.source:
                yield from filter(os.path.isfile, [module.path])  # not one that only a cell writes


def _is_written_by(notebook: Document, module: Document) -> bool:
    """What a `%%writefile` cell has left on disk is graded once, in the cell."""
    cells = (with_plain_newlines(text).partition("\n") for cell, text in notebook.texts().items() if cell)
    return any(
        head.split() == ["%%writefile", os.path.basename(module.path)]
        and body.strip() == module.source.strip()
        for head, _, body in cells
    )


def _code_cells(path: str, content: bytes | str) -> Iterator[tuple[int, str]]:
    """As they were typed, also those that the checker leaves out. The notebook is known to be valid."""
    if not is_notebook(path):
        return
    notebook = json.loads(content.removeprefix("\ufeff") if isinstance(content, str) else content)
    sheets = notebook["worksheets"] if isinstance(notebook.get("worksheets"), list) else []
    cells = dig(notebook, "cells") or dig(next(iter(sheets), None), "cells")
    for number, cell in enumerate(cells if isinstance(cells, list) else (), 1):
        if dig(cell, "cell_type") == "code":
            source = cell.get("source", cell.get("input"))
            yield number, "".join(map(str, source)) if isinstance(source, list) else str(source)


def _piece(snippet: embedded.Snippet, host: Piece, locate: Callable[[ast.AST], Span]) -> Piece:
    return Piece(host.path, Names(snippet.tree, None if snippet.is_apart else host.names), locate)


def _in_cell(path: str, cell: int, rows_above: int, node: ast.AST) -> Span:
    row = rows_above + getattr(node, "lineno", 1)
    return Span(path, cell, row, 1, row, 2)


def _at(span: Span, _node: ast.AST) -> Span:
    return span
