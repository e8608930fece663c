from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward, Forward, GradientSwitched
from flake8_mlbugs.domain.tensors import gradient_owner
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    changes,
    is_surely_recorded,
    is_trainable,
    is_written_call,
    may_be_frozen,
    switched_owners,
    switches,
    viewed,
)
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import Argument, Attribute, Call, Object, Value, ancestors, nested_in
from flake8_mlbugs.rules.base import Extent, Report, rule

_NOT_TRAINED = frozenset({"ema", "target", "teacher", "momentum", "shadow", "averaged", "avg", "frozen"})


@rule("MLB032", Level.ERROR, raises=["RuntimeError"], default_up_to=Extent.SCRIPT)
def leaf_changed_in_place(program: Program) -> Iterator[Report]:
    """A parameter, or another leaf that requires a gradient, is changed in place.

    Autograd refuses this with "a leaf Variable that requires grad is being used in an in-place operation".
    It is the usual first error in a hand-written update, weight clipping or initialisation.

    ## Example
    ```python
    loss.backward()
    for weight in model.parameters():
        weight -= 0.1 * weight.grad
    ```

    ## Fix
    ```python
    import torch

    loss.backward()
    with torch.no_grad():
        for weight in model.parameters():
            weight -= 0.1 * weight.grad
    ```

    ## When to ignore
    When every caller, in another file, turns gradients off or freezes the module first. Changes under
    `no_grad` or through `.data` are not reported. Nor is `copy_` in a function that only loads weights and
    has no caller in sight.
    """
    for change in program.shared(changes):
        at, leaf = change.at, viewed(change.target)
        made = _made_trainable(program, leaf, at)
        if not made or _may_be_frozen(program, leaf, made) or _is_run_without_gradients(program, at):
            continue
        if not _follows_another_network(leaf, at) and is_surely_recorded(program, at):
            yield Report(
                at,
                f"{change.spelled} changes {name_of(leaf, 'a parameter')}, a leaf that requires grad, in "
                "place, which raises a RuntimeError; do it under torch.no_grad()",
                [(made, "requires a gradient from here on")],
            )


def _made_trainable(program: Program, leaf: Value, at: Call) -> Site | None:
    options = leaf.options()
    if isinstance(leaf, Attribute) and leaf.name in ("weight", "bias") and isinstance(leaf.owner, Argument):
        # What an initialiser such as `def init(m)` is given. The `weight` of a loss is no parameter.
        return leaf.origin if at.name.endswith("_") and is_written_call(at) else None
    if all(each.origin and not each.origin.layer and is_trainable(each) for each in options):
        return options[0].origin
    if leaf.op in (ops.NEW, ops.NEW_LIKE, ops.RANDOM, ops.RANDOM_LIKE, ops.TENSOR, ops.DETACH, ops.BATCH) or (
        leaf.origin and leaf.op == ops.COPY and leaf.origin.first.op == ops.DETACH
    ):
        for switch in program.shared(switches):
            if switch.target is leaf and switch.on and switch.at.born < at.born:
                return switch.at if compatible(switch.at.guards, at.guards) else None
    return None


def _may_be_frozen(program: Program, leaf: Value, since: Site) -> bool:
    owners = switched_owners(GradientSwitched(since, leaf, None))
    is_copy = any(not isinstance(each, Object) and hints.named(each, _NOT_TRAINED) for each in owners)
    return is_copy or may_be_frozen(program, *owners)


def _follows_another_network(leaf: Value, at: Call) -> bool:
    """A network from a caller that is walked beside another is a moving average, which is kept frozen."""
    owners = switched_owners(GradientSwitched(at, leaf, None))
    others = [each for loop in at.loops[:1] for each in nested_in(loop.item or leaf) if each is not leaf]
    return not any(isinstance(each, Object) for each in owners) and any(
        each.op == ops.PARAMETER for each in others
    )


def _is_run_without_gradients(program: Program, at: Call) -> bool:
    """A caller out of sight often turns them off round a private helper, a hook, a reset or a loader."""
    if not (function := at.entry.function):
        return False
    if function.name.startswith(("_", "on_")):
        return True
    is_update = any(gradient_owner(each) for given in at.inputs[1:] for each in ancestors(given))
    runs_model = any(program.events(kind, at.entry) for kind in (Forward, Backward))
    is_called_later = function.owner is not None and all(
        each.function.name != "forward" for each in at.invocations
    )
    return (at.name == "copy_" or is_called_later) and not is_update and not runs_model
