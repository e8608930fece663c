"""`autocast` and `GradScaler`, whose methods are the operations "scaler_scale", "scaler_step" and so on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, NONE, Const, Dict, External, Value, Wrapper
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.domain.events import AUTOCAST, Autocast, Step, Unscaled
from flake8_mlbugs.domain.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

GRAD_SCALER = "torch.amp.GradScaler"
_AUTOCAST = "torch.autocast"
_CUDA_AUTOCAST = "torch.cuda.amp.autocast"

registry.declare_class(GRAD_SCALER)
registry.declare_class("torch.distributed.fsdp.sharded_grad_scaler.ShardedGradScaler", bases=GRAD_SCALER)
registry.alias(
    "torch.GradScaler torch.{cuda,cpu}.amp.GradScaler torch.{,cuda.}amp.grad_scaler.GradScaler", GRAD_SCALER
)
registry.declare_class(_AUTOCAST, params="device_type dtype enabled")
registry.declare_class(_CUDA_AUTOCAST, params="enabled dtype")
registry.alias("torch.amp.{,autocast_mode.}autocast", _AUTOCAST)
registry.alias("torch.cuda.amp.autocast_mode.autocast", _CUDA_AUTOCAST)


def is_scaler(value: Value) -> bool:
    return GRAD_SCALER in value.types or (value.is_duck and hints.named(value, ("scaler",)))


@method((GRAD_SCALER, ANY), "scale step unscale_ update get_scale", params="self outputs|optimizer")
def _scaler(vm: Interpreter, call: Call) -> Value | None:
    scaler, given = call.args[0], call["optimizer"]
    if not is_scaler(scaler):
        return None
    call.op = Op(f"scaler_{call.name.rstrip('_')}")
    # A None stands for the optimizer that a subclass makes. A dict of optimizers is never stepped itself.
    if call.name == "step" and given and not all(type(each) in (Const, Dict) for each in given.options()):
        vm.emit(Step(call, given))
    elif call.name == "unscale_" and given:
        vm.emit(Unscaled(call, given))
    elif call.name == "get_scale":
        return vm.derive(call, ("builtins.float",))
    return vm.derive(call, (roles.TENSOR,)) if call.name == "scale" else NONE


def _autocast(manager: Value) -> Autocast | None:
    made = manager.arguments
    if made is None or made.const("enabled") is False:
        return None
    dtype = made["dtype"]
    if isinstance(dtype, External):
        return Autocast(made, dtype.name in ("torch.float16", "torch.half"))
    if dtype and not isinstance(dtype, Const):
        return Autocast(made, None)
    device = made["device_type"]
    # Without a dtype, CUDA computes in float16 and the CPU in bfloat16.
    on_cuda = device is None or any(
        isinstance(each, Const) and each.value == "cuda" for each in device.options()
    )
    return Autocast(made, on_cuda or (False if isinstance(device, Const) else None))


@method((_AUTOCAST, _CUDA_AUTOCAST), "__enter__")
def _enter(vm: Interpreter, call: Call) -> Value:
    vm.set_ambient({**vm.context.ambient, AUTOCAST: _autocast(call.args[0])})
    return NONE


@method((_AUTOCAST, _CUDA_AUTOCAST), "__call__")
def _decorate(vm: Interpreter, made: Call) -> Value | None:
    if len(made.args) != 2:
        return None
    manager, inner = made.args

    def invoke(vm: Interpreter, call: Call) -> Value:
        with vm.ambient(**{AUTOCAST: _autocast(manager)}):
            return vm.call(inner, call.with_args(call.args))

    return Wrapper(made, inner, invoke)
