from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import build_each
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import use
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB601", Level.ERROR)
def one_layer_repeated(program: Program) -> Iterator[Report]:
    """`[Layer(...)] * n` builds one layer and lists it `n` times, so all share one set of weights.

    The network has the depth that was asked for and the parameters of a single layer. It trains, and does
    worse than it should. The same happens when a layer is built before the loop or comprehension that
    fills a `ModuleList` or a `Sequential` with it.

    ## Example
    ```python
    from torch import nn

    blocks = nn.ModuleList([nn.Linear(64, 64)] * 4)
    ```

    ## Fix
    ```python
    from torch import nn

    blocks = nn.ModuleList([nn.Linear(64, 64) for _ in range(4)])
    ```

    ## When to ignore
    When the weights are tied on purpose. That is not reported if the layer is also an attribute of its own,
    or if its name or the branch's test speaks of sharing or tying. Nor are layers without parameters, or
    lists whose entries are then copied or replaced. A layer that is built under a name of its own is often
    meant to be shared: that form is in preview, unless the checked file's own run builds it.
    A count that is a parameter with the default `True` or `False` is taken for a flag, and is not reported.
    """
    for at, layer, in_place in use.shared_layers(program):
        assert layer.origin
        yield Report(
            at,
            f"every entry is the same {'layer' if in_place else name_of(layer, 'layer')} object, so they "
            "share one set of weights; build a new layer for each entry",
            [] if in_place else [(layer.origin, "it is built once, here")],
            build_each(at) if in_place else None,
            default_up_to=Extent.ELSEWHERE if in_place else Extent.SCRIPT,
        )
