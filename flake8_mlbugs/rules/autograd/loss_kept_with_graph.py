from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD, GRAD, Appended, Backward, ItemSet, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    PASSES_ON,
    REDUCTIONS,
    Gradients,
    Link,
    comes_from_network,
    is_coefficient,
    is_in_place,
    terms_of,
)
from flake8_mlbugs.queries.fixes import detach_loss, names_for
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Guard, Loop, Region, Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import (
    Call,
    Choice,
    Class,
    Const,
    Data,
    Dict,
    List,
    Tuple,
    Value,
    ancestors,
    applied_to,
    constant,
    exact_items,
    inputs_of,
    nested_in,
    unwrapped,
    users_of,
)
from flake8_mlbugs.rules.base import Report, rule

_KEEPS_GRAPH = (
    PASSES_ON
    | REDUCTIONS
    | {
        ops.ADD,
        ops.SUB,
        ops.MUL,
        ops.DIV,
        ops.NEG,
        ops.EITHER,
        ops.SQRT,
        ops.EXP,
        ops.UNSQUEEZE,
        ops.RESHAPE,
        ops.CAT,
    }
)
_MAY_CARRY = _KEEPS_GRAPH | {ops.GETITEM, Op(".apply")}
_GATHERS = (Op("builtins.sum"), ops.STACK, ops.CAT)


@rule("MLB034", Level.WARNING)
def loss_kept_with_graph(program: Program) -> Iterator[Report]:
    """A loss is summed or stored across iterations together with its graph.

    A loss tensor refers to the whole graph that computed it. A running total or a history of such tensors
    keeps the graph of every step alive, so memory grows for as long as training runs.

    ## Example
    ```python
    total = 0
    for x, y in loader:
        loss = criterion(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss
    ```

    ## Fix
    ```python
    total = 0
    for x, y in loader:
        loss = criterion(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    ```

    ## When to ignore
    When the loop is short. A sum that itself reaches a `backward()` is not reported, nor is one that
    starts afresh with each optimizer step.
    """
    backwards = program.events(Backward)
    if not backwards:
        return
    reported: set[Site | None] = set()
    by_term: dict[Value, list[Backward]] = {}
    for backward in backwards:
        for term in terms_of(backward.loss):
            by_term.setdefault(term, []).append(backward)
    for at, age_of_holder, kept, verb in sorted(
        _kept_values(program, by_term), key=lambda each: each[0].born
    ):
        if GRAD in at.ambient:
            continue
        passes = {backward for each in _carried(kept) for backward in by_term.get(each, ())}
        if not passes or (holder := age_of_holder()) is None:
            continue
        for backward in sorted(passes, key=lambda each: each.at.born):
            span = _repeated_span(at, backward, holder)
            loss = _loss_within(program, kept, backward, span) if span else None
            if (
                loss
                and not _is_differentiated_later(program, at, kept)
                and not _lasts_one_update(program, at)
            ):
                if any(each.origin in reported and each.origin is not at for each in _carried(kept)):
                    break
                reported.add(at)
                spelled = names_for(at, loss)
                name = spelled[0].id if spelled else name_of(loss, "")
                yield Report(
                    at,
                    f"{name or 'the loss'} is {verb} with its graph on every step, so memory grows as "
                    f"training runs; use {name or 'loss'}.item() or .detach()",
                    [(backward.at, "this step has no further use for the graph")],
                    detach_loss(program, at, loss, backward),
                )
                break


def _kept_values(
    program: Program, terms: Collection[Value]
) -> Iterator[tuple[Site, Callable[[], int | None], Value, str]]:
    """Where a value is kept, how to tell when its holder was born, the value, and how."""

    def may_carry(value: Value) -> bool:
        return value in terms or (
            (value.op in _MAY_CARRY or isinstance(value, (Tuple, List, Dict)))
            and any(each in terms for each in _carried(value))
        )

    for appended in program.events(Appended):
        if may_carry(appended.value) and (appended.at.loops or appended.at.entry.function):
            yield appended.at, partial(_age_of_collection, program, appended), appended.value, "stored"
    for backward in program.events(Backward):
        for step in backward.at.invocations:
            # `[train_step(batch) for batch in loader]`
            loop = step.parent
            if isinstance(loop, Loop) and isinstance(loop.at.node, (ast.ListComp, ast.GeneratorExp)):
                if loop.at.node.elt is step.at.node and step.result:
                    yield step.at, partial(_born, loop.at), step.result, "collected"
    for entry in program.events(ItemSet):
        if roles.NDARRAY in entry.owner.types:
            continue  # it takes the number alone
        if not isinstance(entry.index, Const) and any(
            _is_counter(entry.index, loop) for loop in entry.at.loops
        ):
            yield entry.at, partial(_born, entry.owner), entry.value, "stored"
    for call in program.calls(ops.ADD, ops.CAT):
        if FORWARD in (ambient := call.ambient) or GRAD in ambient:
            continue
        parts = call.args if call.op == ops.ADD else exact_items(call.first) or ()
        for total, added in (parts, parts[::-1]) if len(parts) == 2 else ():
            if (
                isinstance(added, Data)
                and may_carry(added)
                and (added.born > total.born or total.op in (ops.GETITEM, Op(".get")))
            ):
                yield (
                    call,
                    partial(_age_of_total, program, call, total),
                    added,
                    "summed" if call.op == ops.ADD else "stored",
                )


