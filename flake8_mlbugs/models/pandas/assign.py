"""`DataFrame.assign`, whose columns may be given as functions of the frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.kinds import ANY, Value
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import TABLE, TABLES

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@method((*TABLES, ANY), "assign", first=True)
def _assign_computed(vm: Interpreter, call: Call) -> Value | None:
    """Each function sees the frame with the columns that were named before it."""
    if len(call.args) != 1 or not any(
        isinstance(each, (Function, Method)) for each in call.keywords.values()
    ):
        return None
    table = call.first
    for name, given in call.keywords.items():
        column = vm.invoke(given, [table], call) if isinstance(given, (Function, Method)) else given
        step = vm.new_call(call.node, Op(".assign"), [table])
        step.name, step.is_method, step.keywords = "assign", True, {name: column}
        table = vm.derive(step, table.types or (TABLE, ANY))
    return table
