from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, Backward, LossComputed, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale, Scaled, scale_reaching, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    NORMALISING,
    REDUCTIONS,
    is_linear_map,
    is_named_logits,
    losses_given,
    picked_by_label,
    terms_of,
)
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Call, applied_to, unwrapped
from flake8_mlbugs.rules.base import Report, rule

_LIKELIHOOD = "this negative log-likelihood is taken of"
_FLAX_CALLS = (ops.FLAX_APPLY, Op(".apply"), Op(".apply_fn"))
"""Flax models often end in `log_softmax`, and their output is still called logits."""
_TAKE_NEGATED_SCORES = (
    ops.SIGMOID,
    ops.LOG_SIGMOID,
    ops.EXP,
    ops.SOFTMAX,
    ops.LOG_SOFTMAX,
    ops.ARGSORT,
    ops.TOPK,
    ops.ACTIVATION,
)
"""What is handed to these is no loss yet."""
_NOT_LOGARITHMS = (Scale.LOGITS, Scale.SOFTMAX, Scale.SIGMOID, Scale.RELU, Scale.TANH)


@rule("MLB024", Level.ERROR)
def nll_without_log_probabilities(program: Program) -> Iterator[Report]:
    """`NLLLoss`, `KLDivLoss` or a hand-written likelihood is given something other than log-probabilities.

    These losses take no logarithm and do not normalise. On raw scores the loss has no lower bound, and the
    model makes every score grow. On probabilities it is negative, and its gradient vanishes on the worst
    mistakes. `KLDivLoss` wants its target the other way round, as probabilities, unless `log_target=True`.

    ## Example
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 3), nn.Softmax(dim=1))
    loss = nn.NLLLoss()(model(x), y)
    ```

    ## Fix
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 3), nn.LogSoftmax(dim=1))
    loss = nn.NLLLoss()(model(x), y)
    ```

    ## When to ignore
    When a value named `logits` really holds log-probabilities. `-nll_loss(...)`, used to pick one entry of
    each row, is not reported. A loss function that nothing in the file calls is taken to score the file's
    only network: ignore the finding if its caller takes the logarithm.
    """
    for loss, scaled in losses_given(program, Scale.LOG_SOFTMAX, *_NOT_LOGARITHMS):
        # `nll_loss(scores, y) + logsumexp(scores)` is cross-entropy.
        if not _only_selects(program, loss, scaled) and not applied_to(
            program, loss.prediction, ops.LOGSUMEXP
        ):
            made = scaled.at.written_at
            verb = "feed" if scaled.kind is Scale.LOGITS else "feeds"
            yield Report(
                loss.at,
                f"{scaled.kind.value} ({program.where(made)}) {verb} {loss.label}, which takes "
                "log-probabilities, so the wrong quantity is minimised; apply log_softmax to the logits",
                scale_trail(scaled, loss.at, "not log-probabilities"),
                cause=made,
            )
    yield from _wrong_targets(program)
    yield from _hand_written(program)


def _only_selects(program: Program, loss: LossComputed, scaled: Scaled) -> bool:
    if loss.at.op != ops.NLL_LOSS or loss.at.const("reduction") != "none":
        return False
    return scaled.kind is Scale.SOFTMAX or bool(applied_to(program, loss.result, ops.NEG))


def _wrong_targets(program: Program) -> Iterator[Report]:
    for call in program.calls(ops.KL_DIV):
        is_log, target = call.const("log_target", False), call["target"]
        if target is None or not isinstance(is_log, bool):
            continue
        scaled = scale_reaching(target, call, Scale.LOGITS, Scale.SOFTMAX if is_log else Scale.LOG_SOFTMAX)
        flags = (each.name for each in program.events(AttributeSet) if each.owner is call.layer)
        if scaled and "log_target" not in flags:
            wanted, cure = ("log-probabilities", "log_softmax") if is_log else ("probabilities", "softmax")
            yield Report(
                call,
                f"the target is {scaled.kind.value} ({program.where(scaled.at.written_at)}), but with "
                f"log_target={is_log} the KL loss takes {wanted}, so it is NaN or no divergence; use {cure} "
                "for the target",
                scale_trail(scaled, call, "the target"),
            )


def _is_minimised(program: Program, negation: Call) -> bool:
    terms = (term for each in program.events(Backward, negation.entry) for term in terms_of(each.loss))
    return any(unwrapped(each, REDUCTIONS).origin is negation for each in terms) and bool(
        program.events(Step)
    )


def _hand_written(program: Program) -> Iterator[Report]:
    """`-sum(one_hot(y) * logits)`, with no normalising term anywhere."""
    for at in program.calls(ops.NEG):
        if not (scores := picked_by_label(unwrapped(at.first, REDUCTIONS))):
            continue
        if applied_to(program, at.result, *_TAKE_NEGATED_SCORES):
            continue
        trail = scale_trail(scores.scales[0], at, "not log-probabilities") if scores.scale else []
        if scores.scale is Scale.SOFTMAX and _is_minimised(program, at):
            what = f"a softmax ({program.where(trail[0][0])}) with no logarithm, so the gradient vanishes"
            yield Report(at, f"{_LIKELIHOOD} {what} on the worst mistakes; use log_softmax", trail)
        is_raw = (scores.scale is Scale.LOGITS or is_linear_map(scores)) and hints.named(scores, hints.LOGITS)
        if not is_raw and (not is_named_logits(scores) or program.calls(*_FLAX_CALLS)):
            continue
        if program.never(NORMALISING, of=scores, between=inside(at.entry, at)):
            what = "raw scores" if is_raw else "a value named logits (its source is out of sight)"
            harm = "with no log_softmax, so it falls without bound as all scores grow"
            yield Report(at, f"{_LIKELIHOOD} {what} {harm}; apply log_softmax first", trail)
