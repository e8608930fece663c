"""What the loss rules share: which scales can reach a loss, and the trail that shows it."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD, LossComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import TEMPERATURE, Scale, Scaled, scale_reaching
from flake8_mlbugs.queries.autograd import asks_for_gradient
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import covers
from flake8_mlbugs.queries.values import Call, Value, constant, exact_items, second_operand, unwrapped
from flake8_mlbugs.rules.losses._own_network import presumed_scale

RESHAPES = frozenset(
    {
        ops.RESHAPE,
        ops.RESHAPE_AS,
        ops.SQUEEZE,
        ops.UNSQUEEZE,
        ops.FLATTEN,
        ops.TRANSPOSE,
        ops.PERMUTE,
        ops.CAST,
        ops.TO,
        ops.COPY,
    }
)
_LABELS = ("hot", "onehot", "labels", "label", "targets", "target")
LOGITS_WORDS = ("logits", "logit")
_OWN_LIBRARIES = ("torch", "timm", "optax", "jax")
"""A mismatch with a Keras or TensorFlow loss has a rule of its own."""


def losses_given(program: Program, expects: Scale, *kinds: Scale) -> Iterator[tuple[LossComputed, Scaled]]:
    """The losses that expect one scale and are given one of `kinds`."""
    for loss in program.events(LossComputed):
        if loss.expects is not expects or not loss.at.name.startswith(_OWN_LIBRARIES):
            continue
        if loss.prediction.scales:
            scaled = scale_reaching(loss.prediction, loss.at, *kinds)
        else:
            kind = Scale.SIGMOID if loss.binary else Scale.SOFTMAX
            is_presumable = kind in kinds and expects is not Scale.PROBABILITIES
            scaled = presumed_scale(program, loss, kind) if is_presumable else None
        if scaled and not is_hooked(program, scaled):
            yield loss, scaled


def is_hooked(program: Program, scaled: Scaled) -> bool:
    """Whether a forward hook may replace the output that has this scale."""
    forward = scaled.at.ambient.get(FORWARD)
    maker = scaled.at.layer or (forward.module if forward else None)
    return maker is not None and any(
        covers(each.first, maker) for each in program.calls(Op(".register_forward_hook"))
    )


def softmaxes_given(program: Program, *kinds: Scale) -> Iterator[tuple[Call, Scaled]]:
    """The softmaxes that open a hand-written loss or a policy, and are given one of `kinds`.

    Other softmaxes, such as those of attention, may squash their input on purpose.
    """
    for call in program.calls(ops.SOFTMAX, ops.LOG_SOFTMAX):
        scores = call.first
        if not scores.scales and scores.origin and scores.op == ops.DIV:
            if _is_temperature(second_operand(scores.origin)):
                scores = scores.origin.first
        if scores.scales and (scaled := scale_reaching(scores, call, *kinds)):
            if call.op == ops.LOG_SOFTMAX or call in program.shared(_scored_softmaxes):
                yield call, scaled


def _is_temperature(value: Value) -> bool:
    number = constant(value)
    return number >= 1 if isinstance(number, (int, float)) else hints.named(value, TEMPERATURE)


def _scored_softmaxes(program: Program) -> set[Call]:
    scored = [each.prediction for each in program.events(LossComputed)]
    scored += [each.first for each in program.calls(ops.LOG)]
    return {scaled.at for value in scored for scaled in value.scales}


def picked_by_label(value: Value) -> Value | None:
    """`scores`, if the value is `scores * one_hot(labels)`, or takes one entry from each of its rows."""
    call = value.origin
    if call and call.op == ops.GATHER:
        return call.first
    if call and call.op == ops.GETITEM and (indices := exact_items(call.args[-1])):
        return call.first if indices[0].op in (ops.ARANGE, Op("builtins.range")) else None
    if call and call.op == ops.MUL and len(call.args) == 2:
        for scores, mask in (call.args, call.args[::-1]):
            if unwrapped(mask, RESHAPES).op == ops.ONE_HOT or (
                mask.op != ops.NEG and hints.named(mask, _LABELS)
            ):
                return scores
    return None


def is_named_logits(value: Value) -> bool:
    """Whether a value whose last operation is out of sight is called logits."""
    source = unwrapped(value, RESHAPES)
    while source.origin and source.op in (ops.UNPACK, ops.GETITEM, ops.ATTRIBUTE):
        source = source.origin.args[0]
    if source.origin and source.op not in (ops.FORWARD, ops.CALL) and not source.origin.op.startswith("."):
        return False
    if source.origin and (forward := source.origin.ambient.get(FORWARD)) and forward.outer:
        return False
    return any(hints.named(each, LOGITS_WORDS) for each in (value, unwrapped(value, RESHAPES)))


def is_linear_map(value: Value) -> bool:
    """Whether the value is `x @ w`, with or without a bias."""
    terms = value.origin.args if value.origin and value.op == ops.ADD else [value]
    return any(each.op in (ops.MATMUL, ops.DOT) for each in terms)


def learnt_product(value: Value) -> Call | None:
    """The hand-written last layer behind raw scores: `x @ weight + bias`, or a dot product of embeddings."""
    source = unwrapped(value, RESHAPES)
    for term in source.origin.args if source.origin and source.op == ops.ADD else [source]:
        call = term.origin
        if call and call.op == ops.SUM and call.first.op == ops.MUL:
            call = call.first.origin
        elif not call or call.op != ops.MATMUL:
            continue
        factors = [unwrapped(each, RESHAPES) for each in call.args] if call else []
        outputs = [each for each in factors if each.op in (ops.EMBEDDING, ops.LINEAR)]
        weights = [each for each in factors if each.op == ops.NEW_PARAMETER or asks_for_gradient(each)]
        if len(outputs) == 2 or (
            term.op == ops.MATMUL and weights and not any(each.scales for each in factors)
        ):
            return call
    return None
