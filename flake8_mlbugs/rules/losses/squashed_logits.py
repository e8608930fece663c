from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.tensors import Scale, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import losses_given, softmaxes_given
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, rule

_HARM = {
    Scale.RELU: "every negative score becomes 0 and gets no gradient",
    Scale.SIGMOID: "scores differ by at most 1 and the model can never be confident",
    Scale.TANH: "scores differ by at most 2 and the model can never be confident",
}


@rule("MLB029", Level.WARNING, yields_to=["MLB202"])
def squashed_logits(program: Program) -> Iterator[Report]:
    """A ReLU, sigmoid or tanh is the last step before cross-entropy.

    Logits should be free to take any value. Behind a ReLU, a class whose score is negative gets no
    gradient and may never be predicted again. Behind a sigmoid or tanh, the probabilities stay close to
    uniform and the loss has a floor.

    ## Example
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 3), nn.ReLU())
    loss = nn.CrossEntropyLoss()(model(x), y)
    ```

    ## Fix
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 3))
    loss = nn.CrossEntropyLoss()(model(x), y)
    ```

    ## When to ignore
    When you reproduce a published architecture. A scaled cap such as `30 * tanh(x / 30)` is not reported,
    nor is a squashed score inside attention.
    """
    uses = [
        (loss.at, loss.label, scaled)
        for loss, scaled in losses_given(program, Scale.LOGITS, *_HARM)
        if not (loss.binary and scaled.kind is Scale.SIGMOID)
    ]
    uses += [(call, call.op, scaled) for call, scaled in softmaxes_given(program, *_HARM)]
    for at, label, scaled in uses:
        made = scaled.at.written_at
        yield Report(
            at,
            f"{scaled.kind.value} ({program.where(made)}) is the last step before {label}, so "
            f"{_HARM[scaled.kind]}; pass the last layer's output as it is",
            scale_trail(scaled, at, "the last activation"),
            cause=made,
        )
