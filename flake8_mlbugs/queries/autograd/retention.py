"""The totals and collections that keep a tensor, and with it its graph, past one iteration."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.flow.notes import Appended, ItemSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, operands_through, unwrapped
from flake8_mlbugs.core.values.kinds import Choice, Data, Dict, List, Tuple, Value, constant, exact_items
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD, Backward
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.autograd.gradients import comes_from_network, is_in_place
from flake8_mlbugs.queries.autograd.objectives import PASSES_ON, REDUCTIONS
from flake8_mlbugs.queries.autograd.spelling import is_collected
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.users import applied_to, users_of

_KEEPS_GRAPH = (
    PASSES_ON
    | REDUCTIONS
    | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.NEG, ops.EITHER, ops.SQRT, ops.EXP}
    | {ops.UNSQUEEZE, ops.RESHAPE, ops.CAT}
)
_TYPE_TESTS = (ops.ISINSTANCE, ops.HASATTR, Op("torch.is_tensor"), Op("builtins.type"))
_GATHERS = (Op("builtins.sum"), ops.STACK, ops.CAT)


class Kept(NamedTuple):
    """At `at`, `value` goes into a total or a collection that has existed since the tick `since`."""

    at: Site
    value: Value
    since: int
    verb: str


def kept_values(program: Program, terms: Collection[Value]) -> Iterator[Kept]:
    """Where the graph of one of `terms` is kept."""

    def carries(value: Value) -> bool:
        return any(each in terms for each in carried(value))

    for appended in program.events(Appended):
        if carries(appended.value) and (holder := _growing_holder(program, appended)):
            yield Kept(appended.at, appended.value, holder.born, "stored")
    for backward in program.events(Backward):
        for step in backward.at.invocations:
            if isinstance(step.parent, Loop) and step.result and is_collected(step):
                yield Kept(step.at, step.result, step.parent.at.born, "collected")
    for entry in program.events(ItemSet):
        counts = [each.iterable.op for each in entry.at.loops if each.item is entry.index and each.iterable]
        # An array takes the number alone.
        if Op("builtins.range") in counts and roles.NDARRAY not in entry.owner.types:
            yield Kept(entry.at, entry.value, entry.owner.born, "stored")
    for call in program.calls(ops.ADD, ops.CAT):
        parts = call.args if call.op == ops.ADD else exact_items(call.first) or ()
        for total, added in (parts, parts[::-1]) if len(parts) == 2 and FORWARD not in call.ambient else ():
            is_newer = added.born > total.born or total.op in (ops.GETITEM, Op(".get"))
            if is_newer and isinstance(added, Data) and carries(added):
                if (since := _age_of_total(program, call, total)) is not None:
                    yield Kept(call, added, since, "summed" if call.op == ops.ADD else "stored")


def _growing_holder(program: Program, appended: Appended) -> Value | None:
    """None if the collection has a greatest length, or items are taken out."""
    owner, at = appended.owner, appended.at
    if owner.origin and "maxlen" in owner.origin.keywords:
        return None
    for each in applied_to(program, owner, Op(".pop"), Op(".popleft"), Op(".clear")):
        if each.name != "clear" or (each.loops, each.entry, each.guards) == (at.loops, at.entry, at.guards):
            return None
    defaults = users_of(program, owner, (Op(".setdefault"),))
    return next((each.first for each in defaults if each.args[-1] is owner), owner)


def _age_of_total(program: Program, call: Call, total: Value) -> int | None:
    """If the sum goes back into what held `total`, a time before which that holder existed."""
    for loop in reversed(call.loops):
        replaced = program.shared(_replaced_by_sums).get((loop, call))
        if replaced and not replaced.isdisjoint(carried(total)):
            return loop.born - 1
    if not is_in_place(call):
        # `totals[key] = totals.get(key, 0) + loss`
        read = unwrapped(total, frozenset({ops.EITHER})).origin
        entries = [each for each in program.events(ItemSet, call.entry) if each.value is call.result]
        return next((each.owner.born for each in entries if read and each.owner in read.args[:1]), None)
    if type(total) is Data and total.origin is None and call.loops and call.invocations:
        # Nothing before the loop has set it, so an earlier round does: `if step == 0: total = loss`.
        return call.loops[0].born - 1
    if isinstance(total, Data) and not comes_from_network(total):
        return unwrapped(total, frozenset({ops.GETITEM})).born
    return None


def _replaced_by_sums(program: Program) -> dict[tuple[Loop, Call], set[Value]]:
    """For each addition in a loop, the values from before the loop that its result goes on to replace."""
    replaced: dict[tuple[Loop, Call], set[Value]] = {}
    for loop in program.events(Loop):
        for old, new in loop.replaced:
            for each in carried(new):
                if each.origin and each.op == ops.ADD:
                    replaced.setdefault((loop, each.origin), set()).add(old)
    return replaced


def carried(value: Value) -> Iterator[Value]:
    """The value, and those whose graph it plainly includes."""

    def sources(each: Value) -> Iterable[Value]:
        call = each.origin
        if call and call.op == ops.GETITEM and constant(call.args[-1], 0) is None:
            return call.args[:1]
        if isinstance(each, Choice):
            if call and call.op == ops.EITHER and isinstance(call.node, ast.Subscript):
                return ()  # a computed key need not be that of the loss
            # `x.item() if is_tensor(x) else x` keeps no tensor.
            return [option for guards, option in each.alternatives if not any(map(_tests_type, guards))]
        if call and call.op == Op(".apply") and isinstance(function := call.first, Class):
            return call.args[1:2] if "torch.autograd.Function" in function.instance_types else ()
        return inputs_of(each) if each.op in _KEEPS_GRAPH or isinstance(each, (Tuple, List, Dict)) else ()

    return ancestors(value, sources)


def _tests_type(guard: Guard) -> bool:
    tested = operands_through(guard.value, (ops.EQ, ops.NE, ops.IS, ops.IS_NOT, ops.IN, ops.NOT_IN))
    return any(each.op in _TYPE_TESTS for each in tested)


def differentiating_total(kept: Kept, spent: Backward) -> Effect:
    """A backward pass from the total or the collection itself. `spent` is the one that its items have had."""
    at = kept.at

    def since_kept(value: Value) -> Iterable[Value]:
        return inputs_of(value) if value.born > at.born or not value.born else ()

    def starts_from_it(program: Program, backward: Backward, value: Value) -> bool:
        if backward.at.born < at.born or any(each.at is at for each in backward.at.invocations):
            return False
        return any(
            each.origin is at or (each.op in _GATHERS and each.born > at.born and value in ancestors(each))
            for each in ancestors(backward.loss, since_kept)
        )

    def may_start_from_it(program: Program, unseen: Unseen, value: Value) -> bool:
        # A graph that has been freed cannot be differentiated again.
        if unseen.at.born < at.born or not (spent.at["retain_graph"] or spent.at["create_graph"]):
            return False
        given = (each for argument in unseen.at.inputs for each in carried(argument))
        return any(each.origin is at for each in given) if kept.verb == "summed" else unseen.reaches(value)

    return Effect((Backward,), starts_from_it, may_start_from_it)
