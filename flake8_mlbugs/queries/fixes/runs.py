"""An edit changes every run of a piece of code, and not only the one that was reported."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.events import FORWARD
from flake8_mlbugs.queries.program import Program


def _calls_by_node(program: Program) -> dict[ast.AST, list[Call]]:
    index: dict[ast.AST, list[Call]] = {}
    for call in program.all_calls():
        for node in {call.node, call.written_at.node}:
            index.setdefault(node, []).append(call)
    return index


def runs_of(program: Program, call: Call) -> list[Call]:
    """The same operation from the same code: each call of a helper, and each use of a layer or loss."""
    found = program.shared(_calls_by_node).get(call.written_at.node, ())
    return [call, *(each for each in found if each.op == call.op and each is not call)]


def runs_agree(program: Program, call: Call, fact: Callable[[Value], Hashable]) -> bool:
    """Whether the code is in the checked file, and `fact` is the same of its arguments in each run."""
    seen = {(each.name, *map(fact, each.args)) for each in runs_of(program, call)}
    return call.written_at.module is program.module and len(seen) == 1


def layout_of(value: Value) -> Hashable:
    """A shape, less the sizes that make no difference to which axis is which."""
    shape = value.shape
    return shape and (shape.open, tuple((each.size == 1, each.is_batch) for each in shape.axes))


def scale_of(value: Value) -> Hashable:
    return value.scale


def goes_out_of_sight(program: Program, value: Value | None, since: Site | None = None) -> bool:
    """Whether unseen code can get at a value, other than the `forward` of a network that is called."""
    start = since.born if since else 0
    return value is not None and any(
        each.at.born > start and FORWARD not in each.at.ambient and each.reaches(value)
        for each in program.events(Unseen)
    )
