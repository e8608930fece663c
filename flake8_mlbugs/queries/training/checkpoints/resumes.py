"""What a resumed run takes from its checkpoint, and what starts afresh."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in, second_operand
from flake8_mlbugs.core.values.kinds import (
    Const,
    Object,
    Value,
    constant,
    contents_of,
    with_owners,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import AttributeSet, SchedulerMade, SchedulerStep, Step, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import Effect, anywhere
from flake8_mlbugs.queries.paths.loop_kinds import iterated
from flake8_mlbugs.queries.syntax.statements import dotted
from flake8_mlbugs.queries.training.checkpoints.saves import LOAD_STATE_DICT, Save, is_a_model, saves
from flake8_mlbugs.queries.training.networks import is_managed
from flake8_mlbugs.source.syntax import mentions, nodes_in

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program


LOAD_STATE = Op(".load_state")
"""Accelerate's: it restores all that was prepared or registered."""
_REGISTER = Op(".register_for_checkpointing")
_READS = (ops.GETITEM, Op(".get"), Op(".pop"))
_PROGRESS = frozenset({"epoch", "epochs", "step", "steps", "iter", "iters", "iteration", "itr", "updates"})
_WITHOUT_A_POSITION = ("ExponentialLR", "get_constant_schedule")
"""Each rate follows from the last one, which the optimizer's state has."""


class Resume(NamedTuple):
    """`at` gives an optimizer the state of an earlier run."""

    at: Call
    optimizer: Value
    checkpoint: Value | None
    """What the optimizer's state was picked from."""


def resumes(program: Program) -> Iterator[Resume]:
    for call in program.calls(LOAD_STATE_DICT):
        owner, state = call.first, call.inputs[-1]
        is_optimizer = roles.OPTIMIZER in owner.types or (
            owner.is_duck and hints.named(owner, hints.OPTIMIZER)
        )
        if is_optimizer and not any(each.op == Op(".state_dict") for each in ancestors(state)):
            yield Resume(call, owner, state.origin.first if state.origin and state.op in _READS else None)
    for call in program.calls(LOAD_STATE):
        if "accelerate.Accelerator" in call.first.types:
            stepped = dict.fromkeys(each.optimizer for each in program.events(Step))
            yield from (Resume(call, each, None) for each in stepped if is_managed(each))


def forgotten_schedulers(program: Program, resume: Resume) -> Iterator[SchedulerMade]:
    """Those that go on setting the optimizer's rate from the start of their schedule."""
    for made in program.events(SchedulerMade):
        if made.optimizer is None or resume.optimizer not in made.optimizer.options():
            continue
        steps = [each for each in program.events(SchedulerStep) if each.scheduler is made.scheduler]
        if not steps or not compatible(made.at.guards, resume.at.guards) or not _has_a_position(made):
            continue
        if any(not resume.at.inside(loop) for loop in made.at.loops):
            continue  # it lasts for one round, as a warm-up in the first epoch does
        if resume.at.op == LOAD_STATE and is_managed(made.scheduler):
            continue
        if _goes_on(program, resume, steps) and not _is_told_the_position(program, resume, made, steps):
            if program.never(_RESTORING, of=made.scheduler, between=anywhere(resume.at, with_caller=False)):
                yield made


def is_a_plateau(made: SchedulerMade) -> bool:
    return any(each.endswith("ReduceLROnPlateau") for each in made.scheduler.types)


def _has_a_position(made: SchedulerMade) -> bool:
    call = made.at
    is_every_step = call.name.endswith(".StepLR") and call.const("step_size") == 1
    is_flat = call.const("gamma") == 1 or (call.name.endswith("ConstantLR") and call.const("factor") == 1)
    return not (call.name.endswith(_WITHOUT_A_POSITION) or is_every_step or is_flat)


def _keys_read(program: Program, resume: Resume) -> dict[str, Value | None]:
    """The checkpoint's entries that the run takes, with their values. A record has fields for keys."""
    reads = (each for each in program.calls(*_READS) if each.first is resume.checkpoint)
    found = {key: each.result for each in reads if isinstance(key := constant(second_operand(each)), str)}
    match resume.at.node:
        case ast.Call(args=[ast.Attribute(value=record)]) if dotted(record) not in ("", "self"):
            fields = (
                each for each in nodes_in([resume.at.scope_node or record]) if type(each) is ast.Attribute
            )
            found.update((each.attr, None) for each in fields if dotted(each.value) == dotted(record))
    return found


