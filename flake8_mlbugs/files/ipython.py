"""Turns a cell in IPython's dialect into plain Python, line for line."""

from __future__ import annotations

import ast
import re
from collections import Counter
from typing import NamedTuple

from flake8_mlbugs.files.document import parse
from flake8_mlbugs.files.lexing import first_equals_sign, logical_line_end, without_comments
from flake8_mlbugs.files.magics import (
    AUTOMAGICS,
    STATEMENT_MAGIC,
    Body,
    CellMagic,
    cell_magic,
    databricks_magic,
)

_COMMENTS = r"(?:[ \t]*(?:#.*)?\n)*"
_HEADER = re.compile(rf"(\ufeff*{_COMMENTS})[ \t]*((%%?)(!|[\w-]+(?![\w?-]))(.*))")
_PROMPT = re.compile(r"[ \t]*(?:>>> ?|In \[\d+\]: ?)")
_ANY_PROMPT = re.compile(rf"{_PROMPT.pattern}|[ \t]*\.\.\.(?: |$)| *\.{{3,}}: ?")
_INDENT = re.compile(r"[ \t]*")
_COMMAND = re.compile(r"(?:.*\\\n)*.*")
_ESCAPE = re.compile(r"[%!?/,;]")
_CAPTURED = re.compile(r"=[ \t]*(?=[%!])")
_RUNS_STATEMENT = re.compile(rf"%{{0,2}}(?:{STATEMENT_MAGIC})(?:%(?:{STATEMENT_MAGIC}))*")
_AUTOMAGIC = re.compile(rf"(?:{AUTOMAGICS})[ \t]+(?![=(\[,:#\s]|[-+*/%|&]=)")
_LONE_AUTOMAGIC = re.compile(rf"\s*(?:{AUTOMAGICS})(?![\w.(\[]|[ \t]*[=,]).*\s*\Z")
_UNKNOWN = "get_ipython()"


class Translation(NamedTuple):
    """Python source with the rows of the cell that it came from."""

    source: str
    shifts: dict[int, int]
    """For each row that lost a prefix, how many characters its code moved to the left."""
    magic: CellMagic = CellMagic(Body.CELL)
    """The innermost cell magic. If its body is `OTHER`, the source is blank."""


def translate(text: str) -> Translation:
    """`text`, whose lines end in LF, with magics, shell lines, help requests and prompts taken out."""
    shifts: Counter[int] = Counter()
    magic, head, body = CellMagic(Body.CELL), "", text
    row, is_guess = 1, False
    while magic.body in (Body.CELL, Body.PERHAPS_PYTHON) and (header := _HEADER.match(body)):
        inner = (cell_magic if header[3] == "%%" else databricks_magic)(header[4], header[5].strip())
        if inner is None:
            break
        magic, is_guess = inner, is_guess or inner.body is Body.PERHAPS_PYTHON
        row += header[1].count("\n")
        code, shift = _statement_under(header[2]) or ("pass", 0)
        shifts[row] += header.start(2) - header.end(1) + shift
        head, body = head + header[1].lstrip("\ufeff") + code, body[header.end() :]
    if magic.body is not Body.OTHER:
        source = head + _translate_lines(_without_margin(body, row, shifts), row, shifts)
        # What is appended to a file may go on in the middle of a block.
        if not (is_guess or magic.appends) or _parsed(source):
            return Translation(source, {row: shift for row, shift in shifts.items() if shift}, magic)
    return Translation("\n" * text.count("\n"), {}, CellMagic(Body.OTHER))


def _translate_lines(text: str, row: int, shifts: Counter[int]) -> str:
    pieces = []
    position = 0
    automagic = _LONE_AUTOMAGIC if _LONE_AUTOMAGIC.match(text) else _AUTOMAGIC
    while position < len(text):
        start = _end_of(_INDENT, text, position)
        line = text[start : _line_end(text, start)]
        command_start = _command_start(line, automagic)
        if command_start is None:
            code, length = line, len(line)
        else:
            command = text[start + command_start : _end_of(_COMMAND, text, start + command_start)]
            code, shift, length = _translate_command(line, command_start, command)
            shifts[row] += shift
        pieces += [text[position:start], code]
        position, row = start + length, row + code.count("\n")
    return "".join(pieces)


def _line_end(text: str, start: int) -> int:
    """Brackets and quotes continue a line of Python, but not a command."""
    if _ESCAPE.match(text, start) and not _RUNS_STATEMENT.match(text, start):
        return _end_of(_COMMAND, text, start)
    return logical_line_end(text, start)


def _command_start(line: str, automagic: re.Pattern[str]) -> int | None:
    """Where a logical line stops being Python: at once, or after the `=` of `files = !ls`."""
    if _ESCAPE.match(line) or ("?" in line and _asks_for_help(line)):
        return 0
    if automagic.match(line) and not _parsed(line):
        return 0
    captured = _CAPTURED.search(line) and _CAPTURED.match(line, first_equals_sign(line))
    return captured.end() if captured else None


def _asks_for_help(line: str) -> bool:
    return without_comments(line).rstrip().endswith("?") and "\n" not in line.rstrip()


def _translate_command(line: str, start: int, command: str) -> tuple[str, int, int]:
    """The Python for a line with a command at `start`, its shift, and how many characters it stands for."""
    target = line[:start]
    if found := _statement_under(line[start:], is_assigned=bool(target)):
        return target + found[0], found[1], len(line)
    return target + (_UNKNOWN if target else "pass") + "\n" * command.count("\n"), 0, start + len(command)


def _statement_under(command: str, *, is_assigned: bool = False) -> tuple[str, int] | None:
    """The statement that a magic such as `%timeit -n 5` runs, and how far it moves to the left."""
    magic = _RUNS_STATEMENT.match(command)
    tree = magic and _parsed(command[magic.end() :])
    if not magic or not tree or not tree.body:
        return None
    first = tree.body[0]
    is_expression = len(tree.body) == 1 and isinstance(first, ast.Expr)
    passes_value_on = magic[0].lstrip("%").split()[0] in ("time", "python")
    if is_assigned and hasattr(first, "body"):
        return None
    if is_assigned and not (is_expression and passes_value_on):
        prefix = f"{_UNKNOWN}; "
    else:
        # What is run only to be measured drops its result on purpose.
        prefix = "_ = " if is_expression and not passes_value_on else ""
    return prefix + command[magic.end() :], magic.end() - len(prefix)


def _without_margin(text: str, first_row: int, shifts: Counter[int]) -> str:
    """IPython drops a cell's common indentation, and the prompts of a pasted session."""
    lines = text.split("\n")
    codes = _dedented([lines[0].lstrip("\ufeff"), *lines[1:]])
    if _has_prompts("\n".join(codes)):
        codes = _dedented([code[_end_of(_ANY_PROMPT, code, 0) :] for code in codes])
    for row, (line, code) in enumerate(zip(lines, codes, strict=True), first_row):
        shifts[row] += len(line) - len(code)
    return "\n".join(codes)


def _dedented(lines: list[str]) -> list[str]:
    """By the first statement's margin, which suits both IPython 9 and the older rule of the first line."""
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    margin = first[: _end_of(_INDENT, first, 0)]
    return [line.removeprefix(margin) for line in lines]


def _has_prompts(text: str) -> bool:
    position = 0 if ">>>" in text or "In [" in text else len(text)
    while position < len(text) and not _PROMPT.match(text, position):
        position = _line_end(text, _end_of(_INDENT, text, position))
    return position < len(text)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _parsed(source: str) -> ast.Module | None:
    try:
        return parse(source)
    except SyntaxError:
        return None
