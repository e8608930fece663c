"""Opens a script or a notebook as a `Document`."""

from __future__ import annotations

import os
import stat

from flake8_mlbugs.files.document import Document, TooLargeError, UnreadableError
from flake8_mlbugs.files.script import Script
from flake8_mlbugs.source.workspace import Workspace

MAX_FILE_BYTES = 100_000_000


def read_document(path: str) -> Document:
    """The file at `path`. Raises UnreadableError; source that is not Python is listed in `problems`."""
    return load_document(path, read_bytes(path))


def load_document(path: str, content: bytes | str, workspace: Workspace | None = None) -> Document:
    """`content` as if it were the file at `path`, whose suffix tells a notebook from a script."""
    if not is_notebook(path):
        return Script(path, content, workspace)
    from flake8_mlbugs.files.notebook import Notebook

    return Notebook(path, content.encode(errors="surrogatepass") if isinstance(content, str) else content)


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_bytes(path: str) -> bytes:
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            os.listdir(path)  # raises the reason why the folder could not be searched
            raise UnreadableError("it is a folder")
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise TooLargeError(f"it is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None
    except ValueError as error:  # a null byte in the name
        raise UnreadableError(str(error)) from None
