"""Which scale reaches a loss. A prediction that comes from out of sight is a gap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, second_operand, unwrapped
from flake8_mlbugs.core.values.kinds import Choice, Value, constant
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import FORWARD, Backward, LossComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import TEMPERATURE, Scale, Scaled, scale_reaching
from flake8_mlbugs.queries.autograd.earlier_passes import scale_on_another_pass
from flake8_mlbugs.queries.autograd.formulas import learnt_product
from flake8_mlbugs.queries.autograd.objectives import REDUCTIONS, RESHAPES
from flake8_mlbugs.queries.autograd.own_network import presumed_scale
from flake8_mlbugs.queries.autograd.pairings import scale_of_chosen_network
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import covers
from flake8_mlbugs.queries.values.users import descendants

_KERAS = ("keras", "tensorflow")
"""A mismatch with a Keras or TensorFlow loss has a rule of its own."""
_LOWEST_TEMPERATURE = 0.5
"""Dividing by less spreads probabilities out, which may be meant."""
_LEAST_MASK = 1e4
_SAME_SCORES = RESHAPES | {ops.GETITEM, ops.UNPACK, ops.ATTRIBUTE}


def losses_given(program: Program, expects: Scale, *kinds: Scale) -> Iterator[tuple[LossComputed, Scaled]]:
    """The losses that expect one scale and are given one of `kinds`."""
    for loss in program.events(LossComputed):
        if loss.expects is expects and not loss.at.name.startswith(_KERAS):
            scaled = _scale_given(program, loss, kinds)
            if scaled is None or _is_hooked(program, scaled):
                continue
            if not _is_for_another_loss(program, loss) and not _is_a_trainers_option(program, loss, scaled):
                yield loss, scaled


def _is_for_another_loss(program: Program, loss: LossComputed) -> bool:
    """Another file's helper feeds the loss that it is handed in two ways, and the other way suits it."""
    at = loss.at
    if at.layer is None or at.layer.origin is None or at.layer.origin.module is at.module:
        return False
    taken = {(guard.key, guard.truth) for guard in at.guards}
    return any(
        other.at.layer is at.layer
        and other.at.scope_node is at.scope_node
        and other.prediction.scale is loss.expects
        and any((guard.key, not guard.truth) in taken for guard in other.at.guards)
        for other in program.events(LossComputed)
    )


def _is_a_trainers_option(program: Program, loss: LossComputed, scaled: Scaled) -> bool:
    """Another file's trainer builds this loss under a setting, and is handed a network made for another."""
    built, layer = loss.at.layer.origin if loss.at.layer else None, scaled.at.written_at
    if built is None or built.module is program.module or scaled.kind is not Scale.LOGITS:
        return False
    running = next(iter(built.invocations), None)
    return running is not None and layer.born < running.at.born and bool(built.guards_within(running))


def _scale_given(program: Program, loss: LossComputed, kinds: tuple[Scale, ...]) -> Scaled | None:
    if loss.prediction.scales and (scaled := scale_reaching(loss.prediction, loss.at, *kinds)):
        return None if _is_an_unasked_last_activation(loss, scaled) else scaled
    kind = Scale.SIGMOID if loss.binary else Scale.SOFTMAX
    if kind in kinds and loss.expects is Scale.LOGITS:
        if scaled := _activation_behind(program, loss.prediction, loss.at, kind):
            return None if _is_an_unasked_last_activation(loss, scaled) else scaled
    if not loss.prediction.scales:
        if Scale.LOGITS in kinds and (product := learnt_product(loss.prediction)):
            return Scaled(Scale.LOGITS, product)
        if (scaled := scale_on_another_pass(program, loss.prediction)) and scaled.kind in kinds:
            return scaled
        if kind in kinds and loss.expects is not Scale.PROBABILITIES:
            if scaled := presumed_scale(program, loss, kind):
                return scaled
    if loss.at.loops or program.events(Backward, loss.at.entry):
        for each in ancestors(loss.prediction, _same_scores):
            if not each.scales and not _same_scores(each):
                program.is_unknown(each, loss.at)
    return None


def _activation_behind(program: Program, value: Value, use: Call, kind: Scale) -> Scaled | None:
    """One that `scale_reaching` does not vouch for: it was masked or clamped, or its network is chosen."""
    scores = value
    while (made := scores.origin) and (made.op == ops.CLAMP or _adds_a_mask(made)):
        scores = made.first
    if scores is not value and (scaled := scale_reaching(scores, use, kind)):
        return scaled
    return scale_of_chosen_network(program, scores, use, kind)


