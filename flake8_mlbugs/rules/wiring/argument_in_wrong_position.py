from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import name_the_argument
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import callee_text, quote
from flake8_mlbugs.queries.values import use
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB603", Level.ERROR)
def argument_in_wrong_position(program: Program) -> Iterator[Report]:
    """A positional argument lands on another parameter than the one it was written for.

    The library accepts it, and does something else:

    | Call | The argument becomes | So |
    |---|---|---|
    | `nn.LeakyReLU(True)` | `negative_slope` | the activation is the identity |
    | `nn.BatchNorm2d(64, 0.8)` | `eps` | the layer hardly normalises |
    | `F.dropout(x, self.training)` | `p` | all is dropped in training |
    | `nn.MSELoss("sum")` | `size_average` | the loss is a mean |
    | `nn.LSTM(8, 64, 2, 0.5)` | `bias` | there is no dropout; PyTorch 2.13 raises |
    | `RandomCrop(224, 224)` | `padding` | most of each crop is border |
    | `cv2.resize(x, size, cv2.INTER_NEAREST)` | `dst` | the interpolation stays linear |
    | `cv2.erode(x, kernel, 3)` | `dst` | it erodes once |

    A variable that is named as a later parameter is reported too, as a guess: in
    `SGD(params, lr, momentum, weight_decay)` the decay becomes `dampening`.

    ## Example
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 8), nn.LeakyReLU(True), nn.Linear(8, 1))
    ```

    ## Fix
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 8), nn.LeakyReLU(inplace=True), nn.Linear(8, 1))
    ```

    ## When to ignore
    When a checkpoint was trained with the slip and must keep its results. Write the keyword to say so.
    A slip that changes nothing, such as the default interpolation, is not reported.
    """
    for call, argument, lands_on, meant in use.slipped_arguments(program):
        text, callee = quote(argument, "this argument"), callee_text(call, call.name).rpartition(".")[2]
        yield Report(
            call.on(argument),
            f"{text} lands on {callee}'s parameter {lands_on}"
            + (
                f", so {meant} keeps its default; pass it as {meant}="
                if meant
                else "; name the parameter that you mean"
            ),
            fix=name_the_argument(call, argument, meant) if meant else None,
        )
