from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import AttributeSet, Backward, Forward, GradientsRead, Step, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Event, after, before
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients, is_interleaved, parameter_owners
from flake8_mlbugs.queries.values import Attribute, Object
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.optimizer._empty_steps import empty_steps, may_run_backward
from flake8_mlbugs.rules.optimizer._text import optimizer_text


@rule("MLB003", Level.ERROR)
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
    """
    for step, cleared, wasted in program.shared(empty_steps):
        gradients = program.shared(HeldGradients)
        if wasted or not _is_meant_to_train(gradients, step):
            continue
        name = optimizer_text(step)
        yield Report(
            step.at,
            f"{name} steps with no backward since its gradients were cleared ({program.where(cleared.at)}), "
            "so the weights never change; call backward() on the loss before the step",
            [(cleared.at, "clears the gradients")],
        )
    for step in program.events(Step):
        if (late := _overtaken(program.shared(HeldGradients), step)) and not is_interleaved(program, step.at):
            yield Report(
                step.at,
                f"{optimizer_text(step)} steps before the backward ({program.where(late.at)}), so it never "
                "gets the gradients of the present loss; call backward() before the step",
                [(late.at, "computes the gradients")],
            )
        elif not program.events(Backward) and (copy := _copy_of_nothing(program.shared(HeldGradients), step)):
            yield Report(
                step.at,
                f"{optimizer_text(step)} steps on copied gradients ({program.where(copy.at)}) that no "
                "backward has computed, so the weights never change; call backward() on the loss before the "
                "copy",
                [(copy.at, "copies gradients that are None")],
            )


def _overtaken(gradients: HeldGradients, step: Step) -> Backward | None:
    """The backward pass of a forward pass that ran before the step, if no other comes first."""
    if step.closure or not step.at.loops:
        return None
    loop = step.at.loops[0]
    backwards = gradients.inside(loop, Backward)
    if (
        not backwards
        or backwards[0].at.born < step.at.born
        or not gradients.fed_by(backwards[0], step.optimizer)
    ):
        return None
    if not any(loop.born < each.at.born < step.at.born for each in gradients.trained(backwards[0])):
        return None

    def fills(event: Event) -> bool:
        return gradients.hidden(event, step.optimizer) or may_run_backward(event)

    follows = backwards[0] in after(step, lambda event: isinstance(event, Backward), wrap=False).events
    return backwards[0] if follows and not before(step.at, fills, within=loop, wrap=False).events else None


def _copy_of_nothing(gradients: HeldGradients, step: Step) -> AttributeSet | None:
    """`shared.grad = local.grad`, where the local network is new and nothing differentiates it."""
    entry = step.at.entry
    copies = [
        each for each in gradients.inside(entry, AttributeSet) if gradients.hidden(each, step.optimizer)
    ]
    sources = [
        each.value.owner for each in copies if isinstance(each.value, Attribute) and each.value.name == "grad"
    ]
    if not copies or len(sources) < len(copies) or len(gradients.inside(entry, GradientsRead)) > len(copies):
        return None
    for source in sources:
        networks = parameter_owners(source)
        if not networks or not all(isinstance(each, Object) and entry.spans(each.born) for each in networks):
            return None
        if any(
            may_run_backward(each) or any(map(each.reaches, networks))
            for each in gradients.inside(entry, Unseen)
        ):
            return None
    return copies[0]


def _is_meant_to_train(gradients: HeldGradients, step: Step) -> bool:
    """As opposed to an empty step that only advances a schedule, or quiets its warning."""
    if step.at.loops and gradients.is_training_loop(step.at.loops[0]):
        return True
    entry = step.at.entry
    if any(
        each.at.node is not step.at.node and each.optimizer is step.optimizer
        for each in gradients.inside(entry, Step)
    ):
        return False
    return bool(gradients.inside(entry, Backward) or gradients.inside(entry, Forward))
