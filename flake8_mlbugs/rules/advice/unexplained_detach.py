from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import has_comment, receiver_text
from flake8_mlbugs.queries.training import forwards_behind, gradients_off
from flake8_mlbugs.queries.values import ancestors
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB844", Level.OPT_IN, yields_to=["MLB030"])
def unexplained_detach(program: Program) -> Iterator[Report]:
    """A `detach()` on the way to the loss has no comment that says why.

    It stops part of the model from learning from that loss. That is right for a target or a GAN's fake
    batch, and a silent bug elsewhere; a reader cannot tell which was meant.

    ## Example
    ```python
    for x, shifted in loader:
        optimizer.zero_grad()
        target = model(x).detach()
        F.mse_loss(model(shifted), target).backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    for x, shifted in loader:
        optimizer.zero_grad()
        target = model(x).detach()  # a fixed target: only the shifted view learns
        F.mse_loss(model(shifted), target).backward()
        optimizer.step()
    ```

    ## When to ignore
    When the pattern is plain to everyone who reads the code. A comment on the line, or on the line above,
    silences it.
    """
    cuts = {each for each in program.calls(ops.DETACH) if each.name == "detach" and not gradients_off(each)}
    cuts = {each for each in cuts if each.module is program.module and not has_comment(each)}
    for backward in program.events(Backward) if cuts else ():
        for value in ancestors(backward.loss):
            if (cut := value.origin) and cut in cuts and forwards_behind(cut.first, differentiable=True):
                cuts.remove(cut)
                yield Report(
                    cut,
                    f"{receiver_text(cut, 'this value')} is detached on its way to the loss, so what made "
                    "it does not learn from that loss; if that is meant, say why in a comment",
                    [(backward.at, "the loss is backpropagated")],
                )
