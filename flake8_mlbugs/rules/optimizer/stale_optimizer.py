from __future__ import annotations

from collections.abc import Iterator, Sequence

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    AttributeSet,
    Backward,
    GradientSwitched,
    ItemSet,
    ParametersGiven,
    Step,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import Gradients, switched_owners, switches
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import (
    Loop,
    Site,
    before,
    bound_of,
    compatible,
    inside,
    is_batch_loop,
    is_epoch_loop,
    is_over_layers,
    is_run_once,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.training import (
    HANDING_ON,
    HANDLING,
    RESTARTING,
    HeldGradients,
    covers,
    forwards_behind,
    has_weights,
    is_fully_known,
    keeps_only_trainable,
    keeps_running_state,
    overlap,
    parts_of,
)
from flake8_mlbugs.queries.values import Call, Object, Tuple, Value
from flake8_mlbugs.rules.base import Extent, Report, rule

_TRAINABLE = frozenset({roles.MODULE, roles.PARAMETER})


@rule("MLB008", Level.ERROR, yields_to=("MLB080",), default_up_to=Extent.ELSEWHERE)
def stale_optimizer(program: Program) -> Iterator[Report]:
    """An optimizer is rebuilt on each iteration, or does not hold the weights that are being trained.

    Adam, and SGD with momentum, keep running averages, which a new optimizer has lost. And an optimizer holds
    the parameters that it was given: a model that is built afterwards, a layer that is replaced, or one that
    was left out and is unfrozen later, gets gradients and is never updated.

    ## Example
    ```python
    model = nn.Linear(8, 1)
    for epoch in range(10):
        optimizer = torch.optim.Adam(model.parameters())
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
    ```

    ## Fix
    ```python
    model = nn.Linear(8, 1)
    optimizer = torch.optim.Adam(model.parameters())
    for epoch in range(10):
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
    ```

    ## When to ignore
    When the state is reset on purpose. A new optimizer for a new model, for reloaded weights, or for another
    stage, task or fold is not reported.
    """
    for given in program.events(ParametersGiven):
        optimizer, made = given.optimizer, given.optimizer.origin
        steps = program.shared(HeldGradients).steps_of(optimizer)
        if isinstance(optimizer, Object) and made and steps and given.at.name == "__init__":
            yield from _rebuilt(program, optimizer, made, steps[0])
            for step in {each.at.node: each for each in steps}.values():
                if report := _other_model(program, optimizer, made, step):
                    yield report
                    break
            yield from _replaced_layers(program, optimizer, made, steps)
    for thaw in program.shared(switches):
        if thaw.on and (without := _built_without(program, thaw)):
            name = name_of(without.optimizer, "the optimizer")
            yield Report(
                thaw.at,
                f"this unfreezes weights that {name} was built without ({program.where(without.at)}), so "
                f"they get gradients and are never updated; pass them to {name}.add_param_group, or build it "
                "anew",
                [(without.at, "takes only what is trainable here")],
                cause=without.at,
            )


def _rebuilt(program: Program, optimizer: Object, made: Call, step: Step) -> Iterator[Report]:
    gradients = program.shared(HeldGradients)
    held = [option for each in gradients.held(optimizer) or () for option in each.options()]
    if not made.loops or not held or not step.at.inside(loop := made.loops[0]):
        return
    if (
        keeps_running_state(optimizer)
        and not is_run_once(loop)
        and _is_one_training(loop, step)
        and _runs_each_time(gradients, made, loop)
        and all(each.born < loop.born for each in held)
        and not any(old in held and new.op == ops.NEW_PARAMETER for old, new in loop.replaced)
        and all(loop.at.inside(outer) for each in held if each.origin for outer in each.origin.loops)
        and not any(each.born < made.born and is_over_layers(each) for each in program.events(Loop, loop))
        and program.never(RESTARTING, of=optimizer, between=inside(loop, made))
    ):
        name = name_of(optimizer, "the optimizer")
        yield Report(
            made,
            f"{name} is rebuilt on each iteration of the loop at {program.where(loop.at)}, so its momentum "
            "and running averages are lost each time; build it once, before the loop",
            [(loop.at, "repeats this for the same weights")],
        )


def _is_idle(program: Program, optimizer: Value, step: Step) -> bool:
    """Whether what it holds gets no gradient in its loop, and gives no input to the networks that do."""
    gradients, scope = program.shared(HeldGradients), step.at.loops[0] if step.at.loops else step.at.entry
    if gradients.is_fed_in(scope, optimizer, near=step.at):
        return False
    trained = [each for backward in program.events(Backward, scope) for each in gradients.trained(backward)]
    inputs = Tuple(tuple(each for forward in trained for each in forward.at.inputs[1:]))
    return all(
        gradients.shares(each.module, optimizer) is False
        for each in forwards_behind(inputs, differentiable=False)
    ) and bool(program.never(HANDLING, of=optimizer, between=inside(scope, step.at)))


def _layers_set(program: Program) -> dict[object, list[AttributeSet | ItemSet]]:
    """For each entry point, where it stores something trainable outside a forward pass."""
    changes: list[AttributeSet | ItemSet] = [*program.events(AttributeSet), *program.events(ItemSet)]
    found: dict[object, list[AttributeSet | ItemSet]] = {}
    for each in changes:
        if not _TRAINABLE.isdisjoint(each.value.types) and not each.at.ambient.get(FORWARD):
            found.setdefault(each.at.entry, []).append(each)
    return found


def _replaced_layers(
    program: Program, optimizer: Object, made: Call, steps: Sequence[Step]
) -> Iterator[Report]:
    gradients = program.shared(HeldGradients)
    for entry in dict.fromkeys(each.at.entry for each in steps):
        built = max([made.born, *(each.at.born for each in program.events(ParametersGiven, entry)[-1:])])
        for change in program.shared(_layers_set).get(entry, ()):
            at, layer = change.at, change.value
            if at.born < built or layer.born < made.born:
                continue
            step = next((each for each in steps if each.at.born > at.born and each.at.entry is entry), None)
            model = next(
                (each for each in gradients.held(optimizer) or () if covers(each, change.owner)), None
            )
            if (
                step
                and model
                and compatible(at.guards, step.at.guards)
                and _brings_new_weights(layer, made)
                and _is_trained(gradients, change.owner if layer.op == ops.NEW_PARAMETER else layer, model)
            ):
                name = name_of(optimizer, "the optimizer")
                yield Report(
                    at,
                    f"{quote(at.node, 'this layer')} is set after {name} was built "
                    f"({program.where(made)}), so the new layer is never updated; "
                    "build the optimizer after changing the model",
                    [(made, "takes the parameters that exist here")],
                )


def _brings_new_weights(layer: Value, built: Call) -> bool:
    """A wrapper or a container round layers that the optimizer holds brings none."""
    weighted = [each for each in parts_of(layer) if has_weights(each)]
    leaves = (each for each in weighted if not any(has_weights(p) for p in parts_of(each) if p is not each))
    return any(each.born > built.born for each in leaves)


def _built_without(program: Program, thaw: GradientSwitched) -> ParametersGiven | None:
    """The last optimizer to be built, if it alone goes on stepping and was not given the thawed weights."""
    gradients, at = program.shared(HeldGradients), thaw.at
    given = next(reversed(program.events(ParametersGiven, at.entry)), None)
    if not given or given.at.born > at.born or given.at.loops or given.at.name != "__init__":
        return None
    steps = [each for each in program.events(Step, at.entry) if each.at.born > given.at.born]
    goes_on = all(each.optimizer is given.optimizer for each in steps) and any(
        (each.at.born > at.born or any(map(each.at.inside, at.loops)))
        and compatible(each.at.guards, at.guards)
        for each in steps
    )
    frozen = [
        owner
        for each in program.shared(switches)
        if each.on is False and each.at.born < given.at.born and compatible(each.at.guards, at.guards)
        for owner in switched_owners(each)
        if any(overlap(owner, other) for other in switched_owners(thaw))
    ]
    is_left_out = frozen and (
        keeps_only_trainable(given.parameters)
        or all(gradients.shares(given.optimizer, each) is False for each in frozen)
    )
    is_stale = (
        goes_on
        and is_left_out
        and program.never(HANDING_ON, of=given.optimizer, between=inside(at.entry, at))
    )
    return given if is_stale else None


def _runs_each_time(gradients: HeldGradients, made: Call, loop: Loop) -> bool:
    """As opposed to once, when it is first needed, or in one chosen epoch."""
    for call in made.invocations:
        stores = call.function.kind == "property" and any(
            each.at.inside(call) for each in gradients.inside(loop, AttributeSet)
        )
        if stores or call.function.kind == "cached property":
            return False
    shared = {guard for each in gradients.inside(loop, Backward) for guard in each.at.guards}
    # A setting that names a kind of optimizer only picks among constructors.
    return all(
        guard in shared or (guard.is_setting and isinstance(guard.test, str))
        for guard in made.guards_within(loop)
    )


def _is_one_training(loop: Loop, step: Step) -> bool:
    """Whether the loop runs over the batches or epochs of one training, as opposed to several trainings."""
    bound = bound_of(loop)
    if any(each and hints.named(each, hints.RUNS) for each in (loop.item, bound)):
        return False
    inner = step.at.loops[: step.at.loops.index(loop)]
    if not inner:
        return bound is not None or loop.iterable is None or is_batch_loop(loop)
    if any(map(is_epoch_loop, inner)):
        return False
    over_data = is_batch_loop(inner[0]) or (inner[0].iterable is not None and bound_of(inner[0]) is None)
    return is_epoch_loop(loop) or (bound is not None and len(inner) == 1 and over_data)


def _is_trained(gradients: HeldGradients, layer: Value, model: Value) -> bool:
    """Whether a loss goes through the layer; of a model that is out of sight, that is taken for granted."""
    if not is_fully_known(model) and not _has_its_own_forward(model):
        return layer.op != ops.COPY
    parts = set(parts_of(layer))
    return any(
        each.origin and each.origin.layer in parts
        for backward in gradients.backwards
        for each in gradients.sources(backward.loss)
    )


def _has_its_own_forward(model: Value) -> bool:
    """Then what a loss goes through can be read, also where some of the layers cannot."""
    classes = [getattr(each, "cls", None) for each in model.options()]
    return all(cls and any("forward" in each.pending for each in cls.lineage) for cls in classes)


def _is_unheld(program: Program, module: Value, at: Site) -> bool:
    """Whether no optimizer of this run can hold the module."""
    gradients = program.shared(HeldGradients)
    own = [each.optimizer for each in gradients.inside(at.entry, ParametersGiven)]
    own += [each.optimizer for each in gradients.inside(at.entry, Step)]
    return all(gradients.shares(each, module) is False for each in own) and not any(
        gradients.shares(each.optimizer, module) for each in program.events(ParametersGiven)
    )


def _other_model(program: Program, optimizer: Object, made: Call, step: Step) -> Report | None:
    gradients = program.shared(HeldGradients)
    if not _is_duplicate(gradients, optimizer, step) and not _is_idle(program, optimizer, step):
        return None
    last = before(step.at, lambda event: isinstance(event, Backward), wrap=False).events
    backwards = [each for each in last if isinstance(each, Backward)]
    for forward in (each for backward in backwards for each in gradients.trained(backward)):
        if has_weights(forward.module) and _is_unheld(program, forward.module, step.at):
            name, trained = name_of(optimizer, "the optimizer"), name_of(forward.module, "the model")
            built = forward.module.origin or forward.at
            # What keeps the gradient from the network that it does hold is then no second bug.
            cuts = program.shared(Gradients).cuts(backwards[0].loss)
            return Report(
                made,
                f"{name} holds another model's parameters, so {trained} ({program.where(built)}) gets "
                f"gradients and is never updated; build {name} from the parameters of {trained}",
                [(built, "the model that is trained"), (step.at, "updates other weights")],
                cause=cuts[0].culprit if cuts else None,
            )
    return None


def _whole_network(optimizer: Value) -> Value | None:
    """`model`, for an optimizer that was given `model.parameters()`."""
    made = optimizer.arguments
    given = made["params"] if made else None
    return given.origin.args[0] if given and given.origin and given.op == ops.PARAMETERS else None


def _is_duplicate(gradients: HeldGradients, optimizer: Object, step: Step) -> bool:
    """Whether a second optimizer of the same loop was given the very same network, as by a copied line."""
    network, loops = _whole_network(optimizer), step.at.loops
    return network is not None and any(
        each.optimizer is not optimizer
        and each.optimizer.born < optimizer.born
        and _whole_network(each.optimizer) is network
        and each.at.loops[-1:] == loops[-1:]
        and compatible(each.at.guards, step.at.guards)
        for each in gradients.inside(loops[-1] if loops else step.at.entry, Step)
    )
