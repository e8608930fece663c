"""The stages of `tf.data` pipelines: what feeds what, what is random, and what splits the elements."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, product

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS
from flake8_mlbugs.core.values.kinds import constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LayerCalled, traces_at
from flake8_mlbugs.domain.keras_models import RANDOM
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program

_LOADERS = tuple(Op(f"dataset_{kind}_dataset_from_directory") for kind in ("image", "text", "audio"))
_PREVIEW = 10
"""A `take` of up to this many elements is mostly a look at the data."""


def upstream(stage: Call, stop: Op | None = None) -> list[Call]:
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


def reshuffles(stage: Call) -> bool:
    if stage.op == ops.DATASET_SHUFFLE:
        return stage.const("reshuffle_each_iteration") in (None, True)
    return stage.op in (ops.DATASET_LIST_FILES, *_LOADERS) and stage.const("shuffle") in (None, True)


def positional_splits(program: Program) -> Iterator[tuple[str, Call, Call]]:
    """Pairs of stages that share out elements by their position."""
    for take, skip in product(program.calls(ops.DATASET_TAKE), program.calls(ops.DATASET_SKIP)):
        if _are_two_sides(take, skip):
            yield "take/skip", take, skip
    for one, other in combinations(program.calls(ops.DATASET_SHARD, ops.DATASET_FILTER), 2):
        if one.op == other.op and one.first is other.first and compatible(one.guards, other.guards):
            if one.op == ops.DATASET_SHARD or one.first.op == ops.DATASET_ENUMERATE:
                yield one.name, one, other


def _are_two_sides(take: Call, skip: Call) -> bool:
    if not compatible(take.guards, skip.guards) or skip in upstream(take) or take in upstream(skip):
        return False
    count = constant(take["count"])
    if isinstance(count, int) and count <= _PREVIEW:
        return count == constant(skip["count"])
    return True


def random_draw_in(program: Program, mapping: Call) -> Site | None:
    draws: list[Site] = [*program.calls(ops.TENSORFLOW_RANDOM)]
    draws += [
        each.at
        for called in program.events(LayerCalled)
        for each in (called, *called.inner)
        if RANDOM in each.layer.types and constant(each.training, False) is not False
    ]
    return next((each for each in draws if any(trace.made is mapping for trace in traces_at(each))), None)
