"""The operations that overwrite a tensor."""

from __future__ import annotations

import ast
from typing import NamedTuple

from flake8_mlbugs.core.flow.notes import Augmented
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import ChangedInPlace
from flake8_mlbugs.queries.program import Program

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
