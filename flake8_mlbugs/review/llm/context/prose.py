"""Takes comments and docstrings out of code, or shortens them. Every line keeps its number."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from itertools import accumulate

from flake8_mlbugs.files.lexing import split_lines, strings_and_comments

_OLD_CODE = re.compile(
    r"""(?x)[\w.\[\]'":, ]+\ ?[-+*/]?=[^=]|[\w.]+\(.*[(),]$|(?:from\ [\w.]+\ )?import\ [\w., *]+$
    |(?:def|class|if|elif|else|for|while|with|try|except)\b.*:$|return\b|\W*$"""
)
_MAX_SUMMARY_CHARS = 120


def without_prose(source: str, tree: ast.Module) -> str:
    """The source with its comments gone and its docstrings emptied."""
    texts = split_lines(source)
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            texts[row - 1] = texts[row - 1][:column] + "\n"
    lines = [text.encode(errors="replace") for text in texts]  # the tree counts bytes
    starts = [0, *accumulate(map(len, lines))]
    places = sorted(
        (starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset)
        for node in _prose_in(tree)
        if node.end_lineno and node.end_col_offset
    )
    data, pieces, position = b"".join(lines), [], 0
    for start, end in places:
        pieces += [data[position:start], b'""', b"\n" * data.count(b"\n", start, end)]
        position = end
    return b"".join([*pieces, data[position:]]).decode()


def with_short_prose(source: str, tree: ast.Module) -> str:
    """Less the code that is commented out and rules of dashes, and with only the first line of a docstring.

    `tree` may be that of the source before redaction, since only its rows are used.
    """
    lines = source.split("\n")
    row, position = 0, 0
    for start, end in strings_and_comments(source):
        row, position = row + source.count("\n", position, start), start
        if source[start] == "#" and lines[row].lstrip() == source[start:end]:
            if _OLD_CODE.match(source[start:end].lstrip("# \t").rstrip()):
                lines[row] = ""
    for node in _prose_in(tree):
        first, last = node.lineno - 1, node.end_lineno or node.lineno
        opening = lines[first].lstrip().lstrip("rRuU")[:3]
        is_alone = opening in ('"""', "'''") and lines[last - 1].rstrip().endswith(opening)
        if last - first > 1 and is_alone:
            inner = "\n".join(lines[first:last]).partition(opening)[2].rstrip().removesuffix(opening)
            summary = inner.strip().partition("\n")[0].strip()[:_MAX_SUMMARY_CHARS]
            indent = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
            lines[first:last] = [f"{indent}{opening}{summary} ...{opening}", *[""] * (last - first - 1)]
    return "\n".join(lines)


def _prose_in(tree: ast.Module) -> list[ast.Expr]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Expr) and _is_prose(node.value)]


def _is_prose(value: ast.expr) -> bool:
    if isinstance(value, ast.JoinedStr):
        return all(map(_is_prose, value.values))
    return isinstance(value, ast.Constant) and isinstance(value.value, str | bytes)
