"""Scores that are counted, ordered or scaled wrongly, and tables that are put together wrongly."""

import numpy as np
import pytest
from harness import edit, prove

EVALUATION = """
    import torch
    import torch.nn.functional as F
    from sklearn.metrics import f1_score
    from torch.utils.data import DataLoader, TensorDataset

    torch.manual_seed(0)
    X, model = torch.randn(64, 4), torch.nn.Linear(4, 3).requires_grad_(False)
    Y = model(X).argmax(1)
    loader = DataLoader(TensorDataset(X, Y), batch_size=4)
"""
TABLES = """
    import numpy as np
    import pandas as pd
    from sklearn import metrics
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.model_selection import cross_val_predict, cross_val_score, train_test_split
    from sklearn.preprocessing import MinMaxScaler
    from sklearn.tree import DecisionTreeRegressor

    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = 100 + 10 * X[:, :1]
"""
KERAS = """
    import keras
    import numpy as np
    import tensorflow as tf
    from sklearn.metrics import accuracy_score

    keras.utils.set_random_seed(0)
    X = np.arange(-32, 32, dtype="float32").reshape(-1, 1) + 0.5
    model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones", activation="sigmoid")])
"""


def test_means_over_the_number_of_samples_are_too_small_by_the_batch_size():
    source = f"""{EVALUATION}
    total = 0
    for x, y in loader:
        total += F.cross_entropy(model(x), y).item()
    loss = total / len(loader.dataset)
    """
    buggy, fixed = prove("MLB701", source, edit(source, ".item()", ".item() * len(x)"))
    assert fixed["loss"] == pytest.approx(fixed["F"].cross_entropy(fixed["model"](fixed["X"]), fixed["Y"]))
    assert buggy["loss"] == pytest.approx(fixed["loss"] / 4)


def test_a_perfect_model_has_a_low_mean_of_batch_f1():
    source = f"""{EVALUATION}
    scores = [f1_score(y, model(x).argmax(1), labels=[0, 1, 2], average="macro") for x, y in loader]
    f1 = sum(scores) / len(scores)
    """
    whole = edit(source, "sum(scores) / len(scores)", 'f1_score(Y, model(X).argmax(1), average="macro")')
    buggy, fixed = prove("MLB702", source, whole)
    assert buggy["f1"] < 0.9 and fixed["f1"] == 1


def test_keras_averages_a_function_over_the_batches():
    source = f"""{KERAS}
    def recall(truth, scores):
        return tf.reduce_sum(truth * tf.round(scores)) / (tf.reduce_sum(truth) + 1e-7)

    model.compile(loss="binary_crossentropy", metrics=[recall], run_eagerly=True)
    _, score = model.evaluate(X, (X > 0).astype("float32"), batch_size=32, verbose=0)
    """
    buggy, fixed = prove("MLB702", source, edit(source, "[recall]", "[keras.metrics.Recall()]"))
    assert (buggy["score"], fixed["score"]) == pytest.approx((0.5, 1))


def test_a_perfect_model_scores_chance_on_a_shuffled_pipeline():
    source = f"""{KERAS}
    rows = tf.data.Dataset.from_tensor_slices(X).shuffle(64, seed=0).batch(64)
    accuracy = accuracy_score(X > 0, model.predict(rows, verbose=0) > 0.5)
    """
    buggy, fixed = prove("MLB703", source, edit(source, ".shuffle(64, seed=0)", ""))
    assert buggy["accuracy"] < 0.7 and fixed["accuracy"] == 1


def test_names_in_order_of_appearance_swap_the_classes():
    source = f"""{TABLES}
    df = pd.DataFrame({{"kind": ["spam", "ham", "ham", "ham"], "said": ["ham"] * 4}})
    names = df["kind"].unique()
    report = metrics.classification_report(df["kind"], df["said"], target_names=names, output_dict=True)
    """
    buggy, fixed = prove("MLB704", source, edit(source, "=names", "=sorted(names)"))
    assert (buggy["report"]["spam"]["recall"], fixed["report"]["spam"]["recall"]) == (1, 0)


def test_a_perfect_regression_has_an_accuracy_of_zero():
    source = f"""{KERAS}
    model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile(keras.optimizers.SGD(0.0), "mse", metrics=["accuracy"], run_eagerly=True)
    history = model.fit(X, X * 1, batch_size=64).history
    """
    buggy, fixed = prove("MLB705", source, edit(source, '"accuracy"', '"mae"'))
    assert buggy["history"] == {"loss": [0], "accuracy": [0]} and fixed["history"]["mae"] == [0]


