"""What goes wrong with the best score so far."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.values.graph import ancestors, operands_through
from flake8_mlbugs.core.values.kinds import Value, constant
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import Augmented, ItemSet, Replaced, Step, Tested
from flake8_mlbugs.queries.paths.absence import Effect, inside
from flake8_mlbugs.queries.paths.loop_kinds import is_epoch_loop
from flake8_mlbugs.queries.syntax.edits import may_stop_early
from flake8_mlbugs.queries.syntax.handles import assigned_to
from flake8_mlbugs.queries.syntax.statements import attributes_named, bindings_of, dotted, enclosing
from flake8_mlbugs.queries.training.checkpoints.contests import (
    EXTREMES,
    Contest,
    already_holds,
    contests,
    is_same_score,
    start_of,
)
from flake8_mlbugs.queries.training.checkpoints.saves import keepings, saves
from flake8_mlbugs.source.bindings import assigned_in
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import nodes_in, quote

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_EXTREME_WORDS = {True: frozenset({"max", "highest"}), False: frozenset({"min", "lowest"})}
_BEST_WORDS = hints.BEST.union(*_EXTREME_WORDS.values())
_LONGEST_NAME = 40
_CUT_SHORT = Effect((), lambda *_: False, lambda _, unseen, __: unseen.reason.is_limit)


def is_called_best(contest: Contest) -> bool:
    """`max_acc` is a record if the higher wins, and a bar if the lower does."""
    return contest.is_called(hints.BEST | _EXTREME_WORDS[contest.keeps_the_higher is not False])


def steers_training(program: Program, contest: Contest) -> bool:
    """Whether the outcome picks the model that is kept, or says when to stop."""
    if contest.picks_a_model:
        return True
    if not is_called_best(contest):
        return False
    loops = contest.at.loops[:1]
    stops = any(may_stop_early(each.at) and program.events(Step, each) for each in loops)
    return contest.tries_patience or (stops and bool(contest.updates))


def _starts(contest: Contest) -> list[float]:
    """The first values of the best score, turned so that the higher wins."""
    numbers = (start_of(each) for each in contest.best.value.options())
    higher = contest.keeps_the_higher
    sign = 1 if (contest.true_if_higher if higher is None else higher) else -1
    return [sign * each for each in numbers if each is not None]


def _starts_as_no_bar(program: Program, contest: Contest) -> bool:
    """Any score beats it, so it is meant to be replaced."""
    starts = _starts(contest)
    if -math.inf in starts:
        return True
    higher = contest.keeps_the_higher
    is_low = any(
        each <= (0 if (contest.true_if_higher if higher is None else higher) else -1) for each in starts
    )
    return is_low and is_called_best(contest)


def _is_carried(contest: Contest, loop: Loop) -> bool:
    """Whether the loop's next round finds a best score that this round has changed."""
    best = set(contest.best.value.options())
    for old, new in loop.replaced:
        if not best.isdisjoint(old.options()) and not best.issuperset(new.options()):
            if not contest.updates or any(
                contest.at.born < each.born or _is_won(contest, each) for each in new.options()
            ):
                return True
    return False


def _is_won(contest: Contest, value: Value) -> bool:
    return any(value in each.new.options() for each in contest.updates)


def standing_still(program: Program, contest: Contest) -> Site | None:
    """The loop, or the hook that is called again and again, in which the best score keeps its first value."""
    at, best = contest.at, contest.best
    if not _starts_as_no_bar(program, contest):
        return None
    if not at.loops:
        function = at.entry.function
        is_hook = function and function.owner and at.entry.caller and not contest.updates
        return function.at if function and is_hook and _is_set_once(contest) else None
    loop = at.loops[0]
    is_handed_in = at.invocations and best.text in at.invocations[0].arguments
    if (contest.score.value.born < loop.born or (is_handed_in and not contest.updates)) and not contest.keeps:
        return None
    if any(start_of(each) is None and loop.spans(each.born) for each in best.value.options()):
        return None  # it is looked up anew on each round, and the constant only stands in for a missing one
    if _is_carried(contest, loop) or _meets_later_scores(program, contest):
        return None
    if not contest.updates and at.scope_node is loop.at.scope_node:
        # A branch that leaves the loop, or that a constant rules out, is not in what the loop carries on.
        if any(quote(each, "") == best.text for each in _assigned_after_the_start(contest, loop)):
            return None
    is_local = isinstance(best.node, ast.Name)
    return loop.at if is_local or program.never(_CUT_SHORT, of=best.value, between=inside(loop, at)) else None


