from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import callee_text
from flake8_mlbugs.queries.values import use
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB602", Level.WARNING, yields_to=["MLB038"])
def layer_bypassed(program: Program) -> Iterator[Report]:
    """A layer's result is dropped, and the network goes on from the layer's input.

    One wrong variable takes a layer out of the network. It is still built, counted and saved, but has no
    effect on the output and never learns. Nothing fails as long as the sizes agree. A loop that gives each
    layer the same input does this to all but the last.

    ## Example
    ```python
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(64)
            self.project = nn.Linear(64, 10)

        def forward(self, x):
            out = self.norm(x)
            return self.project(x)
    ```

    ## Fix
    ```python
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(64)
            self.project = nn.Linear(64, 10)

        def forward(self, x):
            out = self.norm(x)
            return self.project(out)
    ```

    ## When to ignore
    When the layer is run for its side effect: assign its result to `_`. Parts of a tuple, layers that work
    in place and unused branches of another width are not reported.
    """
    for layer, dropped, older, taker in use.bypassed_layers(program):
        name = callee_text(layer, "the layer")
        if dropped.name:
            yield Report(
                taker,
                f"this goes on from {older}, and what {name} made of it ({dropped.name}, "
                f"{program.where(layer)}) is never used, so that layer has no effect; use its result",
                [(layer, "the result that is dropped")],
            )
        else:
            yield Report(
                layer,
                f"the result of {name} is dropped and {program.where(taker)} goes on from {older}, so the "
                "layer has no effect; assign its result",
                cause=layer,
            )
    for layer, dropped, older, at in use.unchained_layers(program):
        yield Report(
            at,
            f"each iteration starts from the same {older} and overwrites {dropped.name}, so only the last "
            f"{callee_text(layer, 'layer')} has an effect; give each the result of the one before",
        )
