"""Every way to overwrite a tensor: `x += y`, `x[i] = y`, `x.add_(y)` and `inplace=True`."""

from __future__ import annotations

from flake8_mlbugs.domain.events import GRAD, ItemSet
from flake8_mlbugs.queries.autograd import Change, overwrites
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Call, Data, Value, constant


def changes(program: Program) -> list[Change]:
    """Those made while gradients are recorded. Use through `program.shared`."""
    items = [
        Change(each.at, each.owner)
        for each in program.events(ItemSet)
        # Only a mapping takes a string as an index.
        if isinstance(each.at, Call) and not isinstance(constant(each.index), str)
    ]
    return [
        each for each in overwrites(program) + items if _may_be_tensor(each.target) and _is_recorded(each.at)
    ]


def _may_be_tensor(value: Value) -> bool:
    return isinstance(value, Data) and value.origin is not None


def _is_recorded(at: Call) -> bool:
    return GRAD not in at.ambient and not at.unseen_around and not _in_autograd_function(at)


def _in_autograd_function(at: Call) -> bool:
    """The methods of an `autograd.Function` run with gradients off."""
    return any(
        each.function.kind == "static" and each.function.name in ("forward", "backward")
        for each in at.invocations
    )
