"""What the tape rules share: which weights a gradient is for, and what lies on the way to them."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TAPES, GradientTaken
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.training import GRAPH_CUTS, LAYER, NEW_WEIGHTS
from flake8_mlbugs.queries.values import JOINS, Attribute, Data, Object, Value, ancestors, inputs_of

WEIGHTS = frozenset({"trainable_variables", "trainable_weights", "variables", "weights"})
PLUMBING = JOINS | {ops.UNPACK, ops.ELEMENT, ops.ATTRIBUTE, ops.UNSTABLE}
"""Operations of Python, which no tape needs to record."""
_CUTS = GRAPH_CUTS | {
    ops.ARGMAX,
    ops.ARGMIN,
    ops.ONE_HOT,
    Op("builtins.float"),
    ops.PREDICT,
    ops.METRIC,
}
_CUTS |= set(NEW_WEIGHTS)


def recorded(at: Site, tape: Value) -> bool | None:
    """Whether the tape is recording at a site; None if unknown."""
    tapes = at.ambient.get(TAPES, ())
    return None if tapes is None else tape in tapes


def differentiable_inputs(value: Value) -> Iterable[Value]:
    """The inputs that a gradient of `value` can flow back to."""
    call = value.origin
    if (call and call.op in _CUTS) or LAYER in value.types or isinstance(value, Attribute):
        return ()
    return inputs_of(value)


def watched(gradient: GradientTaken) -> list[Value]:
    """What the gradient is taken for: whole models, and single variables or tensors."""

    def parts(value: Value) -> Iterable[Value]:
        if isinstance(value, Attribute) or LAYER in value.types:
            return ()
        joins_lists = value.op in PLUMBING or (value.op == ops.ADD and not value.types)
        return inputs_of(value) if not isinstance(value, Data) or joins_lists else ()

    return [
        each.owner if isinstance(each, Attribute) and each.name in WEIGHTS else each
        for each in ancestors(gradient.sources, parts)
        if isinstance(each, (Data, Object))
        and not parts(each)
        and (isinstance(each, Data) or LAYER in each.types)
    ]
