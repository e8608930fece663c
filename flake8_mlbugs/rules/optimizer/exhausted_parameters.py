from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GradientsClipped, ParametersGiven
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import keep_as_list
from flake8_mlbugs.queries.paths import Loop, Site, iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import may_stop_early, name_of
from flake8_mlbugs.queries.values import (
    Call,
    Dict,
    List,
    Tuple,
    Value,
    ancestors,
    applied_to,
    contents_of,
    nested_in,
)
from flake8_mlbugs.rules.base import Report, rule

_ONE_SHOT = ("builtins.filter", "builtins.map", "itertools.chain", "types.GeneratorType")
_FLATTENING = Op("itertools.chain.from_iterable")
_NO_ITERATOR = (ops.GETITEM, ops.LEN, Op(".items"), Op(".keys"), Op(".values"))
"""What only a list or a dict allows."""
_CONSUMERS = (
    *(Op("builtins.list"), Op("builtins.tuple"), Op("builtins.set"), Op("builtins.sorted")),
    *(Op("builtins.filter"), Op("builtins.map"), Op("itertools.chain")),
)


@rule("MLB071", Level.ERROR)
def exhausted_parameters(program: Program) -> Iterator[Report]:
    """`parameters()`, or a `filter` or generator over it, is used again after it has been run through.

    It is an iterator, and is empty the second time. An optimizer that is given it raises an error, or gets an
    empty group. Clipping does nothing, and a loop over it never runs.

    ## Example
    ```python
    params = model.parameters()
    optimizer = torch.optim.SGD(params, lr=0.1)
    for x, y in loader:
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        nn.utils.clip_grad_norm_(params, 1.0)
        optimizer.step()
    ```

    ## Fix
    ```python
    params = list(model.parameters())
    optimizer = torch.optim.SGD(params, lr=0.1)
    for x, y in loader:
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        nn.utils.clip_grad_norm_(params, 1.0)
        optimizer.step()
    ```

    ## When to ignore
    When the first use stops early on purpose. A loop with a `break`, and `next`, do not count as a use.
    """
    uses: dict[Value, list[Site]] = {}
    for at, value in _uses(program):
        if value.names and _is_parameter_iterator(value):
            uses.setdefault(value, []).append(at)
    for iterator, sites in uses.items():
        sites.sort(key=lambda each: each.born)
        made = iterator.origin
        if made and (found := _second_use(made, sites)) and not applied_to(program, iterator, *_NO_ITERATOR):
            first, again = found
            name = name_of(iterator, "the iterator")
            when = "the first iteration" if first is again else program.where(first)
            yield Report(
                again,
                f"{name} is an iterator that {when} has used up, so no parameters are left here; make it a "
                f"list ({program.where(made)})",
                [(made, "gives an iterator"), (first, "runs through it")],
                keep_as_list(program, iterator, first),
                cause=made,
            )


def _uses(program: Program) -> Iterator[tuple[Site, Value]]:
    for given in program.events(ParametersGiven):
        for each in ancestors(given.parameters, _groups):
            yield given.at, each
    for clip in program.events(GradientsClipped):
        yield clip.at, clip.target
    for call in program.calls(*_CONSUMERS):
        for each in call.args:
            yield call, each
    for loop in program.events(Loop):
        if (source := iterated(loop)) and source.names:
            yield loop.at, source


def _groups(value: Value) -> Iterable[Value]:
    is_collection = isinstance(value, (Tuple, Dict)) or "builtins.list" in value.types
    return contents_of(value) if is_collection else ()


def _is_parameter_iterator(value: Value) -> bool:
    if value.op == ops.PARAMETERS:
        module = value.origin.first if value.origin else value
        # Other libraries have a `parameters()` that gives a list.
        return roles.MODULE in module.types or module.is_duck
    if value.origin and value.op == _FLATTENING:
        return any(each.op in (ops.PARAMETERS, ops.PARAMETER) for each in nested_in(value.origin.first))
    if not isinstance(value, List) or value.types[0] not in _ONE_SHOT:
        return False
    return any(each.op == ops.PARAMETER for each in nested_in(value))


def _second_use(made: Call, sites: list[Site]) -> tuple[Site, Site] | None:
    complete = [each for each in sites if not may_stop_early(each)]
    for place, first in enumerate(complete):
        for again in sites:
            same_run = first.entry is again.entry or first.entry is made.entry
            # A loop over a chain is run once for each of its parts.
            is_one_use = first.node is again.node and first.invocations == again.invocations
            is_implied = all(each in again.guards or each in made.guards for each in first.guards)
            if again.born > first.born and same_run and is_implied and not is_one_use:
                return first, again
        repeats = [loop for loop in first.loops if not made.inside(loop) and loop.at.node is not first.node]
        if (
            repeats
            and place == 0
            and all(each.born < repeats[-1].born for each in first.guards_within(repeats[-1]))
        ):
            return first, first
    return None
