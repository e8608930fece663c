"""MLB601 to MLB604, MLB112, MLB707 and MLB710, and the table of positional parameters."""

import importlib
import inspect
import re

import pytest
from harness import edit, prove

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.queries.values.use.arguments import SIGNATURES, SLIPS

TORCH = """
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x = torch.randn(16, 8)
"""
OPENCV = """
import cv2
import numpy as np

x = np.random.default_rng(0).integers(0, 255, (16, 16), dtype=np.uint8)
kernel, shift = np.ones((3, 3), np.uint8), np.float32([[1, 0, 2.5], [0, 1, 0.5]])
"""


def test_a_repeated_layer_has_one_set_of_weights():
    fixed = f"{TORCH}stack = nn.ModuleList([nn.Linear(8, 8) for _ in range(3)])"
    buggy, fixed = prove("MLB601", edit(fixed, " for _ in range(3)]", "] * 3"), fixed)
    assert [len(list(run["stack"].parameters())) for run in (buggy, fixed)] == [2, 6]


def test_a_bypassed_layer_never_learns():
    fixed = f"""{TORCH}
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        h = F.relu(self.first(x))
        return self.second(h)

net = Net()
net(x).sum().backward()
"""
    buggy, fixed = prove("MLB602", edit(fixed, "second(h)", "second(x)"), fixed)
    assert buggy["net"].first.weight.grad is None
    assert fixed["net"].first.weight.grad.any()


def positional_parameters(name):
    module, _, last = name.rpartition(".")
    callee = getattr(importlib.import_module(module), last)
    if module == "cv2":
        return re.findall(r"\w+", callee.__doc__.partition("(")[2].partition(")")[0])
    if last in ("RNN", "LSTM", "GRU"):  # they take `*args`, and their manual opens with the signature
        return re.findall(r"[(,]\s*(\w+)", callee.__doc__.partition(")")[0])
    parameters = inspect.signature(callee).parameters.values()
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]


def test_the_parameters_are_the_libraries_own():
    listed = {
        name: each.replace("/", "").split() for names, each in SIGNATURES.items() for name in split(names)
    }
    assert {name: positional_parameters(name)[: len(each)] for name, each in listed.items()} == listed
    for names, parameter, _, meant in SLIPS:
        assert all({parameter, meant or parameter} <= {*listed[name]} for name in split(names))


@pytest.mark.parametrize(
    ("start", "call", "keyword"),
    [
        (TORCH, "nn.LeakyReLU({}True)(x)", "inplace"),
        (TORCH, "nn.Dropout({}True)(x)", "inplace"),
        (TORCH, "F.dropout(x, {}True)", "training"),
        (TORCH, "nn.BatchNorm1d(8, {}0.8)(x)", "momentum"),
        (TORCH, "nn.MSELoss({}'sum')(x, -x)", "reduction"),
        (TORCH, "nn.SmoothL1Loss({}0.5)(x, -x)", "beta"),
        (TORCH, "F.cross_entropy(x, torch.arange(16) % 8, None, {}7)", "ignore_index"),
        (TORCH, "F.normalize(x, {}-1)", "dim"),
        (TORCH, "F.interpolate(x[None], {}2)", "scale_factor"),
        (OPENCV, "np.random.seed(0) or np.random.choice(2, 20, {}[1.0, 0.0])", "p"),
        (OPENCV, "cv2.resize(x, (5, 5), {}cv2.INTER_AREA)", "interpolation"),
        (OPENCV, "cv2.warpAffine(x, shift, (16, 16), {}cv2.INTER_NEAREST)", "flags"),
        (OPENCV, "cv2.warpAffine(x, shift, (16, 16), {}cv2.BORDER_REFLECT)", "borderMode"),
        (OPENCV, "cv2.GaussianBlur(x, (5, 5), 0, {}cv2.BORDER_REPLICATE)", "borderType"),
        (OPENCV, "cv2.erode(x, kernel, {}3)", "iterations"),
        (OPENCV, "cv2.Sobel(x, cv2.CV_64F, 1, 0, {}5)", "ksize"),
        (OPENCV, "cv2.Laplacian(x, cv2.CV_64F, {}5)", "ksize"),
        (OPENCV, "cv2.Canny(x, 400, 800, {}5)", "apertureSize"),
        (OPENCV, "cv2.copyMakeBorder(x, 1, 1, 1, 1, cv2.BORDER_CONSTANT, {}255)", "value"),
    ],
    ids=lambda each: each if len(each) < 60 else "",
)
def test_a_slipped_argument_changes_the_result(start, call, keyword):
    buggy, fixed = prove("MLB603", *(f"{start}y = {call.format(each)}" for each in ("", f"{keyword}=")))
    assert buggy["y"].tolist() != fixed["y"].tolist()


