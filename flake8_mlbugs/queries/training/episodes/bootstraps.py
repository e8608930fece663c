"""`reward + discount * value(next)`, and which end of an episode cuts its second term."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, ancestors, operands_through, unwrapped
from flake8_mlbugs.core.values.kinds import Choice, Value, constant
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain import hints, keras_models, ops
from flake8_mlbugs.domain.events import FORWARD, ItemSet
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.mentions import is_enclosed
from flake8_mlbugs.queries.training.episodes.steps import (
    FLAGS,
    RESET,
    SAME_NUMBERS,
    Episodes,
    Part,
    is_each_environment,
    sets_a_time_limit,
    steps_of,
    tests_of,
)
from flake8_mlbugs.queries.values.use import reads
from flake8_mlbugs.queries.values.users import descendants
from flake8_mlbugs.source.bindings import assigned_in

NO_TIME_LIMIT = r"^ALE/|NoFrameskip|Deterministic|^Blackjack|^CliffWalking"
"""Atari's limit is half an hour of play."""
NEVER_TERMINATE = r"^(HalfCheetah|Swimmer|Reacher|Pusher|Pendulum|HumanoidStandup)"
_MASKING = (ops.WHERE, ops.MASKED_FILL, ops.SETITEM, ops.MUL)
_AFTERWARDS = frozenset({*_MASKING, *SAME_NUMBERS, ops.ADD, ops.SUB})
_TOLD_TO_A_BUFFER = "TimeLimit.truncated"
_BEST = (ops.MAX, ops.AMAX, Op("builtins.max"))
_DISCOUNTS = frozenset({"gamma", "discount"})
_ESTIMATES = frozenset({ops.LINEAR, ops.FORWARD, ops.PREDICT, ops.KERAS_LAYER, ops.FLAX_APPLY})


class Cut(Enum):
    AT_EITHER_END = auto()
    AT_TIME_LIMIT_ONLY = auto()
    NEVER = auto()


class Miscut(NamedTuple):
    how: Cut
    at: Site
    """Where the flag is taken for the end of the task; if there is none, the bootstrap."""
    bootstrap: Call
    flag: Site | None = None


class _Bootstrap(NamedTuple):
    at: Call
    future: Value
    by_network: bool
    cutters: list[Value]


def miscut_bootstraps(program: Program) -> Iterator[Miscut]:
    if not program.shared(steps_of):
        return
    episodes = program.shared(Episodes)
    found = [each for call in program.calls(ops.ADD) if (each := _bootstrap(program, episodes, call))]
    cuts = [{part for value in each.cutters for part in episodes.behind(value)} & FLAGS for each in found]
    every = set().union(*cuts)
    if any(_is_overruled(episodes, value) for each in found for value in each.cutters):
        return
    if every == {Part.ENDED} and not _handles_time_limits(program, episodes, found):
        if sets_a_time_limit(program) or not is_each_environment(program, NO_TIME_LIMIT):
            yield from (
                _blame(episodes, each, Part.ENDED) for each, cut in zip(found, cuts, strict=True) if cut
            )
    elif every == {Part.TRUNCATED}:
        yield from (
            _blame(episodes, each, Part.TRUNCATED) for each, cut in zip(found, cuts, strict=True) if cut
        )
    elif not every:
        uncut = [each for each in found if each.by_network and _is_only_discounted(program, each)]
        if uncut and not is_each_environment(program, NEVER_TERMINATE):
            yield from (Miscut(Cut.NEVER, each.at, each.at) for each in uncut)


def _factors(value: Value) -> list[Value]:
    def parts(each: Value) -> Iterable[Value]:
        made = each.origin
        if made and made.op in (ops.MUL, ops.EITHER):
            return made.args
        return made.args[:1] if made and (made.op in SAME_NUMBERS or made.op == ops.ITEM) else ()

    return [each for each in ancestors(value, parts) if not parts(each)]


def _bootstrap(program: Program, episodes: Episodes, call: Call) -> _Bootstrap | None:
    if len(call.args) != 2 or FORWARD in call.ambient:
        return None
    for reward, future in (call.args, call.args[::-1]):
        options = [unwrapped(each, SAME_NUMBERS) for each in future.options()]
        if not any(each.op == ops.MUL for each in options) or not _is_reward(episodes, reward):
            continue
        estimates = [each for factor in _factors(future) for each in _estimates_in(episodes, factor)]
        if estimates or any(each.op in _BEST for each in _factors(future)):
            by_network = any(each.op != ops.GETITEM for each in estimates)
            return _Bootstrap(call, future, by_network, [future, *_other_cutters(program, episodes, call)])
    return None


def _is_reward(episodes: Episodes, value: Value) -> bool:
    """Also `reward - value`, as an advantage may begin, and a reward with a bonus."""
    terms = ancestors(
        value, lambda each: each.origin.args if each.origin and each.op in (ops.SUB, ops.ADD) else ()
    )
    return any(Part.REWARD in episodes.carried(each) for each in terms)


def _estimates_in(episodes: Episodes, factor: Value) -> Iterator[Value]:
    """The nearest output of a network, or entry of a table, that is of an observation."""
    for each in episodes.sources(factor):
        made = each.origin
        if made is None:
            continue
        if made.op == ops.GETITEM and made.first.op != ops.UNPACK:
            given = made.args[1:]
        elif made.op in _ESTIMATES or made.unseen or keras_models.called_by(each):
            given = made.inputs
        else:
            continue
        if any(_is_of_an_observation(episodes, argument, made.op == ops.GETITEM) for argument in given):
            yield each
            return


