"""Sums in which a loss is detached, though the sum is meant to be differentiated."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import Choice, Const, Data, Tuple, Value, contents_of
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import FORWARD, FRAMEWORK, Backward
from flake8_mlbugs.queries.autograd.cuts import Cut, cut_of
from flake8_mlbugs.queries.autograd.gradients import comes_from_network
from flake8_mlbugs.queries.autograd.objectives import (
    PASSES_ON,
    REDUCTIONS,
    RESHAPES,
    is_coefficient,
    terms_of,
)
from flake8_mlbugs.queries.autograd.returns import KINDS_OF_LOSS, MONITORING, Returned, is_a_loss, is_record
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import CREATIONS, differentiable_inputs, gradients_off
from flake8_mlbugs.source.syntax import nodes_in

_SCALED = PASSES_ON | REDUCTIONS | RESHAPES | {ops.DIV, ops.NEG}
_WEIGHTS = frozenset(
    {"weight", "weights", "coef", "coefs", "coeff", "lambda", "lambdas", "factor", "args", "config", "cfg"}
)
_SCALES = frozenset({"scale", "scales"})
_ENTRIES = frozenset({ops.GETITEM, ops.ELEMENT})


def mixed_sums(program: Program) -> Iterator[tuple[Backward | Returned, Cut]]:
    """Each with the backward pass that it goes into or, with none in sight, the function that returns it."""
    for at in program.calls(ops.DETACH):
        cut = cut_of(at.result) if at.result and at.module is program.module else None
        if not cut or gradients_off(at) or not _is_a_term(program, cut.source):
            continue
        for total in program.calls_in(at.context.region.parent or at.entry, ops.ADD):
            if total.born > at.born and total.result and _adds_it_to_a_loss(total, cut):
                use = _use_of(program, total.result, cut)
                if isinstance(use, Backward) or (use and _is_mixed(program, total)):
                    yield use, cut
                    break


def hold_back_returned_cuts(program: Program) -> None:
    """A loss that is detached and given back is a gap: only a caller shows if it was to be trained on."""
    with hints.noting():  # no finding rests on the names that are read here
        for at in _cuts_left_to_the_caller(program):
            program.hold_back(at, at.entry.caller)


def _cuts_left_to_the_caller(program: Program) -> Iterator[Call]:
    for at in program.calls(ops.DETACH):
        if not (at.entry.caller and at.invocations and at.result) or at.module is not program.module:
            continue
        given = at.invocations[-1].result
        if not given or gradients_off(at) or FRAMEWORK in at.ambient or program.events(Backward, at.entry):
            continue
        if not _is_a_term(program, at.first):
            continue
        if _is_added(program, at) or _is_only_given_detached(at, given):
            if all(MONITORING.isdisjoint(hints.words(each.function.name)) for each in at.invocations):
                yield at


def _is_added(program: Program, detach: Call) -> bool:
    """To another value that keeps its graph, or taken from one, in the same expression."""
    for total in program.calls_in(detach.invocations[0], ops.ADD, ops.SUB):
        if total.born > detach.born and total.result and detach.node in nodes_in([total.node]):
            parts = set(ancestors(Tuple(tuple(total.args)), _parts))
            if detach.result in parts and parts.isdisjoint(ancestors(detach.first, _parts)):
                if any(map(_keeps_its_graph, parts)):
                    return True
    return False


def _is_only_given_detached(detach: Call, given: Value) -> bool:
    if not hints.named(detach.first, KINDS_OF_LOSS):
        return False
    results = Tuple(tuple(contents_of(given))) if is_record(given) else given
    sources = set(ancestors(results, differentiable_inputs))
    return detach.result in sources and sources.isdisjoint(terms_of(unwrapped(detach.first, _SCALED)))


def _is_a_term(program: Program, value: Value) -> bool:
    return value.origin is not None and (is_a_loss(program, value) or hints.named(value, KINDS_OF_LOSS))


def _adds_it_to_a_loss(total: Call, cut: Cut) -> bool:
    is_local = total.running_function is cut.at.running_function
    return is_local and _is_meant_as_a_loss(total) and cut.result in ancestors(total.result or Data(), _parts)


def _is_mixed(program: Program, total: Call) -> bool:
    """Another term is a loss that keeps its graph; or a `forward` gives the sum of a loop, and no other."""
    terms = ancestors(Tuple(tuple(total.args)), _parts)
    losses = (each for each in terms if each.op != ops.ADD and _is_a_term(program, each))
    if any(_keeps_its_graph(each) for loss in losses for each in ancestors(loss, _parts_or_joined)):
        return True
    call = next(iter(total.invocations), None)
    if not (call and call.function.name == "forward" and total.loops and total.loops[0].born > call.born):
        return False
    first = call.result.items[:1] if isinstance(call.result, Tuple) else [call.result or Data()]
    return any(part is total.result for each in first for part in ancestors(each, _parts_or_joined))


def _keeps_its_graph(core: Value) -> bool:
    """It was computed in sight. What a running total held before was not."""
    is_computed = type(core) is Data and core.op not in (None, ops.UNSTABLE, ops.EITHER, *CREATIONS)
    return is_computed and not _parts(core) and not cut_of(core)


def _is_meant_as_a_loss(total: Call) -> bool:
    if total.result and total.result.names:
        return hints.named(total.result, hints.LOSS)
    function = total.running_function
    names = (function.name, *(function.owner.names[:1] if function.owner else ())) if function else ()
    return any(hints.LOSS.intersection(hints.words(each)) for each in names)


def _parts(value: Value) -> list[Value]:
    """What a value adds up, averages or weights."""
    if isinstance(value, Tuple):
        return list(value.items)
    made = value.origin
    if made is None or not isinstance(value, Data):
        return []
    if made.op == ops.MUL:
        weighted = [each for each in made.args if not _is_a_weight(each)]
        return weighted if len(weighted) == 1 else []
    return made.args if made.op == ops.ADD else made.args[:1] if made.op in _SCALED else []


def _parts_or_joined(value: Value) -> Iterable[Value]:
    return value.origin.args if value.origin and value.op == ops.EITHER else _parts(value)


def _is_a_weight(factor: Value) -> bool:
    if isinstance(factor, Choice):
        return all(map(_is_a_weight, factor.options()))
    if isinstance(factor, Const) or factor.types[:1] in (("builtins.float",), ("builtins.int",)):
        return True
    is_named = any(
        hints.named(each, _WEIGHTS) or (hints.named(each, _SCALES) and hints.named(each, hints.LOSS))
        for each in (factor, unwrapped(factor, _ENTRIES))
    )
    return (is_named or is_coefficient(factor)) and not comes_from_network(factor) and not _is_output(factor)


def _is_output(value: Value) -> bool:
    return bool(value.origin and value.origin.layer and FORWARD in value.origin.ambient)


def _use_of(program: Program, total: Value, cut: Cut) -> Backward | Returned | None:
    """None too if the detached loss gets its gradient by another way."""
    at, backwards = cut.at, program.events(Backward, cut.at.entry)
    uses: list[Backward | Returned] = list(backwards)
    call = at.invocations[-1] if at.invocations else None
    if not backwards and call and call.result:
        if all(MONITORING.isdisjoint(hints.words(each.function.name)) for each in at.invocations):
            uses.append(Returned(call, call.result, False))

    def beside_the_sum(value: Value) -> Iterable[Value]:
        """On a branch that has nothing to add it to, the term is the whole loss, and keeps its graph."""
        given = list(differentiable_inputs(value))
        if value.op != ops.EITHER or total not in given:
            return given
        return [each for each in given if not _is_only(each, cut.source)]

    sources = {each: set(ancestors(each.loss, beside_the_sum)) for each in uses}
    source = unwrapped(cut.source, PASSES_ON | REDUCTIONS)
    if any(cut.source in each or source in each for each in sources.values()):
        return None
    use = next((each for each in uses if total in sources[each]), None)
    return None if use is None or _is_straight_through(sources[use], at) else use


def _is_only(loss: Value, term: Value) -> bool:
    return term in ancestors(loss, lambda each: () if each.op == ops.ADD else _parts(each))


def _is_straight_through(sources: set[Value], at: Call) -> bool:
    """`hard.detach() + soft - soft.detach()` has the value of one loss and the gradient of the other."""
    made = (each.origin for each in sources if each.origin and each.op in (ops.SUB, ops.ADD))
    cuts = (cut_of(each.args[-1]) for each in made if each.running_function is at.running_function)
    return any(cut and cut.source in sources for cut in cuts)
