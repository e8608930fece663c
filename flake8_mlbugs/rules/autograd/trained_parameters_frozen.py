from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    Backward,
    Constructed,
    Forward,
    GradientSwitched,
    ModeSet,
    Step,
    TrainerFed,
    WeightsLoaded,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import attached_to, is_submodule, stays_frozen, switches
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import may_stop_early, name_of
from flake8_mlbugs.queries.training import covers, held_by, overlap, parts_of
from flake8_mlbugs.queries.values import Choice, Object, Value
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB036", Level.ERROR, default_up_to=Extent.FUNCTION)
def trained_parameters_frozen(program: Program) -> Iterator[Report]:
    """Everything that an optimizer holds, or a newly attached head, is frozen.

    A freeze covers the layers that the model has at that moment. Attach the new head first, and it is
    frozen too, at its random start. With nothing left to train `backward()` raises; if something else in
    the loss needs a gradient, training runs and these weights never move.

    `PeftModel.from_pretrained` freezes the adapter that it loads, unless it is given `is_trainable=True`.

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
    for freeze in program.shared(switches):
        if freeze.on is False and freeze.target.op == ops.LOAD_ADAPTER:
            if (use := _training_of(program, freeze)) and stays_frozen(program, freeze, freeze.target, use):
                yield Report(
                    freeze.at,
                    f"the adapter is loaded frozen, so the training at {program.where(use)} leaves it as it "
                    "is; pass is_trainable=True",
                    [(use, "the training")],
                )
        if freeze.on is not False or not (frozen := _wholly_frozen(freeze)):
            continue
        built = program.events(Constructed, freeze.at.entry)
        optimizers = [each for each in built if roles.OPTIMIZER in each.instance.types]
        name = name_of(frozen, "the model")
        if at := _new_head(program, freeze, frozen, optimizers):
            note = "the new layer"
            message = (
                f"this freezes all of {name}, including the new layer attached on {program.where(at)}, "
                "which stays at its random start; freeze first, then attach the layer"
            )
        elif at := next((each.at for each in optimizers if _holds_only(program, each, freeze, frozen)), None):
            note = "the optimizer"
            message = (
                f"this freezes every parameter that the optimizer ({program.where(at)}) holds, so it "
                f"trains nothing; leave part of {name} trainable"
            )
        if at and stays_frozen(program, freeze, frozen):
            yield Report(freeze.at, message, [(at, note)])


def _training_of(program: Program, load: GradientSwitched) -> Site | None:
    """Where the loaded model, and nothing else, is trained."""
    model, run = load.target, load.at.entry
    places: list[Site] = [
        each.at for each in program.events(TrainerFed, run) if each.trains and model in each.model.options()
    ]
    places += [
        each.at
        for each in program.events(Step, run)
        if (held := held_by(each.optimizer)) and all(model in one.options() for one in held)
    ]
    later = (each for each in places if each.born > load.at.born and compatible(each.guards, load.at.guards))
    first = next(later, None)
    is_extended = any(at.born > load.at.born for at, _ in attached_to(program, model))
    return None if is_extended else first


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


def _new_head(
    program: Program, freeze: GradientSwitched, frozen: Value, optimizers: list[Constructed]
) -> Site | None:
    later = freeze.at.born
    if not any(each.at.born > later for each in optimizers) and any(
        each.training is False and overlap(each.module, frozen)
        for each in program.events(ModeSet, freeze.at.entry)
    ):
        return None
    if not optimizers and any(each.at.born > later for each in program.events(Forward, freeze.at.entry)):
        return None  # it is run, and nothing is there to train it
    for at, layer in attached_to(program, frozen, freeze.at.entry):
        # A wrapper round layers that were there before has their weights.
        start = layer.origin.born if isinstance(layer, Object) and layer.cls and layer.origin else 0
        made = (part.origin for part in parts_of(layer) if part.origin and part.born > start)
        is_fresh = any(each.name == "torch.nn.Linear" for each in made)
        if not is_fresh or at.born > later:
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
    if not (held and all(covers(frozen, each) for each in held) and compatible(made.at.guards, start.guards)):
        return False
    if any(part.born > start.born for part in parts_of(frozen) if isinstance(part, Object)):
        return False
    steps = [each for each in program.events(Step) if made.instance in each.optimizer.options()]
    if made.at.born < start.born and (not steps or any(each.at.born < start.born for each in steps)):
        return False
    if steps and not any(compatible(each.at.guards, start.guards) for each in steps):
        return False
    # A freeze under a condition of its own is asked for, and nothing shows that such a run also trains.
    uses = [made.at, *(each.at for each in steps)]
    if not {guard.key for guard in start.guards} <= {guard.key for at in uses for guard in at.guards}:
        return False
    return not any(at.born > start.born for at, _ in attached_to(program, frozen))
