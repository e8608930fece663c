"""What a script or a notebook installs for itself."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from flake8_mlbugs.files.document import Document
from flake8_mlbugs.files.lexing import with_plain_newlines
from flake8_mlbugs.files.notebook_json import python_cells
from flake8_mlbugs.files.reading import is_notebook, read_bytes
from flake8_mlbugs.review.audit.dependencies import commands
from flake8_mlbugs.review.audit.dependencies.declarations import Placed, placed
from flake8_mlbugs.review.audit.dependencies.toml_files import inline_metadata


def installs_of(document: Document, calls: Sequence[ast.Call]) -> Iterator[Placed]:
    path = document.path
    if not is_notebook(path):
        text = with_plain_newlines(document.texts()[None])
        magics = "\n".join(line for line in text.split("\n") if line.startswith("# MAGIC"))  # Databricks
        entries = (*inline_metadata(text), *commands.shell(magics), *commands.python_calls(calls))
        yield from placed(entries, path, text)
        return
    # The document leaves out cells such as `%%bash`.
    for number, cell in python_cells(read_bytes(path)).items():
        text = with_plain_newlines(cell or "")
        for entry, span in placed((*inline_metadata(text), *commands.cell(text)), path, text):
            yield entry, span._replace(cell=number)
