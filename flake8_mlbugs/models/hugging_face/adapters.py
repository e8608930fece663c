"""PEFT. An adapted model wraps its base, which it changes in place."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import WEIGHTED, GradientSwitched, ModeSet
from flake8_mlbugs.models.frameworks._shared import fresh_call
from flake8_mlbugs.models.torch.modules import MODULE, WRAPPER, learn_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_ADAPTED = "peft.PeftModel"
_CLASSES = split("peft.PeftModel{,ForCausalLM,ForSeq2SeqLM,ForSequenceClassification,ForTokenClassification}")

registry.declare_class(_ADAPTED, bases=[WRAPPER, MODULE, roles.OPAQUE, WEIGHTED], params="model peft_config")
registry.declare_class(_CLASSES[1:], bases=_ADAPTED)
registry.declare_class("peft.{Lora,AdaLora,IA3,PrefixTuning,PromptTuning,PromptEncoder}Config")


def _adapt(vm: Interpreter, call: Call) -> Object:
    model = Object(call, vm.models.types_of(_ADAPTED))
    model.arguments, model.vars["module"] = call, call.first
    learn_module(call.first)
    return model


@function("peft.get_peft_model", params="model peft_config")
def _add_adapter(vm: Interpreter, call: Call) -> Value:
    """The new adapter is trainable, whatever was frozen before. The base stays in the mode that it is in."""
    model = _adapt(vm, call)
    vm.emit(GradientSwitched(call, model, None))
    return model


@function(
    [f"{name}.from_pretrained" for name in _CLASSES],
    params="model model_id adapter_name is_trainable",
    op=ops.LOAD_ADAPTER,
)
def _load_adapter(vm: Interpreter, call: Call) -> Value:
    """Unless it is told otherwise, it loads for inference: all frozen, and in eval mode."""
    model, is_frozen = _adapt(vm, call), call.const("is_trainable", False) is False
    vm.emit(GradientSwitched(call, model, False if is_frozen else None))
    if is_frozen:
        vm.emit(ModeSet(fresh_call(vm, call, [model]), model, False))
    return model


@function("peft.prepare_model_for_kbit_training", params="model")
def _prepare(vm: Interpreter, call: Call) -> Value:
    """It freezes the weights that there are so far."""
    vm.emit(GradientSwitched(call, call.first, None))
    return call.first


def _base(model: Value) -> Value | None:
    return model.vars.get("module") if isinstance(model, Object) else None


@method(_ADAPTED, "merge_and_unload unload get_base_model")
def _unwrap(vm: Interpreter, call: Call) -> Value | None:
    return _base(call.first)


@method(_ADAPTED, "generate")
def _generate(vm: Interpreter, call: Call) -> Value | None:
    base = _base(call.first)
    return vm.call_method(base, "generate", call.with_args(call.args[1:])) if base else None


@function("peft.get_peft_model_state_dict")
@method(
    _ADAPTED,
    "print_trainable_parameters get_nb_trainable_parameters save_pretrained push_to_hub "
    "enable_input_require_grads gradient_checkpointing_enable",
)
def _leaves_the_weights_alone(vm: Interpreter, call: Call) -> Value:
    return Data(call)
