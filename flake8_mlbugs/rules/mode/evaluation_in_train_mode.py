from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    FRAMEWORK,
    PRETRAINED,
    Constructed,
    Forward,
    LossComputed,
    ModeSet,
    Unseen,
    WeightsLoaded,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import switch_mode
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import Modes, Usage, in_evaluating_function, inputs_to, module_methods
from flake8_mlbugs.queries.paths import Event, Loop, Site, before, is_counted, is_epoch_loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import spells
from flake8_mlbugs.queries.training import (
    forwards_behind,
    gradients_off,
    is_fully_known,
    overlap,
    parts_of,
    trained_forwards,
)
from flake8_mlbugs.queries.values import Const, Function, Object, Value, ancestors, unwrapped
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.mode._habits import left_training
from flake8_mlbugs.rules.mode._modes import (
    Layer,
    Use,
    harm_text,
    has_mode_dependent_layers,
    mode_dependent_layer,
    use_of,
)

_MADE_UP = (ops.NEW, ops.RANDOM, ops.NEW_LIKE, ops.RANDOM_LIKE)
_MOVES = frozenset({ops.TO, ops.CAST, ops.IDENTITY})
_ON_PURPOSE = frozenset(
    {"mc", "monte", "uncertainty", "stochastic", "bayesian", "adapt", "recalibrate", "bn"}
)
_GENERATOR = frozenset({"generator", "gen", "g", "netg"})


@rule("MLB040", Level.ERROR)
def evaluation_in_train_mode(program: Program) -> Iterator[Report]:
    """A model is evaluated, or used for inference, while it is in train mode.

    A module starts in train mode, and neither `no_grad` nor `load_state_dict` changes that. Dropout then
    makes the predictions random. Batch norm uses each test batch's statistics, and folds them into its own.

    ## Example
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, 2))
    with torch.no_grad():
        for x, y in test_loader:
            hits = (model(x).argmax(1) == y).sum()
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, 2))
    model.eval()
    with torch.no_grad():
        for x, y in test_loader:
            hits = (model(x).argmax(1) == y).sum()
    ```

    ## When to ignore
    For Monte Carlo dropout and for test-time batch statistics. Repeated passes over the same data, and
    samples from a GAN's generator, are not reported, unless the code around them shows that
    it expects eval mode.
    """
    forwards = program.events(Forward)
    if forwards and not program.shared(has_mode_dependent_layers):
        # Only a module that is out of sight can mind, and only if the program thinks that it does.
        is_switched = any(each.training for each in program.events(ModeSet))
        forwards = forwards if is_switched else ()
    for forward in forwards:
        usage = program.shared(Usage)
        if forward in usage.trained or program.shared(Modes).plain_mode(forward) is False:
            continue
        if (not program.events(ModeSet) and _is_named_generator(forward)) or not usage.is_candidate(forward):
            continue
        habit = left_training(program, forward)
        evidence = True if habit else _evidence_of_evaluation(program, usage, forward)
        if evidence is None or (cause := habit or _cause_of_train_mode(program, usage, forward)) is None:
            continue
        layer = mode_dependent_layer(program, forward, _loaded_in_eval_mode(program, forward, cause))
        if layer is None and not (
            evidence and isinstance(cause, ModeSet) and not is_fully_known(forward.module)
        ):
            continue
        if _is_on_purpose(program, usage, forward, cause, layer):
            continue
        if _is_generator(program, forward) and not _eval_was_meant(program, usage, forward):
            continue
        use = use_of(forward, cause.at)
        trail = [
            (cause.at, "train mode is set here" if isinstance(cause, ModeSet) else "it is in train mode here")
        ]
        loop = next((each for each in use.at.loops[:1] if not usage.trains_in(each)), None)
        yield Report(
            use.at,
            f"{use.name} is evaluated in train mode, so {harm_text(program, layer)} distorts the results; "
            f"call {use.name}.eval() first",
            [*trail, (layer.at, f"the {layer.label}")] if layer else trail,
            switch_mode(program, *use, loop, training=False) if _switches_back(usage, use, cause) else None,
            cause=(use.name, use.at.invocations[0].function if use.at.invocations else None),
        )


