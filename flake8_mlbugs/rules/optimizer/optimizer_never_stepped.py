from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import Backward, GradientsCleared, ParametersGiven, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Loop, after, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, receiver_text
from flake8_mlbugs.queries.training import (
    HeldGradients,
    container_of,
    is_interleaved,
    is_managed,
    names_an_update,
)
from flake8_mlbugs.queries.values import Object, Value
from flake8_mlbugs.rules.base import Report, rule

_HOOKS = (
    *(Op(".register_hook"), Op(".register_backward_hook"), Op(".register_full_backward_hook")),
    Op(".register_post_accumulate_grad_hook"),
)


@rule("MLB004", Level.ERROR)
def optimizer_never_stepped(program: Program) -> Iterator[Report]:
    """A training loop clears an optimizer's gradients and computes new ones, but never steps it.

    Only `step()` changes the weights. With two optimizers, as in a GAN, the other network still learns, which
    hides the mistake.

    ## Example
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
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
    When the loop only measures speed or memory, or when the caller of a function such as `train_step` takes
    the step in another file. A loop that reads `.grad`, for a saliency map or an update by hand, is not
    reported, nor is a file that registers a backward hook.
    """
    for cleared in program.events(GradientsCleared):
        gradients = program.shared(HeldGradients)
        if _is_plainly_stepped(gradients, cleared):
            continue
        find = _unused_backward if cleared.at.loops else _unused_in_function
        for optimizer in _optimizers_of(program, gradients, cleared):
            backward = find(gradients, cleared, optimizer)
            if backward and not program.calls(*_HOOKS) and not is_interleaved(program, cleared.at):
                name = name_of(optimizer, "optimizer")
                name = receiver_text(cleared.at, name) if optimizer is cleared.target else name
                yield Report(
                    backward.at,
                    f"{name} is cleared ({program.where(cleared.at)}) and given gradients, but never "
                    f"stepped, so its weights never change; call {name}.step() after the backward",
                    [(cleared.at, "clears the gradients")],
                    cause=cleared.at,
                )


def _is_plainly_stepped(gradients: HeldGradients, cleared: GradientsCleared) -> bool:
    """The usual case: the same loop steps what is cleared, after each of its backward passes."""
    scope = cleared.at.loops[0] if cleared.at.loops else cleared.at.entry
    backwards = gradients.inside(scope, Backward)
    for step in gradients.inside(scope, Step) if backwards else ():
        if step.optimizer is cleared.target and all(
            compatible(each.at.guards, step.at.guards) for each in backwards
        ):
            return True
    return False


def _optimizers_of(program: Program, gradients: HeldGradients, cleared: GradientsCleared) -> list[Value]:
    target = cleared.target
    if isinstance(target, Object) and target.cls and roles.OPTIMIZER in target.types:
        # The project's own optimizer may update its weights from any of its methods.
        return []
    if roles.OPTIMIZER in target.types or (target.is_duck and hints.named(target, hints.OPTIMIZER)):
        return [target]
    # Cleared through the model, which attacks and saliency maps do too: only an unused optimizer is suspect.
    return [
        each.optimizer
        for each in program.shared(_never_stepped)
        if each.at.born < cleared.at.born
        and not any(gradients.same(other, each.optimizer) is not False for other in gradients.stepped)
        and not is_managed(each.optimizer)
        and gradients.held(each.optimizer)
        and gradients.clears(cleared, each.optimizer)
    ]


def _never_stepped(program: Program) -> list[ParametersGiven]:
    stepped = program.shared(HeldGradients).stepped
    return [each for each in program.events(ParametersGiven) if each.optimizer not in stepped]


def _unused_backward(
    gradients: HeldGradients, cleared: GradientsCleared, optimizer: Value
) -> Backward | None:
    loop = gradients.backward_loop(cleared.at, optimizer)
    if loop is None:
        return None
    whole = cleared.at.loops[-1]
    for backward in gradients.backwards_in(loop, optimizer):
        settings = [each for each in backward.at.guards if each.born < whole.born]
        steps = [each for each in gradients.inside(whole, Step) if compatible(settings, each.at.guards)]
        if not compatible(settings, cleared.at.guards) or any(
            _may_be(gradients, each, optimizer) for each in steps
        ):
            continue
        if (steps and not _is_left_over(gradients, backward, optimizer, loop)) or gradients.may_use_by_hand(
            loop, optimizer
        ):
            continue
        # A step right after the loop is the business of MLB070.
        later = after(
            backward, lambda event: isinstance(event, (Backward, Step)) and not event.at.inside(whole)
        )
        if not any(gradients.stepped_by(each, optimizer) for each in later.events):
            return backward
    return None


def _unused_in_function(
    gradients: HeldGradients, cleared: GradientsCleared, optimizer: Value
) -> Backward | None:
    """With the loop out of sight: a function that is named for a whole update, in a file that never steps."""
    entry = cleared.at.entry
    if not entry.function or not names_an_update(entry.function) or optimizer is not cleared.target:
        return None
    if any(gradients.stepped_by(each, optimizer) for each in gradients.steps):
        return None
    backwards = [each for each in gradients.backwards_in(entry, optimizer) if each.at.born > cleared.at.born]
    return backwards[0] if backwards and not gradients.may_use_by_hand(entry, optimizer) else None


def _may_be(gradients: HeldGradients, step: Step, optimizer: Value) -> bool:
    """Whether a step may be this optimizer's. An unknown that has a clearing of its own is another one."""
    other = step.optimizer
    if not gradients.stepped_by(step, optimizer):
        return False
    if gradients.related(other, optimizer) or container_of(other) is container_of(optimizer):
        return True
    return not any(each.target is other for each in gradients.inside(step.at.entry, GradientsCleared))


def _is_left_over(gradients: HeldGradients, backward: Backward, optimizer: Value, loop: Loop) -> bool:
    """Beside other optimizers: whether no step follows this pass, or it trains what none updates."""
    if gradients.feeds(backward, optimizer) and all(
        gradients.shares(each, optimizer) is False for each in gradients.stepped
    ):
        return True
    following = after(backward, lambda event: isinstance(event, (Step, GradientsCleared)), within=loop).events
    if not any(isinstance(each, Step) for each in following):
        return optimizer not in gradients.stepped or gradients.feeds(backward, optimizer) is True
    return False
