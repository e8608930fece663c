"""The operations that overwrite a tensor."""

from __future__ import annotations

import ast
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.flow.notes import Augmented, ItemSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Attribute, Const, Data, List, Tuple, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GRAD, ChangedInPlace
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import MASKS

_VIEWS = frozenset({ops.GETITEM, ops.SETITEM, ops.TRANSPOSE})
_PLAIN_NUMBERS = (ops.UNSTABLE, ops.COUNTER, ops.ITEM, ops.LEN, ops.FORMAT)
"""What counters and running totals are made by."""


class Change(NamedTuple):
    at: Call
    target: Value

    @property
    def spelled(self) -> str:
        """As a message names it."""
        if isinstance(self.at.node, ast.AugAssign):
            return "augmented assignment"
        if self.at.op == ops.SETITEM:
            return "item assignment"
        return f"{self.at.name}()" if self.at.name.endswith("_") else "inplace=True"


def overwrites(program: Program) -> list[Change]:
    """`x.add_(y)`, `inplace=True` and `x += y`; not the assignment of an item, or a counter's advance."""
    found = [Change(each.at, each.target) for each in program.events(ChangedInPlace)]
    for each in program.events(Augmented):
        target = each.at.args[0]
        if type(target) is not Const and target.op not in _PLAIN_NUMBERS:
            found.append(Change(each.at, target))
    return found


def changes(program: Program) -> list[Change]:
    """Every overwrite, `x[i] = y` too, outside `no_grad` and its kin. Use through `program.shared`."""
    items = [
        Change(each.at, each.owner)
        for each in program.events(ItemSet)
        # Only a mapping takes a string as an index.
        if isinstance(each.at, Call) and not isinstance(constant(each.index), str)
    ]
    return [
        Change(at, target)
        for at, target in overwrites(program) + items
        if isinstance(target, Data)
        and target.origin
        and GRAD not in at.ambient
        and not _in_autograd_function(at)
    ]


def _is_found_frozen(guard: Guard, tensor: Value) -> bool:
    """As under `if not tensor.requires_grad`."""
    flag = guard.value
    return (
        not guard.truth
        and isinstance(flag, Attribute)
        and (flag.name, flag.owner) == ("requires_grad", tensor)
    )


def is_surely_recorded(program: Program, at: Site) -> bool:
    """An unseen context manager or decorator may have turned gradients off, which is a gap."""
    if isinstance(at, Call) and any(_is_found_frozen(each, at.first) for each in at.guards):
        return False
    for each in at.unseen_around:
        program.hold_back(at, each)
    return not at.unseen_around


def _in_autograd_function(at: Call) -> bool:
    """The methods of an `autograd.Function` run with gradients off."""
    return any(
        each.function.kind == "static" and each.function.name in ("forward", "backward")
        for each in at.invocations
    )


def viewed(value: Value) -> Value:
    """The tensor whose memory a value shares. A mask, a list or a tensor as an index makes a copy."""
    while (call := value.origin) and call.args and (call.op in _VIEWS or call.name == "view"):
        if call.op == ops.GETITEM and _gathers(call.args[-1]):
            break
        value = call.first
    return value


def _gathers(index: Value) -> bool:
    """Whether an index is, or likely holds, several positions. So may an entry of an unknown: `labels[0]`."""
    if isinstance(index, Tuple):
        return bool(index.source) or any(map(_gathers, index.flattened()))
    if index.shape:
        return index.shape.rank != 0
    return (
        isinstance(index, List) or index.op in MASKS or index.op == ops.GETITEM or roles.TENSOR in index.types
    )