def test_the_accuracy_of_a_regressor_is_nan_in_every_fold():
    source = f"""{TABLES}
    scores = cross_val_score(LinearRegression(), X, y, scoring="accuracy")
    """
    buggy, fixed = prove("MLB705", source, edit(source, '"accuracy"', '"r2"'))
    assert np.isnan(buggy["scores"]).all() and fixed["scores"] == pytest.approx(1)


@pytest.mark.parametrize("wrong", ["scaled", "scaled / scaler.scale_"])
def test_a_perfect_model_has_a_large_error_in_other_units(wrong):
    source = f"""{TABLES}
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    scaler = MinMaxScaler()
    scaled = LinearRegression().fit(X_train, scaler.fit_transform(y_train)).predict(X_test)
    error = metrics.mean_absolute_error(y_test, scaler.inverse_transform(scaled))
    """
    buggy, fixed = prove("MLB706", edit(source, "scaler.inverse_transform(scaled)", wrong), source)
    assert buggy["error"] > 50 and fixed["error"] < 1e-9


def test_a_missing_category_shifts_the_columns():
    source = f"""{TABLES}
    train, test = pd.DataFrame({{"city": ["a", "b"]}}), pd.DataFrame({{"city": ["b", "c"]}})
    learnt = pd.get_dummies(train)
    given = pd.get_dummies(test)
    price_in_b = LinearRegression().fit(learnt.values, [10, 20]).predict(given.values)[0]
    """
    lined_up = edit(source, "(test)", "(test).reindex(columns=learnt.columns, fill_value=False)")
    buggy, fixed = prove("MLB708", source, lined_up)
    assert (buggy["price_in_b"], fixed["price_in_b"]) == pytest.approx((10, 20))


def test_drop_first_leaves_one_record_no_category():
    source = f"""{TABLES}
    record = pd.get_dummies(pd.DataFrame([{{"age": 30, "city": "b"}}]), drop_first=True)
    """
    buggy, fixed = prove("MLB708", source, edit(source, ", drop_first=True", ""))
    assert (list(buggy["record"]), list(fixed["record"])) == (["age"], ["age", "city_b"])


def test_a_fresh_index_pairs_other_rows():
    source = f"""{TABLES}
    train, _ = train_test_split(pd.DataFrame({{"area": X[:, 0]}}), random_state=0)
    train["copy"] = pd.Series(train["area"].to_numpy())
    right = (train["copy"] == train["area"]).mean()
    """
    buggy, fixed = prove("MLB709", source, edit(source, "to_numpy()", "to_numpy(), index=train.index"))
    assert buggy["right"] < 0.1 and fixed["right"] == 1


def test_a_stacker_trusts_the_base_model_that_overfits():
    source = f"""{TABLES}
    target = X[:, 0] + rng.normal(size=200)
    bases = [DecisionTreeRegressor(random_state=0).fit(X, target), LinearRegression().fit(X, target)]
    weights = LinearRegression().fit(np.column_stack([base.predict(X) for base in bases]), target).coef_
    """
    buggy, fixed = prove(
        "MLB085", source, edit(source, "base.predict(X)", "cross_val_predict(base, X, target)")
    )
    assert buggy["weights"] == pytest.approx([1, 0], abs=1e-6)
    assert fixed["weights"][1] > 0.7 > 0.3 > fixed["weights"][0]


def test_a_window_reads_the_store_before_unless_it_needs_every_row():
    source = f"""{TABLES}
    sales = pd.DataFrame({{"store": list("aaabbb"), "units": [100] * 3 + [1] * 3}}).groupby("store")["units"]
    recent = sales.shift().rolling(3, min_periods=1).mean()
    whole, own = sales.shift().rolling(2).mean(), sales.transform(lambda each: each.shift().rolling(2).mean())
    """
    inside = "sales.transform(lambda each: each.shift().rolling(3, min_periods=1).mean())"
    buggy, fixed = prove(
        "MLB086", source, edit(source, "sales.shift().rolling(3, min_periods=1).mean()", inside)
    )
    assert (buggy["recent"][4], fixed["recent"][4]) == (50.5, 1)
    assert fixed["whole"].equals(fixed["own"])


def test_validation_split_holds_out_the_last_class():
    source = f"""{KERAS}
    y = np.concatenate([np.zeros(32), np.ones(32)])
    negatives = keras.metrics.TrueNegatives(name="tn")
    model.compile(loss="binary_crossentropy", metrics=[negatives], run_eagerly=True)
    history = model.fit(X, y, validation_split=0.25, batch_size=64, shuffle=True, verbose=0).history
    """
    mixed = edit(
        source,
        "history = model.fit(X, y,",
        "at = np.random.permutation(64)\nhistory = model.fit(X[at], y[at],",
    )
    buggy, fixed = prove("MLB087", source, mixed)
    assert buggy["history"]["val_tn"] == [0] and fixed["history"]["val_tn"][0] > 3
