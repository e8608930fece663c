"""Reads the YAML, JSON, TOML and text files of a project that nobody has vetted."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections.abc import Iterator

import yaml

from flake8_mlbugs.files.document import Span, UnreadableError
from flake8_mlbugs.files.lexing import with_plain_newlines
from flake8_mlbugs.files.reading import read_bytes
from flake8_mlbugs.toml_text import parse_toml

MAX_DATA_BYTES = 2_000_000
_COMMENT = re.compile(r"(?:^|\s)#.*")


def read_text(path: str, limit: int = MAX_DATA_BYTES) -> str:
    """Also UTF-16, as PowerShell writes `pip freeze > file`. Raises ValueError."""
    try:
        if os.path.getsize(path) > limit:
            raise ValueError(f"it is larger than the limit of {limit // 1_000_000} MB")
        data = read_bytes(path)
    except (OSError, UnreadableError) as error:
        raise ValueError(getattr(error, "strerror", None) or str(error)) from None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    return with_plain_newlines(text).replace("\N{NO-BREAK SPACE}", " ")


def parse_data(path: str, text: str) -> object:
    """By the file's suffix; TOML if it has no other. Raises ValueError."""
    path = path.lower()
    try:
        if path.endswith((".yaml", ".yml")):
            # This loader makes only strings, lists and dicts, whatever the tags say.
            documents = [each for each in yaml.load_all(text, yaml.BaseLoader) if each]
            return documents[0] if len(documents) == 1 else documents
        return json.loads(text) if path.endswith(".json") else parse_toml(text.encode())
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError("not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at line {error.lineno}") from None
    except RecursionError:
        raise ValueError("it nests too deep") from None


def entries(data: object) -> Iterator[tuple[str, object]]:
    """Every key and value, at any depth. A part that YAML aliases share is visited once."""
    seen: set[int] = set()
    pending = [data]
    for each in pending:
        if isinstance(each, dict | list) and id(each) not in seen:
            seen.add(id(each))
            if isinstance(each, dict):
                yield from ((str(key), value) for key, value in each.items())
            pending += each.values() if isinstance(each, dict) else each


def table_of(data: object) -> dict[str, object]:
    return data if isinstance(data, dict) else {}


def items_of(data: object) -> list[object]:
    return data if isinstance(data, list) else []


def strings_of(data: object) -> list[str]:
    """Of a list, or the one string that stands in its place."""
    return [data] if isinstance(data, str) else [each for each in items_of(data) if isinstance(each, str)]


def span_of_word(path: str, text: str, word: str) -> Span:
    """The first line that has the word outside a comment: the parsers keep no positions."""
    pattern = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
    for row, line in enumerate(text.split("\n"), 1):
        if word in line and (match := pattern.search(_COMMENT.sub("", line))):
            return Span(path, None, row, match.start() + 1, row, match.end() + 1)
    return Span(path, None, 1, 1, 1, 1)
