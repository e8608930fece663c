"""A Python file, decoded as the interpreter would decode it."""

from __future__ import annotations

import codecs
import os
import tokenize
from collections.abc import Sequence

from flake8_mlbugs.files.document import Document, Span, UnreadableError, apply_edits, parse, syntax_problem
from flake8_mlbugs.files.lexing import with_plain_newlines
from flake8_mlbugs.findings import Edit, Location
from flake8_mlbugs.source.workspace import Workspace

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class Script(Document):
    """Text is taken as it is; bytes are decoded by their byte-order mark or coding cookie."""

    def __init__(self, path: str, content: bytes | str, workspace: Workspace | None = None) -> None:
        self.path = path
        self._content = content
        if isinstance(content, str):
            self._text, self._encoding = content.removeprefix("\ufeff"), "utf-8"
        else:
            self._text, self._encoding = decode(content)
        self.source = with_plain_newlines(self._text)
        self.tree = None
        self.problems = []
        try:
            self.tree = parse(
                self.source, workspace.module_for(os.path.abspath(path), self.source) if workspace else None
            )
        except SyntaxError as error:
            self.problems.append(syntax_problem(error, path, None, self.source))

    def locate(self, location: Location) -> Span:
        return Span(self.path, None, *location[1:])

    def texts(self) -> dict[int | None, str]:
        return {None: self._text}

    def edited(self, edits: Sequence[Edit]) -> bytes:
        if isinstance(self._content, str):
            return _encode(apply_edits(self._text, edits))
        if self._text.encode(self._encoding) != self._content:
            raise ValueError(f"{self._encoding} would not write the file back as it was")
        return apply_edits(self._text, edits).encode(self._encoding)


def decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding. Raises UnreadableError."""
    if data.startswith(_WIDE_MARKS):
        raise UnreadableError("it is saved as UTF-16 or UTF-32, which Python cannot run; save it as UTF-8")
    encoding = _declared_encoding(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        advice = "save it as UTF-8, or declare its encoding in a `# coding:` line"
        raise UnreadableError(f"line {row} is not valid {encoding}; {advice}") from None
    except (LookupError, UnicodeError):
        raise UnreadableError(f"its coding line names {encoding}, which cannot decode it") from None


def _encode(text: str) -> bytes:
    """The bytes that `decode` reads as `text`. Raises ValueError."""
    try:
        return text.encode(_declared_encoding(text[:4096].encode()))
    except (UnreadableError, LookupError) as error:
        raise ValueError(str(error)) from None


def _declared_encoding(data: bytes) -> str:
    # Only the cookie matters here: `decode` reports a stray byte, with its line.
    head = [
        line[:3] + line[3:].decode("ascii", "ignore").encode() for line in data[:4096].splitlines(True)[:2]
    ]
    try:
        return tokenize.detect_encoding(iter(head).__next__)[0]
    except SyntaxError as error:
        if not error.msg.startswith("invalid or missing"):
            raise UnreadableError(error.msg) from None
        return "utf-8"
