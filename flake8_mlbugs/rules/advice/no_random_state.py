from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Constructed
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Call, Object, split
from flake8_mlbugs.rules.advice._seeds import seeded_generators
from flake8_mlbugs.rules.advice._training import trainings
from flake8_mlbugs.rules.advice._vocabulary import mentions
from flake8_mlbugs.rules.base import Report, rule

_RANDOM = frozenset(
    split(
        "sklearn.ensemble.{RandomForest,ExtraTrees,GradientBoosting,Bagging}{Classifier,Regressor} "
        "sklearn.tree.DecisionTree{Classifier,Regressor} sklearn.ensemble.IsolationForest "
        "sklearn.{linear_model.SGD,neural_network.MLP}{Classifier,Regressor} sklearn.manifold.TSNE "
        "sklearn.cluster.{,MiniBatch}KMeans sklearn.mixture.GaussianMixture "
        "sklearn.model_selection.{RandomizedSearchCV,RepeatedKFold,RepeatedStratifiedKFold} "
        "sklearn.model_selection.{,Stratified,Group}ShuffleSplit "
        "imblearn.over_sampling.{SMOTE,ADASYN,RandomOverSampler} imblearn.under_sampling.RandomUnderSampler"
    )
)
_RANDOM_IF_SHUFFLED = frozenset(split("sklearn.model_selection.{,Stratified,Group,StratifiedGroup}KFold"))


@rule("MLB821", Level.OPT_IN)
def no_random_state(program: Program) -> Iterator[Report]:
    """A split or a random estimator has no `random_state`.

    Each run then holds out other rows or grows another model, so scores move with no change in the code. A
    model that is loaded later may be tested on rows that it was trained on.

    ## Example
    ```python
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    RandomForestClassifier().fit(X_train, y_train)
    ```

    ## Fix
    ```python
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    RandomForestClassifier(random_state=0).fit(X_train, y_train)
    ```

    ## When to ignore
    When the spread over random splits is what you measure. A global `numpy.random.seed` counts as seeded.
    """
    if not program.shared(trainings):
        return
    seeded = seeded_generators(program)
    if "torch" not in seeded and not mentions(program, "seed"):
        for call in program.calls(ops.RANDOM_SPLIT):
            if call["generator"] is None:
                yield _report(call, "random_split", "generator=torch.Generator().manual_seed(0)")
    if "numpy" in seeded:
        return
    unseeded = [each for each in program.calls(ops.TRAIN_TEST_SPLIT) if each.const("shuffle", True) is True]
    unseeded += [each.at for each in program.events(Constructed) if _is_random(each.at, each.instance)]
    for call in unseeded:
        if call.const("random_state") is None and not _may_be_seeded_outside(program, call):
            yield _report(call, call.name.rpartition(".")[2], "random_state=0")


def _is_random(call: Call, instance: Object) -> bool:
    if instance.cls:
        return False
    return call.name in _RANDOM or (call.name in _RANDOM_IF_SHUFFLED and call.const("shuffle") is True)


def _may_be_seeded_outside(program: Program, call: Call) -> bool:
    """By `set_params`, or by an ensemble that hands its own seed to its members."""
    return call.op != ops.TRAIN_TEST_SPLIT and (
        mentions(program, "set params")
        or any(
            call.result in each.at.inputs
            and each.at.name.startswith("sklearn.ensemble.")
            and each.at["random_state"]
            for each in program.events(Constructed)
        )
    )


def _report(call: Call, label: str, argument: str) -> Report:
    return Report(call, f"{label} is not seeded, so its result changes from run to run; pass {argument}")
