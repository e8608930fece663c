from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Tracer, estimators, model_uses, pairs
from flake8_mlbugs.queries.values import Call, Data, Object, Tuple, Value
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB056", Level.ERROR, default_up_to=Extent.SCRIPT)
def target_among_features(program: Program) -> Iterator[Report]:
    """The target column is among the features.

    The model copies that column and scores almost perfectly, then fails on data where the target is not
    known. Lagged values of the target are not reported.

    ## Example
    ```python
    import pandas as pd
    from sklearn.linear_model import Ridge

    flats = pd.read_csv("flats.csv")
    X = flats.drop(columns=["id"])
    model = Ridge().fit(X, flats["rent"])
    ```

    ## Fix
    ```python
    import pandas as pd
    from sklearn.linear_model import Ridge

    flats = pd.read_csv("flats.csv")
    X = flats.drop(columns=["id", "rent"])
    model = Ridge().fit(X, flats["rent"])
    ```

    ## When to ignore
    When the model is meant to reconstruct its input.
    """
    for at, features, target in program.shared(pairs):
        trace = program.shared(Tracer).trace
        given, wanted = trace(features), trace(target)
        if not given.columns or not wanted.columns or given.rows is not wanted.rows:
            continue
        if not given.columns.holds(wanted.columns) or given.columns.single is not None:
            continue
        if _sees_every_column(program, at, given.columns.is_whole):
            name = wanted.columns.single
            column = repr(name) if isinstance(name, (str, int)) else "of the target"
            made = _picked_at(features) or at
            yield Report(
                made,
                f"the column {column} is still among the features when it is the target "
                f"({program.where(at)}), so the model only learns to copy it; drop it from the features",
                [(at, "features and target are used here")],
                cause=made,
            )


def _sees_every_column(program: Program, at: Call, whole_table: bool) -> bool:
    """A pipeline, or a model out of sight, may pick its own columns."""
    use = next((each for each in program.shared(model_uses) if each.at is at), None)
    if use is None:
        # After a split, the target may still be dropped from each side.
        models = any(each.at.entry is at.entry for each in program.shared(model_uses))
        return at.op != ops.TRAIN_TEST_SPLIT or not (whole_table or models)
    model = use.model or at.first
    while isinstance(model, Object) and model.arguments and roles.SEARCH in model.types:
        model = model.arguments.first
    steps = [step for step in estimators.steps_in(model) if isinstance(step, (Data, Object))]
    return not any(
        (step.is_duck and (roles.PIPELINE in model.types or (whole_table and _is_made_out_of_sight(step))))
        or roles.COMPOSITE in step.types
        or (isinstance(step, Object) and step.cls and roles.PIPELINE in model.types)
        or "sklearn.preprocessing.FunctionTransformer" in step.types
        for step in steps
    )


def _is_made_out_of_sight(model: Value) -> bool:
    """Libraries with formulas or column specifications are given the whole table."""
    return bool(model.origin and model.origin.unseen)


def _picked_at(features: Value) -> Call | None:
    """Where the features were last chosen from the table."""
    while (call := features.origin) and call.args:
        if call.op == Op(".drop") or (call.op == ops.GETITEM and isinstance(call.args[1], Tuple)):
            return call
        features = call.args[1] if call.op == ops.TRANSFORM else call.args[0]
    return None
