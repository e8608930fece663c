"""Calls that run one of the user's functions in another process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.kinds import Argument, Const, Data, Value, Wrapper, exact_items

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function(
    "torch.multiprocessing.{spawn,start_processes} torch_xla.distributed.xla_multiprocessing.spawn",
    params="fn args",
)
def _spawn(vm: Interpreter, call: Call) -> Value | None:
    """Each worker gets its rank first."""
    return _launch(vm, call, call["fn"], [Argument()])


@function("accelerate.notebook_launcher", params="function args")
def _notebook_launcher(vm: Interpreter, call: Call) -> Value | None:
    return _launch(vm, call, call["function"], [])


def _launch(vm: Interpreter, call: Call, worker: Value | None, first: list[Value]) -> Value | None:
    given = call["args"]
    args = () if given is None or isinstance(given, Const) else exact_items(given)
    if args is None or not isinstance(worker, (Function, Method, Wrapper)):
        return None
    vm.invoke(worker, [*first, *args], call)
    return Data(call)
