"""A light scan for strings, comments and brackets. Unlike `tokenize`, it accepts any text."""

from __future__ import annotations

import re

_STRING = (
    r'"""(?:[^"\\]+|\\.?|"(?!""))*(?:"""|\Z)'
    r"|'''(?:[^'\\]+|\\.?|'(?!''))*(?:'''|\Z)"
    r'|"(?:[^"\\\n]+|\\.?)*"?'
    r"|'(?:[^'\\\n]+|\\.?)*'?"
)
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|\\\n|[()\[\]{{}}\n]", re.DOTALL)
_ASSIGNMENT_TOKEN = re.compile(rf"{_TOKEN.pattern}|[-+*/%&|^@<>=!:]?=", re.DOTALL)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def split_lines(text: str) -> list[str]:
    """The lines with their ends. Unlike `str.splitlines`, this breaks only where Python's parser does."""
    return _LINE.findall(text)


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def logical_line_end(text: str, start: int) -> int:
    """The offset after the line that begins at `start`, and the lines that continue it."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        first = text[token.start()]
        if first in "([{":
            depth += 1
        elif first in ")]}":
            depth -= 1
        elif first == "\n" and depth <= 0:
            return token.end()
    return len(text)


def strings_and_comments(text: str) -> list[tuple[int, int]]:
    """The offsets of each, with its quotes or its `#`."""
    return [token.span() for token in _TOKEN.finditer(text) if text[token.start()] in "'\"#"]


def first_equals_sign(line: str) -> int:
    """The offset of the first `=` that assigns, outside strings and brackets; the line's length if none."""
    depth = 0
    for token in _ASSIGNMENT_TOKEN.finditer(line):
        if token[0] == "=" and depth <= 0:
            return token.start()
        depth += (token[0] in "([{") - (token[0] in ")]}")
    return len(line)


def comments(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token.startswith("#")]


def without_comments(text: str) -> str:
    return _TOKEN.sub(lambda token: "" if token[0].startswith("#") else token[0], text)
