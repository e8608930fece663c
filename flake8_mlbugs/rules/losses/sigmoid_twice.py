from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Dispatched
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale, Scaled, scale_reaching, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import hold_back_last_activations, losses_given
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Call, applied_to, library_name, tensor_uses, unwrapped
from flake8_mlbugs.rules.base import Extent, Report, rule

_RANKINGS = (ops.ARGSORT, ops.ARGMAX, Op("tensorflow.argsort"))


@rule("MLB023", Level.ERROR, yields_to=["MLB201"], default_up_to=Extent.ELSEWHERE)
def sigmoid_twice(program: Program) -> Iterator[Report]:
    """A sigmoid is applied twice, or feeds a loss that applies its own.

    The sigmoid of a probability lies between 0.5 and 0.73. The model can never predict the negative class,
    and the loss stays high however long it trains.

    ## Example
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 1), nn.Sigmoid())
    loss = nn.BCEWithLogitsLoss()(model(x), y)
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 1))
    loss = nn.BCEWithLogitsLoss()(model(x), y)
    ```

    ## When to ignore
    When a gate is meant to stay in that narrow range.
    """
    hold_back_last_activations(program, Scale.SIGMOID)
    for loss, scaled in losses_given(program, Scale.LOGITS, Scale.SIGMOID):
        if loss.binary:
            yield Report(
                loss.at,
                f"sigmoid ({program.where(scaled.at.written_at)}) feeds {loss.label}, which applies it "
                "again, so predictions stay between 0.5 and 0.73; pass the logits",
                scale_trail(scaled, loss.at, "the first sigmoid"),
                cause=scaled.at.written_at,
            )
    for call in program.calls(ops.ACTIVATION):
        if call.name.endswith(".softplus") and (first := _probability_in_a_logistic_loss(program, call)):
            yield Report(
                call,
                f"sigmoid ({program.where(first.at.written_at)}) feeds softplus, which as a loss takes "
                "logits, so predictions stay between 0.5 and 0.73; pass the logits",
                scale_trail(first, call, "the sigmoid"),
                cause=first.at.written_at,
            )
    for call in program.calls(ops.SIGMOID, ops.LOG_SIGMOID):
        if (first := scale_reaching(call.first, call, Scale.SIGMOID)) and not _is_one_activation_of_a_table(
            program, call
        ):
            if _is_only_ranked(program, call):
                continue
            yield Report(
                call,
                f"the input already went through a sigmoid ({program.where(first.at.written_at)}), so a "
                "second one keeps every value between 0.5 and 0.73; apply it once",
                scale_trail(first, call, "the first sigmoid"),
                cause=first.at.written_at,
            )


def _probability_in_a_logistic_loss(program: Program, softplus: Call) -> Scaled | None:
    """`softplus(-x)` is the binary cross-entropy of logits, if it is negated first or averaged afterwards."""
    scores = unwrapped(softplus.first, frozenset({ops.NEG}))
    scaled = scale_reaching(scores, softplus, Scale.SIGMOID)
    if scaled and scores is softplus.first:
        return scaled if any(map(tensor_uses.totals, tensor_uses.uses_of(program, softplus))) else None
    return scaled


def _is_only_ranked(program: Program, sigmoid: Call) -> bool:
    """A sigmoid keeps the order, and a result with no name has no other use."""
    result = sigmoid.result
    return bool(result and not result.names and applied_to(program, result, *_RANKINGS))


def _is_one_activation_of_a_table(program: Program, sigmoid: Call) -> bool:
    """Whether it is only one of the activations that a table offers at this place."""
    places = {each.node for each in sigmoid.route}
    return any(
        each.at.node in places
        and len(each.choice.options()) > 2
        and any(
            option is sigmoid.layer or library_name(option).lower().endswith("sigmoid")
            for option in each.choice.options()
        )
        for each in program.events(Dispatched)
    )
