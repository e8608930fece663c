"""Where the score of test rows picks a model, and whether the winning score is then reported."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors, ancestors_up_to, second_operand
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Argument,
    Const,
    Dict,
    List,
    Tuple,
    Value,
    constant,
    contents_of,
    outermost_owner,
)
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    Discarded,
    Forward,
    MetricComputed,
    ModelFitted,
    SchedulerStep,
    Step,
    TrainerFed,
    WeightsLoaded,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.evaluation import loaders_behind
from flake8_mlbugs.queries.rows.row_sets import Side
from flake8_mlbugs.queries.rows.uses import Use, model_uses
from flake8_mlbugs.queries.syntax.notebooks import may_be_shown
from flake8_mlbugs.queries.training.checkpoints.contests import EXTREMES, Contest, contests
from flake8_mlbugs.queries.values.directions import SAME_NUMBER, direction_of

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_PICKS = EXTREMES | {ops.MAX: True, ops.MIN: False, ops.ARGMAX: True, ops.ARGMIN: False}
_OUTPUTS = tuple(
    map(Op, split("builtins.print {logging.,.}info wandb.log .{log,write,add_scalar} tqdm.tqdm.write"))
)
_WORDING = JOINS | SAME_NUMBER | ARITHMETIC | {ops.FORMAT, ops.MEAN, ops.STD, ops.GETITEM}
_RESTORES = (Op(".load_weights"), Op("keras.models.load_model"), Op("keras.saving.load_model"))


class Selection(NamedTuple):
    """At `at`, the score of `use` decides `what`."""

    at: Site
    what: str
    use: Use
    reported: Site | None = None
    """Where the winning score is shown, or the same rows score the winner. The rows must be in sight."""


class _Rows(NamedTuple):
    identity: object
    side: Side | None
    is_in_sight: bool


class Selections:
    """Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._rows: dict[int, _Rows] = {}

    @property
    def _uses(self) -> list[Use]:
        return self._program.shared(model_uses)

    def found(self) -> Iterator[Selection]:
        """Less those after which other held-out rows are scored: then these only serve as validation rows."""
        for each in (*self._by_libraries(), *self._by_contests(), *self._by_extremes(), *self._by_searches()):
            if not self._has_another_hold_out(each):
                yield each if self._rows_of(each.use).is_in_sight else each._replace(reported=None)

    def _rows_of(self, use: Use) -> _Rows:
        if id(use) not in self._rows:
            self._rows[id(use)] = self._read_rows(use)
        return self._rows[id(use)]

    def _read_rows(self, use: Use) -> _Rows:
        rows, side = use.trace.rows, use.trace.called
        loaders = [] if use.target else loaders_behind(Forward(use.at, NONE))
        if loaders and (made := loaders[0].arguments):
            # Whatever a helper calls its parameter, the first names tell what the data is for.
            names = (*loaders[0].names[:1], *made.first.names[:1])
            words = {word for name in names for word in hints.words(name)}
            side = _side_of(words, made.first)
            return _Rows(made.first, side, not isinstance(outermost_owner(made.first), Argument))
        if rows is None or any(each.split and each.split.folds for each in rows.upwards()):
            return _Rows(use.features, None, False)
        root = [*rows.upwards()][-1].at
        is_given = root is None or any(
            isinstance(each, Argument) for each in root.args[:1] if root.op in _DRAWS
        )
        return _Rows(rows, side, bool(rows.sides) or not is_given)

    def _is_test(self, use: Use) -> bool:
        return not use.trains and self._rows_of(use).side is Side.TEST

    def _test_behind(self, score: Value) -> Use | None:
        """The use that a score is computed from, if all that it is computed from are test rows."""
        results = self._program.shared(_uses_by_result)
        uses = [results[each] for each in ancestors_up_to(score, results) if each in results]
        return uses[0] if uses and all(map(self._is_test, uses)) else None

    def _has_another_hold_out(self, selection: Selection) -> bool:
        first, loops = selection.use, selection.at.loops[:1]
        own = self._rows_of(first).identity
        return any(
            not use.trains
            and use.at.born > first.at.born
            and not any(map(use.at.inside, loops))
            and (rows := self._rows_of(use)).identity is not own
            and (rows.side is Side.TEST or (use.trace.held_out and use.at.born > selection.at.born))
            and use.at.entry is first.at.entry
            for use in self._uses
        )

    def _scored_again(self, first: Use, since: int) -> Site | None:
        own = self._rows_of(first).identity
        later = (use for use in self._uses if use.at.born > since and use.at.entry is first.at.entry)
        return next((use.at for use in later if not use.trains and self._rows_of(use).identity is own), None)

    def _tries_many(self, loop: Loop) -> bool:
        """Each round trains or loads a model, or scores the same predictions in another way."""
        events = self._program.events
        if any(events(kind, loop) for kind in (Step, ModelFitted, WeightsLoaded)):
            return True
        return bool(events(MetricComputed, loop)) and not any(use.at.inside(loop) for use in self._uses)

    def _by_libraries(self) -> Iterator[Selection]:
        program = self._program
        for fit in (each for each in program.events(ModelFitted) if each.selects):
            # Of several sets to validate on, the last one decides.
            uses = [use for use in self._uses if use.at is fit.at and not use.trains]
            if uses and self._is_test(uses[-1]):
                since = self._takes_the_best(fit)
                again = self._scored_again(uses[-1], since) if since else None
                yield Selection(fit.at, "when training stops or which epoch is kept", uses[-1], again)
        for fed in (each for each in program.events(TrainerFed) if not each.trains):
            made = fed.at.first.arguments
            settings = made["args"].arguments if made and made["args"] else None
            if settings and settings.const("load_best_model_at_end") is True and fed.at.name == "train":
                use = next(use for use in self._uses if use.at is fed.at)
                if self._is_test(use):
                    yield Selection(fed.at, "which epoch is kept", use, self._scored_again(use, fed.at.born))
        for step in program.events(SchedulerStep):
            is_plateau = step.argument and any("Plateau" in each for each in step.scheduler.types)
            if is_plateau and step.argument and (found := self._test_behind(step.argument)):
                yield Selection(step.at, "when the learning rate falls", found)

    def _takes_the_best(self, fit: ModelFitted) -> int | None:
        """The time from which a model has the weights of its best round."""
        made = [each.arguments for each in contents_of(fit.at["callbacks"] or NONE) if each.arguments]
        if not fit.resumes or any(each.const("restore_best_weights") is True for each in made):
            return fit.at.born
        if any(each.const("save_best_only") is True for each in made):
            return next(
                (each.born for each in self._program.calls(*_RESTORES) if each.born > fit.at.born), None
            )
        return None

    def _by_contests(self) -> Iterator[Selection]:
        program = self._program
        for contest in program.shared(contests):
            at, loop = contest.at, next(iter(contest.at.loops), None)
            if not (loop and contest.updates and self._tries_many(loop)):
                continue
            if use := self._test_behind(contest.score.value):
                won = {each.new for each in contest.updates}
                shown = self._where_shown(won, contest)
                loads = [each.at.born for each in program.events(WeightsLoaded) if each.at.born > loop.ended]
                is_refitted = program.events(ModelFitted, loop) or not use.at.inside(loop)
                since = loop.ended if is_refitted else loads[0] if loads and contest.picks_a_model else None
                again = self._scored_again(use, since) if since else None
                yield Selection(at, "which model is kept", use, shown or again)

    def _by_extremes(self) -> Iterator[Selection]:
        program = self._program
        updates = {each.new for contest in program.shared(contests) for each in contest.updates}
        for call in program.calls(*_PICKS):
            if FORWARD in call.ambient or call.result is None or call.result in updates:
                continue
            use = self._best_epoch_of_keras(call) or self._best_of_many(call)
            if use:
                is_index = call.op in (ops.ARGMAX, ops.ARGMIN) or "key" in call.keywords
                shown = None if is_index else self._where_shown({call.result})
                again = self._scored_again(use, call.born) if use.target and not call.loops else None
                is_refit = again and any(each.at.born > call.born for each in program.events(ModelFitted))
                yield Selection(call, "which score is reported", use, shown or (again if is_refit else None))

    def _best_of_many(self, call: Call) -> Use | None:
        if len(call.args) == 2 and call.op in EXTREMES:
            scores = [
                each
                for each in call.args
                if call.loops and each.born > call.loops[0].born and each.op != ops.UNSTABLE
            ]
        else:
            listed = ancestors(call.first, _collected)
            scores = [each for each in listed if each is not call.first and not _collected(each)]
        for score in scores:
            made = score.origin
            if (
                made
                and made.loops
                and not isinstance(score, (List, Dict))
                and self._tries_many(made.loops[0])
            ):
                direction = direction_of(self._program, score)
                if direction and direction.is_better_high == _PICKS[call.op]:
                    return self._test_behind(score)
        return None

    def _best_epoch_of_keras(self, call: Call) -> Use | None:
        """`max(history.history["val_accuracy"])`."""
        read = call.first.origin
        if not read or read.op != ops.GETITEM or not str(constant(second_operand(read))).startswith("val_"):
            return None
        fit = outermost_owner(read.first).origin
        direction = direction_of(self._program, call.first) if fit and fit.op == ops.KERAS_FIT else None
        if direction and direction.is_better_high == _PICKS[call.op]:
            return next((use for use in self._uses if use.at is fit and self._is_test(use)), None)
        return None

    def _by_searches(self) -> Iterator[Selection]:
        """Optuna calls an objective for each trial, and keeps the best of what it returns."""
        for search in self._program.calls(Op(".optimize")):
            made = search.first.origin
            if not made or not made.name.startswith("optuna."):
                continue
            for use in self._uses:
                trial = next((each for each in use.at.invocations if each.function in search.inputs), None)
                if trial and trial.result and self._test_behind(trial.result) is use:
                    best = {
                        held
                        for name, held in getattr(search.first, "vars", {}).items()
                        if name == "best_value"
                    }
                    shown = self._where_shown(best)
                    own = self._rows_of(use).identity
                    later = (
                        each
                        for each in self._uses
                        if each.at.entry is search.entry and each.at.born > search.born
                    )
                    again = next((each.at for each in later if self._rows_of(each).identity is own), None)
                    yield Selection(use.at, "which trial is kept", use, shown or again)

    def _where_shown(self, winners: set[Value], contest: Contest | None = None) -> Site | None:
        """A round's own score is a winner only on a branch of its contest."""
        for at, given in self._program.shared(_outputs):
            for value in ancestors(given, _worded):
                is_joined = value.op in JOINS and value.origin and not winners.isdisjoint(value.origin.args)
                if is_joined or (value in winners and (not contest or contest.outcome_at(at) is not None)):
                    return at
        return None


