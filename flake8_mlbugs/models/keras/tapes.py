"""Gradient tapes, variables, optimizers and metrics: the parts of a custom training loop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method, refine
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, NONE, Data, Object, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TAPES, GradientsApplied, GradientsCleared, GradientTaken, MetricUsed
from flake8_mlbugs.domain.keras_models import LAYER, METRIC, MODEL, NEW_WEIGHTS, VARIABLE
from flake8_mlbugs.domain.roles import TF_TENSOR
from flake8_mlbugs.domain.tensors import Scale, Scaled
from flake8_mlbugs.models.torch.modules import PARAMETERS

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TAPE = "tensorflow.GradientTape"
_PAUSE = "<paused tape>"
_OPTIMIZER = "keras.optimizers.Optimizer"

registry.declare_class([_TAPE, _OPTIMIZER, METRIC])
registry.declare_class(VARIABLE, bases=TF_TENSOR)
registry.declare_family("keras.optimizers keras.optimizers.{legacy,experimental}", _OPTIMIZER)
registry.declare_class("keras.mixed_precision.LossScaleOptimizer", bases=_OPTIMIZER)
registry.declare_family("keras.metrics", METRIC)


@method(_TAPE, "__enter__")
def _record(vm: Interpreter, call: Call) -> Value:
    tapes = vm.context.ambient.get(TAPES, ())
    vm.set_ambient({**vm.context.ambient, TAPES: None if tapes is None else (*tapes, call.args[0])})
    return call.args[0]


@method(_TAPE, "stop_recording")
def _pause(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_PAUSE,))


@method(_PAUSE, "__enter__")
def _paused(vm: Interpreter, call: Call) -> Value:
    """What is left off the tape on purpose is no mistake, so it counts as unknown."""
    vm.set_ambient({**vm.context.ambient, TAPES: None})
    return NONE


@method(_TAPE, "gradient jacobian batch_jacobian", params="self target sources|source", op=ops.GRADIENT)
def _gradient(vm: Interpreter, call: Call) -> Value:
    target, sources = call["target"] or Data(), call["sources"] or Data()
    result = vm.derive(call, ())
    vm.emit(GradientTaken(call, call.args[0], target, sources, result))
    return result


@method((_OPTIMIZER, ANY), "minimize", params="self loss var_list", first=True)
def _minimize(vm: Interpreter, call: Call) -> None:
    tape = call.keywords.get("tape")
    if tape and _TAPE in tape.types:
        result = Data(call)
        vm.emit(GradientTaken(call, tape, call["loss"] or Data(), call["var_list"] or Data(), result))
        vm.emit(GradientsApplied(call, result))


@method((_OPTIMIZER, ANY), "apply_gradients apply", params="self grads_and_vars|grads", first=True)
@method((VARIABLE, ANY), "assign assign_sub assign_add", params="self grads|value|delta", first=True)
def _apply(vm: Interpreter, call: Call) -> None:
    if GradientTaken in vm.notes and (gradients := call["grads"]):
        vm.emit(GradientsApplied(call, gradients))


@function(VARIABLE, params="initial_value trainable", op=ops.NEW_VARIABLE)
def _variable(vm: Interpreter, call: Call) -> Value:
    result = vm.derive(call, vm.models.types_of(VARIABLE))
    result.shape = call.first.shape
    return result


@method(LAYER, "add_weight add_variable", op=ops.NEW_WEIGHT)
def _weight(vm: Interpreter, call: Call) -> Value:
    call.args = call.args[1:]
    return vm.derive(call, vm.models.types_of(VARIABLE))


@method(LAYER, "zero_grad")
def _zero_grad(vm: Interpreter, call: Call) -> Value:
    """On the PyTorch backend a layer is an `nn.Module` too."""
    vm.emit(GradientsCleared(call, call.args[0]))
    return NONE


@method(LAYER, "parameters named_parameters", op=ops.PARAMETERS)
def _parameters(vm: Interpreter, call: Call) -> Value:
    return Object(call, (PARAMETERS,))


@refine(ops.MATMUL, ops.ADD)
def _dense_by_hand(vm: Interpreter, call: Call, result: Data) -> None:
    """`x @ kernel + bias` gives raw scores, as a layer does."""
    if len(call.args) == 2 and call.args[1].op in NEW_WEIGHTS:
        if call.op == ops.MATMUL:
            result.scales = (Scaled(Scale.LOGITS, call),)
        elif call.args[0].scale is Scale.LOGITS:
            result.scales = call.args[0].scales


@method(METRIC, "update_state __call__", op=ops.METRIC)
def _update(vm: Interpreter, call: Call) -> Value:
    vm.emit(MetricUsed(call, call.args[0], "update"))
    return vm.derive(call, ())


@method(METRIC, "result", op=ops.METRIC)
def _read(vm: Interpreter, call: Call) -> Value:
    vm.emit(MetricUsed(call, call.args[0], "read"))
    return vm.derive(call, (TF_TENSOR,))


@method((METRIC, ANY), "reset_state reset_states", first=True)
@method((MODEL, ANY), "reset_metrics", first=True)
def _reset(vm: Interpreter, call: Call) -> Value | None:
    vm.emit(MetricUsed(call, call.args[0], "reset"))
    return None if call.args[0].is_duck else NONE
