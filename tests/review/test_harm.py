"""`mlbugs review` ranks by harm."""

from helpers import write_project
from helpers.command import mlbugs

from flake8_mlbugs.review.audit.harm import HARMS
from flake8_mlbugs.rules import all_rules

SPLIT = """
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
X = pd.read_csv("a.csv")
{before}
X_train, X_test, y_train, y_test = train_test_split(X, y)
model = Ridge().fit(X_train, y_train)
{after}
"""


def test_every_rule_has_one_class():
    classed = [f"MLB{number}" for harm in HARMS for number in harm.numbers.split()]
    assert sorted(classed) == sorted(rule.code for rule in all_rules())


def test_a_wrong_score_comes_before_more_findings_of_a_slight_leak(tmp_path):
    scaled = SPLIT.format(before="X = StandardScaler().fit_transform(X)", after="")
    files = {
        "a.py": scaled,
        "b.py": scaled,
        "c.py": SPLIT.format(before="X = X.fillna(X.median())", after=""),
        "d.py": SPLIT.format(before="", after="test_score = model.score(X_train, y_train)"),
    }
    report = mlbugs("review", "--output-format=json", cwd=write_project(tmp_path, files)).json()
    ranked = list(dict.fromkeys((each["code"], each["harm"]) for each in report["findings"]))
    bugs = [each for each in ranked if each[0] < "MLB8"]
    assert bugs[0] == ("MLB055", "wrong-score")
    assert bugs[-2:] == [("MLB050", "slight-bias"), ("MLB058", "slight-bias")]
    assert ranked[: len(bugs)] == bugs
    assert report["first"] == [code for code, _ in ranked[:5]]
    assert HARMS[0].reason in mlbugs("review", cwd=tmp_path).out
