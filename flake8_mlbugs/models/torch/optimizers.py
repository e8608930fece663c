"""Optimizers, backward passes, and the clearing and clipping of gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.events import before
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import attribute, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ORDERINGS
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    Attribute,
    Const,
    Data,
    Entity,
    Object,
    Tuple,
    Value,
    constant,
    exact_items,
)
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    GRAD,
    Backward,
    GradientsCleared,
    GradientsClipped,
    GradientsRead,
    ParametersGiven,
    Step,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import ADDED_GROUPS
from flake8_mlbugs.domain.tensors import gradient_owner
from flake8_mlbugs.models.torch.mixed_precision import is_scaler
from flake8_mlbugs.models.torch.modules import MODULE, is_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

OPTIMIZER = "torch.optim.Optimizer"
_HOOKS = "<step hooks>"
_OTHER_STEPPERS = (
    hints.SCHEDULER | hints.DRIVER - {"solver"} | {"lr", "warmup", "ema", "env", "prof", "profiler", "bar"}
)

registry.declare_class(OPTIMIZER, bases=roles.OPTIMIZER, params="params lr")
registry.declare_family("torch.optim", OPTIMIZER)
registry.declare_class(
    "transformers.{AdamW,Adafactor} transformers.optimization.{AdamW,Adafactor}", bases=OPTIMIZER
)
registry.declare_class("torch.distributed.optim.ZeroRedundancyOptimizer", bases=OPTIMIZER, params="params")
registry.declare_class("torch.optim.SGD", bases=OPTIMIZER, params="params lr momentum")
registry.alias("torch.nn.utils.clip_grad", "torch.nn.utils")


def is_optimizer(value: Value) -> bool:
    """By its class; for an unknown, by what it is called."""
    if not value.is_duck:
        return roles.OPTIMIZER in value.types
    return hints.named(value, hints.OPTIMIZER) and not hints.named(value, hints.SCHEDULER)


def _acts_as_optimizer(vm: Interpreter, call: Call) -> bool:
    """An unknown that was cleared; where only networks are, the first thing to step after a backward."""
    value = call.args[0]
    if not value.is_duck or len(call.inputs) > 1 or is_module(value) or hints.named(value, _OTHER_STEPPERS):
        return False
    if isinstance(value, Object) and value.cls:
        return False
    if any(each.target is value for each in vm.notes[GradientsCleared]):
        return True
    earlier = before(call, lambda event: isinstance(event, (Backward, Step)), wrap=False).events
    return any(isinstance(each, Backward) for each in earlier) and all(
        is_module(each.target) for each in vm.notes[GradientsCleared] if each.at.entry is call.entry
    )


@method(OPTIMIZER, "__init__", params="self params")
def _made(vm: Interpreter, call: Call) -> None:
    if given := call["params"]:
        vm.emit(ParametersGiven(call, call.args[0], given))


@method((OPTIMIZER, ANY), "add_param_group", params="self param_group")
def _add_group(vm: Interpreter, call: Call) -> Value:
    optimizer, group = call.args[0], call["param_group"] or Data()
    vm.emit(ParametersGiven(call, optimizer, group))
    if isinstance(optimizer, Object):
        # Not journalled: what an optimizer may hold is asked of it after the run.
        earlier = exact_items(optimizer.vars.get(ADDED_GROUPS)) or ()
        optimizer.vars[ADDED_GROUPS] = Tuple((*earlier, group))
    return NONE


# A product of a tensor and something else may have been given the other's type. On a tuple the call raises,
# which is not a missing backward.
@method((*roles.ARRAYS, "builtins.{float,int,tuple}", ANY), "backward")
def _backward(vm: Interpreter, call: Call) -> Value | None:
    """With a loss as its argument, `backward` belongs to a framework, which may do more than that."""
    loss = call.args[0]
    if (
        loss.is_duck
        and len(call.args) > 1
        and (hints.named(call.args[1], hints.LOSS) or not loss.origin or isinstance(loss, Attribute))
    ):
        return None
    vm.emit(Backward(call, loss))
    return NONE


@function("torch.autograd.backward", params="tensors")
def _autograd_backward(vm: Interpreter, call: Call) -> Value:
    vm.emit(Backward(call, call.first))
    return NONE


registry.operation(
    Op("torch.autograd.grad"),
    functions="torch.autograd.grad",
    params="outputs inputs grad_outputs retain_graph create_graph",
)


@method((OPTIMIZER, ANY), "step", params="self closure")
def _step(vm: Interpreter, call: Call) -> Value | None:
    optimizer, closure = call.args[0], call["closure"]
    if not (is_optimizer(optimizer) or _acts_as_optimizer(vm, call)) or is_scaler(optimizer):
        return None
    if OPTIMIZER not in optimizer.types and hints.is_keyed(call, hints.SCHEDULER):
        return None
    closure = None if isinstance(closure, Const) else closure
    result = _run_closure(vm, closure, call) if closure else NONE
    vm.emit(Step(call, optimizer, closure))
    for hook in exact_items(optimizer.vars.get(_HOOKS) if isinstance(optimizer, Entity) else None) or ():
        vm.invoke(hook, [optimizer, Data(), Data()], call)
    return result


def _run_closure(vm: Interpreter, closure: Value, call: Call) -> Value:
    """An optimizer turns gradients on for it."""
    saved = vm.context.ambient
    vm.restore_ambient({}, (GRAD,))
    result = vm.invoke(closure, [], call)
    vm.restore_ambient(saved, (GRAD,))
    return result


@method((OPTIMIZER, ANY), "register_step_post_hook", params="self hook")
def _add_hook(vm: Interpreter, call: Call) -> Value:
    optimizer, hook = call.args[0], call["hook"]
    if isinstance(optimizer, Entity) and hook:
        vm.store(optimizer, _HOOKS, Tuple((*(exact_items(optimizer.vars.get(_HOOKS)) or ()), hook)))
    return Data(call)


@attribute(OPTIMIZER, "param_groups")
def _own_step(vm: Interpreter, call: Call) -> None:
    """The project's own optimizer steps where its `step` method turns to its parameter groups."""
    optimizer, running = call.args[0], vm.frame.function
    if running and running.name == "step" and vm.frame.receiver is optimizer:
        invocation, steps = call.invocations[0], vm.notes[Step]
        if isinstance(invocation.at, Call) and not (steps and steps[-1].at is invocation.at):
            closure = invocation.arguments.get("closure")
            vm.emit(Step(invocation.at, optimizer, None if isinstance(closure, Const) else closure))


