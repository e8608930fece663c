"""Every way to overwrite a tensor: `x += y`, `x[i] = y`, `x.add_(y)` and `inplace=True`."""

from __future__ import annotations

from flake8_mlbugs.analysis.call import Call
from flake8_mlbugs.analysis.events.training import GRAD
from flake8_mlbugs.analysis.facts import Facts
from flake8_mlbugs.analysis.managers import UNKNOWN_MANAGER
from flake8_mlbugs.analysis.notes import ItemSet
from flake8_mlbugs.analysis.overwrites import Change, overwrites
from flake8_mlbugs.analysis.values import Data, Value, constant


def changes(facts: Facts) -> list[Change]:
    """Those made while gradients are recorded. Use through `facts.shared`."""
    items = [
        Change(each.at, each.owner)
        for each in facts.events(ItemSet)
        # Only a mapping takes a string as an index.
        if isinstance(each.at, Call) and not isinstance(constant(each.index), str)
    ]
    return [
        each for each in overwrites(facts) + items if _may_be_tensor(each.target) and _is_recorded(each.at)
    ]


def _may_be_tensor(value: Value) -> bool:
    return isinstance(value, Data) and value.origin is not None


def _is_recorded(at: Call) -> bool:
    return GRAD not in at.ambient and UNKNOWN_MANAGER not in at.ambient and not _in_autograd_function(at)


def _in_autograd_function(at: Call) -> bool:
    """The methods of an `autograd.Function` run with gradients off."""
    return any(
        each.function.kind == "static" and each.function.name in ("forward", "backward")
        for each in at.invocations
    )
