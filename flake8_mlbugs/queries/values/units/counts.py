"""Scores of an epoch whose numerator and denominator do not count the same thing."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from flake8_mlbugs.core.flow.notes import AttributeSet, ItemSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in, unwrapped
from flake8_mlbugs.core.values.kinds import Attribute, Const, Data, Value, constant, contents_of, sequence_of
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import keras_models, ops, roles
from flake8_mlbugs.domain.events import FORWARD, Appended, Augmented, GradientsApplied, MetricComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes import Usage
from flake8_mlbugs.queries.paths import iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling
from flake8_mlbugs.queries.syntax import nodes_in
from flake8_mlbugs.queries.syntax.edits import last_exit, may_stop_early
from flake8_mlbugs.queries.values.units.batches import (
    PERCENT,
    SAME_NUMBER,
    Extent,
    Total,
    Totals,
    batch_size_of,
    has_single_samples,
    is_from_batch,
    is_length,
    is_over_batches,
    plain,
    rows_walked,
    uses_after,
    without_percent,
)
from flake8_mlbugs.queries.values.users import users_of

_SCORES = (Extent.MEAN, Extent.WEIGHTED, Extent.HITS, Extent.SUM)
_WHOLE_SET = 1000
"""An evaluation batch of this size or more may be meant to hold all the data."""


class Miscount(Enum):
    MEANS_OVER_SAMPLES = "means of batches, divided by the number of samples"
    SUMS_OVER_BATCHES = "sums over batches, divided by the number of batches"
    LAST_BATCH = "only the last batch counts"
    FIRST_BATCH = "only the first batch counts"


class Miscounted(NamedTuple):
    kind: Miscount
    at: Site
    term: Site
    """Where a batch's part is added or computed."""


class _Count(Enum):
    SAMPLES = "samples"
    BATCHES = "batches"


def miscounts(program: Program) -> Iterator[Miscounted]:
    if not program.events(Loop):
        return
    totals = program.shared(Totals)
    for division in program.calls(ops.DIV):
        if (
            len(division.args) == 2
            and FORWARD not in division.ambient
            and not isinstance(division.args[1], Const)
        ):
            if found := _divided(program, totals, division):
                yield found
    for loop in program.events(Loop):
        if FORWARD not in loop.at.ambient and is_over_batches(loop):
            yield from _first_batch(program, totals, loop)
            yield from _last_batch(program, totals, loop)


def _divided(program: Program, totals: Totals, division: Call) -> Miscounted | None:
    part = without_percent(division.first)
    total = totals.of(part)
    is_summed = total is not None
    if total is None:
        ended = [each for each in part.origin.loops if not division.inside(each)] if part.origin else []
        if not ended or not part.origin:
            return None
        total = Total(ended[0], part, part.origin)
    extent = totals.extent(total.term, total.loop)
    count = _count(totals, division.args[1], total.loop) if extent in _SCORES else None
    if count is None or _is_rescaled(program, division):
        return None
    loop = total.loop
    if not is_summed:
        is_per_batch = is_over_batches(loop) or count is _Count.SAMPLES
        return (
            Miscounted(Miscount.LAST_BATCH, division, total.at)
            if is_per_batch and not _may_be_one_batch(loop) and _starts_afresh(program, part, loop)
            else None
        )
    if has_single_samples(program, loop):
        return None
    if extent is Extent.MEAN and count is _Count.SAMPLES:
        return Miscounted(Miscount.MEANS_OVER_SAMPLES, division, total.at)
    is_batched = extent is Extent.WEIGHTED or (extent is Extent.HITS and batch_size_of(loop) is not None)
    if is_batched and count is _Count.BATCHES:
        return Miscounted(Miscount.SUMS_OVER_BATCHES, division, total.at)
    return None


def _starts_afresh(program: Program, score: Value, loop: Loop) -> bool:
    """All that it adds up is a literal or comes from this round's batch, so no earlier round is in it."""

    def addends(value: Value) -> list[Value]:
        made = plain(value).origin
        return made.args if made and made.op in (ops.ADD, ops.EITHER) and made.inside(loop) else []

    parts = list(ancestors(score, addends))
    # An entry or a field that the first round sets up looks like that literal on every round.
    stores: list[ItemSet | AttributeSet] = [
        *program.events(ItemSet, loop),
        *program.events(AttributeSet, loop),
    ]
    if len(parts) > 1 and any(each.owner.born < loop.born and plain(each.value) in parts for each in stores):
        return False
    return all(addends(each) or isinstance(each, Const) or is_from_batch(each, loop) for each in parts)


