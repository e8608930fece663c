"""Comments that silence findings: `noqa`, `ignore`, `disable` and `file-ignore`, read as Ruff reads them."""

from __future__ import annotations

import io
import re
import sys
import tokenize
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from flake8_mlbugs.config.selection import PREFIX, split_selectors
from flake8_mlbugs.findings import Edit, Finding

_SIGN = re.compile(r"noqa|ruff\s*:", re.IGNORECASE)
_DIRECTIVE = re.compile(
    r"#\s*ruff\s*:\s*(ignore|disable|enable|file-ignore)\s*\[\s*((?:[^\W\d][\w:-]*\s*(?:,\s*|(?=\])))+)\]"
)
_LINE_NOQA = re.compile(r"#\s*(?i:noqa)(.*)")
_FILE_NOQA = re.compile(r"#\s*(?:ruff|flake8)\s*:\s*(?i:noqa)(.*)")
_CODE = re.compile(r"[A-Z]+[0-9]+")
_CODES = re.compile(rf"(?:[\s,]*{_CODE.pattern})+")
_WORD_END = re.compile(r"$|[\s,#]")
_EVERY_CODE = (PREFIX,)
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
        self._ranges: dict[str, list[_Range]] = defaultdict(list)
        self._file_noqa: tuple[str, ...] = ()
        self._line_noqa: dict[int, tuple[str, ...]] = {}
        if _SIGN.search(source):
            self._lines = source.split("\n")
            self._disabled: list[_Disabled] = []
            with suppress(tokenize.TokenError, SyntaxError):
                self._scan(source)
            self._end_scopes(-1, _END_OF_FILE)

    def silence(self, finding: Finding) -> bool:
        row = finding.location.row
        ranges = self._ranges[finding.code] + self._ranges[finding.name]
        noqa = self._file_noqa + self._line_noqa.get(row, ())
        return finding.code.startswith(noqa) or any(one.first <= row <= one.last for one in ranges)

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
                self._read_noqa(token, physical_start)
                self._read_directives(token, physical_start, waiting, in_statement)
            elif token.type in (tokenize.NL, tokenize.NEWLINE):
                physical_start = row + 1
                if token.type == tokenize.NEWLINE:
                    in_statement = False
                    self._close(for_statement, row)
            elif token.type not in _LAYOUT:
                self._close(for_line, row)
                if not in_statement:
                    in_statement = True
                    self._end_scopes(column, row - 1)

    def _is_alone(self, comment: tokenize.TokenInfo) -> bool:
        row, column = comment.start
        return not self._lines[row - 1][:column].strip()

    def _read_noqa(self, comment: tokenize.TokenInfo, first_row: int) -> None:
        """The lines from `first_row` on, which a string or a backslash ties together, share their `noqa`."""
        if found := _LINE_NOQA.search(comment.string):
            rows = range(first_row, comment.start[0] + 1)
            self._line_noqa.update(dict.fromkeys(rows, _noqa_prefixes(found[1])))
        if self._is_alone(comment) and (found := _FILE_NOQA.search(comment.string)):
            self._file_noqa += _noqa_prefixes(found[1])

    def _read_directives(
        self, comment: tokenize.TokenInfo, first_row: int, waiting: list[_Range], in_statement: bool
    ) -> None:
        row, column = comment.start
        for found in _DIRECTIVE.finditer(comment.string):
            action, rules = found[1], split_selectors(found[2])
            alone = self._is_alone(comment) and found.start() == 0
            if action == "ignore":
                (waiting.append if alone else self._add)(_Range(first_row, row, rules))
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


def noqa_edit(source: str, row: int, code: str) -> Edit:
    """Silences `code` on a row of valid Python, by adding to the `noqa` that it has or by writing one."""
    comment = None
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.start[0] < row:
            continue
        if token.type == tokenize.COMMENT:
            comment = token
        elif token.type in (tokenize.NL, tokenize.NEWLINE):
            row = token.start[0]  # a string or a backslash may have carried the line on
            break
    if comment and (found := _LINE_NOQA.search(comment.string)):
        start = comment.start[1] + 1
        if _noqa_prefixes(found[1]) and (codes := _CODES.search(comment.string, found.start(1))):
            return Edit(row, start + codes.end(), row, start + codes.end(), f", {code}")
        # Only the first of a line is read, so a malformed one must come second.
        return Edit(row, start + found.start(), row, start + found.start(), f"# noqa: {code}  ")
    line = source.split("\n")[row - 1]
    return Edit(row, len(line.rstrip()) + 1, row, len(line) + 1, f"  # noqa: {code}")


def _noqa_prefixes(rest: str) -> tuple[str, ...]:
    """What is silenced by a `noqa` that `rest` follows. A malformed one silences nothing."""
    if not rest.lstrip().startswith(":"):
        return _EVERY_CODE if not rest or rest[0] == "#" or rest[0].isspace() else ()
    listed = rest.lstrip()[1:].lstrip()
    if codes := _CODES.match(listed):
        return tuple(_CODE.findall(codes[0])) if _WORD_END.match(listed, codes.end()) else ()
    return _EVERY_CODE if listed.startswith(PREFIX) and _WORD_END.match(listed, len(PREFIX)) else ()
