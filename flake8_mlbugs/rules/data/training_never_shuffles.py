from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import BatchDrawn, LoaderBuilt, LoaderGiven, Step
from flake8_mlbugs.findings import Fix, Level
from flake8_mlbugs.queries.fixes import shuffle
from flake8_mlbugs.queries.modes import (
    FixedOrder,
    Usage,
    keeps_its_order,
    side_of_loader,
    sorted_by_class,
    unshuffled_fits,
    unshuffled_slices,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.rules.base import Report, rule


def _loaders(program: Program) -> Iterator[tuple[LoaderBuilt, bool]]:
    """Those that keep their order and serve training, each with whether more than a name says so."""
    for built in filter(keeps_its_order, program.events(LoaderBuilt)):
        drawn = any(built.loader in each.loader.options() for each in program.events(BatchDrawn))
        if built.loader in program.shared(Usage).training_loaders:
            if not _only_attacks(program, built):
                yield built, True
        elif not drawn and side_of_loader(built) is False:
            yield (
                built,
                any(
                    each.loader is built.loader and not each.held_out_as
                    for each in program.events(LoaderGiven)
                ),
            )


def _only_attacks(program: Program, built: LoaderBuilt) -> bool:
    """No pass steps an optimizer: the gradients are for adversarial examples or saliency maps."""
    draws = [each.at for each in program.events(BatchDrawn) if built.loader in each.loader.options()]
    passes = [loop for each in draws for loop in each.loops[:1]]
    return bool(passes) and not any(program.events(Step, loop) for loop in passes)


def _order_of(built: LoaderBuilt) -> FixedOrder:
    repair = "pass shuffle=True" if built.at.const("sampler") is None else "use a sampler that shuffles"
    return FixedOrder(built.at, name_of(built.loader, "this loader"), repair, built.at.first)


def _orders(program: Program, *, only_seen: bool) -> Iterator[tuple[FixedOrder, Fix | None]]:
    for built, is_seen in _loaders(program):
        if is_seen or not only_seen:
            is_one_batch = (built.at["batch_size"] or built.at.first).op == ops.LEN
            if not is_one_batch:
                yield _order_of(built), shuffle(built.at) if built.at.const("sampler") is None else None
    for order in (*unshuffled_fits(program), *unshuffled_slices(program)):
        yield order, None


def _in_any_order(program: Program) -> Iterator[Report]:
    for (at, subject, repair, _), fix in _orders(program, only_seen=False):
        harm = "every epoch has the same batches in the same order"
        yield Report(at, f"{subject} serves training but never shuffles, so {harm}; {repair}", fix=fix)


@rule("MLB067", Level.WARNING, opt_in_forms=_in_any_order)
def training_never_shuffles(program: Program) -> Iterator[Report]:
    """Training data is never shuffled.

    `DataLoader` and `tf.data` keep the order of their rows unless told otherwise. Every epoch then has the
    same batches. If the rows are sorted by class, each batch holds one class, and the model ends every epoch
    leaning to the last.

    By default, the rule reports rows that are known to be sorted by class: folders of classes, labels that
    are joined class by class, a table sorted by its label, and the Iris, Wine, IMDB and Rotten Tomatoes data
    sets. Select `MLB067` to see any loader, Keras fit or hand-written loop over slices that never shuffles.

    ## Example
    ```python
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    for x, y in DataLoader(ImageFolder("train", transform), batch_size=64):
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    for x, y in DataLoader(ImageFolder("train", transform), batch_size=64, shuffle=True):
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        optimizer.step()
    ```

    ## When to ignore
    When the order matters, as for a stateful sequence model, or the data set shuffles itself. Loaders with a
    random sampler, and iterable data sets, are not reported.
    """
    for (at, subject, repair, data), fix in _orders(program, only_seen=True):
        if cause := sorted_by_class(program, data, at):
            harm = "its rows are sorted by class, so nearly every batch holds one class"
            trail = [] if cause.node is at.node else [(cause, "the rows come class by class from here")]
            yield Report(
                at, f"{subject} serves training but never shuffles, and {harm}; {repair}", trail, fix
            )
