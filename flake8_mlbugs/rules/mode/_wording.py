"""Words that the messages of several rules share."""

from __future__ import annotations

from flake8_mlbugs.queries.modes import Layer, Mode, Since
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import Value


def harm_text(program: Program, layer: Layer | None) -> str:
    return f"its {layer.label} ({program.where(layer.at)})" if layer else "any dropout or batch norm in it"


def proviso(mode: Mode) -> str:
    return ", unless a caller does" if mode.since is Since.LAST_CALL else ""


def label_of(layer: Value) -> str:
    """The class as the user wrote it."""
    made = layer.origin
    return quote(getattr(made.node, "func", None), made.name.rpartition(".")[2]) if made else "a layer"
