from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import ReadByWorkers
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import processes
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB405", Level.WARNING, default_up_to=Extent.FUNCTION)
def workers_repeat_each_other(program: Program) -> Iterator[Report]:
    """The workers of a loader yield the same items, or draw the same random numbers.

    Each worker gets a copy of the data set. An `IterableDataset` that does not ask `get_worker_info()` is
    read in full by every worker, so each item comes once for each of them. A generator that the data set
    made in its constructor is copied with its state, seeded or not: all workers draw the same augmentations,
    and unless they are persistent they draw them again in every epoch.

    ## Example
    ```python
    class Lines(torch.utils.data.IterableDataset):
        def __iter__(self):
            yield from open("corpus.txt")


    loader = DataLoader(Lines(), batch_size=32, num_workers=4)
    ```

    ## Fix
    ```python
    import itertools


    class Lines(torch.utils.data.IterableDataset):
        def __iter__(self):
            worker = torch.utils.data.get_worker_info()
            first, stride = (worker.id, worker.num_workers) if worker else (0, 1)
            yield from itertools.islice(open("corpus.txt"), first, None, stride)


    loader = DataLoader(Lines(), batch_size=32, num_workers=4)
    ```

    ## When to ignore
    When every worker is meant to see all of it. Nothing is reported if the project ships the number of
    workers as 0 or 1, or if a stream passes on another library's, which may split itself. The global
    generators of `torch`, `random` and, from PyTorch 1.9 on, `numpy.random` get another seed in each worker.
    """
    for reading in program.events(ReadByWorkers):
        dataset = reading.dataset
        name = dataset.cls.names[0] if dataset.cls else name_of(dataset, "the data set")
        if drawn := processes.copied_draw(program, reading):
            draw, generator = drawn
            made = generator.origin or draw
            problem = (
                f"each worker gets a copy of the generator from {program.where(made)}, "
                f"so they all draw the same numbers for {name}; draw from a global generator, or "
                "make one in each worker from get_worker_info().seed"
            )
            trail: list[tuple[Site, str]] = [
                (made, "made before the workers are"),
                (draw, "drawn from in each worker"),
            ]
        elif processes.replays_its_source(program, reading):
            problem = (
                f"each worker goes through all of {name}, so every item comes once for each worker; share "
                "the items out in __iter__ by get_worker_info(), or use at most one worker"
            )
            trail = (
                [(reading.run.function.at, "does not ask which worker runs it")]
                if reading.run.function
                else []
            )
        else:
            continue
        if processes.has_several_workers(program, reading) and processes.never_told_apart(program, reading):
            yield Report(reading.at, problem, trail, cause=dataset.cls)
