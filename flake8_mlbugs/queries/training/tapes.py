"""Gradient tapes: which weights a gradient is for, and what on the way to them is not recorded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Attribute, Const, Data, Object, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD, TAPES, GradientTaken
from flake8_mlbugs.domain.keras_models import LAYER, NEW_WEIGHTS, called_by, keras_parts
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.training.networks import GRAPH_CUTS

_WEIGHTS = frozenset({"trainable_variables", "trainable_weights", "variables", "weights"})
_PLUMBING = JOINS | {ops.UNPACK, ops.ELEMENT, ops.ATTRIBUTE, ops.UNSTABLE}
"""Operations of Python, which no tape needs to record."""
_CUTS = GRAPH_CUTS | {ops.ONE_HOT, ops.PREDICT, ops.METRIC, *NEW_WEIGHTS}
_SUMS = JOINS | {ops.ADD, ops.SUM, ops.MEAN, ops.CAST, Op("tensorflow.add_n"), Op("builtins.sum")}
_PENALTIES = (
    ops.SQUARE,
    ops.ABS,
    ops.POW,
    ops.NORM,
    Op("tensorflow.norm"),
    Op("tensorflow.nn.l2_loss"),
    ops.KERAS_LOSS,
)
_STRUCTURES = ("tensorflow.nest.", "keras.tree.", "tree.")


def recorded(at: Site, tape: Value) -> bool | None:
    """Whether the tape is recording at a site; None if unknown."""
    tapes = at.ambient.get(TAPES, ())
    return None if tapes is None else tape in tapes


def tape_inputs(value: Value) -> Iterable[Value]:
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
        joins_lists = value.op in _PLUMBING or (value.op == ops.ADD and not value.types)
        return inputs_of(value) if not isinstance(value, Data) or joins_lists else ()

    return [
        each.owner if isinstance(each, Attribute) and each.name in _WEIGHTS else each
        for each in ancestors(gradient.sources, parts)
        if isinstance(each, (Data, Object))
        and not parts(each)
        and (isinstance(each, Data) or LAYER in each.types)
    ]


class OffTape(NamedTuple):
    """A value between a loss and the weights that the tape cannot follow."""

    value: Value
    at: Site
    is_term: bool = False
    """It is one term of a loss whose other terms have gradients."""


class TapePath:
    """The way from a gradient's target back to what it is taken for."""

    def __init__(self, gradient: GradientTaken, opened: Call) -> None:
        self._gradient = gradient
        self._opened = opened
        self._watched = set(watched(gradient))
        self._sources = list(self._behind(gradient.target))

    @cached_property
    def _parts(self) -> set[Value]:
        return {part for each in self._watched for part in keras_parts(each)}

    def _is_trained(self, value: Value) -> bool:
        if value in self._watched:
            return True
        return (LAYER in value.types or value.op in NEW_WEIGHTS) and value in self._parts

    def _behind(self, value: Value) -> Iterator[Value]:
        return ancestors(value, lambda each: () if each in self._watched else tape_inputs(each))

    def _is_recorded(self, value: Value) -> bool | None:
        """None for what is no operation on tensors."""
        call = value.origin
        if call is None or not isinstance(value, Data) or call.op in _PLUMBING:
            return None
        if _may_pass_on(call) or self._is_trained(value):
            return None
        return recorded(call, self._gradient.tape)

    def _reads_weights(self, value: Value) -> bool:
        """Whether the operation that made a value runs a trained model, or takes a trained weight."""
        call = value.origin
        if call is None or not isinstance(value, Data) or call.op in _PLUMBING or self._is_trained(value):
            return False
        called, forward = called_by(value), call.ambient.get(FORWARD)
        used = [call.layer, called and called.layer, forward and forward.module]
        for given in call.inputs:
            used += ancestors(given, _holders)
        return any(self._is_trained(each) for each in used if isinstance(each, Value))

    def _where(self, value: Value) -> Site:
        """The operation, or the call that leads to it from the function that holds the tape."""
        assert value.origin
        outside = value.origin.invocations_apart_from(self._opened)
        called = called_by(value)
        places = [value.origin, *([called.at] if called else []), *(each.at for each in outside)]
        return min(places, key=lambda each: each.born)

    def after_the_block(self) -> OffTape | None:
        def unrecorded(value: Value) -> Iterable[Value]:
            return () if self._is_recorded(value) else tape_inputs(value)

        target = self._gradient.target
        late = [
            each
            for each in ancestors(target, unrecorded)
            if each.born > self._opened.born and self._is_recorded(each) is False
            if any(self._is_recorded(source) or self._reads_weights(source) for source in self._behind(each))
        ]
        return OffTape(late[0], self._where(late[0])) if late else None

    def before_the_block(self) -> OffTape | None:
        target, behind, tape = self._gradient.target, self._sources, self._gradient.tape
        off_tape = [each for each in behind if each.origin and recorded(each.origin, tape) is False]
        early = [each for each in off_tape if self._is_recorded(each) is False and self._reads_weights(each)]
        if not early:
            return None
        on_tape = any(self._is_recorded(each) and self._reads_weights(each) for each in behind)
        if not on_tape and not any(map(self._may_read_weights, behind)):
            return OffTape(early[0], self._where(early[0]))
        for term in ancestors(target, self._terms):
            if self._is_recorded(term) is False and self._is_objective(term):
                return OffTape(term, self._where(term), is_term=True)
        return None

    def _may_read_weights(self, value: Value) -> bool:
        """Code out of sight, on the tape, may run the model."""
        call = value.origin
        if call is None or recorded(call, self._gradient.tape) is False:
            return False
        return call.op in (ops.CALL, ops.FORWARD) or call.op.startswith(".")

    def _terms(self, value: Value) -> Iterable[Value]:
        if self._is_recorded(value) is False:
            return ()
        if value.op in (ops.MUL, ops.DIV):
            factors = list(inputs_of(value))[: 1 if value.op == ops.DIV else 2]
            moving = [each for each in factors if any(map(self._reads_weights, self._behind(each)))]
            return moving if len(moving) == 1 else ()
        return inputs_of(value) if value.op in _SUMS or not isinstance(value, (Data, Const)) else ()

    def _is_objective(self, term: Value) -> bool:
        behind = list(self._behind(term))
        uses = [each for each in behind if self._reads_weights(each)]
        if any(each.op in _PENALTIES for each in behind):
            return bool(uses)
        return any(
            each.origin and not called_by(each) and FORWARD not in each.origin.ambient for each in uses
        )

    def through_numpy(self) -> OffTape | None:
        """The only way to the weights leaves TensorFlow, which no tape can follow."""
        behind = self._sources
        if not any(each.origin and each.origin.op in (ops.PREDICT, ops.NUMPY) for each in behind):
            return None
        if any(self._reads_weights(each) and each.op != ops.PREDICT for each in behind):
            return None
        if any(map(self._may_read_weights, behind)):
            return None
        for each in behind:
            if each.origin and each.op in (ops.PREDICT, ops.NUMPY):
                source = each.origin.first
                if self._is_trained(source) or any(map(self._reads_weights, self._behind(source))):
                    return OffTape(each, each.origin)
        return None


def _may_pass_on(call: Call) -> bool:
    """Whether the result may be the very tensor that went in, or one from a container."""
    if call.op == ops.GETITEM:
        return not call.args[0].types
    if call.op.startswith("."):
        return call.op != Op(".__call__")
    return call.op in (ops.CALL, ops.TENSOR, ops.CAST) or call.op.startswith(_STRUCTURES)


def _holders(value: Value) -> Iterable[Value]:
    """From a weight to the list or model that it was taken from."""
    if isinstance(value, Attribute):
        return (value.owner,) if value.name not in ("shape", "dtype") else ()
    return inputs_of(value) if value.op in _PLUMBING or (value.op == ops.GETITEM and not value.types) else ()
