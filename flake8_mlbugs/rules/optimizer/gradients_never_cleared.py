from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, Backward, GradientsCleared, GradientsRead, Step, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import clear_gradients
from flake8_mlbugs.queries.paths import Event, Site, after, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import HeldGradients, container_of, is_interleaved, names_an_update
from flake8_mlbugs.queries.values import Object, Value, library_name, operands_through
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.optimizer._by_hand import uncleared_updates
from flake8_mlbugs.rules.optimizer._text import optimizer_text

_FINITENESS = ("isnan", "isinf", "isfinite")
_CONDITIONS = (ops.AND, ops.OR, ops.NOT, ops.ANY, ops.ALL, ops.ITEM)


@rule("MLB001", Level.ERROR)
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
        gradients = program.shared(HeldGradients)
        find = _in_a_loop if step.at.loops else _in_a_method
        found = find(gradients, step) or _in_a_closure(gradients, step)
        if found is None or is_interleaved(program, step.at):
            continue
        backward, scope = found
        clear = f"{optimizer_text(step)}.zero_grad()"
        place = "in the closure" if step.closure else "once for each step"
        yield Report(
            step.at,
            f"gradients are never cleared between steps, so each backward ({program.where(backward.at)}) "
            f"adds to all the earlier ones; call {clear} {place}",
            [(backward.at, "adds to the gradients"), (scope, "this repeats it without clearing them")],
            clear_gradients(program, step, backward),
            cause=step.optimizer.origin if isinstance(step.optimizer, Object) else step.optimizer,
        )
    for update in uncleared_updates(program) if program.events(GradientsRead) else ():
        name = name_of(update.leaf, "weight")
        yield Report(
            update.at,
            f"{name}.grad is never cleared between updates, so each backward "
            f"({program.where(update.backward.at)}) adds to all the earlier ones; set {name}.grad = None "
            "after the update",
            [
                (update.backward.at, "adds to the gradients"),
                (update.loop.at, "this repeats it without clearing them"),
            ],
            cause=update.loop.at,
        )


def _may_clear(gradients: HeldGradients, event: Event, optimizer: Value) -> bool:
    if isinstance(event, GradientsCleared):
        return gradients.clears(event, optimizer) is not False
    return gradients.hidden(event, optimizer)


def _skips_a_bad_batch(cleared: GradientsCleared, step: Step) -> bool:
    """`if torch.isnan(loss): zero_grad(); continue` does nothing for the batches that are trained on."""
    return any(
        not compatible((guard,), step.at.guards)
        and any(
            library_name(each).endswith(_FINITENESS) for each in operands_through(guard.value, _CONDITIONS)
        )
        for guard in cleared.at.guards
    )


def _is_plainly_cleared(gradients: HeldGradients, step: Step) -> bool:
    """The usual case: the loop's one step comes with a clearing of its own."""
    loop, optimizer = step.at.loops[0], step.optimizer
    if [each.optimizer for each in gradients.inside(loop, Step)].count(optimizer) > 1:
        return False
    return any(
        (each.target is optimizer or each.target in (gradients.held(optimizer) or ()))
        and compatible(each.at.guards, step.at.guards)
        for each in gradients.inside(loop, GradientsCleared)
    )


def _in_a_loop(gradients: HeldGradients, step: Step) -> tuple[Event, Site] | None:
    optimizer = step.optimizer
    if _is_plainly_cleared(gradients, step):
        return None
    loop = gradients.backward_loop(step.at, optimizer)
    if loop is None or any(container_of(each).born > loop.born for each in optimizer.options()):
        return None

    def ends_interval(event: Event) -> bool:
        if isinstance(event, GradientsCleared) and _skips_a_bad_batch(event, step):
            return False
        return _may_clear(gradients, event, optimizer) or (
            isinstance(event, Step) and event.optimizer is optimizer
        )

    ends = after(step, ends_interval, within=loop).events
    if not ends or not all(isinstance(each, Step) for each in ends):
        return None
    between = after(step, lambda each: ends_interval(each) or gradients.fed_by(each, optimizer), within=loop)
    return next(((each, loop.at) for each in between.events if isinstance(each, Backward)), None)


def _in_a_method(gradients: HeldGradients, step: Step) -> tuple[Event, Site] | None:
    """With the loop out of sight: a class makes its own optimizer, and has a method for one whole update."""
    optimizer, entry = step.optimizer, step.at.entry
    method = entry.function
    if gradients.clearings or step.closure or not method or not method.owner or not names_an_update(method):
        return None
    if not isinstance(optimizer, Object) or optimizer.cls or optimizer.is_duck or optimizer.born > entry.born:
        return None
    if step.at.under_unknown_decorator or any(
        gradients.handled_by_hand(each, optimizer)
        for kind in (Unseen, AttributeSet, GradientsRead)
        for each in gradients.inside(entry, kind)
    ):
        return None
    backwards = [each for each in gradients.backwards_in(entry, optimizer) if each.at.born < step.at.born]
    return (backwards[0], method.at) if backwards else None


def _in_a_closure(gradients: HeldGradients, step: Step) -> tuple[Event, Site] | None:
    """L-BFGS runs its closure many times in one step."""
    if not step.closure or "torch.optim.LBFGS" not in step.optimizer.types:
        return None
    entry = step.at.entry
    events = [
        each
        for kind in (Backward, GradientsCleared, Unseen, AttributeSet)
        for each in gradients.inside(entry, kind)
    ]
    inside = [each for each in events if any(call.at.node is step.at.node for call in each.at.invocations)]
    if any(_may_clear(gradients, each, step.optimizer) for each in inside):
        return None
    return next(((each, step.at) for each in inside if isinstance(each, Backward)), None)
