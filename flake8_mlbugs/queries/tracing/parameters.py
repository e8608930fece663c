"""Which parameters a step applies: those that it is given, or those that the model began with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Data,
    Dict,
    Object,
    Value,
    constant,
    entries_of,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Invocation
from flake8_mlbugs.domain import ops
from flake8_mlbugs.queries.program import Program

_STAND_INS = (ops.TRACER, ops.STATE_PARAMETERS)
_SAME_TREE = (ops.UNPACK, ops.CARRIED, Op("flax.core.freeze"), Op("flax.core.unfreeze"), *_STAND_INS)


class Overlooked(NamedTuple):
    """`at` applies what `made` initialised, though `step` has a newer version in `parameter`."""

    at: Call
    made: Call
    step: Invocation
    parameter: str


def _way_back(value: Value) -> list[Value]:
    """From a collection of variables to where its parameters come from."""

    def source(each: Value) -> Iterable[Value]:
        made = each.origin
        if isinstance(each, Dict):
            return filter(None, [entries_of(each).get("params")])
        if made and (
            made.op in _SAME_TREE or (made.op == ops.GETITEM and constant(made.args[1]) == "params")
        ):
            return made.args[:1]
        return (
            made.args[:1] if made and made.op == ops.UPDATED_COPY and made.name == "apply_gradients" else ()
        )

    return list(ancestors(value, lambda each: _parameters_of(each) or source(each)))


def _parameters_of(state: Value) -> list[Value]:
    held = state.vars.get("params") if isinstance(state, Object) else None
    return [held] if held else []


def _variables_of(call: Call) -> Value | None:
    return call.args[1] if len(call.args) > 1 else call.keywords.get("variables")


def initial_parameters_in_steps(program: Program) -> Iterator[Overlooked]:
    if not program.calls(ops.FLAX_INIT):
        return
    calls = program.calls(ops.FLAX_APPLY, Op(".apply_fn"))
    applied = [(each, tree) for each in calls if (tree := _variables_of(each))]
    for call, variables in applied:
        way = _way_back(variables)
        made = way[-1].origin
        if made is None or made.op != ops.FLAX_INIT or any(each.op == ops.UPDATED_COPY for each in way):
            continue
        for step in call.invocations:
            if made.inside(step):
                break
            given = {name: _way_back(value) for name, value in step.arguments.items()}
            newer = {name: own for name, each in given.items() if (own := _newer(program, each, way, call))}
            if not newer or any(each[0] in way for each in given.values()):
                continue
            trees = (value for other, value in applied if other.inside(step))
            others = (entries_of(each).get("params", each) for each in trees)
            if not any(each in newer.values() for value in others for each in ancestors(value, _data_inputs)):
                yield Overlooked(call, made, step, next(iter(newer)))
                break


def _data_inputs(value: Value) -> Iterable[Value]:
    return () if value.op == ops.FLAX_INIT else inputs_of(value)


def _newer(program: Program, own: list[Value], way: list[Value], call: Call) -> Value | None:
    """What stands for the same parameters in an argument, as training has left them."""
    if own[-1] is way[-1]:
        versions = (each for each in own if isinstance(each, Data))
        first = next((each for each in versions if each.op in (*_STAND_INS, ops.UPDATED_COPY)), None)
        return None if first in way else first
    is_a_state = isinstance(own[-1], Argument) and (call.first is own[0] or _is_read(own[0], "params"))
    in_states = (_way_back(each.first)[-1] for each in program.calls(ops.STATE_PARAMETERS))
    return own[0] if is_a_state and way[-1] in in_states else None


def _is_read(owner: Value, name: str) -> bool:
    return isinstance(owner, Data) and isinstance(owner.vars.get(name), Attribute)
