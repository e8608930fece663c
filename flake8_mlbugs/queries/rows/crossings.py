"""Finds what was done to rows before a split parted them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    ancestors,
)
from flake8_mlbugs.core.values.kinds import (
    Object,
    Tuple,
    Value,
    constant,
)
from flake8_mlbugs.core.values.sites import TRIED, Site
from flake8_mlbugs.domain import estimators, ops, roles
from flake8_mlbugs.domain.events import ModelFitted, RowsSplit, StepFitted, Unpacked
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.marks import Mark, Touch
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows, Side, side_named
from flake8_mlbugs.queries.rows.trace import Trace
from flake8_mlbugs.queries.rows.tracer import Tracer
from flake8_mlbugs.queries.rows.uses import (
    Use,
    evaluations,
    handles_rows,
    is_scored,
    model_uses,
    unseen_split,
)
from flake8_mlbugs.source.syntax import called_name, nodes_in

_PLOTS = tuple(Op(f"matplotlib.pyplot.{name}") for name in ("scatter", "plot", "hist", "imshow", "boxplot"))
_PLOTS += (
    Op(".scatter"),
    Op(".plot"),
    Op(".hist"),
    Op("seaborn.scatterplot"),
    Op("seaborn.pairplot"),
    Op("seaborn.histplot"),
)
_BY_HAND, _JOINED = "the split", "the join of training and held-out rows"
_REPORTING = frozenset({"print", "info", "log", "write", "dump", "save", "to_csv"})


class Crossing(NamedTuple):
    """A split, by a library or by hand."""

    at: Site
    label: str
    shuffled: bool | None
    folds: bool = False
    keeps_groups: bool = False

    @property
    def by_hand(self) -> bool:
        return self.label in (_BY_HAND, _JOINED)


class Leak(NamedTuple):
    """`mark` was left on rows that `crossing` parts, and `use` feeds them to a model."""

    mark: Mark
    crossing: Crossing
    use: Use

    def trail(self, done: str) -> list[tuple[Site, str]]:
        steps: list[tuple[Site, str]] = [(self.mark.at, done), (self.crossing.at, "the rows are split here")]
        return [*steps, (self.use.at, "and reach a model here")] if self.use.model else steps

    def split_text(self, program: Program) -> str:
        return f"{self.crossing.label} ({program.where(self.crossing.at)})"


def destinations(program: Program) -> list[Use]:
    """The uses of models; and for rows that are split with no model in sight, the split or its sides."""
    if not program.shared(handles_rows):
        return []
    trace, uses = program.shared(Tracer).trace, program.shared(model_uses)
    reached = {rows for use in uses if use.trace.rows for rows in use.trace.rows.upwards()}
    split_up = {rows.split for rows in reached}
    unmodelled = [
        Use(split.at, None, split.sources[0], trace(split.sources[0]), True, split=split)
        for split in program.events(RowsSplit)
        if not split.internal and split not in split_up and split.at not in program.shared(_subsamplings)
    ]
    for call in program.calls(ops.GETITEM, ops.UNPACK):
        if (
            (side := call.result)
            and side.names
            and side_named(side.names)
            and trace(side).rows not in reached
        ):
            unmodelled.append(Use(call, None, side, trace(side), not trace(side).held_out))
    for call in program.calls(ops.TRANSFORM):
        if (side := call.result) and trace(side).called is Side.TRAINING and trace(side).rows not in reached:
            unmodelled.append(Use(call, None, side, trace(side), True))
    if any(use.trace.history for use in (*uses, *unmodelled)) or program.events(StepFitted):
        uses = uses + [use for use in unmodelled if not _is_plotted(program, use)]
    return [use for use in uses if not (use.trace.history and is_in_a_check(use.at))]


def _plotted(program: Program) -> set[Value]:
    return set(ancestors(Tuple(tuple(each for call in program.calls(*_PLOTS) for each in call.inputs))))


def _is_plotted(program: Program, use: Use) -> bool:
    plotted = program.shared(_plotted)
    if use.split is None:
        return use.features in plotted
    return any(
        each.origin and each.op == ops.PART and each.origin.args[1].origin is use.at for each in plotted
    )


def is_only_plotted(program: Program, result: Value | None) -> bool:
    """Whether it is drawn, and no model is given it."""
    if result not in program.shared(_plotted):
        return False
    return result not in set(ancestors(Tuple(tuple(use.features for use in program.shared(model_uses)))))


def is_in_a_check(at: Site) -> bool:
    return any(
        each.function.closure.module.source.memo(_only_asserts, each.function.node) for each in at.invocations
    )


def _only_asserts(function: ast.AST) -> bool:
    """A function that asserts, and neither prints nor returns anything, checks code and reports no score."""
    asserts = False
    for node in nodes_in([function]):
        name = called_name(node)
        if name in _REPORTING or (isinstance(node, ast.Return) and node.value):
            return False
        asserts |= isinstance(node, ast.Assert) or name.startswith("assert")
    return asserts


def _subsamplings(program: Program) -> set[Call | None]:
    """The calls of `train_test_split` whose held-out side is thrown away."""
    held_out = [part for note in program.events(Unpacked) for part in note.parts[1:2] if part.op == ops.PART]
    return {part.origin.args[1].origin for part in held_out if part.origin and part.names == ("_",)}


def _small_samples(uses: list[Use]) -> set[Call | None]:
    """The splits whose held-out side is trained on, while no model gets the other."""
    given = [(use, use.trace.rows) for use in uses if use.model and use.trace.rows]
    reached = {each for _, rows in given for each in rows.upwards()}
    return {
        rows.split.at
        for use, rows in given
        if use.trains and rows.held_out and rows.split and not rows.split.folds
        if all(each is rows or each.split is not rows.split for each in reached)
    }


class _Splits:
    """Which cuts part training rows from held-out rows."""

    def __init__(self, program: Program) -> None:
        uses = program.shared(destinations)
        fits = {fit.at for fit in program.events(ModelFitted)}
        self._unused = program.shared(_subsamplings) | _small_samples(uses)
        trained_on = (use.trace.rows for use in uses if use.trains and use.model and use.trace.rows)
        self._folded = {each.parent for each in trained_on if each.split and each.split.folds}
        """Rows of which a model learns every part in turn, as one that tells two sets apart does."""
        uses = [use for use in uses if use.trace.rows and any(map(_is_picked, use.trace.rows.upwards()))]
        trained = {use.trace.rows: None for use in uses if use.trains and use.trace.rows}
        judged = {
            use.trace.rows: None
            for use in uses
            if not use.trains and use.trace.rows and use.trace.called is not Side.TRAINING
            if use.trace.held_out or use.at in fits or is_scored(program, use)
        }
        self._by_hand: set[Rows] = set()
        for one in trained:
            for other in judged:
                firsts = [path[0] for path in one.parting_from(other) or ()]
                if all(map(_is_picked, firsts)) and _may_be_two_sides(firsts):
                    self._by_hand.update(firsts)

    def made_by(self, rows: Rows) -> Crossing | None:
        if split := rows.split:
            return None if split.at in self._unused else _crossing(split)
        if rows.at and rows in self._by_hand:
            return Crossing(rows.at, _BY_HAND, rows.shuffled)
        if rows.at and rows.parent and rows.parent.joins_sides and _is_picked(rows):
            return None if rows.parent in self._folded else Crossing(rows.at, _BY_HAND, rows.shuffled)
        return None


def _is_picked(rows: Rows) -> bool:
    return rows.cut in (Cut.SLICE, Cut.FILTER) and rows.at is not None and rows.at.op != ops.RESAMPLED


def _may_be_two_sides(cuts: list[Rows]) -> bool:
    """The other side of `[:n]` is a slice that starts later, and positions drawn at random have none."""
    made = [each.at.args[-1].origin for each in cuts if each.at and each.at.op == ops.GETITEM]
    starts = [constant(each.first, 1) for each in made if each and each.op == ops.SLICE]
    heads = sum(each in (None, 0) for each in starts)
    if heads and len(made) == len(cuts) > 1:
        return heads < len(starts)
    return not any(each and each.name.endswith("randint") for each in made)


def _crossing(split: RowsSplit) -> Crossing:
    return Crossing(split.at, split.label, split.shuffled, split.folds, split.keeps_groups)


def leaks(program: Program, wanted: Callable[[Mark], object]) -> list[Leak]:
    """The wanted marks that cross a split. One that unseen code may have carried across is a gap."""
    for mark, use, cut in program.shared(_unjudged):
        if wanted(mark):
            program.hold_back(use.at, cut.unseen)
    return [leak for leak in program.shared(_all_leaks) if wanted(leak.mark)]


def _unjudged(program: Program) -> list[tuple[Mark, Use, Call]]:
    """The marks on rows that unseen code then dealt out for training and for scoring."""
    return [
        (mark, use, cut.at)
        for use, fit in program.shared(evaluations)
        if fit
        and fit.trace.history
        and (cut := unseen_split(use, fit))
        and cut.at
        and is_scored(program, use)
        for mark in fit.trace.marks
        if mark.at.born < cut.at.born
    ]


def _all_leaks(program: Program) -> list[Leak]:
    """For each mark the splits that it crosses, hold-outs before folds."""
    found: dict[tuple[Call, Touch, Site], Leak] = {}
    adapted = [fit for fit in program.events(StepFitted) if fit.at.name == "adapt"]
    for use in program.shared(destinations):
        marks = [mark for mark in use.trace.marks if mark.touch is not Touch.RESCALED]
        marks += _adapted_layers(program, adapted, use) if adapted else ()
        marks = [mark for mark in marks if compatible(mark.at.guards, use.at.guards)]
        if use.trace.rows is None or not marks:
            continue
        made_by = program.shared(_Splits).made_by
        cuts = [(rows, each) for rows in use.trace.rows.upwards() if (each := made_by(rows))][::-1]
        for mark in marks:
            for crossing in _crossed(mark, use, cuts):
                if not (crossing.folds and _is_lost_on(mark, use)) and not _is_only_tried(crossing, mark):
                    found.setdefault((mark.at, mark.touch, crossing.at), Leak(mark, crossing, use))
    return sorted(
        found.values(), key=lambda leak: (leak.mark.at.born, leak.crossing.folds, leak.crossing.by_hand)
    )


def _is_only_tried(crossing: Crossing, mark: Mark) -> bool:
    """The split lies in one of several candidates, and nothing shows that this one gets the rows."""
    return crossing.at.ambient.get(TRIED) not in (None, mark.at.ambient.get(TRIED))


def _is_lost_on(mark: Mark, use: Use) -> bool:
    """Trees split at the same rows whatever the scale of a column, unless a later step mixes the columns."""
    model = use.model or (use.at["estimator"] or use.at.first if use.split else None)
    if isinstance(model, Object) and roles.SEARCH in model.types and model.arguments:
        model = model.arguments["estimator"]
    if model is None or not all(roles.TREES in each.types for each in model.options()):
        return False
    later = [each for each in use.trace.touched(Touch.STEP) if each.at.born > mark.at.born]
    return all(each.step and roles.SCALER in each.step.types for each in (mark, *later))


def _adapted_layers(program: Program, adapted: list[StepFitted], use: Use) -> Iterator[Mark]:
    """A Keras preprocessing layer transforms the rows inside the model."""
    for fit in adapted:
        if use.model and use.trains and fit.at.born < use.at.born:
            yield Mark(
                Touch.STEP, fit.at, fit.label, program.shared(Tracer).trace(fit.features).bare, fit.step
            )


def _crossed(mark: Mark, use: Use, cuts: list[tuple[Rows, Crossing]]) -> Iterator[Crossing]:
    rows, source = use.trace.rows, mark.source.rows if mark.source else None
    assert rows
    if mark.touch in (Touch.COPIED, Touch.NEIGHBOURS):
        # A dataset cuts its windows when it is asked for one, after its positions were split.
        is_lazy = mark.label == "windows" and any(
            each.function.name == "__getitem__" for each in mark.at.invocations
        )
        yield from (
            crossing
            for each, crossing in cuts
            if each.at and (each.at.born > mark.at.born or (is_lazy and each.at.op != ops.PART))
        )
        if use.split:
            yield _crossing(use.split)
    elif source and mark.source:
        for each, crossing in cuts:
            if each.parent and _spans(mark.source, each.parent, crossing):
                if not _is_models_own(crossing, mark, mark.source):
                    yield crossing
        if source.joins_sides and source.at and source.covers(rows) and rows.path_from(source) is None:
            yield Crossing(source.at, _JOINED, False)
        if use.split and _spans(mark.source, rows, _crossing(use.split)):
            if not _is_models_own(_crossing(use.split), mark, use.trace):
                yield _crossing(use.split)


def _spans(source: Trace, rows: Rows, crossing: Crossing) -> bool:
    """Whether rows that something learnt from lie on both sides of a split of `rows`."""
    learnt = source.rows
    assert learnt
    if learnt.covers(rows):
        return True
    # A mask, or one of several stacked tables, knows nothing of a random split that comes later.
    while learnt.cut is Cut.FILTER and learnt.parent and learnt.at and learnt.at.born < crossing.at.born:
        learnt = learnt.parent
    if not crossing.shuffled or source.held_out:
        return False
    return learnt.covers(rows) or any(learnt.covers(part) for each in rows.upwards() for part in each.members)


def _is_models_own(crossing: Crossing, mark: Mark, source: Trace) -> bool:
    """A model keeps a share for early stopping, out of rows that are already apart from the test rows."""
    within_fit = any(each.function.name == "fit" for each in crossing.at.invocations_apart_from(mark.at))
    return (within_fit or crossing.label == "validation_split") and _is_training_side(source)


def _is_training_side(trace: Trace) -> bool:
    return trace.called is Side.TRAINING or bool(trace.rows and trace.rows.sides)


def learns(mark: Mark) -> bool:
    """Whether the mark is that of a step which takes something from the rows that it is fitted on."""
    if mark.touch is not Touch.STEP or mark.step is None:
        return mark.touch is Touch.SELECTED
    return mark.at.name in ("adapt", "fit_on_texts") or bool(estimators.step_with(mark.step, roles.LEARNS))


def only_held_out(source: Trace | None) -> bool:
    """Whether something learnt from test or validation rows alone."""
    return bool(source and source.rows and source.held_out and source.rows.cut is not Cut.ONE)