_DRAWS = (ops.ELEMENT, ops.BATCH, ops.ATTRIBUTE, ops.GETITEM)


def _side_of(words: set[str], dataset: Value) -> Side | None:
    """A library's test split needs no name, but one that speaks of validation outweighs it."""
    if not hints.VALIDATION.isdisjoint(words):
        return Side.VALIDATION
    # The project's own `train=False` as often stands for its validation rows.
    is_own = getattr(dataset, "cls", None) is not None
    made = dataset.origin if roles.DATASET in dataset.types else None
    is_test_split = made and (
        (constant(made["train"]) is False and not is_own) or constant(made["split"]) == "test"
    )
    is_test = is_test_split or (hints.TRAINING.isdisjoint(words) and not hints.TEST.isdisjoint(words))
    return Side.TEST if is_test else None


def _uses_by_result(program: Program) -> dict[Value, Use]:
    return {use.result: use for use in program.shared(model_uses) if use.result}


def _collected(value: Value) -> list[Value]:
    """The scores in a list, a dict or an array that was made of one."""
    if isinstance(value, (Tuple, List, Dict)):
        return contents_of(value)
    made = value.origin
    return (
        made.args
        if made and made.op in (ops.TENSOR, ops.EITHER) and not isinstance(made.first, Const)
        else []
    )


def _worded(value: Value) -> list[Value]:
    if isinstance(value, (Tuple, List, Dict)):
        return contents_of(value)
    return value.origin.inputs if value.origin and value.op in _WORDING else []


def _outputs(program: Program) -> list[tuple[Site, Value]]:
    """What is printed, logged or shown in a notebook, the last first."""
    found: list[tuple[Site, Value]] = [(each, Tuple(tuple(each.inputs))) for each in program.calls(*_OUTPUTS)]
    found += [(each.at, each.value) for each in program.events(Discarded) if may_be_shown(each.at)]
    return found[::-1]
