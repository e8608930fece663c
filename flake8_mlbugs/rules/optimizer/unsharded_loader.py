from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import anywhere, compatible, iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import HANDING_ON, HeldGradients, is_managed
from flake8_mlbugs.queries.values import (
    Argument,
    Call,
    Choice,
    Const,
    Object,
    Value,
    ancestors,
    contents_of,
    inputs_of,
)
from flake8_mlbugs.rules.base import Extent, Report, rule

_DISTRIBUTED = (
    Op("torch.nn.parallel.DistributedDataParallel"),
    Op("torch.distributed.fsdp.FullyShardedDataParallel"),
)
_LOCAL_SAMPLERS = ("torch.utils.data.RandomSampler", "torch.utils.data.SequentialSampler")
_RANK = frozenset({"rank", "world", "shard", "shards", "partition", "replica", "replicas"})


@rule("MLB072", Level.WARNING, default_up_to=Extent.ELSEWHERE)
def unsharded_loader(program: Program) -> Iterator[Report]:
    """A distributed model is trained from a loader that gives every process the whole dataset.

    `DistributedDataParallel` averages gradients; it does not split the data. With no `DistributedSampler`
    each epoch costs every process the whole dataset, and with one seed they all compute the same gradients.
    The sampler shuffles by itself, and `DataLoader` refuses it beside `shuffle=True`.

    ## Example
    ```python
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 1))
    dataset = torch.utils.data.TensorDataset(torch.load("x.pt"), torch.load("y.pt"))
    loader = DataLoader(dataset, batch_size=32, shuffle=True)
    for x, y in loader:
        criterion(model(x), y).backward()
    ```

    ## Fix
    ```python
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 1))
    dataset = torch.utils.data.TensorDataset(torch.load("x.pt"), torch.load("y.pt"))
    loader = DataLoader(dataset, batch_size=32, sampler=torch.utils.data.DistributedSampler(dataset))
    for x, y in loader:
        criterion(model(x), y).backward()
    ```

    ## When to ignore
    When each process reads its own files. Iterable datasets, data or seeds that depend on the rank, and
    loaders that a framework has prepared are not reported.
    """
    for wrapping in program.calls(*_DISTRIBUTED):
        gradients = program.shared(HeldGradients)
        for backward in gradients.backwards:
            if backward.at.born < wrapping.born or not compatible(backward.at.guards, wrapping.guards):
                continue
            sources = filter(None, map(iterated, backward.at.loops))
            source = next((each for each in sources if roles.LOADER in each.types), None)
            loaders = _possible(source, wrapping) if source else []
            if (
                loaders
                and all(_is_whole(program, each, wrapping) for each in loaders)
                and (made := loaders[0].origin)
                and (model := wrapping.result)
                and any(gradients.related(model, each.module) for each in gradients.trained(backward))
            ):
                yield Report(
                    made,
                    f"{name_of(loaders[0], 'this loader')} gives every process of the distributed model "
                    f"({program.where(wrapping)}) the whole dataset, so they repeat each other's work; "
                    f"{_advice(loaders[0])}, and call its set_epoch in each epoch",
                    [(wrapping, "the model is distributed here"), (backward.at, "and trained here")],
                )


def _advice(loader: Value) -> str:
    """`DataLoader` raises if it is given both a sampler and `shuffle=True`."""
    made, sampler = loader.arguments, "sampler=DistributedSampler(dataset)"
    if made and made.const("shuffle") not in (None, False):
        return f"replace shuffle with {sampler}, which shuffles"
    return f"pass {sampler}"


def _possible(loader: Value, wrapping: Call) -> list[Value]:
    alternatives = loader.alternatives if isinstance(loader, Choice) else (((), loader),)
    return [each for guards, each in alternatives if compatible(guards, wrapping.guards)]


def _is_whole(program: Program, loader: Value, wrapping: Call) -> bool:
    made = loader.arguments if isinstance(loader, Object) and not loader.cls else None
    if made is None or is_managed(loader) or made.const("batch_sampler") is not None:
        return False
    sampler, dataset = made["sampler"], made.first
    if (
        sampler
        and not isinstance(sampler, Const)
        and not any(each in _LOCAL_SAMPLERS for each in sampler.types)
    ):
        return False
    indexed = made.const("shuffle") is True or (isinstance(dataset, Object) and not dataset.is_duck)
    if not indexed or "torch.utils.data.IterableDataset" in dataset.types:
        return False
    sources = list(ancestors(dataset, _made_from))
    # A dataset that comes from unseen code may be one shard already.
    if not all(
        isinstance(each, (Object, Argument)) or each.op in (ops.GETITEM, ops.UNPACK)
        for each in dataset.options()
    ):
        return False
    seeds = [
        each
        for call in program.all_calls()
        if call.op == Op("torch.manual_seed") or (call.unseen and "seed" in hints.words(call.name))
        for value in call.inputs
        for each in ancestors(value)
    ]
    if any(map(_is_rank, [*sources, *seeds])) or (
        any(each.op == ops.RANDOM for each in sources) and not seeds
    ):
        return False
    interval = anywhere(wrapping, with_caller=False)
    return all(program.never(HANDING_ON, of=each, between=interval) for each in (dataset, loader))


def _made_from(value: Value) -> Iterable[Value]:
    held = contents_of(value) if isinstance(value, Object) and value.cls else ()
    # `download=rank == 0` picks no rows.
    return () if value.op == ops.EQ else [*held, *inputs_of(value)]


def _is_rank(value: Value) -> bool:
    name = value.origin.name if value.origin else ""
    return hints.named(value, _RANK) or name.endswith(("get_rank", "get_world_size"))
