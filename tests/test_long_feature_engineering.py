"""A leak is found however many lines of feature engineering stand before it."""

import pytest
from helpers import lint_project

HEAD = """\
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
df = pd.read_csv("sales.csv")
"""
TAIL = """\
X_train, X_test, y_train, y_test = train_test_split(X, df["y"], shuffle=False)
print(Ridge().fit(X_train, y_train).score(X_test, y_test))
"""
LINES = 2000


def found(line, features, lines=LINES):
    body = "".join(line.format(n=n, last=n - 1) + "\n" for n in range(lines))
    [findings] = lint_project({"main.py": f"{HEAD}{body}X = {features}\n{TAIL}"}).values()
    return [(each.code, each.location.row - HEAD.count("\n") - 1) for each in findings]


@pytest.mark.parametrize(
    "line", ['df["f{n}"] = df["x"].shift({n})', 'df["f{n}"] = np.log(df["f{last}"].rolling(3).mean())']
)
def test_scaler_behind_harmless_features(line):
    assert found(line, 'StandardScaler().fit_transform(df.drop(columns="y"))') == [("MLB050", LINES)]


def test_only_the_statistic_among_the_features_leaks():
    assert found('df["f{n}"] = df["x{n}"].fillna(df["x{n}"].mean())', 'df[["f1000", "x"]]') == [
        ("MLB058", 1000)
    ]


def test_column_that_is_written_again_loses_its_statistic():
    line = 'df["f{n}"] = df["x{n}"] / df["x{n}"].max(); df["f7"] = df["x"]'
    assert found(line, 'df.drop(columns=["y", "f9"])', lines=100) == [
        ("MLB058", n) for n in range(100) if n not in (7, 9)
    ]
