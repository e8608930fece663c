from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import widths
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB313", Level.WARNING)
def lost_in_half_precision(program: Program) -> Iterator[Report]:
    """Positions, a moving average or the only copy of the weights are rounded away by half precision.

    bfloat16 has 8 significant bits, and float16 has 11. Whatever is below the last of them is lost:

    - Positions past 256, or past 2048 in float16, share one value with their neighbours.
    - A moving average with a decay of 0.999 adds a thousandth of a difference, and so never moves.
    - A step of 1e-5 leaves a weight of 0.02 as it was. Most of the model does not learn, while the loss falls
      on the weights that are near zero. Rates up to 6e-5 are reported for bfloat16, and 3e-5 for float16.

    ## Example
    ```python
    model = nn.Linear(8, 1).to(torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for x, y in loader:
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        optimizer.step()
    ```

    ## Fix
    Keep the weights, the average and the positions in float32, and compute under `autocast`.
    ```python
    model = nn.Linear(8, 1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for x, y in loader:
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    When the launcher adds DeepSpeed or FSDP, which keep a copy in float32, or sequences are always short.
    Where the program asks for those itself, trains PEFT adapters, or has an optimizer that may round
    stochastically, nothing is reported.
    """
    for at, half, _ in widths.rounded_positions(program):
        harm = f"cannot tell them apart past {half.whole_numbers}, so neighbours get the same embedding"
        yield _report(program, at, half, "positions are counted", harm, "them")
    for at, half, _ in widths.rounded_averages(program):
        harm = "rounds its small updates away, so it stays near its first weights"
        yield _report(program, at, half, "the moving average is kept", harm, "it")
    for at, half, rate in widths.rounded_updates(program):
        harm = f"rounds most steps at a rate of {rate:g} away"
        yield _report(program, at, half, "the only copy of the weights is", harm, "the weights")


def _report(program: Program, at: Site, half: widths.Half, subject: str, harm: str, kept: str) -> Report:
    origin = "" if program.where(half.at) == program.where(at) else f" ({program.where(half.at)})"
    return Report(
        at,
        f"{subject} in {half.name}{origin}, which {harm}; keep {kept} in float32",
        [(half.at, f"{half.name} is asked for here")] if origin else [],
        cause=(half.at.node, subject),
    )
