from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward, SeedSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import anywhere, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import processes
from flake8_mlbugs.queries.values import Call, ancestors, inputs_of, split
from flake8_mlbugs.rules.base import Report, rule

_OTHER_DRAWS = frozenset(split("torch.{normal,bernoulli,multinomial,randperm} normal_ uniform_ bernoulli_"))


@rule("MLB406", Level.OPT_IN)
def one_seed_on_every_rank(program: Program) -> Iterator[Report]:
    """Every process has the same seed, and the training loop draws noise.

    The processes then draw the same noise, time steps or masks for their different batches. An update on N
    processes has no more of them than an update on one, which slows diffusion models and GANs. The wrapper
    copies the first process's weights to the others, so they need no common seed.

    ## Example
    ```python
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 8))
    for x in loader:
        noise = torch.randn_like(x)
        F.mse_loss(model(x + noise), noise).backward()
    ```

    ## Fix
    With Accelerate, pass `device_specific=True` to `set_seed`.
    ```python
    torch.manual_seed(0 + torch.distributed.get_rank())
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 8))
    for x in loader:
        noise = torch.randn_like(x)
        F.mse_loss(model(x + noise), noise).backward()
    ```

    ## When to ignore
    When the processes must agree on what they draw, as under tensor parallelism. If they need one seed to
    split the data alike, seed them apart after that.
    """
    seeds = [each for each in program.events(SeedSet) if processes.seeds_torch(each)]
    for sharing in processes.distributions(program)[:1] if seeds else ():
        for backward in program.events(Backward):
            at = backward.at
            earlier = [
                each for each in seeds if each.at.born < at.born and compatible(each.at.guards, at.guards)
            ]
            if not earlier or not at.loops or not compatible(sharing.guards, at.guards):
                continue
            between = anywhere(at, with_caller=False)
            if (draw := _noise_in(backward)) and program.never(
                processes.SEEDING_APART, of=backward.loss, between=between
            ):
                seeding = earlier[-1].at
                yield Report(
                    seeding,
                    f"every process gets this seed, so they all draw the same noise ({program.where(draw)}) "
                    "for their batches; add the rank to the seed",
                    [(sharing, "the training is distributed here"), (draw, "the same on every process")],
                    cause=sharing,
                )


def _noise_in(backward: Backward) -> Call | None:
    """The first draw in the loop that the loss comes from. What a data set draws is its workers' matter."""
    loop = backward.at.loops[0]
    sources = ancestors(backward.loss, lambda each: () if each.op == ops.BATCH else inputs_of(each))
    draws = [each.origin for each in sources if each.origin and _is_drawn(each.origin)]
    own = [each for each in draws if each.inside(loop) and "generator" not in each.keywords]
    return min(own, key=lambda each: each.born, default=None)


def _is_drawn(call: Call) -> bool:
    return call.op in (ops.RANDOM, ops.RANDOM_LIKE) or call.name in _OTHER_DRAWS
