from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import compare_with_zero
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import ORDERINGS, Call, Value, constant, unwrapped
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.losses._scales import LOGITS_WORDS, RESHAPES

_SAME_SCORES = RESHAPES | {
    ops.DETACH,
    ops.DATA,
    ops.NUMPY,
    ops.ITEM,
    ops.TOLIST,
    ops.GETITEM,
    ops.ELEMENT,
    ops.TENSOR,
}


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
    return unwrapped(scores, _SAME_SCORES).op == ops.SUB or any(
        scores in each.args and -0.5 in map(constant, each.args) for each in program.calls(*ORDERINGS)
    )


def _shown_to_be_logits(program: Program, scores: Value, at: Call) -> Site | None:
    """A linear output may be a regression, so some loss or sigmoid, or else its name, must say."""
    producer = _producer(scores)
    if producer is None:
        return None
    losses = [each for each in program.events(LossComputed) if _producer(each.prediction) is producer]
    if losses:
        agree = all(
            each.binary and each.expects is Scale.LOGITS
            for each in losses
            if compatible(each.at.guards, at.guards)
        )
        return next((each.at for each in losses if agree and compatible(each.at.guards, at.guards)), None)
    if scores.scale is not Scale.LOGITS:
        return None
    if sigmoid := next(
        (each for each in program.calls(ops.SIGMOID) if _producer(each.first) is producer), None
    ):
        return sigmoid
    is_named = any(hints.named(each, LOGITS_WORDS) for each in (scores, unwrapped(scores, _SAME_SCORES)))
    return scores.scales[0].at.written_at if is_named else None


def _producer(value: Value) -> object:
    """The last layer, or the network out of sight, that a value came straight out of."""
    if value.scale is Scale.LOGITS:
        made = value.scales[0].at
        return made.written_at.node
    source = unwrapped(value, _SAME_SCORES - {ops.GETITEM, ops.ELEMENT})
    if value.scales or source.origin is None:
        return None if value.scales else source
    return source.origin.layer if source.op == ops.FORWARD else source
