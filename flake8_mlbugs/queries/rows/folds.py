"""Loops over the folds of cross-validation, from a library's splitter or written by hand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    ancestors,
    inputs_of,
    nested_in,
)
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Const,
    Value,
    constant,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Loop
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD, Backward, ModelFitted, RowsSplit, WeightsLoaded
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling
from flake8_mlbugs.queries.rows.uses import Use, model_uses
from flake8_mlbugs.queries.training.networks import overlap

_BOUND_ARITHMETIC = frozenset({ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.FLOORDIV, ops.ITEM})
_DISTINCT = frozenset({Op(".unique"), Op("numpy.unique"), Op("torch.unique")})
_EXCLUSIONS = (Op("numpy.delete"), Op("numpy.setdiff1d"))


class Omission(NamedTuple):
    """The `calls` take all the rows but the part that a loop's variable `turn` picks."""

    turn: Value
    calls: frozenset[Call]


def omissions(program: Program) -> list[Omission]:
    """`fold != k`, `delete(rows, parts[k])`, or `[:k]` with `[k + 1:]`. Use through `program.shared`."""
    if not program.events(Loop):
        return []
    found = [
        Omission(turn, frozenset({call}))
        for call in program.calls(ops.NE)
        if len(call.args) == 2 and Const not in map(type, call.args)
        for turn in filter(_is_turn, call.args)
    ]
    for call in program.calls(*_EXCLUSIONS):
        found += [Omission(turn, frozenset({call})) for each in call.args[1:2] for turn in _turns(each)]
    heads: dict[Value, tuple[Call, Value]] = {}
    tails: dict[Value, tuple[Call, Value]] = {}
    for call in program.calls(ops.GETITEM):
        if (bounds := call.args[-1].origin) and bounds.op == ops.SLICE:
            start, stop = (NONE if constant(each, 0) is None else each for each in bounds.args[:2])
            if (start is NONE) != (stop is NONE):
                ends, bound = (heads, stop) if start is NONE else (tails, start)
                for turn in _turns(bound):
                    ends[turn] = call, bound
                    if turn in heads and turn in tails:
                        (head, before), (tail, after) = heads[turn], tails[turn]
                        if spelling(before) != spelling(after):
                            found.append(Omission(turn, frozenset({head, tail})))
    return found


def _is_turn(value: Value) -> bool:
    """A loop's counter, or its item of a list of numbers or distinct labels."""
    if value.origin is None or value.op != ops.ELEMENT:
        return value.op == ops.COUNTER
    listed = value.origin.first
    items = exact_items(listed)
    return all(isinstance(each, Const) for each in items) if items else listed.op in _DISTINCT


def _turns(bound: Value) -> Iterator[Value]:
    def operands(value: Value) -> Iterable[Value]:
        if value.origin and value.op == ops.GETITEM:
            return value.origin.args[1:]
        return inputs_of(value) if value.op in _BOUND_ARITHMETIC or value.op == ops.SLICE else ()

    return filter(_is_turn, ancestors(bound, operands))


def continued_in_folds(program: Program) -> Iterator[tuple[Use, Value, Loop]]:
    """Each training that goes on from a model's present weights, with the model and its loop over folds."""
    resuming = {fit.at for fit in program.events(ModelFitted) if fit.resumes and fit.at.loops}
    if not resuming and not any(each.at.loops for each in program.events(Backward)):
        return
    if any(each.folds and not each.internal for each in program.events(RowsSplit)) or program.shared(
        omissions
    ):
        for use in program.shared(model_uses):
            goes_on = use.trains and (use.at in resuming or use.at.layer)
            if goes_on and use.model and (loop := _fold_loop(program, use)):
                yield use, use.model, loop


def _resets(program: Program, done: WeightsLoaded | Call, model: Value) -> bool:
    return isinstance(done, Call) or overlap(done.module, model)


def _may_reset(program: Program, unseen: Unseen, model: Value) -> bool:
    return unseen.at.op != ops.PREDICT and FORWARD not in unseen.at.ambient and unseen.reaches(model)


_RESETS = (
    Op(".apply"),
    Op(".reset_parameters"),
    Op(".set_weights"),
    Op(".load_weights"),
    Op(".load_state_dict"),
    *map(
        Op,
        split("torch.nn.init.{,xavier_,kaiming_}{normal,uniform}_ torch.nn.init.{orthogonal,trunc_normal}_"),
    ),
)
RESETTING = Effect((WeightsLoaded, *_RESETS), _resets, _may_reset)
"""Giving a model fresh or saved weights."""


def _fold_loop(program: Program, training: Use) -> Loop | None:
    """The loop whose folds the training rows come from. A TimeSeriesSplit never scores old rows."""
    splits = [
        rows.split.at
        for rows in (training.trace.rows.upwards() if training.trace.rows else ())
        if rows.split and rows.split.folds and rows.split.label != "TimeSeriesSplit"
    ]
    turns: set[Value] = set()
    if written := program.shared(omissions):
        behind = {each.origin for each in ancestors(training.features)}
        turns = {each.turn for each in written if each.calls <= behind}
    for loop in reversed(training.at.loops):
        if _takes_a_fold(loop, splits) or _goes_through_collected_folds(program, loop, splits):
            return loop
        if loop.item and not turns.isdisjoint(ancestors(loop.item, _unless_drawn)):
            if _scores_in(program, loop, training):
                return loop
    return None


def _takes_a_fold(loop: Loop, splits: list[Call]) -> bool:
    """Whether its item holds the positions that a splitter gives."""
    item = loop.item or sequence_of(loop.iterable)
    parts = (each.origin for each in nested_in(item) if each.op == ops.PART) if item else ()
    return any(part and part.args[1].origin in splits for part in parts)


def _goes_through_collected_folds(program: Program, loop: Loop, splits: list[Call]) -> bool:
    """Whether its items were yielded or listed by an earlier loop over the folds, one for each."""
    items = sequence_of(loop.iterable) if splits else None
    if items is None:
        return False
    made = [each.born for each in nested_in(items)]
    return any(
        not loop.at.inside(each) and any(map(each.spans, made)) and _takes_a_fold(each, splits)
        for each in program.events(Loop)
    )


def _unless_drawn(value: Value) -> Iterable[Value]:
    """The batches, rows and positions of one fold are not folds."""
    return () if value.op in (ops.ELEMENT, ops.BATCH, ops.COUNTER) else inputs_of(value)


def _scores_in(program: Program, loop: Loop, training: Use) -> bool:
    uses = program.shared(model_uses)
    return any(not use.trains and use.model is training.model and use.at.inside(loop) for use in uses)
