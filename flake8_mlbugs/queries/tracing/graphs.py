"""TensorFlow's graphs: what is in one, and which Python numbers change from one call to the next."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.values.graph import JOINS, ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Const, Value, constant, exact_items
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import DRIVEN, TRACE, Augmented, Trace
from flake8_mlbugs.domain.roles import TF_TENSOR
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.mentions import is_enclosed

_ARITHMETIC = JOINS | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.POW}
FEW_TRACES = 3
"""Fewer traces than this cost little."""


def is_graph_tensor(value: Value, trace: Trace) -> bool:
    return TF_TENSOR in value.types and value.origin is not None and not trace.made_outside(value)


def is_set_up(at: Site, trace: Trace) -> bool:
    """Inside a constructor or `build`, which are meant to run once."""
    return any(each.function.name in ("__init__", "build") for each in at.invocations_within(trace))


def is_conditional_in(at: Site, trace: Trace) -> bool:
    """Under an `if` of the traced code, even one that is settled on the first trace."""
    route = at.route[: len(at.invocations_within(trace))]
    return len(at.guards) > len(trace.at.guards) or any(
        is_enclosed(each, ast.If, ast.IfExp, ast.Try) for each in route
    )


def loop_that_changes(program: Program, argument: Value, loops: list[Loop]) -> Loop | None:
    """The loop whose counter, or running total, a plain Python number is computed from."""
    found = None
    for leaf in ancestors(argument, lambda each: inputs_of(each) if _is_arithmetic(each) else ()):
        made = leaf.origin
        if _is_arithmetic(leaf) or isinstance(leaf, Const):
            continue
        if made and made.op == ops.COUNTER:
            found = found or next((each for each in loops if each.spans(leaf.born)), None)
        elif made and made.op == ops.ELEMENT and _lists_numbers(made.first):
            found = found or next((each for each in loops if each.item is leaf), None)
        elif made and made.op == ops.UNSTABLE:
            found = found or _stepped_by(program, leaf, loops)
        elif leaf.types or (made and made.op != ops.ATTRIBUTE):
            return None
    return found


def _is_arithmetic(value: Value) -> bool:
    """`int()` is left out: it may give the same number for many rounds."""
    return value.op in _ARITHMETIC or (value.origin is not None and value.origin.name == "builtins.float")


def _lists_numbers(iterable: Value) -> bool:
    items = exact_items(iterable) or ()
    numbers = len(items) > FEW_TRACES and all(isinstance(constant(each), (int, float)) for each in items)
    return numbers or iterable.op == ops.TOLIST


def _stepped_by(program: Program, number: Value, loops: list[Loop]) -> Loop | None:
    """`step += 1` or `rate *= 0.9`."""
    for each in program.events(Augmented):
        old, operand = each.at.args
        if number in (old, *old.options()) and isinstance(constant(operand), (int, float)):
            return next((loop for loop in loops if each.at.inside(loop)), None)
    return None


def runs_eagerly(at: Site) -> bool:
    """Neither traced nor run by Keras, nor under an unseen decorator, which may trace it."""
    start = at.entry.function
    if start and (
        start.unseen_decorators or start.name in ("call", "train_step", "test_step", "predict_step")
    ):
        return False
    is_wrapped = any(each.reason is Reason.DECORATOR for each in at.unseen_around)
    return not (is_wrapped or at.ambient.get(TRACE) or at.ambient.get(DRIVEN))
