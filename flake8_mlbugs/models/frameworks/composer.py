"""Composer. Its Trainer gives a model's `loss` what `forward` returned, and backpropagates the result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Dict, Value, entries_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FRAMEWORK
from flake8_mlbugs.models.frameworks._shared import ENTRY, run_hook, train_on
from flake8_mlbugs.models.torch.modules import MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

MODEL = "composer.ComposerModel"

registry.declare_class(MODEL, bases=MODULE)
registry.alias("composer.models.{,base.}ComposerModel", MODEL)


@registry.method(MODEL, ENTRY)
def _loss(vm: Interpreter, call: Call) -> Value | None:
    if call.name != "loss" or len(call.args) < 3:
        return None
    model, _, batch, *others = call.args
    vm.budget.begin(drives=True)
    with vm.ambient(**{FRAMEWORK: call}):
        outputs = vm.call(model, vm.new_call(call.node, ops.UNNAMED, [batch]))
        hook = call.with_args([model, outputs, batch, *others])
        hook.name = call.name
        result = run_hook(vm, hook)
        # Several losses with no "total" are summed, which is not followed.
        loss = entries_of(result).get("total") if isinstance(result, Dict) else result
        if isinstance(loss, Data):
            train_on(vm, loss, call)
    return result