def _evidence_of_evaluation(program: Program, usage: Usage, forward: Forward) -> bool | None:
    """True if the call is surely an evaluation, False if it is some kind of inference, None if neither."""
    at = forward.at
    if usage.side(forward):
        return True
    if _is_dry_run(usage, forward):
        return None
    if not _has_learnt(program, usage, forward):
        return None
    if in_evaluating_function(at):
        return True
    if at.loops and usage.trains_in(at.loops[0]):
        apart = gradients_off(at) or not any(
            each.born > at.born and each.inside(at.loops[0]) for each in usage.updates
        )
        return (
            True if apart and forward in usage.scored and not _reads_training_batch(usage, forward) else None
        )
    trains = any(each.entry is at.entry for each in usage.updates)
    if forward in usage.scored and (trains or gradients_off(at)):
        return True
    if gradients_off(at):
        return (
            None
            if any(usage.trains_in(loop) for loop in at.loops) and usage.side(forward) is False
            else False
        )
    return (
        False
        if not trains and _is_loaded(program, forward) and not _may_be_trained_unseen(program, forward)
        else None
    )


def _is_dry_run(usage: Usage, forward: Forward) -> bool:
    """Made-up inputs whose results are compared with nothing: a shape check, a warm-up, a sample."""
    inputs = [unwrapped(each, _MOVES) for each in forward.at.args[1:]]
    if not inputs or any(each.op not in _MADE_UP for each in inputs):
        return False
    is_trained = any(each.module is forward.module for each in usage.trained)
    return forward not in usage.scored and not (is_trained and any(each.names for each in inputs))


def _is_loaded(program: Program, forward: Forward) -> bool:
    return any(
        each.at.born < forward.at.born and overlap(each.module, forward.module)
        for each in program.events(WeightsLoaded)
    )


def _has_learnt(program: Program, usage: Usage, forward: Forward) -> bool:
    """Running a network with random weights is a smoke test."""
    return (
        any(each.entry is forward.at.entry for each in usage.updates)
        or _is_loaded(program, forward)
        or any(PRETRAINED in each.types for each in parts_of(forward.module))
    )


def _may_be_trained_unseen(program: Program, forward: Forward) -> bool:
    """A loss is computed with gradients on, or the result is handed to a caller that is out of sight."""
    if any(
        each.at.born > forward.at.born and each.at.entry is forward.at.entry
        for each in program.events(LossComputed)
    ):
        return True
    return forward.at.entry.function is not None and forward.at.entry.function.name != "main"


def _reads_training_batch(usage: Usage, forward: Forward) -> bool:
    inputs = set(forward.at.inputs[1:])
    loop = forward.at.loops[0]
    return any(not inputs.isdisjoint(each.at.inputs[1:]) for each in usage.trained) or (
        loop.item is not None and loop.item in ancestors(inputs_to(forward))
    )


def _cause_of_train_mode(program: Program, usage: Usage, forward: Forward) -> Event | None:
    """An event that shows the module to be in train mode, if every path has one."""
    module = forward.module
    changes = program.shared(Modes).last_changes(forward)
    if any(
        isinstance(each, ModeSet)
        and not (each.training and program.shared(Modes).switches_all_of(each, module))
        for each in changes.events
    ):
        return None
    if changes.events and not changes.open:
        if all(isinstance(each, ModeSet) or _is_new(each) for each in changes.events):
            return max(changes.events, key=lambda each: isinstance(each, ModeSet))
    if not changes.events:
        if cause := _built_for_serving(program, forward) or _mode_of_the_original(program, usage, forward):
            return cause
    # Whatever came earlier, it has been trained since in the mode that it is in now.
    steps = before(
        forward.at,
        lambda each: (
            program.shared(Modes).may_set(each, module) or (each in usage.trained and each.module is module)
        ),
    )
    if steps.events and not steps.open and all(isinstance(each, Forward) for each in steps.events):
        return next((each for each in changes.events if isinstance(each, ModeSet)), steps.events[0])
    return None


def _mode_of_the_original(program: Program, usage: Usage, forward: Forward) -> Event | None:
    """A deep copy starts in the mode that its original was in."""
    copied = forward.module.origin
    if copied is None or copied.name != "copy.deepcopy" or copied.entry is not forward.at.entry:
        return None
    return _cause_of_train_mode(program, usage, Forward(copied, copied.first))


def _is_new(event: Event) -> bool:
    return isinstance(event, Constructed) and not event.instance.symbolic


