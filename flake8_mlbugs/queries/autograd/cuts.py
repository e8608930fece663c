"""The operations that no gradient passes."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, unwrapped
from flake8_mlbugs.core.values.kinds import Attribute, Data, External, Object, Tuple, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import GRAD
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.training.networks import keeps_the_graph


class Cause(Enum):
    """Why no gradient passes an operation, in the order in which they are blamed."""

    DETACHED = 0
    DISCRETE = 1
    MODE = 2


class Cut(NamedTuple):
    """No gradient gets from `result` back to `source`."""

    cause: Cause
    at: Call
    source: Value
    result: Value

    @property
    def culprit(self) -> Call:
        """The operation, or the call that turned gradients off for it."""
        switch: Call = self.at.ambient[GRAD] if self.cause is Cause.MODE else self.at
        return switch


_DETACHING = frozenset(
    {ops.DETACH, ops.DATA, ops.ITEM, ops.NUMPY, ops.TOLIST, ops.SAMPLE, Op("torch.normal")}
)
_DISCRETE = frozenset(
    {ops.ARGMAX, ops.ARGMIN, ops.ARGSORT, ops.ROUND, ops.FLOOR, ops.CEIL, ops.SIGN, ops.FLOORDIV}
    | COMPARISONS
)
_INTEGER_CASTS = frozenset({"long", "int", "bool"})
_INTEGER_TYPES = frozenset(
    f"torch.{name}" for name in (*_INTEGER_CASTS, "int64", "int32", "uint8", "LongTensor")
)
_CONVERTERS = frozenset({Op("math.sqrt"), Op("math.log"), Op("math.exp"), Op(".new_tensor")})
_COPYING_CONSTRUCTORS = ("torch.tensor", "numpy.array", "numpy.asarray")
_RANKINGS = frozenset({ops.TOPK, Op("torch.sort"), Op(".sort")})
_EXTREMES = frozenset({ops.MAX, ops.MIN})
"""They give indices too if they are given an axis."""
MAY_CUT = (
    _DETACHING
    | _DISCRETE
    | _CONVERTERS
    | {
        ops.ATTRIBUTE,
        ops.TENSOR,
        ops.IDENTITY,
        ops.CAST,
        ops.TO,
        ops.UNPACK,
        ops.GETITEM,
        Op("torch.autograd.grad"),
    }
)


def asks_for_gradient(value: Value) -> bool:
    """Whether a tensor was made with `requires_grad=True`."""
    call = value.origin
    return bool(call and call.keywords and constant(call.keywords.get("requires_grad")) is True)


def cut_of(value: Value) -> Cut | None:
    """The cut that the operation behind a value makes, whatever the grad mode."""
    call = value.origin
    if call is None or call.op not in MAY_CUT or not isinstance(value, Data):
        return None
    op, source = call.op, call.args[-1] if call.op == Op(".new_tensor") else call.first
    if op == Op("torch.autograd.grad"):
        return (
            Cut(Cause.DETACHED, call, source, value) if call.const("create_graph", False) is False else None
        )
    if keeps_the_graph(call) or (op == ops.DATA and _is_foreign(source)):
        return None
    if op in _DETACHING or (op == ops.ATTRIBUTE and call.name == "data" and not _is_outside(source)):
        return Cut(Cause.DETACHED, call, source, value)
    if op == ops.TENSOR and (call.name in _COPYING_CONSTRUCTORS or isinstance(source, Tuple)):
        return Cut(Cause.DETACHED, call, source, value)
    if op in _CONVERTERS or (op == ops.IDENTITY and asks_for_gradient(value)):
        return Cut(Cause.DETACHED, call, source, value)
    if op in _DISCRETE or (op in (ops.CAST, ops.TO) and _gives_integers(call)):
        return Cut(Cause.DISCRETE, call, source, value)
    if source.origin and (source.op in _RANKINGS or (source.op in _EXTREMES and source.origin["dim"])):
        picked = constant(call.args[-1]) if op in (ops.UNPACK, ops.GETITEM) else call.name
        if picked in (1, "indices"):
            return Cut(Cause.DISCRETE, source.origin, source.origin.first, value)
    return None


def _gives_integers(cast: Call) -> bool:
    return cast.name in _INTEGER_CASTS or any(
        isinstance(each, External) and each.name in _INTEGER_TYPES for each in cast.inputs
    )


def _is_outside(value: Value) -> bool:
    """Graphs, data sets and the like have a `data` of their own."""
    value = unwrapped(value, frozenset({ops.GETITEM, ops.ELEMENT, ops.UNPACK}))
    return value.origin is None or isinstance(value, (Attribute, Object)) or _is_foreign(value)


def _is_foreign(value: Value) -> bool:
    """What a library that is not modelled gave, which need be no tensor."""
    unseen = value.origin.unseen if value.origin else None
    return bool(unseen and isinstance(unseen.callee, External) and unseen.callee.root != "torch")


def is_skipped_in_evaluation(backward: Site, switch: Call) -> bool:
    """A step for both phases runs with gradients off, and its backward waits for a training flag."""
    return backward.ambient.get(GRAD) is switch and any(
        each.truth and _is_a_training_flag(each) for each in backward.guards if each not in switch.guards
    )


def is_only_for_evaluation(switch: Call, backward: Site) -> bool:
    """Gradients are switched off only where a module is not training, and the backward is elsewhere."""
    return backward.ambient.get(GRAD) is not switch and any(
        not each.truth and not each.is_equality and _is_a_modules_mode(each.value) for each in switch.guards
    )


def _is_a_modules_mode(value: Value) -> bool:
    return all(
        each.op == ops.TRAINING or (isinstance(each, Attribute) and each.name == "training")
        for each in value.options()
    )


def _is_a_training_flag(guard: Guard) -> bool:
    if guard.is_equality:
        return guard.test in hints.TRAINING
    return _is_a_modules_mode(guard.value) or hints.named(guard.value, hints.TRAINING)
