from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Forward, ModeSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import switch_mode, switches_back
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import (
    Layer,
    Purpose,
    Since,
    Usage,
    draws_samples,
    feeds_a_discriminator,
    is_the_frameworks,
    mode_dependent_layer,
    mode_of,
    picks_the_network,
    purpose_of,
    unseen_passes_in_train_mode,
    use_of,
)
from flake8_mlbugs.queries.paths import Site, before
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import gradients_off, is_fully_known
from flake8_mlbugs.queries.values import Object, outermost_owner
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.mode._wording import harm_text, proviso

_ON_PURPOSE = hints.MONTE_CARLO | {"uncertainty", "stochastic", "adapt", "recalibrate", "bn"}
_GENERATOR = frozenset({"generator", "gen", "g", "netg"})


@rule("MLB040", Level.ERROR, guesses_need_caller=True, default_up_to=Extent.ELSEWHERE)
def evaluation_in_train_mode(program: Program) -> Iterator[Report]:
    """A model is evaluated, or used for inference, while it is in train mode.

    A module starts in train mode, and neither `no_grad` nor `load_state_dict` changes that. Dropout then
    makes the predictions random. Batch norm uses each test batch's statistics, and folds them into its own.
    Where no such layer is in sight, the finding is a warning.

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

    Where the callers are out of sight, an evaluating function with no `eval()` gets a warning if the file's
    training function calls `train()` itself.
    """
    usage = program.shared(Usage)
    for forward in (*usage.candidates, *unseen_passes_in_train_mode(program)):
        at, is_known = forward.at, is_fully_known(forward.module)
        if is_known and not mode_dependent_layer(program, forward):
            continue
        purpose = purpose_of(program, forward)
        if purpose is None:
            if _has_its_makers_mode(program, forward):
                program.is_unknown(forward.module, at)
            continue
        if _is_meant_to_be_random(program, forward):
            program.hold_back(at, at.unseen)  # code out of sight may not sample at all
            continue
        if (mode := mode_of(program, forward, training=True)) is None:
            continue
        cause, is_switch = mode.cause.at, isinstance(mode.cause, ModeSet)
        # Parts that came in eval mode stay so until `train()` is called.
        earlier = [
            each
            for each in program.events(ModeSet)
            if (
                each.at.born > cause.born and each.module is not forward.module and each.at.entry is at.entry
                if is_switch
                else not is_the_frameworks(each.at)
            )
        ]
        layer = mode_dependent_layer(
            program,
            forward,
            [each.module for each in earlier if not each.training and each.at.born < at.born],
        )
        # A module that is out of sight minds its mode if the program takes care to set it.
        if layer is None and (is_known or not is_switch or purpose is Purpose.INFERENCE):
            continue
        # With no layer in sight and gradients on, only a score or held-out data shows that it is no training.
        if layer is None and not gradients_off(at) and not (_scores(usage, forward) or usage.side(forward)):
            continue
        if is_switch and _is_set_for_this_pass(program, forward, cause, layer):
            continue
        use = use_of(forward, cause)
        trail = [(cause, "train mode is set here" if is_switch else "it is in train mode here")]
        loop = next((each for each in use.at.loops[:1] if not usage.trains_in(each)), None)
        loop = None if loop and is_the_frameworks(loop.at) else loop
        yield Report(
            use.at,
            f"{use.name} is evaluated in train mode, so {harm_text(program, layer)} distorts the results; "
            f"call {use.name}.eval() first{proviso(mode)}",
            [*trail, (layer.at, f"the {layer.label}")] if layer else trail,
            switch_mode(program, *use, loop, training=False)
            if switches_back(program, use.at, mode.cause)
            else None,
            cause=(use.name, use.at.invocations[0].function if use.at.invocations else None),
            level=Level.WARNING if layer is None or mode.since is Since.LAST_CALL else None,
        )


def _has_its_makers_mode(program: Program, forward: Forward) -> bool:
    """Unseen code made the network, it runs under `no_grad`, and nothing in sight trains or sets a mode."""
    if program.events(ModeSet) or program.shared(Usage).trained or not gradients_off(forward.at):
        return False
    maker = outermost_owner(forward.module)
    return maker.origin is not None and not isinstance(maker, Object)


def _scores(usage: Usage, forward: Forward) -> bool:
    """What a loop computes with another network on each round is no score of batches."""
    return forward in usage.scored and not any(
        picks_the_network(each, forward) for each in forward.at.loops[:1]
    )


def _is_meant_to_be_random(program: Program, forward: Forward) -> bool:
    """Monte Carlo dropout, or a GAN, whose generator relies on batch statistics and dropout."""
    if any(_ON_PURPOSE.intersection(hints.words(each.function.name)) for each in forward.at.invocations):
        return True
    if draws_samples(program.shared(Usage), forward):
        return True
    classes = [each.cls for each in forward.module.options() if isinstance(each, Object) and each.cls]
    is_named = any(hints.named(each, _GENERATOR) for each in (forward.module, *classes))
    return (is_named or feeds_a_discriminator(program, forward)) and not _eval_was_meant(program, forward)


def _eval_was_meant(program: Program, forward: Forward) -> bool:
    """Another trained module has just been put in eval mode, or this one is switched back afterwards."""
    usage, at = program.shared(Usage), forward.at
    latest = before(
        at, lambda each: each in usage.trained or (isinstance(each, ModeSet) and not each.training)
    ).events
    if latest and all(isinstance(each, ModeSet) and each.module in usage.trained_modules for each in latest):
        return True
    helpers = [each for each in at.invocations[:1] if not usage.trains_in(each)]
    switches = (each for helper in helpers for each in program.events(ModeSet, helper))
    return any(
        each.training and each.module is forward.module and each.at.born > at.born for each in switches
    )


def _is_set_for_this_pass(program: Program, forward: Forward, switch: Site, layer: Layer | None) -> bool:
    """A `train()` that no training follows is deliberate, unless one pass with dropout gives a test score."""
    usage, at = program.shared(Usage), forward.at
    if switch.born > at.born or switch.entry is not at.entry or usage.trains_between(switch, at):
        return False
    if any(map(usage.trains_in, set(switch.loops) ^ set(at.loops))):
        return False
    passes = [
        each
        for each in program.events(Forward, at.entry)
        if each.at.born > switch.born and each.at.inputs == at.inputs
    ]
    return len(passes) > 1 or not (
        layer and layer.label == "dropout" and usage.side(forward) and forward in usage.scored
    )
