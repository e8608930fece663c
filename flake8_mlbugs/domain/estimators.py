"""How preprocessing steps and estimators nest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import (
    ANY,
    Choice,
    Dict,
    List,
    Object,
    Tuple,
    Value,
    contents_of,
    sequence_of,
)
from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.hints import name_of
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import (
    COMPOSITE,
    LEARNS,
    PIPELINE,
    SCALER,
    SEARCH,
)

_RETURNS_ITSELF = (Op(".fit"), Op(".set_params"), Op(".set_output"))
_SCALER_NAMES = frozenset({"scaler", "standardizer", "standardiser"})
_LEARNER_NAMES = _SCALER_NAMES | {"imputer", "pca", "svd", "vectorizer", "vectoriser", "tfidf"}
NOTHING_TO_LEARN: dict[str, dict[str, object]] = {
    "StandardScaler": {"with_mean": False, "with_std": False},
    "RobustScaler": {"with_centering": False, "with_scaling": False},
    "SimpleImputer": {"strategy": "constant"},
    "SelectKBest": {"k": "all"},
    "SelectPercentile": {"percentile": 100},
    "CountVectorizer": {"vocabulary": ...},
    "TfidfVectorizer": {"vocabulary": ..., "use_idf": False},
    "TfidfTransformer": {"use_idf": False},
}
"""The settings under which a step takes nothing from its rows; `...` is any value."""


def itself(estimator: Value) -> Value:
    """The estimator behind `model.fit(X, y)`, where its class is not known."""
    while estimator.origin and estimator.origin.op in _RETURNS_ITSELF:
        estimator = estimator.origin.first
    return estimator


def _held(value: Value) -> Iterable[Value]:
    if isinstance(value, (Tuple, List, Dict, Choice)):
        return contents_of(value)
    if (
        isinstance(value, Object)
        and value.arguments
        and not {PIPELINE, COMPOSITE, ANY}.isdisjoint(value.types)
    ):
        return value.arguments.inputs
    return ()


def steps_in(step: Value) -> Iterator[Value]:
    """A step, and those that it holds if it is a pipeline or a column transformer."""
    return ancestors(step, _held)


def step_with(step: Value, role: str) -> Value | None:
    """The first step with a role. Where the class is out of sight, a name such as `scaler` tells."""
    if not step.types and not isinstance(step, Choice):
        names = _LEARNER_NAMES if role == LEARNS else _SCALER_NAMES if role == SCALER else ()
        return step if hints.named(step, names) else None
    steps = (each for each in steps_in(step) if role in each.types)
    return next(
        (each for each in steps if role not in (LEARNS, SCALER) or not _is_told_everything(each)), None
    )


def _is_told_everything(step: Value) -> bool:
    """Whether its settings leave it nothing to learn."""
    made = step.arguments
    settings = NOTHING_TO_LEARN.get(made.name.rpartition(".")[2]) if made else None
    if made is None or settings is None:
        return False
    return all(
        made.const(name) is not None if value is ... else made.const(name) == value
        for name, value in settings.items()
    )


def final_estimator(model: Value) -> Value | None:
    """What makes the predictions inside pipelines and searches; None if that is out of sight."""
    found: Value | None = model
    while isinstance(found, Object) and found.arguments and not {PIPELINE, SEARCH}.isdisjoint(found.types):
        given = found.arguments
        if SEARCH in found.types:
            found = given["estimator"]
        elif given.rest:
            return None
        elif steps := sequence_of(given.first):
            last = sequence_of(steps.items[-1]) if steps.items else None
            found = last.items[-1] if last and last.items else None
        else:
            found = given.args[-1] if given.args and given.name.endswith("make_pipeline") else None
    return found


def label_of(estimator: Value, fallback: str) -> str:
    """Its class as the user knows it, else the name of its variable."""
    if isinstance(estimator, Object) and estimator.cls:
        return estimator.cls.node.name
    if estimator.types and not estimator.types[0].startswith(("<", "?")):
        return estimator.types[0].rpartition(".")[2]
    return name_of(estimator, fallback)