def _is_of_an_observation(episodes: Episodes, value: Value, is_index: bool) -> bool:
    for each in episodes.sources(value):
        if episodes.parts.get(each) is Part.OBSERVATION or (each.op == RESET and not is_index):
            return True
    return False


def _other_cutters(program: Program, episodes: Episodes, call: Call) -> Iterator[Value]:
    """The tests under which the sum is taken, and the masks that are put on it afterwards."""
    if is_enclosed(call, ast.If, ast.IfExp) or isinstance(call.context.region, Invocation):
        tests = [each.value for each in call.guards_within(call.context.region)]
        # `not (a or b)` also gives a guard for each of its parts.
        parts = {
            part
            for each in tests
            if each.origin and each.op in (ops.OR, ops.AND)
            for part in each.origin.args
        }
        yield from (each for each in tests if episodes.carried(each) & FLAGS and each not in parts)
    for user in descendants(program, call, _AFTERWARDS, SAME_NUMBERS | {ops.SUB}):
        if user.op in _MASKING:
            yield from (each for each in user.inputs if episodes.carried(each) & FLAGS)


def _is_overruled(episodes: Episodes, cutter: Value) -> bool:
    """Whether something that is no flag, such as a count of steps, can take the cut back."""
    for value in episodes.sources(cutter):
        if value in episodes.parts:
            continue
        if value.origin and value.op in (ops.AND, ops.BITAND):
            others = list(value.origin.args)
        else:
            others = tests_of(value) if any(constant(each) in (0, 1) for each in value.options()) else []
        if any(not episodes.behind(each) & FLAGS for each in others) and episodes.behind(value) & FLAGS:
            return True
    return False


def _handles_time_limits(program: Program, episodes: Episodes, found: list[_Bootstrap]) -> bool:
    """Whether one of the two flags alone is a mask, or decides which value is estimated or taken."""

    def is_alone(value: Value) -> bool:
        parts = operands_through(value, (ops.AND,))
        return any(episodes.carried(each) in ({Part.TERMINATED}, {Part.TRUNCATED}) for each in parts)

    masks = [
        each
        for call in program.calls(ops.WHERE, ops.MASKED_FILL, ops.MUL)
        if call not in episodes.merges
        for each in call.args
    ]
    masks += [call.args[1] for call in program.calls(ops.SETITEM, ops.GETITEM) if len(call.args) > 1]
    masks += [each.value for each in program.events(ItemSet) if constant(each.index) == _TOLD_TO_A_BUFFER]
    guards = [guard for call in program.calls(*_ESTIMATES) for guard in call.guards]
    for value in (each for bootstrap in found for each in episodes.sources(bootstrap.future)):
        guards += (
            [guard for own, _ in value.alternatives for guard in own] if isinstance(value, Choice) else ()
        )
    return any(map(is_alone, {*masks, *(each.value for each in guards if each.truth)}))


def _is_only_discounted(program: Program, bootstrap: _Bootstrap) -> bool:
    """Whether the future is a discount times an estimate, with nothing unknown that could be a mask."""
    factors = _factors(bootstrap.future)
    discounts = [each for each in factors if _is_discount(each)]
    if (
        len(factors) != 2
        or len(discounts) != 1
        or _is_by_data(bootstrap.at)
        or _may_be_replaced(bootstrap.at)
    ):
        return False
    (estimate,) = (each for each in factors if each not in discounts)
    way = ancestors(
        estimate, lambda each: () if each.op in _ESTIMATES or not each.origin else each.origin.args
    )
    if any(each.op in (ops.WHERE, ops.MASKED_FILL, ops.SETITEM) or isinstance(each, Choice) for each in way):
        return False
    users = descendants(program, bootstrap.at, _AFTERWARDS, SAME_NUMBERS)
    return not any(each.op in (ops.WHERE, ops.MASKED_FILL, ops.MUL) for each in users)


def _may_be_replaced(at: Call) -> bool:
    """Whether a later `if` gives the target another value."""
    match reads.to_statement(reads.path_to(at.module, at.node))[-2:]:
        case [parent, ast.Assign(targets=[ast.Name(id=name)]) as statement]:
            later = reads.statements_after(parent, statement)
            targets = (target for each in later if isinstance(each, ast.If) for target in assigned_in(each))
            return any(getattr(each, "id", None) == name for each in targets)
    return False


def _is_by_data(at: Call) -> bool:
    """Whether it is taken under a test of a plain value, which may be a flag that was lost sight of."""
    own = at.guards_within(at.context.region)
    return any(each.value.op not in (*COMPARISONS, ops.UNSTABLE, ops.OR) for each in own)


def _is_discount(value: Value) -> bool:
    number = constant(value)
    return 0.8 <= number < 1 if isinstance(number, float) else hints.named(value, _DISCOUNTS)


def _blame(episodes: Episodes, bootstrap: _Bootstrap, part: Part) -> Miscut:
    """The place to change is the first that stores or uses the flag, in the function that has both flags."""
    way = [each for value in bootstrap.cutters for each in episodes.sources(value)]
    flag = next(each for each in way if episodes.parts.get(each) is part)
    made = flag.origin or bootstrap.at
    stores = (each for stored in episodes.stores.values() for each in stored)
    places: list[Site] = [bootstrap.at, *(at for at, value in stores if part in episodes.carried(value))]
    for each in way:
        if each.origin and each is not flag and flag in (*each.origin.args, *tests_of(each)):
            places.append(each.origin)
    first = min((each for each in places if each.born > made.born), key=lambda each: each.born, default=made)
    at = next((each for each in first.route if each.invocations[:1] == made.invocations[:1]), made)
    how = Cut.AT_EITHER_END if part is Part.ENDED else Cut.AT_TIME_LIMIT_ONLY
    return Miscut(how, at, bootstrap.at, made)