def _assigned_after_the_start(contest: Contest, loop: Loop) -> list[ast.expr]:
    return [each for each in loop.at.module.memo(assigned_in, loop.at.node) if each.lineno >= contest.at.line]


def _stores_of(at: Site, variable: ast.AST | None) -> list[ast.AST]:
    """All that assigns a variable; for an attribute, one of that name on any object of the module."""
    if isinstance(variable, ast.Attribute):
        return [each for each in attributes_named(at.module, variable.attr) if type(each.ctx) is ast.Store]
    return bindings_of(at, variable.id) if isinstance(variable, ast.Name) else []


def _is_set_once(contest: Contest) -> bool:
    if not isinstance(contest.best.node, ast.Attribute):
        return False  # only an attribute lasts from one call to the next
    written = _stores_of(contest.at, contest.best.node)
    return len(written) == 1 and any(
        getattr(each, "name", "") == "__init__" for each in enclosing(contest.at.module, written[0])
    )


class Unset(NamedTuple):
    """A test of `best is None or score < best`, or the same with `elif`."""

    at: Site
    best: str
    score: str
    stays_none: bool
    """Otherwise it keeps the first round's score."""


def never_past_the_first(program: Program) -> Iterator[Unset]:
    """The best scores that start as None, and take no score that wins a comparison.

    While one is None the comparison is not run, so it is found from the source round what it decides.
    """
    counted = (each.at for each in program.events(Augmented) if constant(each.at.args[1]) == 1)
    decided = dict.fromkeys(at for each in (*program.shared(keepings), *counted) for at in each.route)
    for at in decided:
        if not at.module.memo(_may_test_for_none, at.module) or not (
            at.loops or (at.entry.function and at.entry.function.owner)
        ):
            continue
        for branch in (each for each in enclosing(at.module, at.node) if isinstance(each, ast.If)):
            if (found := _first_or_better(branch)) and not _BEST_WORDS.isdisjoint(
                hints.words(dotted(found[1]))
            ):
                comparison, best, score = found
                stores = [at.on(each) for each in _stores_of(at, best)]
                later = [each for each in stores if not _is_none(assigned_to(each))]
                is_bare = not isinstance(branch.test, ast.BoolOp)
                firsts = [
                    each
                    for each in later
                    if is_bare and set(enclosing(at.module, each.node)) & {*branch.body}
                ]
                if len(stores) > len(later) == len(firsts):
                    yield Unset(at.on(comparison), dotted(best), quote(score, "score"), not later)


def _may_test_for_none(module: SourceModule) -> bool:
    """The text only spares most modules the walk."""
    before = module.source.lower().split("is none")[:-1]
    return any(word in each[-_LONGEST_NAME:] for each in before for word in _BEST_WORDS)


def _is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _first_or_better(branch: ast.If) -> tuple[ast.Compare, ast.expr, ast.expr] | None:
    """The comparison, the best score and the new one."""
    first, *rest = branch.test.values if isinstance(branch.test, ast.BoolOp) else [branch.test]
    if not (
        isinstance(first, ast.Compare) and type(first.ops[0]) is ast.Is and _is_none(first.comparators[0])
    ):
        return None
    for test in rest or [each.test for each in branch.orelse[:1] if isinstance(each, ast.If)]:
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Lt, ast.LtE, ast.Gt, ast.GtE)):
            sides = test.left, test.comparators[0]
            for best, score in (sides, sides[::-1]):
                if dotted(first.left) and dotted(first.left) in map(dotted, nodes_in([best])):
                    return test, first.left, score
    return None


def _meets_later_scores(program: Program, contest: Contest) -> bool:
    """Within one round, as when a few models are listed and each is compared in turn."""

    def follows(later: Contest, earlier: Contest) -> bool:
        return any(_is_won(earlier, each) for each in later.best.value.options())

    others = (each for each in program.shared(contests) if each is not contest)
    return any(follows(each, contest) or follows(contest, each) for each in others)


def forgetting_epochs(program: Program, contest: Contest) -> Site | None:
    """The epoch loop that starts the best score afresh, while one file takes each epoch's best model."""
    at = contest.at
    if len(at.loops) < 2 or not contest.picks_a_model or not _starts_as_no_bar(program, contest):
        return None
    outer = at.loops[1]
    if not contest.updates or not is_epoch_loop(outer, at):
        return None
    if any(_is_won(contest, each) for _, new in outer.replaced for each in ancestors(new, _carried_from)):
        return None
    paths = [each.path for each in program.shared(saves) if each.at in contest.keeps]
    is_one_file = paths and all(
        path and not any(each.op == ops.COUNTER or each.op == ops.UNSTABLE for each in ancestors(path))
        for path in paths
    )
    return outer.at if is_one_file else None


