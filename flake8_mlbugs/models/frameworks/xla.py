"""PyTorch on TPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import ops

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function("torch_xla.core.xla_model.optimizer_step", params="optimizer barrier optimizer_args")
def _optimizer_step(vm: Interpreter, call: Call) -> Value | None:
    """It averages the gradients over the cores, then steps. `optimizer_args` may hold a closure."""
    if call["optimizer_args"]:
        return None
    return vm.call_method(call.first, "step", vm.new_call(call.node, ops.UNNAMED, []))
