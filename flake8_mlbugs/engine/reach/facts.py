"""What the analysis knows of a run's lines, in words: shapes, scales, and which rows go where."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Entry, Site
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.engine.reach.records import Fact
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import handles_rows, model_uses

_LOSSES, _ROWS, _RESULTS, _VARIABLES = range(4)
_MAX_TEXT = 80


def facts_of(program: Program, entries: Collection[Entry]) -> list[Fact]:
    """A line that is run several times has a fact only if it is the same each time."""
    told: dict[tuple[ast.AST, int], set[Fact]] = {}
    for at, fact in (*_losses(program), *_rows(program), *_assignments(program)):
        if at.entry in entries:
            told.setdefault((at.node, fact.rank), set()).add(fact)
    return [fact for facts in told.values() if len(facts) == 1 for fact in facts if fact.text]


def _fact(at: Site, text: str, rank: int, other: Site | None = None) -> tuple[Site, Fact]:
    ending = (other.module.shown_path, other.line) if other else None
    return at, Fact(at.module.shown_path, at.line, text, rank, ending)


def _described(value: Value | None, *, at_a_loss: bool = False) -> str:
    """Away from a loss, any linear layer's output is raw scores, and a vector's length is of little use."""
    if value is None:
        return ""
    shape, scale = value.shape, value.scale
    axes = str(shape) if shape and not shape.guessed else ""
    is_telling = at_a_loss or (shape and len(shape.axes) > 1 and (any(shape.sizes) or "?" not in axes))
    is_scaled = isinstance(scale, Scale) and (at_a_loss or scale is not Scale.LOGITS)
    kind = scale.value if scale and is_scaled else ""
    text = ", ".join(filter(None, (axes if is_telling and axes != "[...]" else "", kind)))
    return text if len(text) <= _MAX_TEXT else kind


def _losses(program: Program) -> Iterator[tuple[Site, Fact]]:
    for loss in program.events(LossComputed):
        given = {
            "prediction": _described(loss.prediction, at_a_loss=True),
            "target": _described(loss.target, at_a_loss=True),
        }
        text = "; ".join(f"{name} {each}" for name, each in given.items() if each)
        yield _fact(loss.at, text and f"{loss.label} gets {text}", _LOSSES)


def _rows(program: Program) -> Iterator[tuple[Site, Fact]]:
    """By the split that the rows came through, never by their name."""
    for use in program.shared(model_uses) if program.shared(handles_rows) else ():
        side = next(iter(use.trace.rows.sides), None) if use.trace.rows else None
        if side and side.split:
            verb, which = "trains" if use.trains else "runs", "held-out" if side.held_out else "training"
            yield _fact(use.at, f"{verb} on the {which} side of the split at", _ROWS, side.split.at)
        else:
            yield _fact(use.at, "", _ROWS)


def _assignments(program: Program) -> Iterator[tuple[Site, Fact]]:
    for at, value in program.assignments:
        text = _described(value)
        if isinstance(at.node, ast.Return):
            yield _fact(at, text and f"returns {text}", _RESULTS)
        elif isinstance(at.node, ast.Name):
            yield _fact(at, text and f"{at.node.id} is {text}", _VARIABLES)
