from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import GRAD, Appended, Backward, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    Gradients,
    Kept,
    Link,
    carried,
    differentiating_total,
    is_coefficient,
    kept_values,
    terms_of,
)
from flake8_mlbugs.queries.fixes import detach_loss, names_for
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Guard, Site, compatible, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import (
    Choice,
    TooMany,
    Value,
    nested_in,
)
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB034", Level.WARNING, default_up_to=Extent.ELSEWHERE)
def loss_kept_with_graph(program: Program) -> Iterator[Report]:
    """A loss is summed or stored across iterations together with its graph.

    A loss tensor refers to the whole graph that computed it. A running total or a history of such tensors
    keeps the graph of every step alive until it is reset: for an epoch, or for the whole run. After
    `backward()` that is the graph's nodes, in host memory; with `retain_graph=True`, the activations too.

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
    passes: dict[Value, list[Backward]] = {}
    for backward in program.events(Backward):
        for term in terms_of(backward.loss):
            passes.setdefault(term, []).append(backward)
    reported: set[Site | None] = set()
    for kept in sorted(kept_values(program, passes) if passes else (), key=lambda each: each.at.born):
        at, parts = kept.at, list(carried(kept.value))
        if GRAD in at.ambient or any(each.origin in reported for each in parts):
            continue
        pairs = ((each, backward) for each in parts for backward in passes.get(each, ()))
        for loss, backward in (pair for pair in pairs if _piles_up(program, kept, *pair)):
            use = differentiating_total(kept, backward)
            if _lasts_one_update(program, kept) or not program.never(
                use, of=kept.value, between=inside(at.entry, at)
            ):
                break
            reported.add(at)
            name = next((each.id for each in names_for(at, loss)), name_of(loss, ""))
            end = "total is reset" if kept.verb == "summed" else "collection is emptied"
            yield Report(
                at,
                f"{name or 'the loss'} is {kept.verb} with its graph, so every step's graph stays in memory "
                f"until the {end}; use {name or 'loss'}.item() or .detach()",
                [(backward.at, "this step has no further use for the graph")],
                detach_loss(program, at, loss, backward),
            )
            break


def _piles_up(program: Program, kept: Kept, term: Value, backward: Backward) -> bool:
    """Whether each iteration, or each call of a method, makes the term anew while its holder lives on."""
    at, function = kept.at, kept.at.entry.function
    spans = [*at.loops, at.entry] if function and function.owner and not backward.at.loops else at.loops
    span = next((each for each in spans if backward.at.inside(each) and kept.since < each.born), None)
    if not span or not span.spans(term.born) or not compatible(at.guards, backward.at.guards):
        return False
    link = Link.LIVE if term is backward.loss else program.shared(Gradients).link(term)
    has_graph = link is Link.LIVE or (link is Link.MAYBE and hints.named(term, hints.LOSS))
    return has_graph and not is_coefficient(term)


def _lasts_one_update(program: Program, kept: Kept) -> bool:
    """Whether the holder is replaced each time that accumulated gradients are applied."""
    at = kept.at
    rounds = [next(iter(each.at.loops), None) for each in program.events(Step, at.entry)]
    if rounds and all(each and each in at.loops[1:] and each.born < kept.since for each in rounds):
        return True
    owners = {each.owner for each in program.events(Appended, at.entry) if each.at is at}

    def holds(value: Value) -> bool:
        return not owners.isdisjoint(nested_in(value)) or any(each.origin is at for each in carried(value))

    def marks_update(guard: Guard) -> bool:
        return guard.truth if "sync_gradients" in guard.value.names else (guard.key, guard.truth) in stepping

    stepping = {
        (guard.key, guard.truth) for each in program.events(Step, at.entry) for guard in each.at.guards
    }
    stepping -= {(guard.key, guard.truth) for guard in at.guards}
    # Past the limit on alternatives, nothing shows when it is replaced.
    joins = (new.origin for loop in at.loops for _, new in loop.replaced if type(new) is TooMany)
    if any(each and any(map(holds, each.args)) for each in joins):
        return True
    return any(
        guards and all(map(marks_update, guards)) and not holds(option)
        for loop in at.loops
        for _, new in loop.replaced
        if isinstance(new, Choice) and holds(new)
        for guards, option in new.alternatives
    )
