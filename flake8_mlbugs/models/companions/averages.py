"""Moving averages of weights. Updating one only reads the model; its other methods may reach that."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.models.readers import only_reads
from flake8_mlbugs.models.torch.modules import MODULE, WRAPPER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TIMM = "timm.utils.ModelEma{,V2,V3}"
_EMA_PYTORCH = "ema_pytorch.EMA"
_TORCH_EMA = "torch_ema.ExponentialMovingAverage"
_AVERAGED = "torch.optim.swa_utils.AveragedModel"

registry.alias("timm.utils.model_ema", "timm.utils")
registry.alias("ema_pytorch.ema_pytorch", "ema_pytorch")
registry.alias("torch_ema.ema", "torch_ema")
registry.declare_class([_TIMM, _EMA_PYTORCH], params="model")
registry.declare_class(_TORCH_EMA, params="parameters decay")
registry.declare_class(
    _AVERAGED, bases=[WRAPPER, MODULE], params="model device avg_fn multi_avg_fn use_buffers"
)

method([_TIMM, _EMA_PYTORCH, _TORCH_EMA], "update state_dict load_state_dict")(only_reads)
method(_TIMM, "set")(only_reads)
method(_TORCH_EMA, "store to")(only_reads)
# Its `eval` switches the copy alone, where `train` switches the model too.
method(_EMA_PYTORCH, "eval get_current_decay copy_params_from_model_to_ema")(only_reads)


@method([_EMA_PYTORCH, _TORCH_EMA], "__init__", params="self model|parameters")
def _keep_the_model(vm: Interpreter, call: Call) -> None:
    if isinstance(average := call.args[0], Object) and (model := call["model"]):
        vm.store(average, "online_model", model)


@method(_AVERAGED, "__init__", params="self model")
def _keep_a_copy(vm: Interpreter, call: Call) -> None:
    if isinstance(average := call.args[0], Object) and (model := call["model"]):
        vm.store(average, "module", vm.invoke(vm.models.external("copy.deepcopy"), [model], call))


@method([_TIMM, _EMA_PYTORCH], "to cuda cpu")
def _move(vm: Interpreter, call: Call) -> Value:
    return call.args[0]
