"""Pairs a loss function that nothing in sight calls with the network that it is written for."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Argument, Object, Value, exact_items
from flake8_mlbugs.core.values.sites import Entry
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import Forward, LossComputed
from flake8_mlbugs.domain.tensors import Scale, Scaled
from flake8_mlbugs.queries.autograd.objectives import RESHAPES
from flake8_mlbugs.queries.gaps import cut_short_by
from flake8_mlbugs.queries.program import Program

_SAME_SCORES = RESHAPES | {ops.GETITEM}
_ACTIVATIONS = {Scale.SOFTMAX: ops.SOFTMAX, Scale.SIGMOID: ops.SIGMOID}


def presumed_scale(program: Program, loss: LossComputed, kind: Scale) -> Scaled | None:
    """The activation that ends the network, if the loss is given the first argument of its loss function.

    That is a `loss` method of the network's class, or a loss beside the only network of the file.
    """
    function = loss.at.entry.function
    if (
        function is None
        or not _scores_first_argument(loss, function)
        or program.calls(ops.LOG, ops.LOG_SOFTMAX)
    ):
        return None
    networks = program.shared(_networks)
    own = [function.owner] if function.owner in networks else networks
    for call in program.calls(_ACTIVATIONS[kind]) if len(own) == 1 else ():
        outermost = next(
            (each for each in reversed(call.invocations) if each.function.name == "forward"), None
        )
        if outermost and outermost.result and outermost.function.owner in own:
            output = (exact_items(outermost.result) or (outermost.result,))[0]
            if output.scale is kind and output.scales[0].at is call and not _offers_scores(call):
                return output.scales[0]
    return None


def _offers_scores(activation: Call) -> bool:
    """Whether another method of the network gives the scores before the activation, as `logits(x)` may."""
    made = activation.first.origin
    if cut_short_by(activation.first):
        return True
    return made is not None and any(
        each.result is activation.first and each.function.name != "forward"
        for each in made.invocations_apart_from(activation)
    )


def _scores_first_argument(loss: LossComputed, function: Function) -> bool:
    scores = unwrapped(loss.prediction, _SAME_SCORES)
    if type(scores) is not Argument or not _is_loss(function):
        return False
    given = list(loss.at.invocations[-1].arguments.values())
    if function.owner and function.kind != "static":
        del given[:1]
    return given[:1] == [scores] and not hints.named(scores, (*hints.LOGITS, "log"))


def _is_loss(function: Function) -> bool:
    named: Value = function.owner if function.owner and function.name == "forward" else function
    return hints.named(named, hints.LOSS)


def _networks(program: Program) -> list[Class]:
    """The file's modules that no other is seen to call."""
    entries = [each.function for each in program.events(Entry) if each.function]
    classes = [each.owner for each in entries if each.name == "forward" and not _is_loss(each)]
    classes += [
        each.module.cls
        for each in program.events(Forward)
        if isinstance(each.module, Object)
        and all(call.function.name != "forward" for call in each.at.invocations)
    ]
    return [each for each in dict.fromkeys(classes) if each and roles.MODULE in each.instance_types]


def hold_back_last_activations(program: Program, kind: Scale) -> None:
    """A network that ends in this activation is a gap, if the loss for its output is out of sight."""
    for call in program.calls(_ACTIVATIONS[kind]):
        entry = call.entry
        if not (entry.caller and entry.function and entry.function.name == "forward" and call.invocations):
            continue
        output = call.invocations[-1].result
        if call.written_at.module is not program.module or not output or program.events(LossComputed):
            continue
        # What comes beside the first result is mostly weights of attention.
        firsts = ((exact_items(each) or (each,))[0] for each in output.options())
        if any(scaled.at is call for each in firsts for scaled in each.scales):
            program.hold_back(call, entry.caller)
