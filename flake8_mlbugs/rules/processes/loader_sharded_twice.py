from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Prepared
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import each_has_its_own_setting
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import processes
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB402", Level.ERROR)
def loader_sharded_twice(program: Program) -> Iterator[Report]:
    """A loader that has a `DistributedSampler` is sharded again by Accelerate's `prepare`.

    The sampler gives each of N processes one Nth of the rows, and `prepare` keeps every Nth batch of those.
    An epoch then covers one Nth of the data, and a score comes from one Nth of the test set.

    ## Example
    ```python
    from accelerate import Accelerator

    accelerator = Accelerator()
    loader = DataLoader(dataset, batch_size=32, sampler=torch.utils.data.DistributedSampler(dataset))
    model, loader = accelerator.prepare(model, loader)
    ```

    ## Fix
    Drop the sampler, or keep the loader out of `prepare`.
    ```python
    from accelerate import Accelerator

    accelerator = Accelerator()
    loader = DataLoader(dataset, batch_size=32, shuffle=True)
    model, loader = accelerator.prepare(model, loader)
    ```

    ## When to ignore
    When the sampler's `num_replicas` is 1 at run time. Fabric and Lightning keep a `DistributedSampler` and
    shard no further, and are not reported.
    """
    for prepared in program.events(Prepared):
        at = prepared.at
        sampler = processes.sharding_sampler(prepared.value, at.guards) if prepared.by_accelerate else None
        if sampler and (made := sampler.origin) and not each_has_its_own_setting(made, at):
            yield Report(
                at,
                f"{name_of(prepared.value, 'the loader')} is already sharded by its sampler "
                f"({program.where(made)}) and prepare shards it again, so N processes together see one Nth "
                "of the data; drop the sampler, or keep the loader out of prepare",
                [(made, "gives each process its own rows")],
            )
