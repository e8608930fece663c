from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossComputed, RowsSplit
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Trace, Tracer, pairs, prediction_behind, without_reshaping
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import Call, Value
from flake8_mlbugs.rules.base import Report, rule

_FEATURES = frozenset({"x", "features", "images", "inputs", "data", "texts"})
_LABELS = hints.LABELS | {"y"}
_SEEDING = (
    Op("numpy.random.seed"),
    Op("numpy.random.set_state"),
    Op("random.seed"),
    Op("random.setstate"),
    Op(".set_state"),
    Op(".seed"),
)


@rule("MLB065", Level.ERROR)
def shuffled_apart(program: Program) -> Iterator[Report]:
    """Features and labels are shuffled separately.

    Each shuffle draws its own order, so the rows no longer line up with their labels. Training runs, and
    the model learns nothing. One permutation for both, or the same seed set before each, is not reported.

    ## Example
    ```python
    import numpy as np
    from sklearn.linear_model import Ridge

    np.random.shuffle(X)
    np.random.shuffle(y)
    model = Ridge().fit(X, y)
    ```

    ## Fix
    ```python
    import numpy as np
    from sklearn.linear_model import Ridge

    order = np.random.permutation(len(X))
    X, y = X[order], y[order]
    model = Ridge().fit(X, y)
    ```

    ## When to ignore
    In a permutation test, which breaks the link on purpose.
    """
    if (
        not program.calls(ops.SHUFFLE, Op(".sample"), Op("torch.randperm"))
        and len(program.events(RowsSplit)) < 2
    ):
        return
    trace = program.shared(Tracer).trace
    for at, features, target in (*program.shared(pairs), *_batches(program), *_named_pairs(program)):
        one, other = trace(features).order, trace(target).order
        if one is None or other is None or not trace(features).rows or not trace(target).rows:
            continue
        own, others = (
            [key for key in these if key not in those] for these, those in ((one, other), (other, one))
        )
        calls = [key for key in (*own, *others) if isinstance(key, Call)]
        # Labels that are shuffled alone make a permutation test.
        if not own or not calls or _is_reseeded(program, calls):
            continue
        if others or _was_aligned(trace(features), trace(target)):
            last = max(calls, key=lambda call: call.born)
            yield Report(
                last,
                f"{name_of(features, 'the features')} and {name_of(target, 'the labels')} are shuffled apart "
                f"before they are used together ({program.where(at)}), so rows get the wrong labels; index "
                "both with one permutation",
                [*((call, "this is one shuffle") for call in calls), (at, "they are paired here")],
                cause=last,
            )


def _batches(program: Program) -> Iterator[tuple[Call, Value, Value]]:
    """The input of a network, and the target that its output is compared with."""
    for loss in program.events(LossComputed):
        # A loader keeps each sample with its label.
        is_loose = loss.target and without_reshaping(loss.target).op != ops.BATCH
        forward = prediction_behind(loss.prediction) if is_loose else None
        if forward and loss.target and len(forward.args) > 1:
            yield loss.at, forward.args[1], loss.target


def _named_pairs(program: Program) -> Iterator[tuple[Call, Value, Value]]:
    """Two shuffles in a row, the second of something that is named as labels."""
    for one, other in pairwise(program.calls(ops.SHUFFLE)):
        if one.context.region is other.context.region and one.result and other.result:
            if hints.named(other.first, _LABELS) and hints.named(one.first, _FEATURES):
                yield other, one.result, other.result


def _is_reseeded(program: Program, calls: list[Call]) -> bool:
    """The generator was put back between two shuffles, or each has its own."""
    first, last = min(call.born for call in calls), max(call.born for call in calls)
    generators = {call.first for call in calls if call.is_method and call.op != Op(".sample")}
    return len(generators) > 1 or any(first < call.born < last for call in program.calls(*_SEEDING))


def _was_aligned(features: Trace, target: Trace) -> bool:
    """Whether labels that were not shuffled stood beside the features, rather than being made from them."""
    assert features.rows and target.rows
    if features.rows is target.rows:
        return True
    one, other = (list(each.rows.upwards()) for each in (features, target) if each.rows)
    same_cuts = [(each.cut, each.split) for each in one] == [(each.cut, each.split) for each in other]
    shuffle = next((key for key in features.order or () if isinstance(key, Call)), None)
    made = other[-1].at
    return same_cuts and bool(
        shuffle and made and made.born < shuffle.born and made.op in (ops.UNPACK, ops.READ)
    )
