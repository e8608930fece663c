"""Picks out the model, optimizer, scheduler or loss among the arguments of a call whose code is unseen."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value, contents_of
from flake8_mlbugs.domain import hints, roles

_KINDS = {
    "model": (roles.MODULE, hints.MODEL),
    "optimizer": (roles.OPTIMIZER, hints.OPTIMIZER),
    "scheduler": (roles.SCHEDULER, hints.SCHEDULER),
}


def is_of_kind(kind: str, value: Value) -> bool:
    """By its class; for an unknown, by what it is called."""
    if kind == "loss":
        return isinstance(value, Data) and hints.named(value, {"loss"})
    if kind not in _KINDS or roles.LOSS in value.types:
        return False
    role, words = _KINDS[kind]
    if role in value.types:
        return True
    is_scheduler = kind != "scheduler" and hints.named(value, hints.SCHEDULER)
    return value.is_duck and not is_scheduler and hints.named(value, words)


def arguments_of_kind(kind: str, call: Call) -> list[Value]:
    """Those of the call; with none there, those that its receiver was made from."""
    given = _with_items(call.inputs[call.is_method :])
    found = [each for each in given if is_of_kind(kind, each)]
    if not found and kind == "loss":
        # Of all tensors, only a loss is worth a backward pass.
        tensors = [each for each in given if roles.TENSOR in each.types]
        found = tensors if len(tensors) == 1 and not any(is_of_kind("model", each) for each in given) else []
    if not found and call.is_method and (made := call.first.arguments or call.first.origin):
        found = [each for each in _with_items(made.inputs) if is_of_kind(kind, each)]
    return list(dict.fromkeys(found))


def _with_items(values: list[Value]) -> list[Value]:
    def is_container(value: Value) -> bool:
        has_class = isinstance(value, Object) and value.cls is not None
        return not has_class and bool(value.types) and value.types[0].startswith("builtins.")

    return [each for value in values for each in (contents_of(value) if is_container(value) else [value])]
