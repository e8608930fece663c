from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations, product

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LayerCalled, traces_at
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import RANDOM
from flake8_mlbugs.queries.values import JOINS, Call, constant
from flake8_mlbugs.rules.base import Report, rule

_LOADERS = tuple(Op(f"dataset_{kind}_dataset_from_directory") for kind in ("image", "text", "audio"))
_PREVIEW = 10
"""A `take` of up to this many elements is mostly a look at the data."""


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


def _upstream(stage: Call, stop: Op) -> list[Call]:
    """The stages that feed this one, nearest first, on any branch that can lead here, up to a `stop`."""
    found, values = [], [stage.first]
    for value in values:
        made = value.origin
        if made and made.op in JOINS:
            values += [each for each in made.args if each not in values]
        elif made and made.op.startswith("dataset_") and made.op != stop and made not in found:
            if compatible(made.guards, stage.guards):
                found.append(made)
                values += made.args[:1] if made.is_method else ()
    return found


def _reshuffles(stage: Call) -> bool:
    if stage.op == ops.DATASET_SHUFFLE:
        return stage.const("reshuffle_each_iteration") in (None, True)
    return stage.op in (ops.DATASET_LIST_FILES, *_LOADERS) and stage.const("shuffle") in (None, True)


def _splits_after_shuffle(program: Program) -> Iterator[Report]:
    for label, one, other in _splits(program):
        shuffle = next(filter(_reshuffles, _upstream(other, ops.DATASET_CACHE)), None)
        if shuffle and shuffle in _upstream(one, ops.DATASET_CACHE):
            cure = "reshuffle_each_iteration=False" if shuffle.is_method else "shuffle=False"
            yield Report(
                _at_method(shuffle),
                f"{shuffle.name.rpartition('.')[2]} reorders the data on every pass, so the sides of the "
                f"{label} split ({program.where(other)}) overlap; split first, or pass {cure}",
                [(_at_method(one), "one side"), (_at_method(other), "the other side")],
                cause=shuffle.born,
            )


def _splits(program: Program) -> Iterator[tuple[str, Call, Call]]:
    """Pairs of stages that share out elements by their position."""
    for take, skip in product(program.calls(ops.DATASET_TAKE), program.calls(ops.DATASET_SKIP)):
        if _are_two_sides(take, skip):
            yield "take/skip", take, skip
    for one, other in combinations(program.calls(ops.DATASET_SHARD, ops.DATASET_FILTER), 2):
        if one.op == other.op and one.first is other.first and compatible(one.guards, other.guards):
            if one.op == ops.DATASET_SHARD or one.first.op == ops.DATASET_ENUMERATE:
                yield one.name, one, other


def _are_two_sides(take: Call, skip: Call) -> bool:
    if (
        not compatible(take.guards, skip.guards)
        or skip in _upstream(take, ops.UNNAMED)
        or take in _upstream(skip, ops.UNNAMED)
    ):
        return False
    count = constant(take["count"])
    if isinstance(count, int) and count <= _PREVIEW:
        return count == constant(skip["count"])
    return True


def _cached_randomness(program: Program, cache: Call) -> Iterator[Report]:
    stages = _upstream(cache, ops.DATASET_REPEAT)
    later = [
        each
        for each in program.calls(
            ops.DATASET_SHUFFLE, ops.DATASET_SKIP, ops.DATASET_BATCH, ops.DATASET_PREFETCH
        )
        if each.born > cache.born and cache in _upstream(each, ops.UNNAMED)
    ]
    if any(each.result and hints.named(each.result, hints.EVALUATION) for each in later):
        return
    on_purpose = any(each.op in (ops.DATASET_SHUFFLE, ops.DATASET_SKIP) for each in later)
    for stage in stages:
        if stage.op == ops.DATASET_MAP and (draw := _random_draw(program, stage)):
            harm, evidence = "augmentation", [(draw, "the random draw")]
        elif stage.op == ops.DATASET_SHUFFLE and _reshuffles(stage) and not on_purpose:
            if any(each.op in (ops.DATASET_TAKE, ops.DATASET_SKIP) for each in stages[: stages.index(stage)]):
                continue
            harm, evidence = "order", []
        else:
            continue
        step = stage.name.rpartition(".")[2]
        yield Report(
            _at_method(cache),
            f"cache() comes after the random {step} ({program.where(_at_method(stage))}), so every epoch "
            f"repeats the first one's {harm}; cache first",
            [(_at_method(stage), f"the {step}"), *evidence],
            cause=cache,
        )


def _random_draw(program: Program, mapping: Call) -> Site | None:
    draws: list[Site] = [*program.calls(ops.TENSORFLOW_RANDOM)]
    draws += [
        each.at
        for called in program.events(LayerCalled)
        for each in (called, *called.inner)
        if RANDOM in each.layer.types and constant(each.training, False) is not False
    ]
    return next((each for each in draws if any(trace.made is mapping for trace in traces_at(each))), None)


def _at_method(stage: Call) -> Site:
    """In a chain of calls over several lines, the method's own name."""
    func = getattr(stage.node, "func", None)
    if not isinstance(func, ast.Attribute) or func.end_lineno is None or func.end_lineno == func.lineno:
        return stage
    end, row = func.end_col_offset or 0, func.end_lineno
    return stage.on(
        ast.Name(func.attr, lineno=row, end_lineno=row, col_offset=end - len(func.attr), end_col_offset=end)
    )
