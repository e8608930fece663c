from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import Cause, Returned, hold_back_returned_cuts
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Tuple
from flake8_mlbugs.rules.autograd._cuts import severed
from flake8_mlbugs.rules.base import Report, rule

_ADVICE = {
    ops.SAMPLE: "use rsample() or log_prob()",
    Op("torch.normal"): "use mean + std * torch.randn_like(std)",
    Op("torch.autograd.grad"): "pass create_graph=True",
}


@rule("MLB030", Level.ERROR, yields_to=("MLB008",))
def loss_cut_from_parameters(program: Program) -> Iterator[Report]:
    """`detach`, `.data`, `item`, `numpy` or a new tensor cuts the loss from the trained parameters.

    A value that has left the graph is a constant to autograd. If it is the whole loss, `backward()` raises,
    or, once `requires_grad=True` has been added to quiet that error, trains nothing. If it is one term of a
    sum, the printed loss includes the term and the gradient does not. The same goes for a random draw, and
    for a gradient penalty from `torch.autograd.grad` without `create_graph=True`. An adversarial term on a
    detached fake reaches only the critic, whose gradients are then cleared unused. Where the backward pass is
    out of sight, the loss that a function returns is judged.

    ## Example
    ```python
    from torch import nn

    encoder, decoder = nn.Linear(8, 4), nn.Linear(4, 8)
    code = encoder(x)
    loss = nn.functional.mse_loss(decoder(code), x) + code.abs().mean().item()
    loss.backward()
    ```

    ## Fix
    ```python
    from torch import nn

    encoder, decoder = nn.Linear(8, 4), nn.Linear(4, 8)
    code = encoder(x)
    loss = nn.functional.mse_loss(decoder(code), x) + code.abs().mean()
    loss.backward()
    ```

    ## When to ignore
    When a term is added only to be shown. Detached targets, baselines, weights, straight-through estimators,
    recurrent states and a GAN's fake batch in the discriminator's step are not reported.
    """
    hold_back_returned_cuts(program)
    for backward, cut, what, consequence in severed(program, Cause.DETACHED):
        at = cut.at
        spelled = ".data" if at.name == "data" else f"{at.name.removeprefix('builtins.')}()"
        advice = _ADVICE.get(at.op, "keep it as a tensor in the graph")
        if at.op == ops.TENSOR and at.name.startswith("torch.") and isinstance(cut.source, Tuple):
            advice = "use torch.stack"
        source, note = "backward", "the gradient starts here"
        if isinstance(backward, Returned):
            source, note = "returned by the function", "this function returns the loss"
        yield Report(
            at,
            f"{spelled} cuts {what} ({source} on {program.where(backward.at)}) from the graph, so "
            f"{consequence}; {advice}",
            [(backward.at, note)],
            cause=at,
        )
