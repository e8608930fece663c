"""Comments that silence findings: `noqa`, `ignore`, `disable` and `file-ignore`, read as Ruff reads them."""

from __future__ import annotations

import io
import re
import sys
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator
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


class Written(NamedTuple):
    """Where a directive stands in its row: offsets from 0 of its `#`, its list of rules, and its end."""

    row: int
    start: int
    list_start: int
    list_end: int
    end: int


class Suppression(NamedTuple):
    """One directive, and the rows that it covers."""

    first: int
    last: int
    rules: tuple[str, ...]
    written: tuple[Written, ...]
    """A `disable` and its `enable` make two. A `noqa` with no list has none."""
    is_noqa: bool = False
    """Then its rules are prefixes. Otherwise they are whole codes or names."""

    def names(self, rule: str, code: str, name: str) -> bool:
        return code.startswith(rule) if self.is_noqa else rule in (code, name)


class Suppressions:
    """The suppression comments of one source, whose lines end in LF."""

    def __init__(self, source: str) -> None:
        self.all: list[Suppression] = []
        self._by_row: dict[int, list[Suppression]] = defaultdict(list)
        self._wide: list[Suppression] = []
        if _SIGN.search(source):
            self._lines = source.split("\n")
            self._disabled: list[Suppression] = []
            with suppress(tokenize.TokenError, SyntaxError):
                self._scan(source)
            self._end_scopes(-1, _END_OF_FILE)

    def silence(self, finding: Finding) -> bool:
        return any(self.against(finding))

    def against(self, finding: Finding) -> Iterator[tuple[Suppression, str]]:
        """Each suppression that silences the finding, with the rule of its list that does so."""
        row = finding.location.row
        for one in (*self._by_row.get(row, ()), *self._wide):
            if one.first <= row <= one.last:
                yield from ((one, rule) for rule in one.rules if one.names(rule, finding.code, finding.name))

    def _scan(self, source: str) -> None:
        physical_start = 1
        in_statement = False
        # Rules of `ignore` comments on lines of their own, until the code that they precede has ended.
        for_statement: list[Suppression] = []
        for_line: list[Suppression] = []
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
            self._add(_noqa(comment, found, first_row, comment.start[0]))
        if self._is_alone(comment) and (found := _FILE_NOQA.search(comment.string)):
            self._add(_noqa(comment, found, 1, _END_OF_FILE))

    def _read_directives(
        self, comment: tokenize.TokenInfo, first_row: int, waiting: list[Suppression], in_statement: bool
    ) -> None:
        row, column = comment.start
        for found in _DIRECTIVE.finditer(comment.string):
            written = _written(comment, found.start(), found.start(2), found.end(2))
            action, one = found[1], Suppression(first_row, row, split_selectors(found[2]), (written,))
            alone = self._is_alone(comment) and found.start() == 0
            if action == "ignore":
                (waiting.append if alone else self._add)(one)
            elif not alone or in_statement:
                continue
            elif action == "file-ignore" and column == 0:
                self._add(one._replace(first=1, last=_END_OF_FILE))
            elif action == "disable":
                self._disabled.append(one)
            elif action == "enable":
                self._enable(one)

    def _enable(self, end: Suppression) -> None:
        """An `enable` ends the `disable` that has the same rules and indentation."""
        for start in self._disabled:
            if (start.written[0].start, start.rules) == (end.written[0].start, end.rules):
                self._disabled.remove(start)
                self._add(start._replace(last=end.last, written=start.written + end.written))
                return

    def _end_scopes(self, indent: int, row: int) -> None:
        """A `disable` with no `enable` lasts to the end of its block."""
        for start in [one for one in self._disabled if one.written[0].start > indent]:
            self._disabled.remove(start)
            self._add(start._replace(last=row))

    def _close(self, waiting: list[Suppression], row: int) -> None:
        while waiting:
            self._add(waiting.pop()._replace(last=row))

    def _add(self, one: Suppression) -> None:
        self.all.append(one)
        (self._by_row[one.first] if one.first == one.last else self._wide).append(one)


def noqa_edit(source: str, row: int, code: str) -> Edit:
    return noqa_edits(source, [(row, code)])[0]


def noqa_edits(source: str, wanted: Iterable[tuple[int, str]], reason: str = "") -> list[Edit]:
    """Silences each code on its row of valid Python, by adding to the row's `noqa` or by writing one."""
    pending, lines = sorted(wanted, reverse=True), source.split("\n")
    edits, comment = [], None
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            comment = token
        elif token.type in (tokenize.NL, tokenize.NEWLINE):
            row, codes = token.start[0], set()  # a string or a backslash may have carried the line on
            while pending and pending[-1][0] <= row:
                codes.add(pending.pop()[1])
            if codes:
                edits.append(_noqa_edit(row, lines[row - 1], comment, ", ".join(sorted(codes)), reason))
            if not pending:
                break
            comment = None
    return edits


def _noqa_edit(row: int, line: str, comment: tokenize.TokenInfo | None, codes: str, reason: str) -> Edit:
    directive = f"# noqa: {codes} {reason}".rstrip()
    if not comment or not (found := _LINE_NOQA.search(comment.string)):
        return Edit(row, len(line.rstrip()) + 1, row, len(line) + 1, f"  {directive}")
    if written := _noqa(comment, found, row, row).written:
        end = written[0].list_end
        has_reason = written[0].end > end
        return Edit(row, end + 1, row, end + 1, f", {codes} {'' if has_reason else reason}".rstrip())
    # Only the first of a line is read, so a malformed one must come second.
    start = comment.start[1] + found.start() + 1
    return Edit(row, start, row, start, f"{directive}  ")


def _noqa(comment: tokenize.TokenInfo, found: re.Match[str], first: int, last: int) -> Suppression:
    rules = _noqa_prefixes(found[1])
    if rules in ((), _EVERY_CODE) or not (codes := _CODES.search(comment.string, found.start(1))):
        return Suppression(first, last, rules, (), is_noqa=True)
    written = _written(comment, found.start(), codes.end() - len(codes[0].lstrip()), codes.end())
    return Suppression(first, last, rules, (written,), is_noqa=True)


def _written(comment: tokenize.TokenInfo, start: int, list_start: int, list_end: int) -> Written:
    """A directive ends with its reason, at the next `#`."""
    row, column = comment.start
    end = list_end + len(comment.string[list_end:].partition("#")[0].rstrip())
    return Written(row, column + start, column + list_start, column + list_end, column + end)


def _noqa_prefixes(rest: str) -> tuple[str, ...]:
    """What is silenced by a `noqa` that `rest` follows. A malformed one silences nothing."""
    if not rest.lstrip().startswith(":"):
        return _EVERY_CODE if not rest or rest[0] == "#" or rest[0].isspace() else ()
    listed = rest.lstrip()[1:].lstrip()
    if codes := _CODES.match(listed):
        return tuple(_CODE.findall(codes[0])) if _WORD_END.match(listed, codes.end()) else ()
    return _EVERY_CODE if listed.startswith(PREFIX) and _WORD_END.match(listed, len(PREFIX)) else ()
