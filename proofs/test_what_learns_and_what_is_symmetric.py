"""Each row of the tables of metrics and of preprocessing steps, against a run of the library."""

import inspect
import pkgutil

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import LogisticRegression

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.estimators import NOTHING_TO_LEARN
from flake8_mlbugs.models import load_models
from flake8_mlbugs.models.sklearn.metrics import METRICS, NEED_SCORES, may_be_symmetric

pytestmark = pytest.mark.filterwarnings("ignore")
load_models()


def metric_calls():
    for name in sorted(set(METRICS) - set(NEED_SCORES)):
        parameters = inspect.signature(getattr(metrics, name)).parameters
        for beta in [{"beta": 1}, {"beta": 2}] if name == "fbeta_score" else [{}]:
            yield name, beta
            for average in ("micro", "macro", "weighted") if "average" in parameters else ():
                yield name, {**beta, "average": average}
                yield name, {**beta, "average": average, "labels": [1, 2]}


@pytest.mark.parametrize(("name", "settings"), list(metric_calls()), ids=str)
def test_metric_is_symmetric_exactly_where_the_table_says(name, settings):
    rng, classes = np.random.default_rng(0), 3 if "average" in settings else 2
    truth, guess = rng.integers(0, classes, 200), np.minimum(rng.integers(0, 5, 200), classes - 1)
    metric = getattr(metrics, name)
    straight, swapped = metric(truth, guess, **settings), metric(guess, truth, **settings)
    call = Call(None, None, None, ops.METRIC, [], {key: Const(value) for key, value in settings.items()})
    assert may_be_symmetric(name, call) == is_same(straight, swapped)


def is_same(one, other):
    if isinstance(one, tuple):
        return all(map(is_same, one, other))
    if one is None or isinstance(one, str):
        return one == other
    one, other = (each.toarray() if sparse.issparse(each) else np.asarray(each) for each in (one, other))
    return one.shape == other.shape and np.allclose(one, other, equal_nan=True)


@pytest.mark.parametrize("name", NEED_SCORES)
def test_metric_of_scores_changes_when_they_are_rounded(name):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(0, 2, 100), rng.random(100)
    metric = getattr(metrics, name)
    assert not is_same(metric(truth, scores), metric(truth, scores.round()))


def sample(name, seed):
    """Rows of the kind that the step takes. The seed picks the telling and the constant column."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, 80)
    if name.endswith("Vectorizer"):
        return [" ".join(f"w{each}" for each in rng.integers(seed, seed + 6, 5)) for _ in y], y
    if name == "FeatureHasher":
        return [{f"w{each}": 1} for each in rng.integers(seed, seed + 6, 80)], y
    if name.endswith("Encoder"):
        return np.minimum(rng.integers(0, 3 + seed, (80, 2)), 2).astype(str), y
    X = rng.random((80, 12)) * (1 + seed)
    X[:, seed] += 5 * y
    X[:, seed + 6] = 0 if name in ("VarianceThreshold", "TfidfTransformer") else X[:, seed + 6]
    if name.endswith("Imputer"):
        X[::7, 0] = np.nan
    return X, y


def learns(path, settings):
    """Whether other training rows make the step give the same rows other values."""
    real, name = pkgutil.resolve_name(path), path.rpartition(".")[2]
    parameters = inspect.signature(real).parameters
    usual = {"random_state": 0, "n_components": 1, "k": 1, "n_features_to_select": 1, "n_features": 16}
    usual |= {"estimator": LogisticRegression()} if name != "IterativeImputer" else {}
    usual |= {"n_components": 2} if name == "LatentDirichletAllocation" else {}
    usual |= {"max_iter": 250, "method": "exact"} if name == "TSNE" else {"max_iter": 3}
    settings = {key: value for key, value in usual.items() if key in parameters} | settings
    rows, target = sample(name, 3)
    if not hasattr(real, "transform"):
        first = real(**settings).fit_transform(rows)[:40]
        return not is_same(first, real(**settings).fit_transform(rows[:40], target[:40]))
    return not is_same(*(real(**settings).fit(*sample(name, seed)).transform(rows) for seed in (1, 2)))


# An encoder's codes depend on its rows too, but they tell a model nothing of the held-out rows.
STEPS = {
    path: types
    for path in registry.SHIPPED.classes
    if path.startswith(("sklearn.", "category_encoders."))
    if roles.STEP in (types := registry.SHIPPED.types_of(path))
    and {roles.ENCODER, roles.COMPOSITE}.isdisjoint(types)
}


@pytest.mark.parametrize("path", STEPS)
def test_step_learns_exactly_where_the_table_says(path):
    assert learns(path, {}) == (roles.LEARNS in STEPS[path])


@pytest.mark.parametrize("name", NOTHING_TO_LEARN)
def test_settings_leave_nothing_to_learn_only_together(name):
    [path] = [each for each in STEPS if each.endswith(f".{name}")]
    settings = {key: ["w3", "w4"] if value is ... else value for key, value in NOTHING_TO_LEARN[name].items()}
    assert not learns(path, settings)
    for left_out in settings:
        assert learns(path, {key: value for key, value in settings.items() if key != left_out})
