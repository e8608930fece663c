"""Roles that names suggest. A name never overrides data flow; it speaks only where flow is silent."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from flake8_mlbugs.core.values.kinds import Value

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

TRAINING = frozenset({"train", "training", "trn", "tr", "trainloader", "trainset", "traindata"})
VALIDATION = frozenset(
    {"val", "valid", "validation", "validate", "dev", "eval", "evaluation", "evaluate"}
    | {"valloader", "validloader", "valset", "validset", "devset"}
)
TEST = frozenset({"test", "testing", "testloader", "testset", "testdata", "holdout"})
EVALUATION = VALIDATION | TEST
MODEL = frozenset(
    {"model", "net", "network", "classifier", "encoder", "decoder", "generator", "discriminator"}
    | {"module", "backbone", "cnn", "rnn", "mlp", "unet", "resnet", "student", "teacher", "actor", "critic"}
)
OPTIMIZER = frozenset(
    {"optimizer", "optimiser", "optim", "opt", "optimizers", "optims", "opts", "adam", "sgd"}
)
SCHEDULER = frozenset({"scheduler", "schedulers", "sched", "schedule", "scheduling"})
DRIVER = frozenset({"trainer", "engine", "runner", "solver", "learner", "agent", "experiment", "exp", "self"})
"""Objects whose `train()` runs the training, and sets no mode."""
BATCH = frozenset(
    {"x", "y", "input", "inputs", "image", "images", "img", "imgs", "data", "batch", "mask", "ids"}
    | {"label", "labels", "target", "targets", "logits", "output", "outputs", "pred", "preds", "tensor"}
)
LABELS = frozenset({"target", "targets", "label", "labels", "true", "truth", "gt"})
LOGITS = frozenset({"logits", "logit"})
PREDICTION = frozenset({"pred", "preds", "prediction", "predictions", "logits", "output", "outputs", "hat"})
DEVICE = frozenset({"device", "dev", "rank", "gpu", "cuda"})
LOSS = frozenset({"loss", "losses", "criterion", "crit", "cost", "objective"})


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    """`valLoader_2` is ("val", "loader")."""
    return tuple(word.lower() for word in _WORD.findall(name))


def named(value: Value, vocabulary: Collection[str]) -> bool:
    """Whether any name that has held the value contains one of the words."""
    return any(word in vocabulary for name in value.names for word in words(name))


def name_of(value: Value, fallback: str) -> str:
    """The first name that the user gave a value."""
    return next((name for name in value.names if name.isidentifier()), fallback)
