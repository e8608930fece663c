"""Tensors that share their memory with another."""

from __future__ import annotations

from flake8_mlbugs.core.values.kinds import Attribute, Value


def tensor_behind(value: Value) -> Value:
    """The tensor whose memory `x.data` or `x.detach()` shares."""
    while value.origin and value.origin.args and value.origin.name in ("data", "detach", "detach_"):
        value = value.origin.args[0]
    return value


def gradient_owner(value: Value) -> Value | None:
    """`weight`, for `weight.grad` or `weight.grad.data`."""
    value = tensor_behind(value)
    return value.owner if isinstance(value, Attribute) and value.name == "grad" else None
