"""The functional form of `DataParallel`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Tuple, Value
from flake8_mlbugs.domain import ops

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


# The function has the name of its module, which is an alias of the package.
@function("torch.nn.parallel", params="module inputs")
def _data_parallel(vm: Interpreter, call: Call) -> Value | None:
    """It moves the inputs to the devices, and calls the module."""
    module, given = call["module"], call["inputs"]
    if module is None or given is None or isinstance(given, Tuple) or "module_kwargs" in call.keywords:
        return None
    return vm.invoke(module, [vm.operate(ops.TO, [given], call)], call)
