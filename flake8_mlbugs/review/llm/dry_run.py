"""Writes requests as text files, and sends nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.writing import write_atomically
from flake8_mlbugs.review.llm import prompt
from flake8_mlbugs.review.llm.context.plans import Request

_NAME = re.compile(r"\d{3,}-[\w.-]*\.txt")
_MAX_STEM_CHARS = 60
_OPENING = prompt.REVIEW[:40].encode()


def write_requests(requests: Sequence[Request], folder: str) -> list[str]:
    """The path of each. An earlier dry run's files go, so that the folder holds only what would be sent.

    Raises UsageError.
    """
    paths = [os.path.join(folder, _name(number, each)) for number, each in enumerate(requests, 1)]
    try:
        os.makedirs(folder, exist_ok=True)
        earlier = {path for name in os.listdir(folder) if _is_a_request(path := os.path.join(folder, name))}
        if taken := next((each for each in paths if os.path.lexists(each) and each not in earlier), None):
            raise UsageError(f"{taken} is not from a dry run, and would be replaced; name another folder")
        for path in earlier.difference(paths):
            os.unlink(path)
        for path, request in zip(paths, requests, strict=True):
            write_atomically(path, request.message.text.encode())
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"{folder}: the requests cannot be written: {reason}") from None
    return paths


def _name(number: int, request: Request) -> str:
    stem = os.path.splitext(os.path.basename(request.runs[0]))[0][:_MAX_STEM_CHARS]
    return f"{number:03}-{re.sub(r'[^A-Za-z0-9_.-]+', '_', '-'.join((stem, *request.parts)))}.txt"


def _is_a_request(path: str) -> bool:
    if not _NAME.fullmatch(os.path.basename(path)) or os.path.islink(path) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_OPENING)) == _OPENING
