"""diffusers. Its noise schedulers and its moving average have a `step` too, which steps no optimizer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import PRETRAINED, ModeSet
from flake8_mlbugs.models.torch.modules import APPLY, MODULE, unseen_output
from flake8_mlbugs.models.torch.schedulers import from_factory
from flake8_mlbugs.models.zoo._shared import READY, build

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MODEL = "<diffusers model>"
_NOISE = "<noise scheduler>"
_AVERAGE = "diffusers.training_utils.EMAModel"
_MODELS = split(
    "diffusers.{UNet2D,UNet2DCondition,ControlNet,VQ,Transformer2D,SD3Transformer2D,FluxTransformer2D}Model "
    "diffusers.AutoencoderKL"
)
_SCHEDULERS = split(
    "diffusers.{DDPM,DDIM,PNDM,EulerDiscrete,DPMSolverMultistep,UniPCMultistep,FlowMatchEulerDiscrete}Scheduler"
)

registry.declare_class(_MODEL, bases=READY)
registry.declare_class(_MODELS, bases=_MODEL)
registry.declare_class([_NOISE, _AVERAGE])
registry.declare_class(_SCHEDULERS, bases=_NOISE)
registry.declare_class("diffusers.ModelMixin", bases=[MODULE, roles.OPAQUE])
registry.declare_class("diffusers.ConfigMixin")
registry.alias("diffusers.{models,modeling_utils,models.modeling_utils}.ModelMixin", "diffusers.ModelMixin")
registry.alias("diffusers.configuration_utils.ConfigMixin", "diffusers.ConfigMixin")
registry.alias("diffusers.EMAModel", _AVERAGE)
for _name in (*_MODELS, *_SCHEDULERS):
    _package = "models" if _name in _MODELS else "schedulers"
    registry.alias(_name.replace(".", f".{_package}."), _name)

function(
    "diffusers.{,optimization.}get_scheduler",
    params="name optimizer step_rules num_warmup_steps num_training_steps",
)(from_factory)
function(
    "diffusers.{,optimization.}get_{linear,cosine}_schedule_with_warmup",
    params="optimizer num_warmup_steps num_training_steps",
)(from_factory)


@function("diffusers.configuration_utils.register_to_config")
def _records_its_arguments(vm: Interpreter, call: Call) -> Value:
    return call.first


@function([f"{name}.from_pretrained" for name in _MODELS], params="pretrained_model_name_or_path")
def _load(vm: Interpreter, call: Call) -> Value:
    model = build(vm, call, call.name.rpartition(".")[0], [PRETRAINED])
    vm.emit(ModeSet(call, model, False))
    return model


@function([f"{name}.from_{source}" for name in _SCHEDULERS for source in ("pretrained", "config")])
def _load_scheduler(vm: Interpreter, call: Call) -> Value:
    scheduler = Object(call, vm.models.types_of(call.name.rpartition(".")[0]))
    scheduler.arguments = call
    return scheduler


@method(_MODEL, APPLY)
def _outputs(vm: Interpreter, call: Call) -> Value:
    outputs = unseen_output(vm, call)
    if "diffusers.ControlNetModel" not in call.first.types:
        outputs.vars["sample"] = outputs.vars[0,] = unseen_output(vm, call, (roles.TENSOR,))
    return outputs


@method(_NOISE, "add_noise scale_model_input get_velocity", op=ops.NOISE_SCHEDULE)
def _noised(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, (roles.TENSOR,))


@method(_NOISE, "step set_timesteps")
@method(_MODEL, "save_pretrained enable_gradient_checkpointing enable_xformers_memory_efficient_attention")
def _leaves_training_alone(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())


@method(_AVERAGE, "step store copy_to restore to state_dict load_state_dict save_pretrained")
def _averages(vm: Interpreter, call: Call) -> Value:
    """It reads and writes the weights, and never their gradients or the mode."""
    return Data(call)
