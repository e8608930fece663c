from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    AttributeSet,
    Backward,
    Forward,
    GradientsRead,
    ItemSet,
    ParametersGiven,
    Step,
    Unseen,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import Gradients, switches
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import (
    Loop,
    Region,
    Site,
    before,
    bound_of,
    compatible,
    is_batch_loop,
    is_epoch_loop,
    iterated,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.training import (
    HeldGradients,
    covers,
    forwards_behind,
    gradients_off,
    has_weights,
    is_fully_known,
    parts_of,
)
from flake8_mlbugs.queries.values import Call, Object, Tuple, Value
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.optimizer._thawed import thawed_too_late

_TRAINABLE = frozenset({roles.MODULE, roles.PARAMETER})
_OTHER_RUNS = frozenset(
    {"fold", "folds", "run", "runs", "seed", "seeds", "trial", "trials", "stage", "stages", "phase", "task"}
    | {"tasks", "round", "rounds", "client", "clients", "restart", "restarts", "cycle", "cycles", "level"}
)


@rule("MLB008", Level.ERROR, yields_to=("MLB080",))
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
        gradients, optimizer = program.shared(HeldGradients), given.optimizer
        if not isinstance(optimizer, Object) or not optimizer.origin or given.at.name != "__init__":
            continue
        steps, made = gradients.steps_of(optimizer), optimizer.origin
        if not steps:
            continue
        if made.loops and (held := gradients.held(optimizer)):
            yield from _rebuilt(program, optimizer, made, held, steps[0])
        for step in {each.at.node: each for each in steps}.values():
            if report := _other_model(program, optimizer, made, step):
                yield report
                break
        if changes := program.shared(_layers_set):
            yield from _replaced_layers(program, optimizer, made, changes)
    for thaw, given in thawed_too_late(program) if program.shared(switches) else ():
        name = name_of(given.optimizer, "the optimizer")
        yield Report(
            thaw.at,
            f"this unfreezes weights that {name} was built without ({program.where(given.at)}), so they get "
            f"gradients and are never updated; pass them to {name}.add_param_group, or build it anew",
            [(given.at, "takes only what is trainable here")],
            cause=given.at,
        )


def _rebuilt(
    program: Program, optimizer: Object, made: Call, held: list[Value], step: Step
) -> Iterator[Report]:
    loop = made.loops[0]
    if not step.at.inside(loop) or not _keeps_state(optimizer) or not _is_one_training(loop, step):
        return
    if not _runs_each_time(program.shared(HeldGradients), made, loop):
        return
    for each in (option for value in held for option in value.options()):
        if each.born > loop.born or (
            each.origin and not all(loop.at.inside(outer) for outer in each.origin.loops)
        ):
            return
    if not _starts_afresh(program, loop, optimizer):
        name = name_of(optimizer, "the optimizer")
        yield Report(
            made,
            f"{name} is rebuilt on each iteration of the loop at {program.where(loop.at)}, so its momentum "
            "and running averages are lost each time; build it once, before the loop",
            [(loop.at, "repeats this for the same weights")],
        )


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


def _keeps_state(optimizer: Object) -> bool:
    made = optimizer.arguments
    if "torch.optim.SGD" in optimizer.types:
        return made is not None and made.const("momentum", 0) != 0 and not made.open_keywords
    return optimizer.cls is None and optimizer.types[0].rpartition(".")[2] not in ("LBFGS", "Unnamed")


def _is_one_training(loop: Loop, step: Step) -> bool:
    """Whether the loop runs over the batches or epochs of one training, as opposed to several trainings."""
    bound = bound_of(loop)
    if any(each and hints.named(each, _OTHER_RUNS) for each in (loop.item, bound)):
        return False
    inner = step.at.loops[: step.at.loops.index(loop)]
    if not inner:
        return bound is not None or loop.iterable is None or is_batch_loop(loop)
    if any(map(is_epoch_loop, inner)):
        return False
    over_data = is_batch_loop(inner[0]) or (inner[0].iterable is not None and bound_of(inner[0]) is None)
    return is_epoch_loop(loop) or (bound is not None and len(inner) == 1 and over_data)


def _starts_afresh(program: Program, loop: Loop, optimizer: Value) -> bool:
    """Whether each iteration may reset the weights, change what is trained, or restore the optimizer."""
    gradients = program.shared(HeldGradients)
    resets = program.calls(
        Op(".load_state_dict"),
        Op(".reset_parameters"),
        Op(".apply"),
        Op(".requires_grad_"),
        Op(".copy_"),
        Op(".zero_"),
    )
    return (
        any(each.inside(loop) for each in resets)
        or any(
            loop.born < each.born < optimizer.born and _is_over_layers(each) for each in program.events(Loop)
        )
        or any(each.at.inside(loop) and gradients.hidden(each, optimizer) for each in program.events(Unseen))
        or any(
            each.at.inside(loop)
            and (each.name in ("requires_grad", "data", "state") or roles.MODULE in each.value.types)
            for each in program.events(AttributeSet)
        )
    )


def _is_over_layers(loop: Loop) -> bool:
    source = iterated(loop)
    return bool(
        source and source.origin and source.origin.name.endswith(("modules", "children", "parameters"))
    )


def _is_trained(gradients: HeldGradients, layer: Value, model: Value) -> bool:
    """Whether a loss goes through the layer; of a model that is out of sight, that is taken for granted."""
    if not is_fully_known(model):
        return layer.op != ops.COPY
    parts = set(parts_of(layer))
    return any(
        each.origin and each.origin.layer in parts
        for backward in gradients.backwards
        for each in gradients.sources(backward.loss)
    )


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
    if _runs_only_held_networks(gradients, step):
        return None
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


def _scope(step: Step) -> Region:
    return step.at.loops[0] if step.at.loops else step.at.entry


def _whole_network(optimizer: Value) -> Value | None:
    """`model`, for an optimizer that was given `model.parameters()`."""
    made = optimizer.arguments
    given = made["params"] if made else None
    return given.origin.args[0] if given and given.origin and given.op == ops.PARAMETERS else None


def _runs_only_held_networks(gradients: HeldGradients, step: Step) -> bool:
    """The usual case: the optimizers of the loop hold every network that runs in it with gradients on."""
    scope = _scope(step)
    steps = gradients.inside(scope, Step)
    whole = [_whole_network(each.optimizer) for each in steps]
    forwards = gradients.inside(scope, Forward) or gradients.inside(step.at.entry, Forward)
    others = {each.module for each in forwards if each.module not in whole and not gradients_off(each.at)}
    return not others or all(
        any(covers(owner, module) for each in steps for owner in gradients.held(each.optimizer) or ())
        for module in others
    )


def _is_idle(program: Program, optimizer: Value, step: Step) -> bool:
    """Whether what it holds gets no gradient in its loop, and gives no input to the networks that do."""
    gradients, scope = program.shared(HeldGradients), _scope(step)
    if _plainly_trains(program, optimizer, scope) or any(
        gradients.handled_by_hand(each, optimizer)
        for kind in (AttributeSet, GradientsRead, Unseen)
        for each in gradients.inside(scope, kind)
    ):
        return False
    for backward in gradients.inside(scope, Backward):
        if gradients.feeds(backward, optimizer) is not False:
            return False
        inputs = Tuple(
            tuple(each for forward in gradients.trained(backward) for each in forward.at.inputs[1:])
        )
        if any(
            gradients.shares(each.module, optimizer) is not False
            for each in forwards_behind(inputs, differentiable=False)
        ):
            return False
    return True


def _plainly_trains(program: Program, optimizer: Value, scope: Region) -> bool:
    """Its network runs with gradients on, in a loop where nothing is detached."""
    network, forwards = _whole_network(optimizer), program.shared(HeldGradients).inside(scope, Forward)
    return any(each.module is network and not gradients_off(each.at) for each in forwards) and not any(
        each.inside(scope) for each in program.calls(ops.DETACH, ops.DATA)
    )


def _is_duplicate(gradients: HeldGradients, optimizer: Object, step: Step) -> bool:
    """Whether a second optimizer of the same loop was given the very same network, as by a copied line."""
    if len(gradients.stepped) < 2:
        return False
    network, loops = _whole_network(optimizer), step.at.loops
    return network is not None and any(
        each.optimizer is not optimizer
        and each.optimizer.born < optimizer.born
        and _whole_network(each.optimizer) is network
        and each.at.loops[-1:] == loops[-1:]
        and compatible(each.at.guards, step.at.guards)
        for each in gradients.inside(loops[-1] if loops else step.at.entry, Step)
    )


def _layers_set(program: Program) -> list[AttributeSet | ItemSet]:
    """The layers that are put into a model after some optimizer was built."""
    first = program.events(ParametersGiven)[0].at.born
    changes: list[AttributeSet | ItemSet] = [*program.events(AttributeSet), *program.events(ItemSet)]
    return [
        each
        for each in changes
        if each.value.born > first
        and not _TRAINABLE.isdisjoint(each.value.types)
        and not each.at.ambient.get(FORWARD)
    ]


def _replaced_layers(
    program: Program, optimizer: Object, made: Call, changes: list[AttributeSet | ItemSet]
) -> Iterator[Report]:
    gradients = program.shared(HeldGradients)
    for change in changes:
        at, layer = change.at, change.value
        if layer.born < made.born:
            continue
        later = [
            each
            for each in gradients.steps_of(optimizer)
            if each.at.born > at.born and each.at.entry is at.entry
        ]
        if not later or not compatible(at.guards, later[0].at.guards) or not has_weights(layer):
            continue
        given_later = any(
            each.at.born > at.born and each.at.entry is at.entry for each in program.events(ParametersGiven)
        )
        model = next((each for each in gradients.held(optimizer) or () if covers(each, change.owner)), None)
        if (
            model
            and not given_later
            and _is_trained(gradients, change.owner if layer.op == ops.NEW_PARAMETER else layer, model)
        ):
            name = name_of(optimizer, "the optimizer")
            yield Report(
                at,
                f"{quote(at.node, 'this layer')} is set after {name} was built ({program.where(made)}), so "
                "the new layer is never updated; build the optimizer after changing the model",
                [(made, "takes the parameters that exist here")],
            )
