"""Where a moving average of a model's weights is updated, by a library or by hand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Attribute, Dict, List, Tuple, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import AttributeSet, Augmented, ChangedInPlace, ItemSet, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program

_LIBRARY_UPDATES = {
    Op(".update"): ("timm.utils.ModelEma", "ema_pytorch.EMA", "torch_ema.ExponentialMovingAverage"),
    Op(".step"): ("diffusers.training_utils.EMAModel",),
    Op(".update_parameters"): ("torch.optim.swa_utils.AveragedModel",),
}
_WEIGHTS = (ops.PARAMETERS, ops.STATE_DICT)
_COPIES = (ops.COPY, ops.TO, ops.CAST)
_PICKING = frozenset(
    {ops.PARAMETER, ops.ELEMENT, ops.UNPACK, ops.GETITEM, ops.DATA, ops.DETACH, ops.TO, ops.CAST, ops.COPY}
    | {Op(".items"), Op(".values"), ops.OVERWRITE, Op("torch.lerp"), Op(".lerp"), *JOINS, *ARITHMETIC}
)


class Averaging(NamedTuple):
    """`average` is a library's object, or the tensor that is written; `source` is the model, if in sight."""

    at: Site
    average: Value
    source: Value | None
    share: float | None
    """How much of the source one update takes in, if that is a constant."""
    by_hand: bool


def averagings(program: Program) -> list[Averaging]:
    """Use through `program.shared`."""
    found = [
        Averaging(call, call.first, None, _share_of(call.first.arguments), by_hand=False)
        for op, kinds in _LIBRARY_UPDATES.items()
        for call in program.calls(op)
        if any(name.startswith(kinds) for name in call.first.types)
    ]
    found += [
        Averaging(each.at, each.at.first, None, None, by_hand=False)
        for each in program.events(Unseen)
        if each.at.loops and _is_named_for_it(each.at)
    ]
    for at, target, given in _writes(program) if program.calls(*_WEIGHTS) else ():
        parts = list(ancestors(Tuple(tuple(given)), _picked_from))
        blends = getattr(at, "name", "").endswith("lerp_") or "alpha" in getattr(at, "keywords", ())
        is_copy = isinstance(at, Call) and at.const("alpha") == 1
        if is_copy or not (blends or any(each.op == ops.MUL or "lerp" in str(each.op) for each in parts)):
            continue
        own = set(holders_of(target))
        if source := next((each for each in weights_behind(Tuple(tuple(given))) if each not in own), None):
            shares = [
                number for each in parts if isinstance(number := constant(each), float) and 0 < number < 1
            ]
            share = min((min(each, 1 - each) for each in shares), default=None)
            found.append(Averaging(at, target, source, share, by_hand=True))
    return found


def _is_named_for_it(call: Call) -> bool:
    """`ema.update(model)` or `update_ema(...)`, where the code is out of sight."""
    words = set(hints.words(call.name.rpartition(".")[2]))
    is_average = "ema" in words or (call.is_method and hints.named(call.first, ("ema",)))
    return not words.isdisjoint(("update", "step")) and is_average


def _share_of(made: Call | None) -> float | None:
    given = (made.const(name) for name in ("decay", "beta") if made)
    return next((1 - each for each in given if isinstance(each, float)), None)


def _writes(program: Program) -> Iterator[tuple[Site, Value, list[Value]]]:
    for change in program.events(ChangedInPlace):
        if change.at.name in ("add_", "sub_", "lerp_", "copy_"):
            yield change.at, change.target, change.at.inputs[1:]
    for call in program.calls(Op("torch._foreach_lerp_"), Op("torch._foreach_add_")):
        yield call, call.first, call.inputs[1:]
    for sum_ in program.events(Augmented):
        if sum_.at.op in (ops.ADD, ops.SUB) and sum_.at.loops and _is_stored(sum_.at.first):
            yield sum_.at, sum_.at.first, sum_.at.args[1:]
    for stored in program.events(AttributeSet):
        if stored.name == "data":
            yield stored.at, stored.owner, [stored.value]
    for entry in program.events(ItemSet):
        if entry.at.loops and any(each.op == ops.ADD for each in ancestors(entry.value, _converted)):
            yield entry.at, entry.owner, [entry.value]


def _is_stored(value: Value) -> bool:
    """As opposed to a running total, such as a penalty on the weights."""
    return value.op in (ops.DATA, ops.GETITEM, ops.PARAMETER, ops.ELEMENT) or isinstance(value, Attribute)


def _converted(value: Value) -> Iterable[Value]:
    return inputs_of(value) if value.op in (ops.COPY, ops.DETACH, ops.TO) else ()


def _picked_from(value: Value) -> Iterable[Value]:
    if isinstance(value, Attribute):
        return [value.owner] if value.name == "data" else ()
    if value.op in _WEIGHTS:
        return ()
    if value.origin and (value.op in (ops.GETITEM, ops.TO, ops.CAST) or value.origin.name == "mul_"):
        return value.origin.args[:1]
    return inputs_of(value) if value.op in _PICKING or isinstance(value, (Tuple, List, Dict)) else ()


def weights_behind(value: Value) -> list[Value]:
    """The modules whose weights a tensor is, or is a blend of."""
    return [
        each.origin.first for each in ancestors(value, _picked_from) if each.origin and each.op in _WEIGHTS
    ]


def holders_of(tensor: Value) -> list[Value]:
    """The modules whose own weight a tensor is. A clone or a cast belongs to none."""
    parts = ancestors(tensor, lambda each: () if each.op in _COPIES else _picked_from(each))
    return [each.origin.first for each in parts if each.origin and each.op in _WEIGHTS]
