"""The libraries that an inventory names."""

from __future__ import annotations

from flake8_mlbugs.analysis.registry import split

_SAME_NAME = (
    "torchvision torchaudio torchmetrics timm einops lightning accelerate transformers diffusers peft "
    "numpy pandas scipy lightgbm catboost jax flax optax equinox numpyro dgl fastai"
)
PACKAGES: dict[str, list[str]] = {
    "torch": ["torch", "pytorch", "pytorch-gpu", "pytorch-cpu"],
    "tensorflow": split("tensorflow{,-cpu,-gpu,-macos,-intel} tf-nightly{,-gpu}"),
    "keras": ["keras"],
    "sklearn": ["scikit-learn", "sklearn"],
    "pytorch_lightning": ["pytorch-lightning", "lightning"],
    "torch_geometric": ["torch-geometric", "pyg"],
    "imblearn": ["imbalanced-learn", "imblearn"],
    "category_encoders": ["category-encoders"],
    "haiku": ["dm-haiku"],
    "tf_keras": ["tf-keras"],
    **{name: [name] for name in split(_SAME_NAME)},
    "xgboost": split("xgboost{,-cpu} py-xgboost"),
}
"""For an import name, the packages that provide it; the usual one first."""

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
