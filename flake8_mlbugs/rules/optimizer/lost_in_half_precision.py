from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import widths
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB313", Level.WARNING, preview=True)
def lost_in_half_precision(program: Program) -> Iterator[Report]:
    """Positions, a moving average or the only copy of the weights are kept in a width that cannot hold them.

    bfloat16 has 8 significant bits, and float16 has 11. What is smaller than the last of them is rounded away:

    - Positions past 256, or past 2048 in float16, share one value with their neighbours, and so one embedding.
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
        yield Report(
            at,
            f"positions are counted in {half.name}{_origin(program, at, half)}, which has no value of its own for "
            f"each past {half.whole_numbers}, so neighbouring tokens get the same embedding; keep them in float32 "
            "until after sin and cos",
            [(half.at, f"{half.name} is asked for here")],
        )
    for at, half, _ in widths.rounded_averages(program):
        yield Report(
            at,
            f"the moving average is kept in {half.name}{_origin(program, at, half)}, which rounds its small updates "
            "away, so it stays near its first weights; keep it in float32",
            [(half.at, f"{half.name} is asked for here")],
            cause=half.at,
        )
    for at, half, rate in widths.rounded_updates(program):
        yield Report(
            at,
            f"the only copy of the weights is in {half.name}{_origin(program, at, half)}, which rounds most steps "
            f"at a rate of {rate:g} away; keep the weights in float32 and compute under autocast",
            [(half.at, f"{half.name} is asked for here")],
            cause=half.at,
        )


def _origin(program: Program, at: Site, half: widths.Half) -> str:
    return "" if program.where(half.at) == program.where(at) else f" ({program.where(half.at)})"