def _carried_from(value: Value) -> list[Value]:
    is_passed_on = value.op in (ops.EITHER, ops.CARRIED, *EXTREMES)
    return value.origin.args if value.origin and is_passed_on else []


def overwriting(program: Program, contest: Contest) -> Replaced | None:
    """The assignment that makes this round's score the best one, whether it won or lost."""
    if not _is_branched_on(program, contest):
        return None
    others = [
        each
        for each in program.shared(contests)
        if each is not contest and each.best.value is contest.best.value
    ]
    plain = [
        each
        for each in contest.updates
        if is_same_score(each.new, contest.score.value)
        if all(other.outcome_at(each.at) is None for other in others)
    ]
    outcomes = {contest.outcome_at(each.at): each for each in plain if _has_no_test_of_its_own(contest, each)}
    if None in outcomes:
        return outcomes[None]
    kept = next((contest.outcome_at(each) for each in contest.keeps), contest.true_if_higher)
    return outcomes[not kept] if len(outcomes) == 2 else None


def _is_branched_on(program: Program, contest: Contest) -> bool:
    """A constant beside it, as in `loss < best or always_save`, may settle the test."""
    tests = (
        each.value for each in program.events(Tested, contest.at.entry) if each.at.born > contest.at.born
    )
    return any(
        part.origin is contest.at
        for each in tests
        for part in operands_through(each, (ops.AND, ops.OR, ops.NOT))
    )


def _has_no_test_of_its_own(contest: Contest, update: Replaced) -> bool:
    known = {each.key for each in contest.at.guards}
    others = [each for each in update.at.guards if each.key not in known]
    return not others or (len(others) == 1 and others[0].value.origin is contest.at)


def _is_another_entry(program: Program, contest: Contest) -> bool:
    """Keys that are worked out at run time are not told apart, but for how they are written."""
    read = contest.best.node
    if not isinstance(read, ast.Subscript) or isinstance(read.slice, ast.Constant):
        return False
    return not any(
        isinstance(each.at.node, ast.Subscript) and quote(each.at.node.slice, "") == quote(read.slice, "")
        for each in program.events(ItemSet)
        if each.value is contest.best.value
    )


def is_updated_too_early(program: Program, contest: Contest) -> bool:
    """The best score already has this round's, and the test asks for one that is strictly better."""
    best, higher = contest.best.value, contest.keeps_the_higher
    if not already_holds(best, contest.score.value) or _is_another_entry(program, contest):
        return False
    if best.op not in EXTREMES:
        return True
    is_strict = (contest.at.op in (ops.GT, ops.LT)) == (contest.true_if_higher is higher)
    return is_strict and EXTREMES[best.op] is higher and best in contest.at.args


def cannot_be_beaten(program: Program, contest: Contest) -> bool:
    """It starts at the far end: at infinity where the higher wins, or at 0 where the lower error does."""
    higher, starts = contest.keeps_the_higher, _starts(contest)
    if higher is None or not starts or not _decides_alone(program, contest):
        return False
    if any(contest.outcome_at(each.at) is not higher for each in contest.updates):
        return False
    if min(starts) == math.inf:
        return True
    direction = contest.direction(program)
    is_error = direction and not direction.is_better_high and not higher and _is_never_negative(contest)
    return bool(is_error) and min(starts) >= 0


def _is_never_negative(contest: Contest) -> bool:
    signed = (ops.NEG, ops.SUB, ops.LOG, ops.LOG_PROB)
    formula = operands_through(contest.score.value, _FORMULA)
    return all(each.op not in signed for each in formula)


_FORMULA = frozenset(
    {ops.ADD, ops.MUL, ops.DIV, ops.MEAN, ops.SUM, ops.ITEM, ops.CARRIED, ops.EITHER, ops.DETACH}
)


def _decides_alone(program: Program, contest: Contest) -> bool:
    """No other test, such as `epoch == 0`, gives the best score its first real value."""
    at = contest.at
    if not at.loops or not any(each.value is at.result for each in program.events(Tested, at.loops[0])):
        return False
    targets = at.module.memo(assigned_in, at.loops[0].at.node) if at.module is at.loops[0].at.module else []
    written = sum(quote(each, "") == contest.best.text for each in targets)
    others = [each for each in at.guards_within(at.loops[0]) if contest.best.value in ancestors(each.value)]
    first_round = [each for each in at.guards_within(at.loops[0]) if each.value.op == ops.COUNTER]
    return written <= len(contest.updates) and not others and not first_round
