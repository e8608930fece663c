"""The operations that overwrite a tensor."""

from __future__ import annotations

import ast
from typing import NamedTuple

from flake8_mlbugs.analysis.call import Call
from flake8_mlbugs.analysis.events.autograd import ChangedInPlace
from flake8_mlbugs.analysis.facts import Facts
from flake8_mlbugs.analysis.notes import Augmented
from flake8_mlbugs.analysis.values import Attribute, Const, Value

_PLAIN_NUMBERS = ("unstable", "counter", "item", "len", "format")
"""What counters and running totals are made by."""


class Change(NamedTuple):
    at: Call
    target: Value

    @property
    def spelled(self) -> str:
        """As a message names it."""
        if isinstance(self.at.node, ast.AugAssign):
            return "augmented assignment"
        if self.at.op == "setitem":
            return "item assignment"
        return f"{self.at.name}()" if self.at.name.endswith("_") else "inplace=True"


def overwrites(facts: Facts) -> list[Change]:
    """`x.add_(y)`, `inplace=True` and `x += y`; not the assignment of an item, or a counter's advance."""
    found = [Change(each.at, each.target) for each in facts.events(ChangedInPlace)]
    for each in facts.events(Augmented):
        target = each.at.args[0]
        if type(target) is not Const and target.op not in _PLAIN_NUMBERS:
            found.append(Change(each.at, target))
    return found


def tensor_behind(value: Value) -> Value:
    """The tensor whose memory `x.data` or `x.detach()` shares."""
    while value.origin and value.origin.args and value.origin.name in ("data", "detach", "detach_"):
        value = value.origin.args[0]
    return value


def gradient_owner(value: Value) -> Value | None:
    """`weight`, for `weight.grad` or `weight.grad.data`."""
    value = tensor_behind(value)
    return value.owner if isinstance(value, Attribute) and value.name == "grad" else None