def _starts(steps: Iterable[SchedulerStep]) -> list[Value]:
    """Where the loops round the steps start counting, if that is no constant."""
    ranges = (each.origin for step in steps for loop in step.at.loops if (each := iterated(loop)))
    counted = (each for each in ranges if each and each.name == "builtins.range" and len(each.args) > 1)
    return [each.first for each in counted if not isinstance(each.first, Const)]


def _goes_on(program: Program, resume: Resume, steps: list[SchedulerStep]) -> bool:
    """A run that counts from 0 again, as fine-tuning does, may well want its schedule from the start."""
    keys = _keys_read(program, resume)
    return (
        bool(_starts(steps))
        or any(not _PROGRESS.isdisjoint(hints.spelled(key)) for key in keys)
        or (
            resume.checkpoint is None
            and any(step.at.loops and step.at.loops[-1].iterable is None for step in steps)
        )
    )


def _is_told_the_position(
    program: Program, resume: Resume, made: SchedulerMade, steps: list[SchedulerStep]
) -> bool:
    keys = _keys_read(program, resume)
    if any(not hints.SCHEDULER.isdisjoint(hints.spelled(key)) for key in keys):
        return True
    if made.at.const("last_epoch", -1) != -1 or (
        not is_a_plateau(made) and any(each.argument for each in steps)
    ):
        return True
    progress = [*_starts(steps), *(each for each in keys.values() if each)]
    given = [each for each in made.at.inputs if each is not made.optimizer]
    sources = {each for value in given for each in ancestors(value, _numbers_behind)}
    if not sources.isdisjoint([*progress, resume.checkpoint]):
        return True
    # A function of the step count may add where the run starts, or read the count from outside.
    names = {name for each in progress for name in each.names}
    names.update(name for step in steps for loop in step.at.loops if loop.item for name in loop.item.names)
    for function in (each for each in sources if isinstance(each, Function)):
        own = {each.arg for each in function.positional_parameters}
        if mentions(function.node, *(names - own)):
            return True
    return any(_is_a_catching_up(program, each, resume.optimizer) for each in steps)


def _numbers_behind(value: Value) -> Iterable[Value]:
    return () if roles.OPTIMIZER in value.types else inputs_of(value)


def _is_a_catching_up(program: Program, step: SchedulerStep, optimizer: Value) -> bool:
    """A step in a loop, or on a branch of one, that trains nothing."""
    if not step.at.loops:
        return False
    updates: list[Site] = [each.at for each in program.events(Step, step.at.loops[0])]
    updates += [each.at for each in program.events(Unseen, step.at.loops[0]) if each.reaches(optimizer)]
    return not any(compatible(each.guards, step.at.guards) for each in updates)


def _restores(program: Program, event: Note | Call, scheduler: Value) -> bool:
    if isinstance(event, AttributeSet):
        is_its_own = event.at.invocations and scheduler in event.at.invocations[0].arguments.values()
        is_set = event.name == "last_epoch" and not (is_its_own and event.at.invocations[0].function.owner)
        return is_set and scheduler in event.owner.options()
    assert isinstance(event, Call)
    if event.op == _REGISTER:
        return any(scheduler in nested_in(each) for each in event.inputs)
    owner = event.first
    if isinstance(owner, Object):
        is_another = roles.OPTIMIZER in owner.types or roles.MODULE in owner.types
        parts = [] if is_another else [*contents_of(owner), *(owner.origin.inputs if owner.origin else ())]
        return owner is scheduler or any(scheduler in nested_in(each) for each in parts)
    # An unknown that takes a state may be the scheduler, unless it is known for something else.
    return not any(map(is_a_model, with_owners(owner))) and not hints.named(
        owner, hints.OPTIMIZER | {"scaler", "ema"}
    )


def _may_restore(program: Program, unseen: Unseen, scheduler: Value) -> bool:
    return unseen.at.op != LOAD_STATE and unseen.reaches(scheduler)


_RESTORING = Effect((LOAD_STATE_DICT, _REGISTER, AttributeSet), _restores, _may_restore)


def where_saved(program: Program, scheduler: Value) -> tuple[Save, object] | None:
    """The checkpoint that holds a scheduler's state at its top level, and the key."""
    for save in program.shared(saves):
        for keys, state in save.states():
            if len(keys) == 1 and scheduler in state.first.options():
                return save, keys[0]
    return None
