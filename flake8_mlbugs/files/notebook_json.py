"""The JSON of a notebook: its Python cells, and a way to replace one without touching anything else."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from flake8_mlbugs.config.table import dig
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.lexing import split_lines

_SEPARATORS = re.compile(r"[ \t\r\n,:]*")
_PYTHON = re.compile("python|pyspark", re.IGNORECASE)
_DATABRICKS = "application/vnd.databricks.v1+notebook"
_SPACE = re.compile(r"[ \t\r\n]*")


class CodeCells(NamedTuple):
    python: dict[int, str | None]
    """The text of each by its number, or None for a malformed cell."""
    in_other_languages: int


def python_cells(data: bytes) -> dict[int, str | None]:
    return code_cells(data).python


def code_cells(data: bytes) -> CodeCells:
    if not data or data.isspace():
        raise UnreadableError("the notebook is an empty file")
    try:
        notebook = json.loads(data, object_hook=_without_outputs)
    except UnicodeError:
        raise UnreadableError("the notebook is not valid UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        if data.startswith(b"version https://git-lfs"):
            raise UnreadableError("it is a Git LFS pointer; run `git lfs pull`") from None
        if data[:1000].lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise UnreadableError("it is a web page; download the raw notebook instead") from None
        raise UnreadableError(f"the notebook is not valid JSON: {error}") from None
    cells = dig(notebook, "cells")
    if cells is None and isinstance(sheets := dig(notebook, "worksheets"), list):  # nbformat 3
        cells = dig(sheets[0], "cells") if sheets else []
    if not isinstance(cells, list):
        raise UnreadableError("it is JSON, but not a notebook: there is no list of cells")
    metadata = dig(notebook, "metadata")
    is_python_notebook = _is_python(
        dig(metadata, _DATABRICKS, "language")
        or dig(metadata, "kernelspec", "language")
        or dig(metadata, "language_info", "name")
    )
    texts: dict[int, str | None] = {}
    others = 0
    for number, cell in enumerate(cells, 1):
        kind = dig(cell, "cell_type")
        if kind == "code":
            text = _joined(cell.get("source", cell.get("input")))
            language = dig(cell, "metadata", "vscode", "languageId") or dig(cell, "language")
            if (is_python_notebook and _is_python(language)) or (text or "").lstrip().startswith("%python"):
                texts[number] = text
            elif text and text.strip():
                others += 1
        elif is_python_notebook and kind not in ("markdown", "raw", "heading"):
            texts[number] = None
    return CodeCells(texts, others)


def replace_cells(data: bytes, texts: dict[int, str]) -> bytes:
    """`data` with new text in the numbered cells. Outputs, key order and layout keep their bytes."""
    raw, encoding = _decoded(data)
    pieces, position = [], 0
    for number, cell_start in _cell_starts(raw):
        if number in texts:
            members = _members(raw, cell_start)
            start, end = members.get("source") or members["input"]
            pieces += [raw[position:start], _written_like(raw[start:end], texts[number])]
            position = end
    return "".join([*pieces, raw[position:]]).encode(encoding)


def lines_in_file(data: bytes) -> dict[int, list[int]]:
    """For each cell of a readable notebook, the line of the JSON on which each of its rows starts.

    A cell with no text has the line on which it opens.
    """
    raw = _decoded(data)[0]
    line_ends = [match.start() for match in re.finditer("\n", raw)]
    return {
        number: [bisect_left(line_ends, offset) + 1 for offset in _row_offsets(raw, start) or [start]]
        for number, start in _cell_starts(raw)
    }


def _row_offsets(raw: str, cell_start: int) -> list[int]:
    """Where the string that holds the start of each row is. A string may hold many rows, or part of one."""
    members = _members(raw, cell_start) if raw[cell_start] == "{" else {}
    if not (source := members.get("source") or members.get("input")):
        return []
    spans = list(_values(raw, source[0])) if raw[source[0]] == "[" else [source]
    strings = [json.loads(raw[start:end]) for start, end in spans]
    ends = list(accumulate(len(each) for each in strings if isinstance(each, str)))
    row_starts = [0, *accumulate(map(len, split_lines(_joined(strings) or "")))][:-1]
    return [spans[bisect_right(ends, start)][0] for start in row_starts]


def _decoded(data: bytes) -> tuple[str, str]:
    encoding: str = json.detect_encoding(data)
    if encoding in ("utf-16", "utf-32"):  # keep the mark as a character, and so its byte order
        encoding += "-be" if data[0] in (0, 0xFE) else "-le"
    return data.decode(encoding), encoding


def _cell_starts(raw: str) -> Iterator[tuple[int, int]]:
    """The number and the offset of each cell."""
    top = _members(raw, raw.index("{"))
    if "cells" not in top:
        top = _members(raw, next(_values(raw, top["worksheets"][0]))[0])
    return enumerate((start for start, _ in _values(raw, top["cells"][0])), 1)


def _without_outputs(member: dict[str, Any]) -> dict[str, Any]:
    member.pop("outputs", None)
    return member


def _is_python(language: object) -> bool:
    return not language or not isinstance(language, str) or _PYTHON.search(language) is not None


def _joined(source: object) -> str | None:
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        return "".join(source)
    return source if isinstance(source, str) else None


def _values(raw: str, opening: int) -> Iterator[tuple[int, int]]:
    """The span of each item in the valid JSON array or object at `opening`; keys and values alternate."""
    decoder = json.JSONDecoder()
    end = opening + 1
    while raw[start := _skip(_SEPARATORS, raw, end)] not in "]}":
        end = decoder.raw_decode(raw, start)[1]
        yield start, end


def _members(raw: str, opening: int) -> dict[str, tuple[int, int]]:
    spans = _values(raw, opening)
    return {json.loads(raw[start:end]): next(spans) for start, end in spans}


def _skip(pattern: re.Pattern[str], raw: str, position: int) -> int:
    match = pattern.match(raw, position)
    return match.end() if match else position


def _written_like(old: str, text: str) -> str:
    """`text` as JSON in the style of `old`: one string, or a list of lines with the same spacing."""
    if not old.startswith("["):
        return json.dumps(text, ensure_ascii=old.isascii())
    spans = list(_values(old, 0))
    spelled = {json.loads(old[start:end]): old[start:end] for start, end in spans}
    opening, closing = old[: _skip(_SPACE, old, 1)], old[spans[-1][1] :] if spans else "]"
    separator = old[spans[0][1] : spans[1][0]] if len(spans) > 1 else "," + opening[1:]
    lines = (spelled.get(line) or json.dumps(line, ensure_ascii=old.isascii()) for line in split_lines(text))
    return opening + separator.join(lines) + closing