def _adds_a_mask(call: Call) -> bool:
    """`scores - hidden * 1e9` leaves the other scores as they are."""
    if call.op not in (ops.ADD, ops.SUB) or not (term := call.args[-1].origin) or term.op != ops.MUL:
        return False
    return any(
        isinstance(each, (int, float)) and abs(each) >= _LEAST_MASK for each in map(constant, term.args)
    )


def _is_an_unasked_last_activation(loss: LossComputed, scaled: Scaled) -> bool:
    """A general network offers several last activations by name, and nothing asks for this one."""
    offered = {
        each.kind for each in loss.prediction.scales if each.guards and each.at.first is scaled.at.first
    }
    taken = {guard.key for guard in loss.at.guards}
    return (
        len(offered - {Scale.LOGITS}) > 1
        and taken.isdisjoint(guard.key for guard in scaled.guards)
        and loss.expects is Scale.LOGITS
    )


def _same_scores(value: Value) -> Iterable[Value]:
    if isinstance(value, Choice):
        return value.options()
    return value.origin.args[:1] if value.origin and value.op in _SAME_SCORES and not value.scales else ()


def _is_hooked(program: Program, scaled: Scaled) -> bool:
    """Whether a forward hook may replace the output that has this scale."""
    forward = scaled.at.ambient.get(FORWARD)
    maker = scaled.at.layer or (forward.module if forward else None)
    return maker is not None and any(
        covers(each.first, maker) for each in program.calls(Op(".register_forward_hook"))
    )


def softmaxes_given(program: Program, *kinds: Scale) -> Iterator[tuple[Call, Scaled]]:
    """The softmaxes that open a loss or a policy, or weigh a top k, and are given one of `kinds`.

    Other softmaxes, such as those of attention, may squash their input on purpose.
    """
    for call in program.calls(ops.SOFTMAX, ops.LOG_SOFTMAX):
        scores = call.first
        if not scores.scales and (division := unwrapped(scores, _SAME_SCORES).origin):
            if division.op == ops.DIV and _is_temperature(second_operand(division)):
                scores = division.first
        if scores.scales and (scaled := scale_reaching(scores, call, *kinds)):
            if call.op == ops.LOG_SOFTMAX or call in program.shared(_scored_softmaxes):
                yield call, scaled
        elif (ranked := _ranked_by_top_k(scores)) and (scaled := scale_reaching(ranked, call, *kinds)):
            yield call, scaled
        elif call.op == ops.LOG_SOFTMAX and Scale.SOFTMAX in kinds:
            if scaled := _activation_behind(program, scores, call, Scale.SOFTMAX):
                yield call, scaled


def _ranked_by_top_k(value: Value) -> Value | None:
    """The tensor whose largest values these are, as a router picks them."""
    made = value.origin
    if made is None or not made.args or made.first.op != ops.TOPK or not made.first.origin:
        return None
    is_values = made.name == "values" or (
        made.op in (ops.UNPACK, ops.GETITEM) and constant(made.args[-1]) == 0
    )
    return made.first.origin.first if is_values else None


def _is_temperature(value: Value) -> bool:
    number = constant(value)
    if isinstance(number, (int, float)):
        return number >= _LOWEST_TEMPERATURE
    return hints.named(value, TEMPERATURE)


def _scored_softmaxes(program: Program) -> set[Call]:
    scored = [each.prediction for each in program.events(LossComputed)]
    scored += [each.first for each in program.calls(ops.LOG)]
    return {scaled.at for value in scored for scaled in value.scales}


def is_named_logits(value: Value) -> bool:
    """Whether a value whose last operation is out of sight is called logits."""
    source = unwrapped(value, _SAME_SCORES)
    if value.scales:
        return False
    if source.origin and source.op not in (ops.FORWARD, ops.CALL) and not source.origin.op.startswith("."):
        return False
    if source.origin and (forward := source.origin.ambient.get(FORWARD)) and forward.outer:
        return False
    return any(hints.named(each, hints.LOGITS) for each in (value, unwrapped(value, RESHAPES)))


def _normalises(program: Program, call: Call, scores: Value) -> bool:
    return scores in ancestors(call.first)


def _may_give_normaliser(program: Program, unseen: Unseen, scores: Value) -> bool:
    """Only a result that is added to something can be the missing term."""
    users = descendants(program, unseen.at, REDUCTIONS | {ops.ADD, ops.SUB}, REDUCTIONS)
    return scores in unseen.at.inputs and any(each.op not in REDUCTIONS for each in users)


NORMALISING = Effect(
    (ops.LOGSUMEXP, ops.EXP, ops.LOG_SOFTMAX, ops.SOFTMAX), _normalises, _may_give_normaliser
)
