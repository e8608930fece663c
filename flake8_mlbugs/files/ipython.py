"""Turns a cell in IPython's dialect into plain Python, line for line."""

from __future__ import annotations

import re
from typing import NamedTuple

from flake8_mlbugs.files.document import parse
from flake8_mlbugs.files.lexing import logical_line_end

PYTHON_CELL_MAGICS = frozenset({"capture", "debug", "memit", "prun", "time", "timeit"})
"""These run their body in the notebook's namespace. The body of any other cell magic is skipped."""

_AUTOMAGICS = (
    "autoreload|cat|cd|conda|cp|env|history|load|load_ext|ls|mamba|matplotlib|mkdir|mv|pip|pip3|pwd|pylab"
    "|reload_ext|reset|rm|rmdir|run|set_env|store|time|timeit|uv|who|whos"
)
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(\w*)")
_MARGIN = re.compile(r"(?:[ \t]*\n)*(\ufeff*[ \t]*)")
_PROMPT = re.compile(r">>> ?|In \[\d+\]: ?")
_ANY_PROMPT = re.compile(rf"{_PROMPT.pattern}|\.\.\.(?: |$)| *\.{{3,}}: ?")
_TIMED = re.compile(r"([ \t]*)(?:([\w.,() \t]+=[ \t]*))?(%time[ \t]+)(?=[\w(\[])")
_COMMAND = r"(?:.*\\\n)*.*"
_ESCAPE = re.compile(rf"([ \t]*)(?:[%!?/,;]{_COMMAND}|[\w.*\[\]'\"()]+\?\??[ \t]*(?:#.*)?$)", re.MULTILINE)
_CAPTURE = re.compile(rf"((?:[\w.,*() \t]|\[[^\]\n]*\])+=[ \t]*)[%!]{_COMMAND}")
_AUTOMAGIC = re.compile(rf"([ \t]*)(?:{_AUTOMAGICS})[ \t]+(?![=(\[,:#\s]|[-+*/%|&]=){_COMMAND}")


class Translation(NamedTuple):
    """Python source with the rows of the cell that it came from."""

    source: str
    shifts: dict[int, int]
    """For each row that lost a prefix, how many characters its code moved to the left."""


def is_python_cell(text: str) -> bool:
    magic = _CELL_MAGIC.match(text)
    return magic is None or magic[1] in PYTHON_CELL_MAGICS


def translate(text: str) -> Translation:
    """`text`, whose lines end in LF, with magics, shell lines, help requests and prompts taken out."""
    text, shifts = _without_margin(text)
    pieces = []
    position, row = 0, 1
    while position < len(text):
        if timed := _TIMED.match(text, position):
            end = logical_line_end(text, position)
            piece = text[position : timed.start(3)] + text[timed.end() : end]
            shifts[row] = shifts.get(row, 0) + len(timed[3])
        elif command := _ESCAPE.match(text, position) or _automagic(text, position):
            end = command.end()
            piece = command[1] + "pass" + "\n" * command[0].count("\n")
        elif command := _CAPTURE.match(text, position):
            end = command.end()
            piece = command[1] + "get_ipython()" + "\n" * command[0].count("\n")
        else:
            end = logical_line_end(text, position)
            piece = text[position:end]
        pieces.append(piece)
        position, row = end, row + piece.count("\n")
    return Translation("".join(pieces), shifts)


def _automagic(text: str, position: int) -> re.Match[str] | None:
    """A magic written without its `%`, as in `pip install torch`. Python's reading comes first."""
    if command := _AUTOMAGIC.match(text, position):
        try:
            parse(text[position : logical_line_end(text, position)].lstrip())
        except SyntaxError:
            return command
    return None


def _without_margin(text: str) -> tuple[str, dict[int, int]]:
    """IPython drops the first line's indentation from every line, and the prompts of a pasted session."""
    first = _MARGIN.match(text)
    assert first is not None
    margin, has_prompts = first[1], _PROMPT.match(text, first.end())
    if not margin and not has_prompts:
        return text, {}
    lines, shifts = [], {}
    for row, line in enumerate(text.split("\n"), 1):
        code = line.removeprefix(margin)
        if has_prompts and (prompt := _ANY_PROMPT.match(code)):
            code = code[prompt.end() :]
        if len(code) != len(line):
            shifts[row] = len(line) - len(code)
        lines.append(code)
    return "\n".join(lines), shifts