def _age_of_collection(program: Program, appended: Appended) -> int | None:
    """None if it does not grow: it has a greatest length, or items are taken out."""
    owner = appended.owner
    if (owner.origin and "maxlen" in owner.origin.keywords) or applied_to(
        program, owner, Op(".pop"), Op(".popleft")
    ):
        return None
    at = appended.at
    if any(
        each.loops == at.loops and each.entry is at.entry and each.guards == at.guards
        for each in applied_to(program, owner, Op(".clear"))
    ):
        return None
    holders = (
        each.first for each in users_of(program, owner, (Op(".setdefault"),)) if each.args[-1] is owner
    )
    return next(holders, owner).born


def _born(holder: Site | Value) -> int:
    return holder.born


def _is_counter(index: Value, loop: Loop) -> bool:
    iterable = loop.iterable
    return index is loop.item and iterable is not None and iterable.op == Op("builtins.range")


def _age_of_total(program: Program, call: Call, total: Value) -> int | None:
    """If the sum goes back into what held `total`, a time before which that holder existed."""
    for loop in reversed(call.loops):
        replaced = program.shared(_replaced_by_sums).get((loop, call))
        if replaced and not replaced.isdisjoint(_carried(total)):
            return loop.born - 1
    if not is_in_place(call):
        # `totals[key] = totals.get(key, 0) + loss`
        read = unwrapped(total, frozenset({ops.EITHER})).origin
        entries = [each for each in program.events(ItemSet) if each.value is call.result]
        return next((each.owner.born for each in entries if read and each.owner in read.args[:1]), None)
    if isinstance(total, Data) and not comes_from_network(total):
        return unwrapped(total, frozenset({ops.GETITEM})).born
    return None


def _replaced_by_sums(program: Program) -> dict[tuple[Loop, Call], set[Value]]:
    """For each addition in a loop, the values from before the loop that its result goes on to replace."""
    replaced: dict[tuple[Loop, Call], set[Value]] = {}
    for loop in program.events(Loop):
        for old, new in loop.replaced:
            for each in _carried(new):
                if each.origin and each.op == ops.ADD:
                    replaced.setdefault((loop, each.origin), set()).add(old)
    return replaced


def _carried(value: Value) -> Iterator[Value]:
    """The value, and those whose graph it plainly includes."""

    def sources(each: Value) -> Iterable[Value]:
        call = each.origin
        if call and call.op == ops.GETITEM and constant(call.args[-1], 0) is None:
            return call.args[:1]
        if isinstance(each, Choice):
            # `x.item() if is_tensor(x) else x` keeps no tensor.
            return [option for guards, option in each.alternatives if not any(map(_tests_type, guards))]
        if call and call.op == Op(".apply") and isinstance(function := call.first, Class):
            return call.args[1:2] if "torch.autograd.Function" in function.instance_types else ()
        return inputs_of(each) if each.op in _KEEPS_GRAPH or isinstance(each, (Tuple, List, Dict)) else ()

    return ancestors(value, sources)


def _tests_type(guard: Guard) -> bool:
    return guard.value.op in (ops.ISINSTANCE, ops.HASATTR, Op("torch.is_tensor"), Op("builtins.type"))


def _repeated_span(at: Site, backward: Backward, holder_born: int) -> Region | None:
    """The loop, or the method called for each batch, that holds both sites and that the holder outlives."""
    if not compatible(at.guards, backward.at.guards):
        return None
    regions: list[Region] = [*at.loops]
    function = at.entry.function
    if function and function.owner and not backward.at.loops:
        regions.append(at.entry)
    return next((each for each in regions if backward.at.inside(each) and holder_born < each.born), None)


def _loss_within(program: Program, kept: Value, backward: Backward, span: Region) -> Value | None:
    terms = {each for each in terms_of(backward.loss) if span.spans(each.born) and not is_coefficient(each)}
    for each in _carried(kept):
        if each in terms and (each is backward.loss or _has_graph(program, each)):
            return each
    return None


def _has_graph(program: Program, term: Value) -> bool:
    link = program.shared(Gradients).link(term)
    return link is Link.LIVE or (link is Link.MAYBE and hints.named(term, hints.LOSS))


def _is_differentiated_later(program: Program, at: Site, kept: Value) -> bool:
    """Whether a backward pass starts from the sum or the collection itself."""
    for backward in program.events(Backward):
        if backward.at.born > at.born and not any(each.at is at for each in backward.at.invocations):
            for each in ancestors(
                backward.loss, lambda each: inputs_of(each) if each.born > at.born or not each.born else ()
            ):
                if each.origin is at or (
                    each.op in _GATHERS and each.born > at.born and kept in ancestors(each)
                ):
                    return True
    return False


def _lasts_one_update(program: Program, at: Site) -> bool:
    """Whether the holder is replaced each time that accumulated gradients are applied."""
    owners = {each.owner for each in program.events(Appended) if each.at is at}

    def holds(value: Value) -> bool:
        return not owners.isdisjoint(nested_in(value)) or any(each.origin is at for each in _carried(value))

    def marks_update(guard: Guard) -> bool:
        return guard.truth if "sync_gradients" in guard.value.names else (guard.key, guard.truth) in stepping

    stepping = {(guard.key, guard.truth) for each in program.events(Step) for guard in each.at.guards}
    stepping -= {(guard.key, guard.truth) for guard in at.guards}
    return any(
        guards and all(map(marks_update, guards)) and not holds(option)
        for loop in at.loops
        for _, new in loop.replaced
        if isinstance(new, Choice) and holds(new)
        for guards, option in new.alternatives
    )
