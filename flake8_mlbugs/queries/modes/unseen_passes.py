"""Passes through a network of unknown class by one of its other methods, as `model.compute_loss(batch)`."""

from __future__ import annotations

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Attribute, Const, Value
from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.events import FORWARD, Backward, Forward, ModeSet
from flake8_mlbugs.queries.modes.switches import SWITCHING, Modes, is_loading, is_or_wraps
from flake8_mlbugs.queries.paths.onlookers import only_reads
from flake8_mlbugs.queries.paths.suspects import project_method_does
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import differentiable_inputs, gradients_off, trained_forwards

_PASSING = hints.LOSS | {"forward", "encode", "decode"}
"""A library's method by such a name runs the network in the mode that it finds."""


def _unseen_passes(program: Program) -> dict[Unseen, Forward]:
    """The unseen methods that are given data, of the networks whose mode the user sets."""
    switched = dict.fromkeys(each.module for each in program.events(ModeSet) if not is_loading(each))
    passes = {}
    for unseen in program.events(Unseen) if switched else ():
        at = unseen.at
        if unseen.reason is not Reason.CALL or not at.is_method or FORWARD in at.ambient:
            continue
        if all(isinstance(each, Const) for each in at.inputs[1:]) or only_reads(unseen):
            continue
        run = (
            each
            for each in switched
            if _is_called(unseen, each) or is_or_wraps(at.first, each) or _is_run_for_a_loss(at, each)
        )
        if module := next(run, None):
            passes[unseen] = Forward(at, module, None, at.result)
    return passes


def _is_called(unseen: Unseen, module: Value) -> bool:
    """`self.policy(x)`, before a later `eval()` has shown that it is a network."""
    call = unseen.at
    if isinstance(module, Attribute) and module.owner is call.first:
        return module.name == call.name
    return unseen.callee is module and (call.name == "__call__" or call.first is not module)


def _is_run_for_a_loss(call: Call, module: Value) -> bool:
    """As in `diffusion.training_losses(model, batch)`."""
    return module in call.inputs[1:] and not hints.LOSS.isdisjoint(hints.words(call.name))


def _keeps_the_mode(program: Program, unseen: Unseen, module: Value) -> bool:
    if _is_called(unseen, module):
        return True
    switches = project_method_does(program, unseen, SWITCHING)
    return not _PASSING.isdisjoint(hints.words(unseen.at.name)) if switches is None else not switches


def training_passes(program: Program) -> dict[Backward, list[Forward]]:
    """For each backward, the passes that its gradient flows into. Use through `program.shared`."""
    unseen = program.shared(_unseen_passes)
    passes = dict(program.shared(trained_forwards))
    for backward in list(passes) if unseen else ():
        sources = set(ancestors(backward.loss, differentiable_inputs))
        seen = {each.module for each in passes[backward]}
        passes[backward] = passes[backward] + [
            forward
            for each, forward in unseen.items()
            if forward.result in sources
            and forward.module not in seen
            and not gradients_off(each.at)
            and _keeps_the_mode(program, each, forward.module)
        ]
    return passes


def unseen_passes_in_train_mode(program: Program) -> list[Forward]:
    """Those under `no_grad`. One that may switch the mode itself is a gap."""
    modes, found = program.shared(Modes), []
    for unseen, forward in program.shared(_unseen_passes).items():
        if gradients_off(unseen.at) and True in (
            modes.mode_set_by(each, forward.module) for each in modes.last_set(forward).events
        ):
            if _keeps_the_mode(program, unseen, forward.module):
                found.append(forward)
            elif modes.plain_mode(forward):
                program.hold_back(unseen.at, unseen)
    return found
