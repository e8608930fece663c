"""What could not be judged, and why."""

from __future__ import annotations

from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Object, Value
from flake8_mlbugs.core.values.sites import Site

_PARTS = frozenset({ops.ELEMENT, ops.GETITEM, ops.UNPACK, ops.CARRIED})


class HeldBack(NamedTuple):
    """The rule `code` had a question at `at`, and `by` hid the answer."""

    at: Site
    by: Unseen
    code: str


def unseen_behind(value: Value, at: Site) -> Unseen | None:
    """The loss of sight that left a value unknown: the call or the caller that it came from."""
    for option in value.options():
        if found := _source_of(option, at):
            return found
    return None


def cut_short_by(value: Value) -> Unseen | None:
    """The call that the value came out of, if only a limit kept that from being followed."""
    made = value.origin
    if made is None:
        return None
    if made.unseen:
        return made.unseen if made.unseen.reason.is_limit else None
    return cut_short_by(made.first) if type(value) is Attribute or made.op in _PARTS else None


def _source_of(value: Value, at: Site) -> Unseen | None:
    made: Call | None = value.origin
    if type(value) is Argument or (type(value) is Attribute and getattr(value.owner, "symbolic", False)):
        return at.entry.caller
    if made is None or (isinstance(value, Object) and value.cls and not value.incomplete):
        return None
    if made.unseen:
        return made.unseen
    if made.layer and made.layer is not value and made.name == "forward":
        return unseen_behind(made.layer, at)
    return unseen_behind(made.first, at) if type(value) is Attribute or made.op in _PARTS else None
