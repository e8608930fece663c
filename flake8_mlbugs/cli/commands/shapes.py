"""`mlbugs shapes`: a file with the inferred shape beside each assignment."""

from __future__ import annotations

import ast
import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator

from flake8_mlbugs.cli.terminal import Line, complain, write_lines
from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import Document, UnreadableError
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.findings import Location
from flake8_mlbugs.inspection.shape_listing import Assignment, Listing, list_shapes, shapes_text
from flake8_mlbugs.inspection.shape_losses import Reason
from flake8_mlbugs.session import Session
from flake8_mlbugs.shape_trace import Trace
from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS

_EXAMPLE = "Net:B,3,32,32"
_MAX_COLUMN = 72
_MAX_DIGITS = 18


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a script or a notebook")
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="MODEL:SHAPE",
        help=f"trace a model from this input, as in {_EXAMPLE!r}; separate several inputs with ';'",
    )
    parser.add_argument("--output-format", choices=("text", "json"), default="text", help="default: text")


def run(arguments: Namespace) -> int:
    traces = [_trace(each) for each in arguments.input]
    path, document = arguments.file, _document(arguments.file)
    session = Session(settings=ConfigFinder().for_file(path).settings)
    try:
        project = session.project(document.source, path, document.tree)
        if project is None:
            raise UsageError(f"{path} is longer than {MAX_SOURCE_CHARS:,} characters")
        listing = list_shapes(project, path, session, traces)
    except (RecursionError, MemoryError):
        raise UsageError(f"the expressions or blocks of {path} nest too deep") from None
    if arguments.output_format == "json":
        print(json.dumps(_as_json(listing, document), indent=2))
    else:
        write_lines(_as_text(listing, document), sys.stdout)
    return 0


def _document(path: str) -> Document:
    try:
        document = read_document(path)
    except UnreadableError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    for span, message in document.problems:
        if span.cell is None:
            raise UsageError(f"{path} line {span.row}: {message}")
        complain(f"{path} cell {span.cell}: {message}", "warning")
    return document


def _trace(text: str) -> Trace:
    model, _, shapes = text.rpartition(":")
    # A shape may be pasted as the listing or a library prints it: `[B, 3]` or `(3,)`.
    bare = (each.strip(" []()").removesuffix(",") for each in shapes.split(";"))
    inputs = [[size.strip() for size in each.split(",")] if each else [] for each in bare]
    try:
        node = ast.parse(model.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        node = None
    sizes_are_plain = all(
        size.isidentifier() or (size.isascii() and size.isdecimal() and len(size) <= _MAX_DIGITS)
        for each in inputs
        for size in each
    )
    if not isinstance(node, ast.Name | ast.Attribute | ast.Call) or not sizes_are_plain or not any(inputs):
        raise UsageError(
            f"--input takes a model and sizes that are numbers or names, as in {_EXAMPLE!r}; got {text!r}"
        )
    for each in ast.walk(node):
        # Every node needs a place in the file, and these have none.
        each.lineno = each.end_lineno = 1  # type: ignore[attr-defined]
        each.col_offset = each.end_col_offset = 0  # type: ignore[attr-defined]
    return Trace(node, [[int(size) if size.isdecimal() else size for size in each] for each in inputs])


def _described(assignment: Assignment) -> str:
    return f"{assignment.target}: {shapes_text(assignment.shapes)}"


def _as_text(listing: Listing, document: Document) -> Iterator[Line]:
    notes: dict[tuple[int | None, int], list[tuple[str, str]]] = defaultdict(list)
    for each in listing.assignments:
        span = document.locate(each.location)
        notes[span.cell, span.row].append(
            (_described(each), "cyan" if any(s is not None for s in each.shapes) else "dim")
        )
    for clash in listing.clashes:
        span = document.locate(clash.location)
        notes[span.cell, span.row].append((f"{clash.code} {document.localize(clash.message)}", "bold red"))
    for cell, text in document.texts().items():
        if cell is not None:
            yield [(f"# cell {cell}", "bold")]
        lines = [line.rstrip("\r\n") for line in split_lines(text)]
        noted = [len(line) for row, line in enumerate(lines, 1) if (cell, row) in notes]
        column = max((width for width in noted if width <= _MAX_COLUMN), default=0)
        for row, line in enumerate(lines, 1):
            pieces = [piece for note in notes.get((cell, row), ()) for piece in (("; ", "dim"), note)][1:]
            yield [(line.ljust(column), ""), ("  # ", "dim"), *pieces] if pieces else [(line, "")]
    for each in listing.outputs:
        yield [("# output of ", "dim"), (_described(each), "cyan")]
        if each.reason:
            yield [("#   because ", "dim"), (_reason_text(each.reason, document), "")]


def _reason_text(reason: Reason, document: Document) -> str:
    at = reason.location
    if at is None:
        return reason.text
    if at.path != document.path:
        return f"{reason.text} ({os.path.basename(at.path)} line {at.row})"
    return document.localize(f"{reason.text} (line {at.row})")


def _as_json(listing: Listing, document: Document) -> dict[str, object]:
    def place(location: Location) -> dict[str, object]:
        span = document.locate(location)
        return {"cell": span.cell, "location": {"row": span.row, "column": span.column}}

    return {
        "filename": document.path,
        "assignments": [
            {**place(each.location), "target": each.target, "shapes": each.shapes}
            for each in listing.assignments
        ],
        "outputs": [{"target": each.target, "shapes": each.shapes} for each in listing.outputs],
        "reasons": [
            {"target": each.target, "message": _reason_text(each.reason, document)}
            for each in listing.outputs
            if each.reason
        ],
        "clashes": [
            {**place(each.location), "code": each.code, "message": document.localize(each.message)}
            for each in listing.clashes
        ],
    }
