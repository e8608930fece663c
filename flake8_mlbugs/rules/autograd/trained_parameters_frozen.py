from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    AttributeSet,
    Backward,
    Constructed,
    GradientSwitched,
    ItemSet,
    ModeSet,
    Step,
    Unseen,
    WeightsLoaded,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import is_submodule, switched_owners, switches
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import may_stop_early, name_of
from flake8_mlbugs.queries.training import covers, held_by, overlap, parts_of
from flake8_mlbugs.queries.values import Choice, Const, Object, Value, outermost_owner, with_owners
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB036", Level.ERROR)
def trained_parameters_frozen(program: Program) -> Iterator[Report]:
    """Everything that an optimizer holds, or a newly attached head, is frozen.

    A freeze covers the layers that the model has at that moment. Attach the new head first, and it is
    frozen too, at its random start. With nothing left to train `backward()` raises; if something else in
    the loss needs a gradient, training runs and these weights never move.

    ## Example
    ```python
    import torch
    from torchvision.models import resnet18

    model = resnet18(weights="DEFAULT")
    model.fc = torch.nn.Linear(512, 3)
    for weight in model.parameters():
        weight.requires_grad = False
    optimizer = torch.optim.Adam(model.fc.parameters())
    ```

    ## Fix
    ```python
    import torch
    from torchvision.models import resnet18

    model = resnet18(weights="DEFAULT")
    for weight in model.parameters():
        weight.requires_grad = False
    model.fc = torch.nn.Linear(512, 3)
    optimizer = torch.optim.Adam(model.fc.parameters())
    ```

    ## When to ignore
    When code in another file unfreezes the layers later. A freeze that is undone in sight, or that spares
    some parameters by name, is not reported.
    """
    freezes = [each for each in program.shared(switches) if each.on is False]
    if not freezes:
        return
    optimizers = [each for each in program.events(Constructed) if roles.OPTIMIZER in each.instance.types]
    holders: dict[Value, list[Constructed]] = {}
    for each in optimizers:
        for held in (held_by(each.instance) or ())[:1]:
            for owner in with_owners(held):
                holders.setdefault(owner, []).append(each)
    for freeze in freezes:
        frozen = _wholly_frozen(freeze)
        if frozen is None:
            continue
        head = _new_head(program, freeze, frozen, optimizers)
        suspects = (each for part in parts_of(frozen) for each in holders.get(part, ()))
        made = next((each for each in suspects if _holds_only(program, each, freeze, frozen)), None)
        if not (head or made) or _may_thaw(program, freeze, frozen):
            continue
        name = name_of(frozen, "the model")
        if head:
            yield Report(
                freeze.at,
                f"this freezes all of {name}, including the new layer attached on {program.where(head)}, "
                "which stays at its random start; freeze first, then attach the layer",
                [(head, "the new layer")],
            )
        elif made:
            yield Report(
                freeze.at,
                f"this freezes every parameter that the optimizer ({program.where(made.at)}) holds, so it "
                f"trains nothing; leave part of {name} trainable",
                [(made.at, "the optimizer")],
            )


def _wholly_frozen(freeze: GradientSwitched) -> Value | None:
    """The module that is frozen from end to end, and not only where a test passes or within a slice."""
    value = freeze.target
    if value.op != ops.PARAMETER and getattr(freeze.at, "name", "") != "requires_grad_":
        return None
    for loop in freeze.at.loops:
        made = loop.iterable.origin if loop.iterable else None
        if made and made.name == "builtins.list":
            made = made.first.origin
        if not (value.op == ops.PARAMETER or is_submodule(value)):
            break
        if made is None or not made.name.endswith(("parameters", "children", "modules")) or made.keywords:
            return None
        if freeze.at.guards_within(loop) or may_stop_early(loop.at):
            return None
        value = made.first
    return None if value.op == ops.PARAMETER or is_submodule(value) or isinstance(value, Choice) else value


