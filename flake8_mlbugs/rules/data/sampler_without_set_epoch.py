from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import EPOCH_SEEDED, BatchDrawn, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.modes import Usage
from flake8_mlbugs.queries.paths import Loop, repeats
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import is_managed
from flake8_mlbugs.queries.values import UNKNOWN, Choice, Const, Object, Value, ancestors
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB066", Level.WARNING)
def sampler_without_set_epoch(program: Program) -> Iterator[Report]:
    """A shuffling `DistributedSampler` is used for several epochs with no `set_epoch`.

    Its order is drawn from its seed plus the epoch that it was last told. Left alone, every epoch has the
    same order, and each process sees the same share of the data for the whole run.

    ## Example
    ```python
    from torch.utils.data import DataLoader, DistributedSampler

    sampler = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=32, sampler=sampler)
    for epoch in range(10):
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
    ```

    ## Fix
    ```python
    from torch.utils.data import DataLoader, DistributedSampler

    sampler = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=32, sampler=sampler)
    for epoch in range(10):
        sampler.set_epoch(epoch)
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
    ```

    ## When to ignore
    When the data set reorders itself between epochs. Evaluation loaders, and loaders that a framework has
    prepared, are not reported.
    """
    for drawn in program.events(BatchDrawn):
        loops = drawn.at.loops
        # A generator that starts over for ever has no loop of its own over the batches.
        outer = loops if isinstance(drawn.at.node, ast.YieldFrom) else loops[1:]
        epochs = next(filter(repeats, outer), None)
        for sampler in _shuffling_samplers(drawn.loader) if epochs else ():
            usage = program.shared(Usage)
            if not epochs or not (usage.trains_in(loops[0]) or drawn.loader in usage.training_loaders):
                continue
            assert sampler.origin and sampler.arguments
            if sampler.born > epochs.born and sampler.arguments.const("seed") is UNKNOWN:
                continue
            if is_managed(drawn.loader) or _may_be_told(program, sampler, drawn.loader, epochs):
                continue
            name = name_of(sampler, "sampler")
            yield Report(
                sampler.origin,
                f"this DistributedSampler is never told the epoch in the loop at {program.where(epochs.at)}, "
                f"so every epoch has the same order; call {name}.set_epoch(epoch) at the start of each",
                [(epochs.at, "the loop over epochs"), (drawn.at, "the loader is read here")],
            )


def _shuffling_samplers(loader: Value) -> list[Object]:
    def samplers_of(value: Value) -> Iterable[Value]:
        made = value.arguments if isinstance(value, Object) and EPOCH_SEEDED not in value.types else None
        if made is None:
            return value.options() if isinstance(value, Choice) else ()
        return [each for name in ("sampler", "batch_sampler") if (each := made[name])]

    return [
        each
        for each in ancestors(loader, samplers_of)
        if isinstance(each, Object)
        and EPOCH_SEEDED in each.types
        and not each.cls
        and each.arguments
        and each.arguments.const("shuffle", True) is True
    ]


def _may_be_told(program: Program, sampler: Object, loader: Value, epochs: Loop) -> bool:
    for call in program.calls(ops.SET_EPOCH):
        if sampler in call.first.options():
            if call.inside(epochs) and not isinstance(call["epoch"], Const):
                return True
        elif not all(isinstance(each, (Object, Const)) for each in call.first.options()):
            return True
    return "epoch" in sampler.vars or any(
        each.at.inside(epochs) and (each.reaches(sampler) or each.reaches(loader)) and _may_tell(each)
        for each in program.events(Unseen)
    )


def _may_tell(escape: Unseen) -> bool:
    """Code that is run on every batch is no place to set the epoch."""
    return len(escape.at.loops) < 2
