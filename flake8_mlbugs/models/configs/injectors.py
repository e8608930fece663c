"""Decorators that fill in a function's arguments from a config or the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import NONE, External, Value, Wrapper

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function("gin.{configurable,external_configurable} argbind.bind")
def _configurable(vm: Interpreter, made: Call) -> Value:
    """An argument that the call leaves out is a setting, and need not be its default."""
    inner = made.first
    if not isinstance(inner, (Function, Class, External, Wrapper)):
        return Wrapper(made, NONE, _configurable)

    def invoke(vm: Interpreter, call: Call) -> Value:
        filled = call.with_args(call.args)
        filled.open_keywords = True
        return vm.call(inner, filled)

    return Wrapper(made, inner, invoke)
