"""Comments that silence findings: flake8's `noqa`, and Ruff's `ignore`, `disable` and `file-ignore`."""

from __future__ import annotations

import io
import re
import sys
import tokenize
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from flake8.defaults import NOQA_FILE, NOQA_INLINE_REGEXP

from flake8_mlbugs.config.selection import split_selectors
from flake8_mlbugs.findings import Finding

_SIGN = re.compile(r"noqa|ruff\s*:", re.IGNORECASE)
_DIRECTIVE = re.compile(r"#\s*ruff\s*:\s*(ignore|disable|enable|file-ignore)\s*\[([^\]]*)\]")
_RUFF_NOQA = re.compile(r"#\s*ruff\s*:\s*(?i:noqa)\s*(?:$|#|:(?P<codes>(?:[\s,]*[A-Z]+[0-9]+)+))")
_LAYOUT = (tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
_END_OF_FILE = sys.maxsize


class _Range(NamedTuple):
    first: int
    last: int
    rules: tuple[str, ...]


class _Disabled(NamedTuple):
    row: int
    indent: int
    rules: tuple[str, ...]


class Suppressions:
    """The suppression comments of one source, whose lines end in LF."""

    def __init__(self, source: str) -> None:
        self._everything = False
        self._ranges: dict[str, list[_Range]] = defaultdict(list)
        self._noqa_text: dict[int, str] = {}
        if _SIGN.search(source):
            self._lines = source.split("\n")
            self._everything = any(map(NOQA_FILE.match, self._lines))
            self._disabled: list[_Disabled] = []
            with suppress(tokenize.TokenError, SyntaxError):
                self._scan(source)
            self._end_scopes(-1, _END_OF_FILE)

    def silence(self, finding: Finding) -> bool:
        row = finding.location.row
        ranges = self._ranges[finding.code] + self._ranges[finding.name]
        if self._everything or any(one.first <= row <= one.last for one in ranges):
            return True
        noqa = NOQA_INLINE_REGEXP.search(self._noqa_text.get(row, ""))
        if noqa is None:
            return False
        return noqa["codes"] is None or finding.code.startswith(split_selectors(noqa["codes"]))

    def _scan(self, source: str) -> None:
        physical_start = 1
        in_statement = False
        # Rules of `ignore` comments on lines of their own, until the code that they precede has ended.
        for_statement: list[_Range] = []
        for_line: list[_Range] = []
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            row, column = token.start
            if token.type == tokenize.COMMENT:
                waiting = for_line if in_statement else for_statement
                self._read_comment(token, waiting, in_statement)
            elif token.type in (tokenize.NL, tokenize.NEWLINE):
                self._note_noqa(physical_start, row)
                physical_start = row + 1
                if token.type == tokenize.NEWLINE:
                    in_statement = False
                    self._close(for_statement, row)
            elif token.type not in _LAYOUT:
                self._close(for_line, row)
                if not in_statement:
                    in_statement = True
                    self._end_scopes(column, row - 1)

    def _note_noqa(self, first: int, last: int) -> None:
        """For flake8, the lines that a string or a backslash ties together share their `noqa`."""
        text = "\n".join(self._lines[first - 1 : last])
        if "#" in text:
            self._noqa_text.update(dict.fromkeys(range(first, last + 1), text))

    def _read_comment(self, token: tokenize.TokenInfo, waiting: list[_Range], in_statement: bool) -> None:
        row, column = token.start
        alone = not self._lines[row - 1][:column].strip()
        if alone and (noqa := _RUFF_NOQA.match(token.string)):
            self._everything |= noqa["codes"] is None
            self._add(_Range(1, _END_OF_FILE, split_selectors(noqa["codes"] or "")))
        for action, listed in _DIRECTIVE.findall(token.string):
            rules = split_selectors(listed)
            if action == "ignore":
                (waiting.append if alone else self._add)(_Range(row, row, rules))
            elif not alone or in_statement:
                continue
            elif action == "file-ignore" and column == 0:
                self._add(_Range(1, _END_OF_FILE, rules))
            elif action == "disable":
                self._disabled.append(_Disabled(row, column, rules))
            elif action == "enable":
                self._enable(_Disabled(row, column, rules))

    def _enable(self, end: _Disabled) -> None:
        """An `enable` ends the `disable` that has the same rules and indentation."""
        for start in self._disabled:
            if (start.indent, start.rules) == (end.indent, end.rules):
                self._disabled.remove(start)
                self._add(_Range(start.row, end.row, start.rules))
                return

    def _end_scopes(self, indent: int, row: int) -> None:
        """A `disable` with no `enable` lasts to the end of its block."""
        for start in [one for one in self._disabled if one.indent > indent]:
            self._disabled.remove(start)
            self._add(_Range(start.row, row, start.rules))

    def _close(self, waiting: list[_Range], row: int) -> None:
        while waiting:
            self._add(waiting.pop()._replace(last=row))

    def _add(self, span: _Range) -> None:
        for rule in span.rules:
            self._ranges[rule].append(span)
