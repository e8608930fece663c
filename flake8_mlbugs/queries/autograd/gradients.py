"""Whether a gradient can flow from a value back to something trainable, and where it is cut."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property

from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors, inputs_of, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Dict,
    External,
    List,
    Object,
    Tuple,
    Value,
)
from flake8_mlbugs.core.values.sites import Loop
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FORWARD, GRAD, Backward, LossComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.autograd.cuts import MAY_CUT, Cause, Cut, asks_for_gradient, cut_of
from flake8_mlbugs.queries.autograd.freezing import switches
from flake8_mlbugs.queries.autograd.objectives import SIZES
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.paths.loop_kinds import is_loader
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import covers, gradients_off, overlap, parts_of


class Link(IntEnum):
    """Ordered so that the link of a result is the greatest of its inputs'."""

    NONE = 0
    MAYBE = 1
    LIVE = 2


WEIGHTED_OPS = frozenset(
    {
        ops.LINEAR,
        ops.CONV,
        ops.CONV_TRANSPOSE,
        ops.EMBEDDING,
        ops.FORWARD,
        ops.RNN,
        ops.RNN_CELL,
        ops.ATTENTION,
        ops.TRANSFORMER,
    }
)
_CONSTANT_OPS = (
    SIZES
    | {ops.NEW, ops.NEW_LIKE, ops.NEW_SIZED, ops.RANDOM, ops.RANDOM_LIKE, ops.BATCH, ops.ONE_HOT, ops.ARANGE}
    | {ops.SLICE, ops.FORMAT, ops.BOOL, ops.NOT, Op("builtins.range"), ops.UNSTABLE}
)
_METADATA = frozenset({"shape", "device", "dtype", "ndim"})
_NOT_NUMERIC = _CONSTANT_OPS - {ops.ONE_HOT}
_RECASTS = frozenset({ops.TO, ops.CAST, ops.RESHAPE, ops.RESHAPE_AS, ops.EXPAND})
_FIRST_INPUT_ONLY = _RECASTS | {ops.GETITEM, ops.GATHER}
_PARTLY_NUMERIC = _NOT_NUMERIC | _RECASTS | {ops.ATTRIBUTE}
_SETTINGS = frozenset({"args", "opt", "opts", "config", "cfg", "conf", "hparams", "flags", "options"})
_GIVEN = (
    hints.LABELS
    | {"x", "y", "input", "inputs", "image", "images", "img", "imgs", "batch", "data", "mask", "masks"}
    | {"reward", "rewards", "returns", "size", "steps", "weight"}
    | {"lambda", "lam", "lambd", "coef", "coeff", "factor", "decay", "gamma", "beta", "eps"}
)
_COMPUTED = hints.PREDICTION | {"out", "fake", "recon", "log"}
_PICKS = frozenset({ops.ELEMENT, ops.GETITEM})
_SUBMODULES = hints.MODEL.union(
    ("fc", "features", "layer", "layers", "conv", "bn", "head", "blocks", "embeddings", "pooler")
)
_MAX_DEPTH = 400


def is_in_place(call: Call) -> bool:
    """Whether the operation overwrites its first argument, if that is a tensor."""
    return (
        isinstance(call.node, ast.AugAssign)
        or call.op == ops.SETITEM
        or (call.name.endswith("_") and (call.is_method or call.name.startswith("torch.")))
    )


def is_weighted(value: Value) -> bool:
    """Whether the value is a parameter, or comes straight out of a layer that has some."""
    call = value.origin
    if call is None or not isinstance(value, Data):
        return False
    if call.layer:
        return call.op in WEIGHTED_OPS
    if isinstance(value, Attribute):
        return value.name in ("weight", "bias") and (
            roles.MODULE in value.owner.types or is_submodule(value.owner)
        )
    return call.op == ops.PARAMETER or (
        call.op == ops.NEW_PARAMETER and call.const("requires_grad", True) is True
    )


