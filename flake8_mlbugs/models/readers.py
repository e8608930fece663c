"""Savers, loggers and trackers. They read what they are given, so a call of one is no loss of sight."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value
from flake8_mlbugs.domain.events import WeightsLoaded

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

LOGGER = "logging.Logger"
_HANDLES = {
    "logging.getLogger": LOGGER,
    "structlog.get_logger": "structlog.BoundLogger",
    "wandb.init": "wandb.Run",
    "swanlab.init": "swanlab.Run",
    "trackio.init": "trackio.Run",
    "neptune.init_run": "neptune.Run",
    "comet_ml.start": "comet_ml.Experiment",
}
"""The functions that give the object through which a program logs, and its class."""

registry.SHIPPED.transparent.update(
    registry.split(
        "safetensors joblib dill cloudpickle h5py tensorboardX mlflow comet_ml neptune clearml aim swanlab "
        "trackio visdom loguru structlog rich termcolor colorama tabulate prettytable plotly imageio psutil "
        "tensorboard tensorboard_logger dvclive livelossplot codecarbon coloredlogs pynvml GPUtil humanize "
        "orjson ujson jsonlines toml soundfile mediapy"
    )
)


def only_reads(vm: Interpreter, call: Call) -> Value:
    """The handler of a call that changes no weight, gradient or mode."""
    return vm.derive(call, ())


@registry.function(list(_HANDLES))
def _handle(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_HANDLES[call.name],))


@registry.method(list(_HANDLES.values()), "__enter__")
def _entered(vm: Interpreter, call: Call) -> Value:
    return call.args[0]


@registry.function("safetensors.torch.load_model", params="model filename")
def _load_model(vm: Interpreter, call: Call) -> Value:
    vm.emit(WeightsLoaded(call, call.first))
    return Data(call)
