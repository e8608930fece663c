"""A review as one offline HTML file."""

from __future__ import annotations

import base64
from functools import partial
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from flake8_mlbugs.cli.formats.frames import Sources, rows_around, shortened
from flake8_mlbugs.cli.reports.llm_notes import message_of
from flake8_mlbugs.cli.reports.review_view import LEVELS, MODEL_HEADING, STATUSES, View
from flake8_mlbugs.escaping import printable
from flake8_mlbugs.files.discovery import SUFFIXES
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.review.llm.opinion import Remark


class _Row(NamedTuple):
    number: int
    text: str
    marked: bool


def _frame(sources: Sources, span: Span, context: int) -> list[_Row]:
    """Only code is quoted: a requirements file may hold an index's password."""
    lines = sources.lines(span) if span.path.endswith(SUFFIXES) else []
    return [
        _Row(row, shortened(lines[row - 1].rstrip().expandtabs(4)), row == span.row)
        for row in rows_around(span.row, context, lines)
    ]


def _frame_of(remark: Remark) -> list[_Row]:
    return [_Row(row, shortened(text.expandtabs(4)), row == remark.span.row) for row, text in remark.frame]


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _with_code(manual_text: str) -> Markup:
    parts = manual_text.split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts)
    )


def render(view: View) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["with_code"] = _with_code
    script = _asset("review.js")
    return environment.from_string(_asset("review.html.jinja")).render(
        view=view,
        frame=partial(_frame, Sources()),
        frame_of=_frame_of,
        message_of=message_of,
        style=Markup(_asset("review.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(sha256(script.encode()).digest()).decode()),
        levels=LEVELS,
        statuses=STATUSES,
        model_heading=MODEL_HEADING,
    )