def test_todays_recurrent_layers_refuse_a_rate_as_their_bias():
    buggy, _ = prove("MLB603", *(f"{TORCH}nn.LSTM(8, 8, 2, {each}0.5)" for each in ("", "dropout=")))
    assert isinstance(buggy.error, TypeError)


def test_lightgbm_samples_no_rows_without_a_frequency():
    fixed = """
        import numpy as np
        from lightgbm import LGBMRegressor

        X = np.random.default_rng(0).normal(size=(200, 3))
        sampled = LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1, subsample=0.5, subsample_freq=1)
        whole = LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1)
        same = np.array_equal(*(each.fit(X, X.sum(1)).predict(X) for each in (sampled, whole)))
    """
    buggy, fixed = prove("MLB604", edit(fixed, ", subsample_freq=1", ""), fixed)
    assert buggy["same"] and not fixed["same"]


@pytest.mark.parametrize("library", ["transformers", "diffusers.optimization"])
def test_a_constant_schedule_has_no_warm_up(library):
    fixed = f"""{TORCH}from {library} import get_scheduler
optimizer = torch.optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
first_rate = get_scheduler("constant_with_warmup", optimizer, num_warmup_steps=10).get_last_lr()
"""
    buggy, fixed = prove("MLB604", edit(fixed, "constant_with_warmup", "constant"), fixed)
    assert (buggy["first_rate"], fixed["first_rate"]) == ([1.0], [0.0])


def test_one_recurrent_layer_drops_nothing():
    fixed = f"{TORCH}rnn = nn.GRU(8, 8, 2, dropout=0.5)\nsame = torch.equal(rnn(x)[0], rnn(x)[0])"
    buggy, fixed = prove("MLB604", edit(fixed, "8, 2,", "8, 1,"), fixed)
    assert buggy["same"] and not fixed["same"]


def test_xgboost_ignores_class_weights():
    fixed = """
        import numpy as np
        from xgboost import XGBClassifier

        X, y = np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) < 10
        weighted = XGBClassifier(n_estimators=2, n_jobs=1, scale_pos_weight=9)
        plain = XGBClassifier(n_estimators=2, n_jobs=1)
        same = np.array_equal(*(each.fit(X, y).predict_proba(X) for each in (weighted, plain)))
    """
    buggy, fixed = prove("MLB604", edit(fixed, "scale_pos_weight=9", "class_weight='balanced'"), fixed)
    assert buggy["same"] and not fixed["same"]


def test_the_initial_parameters_never_learn():
    fixed = """
        import jax
        import jax.numpy as jnp
        import optax
        from flax import linen as nn
        from flax.training.train_state import TrainState

        model, x = nn.Dense(1), jnp.ones((1, 1))
        params = model.init(jax.random.key(0), x)["params"]
        state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.sgd(0.25))

        def error_of(state):
            return float(abs(state.apply_fn({"params": state.params}, x) - 5).sum())

        def loss_of(tried):
            return ((model.apply({"params": tried}, x) - 5) ** 2).sum()

        state = state.apply_gradients(grads=jax.grad(loss_of)(state.params))
        error = error_of(state)
    """
    buggy, fixed = prove("MLB112", edit(fixed, '"params": state.params', '"params": params'), fixed)
    assert fixed["error"] < 1e-4 and buggy["error"] > 1


def test_the_untuned_model_is_scored():
    fixed = """
        from sklearn.datasets import make_circles
        from sklearn.model_selection import GridSearchCV, train_test_split
        from sklearn.svm import SVC

        X, y = make_circles(120, factor=0.3, random_state=0)
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
        model = SVC(gamma=1e-6).fit(X_train, y_train)
        search = GridSearchCV(model, {"gamma": [1e-6, 1], "C": [1]}, cv=2).fit(X_train, y_train)
        score = search.score(X_test, y_test)
    """
    buggy, fixed = prove("MLB707", edit(fixed, "search.score", "model.score"), fixed)
    assert buggy["score"] < 0.7 and fixed["score"] == 1


def test_bool_reads_false_as_true():
    fixed = """
        import argparse

        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", type=int)
        parser.add_argument("--augment", type=lambda text: text == "True", default=True)
        augment = parser.parse_args(["--augment", "False"]).augment
    """
    buggy, fixed = prove("MLB710", edit(fixed, 'lambda text: text == "True"', "bool"), fixed)
    assert (buggy["augment"], fixed["augment"]) == (True, False)
