"""A score that is compared with the best so far, and what hangs on the outcome."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ORDERINGS, ancestors, second_operand, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    External,
    Value,
    constant,
    contents_of,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import FORWARD, Augmented, Replaced
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.syntax.operands import operand_node
from flake8_mlbugs.queries.training.checkpoints.saves import keepings
from flake8_mlbugs.queries.values.directions import SAME_NUMBER, Direction, direction_of, named_direction
from flake8_mlbugs.source.syntax import quote

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

EXTREMES = {Op("builtins.max"): True, Op("builtins.min"): False, ops.MAXIMUM: True, ops.MINIMUM: False}
"""Whether each keeps the higher."""
_LOGIC = frozenset({ops.AND, ops.OR, ops.BOOL, ops.ITEM, ops.EITHER, ops.ALL, ops.ANY})
_HUGE = ("inf", "Inf", "infty", "Infinity", "maxsize", "float_info.max")


class Side(NamedTuple):
    """One side of a comparison, less its margin, and how it is written."""

    value: Value
    node: ast.expr | None

    @property
    def text(self) -> str:
        return quote(self.node, hints.name_of(self.value, "the score"))


class Contest(NamedTuple):
    """`score > best`, in any spelling."""

    at: Call
    score: Side
    best: Side
    true_if_higher: bool
    updates: list[Replaced]
    """The assignments that give the best score a new value."""
    keeps: list[Call]
    """What saves or copies a model on one outcome only."""
    counts: list[Call]
    """What adds one to a counter on one outcome only."""

    def outcome_at(self, site: Site) -> bool | None:
        """Whether a site runs if the score is the higher, or the lower. None if it does not hang on that."""
        for guard in site.guards:
            if guard.born >= min(self.score.value.born, self.best.value.born):
                if (truth := _truths(guard).get(self.at)) is not None:
                    return truth == self.true_if_higher
        return None

    @property
    def keeps_the_higher(self) -> bool | None:
        """By where the best score is updated; else by where the model is kept, or patience runs out."""
        updated = {self.outcome_at(each.at) for each in self.updates} - {None}
        kept = {self.outcome_at(each) for each in self.keeps}
        waits = {not self.outcome_at(each) for each in self.counts}
        running = {EXTREMES[op] for each in self.updates if (op := each.new.op) in EXTREMES}
        said = (updated, running, waits & kept, kept, waits)
        return next((next(iter(each)) for each in said if len(each) == 1), None)

    @property
    def picks_a_model(self) -> bool:
        higher = self.keeps_the_higher
        return any(self.outcome_at(each) is higher for each in self.keeps)

    @property
    def tries_patience(self) -> bool:
        higher = self.keeps_the_higher
        return higher is not None and any(self.outcome_at(each) is not higher for each in self.counts)

    def direction(self, program: Program) -> Direction | None:
        """Whether the score is better high or low. The key that it is read under is a name too."""
        found = direction_of(program, self.score.value)
        is_entry = isinstance(self.score.node, ast.Subscript) and isinstance(
            self.score.node.slice, ast.Constant
        )
        named = named_direction(self.score.text.rpartition("[")[2]) if is_entry and not found else None
        return found if named is None else Direction(named)

    def is_called(self, words: frozenset[str]) -> bool:
        """Whether the name of the best score has one of the words."""
        written = quote(self.best.node, "") if self.best.node else ""
        return not words.isdisjoint(hints.words(written)) or hints.named(self.best.value, words)


def _truths(guard: Guard) -> dict[Call, bool]:
    """The comparisons in a condition, each with the way in which it pushes towards this branch."""
    found: dict[Call, bool] = {}
    queue, seen = [(guard.value, guard.truth)], set()
    for value, truth in () if guard.is_equality else queue:
        if (call := value.origin) and value not in seen:
            seen.add(value)
            if call.op in ORDERINGS:
                found[call] = truth
            elif call.op in _LOGIC or call.op == ops.NOT:
                queue += [(each, truth != (call.op == ops.NOT)) for each in call.args]
    return found


def start_of(value: Value) -> float | None:
    """The number that a variable was first given. Infinity, in any spelling, is one."""
    value = unwrapped(value, frozenset({ops.UNSTABLE, ops.ITEM, ops.TENSOR}))
    if value.origin and value.op == ops.NEG:
        number = start_of(value.origin.first)
        return None if number is None else -number
    if isinstance(value, External):
        return math.inf if value.name.partition(".")[2] in _HUGE else None
    written = constant(value)
    if isinstance(written, str) and written.lower().lstrip("+-") in ("inf", "infinity"):
        return float(written)
    return written if isinstance(written, (int, float)) and not isinstance(written, bool) else None


def is_same_score(one: Value, other: Value) -> bool:
    return unwrapped(one, SAME_NUMBER) is unwrapped(other, SAME_NUMBER)


def _is_a_margin(value: Value) -> bool:
    return isinstance(value, (Const, Attribute, Argument)) or value.op in (ops.GETITEM, Op(".get"))


def _side(call: Call, value: Value) -> Side:
    made = value.origin
    if made and isinstance(value, Data) and not value.names and len(made.args) == 2:
        margin = made.args[1]
        factor = constant(margin)
        is_shifted = made.op in (ops.ADD, ops.SUB) and _is_a_margin(margin)
        if is_shifted or (made.op == ops.MUL and isinstance(factor, float) and factor > 0):
            return Side(made.first, operand_node(made, made.first))
    return Side(value, operand_node(call, value))


def _sides(call: Call) -> Iterator[tuple[Side, Side]]:
    """The two things that are ranked. `a - b > margin` ranks `a` and `b`."""
    left, right = call.first, second_operand(call)
    if left is right and isinstance(call.node, ast.Compare):
        yield Side(left, call.node.left), Side(right, call.node.comparators[0])
        return
    yield _side(call, left), _side(call, right)
    if (gain := left.origin) and left.op == ops.SUB and len(gain.args) == 2 and _is_a_margin(right):
        one, other = (Side(each, operand_node(gain, each)) for each in gain.args)
        yield one, other


def already_holds(best: Value, score: Value) -> bool:
    """Whether the best score was taken after this round's score had been added."""
    made = best.origin
    if made is None or best.op not in EXTREMES:
        return is_same_score(best, score)
    listed = sequence_of(made.first) if len(made.args) == 1 else None
    return any(is_same_score(each, score) for each in (listed.items[-1:] if listed else made.args))


