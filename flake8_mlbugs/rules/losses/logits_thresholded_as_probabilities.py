from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import RESHAPES
from flake8_mlbugs.queries.fixes import compare_with_zero
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import ORDERINGS, Call, Value, constant, unwrapped, users_of
from flake8_mlbugs.rules.base import Report, rule

_SAME_SCORES = RESHAPES | {ops.DETACH, ops.DATA, ops.NUMPY, ops.ITEM, ops.TOLIST, ops.TENSOR}
_SOME_SCORES = _SAME_SCORES | {ops.GETITEM, ops.ELEMENT}


@rule("MLB084", Level.ERROR)
def logits_thresholded_as_probabilities(program: Program) -> Iterator[Report]:
    """Logits are compared with 0.5, as if they were probabilities.

    A logit of 0.5 is a probability of 0.62. Every prediction between the two is counted as negative, so
    recall and accuracy are understated, and by little enough to go unnoticed.

    ## Example
    ```python
    from torch import nn

    scores = nn.Linear(8, 1)(x)
    loss = nn.BCEWithLogitsLoss()(scores, y)
    predicted = scores > 0.5
    ```

    ## Fix
    ```python
    from torch import nn

    scores = nn.Linear(8, 1)(x)
    loss = nn.BCEWithLogitsLoss()(scores, y)
    predicted = scores > 0
    ```

    ## When to ignore
    When the threshold was tuned on the logits. A linear output that is trained by regression is not reported.
    """
    for call in program.calls(*ORDERINGS, ops.ROUND):
        if call.op == ops.ROUND:
            scores = call.first if len(call.inputs) == 1 else None
        else:
            others = [each for each in call.args if constant(each) != 0.5]
            scores = others[0] if len(others) == 1 and len(call.args) == 2 else None
        if scores is None or not (proof := _shown_to_be_logits(program, scores, call)):
            continue
        if _is_a_margin(program, scores):
            continue
        name = name_of(scores, "this value")
        verb = "rounded" if call.op == ops.ROUND else "compared with 0.5"
        yield Report(
            call,
            f"{name} holds logits ({program.where(proof)}) and is {verb}, which puts the threshold at a "
            "probability of 0.62; compare with 0, or apply a sigmoid first",
            [(proof, "shows that these are logits")],
            compare_with_zero(program, call),
        )


def _is_a_margin(program: Program, scores: Value) -> bool:
    """A gap between two logits, or a band from -0.5 to 0.5."""
    limits = [constant(arg) for each in users_of(program, scores, ORDERINGS) for arg in each.args]
    return -0.5 in limits or unwrapped(scores, _SOME_SCORES).op == ops.SUB


def _shown_to_be_logits(program: Program, scores: Value, at: Call) -> Site | None:
    """A linear output may be a regression, so some loss or sigmoid, or else its name, must say."""
    uses = program.shared(_uses_by_producer).get(_producer(scores), [])
    if losses := [each for each in uses if isinstance(each, LossComputed)]:
        losses = [each for each in losses if compatible(each.at.guards, at.guards)]
        agree = all(each.binary and each.expects is Scale.LOGITS for each in losses)
        return losses[0].at if losses and agree else None
    if scores.scale is not Scale.LOGITS:
        return None
    is_named = any(hints.named(each, hints.LOGITS) for each in (scores, unwrapped(scores, _SOME_SCORES)))
    sigmoids = (each for each in uses if isinstance(each, Call))
    return next(sigmoids, scores.scales[0].at.written_at if is_named else None)


def _uses_by_producer(program: Program) -> dict[object, list[LossComputed | Call]]:
    uses: dict[object, list[LossComputed | Call]] = {}
    for loss in program.events(LossComputed):
        uses.setdefault(_producer(loss.prediction), []).append(loss)
    for sigmoid in program.calls(ops.SIGMOID):
        uses.setdefault(_producer(sigmoid.first), []).append(sigmoid)
    uses.pop(None, None)
    return uses


def _producer(value: Value) -> object:
    """The last layer, or the network out of sight, that a value came straight out of."""
    if value.scale is Scale.LOGITS:
        return value.scales[0].at.written_at.node
    source = unwrapped(value, _SAME_SCORES)
    if value.scales or source.origin is None:
        return None if value.scales else source
    return source.origin.layer if source.op == ops.FORWARD else source
