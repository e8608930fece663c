from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import BatchDrawn
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.modes import (
    Usage,
    comes_from_held_out,
    is_held_out,
    loops_around_pass,
)
from flake8_mlbugs.queries.paths import Loop, Site, inside, is_epoch_loop, is_run_once, repeats
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import mentions, name_of, nodes_in
from flake8_mlbugs.queries.training import SETTING_EPOCH, is_managed, is_rebuilt_alike, shuffling_samplers
from flake8_mlbugs.queries.values import Value, ancestors
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB066", Level.WARNING, default_up_to=Extent.ELSEWHERE)
def sampler_without_set_epoch(program: Program) -> Iterator[Report]:
    """A shuffling `DistributedSampler` is used for several epochs with no `set_epoch`.

    Its order is drawn from its seed plus the epoch that it was last told. Left alone, every epoch has the
    same order, and each process sees the same share of the data for the whole run. The same holds for a
    sampler of your own that seeds its shuffle from what its `set_epoch` stores, and for either inside a batch
    sampler.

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
        epochs = next(filter(repeats, loops_around_pass(drawn)), None)
        for sampler in shuffling_samplers(drawn.loader) if epochs and not is_managed(drawn.loader) else ():
            usage = program.shared(Usage)
            assert epochs and sampler.origin
            if sampler.born > epochs.born and not is_rebuilt_alike(sampler, epochs):
                continue
            if is_run_once(epochs) or _is_shuffled_anew(sampler.origin.first, epochs):
                continue
            is_trained_on = usage.trains_in(loops[0]) or drawn.loader in usage.training_loaders
            if is_held_out(drawn.loader) and not usage.trains_in(loops[0]):
                continue
            if not is_trained_on and not (
                is_epoch_loop(epochs) and False in (comes_from_held_out(drawn.loader), is_held_out(sampler))
            ):
                continue
            if _is_told_in_another_run(program, sampler.origin, epochs):
                continue
            settings = (each for each in drawn.at.guards if each.is_setting and each.born < epochs.born)
            interval = inside(epochs, drawn.at.under((*sampler.origin.guards, *settings)))
            if all(
                program.never(SETTING_EPOCH, of=each, between=interval) for each in (sampler, drawn.loader)
            ):
                name = name_of(sampler, "sampler")
                kind = sampler.origin.name.rpartition(".")[2]
                yield Report(
                    sampler.origin,
                    f"this {kind} is never told the epoch in the loop at "
                    f"{program.where(epochs.at)}, so every epoch has the same order; call "
                    f"{name}.set_epoch(epoch) at the start of each",
                    [(epochs.at, "the loop over epochs"), (drawn.at, "the loader is read here")],
                )


def _is_told_in_another_run(program: Program, made: Site, epochs: Loop) -> bool:
    """This run's settings skip the loop's `set_epoch`, and may skip the sampler under another test too."""
    node = epochs.at.node
    return (
        not set(made.guards) <= set(epochs.at.guards)
        and any(getattr(each, "attr", None) == "set_epoch" for each in nodes_in([node]))
        and not mentions(node, "hasattr", "isinstance")
        and not program.calls_in(epochs, ops.SET_EPOCH)
    )


def _is_shuffled_anew(dataset: Value, epochs: Loop) -> bool:
    made = (each.origin for each in ancestors(dataset) if each.origin)
    seeds = (each.inputs[1:] for each in made if each.name == "shuffle" and each.inside(epochs))
    return any(
        not given or any(one is epochs.item for each in given for one in ancestors(each)) for given in seeds
    )