def is_trainable(value: Value) -> bool:
    return is_weighted(value) or asks_for_gradient(value)


def is_submodule(value: Value) -> bool:
    """Whether the value stands for each of `modules()` or `children()`, or for what `apply` is given."""
    call = value.origin
    return bool(
        call
        and isinstance(value, Attribute)
        and value.name == "module"
        and not isinstance(call.node, ast.Attribute)
    )


def is_module(value: Value) -> bool:
    """Also a part of a library's model, which is known by the name that the library gives it."""
    if roles.MODULE in value.types or is_submodule(value):
        return True
    if isinstance(value, Choice):
        return all(map(is_module, value.options()))
    if value.origin and value.op in _PICKS:
        # One layer of a container such as `encoder.layer[:4]`.
        return isinstance(unwrapped(value, _PICKS), Attribute) and is_module(value.origin.first)
    if not isinstance(value, Attribute) or value.name.rstrip("_0123456789").split("_")[-1] not in _SUBMODULES:
        return False
    owner = value.owner
    is_from_library = isinstance(owner, Attribute) or (isinstance(owner, Object) and not owner.cls)
    return is_from_library and is_module(owner)


class Gradients:
    """Links of the values of one file. Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._links: dict[tuple[Value, bool], Link] = {}
        self._losses = {each.result: each for each in program.events(LossComputed) if each.target}

    @cached_property
    def unseen(self) -> set[Call]:
        return {*(each.at for each in self._program.events(Unseen)), *self._program.calls(Op(".__call__"))}

    @cached_property
    def _switched_on(self) -> set[Value]:
        return {each.target for each in self._program.shared(switches) if each.on is not False}

    @cached_property
    def _replaced(self) -> set[Value]:
        """A loop body is run once, on what the first iteration sees. A loss that was spent before is not."""
        spent = {each.loss: each.at.born for each in self._program.events(Backward)}
        return {
            old
            for loop in self._program.events(Loop)
            for old, new in loop.replaced
            if isinstance(old, Data)
            and new.op not in (ops.ADD, ops.SUB, ops.SETITEM)
            and spent.get(old, loop.born) >= loop.born
        }

    def link(self, value: Value, *, ignoring_mode: bool = False, depth: int = 0) -> Link:
        key = value, ignoring_mode
        if key not in self._links:
            self._links[key] = Link.MAYBE
            link, sources = self._step(value, ignoring_mode)
            for source in sources:
                if link is Link.LIVE:
                    break
                if depth < _MAX_DEPTH:
                    link = max(link, self.link(source, ignoring_mode=ignoring_mode, depth=depth + 1))
                else:
                    link = Link.MAYBE
            self._links[key] = link
        return self._links[key]

    def _step(self, value: Value, ignoring_mode: bool = False) -> tuple[Link, Iterable[Value]]:
        """What a value contributes by itself, and the inputs that its gradient goes on to."""
        if isinstance(value, (Const, External)):
            return Link.NONE, ()
        if isinstance(value, (Tuple, List, Dict)):
            return Link.NONE, inputs_of(value)
        call = value.origin
        own = Link.MAYBE if value in self._replaced else Link.NONE
        if value in self._switched_on or asks_for_gradient(value):
            if not self._is_rewrapped_result(value):
                own = Link.LIVE
        if call is None:
            return max(own, Link.NONE if _is_given(value) else Link.MAYBE), ()
        if call.op in JOINS:
            return own, call.args
        if call.op == ops.SCALER_SCALE:
            return own, call.inputs[1:]
        if call.op in _CONSTANT_OPS or cut_of(value) or (call.op == ops.ATTRIBUTE and call.name in _METADATA):
            return own, ()
        if isinstance(value, Object):
            return (
                Link.MAYBE if value.cls or value.is_duck or roles.MODULE in value.types else own
            ), call.inputs
        if (
            not ignoring_mode
            and gradients_off(call)
            and call.op not in (ops.ATTRIBUTE, ops.PARAMETER, ops.NEW_PARAMETER)
        ):
            # An update under `no_grad` leaves a weight as trainable as it was.
            return own, call.args[:1] if is_in_place(call) or call.op in (ops.UNPACK, ops.ELEMENT) else ()
        if is_weighted(value):
            return Link.LIVE, call.inputs
        if isinstance(value, Attribute):
            return (own, ()) if _is_given(value) else (Link.MAYBE, call.args)
        if call.op == ops.ELEMENT and is_loader(call.first):
            return own, ()
        if call.name.startswith(("numpy.", "sklearn.", "scipy.", "math.")):
            return own, ()
        if call in self.unseen or (call.layer and _may_hold_weights(call)):
            own = max(own, Link.MAYBE)
        if (loss := self._losses.get(value)) and loss.target and (loss.expects or _has_plain_target(loss)):
            if loss.target.op in (
                None,
                ops.UNPACK,
                ops.GETITEM,
                ops.TO,
                ops.CAST,
                ops.RESHAPE,
                ops.ATTRIBUTE,
            ):
                return own, (loss.prediction,)
        return own, call.args[:1] if call.op in _FIRST_INPUT_ONLY and call.args else call.inputs

    def _is_rewrapped_result(self, leaf: Value) -> bool:
        """A new leaf around a computed value, whose gradient nothing reads or applies."""
        if isinstance(leaf, Data) and "grad" in leaf.vars:
            return False
        if leaf in self._optimised:
            return False
        sources = list(ancestors(leaf, _numeric_inputs))
        is_number = any(each.op == ops.ITEM for each in sources[:2])
        return any(is_weighted(each) or (is_number and each.origin in self.unseen) for each in sources)

    @cached_property
    def _optimised(self) -> set[Value]:
        made = [each for each in self._program.events(Constructed) if roles.OPTIMIZER in each.instance.types]
        return set(ancestors(Tuple(tuple(value for each in made for value in each.at.inputs))))

    def reached(self, value: Value, *, ignoring_mode: bool = False) -> Iterator[Value]:
        """The value, and all that its gradient flows back to."""
        return ancestors(value, lambda each: self._step(each, ignoring_mode)[1])

    def cuts(self, value: Value, since: int = 0) -> list[Cut]:
        """Where a gradient of `value` stops short of something trainable; the likeliest culprit first.

        Only what was computed after the tick `since` is looked at.
        """
        found: list[Cut] = []
        seen, queue = {value}, [value]
        # Every loss is walked, so this is `ancestors` written out.
        for each in queue:
            call = each.origin
            if call is None:
                sources = inputs_of(each)
            elif call.born < since and type(each) is Data:
                continue
            elif (call.op in MAY_CUT or GRAD in call.context.ambient) and (cut := self._stop_at(each)):
                found.append(cut)
                continue
            elif each in self._losses:
                sources = (self._losses[each].prediction,)
            elif call.op in _PARTLY_NUMERIC or call.keywords or call.rest or type(each) is not Data:
                sources = _numeric_inputs(each)
            else:
                sources = call.args
            for source in sources:
                if source not in seen and type(source) is not Const:
                    seen.add(source)
                    queue.append(source)
        return found and sorted(found, key=lambda cut: (cut.cause.value, -cut.at.born))

    def _stop_at(self, value: Value) -> Cut | None:
        call = value.origin
        if cut := cut_of(value):
            return cut if self._had_gradient(cut.source, ignoring_mode=False) else None
        if call and gradients_off(call) and call.op != ops.EITHER and self.link(value) is Link.NONE:
            if self._had_gradient(value, ignoring_mode=True):
                return Cut(Cause.MODE, call, value, value)
        return None

    def _had_gradient(self, value: Value, *, ignoring_mode: bool) -> bool:
        """An unseen object that is called on the way is taken for a network, and so is what a loss judges."""
        link = self.link(value, ignoring_mode=ignoring_mode)
        if link is not Link.MAYBE:
            return link is Link.LIVE
        if not ignoring_mode and value.origin and hints.named(value, hints.LOSS):
            return True
        return any(
            each.origin in self.unseen or (each in self._losses and not ignoring_mode)
            for each in self.reached(value, ignoring_mode=ignoring_mode)
        )


def comes_from_network(value: Value) -> bool:
    """Whether a value was computed from weights, with or without a gradient."""
    return any(is_weighted(each) for each in ancestors(value, _numeric_inputs))


def _numeric_inputs(value: Value) -> Iterable[Value]:
    call = value.origin
    if call is None or isinstance(value, (Tuple, List, Dict)):
        return inputs_of(value)
    if call.op in _NOT_NUMERIC or (call.op == ops.ATTRIBUTE and call.name in _METADATA):
        return ()
    return call.args[:1] if call.op in _RECASTS else call.inputs


def _may_hold_weights(call: Call) -> bool:
    if call.op == ops.UNKNOWN_LOSS:
        # A network's own loss may run a critic that the network holds.
        return isinstance(call.layer, Attribute) and hints.named(call.layer.owner, hints.MODEL)
    return call.op not in (
        ops.SOFTMAX,
        ops.LOG_SOFTMAX,
        ops.SIGMOID,
        ops.LOG_SIGMOID,
        ops.RELU,
        ops.TANH,
        ops.FLATTEN,
    ) and (call.layer is not None and roles.LOSS not in call.layer.types)


def _has_plain_target(loss: LossComputed) -> bool:
    """Beside a detached first side, such as a teacher's, a caller may pass the side that learns."""
    target = loss.target
    if isinstance(target, Argument) and unwrapped(loss.prediction, _RECASTS).op == ops.DETACH:
        return _is_given(target)
    return target is not None and not target.origin


