from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    AttributeSet,
    Backward,
    GradientsCleared,
    ParametersGiven,
    Step,
    Unseen,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import asks_for_gradient
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import (
    Event,
    Loop,
    Region,
    Site,
    after,
    anywhere,
    before,
    compatible,
    inside,
    until,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import is_written_beside, name_of, receiver_text
from flake8_mlbugs.queries.training import (
    STEPPING,
    STEPPING_BY_PROXY,
    USE_BY_HAND,
    HeldGradients,
    container_of,
    hold_back_by_hand,
    is_managed,
    may_step_in_a_hook,
    names_an_update,
    prepares_a_step,
)
from flake8_mlbugs.queries.values import Object, Value, constant
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB004", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def optimizer_never_stepped(program: Program) -> Iterator[Report]:
    """A training loop clears an optimizer's gradients and computes new ones, but never steps it.

    Only `step()` changes the weights. With two optimizers, as in a GAN, the other network still learns, which
    hides the mistake. A DeepSpeed engine needs its own `step()` after each `backward(loss)`.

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
    the step in another file. A loop that uses `.grad`, for a saliency map or an update by hand, is not
    reported, nor are weights with a backward hook, which may step them.
    """
    yield from _engines_never_stepped(program)
    yield from _prepared_in_vain(program)
    yield from _assigned_in_vain(program)
    for cleared in program.events(GradientsCleared):
        for optimizer in _optimizers_of(program, cleared):
            find = _unused_in_loop if cleared.at.loops else _unused_in_function
            for backward, scope in find(program, cleared, optimizer):
                if _is_wasted(program, backward, cleared, optimizer, scope) and not may_step_in_a_hook(
                    program, optimizer, scope
                ):
                    name = name_of(optimizer, "optimizer")
                    name = receiver_text(cleared.at, name) if optimizer is cleared.target else name
                    yield Report(
                        backward.at,
                        f"{name} is cleared ({program.where(cleared.at)}) and given gradients, but never "
                        f"stepped, so its weights never change; call {name}.step() after the backward",
                        [(cleared.at, "clears the gradients")],
                        cause=cleared.at,
                    )


def _is_wasted(
    program: Program, backward: Backward, cleared: GradientsCleared, optimizer: Value, scope: Region
) -> bool:
    """Nothing reads the gradients, and no unseen code has them before they are cleared."""
    in_sight = USE_BY_HAND._replace(hidden_in=lambda *_: False)
    while_kept = until(backward, lambda each: each is cleared, within=scope)
    if not program.never(in_sight, of=optimizer, between=inside(scope, cleared.at)):
        hold_back_by_hand(program, backward.at, scope)
        return False
    return all(
        program.never(each, of=optimizer, between=while_kept) for each in (USE_BY_HAND, STEPPING_BY_PROXY)
    )


def _prepared_in_vain(program: Program) -> Iterator[Report]:
    """With no optimizer in sight: a loop clears a network's gradients and readies new ones for a step."""
    gradients = program.shared(HeldGradients)
    for backward in gradients.backwards:
        at = backward.at
        steps = program.events(Step, at.entry)
        settings = [each for each in at.guards if each.is_setting]
        if any(compatible(settings, each.at.guards) for each in steps):
            continue
        if backward.engine_optimizer or at.entry.is_excerpt:
            continue
        loop = next((each for each in at.loops if _clearings(program, each)), None)
        if not loop or not (prepares_a_step(program, loop) or program.events(Step, loop)):
            continue
        if any(_optimizers_of(program, each) for each in program.events(GradientsCleared, loop)):
            continue
        cleared, network = _clearings(program, loop)[0]
        whole = inside(at.loops[-1], at)
        stepping = STEPPING._replace(kinds=(), hidden_in=_may_step_anything)
        if all(program.never(each, of=network, between=whole) for each in (stepping, USE_BY_HAND)):
            if not may_step_in_a_hook(program, network, loop):
                yield Report(
                    at,
                    f"the gradients are cleared ({program.where(cleared)}) and computed, but no optimizer "
                    "steps, so the weights never change; call the optimizer's step() after the backward",
                    [(cleared, "clears the gradients")],
                    cause=cleared,
                )


def _assigned_in_vain(program: Program) -> Iterator[Report]:
    """Gradients are written by hand, as for an outer update, and the next thing is their clearing."""
    gradients = program.shared(HeldGradients)
    for cleared in gradients.clearings:
        at, optimizer = cleared.at, cleared.target
        if not at.loops or not gradients.held(optimizer) or gradients.steps_of(optimizer):
            continue
        if optimizer not in _optimizers_of(program, cleared) or is_written_beside(at, "step"):
            continue
        last = before(at, _concerns_gradients, within=at.loops[0], wrap=False).events
        if len(last) != 1 or not isinstance(given := last[0], AttributeSet) or not given.value.origin:
            continue
        while_kept = until(given, [cleared].__contains__, within=at.loops[0], wrap=False)
        if program.never(USE_BY_HAND, of=optimizer, between=while_kept) and program.never(
            STEPPING, of=optimizer, between=anywhere(at)
        ):
            name = receiver_text(at, "optimizer")
            yield Report(
                at,
                f"{name} clears the gradients that were just assigned ({program.where(given.at)}), and is "
                f"never stepped, so they change no weight; call {name}.step() first",
                [(given.at, "assigns the gradients")],
                cause=at,
            )


def _concerns_gradients(event: Event) -> bool:
    is_assignment = isinstance(event, AttributeSet) and event.name == "grad"
    return is_assignment or isinstance(event, (Backward, Step, GradientsCleared))


def _clearings(program: Program, loop: Loop) -> list[tuple[Site, Value]]:
    dropped = (each for each in program.events(AttributeSet, loop) if each.name == "grad")
    return [
        *((each.at, each.target) for each in program.events(GradientsCleared, loop)),
        *((each.at, each.owner) for each in dropped if constant(each.value, True) is None),
    ]


def _may_step_anything(program: Program, unseen: Unseen, network: Value) -> bool:
    """Nothing shows what holds the optimizer, so any `step` but a schedule's may be its own."""
    is_a_step = "step" in hints.spelled(unseen.at.name) and not hints.named(unseen.callee, hints.SCHEDULER)
    is_handed_one = any(hints.named(each, hints.OPTIMIZER) for each in unseen.at.inputs)
    return is_a_step or is_handed_one or STEPPING.hidden_in(program, unseen, network)


def _engines_never_stepped(program: Program) -> Iterator[Report]:
    for backward in program.events(Backward):
        at, optimizer = backward.at, backward.engine_optimizer
        if optimizer and at.loops and not program.events(GradientsCleared, at.loops[-1]):
            if all(
                program.never(each, of=optimizer, between=anywhere(at)) for each in (STEPPING, USE_BY_HAND)
            ):
                name = receiver_text(at, "engine")
                yield Report(
                    at,
                    f"{name} is given gradients, but never stepped, so its weights never change; call "
                    f"{name}.step() after the backward",
                )


def _optimizers_of(program: Program, cleared: GradientsCleared) -> list[Value]:
    target, gradients = cleared.target, program.shared(HeldGradients)
    if roles.OPTIMIZER in target.types or (target.is_duck and hints.named(target, hints.OPTIMIZER)):
        # The project's own optimizer may update its weights from any of its methods.
        return [] if isinstance(target, Object) and target.cls and not target.is_duck else [target]
    # Cleared through the model, which attacks and saliency maps do too: only an unused optimizer is suspect.
    return [
        each.optimizer
        for each in program.shared(_never_stepped)
        if each.at.born < cleared.at.born and gradients.clears(cleared, each.optimizer)
    ]


def _never_stepped(program: Program) -> list[ParametersGiven]:
    gradients = program.shared(HeldGradients)
    return [
        each
        for each in program.events(ParametersGiven)
        if each.optimizer not in gradients.stepped
        and gradients.held(each.optimizer)
        and not is_managed(each.optimizer)
        and all(gradients.same(other, each.optimizer) is False for other in gradients.stepped)
    ]


def _unused_in_loop(
    program: Program, cleared: GradientsCleared, optimizer: Value
) -> Iterator[tuple[Backward, Region]]:
    gradients, whole = program.shared(HeldGradients), cleared.at.loops[-1]
    if not (loop := gradients.backward_loop(cleared.at, optimizer)):
        return
    if cleared.at.loops[0] is not loop and program.events(Step, whole):
        return  # any one of a collection, which any step may be for
    own = [each for each in program.events(Step, whole) if each.optimizer is optimizer]
    if own and all(map(_is_for_one_part, own)):
        program.is_unknown(optimizer, cleared.at)
    for backward in program.events(Backward, loop):
        settings = [each for each in backward.at.guards if each.born < whole.born]
        if any(compatible(settings, each.at.guards) for each in own):
            continue
        if not compatible(settings, cleared.at.guards) or not gradients.fed_by(backward, optimizer):
            continue
        steps = [each for each in program.events(Step, whole) if compatible(settings, each.at.guards)]
        if possible := [each for each in steps if _may_be(gradients, each, optimizer)]:
            if all(each.optimizer is not optimizer for each in possible):
                program.is_unknown(possible[0].optimizer, backward.at)
            continue
        if steps and not own and is_written_beside(cleared.at, "step"):
            continue  # a config has turned its step off, as for a frozen part
        # A step right after the loop is the business of MLB070.
        later = after(
            backward, lambda event: isinstance(event, (Backward, Step)) and not event.at.inside(whole)
        )
        if not any(gradients.stepped_by(each, optimizer) for each in later.events) and (
            not steps
            or _is_left_over(gradients, backward, optimizer, loop)
            or (optimizer not in gradients.stepped and _only_an_option_steps(gradients, cleared, backward))
        ):
            yield backward, loop


def _only_an_option_steps(gradients: HeldGradients, cleared: GradientsCleared, backward: Backward) -> bool:
    """One setting turns on all the other optimizers, with their clearings. Without it nothing is trained."""
    whole, optimizer = cleared.at.loops[-1], cleared.target
    steps = gradients.inside(whole, Step)
    others = [each for each in gradients.inside(whole, GradientsCleared) if each.target in gradients.stepped]
    if not others or not isinstance(optimizer, Object) or roles.OPTIMIZER not in optimizer.types:
        return False
    tests = [{(g.key, g.test, g.truth) for g in each.at.guards if g.is_setting} for each in (*steps, *others)]
    own = {each.key for each in (*cleared.at.guards, *backward.at.guards)}
    return any(key not in own for key, _, _ in set.intersection(*tests))


def _is_for_one_part(step: Step) -> bool:
    """As `optimizers.step("critic")` is, which says nothing of the other parts."""
    return any(isinstance(constant(each), str) for each in step.at.inputs)


def _unused_in_function(
    program: Program, cleared: GradientsCleared, optimizer: Value
) -> list[tuple[Backward, Region]]:
    """With the loop out of sight: a function that steps on another branch, or is named for a whole update."""
    entry, gradients = cleared.at.entry, program.shared(HeldGradients)
    steps = [each for each in gradients.steps if _may_be(gradients, each, optimizer)]
    if not entry.function or optimizer is not cleared.target:
        return []
    if not all(_is_on_another_setting(each.at, cleared.at) for each in steps):
        return []
    backwards = gradients.backwards_in(entry, optimizer)
    if not steps and backwards and all(each.at.born < cleared.at.born for each in backwards):
        return [(backwards[-1], entry)]  # they are gone before a caller can use them
    if not steps and not names_an_update(entry.function):
        program.hold_back(cleared.at, entry.caller)
        return []
    return [
        (each, entry)
        for each in backwards
        if each.at.born > cleared.at.born and not any(compatible(each.at.guards, e.at.guards) for e in steps)
    ]


def _is_on_another_setting(step: Site, cleared: Site) -> bool:
    settings = [each for each in step.guards if each.is_setting and each.born < step.entry.born]
    return step.entry is cleared.entry and not compatible(settings, cleared.guards)


def _may_be(gradients: HeldGradients, step: Step, optimizer: Value) -> bool:
    """Whether a step may be this optimizer's. An unknown that has a clearing of its own is another one."""
    other = step.optimizer
    if not gradients.stepped_by(step, optimizer):
        return False
    if gradients.related(other, optimizer) or container_of(other) is container_of(optimizer):
        return True
    return not any(each.target is other for each in gradients.inside(step.at.entry, GradientsCleared))


def _tunes_an_input(gradients: HeldGradients, backward: Backward, optimizer: Value) -> bool:
    """It holds only tensors of its own, for which a fixed network serves as the loss."""
    held = gradients.held(optimizer) or ()
    are_inputs = all(asks_for_gradient(each) or each.op == ops.NEW_PARAMETER for each in held)
    return bool(held) and are_inputs and gradients.fed_by(backward, optimizer)


def _is_left_over(gradients: HeldGradients, backward: Backward, optimizer: Value, loop: Loop) -> bool:
    """Beside other optimizers: whether no step follows this pass, or it trains what none updates."""
    if any(_tunes_an_input(gradients, backward, each.optimizer) for each in gradients.inside(loop, Step)):
        return False
    if gradients.feeds(backward, optimizer) and all(
        gradients.shares(each, optimizer) is False for each in gradients.stepped
    ):
        return True
    following = after(backward, lambda event: isinstance(event, (Step, GradientsCleared)), within=loop).events
    if not any(isinstance(each, Step) for each in following):
        return optimizer not in gradients.stepped or gradients.feeds(backward, optimizer) is True
    return False
