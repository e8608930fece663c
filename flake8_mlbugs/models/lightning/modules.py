"""What a `LightningModule` inherits: hyperparameters, checkpoints, freezing and logging."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.classes import instantiate
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    Const,
    Entity,
    Value,
    constant,
    entries_of,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    WeightsLoaded,
)
from flake8_mlbugs.models.frameworks._shared import fresh_call
from flake8_mlbugs.models.lightning.hooks import DATA_MODULE, LIGHTNING_MODULE
from flake8_mlbugs.models.lightning.metrics import reset_logged

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@method((LIGHTNING_MODULE, DATA_MODULE), "save_hyperparameters")
def _save_hyperparameters(vm: Interpreter, call: Call) -> Value:
    """`self.hparams` gets the constructors' arguments. Numbers stay symbols, as in any configuration."""
    owner, *picked = call.args
    saved = vm.attribute(owner, "hparams", call.node)
    wanted = {constant(each) for each in picked}
    ignored = {constant(each) for each in nested_in(call["ignore"] or NONE)}
    if not isinstance(saved, Entity) or None in wanted or call.rest:
        return NONE
    # A subclass's argument wins over that of its base.
    for running in call.invocations:
        given = list(running.arguments.items())
        if running.function.name != "__init__" or not given or given[0][1] is not owner:
            break
        named: dict[object, Value] = dict(given[1:])
        if others := running.function.node.args.kwarg:
            named.update(entries_of(named.pop(others.arg)))
        for name, value in named.items():
            if name not in ignored and (not wanted or name in wanted):
                if type(constant(value)) not in (int, float):
                    vm.store(saved, name, value)
    return NONE


@method(ANY, "load_from_checkpoint")
def _load_from_checkpoint(vm: Interpreter, call: Call) -> Value | None:
    """A new instance, in train mode. The checkpoint holds the arguments that are not given."""
    cls = call.args[0]
    if not isinstance(cls, Class) or LIGHTNING_MODULE not in cls.instance_types:
        return None
    made = call.with_args([])
    made.open_keywords = True
    module = instantiate(vm, cls, made)
    vm.emit(WeightsLoaded(fresh_call(vm, call, [module]), module))
    return module


@method(LIGHTNING_MODULE, "freeze unfreeze")
def _freeze(vm: Interpreter, call: Call) -> Value:
    module, trains = call.args[0], call.name == "unfreeze"
    vm.call_method(module, "requires_grad_", vm.new_call(call.node, ops.UNNAMED, [Const(trains)]))
    vm.call_method(module, "train" if trains else "eval", vm.new_call(call.node, ops.UNNAMED, []))
    return module


@method(LIGHTNING_MODULE, "log", params="self name value")
@method(LIGHTNING_MODULE, "log_dict", params="self dictionary")
def _log(vm: Interpreter, call: Call) -> Value:
    reset_logged(vm, call["value" if call.name == "log" else "dictionary"] or NONE, call)
    return NONE


@method(LIGHTNING_MODULE, "print to_onnx")
def _report(vm: Interpreter, call: Call) -> Value:
    return NONE


@method(LIGHTNING_MODULE, "all_gather")
def _gather(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call.with_args(call.args[1:]), ())