@function(
    "torch.nn.utils.{clip_grad_norm_,clip_grad_norm}", params="parameters max_norm", op=ops.CLIP_GRADIENTS
)
@function("torch.nn.utils.clip_grad_value_", params="parameters clip_value", op=ops.CLIP_GRADIENTS)
def _clip(vm: Interpreter, call: Call) -> Value:
    vm.emit(GradientsClipped(call, call.first, call["max_norm"] or call["clip_value"]))
    return Data(call, (roles.TENSOR,))


@method("torch.distributed.fsdp.FullyShardedDataParallel", "clip_grad_norm_", params="self max_norm")
def _clip_shards(vm: Interpreter, call: Call) -> Value:
    vm.emit(GradientsClipped(call, call.args[0], call["max_norm"]))
    return Data(call, (roles.TENSOR,))


@method((roles.MODULE, ANY), "clip_grad_norm_", params="self max_norm")
def _clip_own(vm: Interpreter, call: Call) -> Value | None:
    """`nn.Module` has no such method: a network that has it was sharded out of sight."""
    return _clip_shards(vm, call) if is_module(call.first) else None


@attribute((roles.TENSOR, ANY), "grad")
def _read_gradient(vm: Interpreter, call: Call) -> None:
    vm.emit(GradientsRead(call, call.args[0]))


@method((OPTIMIZER, MODULE, ANY), "zero_grad")
def _zero_grad(vm: Interpreter, call: Call) -> Value:
    vm.emit(GradientsCleared(call, call.args[0]))
    return NONE


@method((roles.TENSOR, ANY), "zero_ fill_ mul_ __setitem__", first=True)
def _zero_in_place(vm: Interpreter, call: Call) -> None:
    if call.op == ops.SETITEM and _is_masked(call.args[1]):
        return
    if call.name in ("zero_", "fill_") or constant(call.args[-1]) == 0:
        _clear_if_gradient(vm, call, call.args[0])


def _is_masked(index: Value) -> bool:
    """`grad[rows != kept] = 0` freezes some rows, and leaves the gradients of the others."""
    parts = index.items if isinstance(index, Tuple) else (index,)
    return any(each.op in (ops.EQ, ops.NE, *ORDERINGS) for each in parts)


@function("torch._foreach_zero_")
def _zero_each(vm: Interpreter, call: Call) -> None:
    for each in vm.element(call.first, call).options():
        _clear_if_gradient(vm, call, each)


@method((roles.TENSOR, ANY), "clamp_ clip_", first=True)
def _clamp_in_place(vm: Interpreter, call: Call) -> None:
    if (owner := gradient_owner(call.args[0])) and owner.op == ops.PARAMETER:
        vm.emit(GradientsClipped(call, owner, call.inputs[-1]))


def _clear_if_gradient(vm: Interpreter, call: Call, value: Value) -> None:
    if owner := gradient_owner(value):
        vm.emit(GradientsCleared(call, owner))
