from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import speaks_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import training_loaders
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB801", Level.OPT_IN)
def slow_data_loader(program: Program) -> Iterator[Report]:
    """A training `DataLoader` has no workers, or does not pin memory for CUDA.

    With no workers each batch is read and transformed in the training process, so the GPU waits for it.
    Pinned memory makes the copy to the GPU faster, and lets it overlap with computing.

    ## Example
    ```python
    loader = DataLoader(dataset, batch_size=64, shuffle=True)
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    loader = DataLoader(dataset, batch_size=64, shuffle=True, num_workers=4, pin_memory=True)
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    When the data are tensors that already sit in memory or on the GPU. On Windows and macOS, workers need
    an `if __name__ == "__main__":` guard.
    """
    for built in program.shared(training_loaders):
        faults = []
        if built.at.const("num_workers", 0) == 0:
            faults.append(("loads its batches in the training process", "num_workers=4"))
        if built.at.const("pin_memory", False) is False and speaks_of(program, r"\bcuda\b"):
            faults.append(("does not pin memory for CUDA", "pin_memory=True"))
        if faults:
            causes, fixes = zip(*faults, strict=True)
            yield Report(
                built.at,
                f"{name_of(built.loader, 'the training loader')} {' and '.join(causes)}, so training waits "
                f"for data; pass {', '.join(fixes)}",
            )
