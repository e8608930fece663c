"""Answers by content. They are kept in the user's cache folder, where no reviewed project can plant one."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from hashlib import sha256

from flake8_mlbugs.files.writing import write_atomically

_VERSION = "v2"


class AnswerCache:
    """A damaged entry is a miss, and a folder that cannot be written to is no error."""

    def __init__(self) -> None:
        home = os.environ.get("XDG_CACHE_HOME", "")
        home = home if os.path.isabs(home) else os.path.expanduser("~/.cache")
        self._folder = os.path.join(home, "flake8-mlbugs", "llm", _VERSION)

    def read(self, key: list[str]) -> tuple[str, str] | None:
        with suppress(OSError, ValueError, RecursionError), open(self._path(key), "rb") as file:
            match json.load(file):
                case {"model": str(model), "answer": str(answer)}:
                    return model, answer
        return None

    def write(self, key: list[str], model: str, answer: str) -> None:
        with suppress(OSError):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            write_atomically(self._path(key), json.dumps({"model": model, "answer": answer}).encode())

    def _path(self, key: list[str]) -> str:
        return os.path.join(self._folder, f"{sha256(json.dumps(key).encode()).hexdigest()}.json")
