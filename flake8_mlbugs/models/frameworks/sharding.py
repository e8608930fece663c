"""DeepSpeed, apex and FSDP's functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import NONE, Const, Data, External, Object, Tuple, Value, Wrapper
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import ACCUMULATE, Backward, GradientsCleared, SchedulerDriven, Step
from flake8_mlbugs.models.frameworks._shared import fresh_call, manage
from flake8_mlbugs.models.torch.modules import MODULE, WRAPPER, learn_module
from flake8_mlbugs.models.torch.optimizers import OPTIMIZER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_ENGINE = "deepspeed.DeepSpeedEngine"
_SCALED = "<apex scaled loss>"
_BLOCK = "<sharding block>"

registry.declare_class([_ENGINE, "apex.parallel.DistributedDataParallel"], bases=[WRAPPER, MODULE])
registry.declare_class([_SCALED, _BLOCK])
registry.declare_class(
    "deepspeed.ops.adam.{FusedAdam,DeepSpeedCPUAdam} deepspeed.ops.lamb.FusedLamb "
    "apex.optimizers.Fused{Adam,LAMB,SGD,NovoGrad}",
    bases=OPTIMIZER,
    params="params|model_params lr",
)
registry.alias("deepspeed.runtime.engine.DeepSpeedEngine", _ENGINE)
registry.alias(
    "torch.distributed.fsdp.fully_sharded_data_parallel.FullyShardedDataParallel",
    "torch.distributed.fsdp.FullyShardedDataParallel",
)


def _instance(value: Value | None) -> Value | None:
    """None for what is left out, and for a factory that DeepSpeed calls itself."""
    return None if isinstance(value, (Const, Function, Class, External, Wrapper)) else value


@function("deepspeed.initialize", params="args model optimizer model_parameters training_data lr_scheduler")
def _initialize(vm: Interpreter, call: Call) -> Value | None:
    model, scheduler = call["model"], _instance(call["lr_scheduler"])
    if model is None:
        return None
    learn_module(model)
    optimizer = _instance(call["optimizer"]) or Object(call, vm.models.types_of(OPTIMIZER))
    engine = Object(call, vm.models.types_of(_ENGINE))
    engine.arguments = call
    engine.vars.update({"module": model, "optimizer": optimizer})
    manage(engine, [engine, model, optimizer, scheduler or NONE])
    for each in scheduler.options() if scheduler else ():
        if roles.SCHEDULER in each.types:
            vm.emit(SchedulerDriven(call, each, None))
    return Tuple((engine, optimizer, Data(call), scheduler or Data(call)))


def _optimizer_of(engine: Value) -> Value | None:
    return engine.vars.get("optimizer") if isinstance(engine, Object) else None


@method(_ENGINE, "backward", params="self loss")
def _backward(vm: Interpreter, call: Call) -> Value | None:
    loss, optimizer = call["loss"], _optimizer_of(call.first)
    if loss is None or optimizer is None:
        return None
    vm.emit(Backward(call, loss, by_framework=True, engine_optimizer=optimizer))
    return loss


@method(_ENGINE, "step", first=True)
def _step(vm: Interpreter, call: Call) -> Value | None:
    """On the last micro-batch of each update it steps, and clears the gradients."""
    optimizer = _optimizer_of(call.first)
    if optimizer is None or call.args[1:]:  # one that takes a batch was put in its place
        return None
    with vm.ambient(**{ACCUMULATE: call}):
        vm.emit(Step(fresh_call(vm, call, call.args), optimizer))
        vm.emit(GradientsCleared(fresh_call(vm, call, call.args), optimizer))
    return NONE


@function("deepspeed.init_distributed apex.amp.{master_params,state_dict,load_state_dict}")
@method(
    _ENGINE,
    "save_checkpoint save_16bit_model get_lr get_global_grad_norm is_gradient_accumulation_boundary "
    "gradient_accumulation_steps train_batch_size train_micro_batch_size_per_gpu {fp,bfloat}16_enabled",
)
def _reads(vm: Interpreter, call: Call) -> Value:
    return Data(call)


@function("deepspeed.zero.{Init,GatheredParameters}")
def _block(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_BLOCK,))


@function("apex.amp.initialize", params="models optimizers")
def _patch(vm: Interpreter, call: Call) -> Value:
    """It gives back what it was given, with casts patched in."""
    models, optimizers = call.first, _instance(call["optimizers"])
    manage(Data(call), [models, optimizers or NONE])
    return Tuple((models, optimizers)) if optimizers else models


@function("apex.amp.scale_loss", params="loss optimizers")
def _scale_loss(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_SCALED,))


@method(_SCALED, "__enter__")
def _scaled(vm: Interpreter, call: Call) -> Value | None:
    """The gradients are unscaled again when the block is left."""
    made = call.first.origin
    return vm.operate(ops.SCALED_FOR_BLOCK, [made.first], call) if made else None


@function("torch.distributed.fsdp.fully_shard apex.parallel.convert_syncbn_model", params="module")
def _in_place(vm: Interpreter, call: Call) -> Value:
    if call.name.endswith("fully_shard"):
        # It also moves the module to the device.
        manage(Data(call), [call.first])
    return call.first
