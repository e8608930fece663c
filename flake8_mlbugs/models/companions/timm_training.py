"""timm's optimizers, schedulers, loss scaler, mixup and metrics."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import guards_for, truth_of
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import NONE, TRUE, Data, Object, Tuple, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GradientsClipped, MetricComputed, SchedulerMade, SchedulerStep
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.readers import only_reads
from flake8_mlbugs.models.torch.mixed_precision import GRAD_SCALER
from flake8_mlbugs.models.torch.modules import is_module
from flake8_mlbugs.models.torch.optimizers import OPTIMIZER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

OPTIMIZERS = (
    "timm.optim.{AdaBelief,Adafactor,Adahessian,AdamP,Adan,Adopt,Lamb,Lars,Lion,MADGRAD,NAdamW,NvNovoGrad,"
    "RMSpropTF,SGDP,SGDW}"
)
SCHEDULERS = "timm.scheduler.{Cosine,MultiStep,Plateau,Poly,Step,Tanh}LRScheduler"
_SCHEDULER = "timm.scheduler.scheduler.Scheduler"
_SCALER = "timm.utils.NativeScaler"
_MIXUP = "timm.data.Mixup"
_METER = "timm.utils.AverageMeter"
_SAVER = "timm.utils.CheckpointSaver"

registry.alias(
    "timm.optim.{optim_factory,_optim_factory,adabelief,adafactor,adahessian,adamp,adan,adopt,lamb,lars,lion,"
    "madgrad,nadamw,nvnovograd,rmsprop_tf,sgdp,sgdw}",
    "timm.optim",
)
registry.alias(
    "timm.scheduler.{scheduler_factory,cosine_lr,multistep_lr,plateau_lr,poly_lr,step_lr,tanh_lr}",
    "timm.scheduler",
)
registry.alias("timm.utils.{cuda,metrics,model,clip_grad,distributed,summary,checkpoint_saver}", "timm.utils")
registry.alias("timm.data.mixup", "timm.data")
registry.alias("timm.loss.{cross_entropy,binary_cross_entropy,asymmetric_loss}", "timm.loss")
registry.declare_class(OPTIMIZERS, bases=OPTIMIZER)
registry.declare_class(_SCHEDULER, bases=roles.SCHEDULER, params="optimizer")
registry.declare_class(SCHEDULERS, bases=_SCHEDULER)
registry.declare_class([_SCALER, _MIXUP, _METER, _SAVER])

function("timm.utils.{get_state_dict,reduce_tensor,update_summary,is_primary,distribute_bn}")(only_reads)
method([_SCHEDULER, _SCALER], "state_dict load_state_dict")(only_reads)
method(_SCHEDULER, "get_cycle_length")(only_reads)
method(_METER, "update reset")(only_reads)
method(_SAVER, "save_checkpoint save_recovery")(only_reads)


def _call_method(vm: Interpreter, at: Call, receiver: Value, name: str, *args: Value) -> Value:
    return vm.call_method(receiver, name, vm.new_call(at.node, ops.UNNAMED, list(args)))


def _construct(vm: Interpreter, at: Call, name: str, *args: Value) -> Object:
    made = vm.new_call(at.node, Op(name), list(args))
    made.name = name
    return vm.construct(made)


@function("timm.optim.create_optimizer", params="args model")
@function("timm.optim.create_optimizer_v2", params="model|model_or_params")
def _create_optimizer(vm: Interpreter, call: Call) -> Value:
    given = call["model"] or Data()
    weights = _call_method(vm, call, given, "parameters") if is_module(given) else given
    optimizer = _construct(vm, call, OPTIMIZER, weights)
    assert optimizer.arguments
    # Its settings come from a configuration.
    optimizer.arguments.open_keywords = True
    return optimizer


@function("timm.scheduler.create_scheduler", params="args optimizer")
@function("timm.scheduler.create_scheduler_v2", params="optimizer")
def _create_scheduler(vm: Interpreter, call: Call) -> Value:
    """The scheduler, and the number of epochs that it needs."""
    return Tuple((_construct(vm, call, _SCHEDULER, call["optimizer"] or Data()), Data(call)))


@method(_SCHEDULER, "__init__", params="self optimizer")
def _scheduler_made(vm: Interpreter, call: Call) -> None:
    vm.emit(SchedulerMade(call, call.args[0], call["optimizer"], None, None))


@method(_SCHEDULER, "step step_update", params="self epoch|num_updates")
def _scheduler_step(vm: Interpreter, call: Call) -> Value:
    """It is told the time, and counts nothing itself."""
    vm.emit(SchedulerStep(call, call.args[0], call["epoch"] or Data()))
    return NONE


@method(_SCALER, "__init__")
def _scaler_made(vm: Interpreter, call: Call) -> None:
    if isinstance(owner := call.args[0], Object):
        vm.store(owner, "_scaler", _construct(vm, call, GRAD_SCALER))


@method(
    _SCALER, "__call__", params="self loss optimizer clip_grad clip_mode parameters create_graph need_update"
)
def _scale_and_step(vm: Interpreter, call: Call) -> Value | None:
    """The backward pass, and the step if `need_update`. It clears no gradients."""
    owner, loss, optimizer = call.args[0], call["loss"], call["optimizer"]
    if not isinstance(owner, Object) or "_scaler" not in owner.vars or not loss or not optimizer:
        return None
    scaler, needed = owner.vars["_scaler"], call["need_update"] or TRUE

    def update() -> None:
        if call.const("clip_grad") is not None:
            _call_method(vm, call, scaler, "unscale_", optimizer)
            at = vm.new_call(call.node, ops.CLIP_GRADIENTS, [call["parameters"] or Data()])
            vm.emit(GradientsClipped(at, at.first, call["clip_grad"]))
        _call_method(vm, call, scaler, "step", optimizer)
        _call_method(vm, call, scaler, "update")

    _call_method(vm, call, _call_method(vm, call, scaler, "scale", loss), "backward")
    if (truth := truth_of(needed)) is None:
        vm.branch([(guards_for(needed, True), update), (guards_for(needed, False), lambda: None)], call.node)
    elif truth:
        update()
    return NONE


@function("timm.utils.dispatch_clip_grad", params="parameters value", op=ops.CLIP_GRADIENTS)
def _clip(vm: Interpreter, call: Call) -> Value:
    vm.emit(GradientsClipped(call, call.first, call["value"]))
    return NONE


@function("timm.utils.unwrap_model", params="model")
def _unwrap(vm: Interpreter, call: Call) -> Value | None:
    return call.first if is_module(call.first) else None


@method(_MIXUP, "__call__", params="self x target")
def _mix(vm: Interpreter, call: Call) -> Value:
    """The images are mixed in place. Class numbers become rows of weights."""
    weights = vm.new_call(call.node, Op("timm.data.mixup_target"), [call["target"] or Data()])
    return Tuple((call["x"] or Data(), vm.derive(weights, (roles.TENSOR,))))


@function("timm.utils.accuracy", params="output target topk", op=ops.METRIC)
def _accuracy(vm: Interpreter, call: Call) -> Value:
    result = vm.derive(call, ())
    vm.emit(MetricComputed(call, "accuracy", call["target"] or Data(), call.first, result))
    return result