def _built_for_serving(program: Program, forward: Forward) -> Constructed | None:
    """A global, or an attribute of a plain object, built elsewhere, that nothing ever switches."""
    module = forward.module
    if module_methods(forward.at) or not _is_loaded(program, forward) or FRAMEWORK in forward.at.ambient:
        return None
    # Unseen code that is only given functions, as a web framework's decorator is, does what they do.
    unseen = [each for each in program.events(Unseen) if not _only_registers(each)]
    if any(program.shared(Modes).may_set(each, module) for each in (*program.events(ModeSet), *unseen)):
        return None
    if spells(forward.at.module, ".eval("):
        return None
    return next(
        (each for each in program.events(Constructed) if each.instance is module and _is_new(each)), None
    )


def _only_registers(call: Unseen) -> bool:
    given = call.at.inputs[call.at.is_method :]
    return any(isinstance(each, Function) for each in given) and all(
        isinstance(each, (Function, Const)) for each in given
    )


def _loaded_in_eval_mode(program: Program, forward: Forward, cause: Event) -> list[Value]:
    """Parts that came in eval mode stay so until `train()` is called."""
    if isinstance(cause, ModeSet):
        return []
    return [
        each.module
        for each in program.events(ModeSet)
        if not each.training and each.at.born < forward.at.born
    ]


def _is_on_purpose(
    program: Program, usage: Usage, forward: Forward, cause: Event, layer: Layer | None
) -> bool:
    at = forward.at
    if any(not _ON_PURPOSE.isdisjoint(hints.words(each.function.name)) for each in at.invocations):
        return True
    for loop in at.loops:
        if usage.trains_in(loop):
            break
        if _only_repeats(loop, forward) and usage.scoring_loop(forward) is not loop:
            return True
    if not isinstance(cause, ModeSet) or _was_set_for_training(usage, cause.at, at):
        return False
    return not (
        layer and layer.label == "dropout" and usage.side(forward) and forward in usage.scored
    ) or any(
        each is not forward and each.at.inputs == at.inputs and each.at.born > cause.at.born
        for each in usage.candidates
    )


def _only_repeats(loop: Loop, forward: Forward) -> bool:
    """A counted loop that runs the network on the same data each time draws samples from it."""
    if not is_counted(loop) or is_epoch_loop(loop):
        return False
    sources = set(ancestors(inputs_to(forward)))
    return loop.item not in sources and not any(old in sources for old, _ in loop.replaced)


def _was_set_for_training(usage: Usage, switch: Site, evaluation: Site) -> bool:
    if switch.born > evaluation.born or switch.entry is not evaluation.entry:
        return True
    if usage.trains_between(switch, evaluation):
        return True
    return any(usage.trains_in(loop) for loop in set(switch.loops) ^ set(evaluation.loops))


def _is_named_generator(forward: Forward) -> bool:
    classes = [each.cls for each in forward.module.options() if isinstance(each, Object) and each.cls]
    return any(hints.named(each, _GENERATOR) for each in (forward.module, *classes))


def _is_generator(program: Program, forward: Forward) -> bool:
    """GANs are sampled in train mode on purpose: their generators rely on batch statistics and dropout."""
    module = forward.module
    if _is_named_generator(forward):
        return True
    trained = program.shared(trained_forwards)
    judges = [each for forwards in trained.values() for each in forwards if not overlap(each.module, module)]
    return len({each.at.node for each in trained}) > 1 and any(
        source.module is module
        for judge in judges
        for source in forwards_behind(inputs_to(judge), differentiable=False)
    )


def _eval_was_meant(program: Program, usage: Usage, forward: Forward) -> bool:
    """Another trained module has just been put in eval mode, or this one is switched back afterwards."""
    at, trained = forward.at, {each.module for each in usage.trained}
    latest = before(
        at, lambda each: each in usage.trained or (isinstance(each, ModeSet) and not each.training)
    ).events
    if latest and all(isinstance(each, ModeSet) and each.module in trained for each in latest):
        return True
    sampling = next(iter(at.invocations), None)
    if sampling is None or usage.trains_in(sampling):
        return False
    return any(
        each.training
        and each.module is forward.module
        and each.at.born > at.born
        and each.at.inside(sampling)
        for each in program.events(ModeSet)
    )


def _switches_back(usage: Usage, use: Use, cause: Event) -> bool:
    """Whether adding `eval()` is the whole repair, because any later training calls `train()`."""
    loop = next((each for each in use.at.loops if usage.trains_in(each)), None)
    if loop is None:
        return not any(each.born > use.at.born and each.entry is use.at.entry for each in usage.updates)
    return isinstance(cause, ModeSet) and cause.at.inside(loop)