def _count(totals: Totals, value: Value, loop: Loop) -> _Count | None:
    """Whether a number counts the samples or the batches that a loop goes through."""
    value, source = _without_guard_against_zero(value), iterated(loop)
    if source is None:
        return None
    if _is_number_of_rounds(value, loop):
        return _Count.BATCHES
    if (total := totals.of(value)) and total.loop is loop:
        return {Extent.SIZE: _Count.SAMPLES, Extent.ONE: _Count.BATCHES}.get(
            totals.extent(total.term, loop) or Extent.SUM
        )
    if (rows := rows_walked(loop)) is not None:
        return _Count.SAMPLES if spelling(rows) == spelling(value) or _same_length(rows, value) else None
    if not is_length(value) or value.origin is None:
        return None
    measured = value.origin.first
    if measured in (source, loop.iterable):
        return _Count.BATCHES
    if isinstance(measured, Attribute) and measured.name in ("dataset", "sampler"):
        return _Count.SAMPLES if measured.owner is source else None
    held = {each for option in source.options() for each in _data_of(option)}
    return (
        _Count.SAMPLES if all(each in held for each in unwrapped(measured, SAME_NUMBER).options()) else None
    )


def _without_guard_against_zero(count: Value) -> Value:
    """`max(n, 1)` and `n + 1e-8`."""
    made = (count := plain(count)).origin
    if made and made.op in (Op("builtins.max"), ops.ADD) and len(made.args) == 2:
        number, other = sorted(made.args, key=lambda each: not isinstance(each, Const))
        floor = constant(number)
        if isinstance(floor, (int, float)) and (floor == 1 if made.op != ops.ADD else 0 < floor < 1):
            return plain(other)
    return count


def _is_number_of_rounds(count: Value, loop: Loop) -> bool:
    """`index + 1`, for the counter of `enumerate`."""
    made = count.origin
    counter = made.first if made and made.op == ops.ADD and constant(made.args[-1]) == 1 else count
    return counter.op == ops.COUNTER and loop.item is not None and counter in contents_of(loop.item)


def _same_length(one: Value, other: Value) -> bool:
    return is_length(other) and bool(one.origin and other.origin and one.origin.first is other.origin.first)


def _data_of(loader: Value) -> list[Value]:
    """A loader's data set and sampler, and the arrays that the data set was given."""
    if keras_models.DATASET in loader.types:
        *_, first = ancestors(
            loader, lambda each: each.origin.args[:1] if each.origin and each.origin.is_method else ()
        )
        return (
            list(nested_in(first.origin.first))
            if first.origin and first.origin.name.endswith("slices")
            else []
        )
    built = loader.arguments if roles.LOADER in loader.types else None
    if built is None:
        return []
    dataset = built.first
    given = dataset.origin.inputs if dataset.origin and roles.DATASET in dataset.types else []
    arrays = [unwrapped(each, SAME_NUMBER) for each in given if isinstance(each, Data)]
    return [*dataset.options(), *arrays, *filter(None, [built["sampler"]])]


def _is_rescaled(program: Program, division: Call) -> bool:
    """A later factor, such as the size of the batches, may set the count right."""
    if division.result is None:
        return False
    return any(
        constant(other) != PERCENT
        for call in users_of(program, division.result, (ops.MUL, ops.DIV))
        for other in call.args
        if other is not division.result and call.born > division.born and call.loops == division.loops
    )


def _may_be_one_batch(loop: Loop) -> bool:
    source = iterated(loop)
    built = source.arguments if source and roles.LOADER in source.types else None
    size = built["batch_size"] if built else None
    number = constant(size)
    if isinstance(number, int):
        return number >= _WHOLE_SET
    return size is not None and any(each.op in (ops.LEN, ops.SIZE, ops.SHAPE) for each in ancestors(size))


def _evaluates(program: Program, loop: Loop) -> bool:
    return not program.shared(Usage).trains_in(loop) and not program.events(GradientsApplied, loop)


