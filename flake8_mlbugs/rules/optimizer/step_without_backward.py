from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import AttributeSet, Backward, Forward, GradientsClipped, GradientsRead, Step
from flake8_mlbugs.domain.tensors import gradient_owner
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop, after, earlier_in, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import (
    BACKWARD,
    FILLING,
    HeldGradients,
    computes_a_loss,
    empty_steps,
    gradients_off,
    hold_back_by_hand,
    parameter_owners,
    shares_its_gradients,
)
from flake8_mlbugs.queries.values import Object
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.optimizer._text import optimizer_text


@rule("MLB003", Level.ERROR, default_up_to=Extent.ELSEWHERE, guesses_need_caller=True)
def step_without_backward(program: Program) -> Iterator[Report]:
    """An optimizer steps with no backward pass since its gradients were cleared.

    The backward pass is missing, or comes after the step. A step with no gradients changes nothing and
    raises nothing, so the model keeps its initial weights.

    ## Example
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        optimizer.step()
        loss.backward()
    ```

    ## Fix
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    When the model's `forward` runs the backward pass in code that is out of sight. Closures, the `backward`
    of a framework, and gradients assigned to `.grad` are understood.
    A trainer's step is in preview unless the checked file's own run shows it.
    """
    for step in program.events(Step):
        if shares_its_gradients(program, step):
            hold_back_by_hand(program, step.at, step.at.entry)
            continue
        empty = program.shared(empty_steps).get(step)
        if empty and not empty.wasted and _is_meant_to_train(program, step):
            cause, note, use = empty.cleared.at, "clears the gradients", "step"
            problem = "with no backward since its gradients were cleared ({}), so the weights never change"
        elif late := _overtaken(program, step):
            cause, note, use = late.at, "computes the gradients", "step"
            problem = "before the backward ({}), so it never gets the gradients of the present loss"
        elif copy := _copy_of_nothing(program, step):
            cause, note, use = copy.at, "copies gradients that are None", "copy"
            problem = "on copied gradients ({}) that no backward has computed, so the weights never change"
        elif not empty and (loop := _loop_without_backward(program, step)):
            cause, note, use = loop.at, "nothing in this loop computes gradients", "step"
            problem = "in a loop ({}) that has no backward, so the weights learn nothing from its batches"
        else:
            if not program.events(Backward, step.at.entry):
                hold_back_by_hand(program, step.at, step.at.entry)
            continue
        yield Report(
            step.at,
            f"{optimizer_text(step)} steps {problem.format(program.where(cause))}; call backward() on "
            f"the loss before the {use}",
            [(cause, note)],
            default_up_to=Extent.SCRIPT if step.by_trainer else Extent.ELSEWHERE,
        )


def _overtaken(program: Program, step: Step) -> Backward | None:
    """The backward pass of a forward pass that ran before the step, if no other comes first."""
    if step.closure or not step.at.loops:
        return None
    gradients, loop = program.shared(HeldGradients), step.at.loops[0]
    late = next(iter(program.events(Backward, loop)), None)
    is_late = (
        late
        and late.at.born > step.at.born
        and all(each.at.node is not step.at.node for each in late.at.invocations)
        and gradients.fed_by(late, step.optimizer)
        and any(loop.born < each.at.born < step.at.born for each in gradients.trained(late))
        and late in after(step, lambda event: isinstance(event, Backward), wrap=False).events
        and program.never(BACKWARD, of=step.optimizer, between=earlier_in(loop, step.at))
    )
    return late if is_late else None


def _loop_without_backward(program: Program, step: Step) -> Loop | None:
    """The loop runs a network with gradients on, and nothing in the whole run differentiates anything."""
    at = step.at
    if step.closure or program.events(Backward, at.entry) or at.entry.is_excerpt:
        return None
    is_own = isinstance(step.optimizer, Object) and step.optimizer.cls is not None
    loop = None if is_own else next((each for each in at.loops if _runs_a_network(program, each, step)), None)
    if loop is None:
        return None
    return loop if program.never(FILLING, of=step.optimizer, between=inside(at.loops[-1], at)) else None


def _runs_a_network(program: Program, loop: Loop, step: Step) -> bool:
    is_recorded = not all(gradients_off(each.at) for each in program.events(Forward, loop))
    return is_recorded or computes_a_loss(program, loop, step)


def _copy_of_nothing(program: Program, step: Step) -> AttributeSet | None:
    """`shared.grad = local.grad`, where the local network is new and nothing differentiates it."""
    entry = step.at.entry
    sets = () if program.events(Backward) else program.events(AttributeSet, entry)
    copies = [each for each in sets if each.name in ("grad", "_grad")]
    if not copies or len(program.events(GradientsRead, entry)) > len(copies):
        return None
    for copy in copies:
        source = gradient_owner(copy.value)
        networks = parameter_owners(source) if source else None
        if not networks or not all(
            isinstance(each, Object)
            and entry.spans(each.born)
            and program.never(BACKWARD._replace(kinds=(Backward,)), of=each, between=inside(entry, step.at))
            for each in networks
        ):
            return None
    return copies[0]


def _is_meant_to_train(program: Program, step: Step) -> bool:
    """As opposed to an empty step that only advances a schedule, or quiets its warning."""
    at = step.at
    if program.shared(HeldGradients).training_loop(at) in at.loops[:1]:
        return True
    steps = {each.at.node for each in program.events(Step, at.entry) if each.optimizer is step.optimizer}
    if len(steps) == 1 and any(program.events(each, at.entry) for each in (Backward, Forward)):
        return True
    around = next(iter(at.invocations), at.entry)
    return bool(at.loops or len(steps) == 1) and any(
        program.events(GradientsClipped, each) or computes_a_loss(program, each, step)
        for each in (at.loops[:1] if len(steps) > 1 else (*at.loops[:1], around))
    )
