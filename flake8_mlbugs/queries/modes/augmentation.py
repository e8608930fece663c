"""Random augmentation on the way from a data set to a network."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    Const,
    Data,
    Dict,
    List,
    Object,
    Some,
    Tuple,
    Value,
    constant,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import DRAWS
from flake8_mlbugs.queries.program import Program

_AUGMENTING = frozenset({"augment", "augmentation", "augmented", "aug", "jitter"})
_REARRANGING = frozenset({"flip", "fliplr", "flipud", "hflip", "vflip", "roll", "rot90", "rotate"})
_FORMULA = frozenset({ops.MUL, ops.ADD, ops.SUB, ops.LT, ops.GT, ops.LE, ops.GE, ops.ITEM, ops.AND})


def _random_draws(program: Program) -> list[Call]:
    """The transforms and draws that come out otherwise on each call."""
    return [each for each in program.calls(ops.AUGMENT, *DRAWS) if each.op == ops.AUGMENT or _is_a_draw(each)]


def augmentation_of(program: Program, value: Value, use: Site) -> Call | None:
    """The first random step behind a value that no setting switches off, unless it makes several views."""
    draws = program.shared(_random_draws)

    def sources(each: Value) -> Iterable[Value]:
        is_computed = isinstance(each, Data) and each.born > draws[0].born
        return inputs_of(each) if is_computed or isinstance(each, (Tuple, List, Dict)) else ()

    behind = ancestors(value, sources) if draws else ()
    made = [each.origin for each in behind if each.origin and isinstance(each, Data)]
    steps = [each for each in made if _augments(each) and _always_runs(each, use)]
    views = [each for each in steps if each.written_at.node is steps[0].written_at.node]
    lists = (sequence_of(each) for each in ancestors(value, sources)) if views else ()
    for run in (item for each in lists if each for item in each.items if isinstance(item, Some)):
        # A loop that fills a list from one image makes a view on each round.
        filled = {each.origin for each in ancestors(Tuple(run.items), sources)}
        if run.repeated and views[0] in filled and _is_of_one_sample(views[0]):
            return None
    # Where the sample comes from one of several data sets, each has a run of the step, and it is one view.
    arms = [each.options() for each in ancestors(value, sources)] if len(views) > 1 else []
    for options in (each for each in arms if len(each) > 1):
        runs = [{step.origin for step in ancestors(each, sources)}.intersection(views) for each in options]
        kept = max(runs, key=len)
        views = [each for each in views if each in kept or not any(each in run for run in runs)]
    return steps[-1] if len(views) == 1 else None


def _is_of_one_sample(step: Call) -> bool:
    return any(each.function.name == "__call__" for each in step.invocations)


def _augments(call: Call) -> bool:
    if call.op == ops.AUGMENT:
        return True
    if call.name.rpartition(".")[2] in _REARRANGING:
        # What was drawn before the sample was asked for turns the whole data set in the same way.
        since = next((each.born for each in call.invocations[::-1] if each.function.name == "__getitem__"), 0)
        given = (*call.inputs[1:], *(guard.value for guard in call.guards if guard.born > since))
        return any(_is_random(each, since) for each in given)
    if call.op not in (ops.ADD, ops.MUL) or not call.invocations:
        return False
    function = call.invocations[0].function
    named = hints.named(function, _AUGMENTING) or (
        function.owner and hints.named(function.owner, _AUGMENTING)
    )
    switched = any(hints.named(each, _AUGMENTING) for each in call.invocations[0].arguments.values())
    return (
        bool(named or switched)
        and len(call.args) == 2
        and _is_random(call.args[0]) != _is_random(call.args[1])
        and not any(isinstance(each, Const) for each in call.args)
    )


def _is_random(value: Value, since: int = 0) -> bool:
    """Whether a value is a fresh random draw, perhaps scaled or compared."""

    def operands(each: Value) -> Iterable[Value]:
        if _may_have_no_chance(each):
            return ()
        return inputs_of(each) if each.op in _FORMULA or isinstance(each, Tuple) else ()

    return any(
        each.origin and each.born > since and _is_a_draw(each.origin) for each in ancestors(value, operands)
    )


def _may_have_no_chance(test: Value) -> bool:
    """`random() < p`, where `p` is 0 or is set to 0 on some branch."""
    if not test.origin or test.op not in (ops.LT, ops.LE, ops.GT, ops.GE) or len(test.origin.args) != 2:
        return False
    low, high = test.origin.args if test.op in (ops.LT, ops.LE) else test.origin.args[::-1]
    return any(constant(each) == 0 for each in high.options()) or any(
        constant(each) == 1 for each in low.options()
    )


def _is_a_draw(call: Call) -> bool:
    """What a constructor or the module's body draws is drawn once."""
    return call.op in DRAWS and bool(call.invocations) and call.invocations[0].function.name != "__init__"


def _always_runs(step: Call, use: Site) -> bool:
    return all(
        guard in use.guards or isinstance(guard.value, Object) or _is_random(guard.value)
        for guard in step.guards
    )
