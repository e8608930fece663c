"""What the editor has open at one moment. It never changes, so the worker can read it at any time."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument, Workspace

from flake8_mlbugs.files.reading import is_notebook


class Part(NamedTuple):
    """What the editor calls a text document: a script, or one cell."""

    uri: str
    version: int | None
    text: str
    cell: int | None = None
    language: str | None = "python"
    """None for a cell of prose."""


class OpenFile(NamedTuple):
    uri: str
    path: str
    parts: tuple[Part, ...]
    is_saved: bool


class Moment(NamedTuple):
    files: tuple[OpenFile, ...]
    encoding: str
    disk: int
    """Grows when files or settings on disk may have changed."""
    listing: int
    """Grows when it is also worth searching the projects again."""

    def file_with(self, uri: str) -> tuple[OpenFile, Part] | None:
        parts = ((file, part) for file in self.files for part in file.parts)
        return next((each for each in parts if unquote(each[1].uri) == unquote(uri)), None)


def open_files(documents: Workspace, edited: Container[str]) -> Iterator[OpenFile]:
    """The scripts and notebooks. `edited` has the addresses of those with unsaved edits."""
    cells: set[str] = set()
    for notebook in documents.notebook_documents.values():
        cells.update(unquote(cell.document) for cell in notebook.cells)
        path = _path_of(notebook.uri, documents)
        parts = tuple(_cells(notebook, documents))
        yield OpenFile(
            notebook.uri, path + ".ipynb" * (not is_notebook(path)), parts, notebook.uri not in edited
        )
    for key, script in documents.text_documents.items():
        if key not in cells and _is_python(script):
            # An editor may show a notebook as a script, as Jupytext does.
            path = _path_of(script.uri, documents)
            parts = (Part(script.uri, script.version, script.source),)
            yield OpenFile(script.uri, path + ".py" * is_notebook(path), parts, script.uri not in edited)


def _is_python(document: TextDocument) -> bool:
    return (document.language_id or "").lower() == "python" or document.uri.endswith(".py")


def _cells(notebook: types.NotebookDocument, documents: Workspace) -> Iterator[Part]:
    for number, cell in enumerate(notebook.cells, 1):
        if text := documents.text_documents.get(unquote(cell.document)):
            is_code = cell.kind == types.NotebookCellKind.Code
            yield Part(text.uri, text.version, text.source, number, text.language_id if is_code else None)


def _path_of(uri: str, documents: Workspace) -> str:
    """What is no file stands in the root, under a name that no import or search finds."""
    if path := to_fs_path(uri):
        return os.path.abspath(path)
    name = f".untitled-{crc32(uri.encode(errors='replace')):08x}"
    return os.path.abspath(os.path.join(documents.root_path or "", name))
