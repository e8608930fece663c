"""The texts that a computed name may come to."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import Choice, Const, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.models.configs import configured

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Named = tuple[tuple[Guard, ...], str]


class Template(NamedTuple):
    """A text with one part that is not known."""

    before: str
    hole: Value
    after: str


def template_of(value: Value) -> Template | None:
    parts = _parts(value)
    holes = [each for each in parts if not isinstance(each, str)]
    if len(holes) != 1:
        return None
    place = parts.index(holes[0])
    return Template("".join(map(str, parts[:place])), holes[0], "".join(map(str, parts[place + 1 :])))


def possible_names(vm: Interpreter, value: Value, at: Site) -> list[Named]:
    """From the code, argparse's choices or the shipped configs. Empty if none of them says."""
    if isinstance(text := constant(value), str):
        return [((), text)]
    if (template := template_of(value)) is None:
        return []
    hole = template.hole
    is_listed = isinstance(hole, Choice) and all(isinstance(each, Const) for each in hole.options())
    alternatives = hole.alternatives if isinstance(hole, Choice) and is_listed else configured(vm, hole, at)
    return [
        (guards, template.before + text + template.after)
        for guards, each in alternatives
        if isinstance(text := constant(each), str)
    ]


def _parts(value: Value) -> list[str | Value]:
    if isinstance(text := constant(value), str):
        return [text]
    made = value.origin
    if made is None:
        return [value]
    is_sum = isinstance(getattr(made.node, "op", None), ast.Add)
    if made.op in (ops.ADD, ops.FORMAT) and (is_sum or isinstance(made.node, ast.JoinedStr)):
        return [part for each in made.args for part in _parts(each)]
    if made.op in (ops.FORMAT, ops.MOD) and len(made.inputs) == 2:
        pattern, gap = constant(made.args[0]), "{}" if made.name == "format" else "%s"
        if isinstance(pattern, str) and pattern.count(gap) == pattern.count(gap[0]) == 1:
            before, _, after = pattern.partition(gap)
            return [before, made.inputs[1], after]
    return [value]
