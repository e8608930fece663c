"""Dicts whose entries are also their attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Dict, Value, entries_of
from flake8_mlbugs.models.python.containers import fill

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function("munch.Munch easydict.EasyDict addict.Dict attrdict.AttrDict box.Box dotmap.DotMap")
def _attribute_dict(vm: Interpreter, call: Call) -> Value | None:
    """One that holds settings stays unknown, as any configuration does."""
    result = Dict(call)
    result.has_keys_as_attributes = True
    fill(vm, result, call.args[0] if call.args else None, call)
    is_settings = call.args or any(isinstance(each, Const) for each in entries_of(result).values())
    return None if is_settings else result
