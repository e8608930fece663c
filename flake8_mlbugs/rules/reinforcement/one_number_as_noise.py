from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import episodes
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB611", Level.WARNING)
def one_number_as_noise(program: Program) -> Iterator[Report]:
    """One random number is the noise for a whole action or batch.

    A draw with no size gives one number, and broadcasting adds it to every entry. All the joints of an
    agent are then pushed the same way, so it explores one line of its action space. In TD3's target
    smoothing, every row of the batch gets the same shift.

    ## Example
    ```python
    import numpy as np
    from torch import nn

    actor = nn.Sequential(nn.Linear(24, 4), nn.Tanh())
    action = actor(state).detach().numpy() + np.random.normal(0, 0.1)
    ```

    ## Fix
    ```python
    import numpy as np
    from torch import nn

    actor = nn.Sequential(nn.Linear(24, 4), nn.Tanh())
    action = actor(state).detach().numpy() + np.random.normal(0, 0.1, size=4)
    ```

    ## When to ignore
    When the shift is meant to be common. An action with one entry is not reported, if the network's
    width or the environment's id shows that, nor is a draw whose mean or scale is a vector.
    """
    for draw, added, to_batch in episodes.shared_noises(program):
        whole = "every row of the batch" if to_batch else "every entry of the output"
        place = "" if added.line == draw.line else f" ({program.where(added)})"
        yield Report(
            draw,
            f"this draws one number, which is added to {whole}{place}, so all get the same noise; draw it "
            "in the shape of what it is added to",
            [(added, "it is added here")] if place else [],
        )
