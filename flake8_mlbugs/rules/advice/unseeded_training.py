from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import HOST_DRAWS, SeedSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import speaks_of
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.training import first_run, never_seeded
from flake8_mlbugs.rules.base import Report, rule

NO_SEED = "this training sets no seed"
_SEED_CALLS = {
    "torch": "torch.manual_seed(seed)",
    "keras": "keras.utils.set_random_seed(seed)",
    "trainer": "seed_everything(seed)",
    "numpy": "numpy.random.seed(seed)",
    "random": "random.seed(seed)",
}


@rule("MLB820", Level.OPT_IN)
def unseeded_training(program: Program) -> Iterator[Report]:
    """A training script sets no seed, or leaves a generator that it uses unseeded.

    Initial weights, shuffling and dropout then differ between runs, so a result cannot be repeated, and a
    change cannot be told from noise. PyTorch, NumPy and Python each have their own generator.

    ## Example
    ```python
    model = nn.Linear(20, 3)
    optimizer = torch.optim.Adam(model.parameters())
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    torch.manual_seed(0)
    model = nn.Linear(20, 3)
    optimizer = torch.optim.Adam(model.parameters())
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    When runs are meant to differ. Then draw a seed and log it.
    """
    run = first_run(program, *_SEED_CALLS)
    # Hugging Face's Trainer seeds everything by itself.
    if not run or (run.library == "trainer" and speaks_of(program, "training arguments|transformers")):
        return
    if never_seeded(program, run.source):
        # A `manual_seed` that set no global seed belongs to one `torch.Generator`.
        if not speaks_of(program, r"(?m)^(?!manual seed$).*seed|determinis"):
            yield Report(
                run.at,
                f"{NO_SEED}, so no two runs give the same model; call {_SEED_CALLS[run.library]} first",
            )
        return
    first = next((each.at for each in program.events(SeedSet)), run.at)
    uses: dict[str, Site] = {} if run.library == "trainer" else {run.library: run.at}
    for draw in program.calls(*HOST_DRAWS):
        if draw.entry is run.source.entry or draw.entry.function is None:
            uses.setdefault(draw.name.partition(".")[0], draw)
    missing = {name: at for name, at in uses.items() if never_seeded(program, at, name)}
    if missing and (at := in_checked_file(program, first)):
        places = ", ".join(f"{name} at {program.where(use)}" for name, use in missing.items())
        yield Report(
            at,
            f"some generators are used and never seeded ({places}), so runs still differ; also call "
            f"{' and '.join(_SEED_CALLS[name] for name in missing)}",
            [(use, f"this draws from the generator of {name}") for name, use in missing.items()],
        )
