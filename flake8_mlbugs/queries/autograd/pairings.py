"""Pairs a network that settings choose with a loss that other settings choose."""

from __future__ import annotations

from collections.abc import Sequence

from flake8_mlbugs.core.flow.guards import Guard, is_consistent
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS
from flake8_mlbugs.core.values.kinds import Choice, Value, contents_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD, Forward, LossComputed
from flake8_mlbugs.domain.settings import InUse, verdicts_on
from flake8_mlbugs.domain.tensors import Scale, Scaled, survives_both_ways
from flake8_mlbugs.queries.program import Program

_MAX_NESTING = 3
_NO_LOSS = COMPARISONS | {ops.LOG_SOFTMAX, ops.ARGMAX, ops.MAX, ops.TOPK, ops.ISINSTANCE, ops.LEN}
"""What cannot begin a loss that takes probabilities."""


def scale_of_chosen_network(program: Program, value: Value, use: Call, kind: Scale) -> Scaled | None:
    """The activation that always ends one of the networks, if that network is bound to meet `use`.

    It is if a shipped config chooses both, or if whatever may be chosen in place of `use` takes logits too.
    """
    for scaled in value.scales:
        forward = scaled.at.ambient.get(FORWARD) if scaled.kind is kind else None
        if forward is None or not is_consistent((*scaled.guards, *use.guards)):
            continue
        if any(_is_for_another_type(each, scaled) for each in use.guards):
            continue
        choosing = forward.root.at.guards
        chosen = [each for each in use.guards if each.is_setting and each not in scaled.at.guards]
        if _is_sure_to_be_applied(value, scaled, forward.root, use, is_loss_chosen=bool(chosen)):
            if not _has_rival(program, scaled.at, use) or _is_shipped(program, choosing, chosen):
                return scaled
    return None


def _is_sure_to_be_applied(
    value: Value, scaled: Scaled, forward: Forward, use: Call, *, is_loss_chosen: bool
) -> bool:
    """Whether the activation reaches `use` whenever its network is the one that is chosen."""
    deciding = _conditions_of(scaled.at, forward.result) if forward.result else None
    for guard in scaled.guards:
        if guard in use.guards:
            continue
        if guard in forward.at.guards:
            holds = _is_written_out(guard)
        elif guard not in scaled.at.guards:
            holds = survives_both_ways(value, scaled, guard)
        elif deciding is not None and guard not in deciding:
            holds = True  # left by a check that raises, or by layers that a loop built
        else:
            holds = _is_the_usual_way(guard) or (guard.is_setting and not is_loss_chosen)
        if not holds:
            return False
    return True


def _conditions_of(activation: Call, output: Value, depth: int = 0) -> set[Guard] | None:
    """Those under which a network's output is or holds the activation. None if it is not seen to."""
    if routes := [each.guards for each in output.scales if each.at is activation]:
        return set().union(*routes)
    parts = output.alternatives if type(output) is Choice else [((), each) for each in contents_of(output)]
    for guards, part in parts if depth < _MAX_NESTING else ():
        if (inner := _conditions_of(activation, part, depth + 1)) is not None:
            return inner.union(guards)
    return None


def _is_for_another_type(guard: Guard, scaled: Scaled) -> bool:
    """`if isinstance(scores, list):` is for the networks that give several outputs."""
    test = guard.value.origin
    if test is None or test.op != ops.ISINSTANCE or not guard.truth:
        return False
    return any(each.at is scaled.at for each in test.first.scales)


def _is_written_out(guard: Guard) -> bool:
    """As opposed to a condition that nothing is known of, such as which item of a list is taken."""
    return guard.is_setting or guard.value.origin is not None


def _is_the_usual_way(guard: Guard) -> bool:
    """The branch for training, or the one that is left when no special case is named."""
    if guard.value.op == ops.TRAINING:
        return guard.truth
    return guard.is_setting and not guard.truth and (isinstance(guard.test, str) or guard.value.op == ops.IN)


def _has_rival(program: Program, activation: Call, use: Call) -> bool:
    """Whether, on some path that need not pass `use`, the output may go to a loss for probabilities."""

    def has_it(value: Value | None) -> bool:
        return value is not None and any(each.at is activation for each in value.scales)

    losses = program.events(LossComputed)
    scoring = {each.at for each in losses}
    users = [each.at for each in losses if each.expects is not Scale.LOGITS and has_it(each.prediction)]
    users += [
        call
        for call in (*program.all_calls(), *(each.at for each in program.events(Unseen)))
        if call.born > activation.born
        and call.op not in _NO_LOSS
        and call not in scoring
        and not has_it(call.result)
        and any(has_it(held) for each in call.inputs for held in (each, *contents_of(each)))
    ]
    taken = {*use.guards, *activation.guards}
    return any(not taken.issuperset(each.guards) for each in users)


def _is_shipped(program: Program, network: Sequence[Guard], loss: Sequence[Guard]) -> bool:
    """Whether one config names the network and the loss, and fails none of the tests on the way to them."""
    guards = (*network, *loss)
    in_use = {each: each.test for each in guards if isinstance(each.test, InUse)}
    settings = (each for each in guards if each.is_setting and each not in in_use)
    verdicts = {each: dict(verdicts_on(each, program.project)) for each in settings}
    verdicts.update((each, dict.fromkeys(test.configs, each.truth)) for each, test in in_use.items())
    naming = [each for each in network if each.is_equality and each.truth]
    asked = [each for each in loss if each.truth]
    needed = [*asked, *(each for each in in_use if each.truth)]
    return bool(asked) and any(
        all(config in verdicts[each] for each in needed)
        and all(each.get(config, True) for each in verdicts.values())
        for guard in naming
        for config in verdicts.get(guard, ())
    )