def _may_thaw(program: Program, freeze: GradientSwitched, frozen: Value) -> bool:
    start = freeze.at
    for other in program.shared(switches):
        if other.on is not False and any(_may_be_part(frozen, each) for each in switched_owners(other)):
            is_later = other.at.born > start.born or any(other.at.inside(loop) for loop in start.loops)
            if is_later or other.at.entry is not start.entry:
                return True
    trained = next((each.at.born for each in program.events(Backward) if each.at.born > start.born), None)
    return any(
        start.born < each.at.born < (trained or each.at.born + 1)
        and each.at.entry is start.entry
        and (each.reaches(frozen) or any(covers(frozen, given) for given in each.at.inputs))
        for each in program.events(Unseen)
    )


def _may_be_part(model: Value, value: Value) -> bool:
    if overlap(model, value):
        return True
    value = outermost_owner(value)
    if isinstance(value, Object):
        return not isinstance(model, Object)
    return value.op in (
        None,
        ops.ELEMENT,
        ops.UNPACK,
        ops.GETITEM,
        ops.EITHER,
        ops.CALL,
        ops.PARAMETER,
    ) or str(value.op).startswith((".", "builtins."))


def _set_from_outside(program: Program) -> list[AttributeSet | ItemSet]:
    notes: list[AttributeSet | ItemSet] = [*program.events(AttributeSet), *program.events(ItemSet)]
    return [each for each in notes if type(each.value) is not Const and not _is_within(each.at, each.owner)]


def _is_within(at: Site, owner: Value) -> bool:
    """Whether one of the owner's methods is running."""
    return owner in [
        next(iter(each.arguments.values()), None) for each in at.invocations if each.function.owner
    ]


def _attached(program: Program, model: Value) -> Iterator[tuple[Site, Value]]:
    """The layers put into a model after it was made."""
    for note in program.shared(_set_from_outside):
        owner = note.owner
        while owner.origin and owner.op == ops.GETITEM:
            owner = owner.origin.first
        if covers(model, owner):
            yield note.at, note.value
    for call in program.calls(Op(".register_parameter")):
        if not _is_within(call, call.first) and covers(model, call.first):
            yield call, call.inputs[-1]


def _new_head(
    program: Program, freeze: GradientSwitched, frozen: Value, optimizers: list[Constructed]
) -> Site | None:
    later = freeze.at.born
    attached = list(_attached(program, frozen))
    if not attached:
        return None
    optimizers = [each for each in optimizers if each.at.entry is freeze.at.entry]
    if not any(each.at.born > later for each in optimizers) and any(
        each.training is False and overlap(each.module, frozen) for each in program.events(ModeSet)
    ):
        return None
    for at, layer in attached:
        is_fresh = any(part.origin and part.origin.name == "torch.nn.Linear" for part in parts_of(layer))
        if not is_fresh or at.born > later or at.entry is not freeze.at.entry:
            continue
        is_trained = any(at.born < each.at.born < later for each in program.events(Backward))
        is_loaded = any(each.at.born > at.born for each in program.events(WeightsLoaded))
        is_wanted = not optimizers or any(
            overlap(held, layer) or overlap(held, frozen)
            for each in optimizers
            for held in held_by(each.instance) or ()
        )
        if is_wanted and not is_trained and not is_loaded and compatible(at.guards, freeze.at.guards):
            return at
    return None


def _holds_only(program: Program, made: Constructed, freeze: GradientSwitched, frozen: Value) -> bool:
    held, start = held_by(made.instance), freeze.at
    if (
        not held
        or not all(covers(frozen, each) for each in held)
        or not compatible(made.at.guards, start.guards)
    ):
        return False
    steps = [each for each in program.events(Step) if made.instance in each.optimizer.options()]
    if made.at.born < start.born and (not steps or any(each.at.born < start.born for each in steps)):
        return False
    if made.at.entry is not start.entry or (
        steps and not any(compatible(each.at.guards, start.guards) for each in steps)
    ):
        return False
    is_extended = any(at.born > start.born for at, _ in _attached(program, frozen))
    return not is_extended and all(
        part.born < start.born for part in parts_of(frozen) if isinstance(part, Object)
    )
