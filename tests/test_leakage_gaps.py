"""Unseen code is a gap of a leakage rule only where it hides the answer."""

import pytest

from flake8_mlbugs.engine.running import analyse, reports_of, room_to_run
from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.session import Session

HEADER = """\
import elsewhere
import pandas as pd
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler
X, y = pd.read_csv("x.csv"), pd.read_csv("y.csv")
model = SGDRegressor(warm_start=True)
"""
SCALE = "X = StandardScaler().fit_transform(X)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y)\n"
DEAL = "X_train, X_test = elsewhere.part(X, 0), elsewhere.part(X, 1)\n"
SCORE = "model.fit(X_train, y_train).score(X_test, y_test)\n"
FOLDS = "for a, b in KFold().split(X):\n    {}\n    model.fit(X.iloc[a], y.iloc[a])\n"


def outcome(body):
    """The codes with findings, and those with gaps."""
    session = Session()
    with room_to_run():
        program = analyse(session.project(HEADER + body, "main.py"), session.models)
        rules = [each for each in all_rules() if each.family in ("leakage", "metrics")]
        found = {each.code for each in rules if list(reports_of(each, program))}
    return found, {each.code for each in program.held_back}


@pytest.mark.parametrize(
    ("body", "found", "gaps"),
    [
        (SPLIT + SCORE, set(), set()),
        ("X = elsewhere.clean(X)\n" + SPLIT + SCORE, set(), set()),
        (SPLIT + "X_test = elsewhere.clean(X_test)\n" + SCORE, set(), set()),
        (SCALE + "X = elsewhere.clean(X)\n" + SPLIT + SCORE, {"MLB050"}, set()),
        (DEAL + SCORE, set(), {"MLB059"}),
        (SCALE + DEAL + SCORE, set(), {"MLB050", "MLB053", "MLB059"}),
        (
            SPLIT
            + "X_train, X_test = StandardScaler().fit_transform(X_train), elsewhere.clean(X_test)\n"
            + SCORE,
            set(),
            {"MLB064"},
        ),
        (FOLDS.format("elsewhere.log(a)"), {"MLB080"}, set()),
        (FOLDS.format("elsewhere.reset(model)"), set(), {"MLB080"}),
    ],
)
def test_gap_only_where_something_is_hidden(body, found, gaps):
    assert outcome(body) == (found, gaps)
