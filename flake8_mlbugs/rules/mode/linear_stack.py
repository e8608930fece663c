from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD, AttributeSet, Forward, ItemSet, Repeated
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import module_methods
from flake8_mlbugs.queries.paths import Loop, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import (
    Call,
    Choice,
    Const,
    Value,
    ancestors,
    constant,
    inputs_of,
    operands_through,
)
from flake8_mlbugs.rules.base import Report, rule

_LINEAR_TOO = (ops.DROPOUT, ops.IDENTITY, ops.CARRIED)
_BOTTLENECK = frozenset(
    {"rank", "r", "lora", "down", "up", "low", "bottleneck", "latent", "factor", "reduce", "code", "z"}
)
_EMBEDDING = frozenset({"emb", "embed", "embedding", "embeddings"})
_CHANGE_OF_SPACE = _EMBEDDING | {"proj", "projection", "project", "enc", "encoder", "value", "v"}


@rule("MLB047", Level.WARNING)
def linear_stack(program: Program) -> Iterator[Report]:
    """Linear layers follow each other with no non-linearity between them.

    Two linear maps make one linear map, so the extra layer adds weights and no power. A network made only of
    such layers is a linear model, however deep it is. Dropout does not help: it is the identity in eval mode.

    ## Example
    ```python
    model = nn.Sequential(nn.Linear(2, 16), nn.Linear(16, 2))
    scores = model(x)
    ```

    ## Fix
    ```python
    model = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
    scores = model(x)
    ```

    ## When to ignore
    For a deliberate factorisation. Low-rank pairs, layers without bias, layers of different submodules, and a
    first layer whose output is also used elsewhere are not reported. Nor is a file that registers a
    forward hook, which may supply the activation.
    """
    calls = program.calls(ops.LINEAR)
    if program.calls(Op(".register_forward_hook"), Op(".register_forward_pre_hook")):
        return
    for second in calls:
        first = _linear_behind(second.first) if second.layer else None
        if first and _belong_together(first, second) and not _is_factorised(first, second):
            if not _has_other_uses(program, first, second, calls) and _order_is_known(program, second):
                yield _report(program, first, second)
    rounds = [(each.start, each.end) for each in program.events(Repeated)]
    rounds += [pair for loop in program.events(Loop) if module_methods(loop.at) for pair in loop.replaced]
    for start, end in rounds:
        call = _only_linear(start, end)
        if call and call.layer and call.layer.origin and call.layer.origin.loops:
            if any(each.value is call.result for each in program.events(ItemSet)):
                continue  # an entry that is overwritten need not be what the next round reads
            yield Report(
                _place(call),
                "the layers of this loop are all linear, so together they are one linear map; add an "
                "activation such as ReLU after each hidden layer",
                cause=_builder(call),
            )


def _linear_behind(value: Value) -> Call | None:
    """The linear layer that made the value on every path, with only dropout since."""
    if value.op != ops.LINEAR and not _through_dropout(value):
        return None
    ends = {each.origin for each in ancestors(value, _through_dropout) if not _through_dropout(each)}
    only = ends.pop() if len(ends) == 1 else None
    return only if only and only.op == ops.LINEAR and only.layer else None


def _through_dropout(value: Value) -> Sequence[Value]:
    if isinstance(value, Choice):
        return value.options()
    return value.origin.args[:1] if value.origin and value.op in _LINEAR_TOO else ()


def _only_linear(start: Value, end: Value) -> Call | None:
    """A linear layer on the way from `start` to `end`, if no path has anything else but dropout."""

    def back(value: Value) -> Sequence[Value]:
        if value is start:
            return ()
        return value.origin.args[:1] if value.origin and value.op == ops.LINEAR else _through_dropout(value)

    way = [each for each in ancestors(end, back) if each is not start]
    layers = [each.origin for each in way if each.origin and each.op == ops.LINEAR]
    return layers[-1] if layers and all(map(back, way)) and layers[-1].const("bias", True) is True else None


def _builder(call: Call) -> object:
    """The function that built the layer, or else the container that holds it."""
    made, container = call.written_at.invocations, _container(call)
    return made[0].function.node if made else container and container.module.origin


def _container(call: Call) -> Forward | None:
    forward = call.ambient.get(FORWARD)
    outer: Forward | None = forward.outer if forward else None
    return outer


def _belong_together(first: Call, second: Call) -> bool:
    container = _container(first)
    if container is not _container(second) or first.layer is second.layer:
        return False
    if container is None and not module_methods(second):
        return False
    return first.written_at.invocations[:1] == second.written_at.invocations[:1]


def _order_is_known(program: Program, call: Call) -> bool:
    """It is not, once a layer has been put into the container at an unknown place."""
    container = _container(call)
    return not container or all(
        isinstance(each.index, Const) for each in program.events(ItemSet) if each.owner is container.module
    )


def _is_factorised(first: Call, second: Call) -> bool:
    if first.const("bias", True) is not True:
        return True
    wide, middle = first.const("in_features"), first.const("out_features")
    if isinstance(middle, int) and middle < _at_least(second["out_features"]):
        if not isinstance(wide, int) or middle < wide:
            return True
    width = first["out_features"] or Value()
    layers = [first.layer or Value(), second.layer or Value()]
    return (
        (width.op in (ops.FLOORDIV, ops.DIV) and first["in_features"] is second["out_features"])
        or any(hints.named(each, _BOTTLENECK) for each in (width, *layers))
        or hints.named(layers[0], _CHANGE_OF_SPACE)
        or hints.named(second.first, _EMBEDDING)
    )


def _at_least(size: Value | None) -> int:
    """The product of a size's constant factors: 64, for `64 * height * width`."""
    factors = operands_through(size, (ops.MUL,)) if size else ()
    return math.prod(number for each in factors if isinstance(number := constant(each), int))


def _has_other_uses(program: Program, first: Call, second: Call, linear: list[Call]) -> bool:
    """Whether the first layer's output is a representation in its own right, as the trunk of two heads is."""
    middle = first.result
    if any(
        each is not second and each.born > first.born and _linear_behind(each.first) is first
        for each in linear
    ):
        return True

    def sources(value: Value) -> Iterable[Value]:
        return () if value is second.result or 0 < value.born < first.born else inputs_of(value)

    container = _container(second)
    results = [container.result] if container else [each.result for each in module_methods(second)[:1]]
    results += [
        each.value
        for each in program.events(AttributeSet)
        if each.at.born > first.born and each.value is middle
    ]
    return any(middle in set(ancestors(each, sources)) for each in results if each)


def _place(call: Call) -> Site:
    """The call if the user wrote it; in a Sequential, the layer's construction."""
    container = _container(call)
    return call.written_at if container and container.at.node is call.node else call


def _report(program: Program, first: Call, second: Call) -> Report:
    at = _place(second)
    names = [quote(getattr(_place(each).node, "func", None), "Linear") for each in (first, second)]
    return Report(
        at,
        f"{names[1]} follows {names[0]} ({program.where(_place(first))}) with no activation between them, so "
        "the two are one linear map; add a non-linearity such as ReLU",
        [(_place(first), "the first layer")],
        cause=_builder(second),
    )
