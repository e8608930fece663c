from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import ItemSet, MetricComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import estimators, prediction_behind, without_reshaping
from flake8_mlbugs.queries.values import ORDERINGS, Call, Const, Value, sequence_of, unwrapped
from flake8_mlbugs.rules.base import Report, rule

_THRESHOLDS = ORDERINGS | {ops.ROUND, ops.ARGMAX}
_ITEMS = frozenset({ops.GETITEM, ops.ELEMENT, ops.CARRIED})
_ON_LABELS = ("accuracy_score", "f1_score", "precision_score", "recall_score", "classification_report")


@rule("MLB062", Level.ERROR, yields_to=["MLB061"])
def ranking_metric_on_labels(program: Program) -> Iterator[Report]:
    """`roc_auc_score`, `log_loss` or another metric of confidence is given hard labels.

    These metrics judge how a model ranks its examples. On the output of a classifier's `predict`, or after a
    threshold, the curve has a single point and the area is only the balanced accuracy. The `predict` of a
    regressor or of a Keras model gives scores, and is not reported.

    ## Example
    ```python
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    model = LogisticRegression().fit(X_train, y_train)
    print(roc_auc_score(y_test, model.predict(X_test)))
    ```

    ## Fix
    ```python
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    model = LogisticRegression().fit(X_train, y_train)
    print(roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]))
    ```

    ## When to ignore
    When the model gives no scores at all; `balanced_accuracy_score` then says the same more plainly.
    """
    metrics = program.events(MetricComputed)
    labels = {without_reshaping(each.prediction) for each in metrics if each.label in _ON_LABELS}
    labels |= {option for each in labels for option in each.options()}
    # Scores that are overwritten in place may have become labels only afterwards.
    written = {unwrapped(each.owner, _ITEMS) for each in program.events(ItemSet)}
    labels -= written | {unwrapped(option, _ITEMS) for each in written for option in each.options()}
    for metric in (each for each in metrics if each.needs_scores and not _is_last_resort(each)):
        if made := _labels_made_at(metric.prediction, labels):
            scores = (
                "probabilities" if "preds" in metric.at.signature else "predict_proba or decision_function"
            )
            yield Report(
                metric.at,
                f"{metric.label} needs scores, but is given hard labels ({program.where(made)}), so it sees "
                f"one threshold only; pass {scores}",
                [(made, "the scores become labels here")],
            )


def _is_last_resort(metric: MetricComputed) -> bool:
    """The branch for models that have no `predict_proba`."""
    return any(guard.value.op == ops.HASATTR and not guard.truth for guard in metric.at.guards)


def _labels_made_at(value: Value, known_labels: set[Value]) -> Call | None:
    """`known_labels` are given to a metric that raises on anything else."""
    value = without_reshaping(value)
    call = value.origin
    if sequence := sequence_of(value):
        parts = list(sequence.flattened())
    elif call and call.op in (ops.EITHER, ops.CAT, ops.ELEMENT):
        parts = call.args if call.op == ops.EITHER else call.args[:1]
    elif call and call.op == ops.PREDICT:
        return call if value.scale is Scale.LABELS or value in known_labels else None
    elif call and call.op == Op("sklearn.model_selection.cross_val_predict"):
        model = estimators.final_estimator(call.first)
        classifies = model is not None and roles.CLASSIFIER in model.types
        return call if classifies and call.const("method", "predict") == "predict" else None
    elif call and call.op == ops.WHERE:
        return (
            call
            if all(isinstance(each, Const) for each in call.args[1:]) and prediction_behind(value)
            else None
        )
    else:
        rounds_finely = call is not None and call.op == ops.ROUND and len(call.inputs) > 1
        decided = value.scale is Scale.LABELS or (value.op in _THRESHOLDS and not rounds_finely)
        return call if value.op == ops.ARGMAX or (decided and prediction_behind(value)) else None
    found = [_labels_made_at(each, known_labels) for each in parts if each.born < value.born or sequence]
    return found[0] if found and all(found) else None
