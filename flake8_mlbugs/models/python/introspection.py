"""Tests of what a value is or has, settled where the value is known."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.run.classes import find_member, is_reassigned
from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, Method
from flake8_mlbugs.core.values.kinds import (
    FALSE,
    TRUE,
    Const,
    Data,
    External,
    Object,
    Tuple,
    TypeTest,
    Value,
    constant,
    exact_items,
    is_assigned,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import ModelFitted, StepFitted
from flake8_mlbugs.index.digests import digest_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_PYTHON_TYPES = {f"builtins.{kind.__name__}": kind for kind in (str, int, float, bool, list, tuple, dict)}


@function("builtins.hasattr", op=ops.HASATTR)
def _hasattr(vm: Interpreter, call: Call) -> Value:
    name = constant(call.args[-1]) if len(call.args) == 2 else None
    if not isinstance(name, str):
        return Data(call)
    return _settled(call, {each: has_attribute(vm, each, name, call) for each in call.first.options()})


def _settled(test: Call, verdicts: dict[Value, bool | None]) -> Value:
    """A test of what a value may be, from the answer for each of those."""
    if (found := set(verdicts.values())) in ({True}, {False}):
        return TRUE if True in found else FALSE
    known: dict[Value, bool] = {
        each: verdict
        for each, verdict in verdicts.items()
        if verdict is not None and type(each) in (Object, Tuple)
    }
    return TypeTest(test, known) if known else Data(test)


def has_attribute(vm: Interpreter, owner: Value, name: str, at: Call) -> bool | None:
    if not isinstance(owner, Object):
        return None
    if owner.cls is None and _is_of_the_library(vm, owner, name):
        return True
    if is_assigned(owner, name):
        settings = (
            each for each in reversed(vm.notes[AttributeSet]) if each.owner is owner and each.name == name
        )
        return True if any(_always_precedes(each.at, at) for each in settings) else None
    if name.endswith("_") and _is_fitted(vm, owner, at):
        return True
    if owner.cls is None:
        return None
    if isinstance(member := find_member(vm, owner.cls.lineage, name), Function):
        return True if member.kind == "function" else None
    is_known = not (member or owner.symbolic or owner.incomplete or owner.is_duck or at.loops)
    # The constructor makes it for other instances, and no other method does.
    return False if is_known and _is_optional(owner.cls, name) else None


def _is_of_the_library(vm: Interpreter, owner: Object, name: str) -> bool:
    """A modelled method of the very class, or what its constructor has stored."""
    is_stored = is_assigned(owner, name) and not any(each.name == name for each in vm.notes[AttributeSet])
    return is_stored or (not owner.is_duck and vm.models.has_method(owner.types[0], name))


def _always_precedes(earlier: Site, at: Site) -> bool:
    return all(guard in at.guards for guard in earlier.guards)


def _is_fitted(vm: Interpreter, estimator: Object, at: Call) -> bool:
    """scikit-learn's estimators get their attributes that end in an underscore from `fit`."""
    fits = (each.at for kind in (StepFitted, ModelFitted) for each in vm.notes.get(kind, ()))
    return any(each.first is estimator and _always_precedes(each, at) for each in fits)


def _is_optional(cls: Class, name: str) -> bool:
    initialisers = [
        digest_of(each.at.module, node) for each in cls.lineage for node in each.pending.get("__init__", ())
    ]
    return not is_reassigned(cls, name) and any(name in each.writes for each in initialisers)


@function("builtins.callable")
def _callable(vm: Interpreter, call: Call) -> Value | None:
    value = call.first
    return (
        TRUE if isinstance(value, (Function, Method, Class)) else FALSE if isinstance(value, Const) else None
    )


@function("builtins.isinstance", op=ops.ISINSTANCE)
def _isinstance(vm: Interpreter, call: Call) -> Value:
    if len(call.args) == 2:
        kinds = exact_items(call.args[1]) or call.args[1:]
        verdicts: dict[Value, bool | None] = {}
        for value in call.args[0].options():
            answers = {_is_instance(vm, value, kind) for kind in kinds}
            verdicts[value] = True if True in answers else None if None in answers else False
        return _settled(call, verdicts)
    return Data(call)


def _is_instance(vm: Interpreter, value: Value, kind: Value) -> bool | None:
    if isinstance(kind, Class):
        if isinstance(value, Object) and not value.is_duck:
            return True if value.cls and kind in value.cls.lineage else None if value.symbolic else False
        return False if isinstance(value, (Const, Tuple)) else None
    if not isinstance(kind, External):
        return None
    python_type = _PYTHON_TYPES.get(kind.name)
    if isinstance(value, Const):
        return (
            isinstance(value.value, python_type)
            if python_type
            else False
            if kind.name in vm.models.classes
            else None
        )
    if isinstance(value, Data) and not value.origin:
        return None
    if kind.name in value.types:
        return True
    if value.is_duck or not (python_type or kind.name in vm.models.classes):
        return None
    if value.shape and python_type in (list, tuple, dict, str):
        return False
    if roles.LOSS in value.types and kind.name in vm.models.classes:
        if roles.LOSS in vm.models.classes[kind.name].bases:
            return False  # no loss derives from another
    same_library = any(name.partition(".")[0] == kind.root for name in value.types) and not python_type
    return None if same_library or (python_type and isinstance(value, Data)) else False


@function("builtins.type")
def _type(vm: Interpreter, call: Call) -> Value | None:
    value = call.first
    return value.cls if isinstance(value, Object) and len(call.args) == 1 else None


@function("torch.is_tensor", op=ops.ISINSTANCE)
def _is_tensor(vm: Interpreter, call: Call) -> Value:
    call.args = [call.first, vm.models.external(roles.TENSOR)]
    return _isinstance(vm, call)
