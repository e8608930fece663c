"""The libraries that an inventory names."""

from __future__ import annotations

from flake8_mlbugs.core.run.registry import split

_SAME_NAME = (
    "torchvision torchaudio torchmetrics einops lightning accelerate transformers diffusers peft "
    "numpy pandas scipy lightgbm catboost jax flax optax equinox numpyro fastai"
)
PACKAGES: dict[str, list[str]] = {
    "torch": ["torch", "pytorch", "pytorch-gpu", "pytorch-cpu", "pytorch-nightly"],
    "tensorflow": split(
        "tensorflow{,-cpu,-gpu,-macos,-intel,-rocm,-aarch64,-cpu-aws,-base} tf-nightly{,-cpu,-gpu}"
    ),
    "keras": ["keras", "keras-nightly", "keras-gpu"],
    "sklearn": ["scikit-learn", "sklearn"],
    "pytorch_lightning": ["pytorch-lightning", "lightning"],
    "torch_geometric": ["torch-geometric", "pyg", "pytorch-geometric", "pyg-nightly"],
    "imblearn": ["imbalanced-learn", "imblearn"],
    "category_encoders": ["category-encoders"],
    "haiku": ["dm-haiku"],
    "tf_keras": ["tf-keras"],
    **{name: [name] for name in split(_SAME_NAME)},
    "xgboost": split("xgboost{,-cpu} py-xgboost{,-cpu,-gpu}"),
    "timm": ["timm", "pytorch-image-models"],
    "dgl": split("dgl{,-cu101,-cu102,-cu110,-cu111,-cu113,-cu116,-cu117}"),
}
"""For an import name, the packages that provide it; the usual one first."""
DISTRIBUTIONS = frozenset(package for packages in PACKAGES.values() for package in packages)

TRACKERS = {
    "wandb": "Weights & Biases",
    "mlflow": "MLflow",
    "tensorboard": "TensorBoard",
    "tensorboardx": "TensorBoard",
    "tensorboard_logger": "TensorBoard",
    "summarywriter": "TensorBoard",
    "create_file_writer": "TensorBoard",
    "filewriter": "TensorBoard",
    "neptune": "Neptune",
    "comet": "Comet",
    "comet_ml": "Comet",
    "clearml": "ClearML",
    "aim": "Aim",
    "sacred": "Sacred",
    "dvclive": "DVCLive",
    "visdom": "Visdom",
    "swanlab": "SwanLab",
    "trackio": "Trackio",
    "csv": "a CSV logger",
}


def tracker_in(dotted: str) -> str | None:
    """The tracker that a library name belongs to: `wandb.init`, `keras.callbacks.TensorBoard`."""
    root, *rest = dotted.lower().split(".")
    if dotted == "clu.metric_writers.create_default_writer":
        return TRACKERS["tensorboard"]
    if root in TRACKERS and root != "csv":
        return TRACKERS[root]
    if root not in PACKAGES or not rest:
        return None
    last = rest[-1]
    return TRACKERS.get(last.removesuffix("logger").removesuffix("callback")) if last != "csv" else None
