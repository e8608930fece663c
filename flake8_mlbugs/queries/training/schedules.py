"""Whether a number counts epochs or optimizer steps."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from enum import Enum
from operator import attrgetter

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Attribute, Const, Value, constant, sequence_of
from flake8_mlbugs.core.values.sites import Loop
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import SchedulerDriven, SchedulerMade, SchedulerStep
from flake8_mlbugs.queries.paths.loop_kinds import (
    EPOCHS,
    ROUNDING,
    bound_of,
    is_batch_loop,
    is_loader,
    iterated,
)
from flake8_mlbugs.queries.program import Program

_STEPS = frozenset({"steps", "iters", "iterations", "batches", "updates"})
_WHOLE = frozenset({"total", "max", "training", "train", "estimated"})
_SINGLE_STEP = frozenset({"step", "iter", "iteration", "batch", "update"})
_WHOLE_SCHEDULE = ("T_max", "total_iters", "total_steps", "num_training_steps")
_ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.FLOORDIV, *ROUNDING)
_PER_BATCH = ("total_steps", "steps_per_epoch", "num_training_steps", "step_size_up")
"""The lengths of one-cycle, cyclic and warm-up schedules, which are meant to be stepped after each batch."""


class Unit(Enum):
    EPOCH = "epoch"
    STEP = "step"


_TRAINER_COUNTS = {
    "estimated_stepping_batches": Unit.STEP,
    "max_steps": Unit.STEP,
    "max_epochs": Unit.EPOCH,
}
"""The attributes of a Lightning module's `trainer`."""


def scheduler_steps(program: Program) -> dict[Value, list[SchedulerStep]]:
    """The steps of each scheduler. Use through `program.shared`."""
    found: dict[Value, list[SchedulerStep]] = {}
    for each in program.events(SchedulerStep):
        found.setdefault(each.scheduler, []).append(each)
    return found


def has_stepped_twin(program: Program, made: SchedulerMade) -> bool:
    """Whether the same schedule is made a second time, from the same arguments, and that one is stepped."""

    def recipe(call: Call) -> tuple[object, ...]:
        return call.name, call.guards, [*call.keywords], [constant(each, each) for each in call.inputs]

    stepped = {
        *program.shared(scheduler_steps),
        *(each.scheduler for each in program.events(SchedulerDriven)),
    }
    return any(
        each.scheduler in stepped and recipe(each.at) == recipe(made.at)
        for each in program.events(SchedulerMade, made.at.entry)
    )


def horizon_unit(made: SchedulerMade, loops: list[Loop]) -> Unit | None:
    """What a scheduler's length counts. `loops` are those around the optimizer's step, innermost first."""
    value = made.length
    if value is None or made.horizon is None:
        return None
    if made.horizon == "steps_per_epoch":
        return Unit.EPOCH if constant(value) == 1 else Unit.STEP
    sequence = sequence_of(value)
    units = {_unit(each, loops) for each in (sequence.flattened() if sequence else (value,))} - {None}
    if not units and made.horizon in _WHOLE_SCHEDULE:
        units = {_unit_by_size(value, loops)} - {None}
    if not units and (node := made.at.node_of(made.horizon)):
        units = {_unit_by_spelling(each) for each in getattr(node, "elts", [node])}
    return units.pop() if len(units) == 1 else None


def _unit(value: Value, loops: list[Loop]) -> Unit | None:
    """Worked out from the oldest operand on, so that a formula of any depth takes one pass."""
    known: dict[Value, Unit | None] = {}
    for each in sorted(ancestors(value, _operands), key=attrgetter("born")):
        known[each] = _unit_given(known, each, loops)
    return known[value]


def _operands(value: Value) -> Iterable[Value]:
    return value.origin.args if value.origin and value.op in _ARITHMETIC else ()


def _unit_given(known: dict[Value, Unit | None], value: Value, loops: list[Loop]) -> Unit | None:
    bounds = [bound_of(loop) for loop in loops[:2]]
    if value in bounds:
        # The inner bound is the batches of one epoch, or, with no loop around it, both units at once.
        return (
            Unit.EPOCH
            if value is not bounds[0]
            else Unit.STEP
            if is_batch_loop(loops[0]) and bounds[1:]
            else None
        )
    if isinstance(value, Attribute) and isinstance(value.owner, Attribute) and value.owner.name == "trainer":
        return _TRAINER_COUNTS.get(value.name) or _unit_by_name(value.names[:1])
    call = value.origin
    if call:
        if call.op == ops.LEN:
            return (
                Unit.STEP if is_loader(call.first) or (loops and call.first is iterated(loops[0])) else None
            )
        if call.op in _ARITHMETIC and call.args:
            units = [known.get(each) for each in call.args]
            if call.op in (ops.DIV, ops.FLOORDIV):
                divided = units[0] is Unit.STEP or isinstance(call.args[-1], Const)
                return units[0] if divided and units[-1] is None else None
            if Unit.STEP in units:
                return Unit.STEP
            pairs = zip(call.args, units, strict=True)
            if all(unit or call.op != ops.MUL or _is_fraction(each) for each, unit in pairs):
                return next(filter(None, units), None)
            return None
    return None if isinstance(value, Const) else _unit_by_name(value.names[:1])


def _unit_by_size(value: Value, loops: list[Loop]) -> Unit | None:
    """Constants are folded, so a whole schedule is compared with the bounds of the loops."""
    length = constant(value)
    if len(loops) < 2 or not isinstance(length, int):
        return None
    batches, epochs = (constant(bound_of(loop)) for loop in loops[:2])
    if length == batches or not isinstance(epochs, int):
        return None
    return (
        Unit.EPOCH
        if length == epochs
        else Unit.STEP
        if isinstance(batches, int) and length == batches * epochs
        else None
    )


def _is_fraction(value: Value) -> bool:
    number = constant(value)
    return isinstance(number, (int, float)) and number <= 1


def _unit_by_name(names: tuple[str, ...]) -> Unit | None:
    words = {word for name in names for word in hints.words(name)}
    if words & EPOCHS:
        return None if words & (_STEPS | _SINGLE_STEP | {"per", "len", "length", "size"}) else Unit.EPOCH
    return Unit.STEP if words & _STEPS and words & _WHOLE else None


def _unit_by_spelling(node: ast.expr) -> Unit | None:
    """Constants carry no names, so `EPOCHS // 3` is read from the text."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return Unit.EPOCH if _unit_by_name((name,)) is Unit.EPOCH else None
        case (
            ast.Call(func=ast.Name(id="int" | "round"), args=[inner])
            | ast.BinOp(left=inner, op=ast.FloorDiv() | ast.Div() | ast.Sub(), right=ast.Constant())
            | ast.BinOp(left=inner, op=ast.Mult(), right=ast.Constant(value=float()))
            | ast.BinOp(left=ast.Constant(value=float()), op=ast.Mult(), right=inner)
        ):
            return _unit_by_spelling(inner)
    return None


def is_sized_wrongly(made: SchedulerMade, unit: Unit) -> bool:
    """Whether stepping it in the unit of its length would not mend it, so that the length has to change."""
    if unit is Unit.EPOCH:
        return made.horizon in _PER_BATCH
    # `len(loader)` alone spans one epoch, not the run.
    return made.horizon in _WHOLE_SCHEDULE and made.length is not None and made.length.op == ops.LEN