def _is_given(value: Value) -> bool:
    """Whether an unknown is, by its name, a batch, a label or a setting."""
    if isinstance(value, Attribute):
        owner = value.owner
        while isinstance(owner, Attribute) and not hints.named(owner, _SETTINGS):
            owner = owner.owner
        return hints.named(owner, _SETTINGS) and not isinstance(owner, Object)
    if not isinstance(value, Argument) and value.origin:
        return False
    return hints.named(value, _GIVEN) and not hints.named(value, _COMPUTED)


def trained_by(gradients: Gradients, value: Value, *, ignoring_mode: bool = False) -> Iterator[Value]:
    """The layers, networks and weights that a gradient of `value` arrives at."""
    for each in gradients.reached(value, ignoring_mode=ignoring_mode):
        if roles.MODULE in each.types or roles.PARAMETER in each.types:
            yield each
        elif (call := each.origin) and call.layer and (ignoring_mode or not gradients_off(call)):
            forward = call.ambient.get(FORWARD)
            yield forward.module if forward else call.layer


def _trained(program: Program) -> set[Value]:
    losses = Tuple(tuple(each.loss for each in program.events(Backward)))
    gradients = program.shared(Gradients)
    # A layer of a library that is not modelled may have weights.
    calls = (each.origin for each in gradients.reached(losses) if each.origin)
    unmodelled = (each.first for each in calls if each.is_method and each in gradients.unseen)
    return {*trained_by(gradients, losses), *unmodelled}


def gets_gradient(program: Program, module: Value, *, whole: bool) -> bool:
    """Whether any backward pass of the file reaches a module; with `whole`, or a network that holds it."""
    trained = program.shared(_trained)
    return not trained.isdisjoint(parts_of(module)) or (
        whole and any(overlap(module, each) for each in trained)
    )


def _differentiates(program: Program, backward: Backward, module: Value) -> bool:
    return any(covers(module, each) for each in trained_by(program.shared(Gradients), backward.loss))


DIFFERENTIATING = Effect((Backward,), _differentiates, each_round=True)
