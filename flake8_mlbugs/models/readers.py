"""Savers, loggers and trackers. They read what they are given, so a call of one is no loss of sight."""

from flake8_mlbugs.core.run import registry

registry.SHIPPED.transparent.update(
    registry.split(
        "safetensors joblib dill cloudpickle h5py tensorboardX mlflow comet_ml neptune clearml aim swanlab "
        "trackio visdom loguru structlog rich termcolor colorama tabulate prettytable plotly imageio psutil"
    )
)
