"""What runs on each micro-batch of a loop that accumulates gradients, and what on each update."""

from __future__ import annotations

from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors_through, second_operand
from flake8_mlbugs.core.values.kinds import Attribute, Const, Value, constant
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    ACCUMULATE,
    Backward,
    GradientsCleared,
    Prepared,
    SchedulerMade,
    SchedulerStep,
    Step,
)
from flake8_mlbugs.queries.paths import bound_of, is_listed, is_periodic
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.processes import horizons
from flake8_mlbugs.queries.training.updates import HeldGradients
from flake8_mlbugs.queries.values.settings import shipped_values

_TESTS = frozenset(
    {ops.AND, ops.OR, ops.NOT, ops.EQ, ops.NE, ops.GT, ops.GE, ops.LT, ops.LE, ops.IS, ops.IS_NOT}
)
_BOUNDARY = ("sync_gradients", "optimizer_step_was_skipped", "end_of_dataloader", "step_was_skipped")


class Accumulation(NamedTuple):
    """Each round of `loop` runs `backward`, and `step` acts after `batches` of them."""

    loop: Loop
    backward: Backward
    step: Step
    batches: Value | None
    block: Call | None
    """Accelerate's `accumulate`, in which what it has prepared acts only on the last round."""

    def runs_on_each(self, at: Site) -> bool:
        """Whether a site in the loop hangs on nothing that tells the last micro-batch from the others."""
        if not at.inside(self.loop) or not compatible(at.guards, self.backward.at.guards):
            return False
        closing = {each.key for each in _beyond(self.step.at, self.backward, self.loop)}
        return all(
            each.key not in closing and _is_for_the_whole_run(each, self.loop)
            for each in _beyond(at, self.backward, self.loop)
        )


def _beyond(at: Site, backward: Backward, loop: Loop) -> list[Guard]:
    """The conditions that a site has taken on in the loop, and that the backward pass does not hang on."""
    taken = {(each.key, each.test, each.truth) for each in backward.at.guards}
    return [each for each in at.guards_within(loop) if (each.key, each.test, each.truth) not in taken]


def _is_for_the_whole_run(guard: Guard, loop: Loop) -> bool:
    parts = [each for each in ancestors_through(guard.value, _TESTS) if each.op not in _TESTS]
    return all(
        isinstance(each, Const)
        or (each.op == ops.ATTRIBUTE and _is_of_a_weight(each))
        or (each.born < loop.born and not (isinstance(each, Attribute) and each.name in _BOUNDARY))
        or each.op in (ops.ISINSTANCE, ops.HASATTR)
        for each in parts
    )


def _is_of_a_weight(value: Value) -> bool:
    """`if parameter.requires_grad` picks among weights, and not among batches."""
    return isinstance(value, Attribute) and value.name in ("requires_grad", "is_floating_point")


def accumulations(program: Program) -> list[Accumulation]:
    """Use through `program.shared`."""
    found = (_accumulation(program, each) for each in program.events(Backward) if each.at.loops)
    return list(filter(None, found))


def ships_turned_off(program: Program, backward: Backward, step: Step) -> bool:
    """Whether the count of batches for each step is 1 in every default and config that the project has."""
    if block := backward.at.ambient.get(ACCUMULATE):
        made = block.first.arguments
        count = made["gradient_accumulation_steps"] if made else None
    elif step.at.inside(loop := backward.at.loops[0]):
        count = _period(list(filter(is_periodic, _beyond(step.at, backward, loop))))
    else:
        count = bound_of(loop)
    return set(shipped_values(program, count, step.at)) == {1}


def _period(guards: list[Guard]) -> Value | None:
    parts = (each for guard in guards[:1] for each in ancestors_through(guard.value, _TESTS))
    return next((second_operand(each.origin) for each in parts if each.origin and each.op == ops.MOD), None)


def _periodic_steps(program: Program) -> dict[Loop, list[Step]]:
    found: dict[Loop, list[Step]] = {}
    for step in program.events(Step):
        for loop in step.at.loops if any(map(is_periodic, step.at.guards)) else ():
            found.setdefault(loop, []).append(step)
    return found


def _accumulation(program: Program, backward: Backward) -> Accumulation | None:
    loop, block = backward.at.loops[0], backward.at.ambient.get(ACCUMULATE)
    steps = program.events(Step, loop)
    if block and block.name == "accumulate":
        made = block.first.arguments
        count = made["gradient_accumulation_steps"] if made else None
        return Accumulation(loop, backward, steps[0], count, block) if steps else None
    periodic = program.shared(_periodic_steps).get(loop, ())
    if steps and not any(any(map(is_periodic, _beyond(each.at, backward, loop))) for each in periodic):
        return None
    gradients, count = program.shared(HeldGradients), None
    if steps := [each for each in steps if gradients.fed_by(backward, each.optimizer)]:
        periods = [
            [guard for guard in _beyond(each.at, backward, loop) if is_periodic(guard)] for each in steps
        ]
        if not all(periods):
            return None
        count = _period(periods[0])
    elif backward.at.loops[1:] and not is_listed(loop) and not program.events(Step, loop):
        outer = program.events(Step, backward.at.loops[1])
        steps = [
            each for each in outer if each.at.born > loop.born and gradients.fed_by(backward, each.optimizer)
        ]
        count = bound_of(loop)
    if not steps or constant(count) == 1:
        return None
    found = Accumulation(loop, backward, steps[0], count, None)
    clearings = program.events(GradientsCleared, loop)
    # Gradients that are cleared on each round are not accumulated where they are.
    return None if any(found.runs_on_each(each.at) for each in clearings) else found


def outruns_the_updates(program: Program, accumulation: Accumulation, stepped: SchedulerStep) -> bool:
    """Whether a scheduler that is stepped on each micro-batch acts each time, and was not sized for that."""
    made = next((each for each in program.events(SchedulerMade) if each.scheduler is stepped.scheduler), None)
    if made is None or stepped.argument or _is_held_back(program, accumulation, stepped.scheduler):
        return False
    limits = horizons.limits_of(program, accumulation.backward.at.loops)
    loop = accumulation.loop

    def leaf(value: Value) -> horizons.Size | None:
        is_count = isinstance(value, Attribute) and value.name == "gradient_accumulation_steps"
        if is_count or horizons.is_same_number(value, accumulation.batches):
            return horizons.FACTOR
        if value.op == ops.LEN:
            return horizons.TIMES_THE_FACTOR
        if not horizons.is_plain_number(value):
            return None
        for limit, advance in limits:
            if horizons.is_same_number(value, limit):
                per_batch = advance is loop.at or (advance is not None and accumulation.runs_on_each(advance))
                return horizons.TIMES_THE_FACTOR if per_batch else horizons.UPDATES
        return horizons.PLAIN

    return any(size and size.power <= 0 for size in horizons.sizes_of(made, leaf))


def _is_held_back(program: Program, accumulation: Accumulation, scheduler: Value) -> bool:
    return accumulation.block is not None and any(
        scheduler in each.value.options()
        and not (each.settings and each.settings.const("step_scheduler_with_optimizer", True) is False)
        for each in program.events(Prepared)
    )
