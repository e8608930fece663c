"""Methods that a statement names without calling them."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import attribute
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, NONE, Value
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import NotCalled
from flake8_mlbugs.models.torch.modules import MODULE, is_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_STEPPERS = hints.OPTIMIZER | hints.SCHEDULER


def _is_whole_statement(vm: Interpreter, call: Call) -> bool:
    statement = vm.frame.statement
    return isinstance(statement, ast.Expr) and statement.value is call.node


def _has_such_a_method(owner: Value, name: str) -> bool:
    if not owner.is_duck or name in ("backward", "zero_grad", "eval"):
        return True
    return is_module(owner) if name == "train" else hints.named(owner, _STEPPERS)


@attribute((MODULE, ANY), "eval train zero_grad")
@attribute(MODULE, "cuda")
@attribute((roles.OPTIMIZER, ANY), "step zero_grad")
@attribute(roles.SCHEDULER, "step")
@attribute((roles.TENSOR, ANY), "backward")
def _named_only(vm: Interpreter, call: Call) -> Value | None:
    """The call that was meant is made, so that its absence is not reported a second time."""
    owner = call.args[0]
    if not _is_whole_statement(vm, call) or not _has_such_a_method(owner, call.name):
        return None
    vm.emit(NotCalled(call, owner, call.name))
    vm.call_method(owner, call.name, vm.new_call(call.node, ops.UNNAMED, []))
    return NONE
