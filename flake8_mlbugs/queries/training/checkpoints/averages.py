"""What becomes of the batch-norm statistics of a model whose weights are averaged."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Forward, ModeSet, WeightsLoaded
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.evaluation import Usage, module_methods
from flake8_mlbugs.queries.modes.switches import Modes
from flake8_mlbugs.queries.paths.absence import Effect, anywhere
from flake8_mlbugs.queries.training.checkpoints.copies import BUFFERS, share_all_weights, syncs
from flake8_mlbugs.queries.training.networks import overlap, parts_of
from flake8_mlbugs.source.syntax import spells

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_UPDATE_BN = Op("torch.optim.swa_utils.update_bn")
_AVERAGED = "torch.optim.swa_utils.AveragedModel"


class StaleStatistics(NamedTuple):
    """`at` updates the weights of `model`, and nothing updates the statistics of its `layer`."""

    at: Site
    model: Value
    layer: Site
    use: Site
    is_copied: bool = False
    """They are those of the last step, where otherwise they keep their first values."""


def stale_statistics(program: Program) -> Iterator[StaleStatistics]:
    updates = [
        (
            each.parameters if each.parameters.invocations == each.at.invocations else each.at,
            each.target,
            each.source,
            False,
        )
        for each in program.shared(syncs)
        if each.parameters and not share_all_weights(each.target, each.source)
        if not each.is_exact or any(map(program.shared(Usage).trains_in, each.at.loops))
    ]
    for call in program.calls(Op(".update_parameters")):
        made = call.first.arguments
        if made and _AVERAGED in call.first.types and _averages_all_steps_alike(made):
            updates.append((call, call.first, call.inputs[-1], True))
    for at, model, source, is_copied in updates:
        is_fresh = model.origin and model.op == ops.COPY and _is_after_training(program, model.origin)
        layer = None if is_fresh else _batch_norm_of(model)
        if layer and _learns_statistics(program, source) and (use := _use_in_eval_mode(program, model, at)):
            if not spells(at.module, "running_mean", "_buffers"):
                if program.never(_REFRESHING, of=model, between=anywhere(at, with_caller=False)):
                    yield StaleStatistics(at, model, layer, use, is_copied)


def _is_after_training(program: Program, at: Site) -> bool:
    """Whether some of it may have been done by then, so that a whole copy brings learnt statistics along."""
    usage = program.shared(Usage)
    earlier = (each for each in usage.updates if each.born < at.born)
    return any(each.entry is at.entry for each in earlier) or any(map(usage.trains_in, at.loops))


def _averages_all_steps_alike(made: Call) -> bool:
    """It copies the model's latest statistics. They suit a moving average, which stays near that model."""
    is_plain = made.const("avg_fn") is None and made.const("multi_avg_fn") is None
    return is_plain and made.const("use_buffers", False) is False


def _batch_norm_of(model: Value) -> Call | None:
    for part in parts_of(model):
        if roles.BATCH_NORM in part.types and isinstance(part, Object):
            if not part.arguments or part.arguments.const("track_running_stats", True) is True:
                return part.arguments or part.origin
    return None


def _passes(program: Program, model: Value) -> list[Forward]:
    return [each for each in program.events(Forward) if overlap(each.module, model)]


def _learns_statistics(program: Program, model: Value) -> bool:
    modes, trained = program.shared(Modes), program.shared(Usage).trained
    return any(each in trained and modes.plain_mode(each) is not False for each in _passes(program, model))


def _use_in_eval_mode(program: Program, model: Value, update: Site) -> Site | None:
    """Where it is run or saved, if it is never run in train mode, which would gather statistics."""
    passes, modes = _passes(program, model), program.shared(Modes)
    switches = {
        modes.mode_set_by(each, model) for each in program.events(ModeSet) if modes.may_set(each, model)
    }
    # A part of a network follows that network's mode, which a caller may set.
    stays = switches == {False} and not module_methods(update)
    if any(
        modes.plain_mode(each) is not False and not (stays and modes.last_set(each).events == [])
        for each in passes
    ):
        return None
    saves = [
        each
        for each in program.calls(ops.STATE_DICT)
        if overlap(each.first, model) and each.born > update.born
    ]
    return next(iter([*(each.at for each in passes), *saves]), None)


def _refreshes(program: Program, event: Note | Call, model: Value) -> bool:
    if isinstance(event, WeightsLoaded):
        is_partial = any(each.parameters is event.at for each in program.shared(syncs))
        return not is_partial and _is_after_training(program, event.at) and overlap(event.module, model)
    assert isinstance(event, Call)
    if event.op == ops.STATE_DICT:
        return any(
            each.target is model and not each.parameters and each.at.loops[1:]
            for each in program.shared(syncs)
        )
    # The statistics may be gathered anew in another model, which takes these weights first.
    return event.op == _UPDATE_BN or overlap(event.first, model)


_REFRESHING = Effect((WeightsLoaded, _UPDATE_BN, ops.STATE_DICT, *BUFFERS), _refreshes)
