"""`no_grad` and its kin, as context managers, decorators and plain calls."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.generators import Waiting
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import NONE, Object, Value, Wrapper
from flake8_mlbugs.domain.events import GRAD

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MODES = "torch.{no_grad,inference_mode,enable_grad,set_grad_enabled}"

for _name in registry.split(_MODES):
    registry.alias(_name.replace("torch.", "torch.autograd.{,grad_mode.}"), _name)
registry.declare_class(_MODES)


def _with_mode(ambient: dict[str, Any], made: Call) -> dict[str, Any]:
    mode = made.const("mode", True)
    if made.name == "torch.enable_grad" or mode is (made.name == "torch.set_grad_enabled"):
        ambient.pop(GRAD, None)
    else:
        ambient[GRAD] = None if mode is UNKNOWN else made
    return ambient


@function(_MODES, params="mode")
def _mode(vm: Interpreter, call: Call) -> Value:
    if call.args and isinstance(bare := call.args[0], (Function, Wrapper)):
        call.args = []
        return _decorated(call, bare)
    if call.name == "torch.set_grad_enabled" and _is_statement(vm, call):
        vm.set_ambient(_with_mode(dict(vm.context.ambient), call))
    return Object(call, (call.name,))


def _is_statement(vm: Interpreter, call: Call) -> bool:
    statement = vm.frame.statement
    return getattr(statement, "value", None) is call.node and isinstance(statement, ast.Expr)


@method(_MODES, "__enter__")
def _enter(vm: Interpreter, call: Call) -> Value:
    if made := call.args[0].origin:
        vm.set_ambient(_with_mode(dict(vm.context.ambient), made))
    return NONE


@method(_MODES, "__call__")
def _decorate(vm: Interpreter, call: Call) -> Value | None:
    made = call.args[0].origin
    return _decorated(made, call.args[1]) if made and len(call.args) == 2 else None


def _decorated(made: Call, inner: Value) -> Wrapper:
    def invoke(vm: Interpreter, call: Call) -> Value:
        saved = vm.context.ambient
        vm.set_ambient(_with_mode(dict(saved), made))
        result = vm.call(inner, call.with_args(call.args))
        vm.restore_ambient(saved, [GRAD])
        if isinstance(result, Waiting) and result.function is inner:
            result.own_ambient = _with_mode(result.own_ambient, made)
        return result

    return Wrapper(made, inner, invoke)
