from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Backward, Forward, GradientSwitched
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import asks_for_gradient, is_weighted, switched_owners, switches
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import MASKS
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import overlap
from flake8_mlbugs.queries.values import Argument, Attribute, Call, List, Object, Tuple, Value, ancestors
from flake8_mlbugs.rules.autograd._in_place import changes
from flake8_mlbugs.rules.base import Report, rule

_VIEWS = frozenset({ops.GETITEM, ops.SETITEM, ops.TRANSPOSE})
_NOT_TRAINED = frozenset({"ema", "target", "teacher", "momentum", "shadow", "averaged", "avg", "frozen"})


@rule("MLB032", Level.ERROR, raises=["RuntimeError"])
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
        leaf = _viewed(change.target)
        made = _made_trainable(program, leaf, change.at)
        if made and not _may_be_frozen(program, leaf, made) and _mode_is_known(program, change.at):
            name = name_of(leaf, "a parameter")
            yield Report(
                change.at,
                f"{change.spelled} changes {name}, a leaf that requires grad, in place, which raises a "
                "RuntimeError; do it under torch.no_grad()",
                [(made, "requires a gradient from here on")],
            )


def _viewed(value: Value) -> Value:
    """The tensor whose memory a value shares. A mask, a list or a tensor as an index makes a copy."""
    while (call := value.origin) and call.args and (call.op in _VIEWS or call.name == "view"):
        if call.op == ops.GETITEM and _gathers(call.args[-1]):
            break
        value = call.first
    return value


def _gathers(index: Value) -> bool:
    """Whether an index is, or likely holds, several positions. So may an entry of an unknown: `labels[0]`."""
    if isinstance(index, Tuple):
        return bool(index.source) or any(map(_gathers, index.flattened()))
    if index.shape:
        return index.shape.rank != 0
    return (
        isinstance(index, List) or index.op in MASKS or index.op == ops.GETITEM or roles.TENSOR in index.types
    )


def _made_trainable(program: Program, leaf: Value, at: Call) -> Site | None:
    if all(map(_is_trainable_leaf, leaf.options())):
        return leaf.options()[0].origin
    if isinstance(leaf, Attribute) and leaf.name in ("weight", "bias") and isinstance(leaf.owner, Argument):
        # What an initialiser such as `def init(m)` is given.
        return leaf.origin if at.name.endswith("_") else None
    if leaf.op in (ops.NEW, ops.NEW_LIKE, ops.RANDOM, ops.RANDOM_LIKE, ops.TENSOR, ops.DETACH, ops.BATCH) or (
        leaf.origin and leaf.op == ops.COPY and leaf.origin.first.op == ops.DETACH
    ):
        for switch in program.shared(switches):
            if switch.target is leaf and switch.on and switch.at.born < at.born:
                return switch.at if compatible(switch.at.guards, at.guards) else None
    return None


def _is_trainable_leaf(value: Value) -> bool:
    return bool(value.origin and not value.origin.layer and (is_weighted(value) or asks_for_gradient(value)))


def _may_be_frozen(program: Program, leaf: Value, since: Site) -> bool:
    owners = switched_owners(GradientSwitched(since, leaf, None))
    if any(not isinstance(each, Object) and hints.named(each, _NOT_TRAINED) for each in owners):
        return True
    frozen = [owner for each in program.shared(switches) if not each.on for owner in switched_owners(each)]
    return any(overlap(one, other) for one in owners for other in frozen)


def _mode_is_known(program: Program, at: Call) -> bool:
    """Private helpers, hooks, loaders and decorated functions are often called with gradients off."""
    if at.unseen_around:
        return False
    entry = at.entry.function
    if entry is None:
        return True
    return not entry.name.startswith(("_", "on_")) and not _loads_for_a_caller(program, at)


def _loads_for_a_caller(program: Program, at: Call) -> bool:
    """Whether a function whose caller is out of sight only copies in values, and runs no model itself."""
    if at.name != "copy_" or any(isinstance(each, Attribute) and each.name == "grad" for each in _read(at)):
        return False
    return not any(each.at.entry is at.entry for kind in (Forward, Backward) for each in program.events(kind))


def _read(at: Call) -> Iterator[Value]:
    return ancestors(Tuple(tuple(at.inputs[1:])))
