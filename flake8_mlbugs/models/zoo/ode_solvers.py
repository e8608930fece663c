"""torchdiffeq's solver, which runs the function that it is given and does nothing else to it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function("torchdiffeq.odeint", params="func y0 t")
def _solve(vm: Interpreter, call: Call) -> Value | None:
    derivative, start, times = call["func"], call["y0"], call["t"]
    if not (derivative and start and times) or call.open_keywords or "event_fn" in call.keywords:
        return None
    # Later states have other values than the first.
    time, state = Data(call.with_args([times])), Data(call.with_args([start]))
    return Data(call.with_args([start, times, vm.invoke(derivative, [time, state], call)]))
