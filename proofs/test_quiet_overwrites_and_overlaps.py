"""Forms of known bugs that rest on one fact about a library."""

import pandas as pd
import pytest
from harness import edit, prove

from flake8_mlbugs.models.pandas.frames import RETURN_THE_TABLE


@pytest.mark.skipif(int(pd.__version__.partition(".")[0]) < 3, reason="older versions return None")
@pytest.mark.parametrize("name", RETURN_THE_TABLE)
def test_in_place_methods_return_the_table(name):
    table = pd.DataFrame({"a": [1.0, None]})
    given = {"fillna": [0], "replace": [1, 2], "clip": [0, 1], "where": [table > 0], "mask": [table > 0]}
    assert getattr(table, name)(*given.get(name, []), inplace=True) is table


def test_a_backup_is_lost_to_a_swap():
    program = """
        import copy
        import torch

        model = torch.nn.Linear(1, 1, bias=False)
        backup = copy.deepcopy(model.state_dict())
        model.load_state_dict({"weight": torch.full((1, 1), 5.0)})
        model.load_state_dict(backup)
    """
    buggy, fixed = prove(
        "MLB049", edit(program, "copy.deepcopy(model.state_dict())", "model.state_dict()"), program
    )
    assert fixed["model"].weight.item() < buggy["model"].weight.item() == 5


def test_instance_norm_learns_from_the_test_rows():
    program = """
        import torch
        from torch import nn
        from torch.utils.data import DataLoader, TensorDataset

        model = nn.Sequential(nn.InstanceNorm1d(2, track_running_stats=True), nn.Flatten())
        test_loader = DataLoader(TensorDataset(torch.rand(4, 2, 3) + 1, torch.zeros(4)), batch_size=2)
        model.eval()
        with torch.no_grad():
            for x, y in test_loader:
                correct = (model(x).argmax(1) == y).sum()
    """
    buggy, fixed = prove("MLB040", edit(program, "model.eval()", "pass"), program)
    assert buggy["model"][0].running_mean.all() and not fixed["model"][0].running_mean.any()


def test_a_scaler_fitted_on_one_record_gives_zeros():
    program = """
        import numpy as np
        from sklearn.linear_model import LinearRegression
        from sklearn.preprocessing import StandardScaler

        rows = np.array([[0.0], [2.0]])
        scaler = StandardScaler().fit(rows)
        model = LinearRegression().fit(scaler.transform(rows), [0, 2])

        def answer(size):
            return model.predict(scaler.transform(np.array([[size]])))[0]

        answers = [answer(0), answer(2)]
    """
    buggy, fixed = prove("MLB051", edit(program, "scaler.transform(np", "scaler.fit_transform(np"), program)
    assert buggy["answers"] == pytest.approx([1, 1]) and fixed["answers"] == pytest.approx([0, 2])


@pytest.mark.parametrize("other", ["0.2, seed=1, shuffle=False", "0.2, seed=2", "0.4, seed=1"])
def test_keras_subsets_share_files(other):
    program = """
        import pathlib
        import keras

        for number in range(20):
            path = pathlib.Path("texts", str(number % 2), f"{number}.txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(str(number))
        load = keras.utils.text_dataset_from_directory
        first = load("texts", validation_split=0.2, seed=1, subset="training")
        second = load("texts", subset="validation", validation_split=0.2, seed=1)
        texts = [{text for batch, _ in each for text in batch.numpy()} for each in (first, second)]
        shared = texts[0] & texts[1]
    """
    buggy, fixed = prove("MLB059", edit(program, "0.2, seed=1)", f"{other})"), program)
    assert buggy["shared"] and not fixed["shared"]


def test_a_decay_needs_the_optimizers_state():
    program = """
        import jax.numpy as jnp
        import optax

        optimizer = optax.sgd(optax.exponential_decay(1.0, 1, 0.5))
        state = optimizer.init(jnp.ones(1))
        for step in range(3):
            updates, state = optimizer.update(jnp.ones(1), state)
    """
    buggy, fixed = prove("MLB108", edit(program, "updates, state =", "updates, _ ="), program)
    assert (buggy["updates"][0], fixed["updates"][0]) == (-1, -0.25)
