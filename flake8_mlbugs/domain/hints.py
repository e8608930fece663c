"""Roles that names suggest. A name never overrides data flow; it speaks only where flow is silent."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import TypeVar

from flake8_mlbugs.core.values.call import Call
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
RUNS = frozenset(
    {"fold", "folds", "run", "runs", "seed", "seeds", "trial", "trials", "stage", "stages", "phase", "task"}
    | {"tasks", "round", "rounds", "client", "clients", "restart", "restarts", "cycle", "cycles", "level"}
)
"""What a loop over several trainings counts."""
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
BEST = frozenset({"best", "top", "champion"})
MONTE_CARLO = frozenset({"mc", "monte", "bayesian"})
LOSS = frozenset({"loss", "losses", "criterion", "crit", "cost", "objective"})


class Hidden:
    """Which names say nothing: one, or all of them. It notes those that were asked about."""

    def __init__(self, only: str | None = None) -> None:
        self._only = only
        self.asked: dict[str, bool] = {}
        """In order, each with whether it is known to have had a word that was looked for."""

    def hides(self, name: str, *, matches: bool = False) -> bool:
        self.asked[name] = matches or self.asked.get(name, False)
        return self._only in (None, name)


_hidden: ContextVar[Hidden | None] = ContextVar("hidden", default=None)
_Key = TypeVar("_Key", bound=Hashable)
_Answer = TypeVar("_Answer")


@contextmanager
def hiding(only: str | None = None) -> Iterator[Hidden]:
    """Switch off one name, or all. A finding that is then gone is a guess."""
    token = _hidden.set(hidden := Hidden(only))
    try:
        yield hidden
    finally:
        _hidden.reset(token)


def noting() -> AbstractContextManager[Hidden]:
    """Hide no name, and note those that may have said something."""
    return hiding("")


def remembered(read: Callable[[_Key], _Answer]) -> Callable[[_Key], _Answer]:
    """The cache for what is read off names. A plain one would keep answering while they are hidden."""
    cached = lru_cache(maxsize=4096)(read)
    return wraps(read)(lambda key: read(key) if _hidden.get() else cached(key))


@lru_cache(maxsize=8192)
def spelled(text: str) -> tuple[str, ...]:
    """The words of what a library spells, such as a checkpoint's name: a fact, and never hidden."""
    return tuple(word.lower() for word in _WORD.findall(text))


def words(name: str) -> tuple[str, ...]:
    """The words of a name that the user chose, unless it is hidden: `valLoader_2` is ("val", "loader")."""
    hidden = _hidden.get()
    return () if hidden and hidden.hides(name) else spelled(name)


def reads_as(name: str, test: Callable[[tuple[str, ...]], bool]) -> bool:
    """Whether a name's words pass a test. Unlike `words`, it lets the engine know that a no said nothing."""
    return test(spelled(name)) and not ((hidden := _hidden.get()) and hidden.hides(name, matches=True))


def named(value: Value, vocabulary: Collection[str]) -> bool:
    """Whether any name that has held the value contains one of the words."""
    for name in value.names:
        for word in spelled(name):
            if word in vocabulary and not ((hidden := _hidden.get()) and hidden.hides(name, matches=True)):
                return True
    return False


def is_keyed(method: Call, vocabulary: frozenset[str]) -> bool:
    """Whether the receiver is written as an entry with such a key, as in `parts["scheduler"].step()`."""
    match method.node:
        case ast.Call(func=ast.Attribute(value=ast.Subscript(slice=ast.Constant(value=str(key))))):
            return reads_as(key, lambda found: not vocabulary.isdisjoint(found))
    return False


def is_called_on(method: Call, vocabulary: frozenset[str]) -> bool:
    return named(method.first, vocabulary) or is_keyed(method, vocabulary)


def name_of(value: Value, fallback: str) -> str:
    """The first name that the user gave a value."""
    return next((name for name in value.names if name.isidentifier() and name != "_"), fallback)


def is_telling(name: str) -> bool:
    """Whether a name says which side of a split it is on, the hint that most guesses rest on."""
    return any(word in EVALUATION or word in TRAINING for word in spelled(name))
