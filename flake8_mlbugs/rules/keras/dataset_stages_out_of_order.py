from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import at_method
from flake8_mlbugs.queries.training import positional_splits, random_draw_in, reshuffles, upstream
from flake8_mlbugs.queries.values import Call
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB206", Level.ERROR)
def dataset_stages_out_of_order(program: Program) -> Iterator[Report]:
    """A `tf.data` pipeline is split after a shuffle, or cached after a shuffle or augmentation.

    `shuffle` draws a new order on every pass, also with a seed. The two sides of a later `take` and `skip`
    therefore swap elements, and the model trains on its validation data. `list_files` and Keras's
    `*_dataset_from_directory` shuffle in the same way by default.

    `cache` replays the first pass. A shuffle or a random augmentation before it happens once, and every
    epoch sees the same order and the same images.

    ## Example
    ```python
    import tensorflow as tf

    rows = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(1000, seed=0)
    train, validation = rows.take(800), rows.skip(800)
    ```

    ## Fix
    ```python
    import tensorflow as tf

    rows = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(1000, seed=0, reshuffle_each_iteration=False)
    train, validation = rows.take(800), rows.skip(800)
    ```

    ## When to ignore
    When a cache is meant to fix one random draw. One that is followed by a split or another shuffle, or that
    holds validation data, is not reported.
    """
    yield from _splits_after_shuffle(program)
    for cache in program.calls(ops.DATASET_CACHE):
        if not cache.result or not hints.named(cache.result, hints.EVALUATION):
            yield from _cached_randomness(program, cache)


def _splits_after_shuffle(program: Program) -> Iterator[Report]:
    for label, one, other in positional_splits(program):
        shuffle = next(filter(reshuffles, upstream(other, ops.DATASET_CACHE)), None)
        if shuffle and shuffle in upstream(one, ops.DATASET_CACHE):
            cure = "reshuffle_each_iteration=False" if shuffle.is_method else "shuffle=False"
            yield Report(
                at_method(shuffle),
                f"{shuffle.name.rpartition('.')[2]} reorders the data on every pass, so the sides of the "
                f"{label} split ({program.where(other)}) overlap; split first, or pass {cure}",
                [(at_method(one), "one side"), (at_method(other), "the other side")],
                cause=shuffle.born,
            )


def _cached_randomness(program: Program, cache: Call) -> Iterator[Report]:
    stages = upstream(cache, ops.DATASET_REPEAT)
    later = [
        each
        for each in program.calls(
            ops.DATASET_SHUFFLE, ops.DATASET_SKIP, ops.DATASET_BATCH, ops.DATASET_PREFETCH
        )
        if each.born > cache.born and cache in upstream(each)
    ]
    if any(each.result and hints.named(each.result, hints.EVALUATION) for each in later):
        return
    on_purpose = any(each.op in (ops.DATASET_SHUFFLE, ops.DATASET_SKIP) for each in later)
    for stage in stages:
        if stage.op == ops.DATASET_MAP and (draw := random_draw_in(program, stage)):
            harm, evidence = "augmentation", [(draw, "the random draw")]
        elif stage.op == ops.DATASET_SHUFFLE and reshuffles(stage) and not on_purpose:
            if any(each.op in (ops.DATASET_TAKE, ops.DATASET_SKIP) for each in stages[: stages.index(stage)]):
                continue
            harm, evidence = "order", []
        else:
            continue
        step = stage.name.rpartition(".")[2]
        yield Report(
            at_method(cache),
            f"cache() comes after the random {step} ({program.where(at_method(stage))}), so every epoch "
            f"repeats the first one's {harm}; cache first",
            [(at_method(stage), f"the {step}"), *evidence],
            cause=cache,
        )
