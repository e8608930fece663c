from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Backward, GradientsCleared, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import renews_gradient, steps_by_hand
from flake8_mlbugs.queries.fixes import clear_gradients
from flake8_mlbugs.queries.paths import Event, Loop, Site, inside, may_hold_only_once, until
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import (
    CLEARING,
    HeldGradients,
    callers_never_clear,
    container_of,
    does_its_own_clearing,
    names_an_update,
    only_times_its_steps,
    parameter_owners,
)
from flake8_mlbugs.queries.values import Object
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.optimizer._text import optimizer_text


@rule("MLB001", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def gradients_never_cleared(program: Program) -> Iterator[Report]:
    """A training loop never clears an optimizer's gradients.

    `backward()` adds to the gradients that are already there. With no `zero_grad()` between one step and the
    next backward, each step follows the sum of all earlier gradients. Training runs, and drifts or diverges.
    An update that is written out, as `weight -= rate * weight.grad`, needs the same clearing.

    ## Example
    ```python
    for x, y in loader:
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    for x, y in loader:
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    ```

    ## When to ignore
    When a backward hook clears the gradients, or code in another file clears those of an optimizer that a
    class keeps for itself. Accumulating over several batches is not reported, as long as the gradients are
    cleared once for each step.
    """
    for step in program.events(Step):
        find = _in_a_loop if step.at.loops else _in_a_method
        if found := find(program, step) or _in_a_closure(program, step):
            place = "in the closure" if step.closure else "once for each step"
            report = _report(program, step, *found, f"call {optimizer_text(step)}.zero_grad() {place}")
            yield report._replace(
                fix=clear_gradients(program, step, found[0]),
                cause=step.optimizer.origin if isinstance(step.optimizer, Object) else step.optimizer,
            )
    for step in steps_by_hand(program):
        if found := _by_hand(program, step):
            yield _report(
                program, step, *found, f"set {name_of(step.optimizer, 'weight')}.grad = None after the update"
            )


def _report(program: Program, step: Step, backward: Event, scope: Site, repair: str) -> Report:
    return Report(
        step.at,
        f"gradients are never cleared between steps, so each backward ({program.where(backward.at)}) "
        f"adds to all the earlier ones; {repair}",
        [(backward.at, "adds to the gradients"), (scope, "this repeats it without clearing them")],
        cause=scope,
    )


def _by_hand(program: Program, step: Step) -> tuple[Event, Site] | None:
    leaf = step.optimizer
    loop = next((each for each in step.at.loops if program.events(Backward, each)), None)
    if loop is None or program.events(Step, loop) or renews_gradient(program, loop, leaf):
        return None
    is_stale = all(
        each.born < loop.born and program.never(CLEARING, of=each, between=inside(loop, step.at))
        for each in parameter_owners(leaf) or [leaf]
    )
    return (program.events(Backward, loop)[0], loop.at) if is_stale else None


def _in_a_loop(program: Program, step: Step) -> tuple[Event, Site] | None:
    optimizer, gradients = step.optimizer, program.shared(HeldGradients)
    loop = gradients.backward_loop(step.at, optimizer)
    if loop and _may_step_only_once(program, step, loop):
        loop = next(iter(loop.at.loops), None)
    if loop is None or any(container_of(each).born > loop.born for each in optimizer.options()):
        return None
    later = (each.at.born for each in program.events(Backward, loop) if each.at.born > step.at.born)
    refilled = next(later, float("inf"))

    def is_next(event: Event) -> bool:
        """A second step on the same gradients may be followed by the clearing for both."""
        is_own = isinstance(event, Step) and event.optimizer is optimizer
        return is_own and not step.at.born < event.at.born < refilled

    next_step = until(step, is_next, within=loop)
    proof = program.never(CLEARING, of=optimizer, between=next_step)
    backward = proof.first(Backward, lambda each: gradients.fed_by(each, optimizer)) if proof else None
    if proof and proof.ends and backward and not only_times_its_steps(program, loop):
        return backward, loop.at
    return None


def _may_step_only_once(program: Program, step: Step, loop: Loop) -> bool:
    """After a clearing, the loop may then gather one update, and only a loop round it repeats the step."""
    if not any(each.at.born < loop.born for each in program.events(GradientsCleared, step.at.entry)):
        return False
    shared = {guard for each in program.events(Backward, loop) for guard in each.at.guards}
    return any(each not in shared and may_hold_only_once(each, loop) for each in step.at.guards_within(loop))


def _in_a_method(program: Program, step: Step) -> tuple[Event, Site] | None:
    """With the loop out of sight: a class makes its own optimizer, and has a method for one whole update."""
    optimizer, entry, gradients = step.optimizer, step.at.entry, program.shared(HeldGradients)
    method = entry.function
    if step.closure or not method:
        return None
    backwards = [each for each in gradients.backwards_in(entry, optimizer) if each.at.born < step.at.born]
    if not backwards or not program.never(CLEARING, of=optimizer, between=inside(entry, step.at)):
        return None
    is_made_here = isinstance(optimizer, Object) and optimizer.born > entry.born
    is_own = isinstance(optimizer, Object) and not (optimizer.cls or optimizer.is_duck)
    is_whole_update = is_own and method.owner and not gradients.clearings and names_an_update(method)
    if optimizer.born < entry.born and (is_whole_update or does_its_own_clearing(program, entry, optimizer)):
        return backwards[0], method.at
    if not is_made_here and not gradients.clearings and callers_never_clear(program, entry):
        return backwards[0], method.at
    program.hold_back(step.at, entry.caller)
    return None


def _in_a_closure(program: Program, step: Step) -> tuple[Event, Site] | None:
    """L-BFGS runs its closure many times in one step."""
    if step.closure and "torch.optim.LBFGS" in step.optimizer.types:
        for backward in program.events(Backward, step.at.entry):
            for run in backward.at.invocations:
                if run.at.node is step.at.node and run.at.invocations == step.at.invocations:
                    if program.events(GradientsCleared, run):
                        continue
                    if program.never(CLEARING, of=step.optimizer, between=inside(run, step.at)):
                        return backward, step.at
    return None
