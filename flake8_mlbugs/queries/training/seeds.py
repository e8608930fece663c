"""What draws from a global random generator, and whether the program seeds that."""

from __future__ import annotations

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import Constructed, SeedSet
from flake8_mlbugs.queries.intent.spellings import speaks_of
from flake8_mlbugs.queries.paths.absence import Effect, Never, anywhere
from flake8_mlbugs.queries.program import Program

RANDOM_ESTIMATORS = frozenset(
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
_GENERATORS = {"torch": "torch", "tensorflow": "keras", "numpy": "numpy", "random": "random"}
"""The one that a library's own function seeds. Helpers, such as `seed_everything`, seed them all."""


def never_seeded(program: Program, at: Site, generator: str | None = None) -> Never | None:
    """Of "torch", "keras", "numpy" or "random"; with None, of any."""

    def seeds(_: Program, seed: SeedSet, __: Value) -> bool:
        return generator is None or _GENERATORS.get(seed.at.name.partition(".")[0], generator) == generator

    # A global generator is no value that a caller could be handed.
    seeding = Effect((SeedSet,), seeds, _may_seed, needs_no_argument=True)
    return program.never(seeding, of=Data(), between=anywhere(at))


def _may_seed(program: Program, unseen: Unseen, _: Value) -> bool:
    call = unseen.at
    if call.is_method or call.name.partition(".")[0] in _GENERATORS:
        return False
    return any("seed" in word or word.startswith("determinis") for word in hints.words(call.name))


def without_random_state(program: Program) -> list[Call]:
    """The splits and estimators that draw from NumPy's global generator. An ensemble seeds its members."""
    made = [each.at for each in program.events(Constructed) if not each.instance.cls]
    seeding = [each for each in made if each.name.startswith("sklearn.ensemble.") and each["random_state"]]
    members = {given for each in seeding for given in each.inputs}
    drawing = [each for each in program.calls(ops.TRAIN_TEST_SPLIT) if each.const("shuffle", True) is True]
    for each in made:
        if each.name in RANDOM_ESTIMATORS or (
            each.name in _RANDOM_IF_SHUFFLED and each.const("shuffle") is True
        ):
            if each.result not in members and not speaks_of(program, "set params"):
                drawing.append(each)
    return [each for each in drawing if each.const("random_state") is None]
