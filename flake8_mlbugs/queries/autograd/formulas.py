"""Parts of losses that are written out by hand."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, ancestors_through, inputs_of, second_operand, unwrapped
from flake8_mlbugs.core.values.kinds import Value, constant, exact_items
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.autograd.cuts import asks_for_gradient
from flake8_mlbugs.queries.autograd.gradients import comes_from_network
from flake8_mlbugs.queries.autograd.objectives import RESHAPES

_TOTALS = RESHAPES | {ops.ADD, ops.SUB, ops.SUM, ops.POW, ops.SQUARE, ops.CLAMP}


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
                mask.op != ops.NEG and hints.named(mask, (*hints.LABELS, "hot", "onehot"))
            ):
                return scores
    return None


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


def is_bernoulli_likelihood(call: Call) -> bool:
    """`y * log(p) + (1 - y) * log(1 - p)`."""
    products = [each.origin.args for each in call.args if each.origin and each.op == ops.MUL]
    if call.op != ops.ADD or len(products) != 2:
        return False
    weights = [each for factors in products for each in factors if each.op not in (ops.LOG, ops.LOG_SIGMOID)]
    return len(weights) == 2 and any(
        rest.origin
        and rest.op == ops.SUB
        and constant(rest.origin.first) == 1
        and second_operand(rest.origin) is label
        for label, rest in (weights, weights[::-1])
        if not comes_from_network(label)
    )


def _totalled(value: Value) -> Iterable[Value]:
    """`weights.to(loss)` takes no numbers from `loss`."""
    if value.origin and value.op in RESHAPES:
        return value.origin.args[:1]
    return inputs_of(value) if value.op in _TOTALS else ()


def is_overlap_score(call: Call) -> bool:
    """Dice or IoU: `sum(a * b)` over a total of both `a` and `b`, with or without smoothing."""
    if call.op != ops.DIV:
        return False
    sums = [
        each.origin.first
        for each in ancestors_through(call.first, (ops.ADD, ops.MUL))
        if each.origin and each.op == ops.SUM
    ]
    factors = (
        [unwrapped(each, RESHAPES) for each in sums[0].origin.args]
        if len(sums) == 1 and sums[0].origin and sums[0].op == ops.MUL
        else []
    )
    below = set(
        ancestors(
            second_operand(call),
            lambda each: _totalled(each) if each not in sums else (),
        )
    )
    return len(set(factors)) == 2 and below.issuperset(factors) and any(each.op == ops.SUM for each in below)