class _Finder:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._replaced: dict[Value, list[Replaced]] = {}
        for each in program.events(Replaced):
            self._replaced.setdefault(each.old, []).append(each)

    def contest(self, call: Call) -> Contest | None:
        rises = call.op in (ops.GT, ops.GE)
        candidates = [
            Contest(call, score, best, higher, [], [], [])
            for left, right in _sides(call)
            for score, best, higher in ((left, right, rises), (right, left, not rises))
            if isinstance(score.value, Data)
            and start_of(score.value) is None
            and score.value.op != ops.COUNTER
            if not isinstance(best.node, ast.Constant)
            if "best" in hints.words(best.text) or "best" not in hints.words(score.text)
        ]
        for each in candidates:
            each.updates.extend(self._updates(each))
        found = next((each for each in candidates if each.updates), None)
        return found or next(filter(_has_a_standing_best, candidates), None)

    def _updates(self, contest: Contest) -> Iterator[Replaced]:
        score, best = contest.score.value, contest.best
        for each in self._replaced.get(best.value, ()):
            if each.at.born < contest.at.born or each.at.entry is not contest.at.entry:
                continue
            is_beside = each.at.scope_node is contest.at.scope_node and isinstance(best.node, ast.Name)
            if is_beside and quote(each.at.node, "") != best.text:
                continue  # another variable that started with the same value
            if any(already_holds(option, score) for option in each.new.options()):
                yield each
            elif contest.outcome_at(each.at) is not None and quote(each.at.node, "") == best.text:
                # The score may be worked out a second time. A counter or a constant is no score.
                if not isinstance(each.new, Const) and each.new.op not in (ops.ADD, ops.SUB, ops.MUL):
                    yield each


def _has_a_standing_best(contest: Contest) -> bool:
    """With no update in sight: one side is a variable at its first value, or the extreme of some scores."""
    score, best = contest.score.value, contest.best
    if best.value.op in EXTREMES:
        return any(is_same_score(each, score) for each in ancestors(best.value, _gathered))
    if is_same_score(best.value, score):
        return contest.is_called(hints.BEST) and not hints.BEST.intersection(hints.words(contest.score.text))
    is_variable = isinstance(best.node, (ast.Name, ast.Attribute, ast.Subscript))
    return is_variable and any(start_of(each) is not None for each in best.value.options())


def _gathered(value: Value) -> list[Value]:
    return value.origin.args if value.origin and value.op in EXTREMES else contents_of(value)


def contests(program: Program) -> list[Contest]:
    """In the order of the run. Use through `program.shared`."""
    calls = [
        each
        for each in program.calls(*ORDERINGS)
        if FORWARD not in each.ambient and (each.loops or each.entry.function)
    ]
    if not calls:
        return []
    finder = _Finder(program)
    found = {call: contest for call in calls if (contest := finder.contest(call))}
    if found:
        for at in program.shared(keepings):
            for contest in _deciding(at, found):
                contest.keeps.append(at)
        for added in program.events(Augmented):
            if added.at.op == ops.ADD and constant(added.at.args[1]) == 1:
                for contest in _deciding(added.at, found):
                    if (
                        len(added.at.invocations_apart_from(contest.at)) <= 1
                        and added.at.loops == contest.at.loops
                    ):
                        contest.counts.append(added.at)
    return list(found.values())


def _deciding(at: Site, found: dict[Call, Contest]) -> list[Contest]:
    """What is done to the winner after the loop stands under the same guards, and is left out."""
    tests = (call for guard in at.guards for call in _truths(guard) if call in found)
    return [found[call] for call in tests if all(map(at.inside, call.loops[:1]))]


def has_a_mirror(program: Program, contest: Contest) -> bool:
    """Whether the same two are also ranked the other way round, so that a mode chooses between the tests."""
    return any(
        each.at.node is not contest.at.node
        and is_same_score(each.score.value, contest.score.value)
        and each.at.invocations[-1:] == contest.at.invocations[-1:]
        and (each.best.text == contest.best.text or isinstance(contest.score.value, Choice))
        and each.keeps_the_higher is not contest.keeps_the_higher
        for each in program.shared(contests)
    )