def _first_batch(program: Program, totals: Totals, loop: Loop) -> Iterator[Miscounted]:
    """A loop that keeps totals of scores was meant to go on. A preview keeps none."""
    leaving = last_exit(loop.at)
    if leaving is None or _may_be_one_batch(loop):
        return
    kept: list[tuple[Site, Value]] = [
        (each.at, each.at.args[1])
        for each in program.events(Augmented, loop)
        if each.at.op == ops.ADD and each.at.first.born < loop.born
    ]
    kept += [(each.at, each.value) for each in program.events(Appended, loop) if each.owner.born < loop.born]
    is_scored = any(each.at.node in nodes_in([leaving.node]) for each in program.events(MetricComputed, loop))
    for at, term in kept:
        if at.loops[0] is loop and (is_scored or totals.extent(term, loop) in _SCORES):
            yield Miscounted(Miscount.FIRST_BATCH, leaving, at)
            return


def _last_batch(program: Program, totals: Totals, loop: Loop) -> Iterator[Miscounted]:
    """An evaluation that keeps nothing from batch to batch, and reports what the last one left."""
    source = iterated(loop)
    is_preview = may_stop_early(loop.at) or (source is not None and source.op == ops.DATASET_TAKE)
    if is_preview or _may_be_one_batch(loop) or not _evaluates(program, loop):
        return
    for metric in program.events(MetricComputed, loop.root):
        given = [_collected(each, loop) for each in (metric.truth, metric.prediction)]
        if metric.at.born > loop.ended and all(is_of_one_batch(each, loop) for each in given):
            if given[1].origin:
                yield Miscounted(Miscount.LAST_BATCH, metric.at, given[1].origin)
    # A comprehension of any kind, or a call that loops, keeps the result of every batch.
    loops_in_an_expression = isinstance(loop.at.node, ast.expr)
    if loops_in_an_expression or not program.shared(Usage).scored:
        return
    # One item stands for all those of a list or a mapping that the loop fills.
    puts: list[Appended | ItemSet] = [*program.events(Appended, loop)]
    puts += [each for each in program.events(ItemSet, loop) if not isinstance(each.index, Const)]
    listed = {
        without_percent(held)
        for each in puts
        if each.owner.born < loop.born
        for held in nested_in(each.value)
    }
    for at, value in uses_after(program, loop):
        score = without_percent(value)
        if score.origin and score not in listed and _is_last_score(totals, score, loop):
            yield Miscounted(Miscount.LAST_BATCH, score.origin if at is loop.at else at, score.origin)


def _collected(rows: Value, loop: Loop) -> Value:
    """The rows, less conversions, and less a list that each round starts anew."""
    rows = unwrapped(rows, SAME_NUMBER | {ops.ARGMAX, ops.CAT})
    sequence = sequence_of(rows)
    is_anew = sequence and sequence.source and loop.spans(sequence.source.born)
    return next(sequence.flattened(), rows) if sequence and is_anew else rows


def _is_last_score(totals: Totals, score: Value, loop: Loop) -> bool:
    made = score.origin
    assert made
    if made.op == ops.DIV and len(made.args) == 2 and made.born > loop.ended:
        part, whole = without_percent(made.first), plain(made.args[1])
        is_hits = (
            part.origin is not None
            and part.origin.loops[:1] == [loop]
            and totals.extent(part, loop) is Extent.HITS
        )
        return is_hits and totals.extent(whole, loop) is Extent.SIZE
    return (
        loop in made.loops[:1] and totals.extent(score, loop) is Extent.MEAN and is_of_one_batch(score, loop)
    )


def is_of_one_batch(value: Value, loop: Loop) -> bool:
    """Made in the loop from its batch, and from nothing that is carried from round to round."""
    if not isinstance(value, Data) or not loop.spans(value.origin.born if value.origin else 0):
        return False
    carried = {each for old, _ in loop.replaced for each in (old, *old.options())}

    def sources(each: Value) -> list[Value]:
        return [] if isinstance(each, Data) and each.born < loop.born else list(inputs_of(each))

    for each in ancestors(value, sources):
        sequence = sequence_of(each)
        is_collected = (
            sequence is not None and sequence.source is not None and sequence.source.born < loop.born
        )
        if is_collected or (each in carried and not isinstance(each, Const)) or each.op == ops.SETITEM:
            return False
    return is_from_batch(value, loop)
