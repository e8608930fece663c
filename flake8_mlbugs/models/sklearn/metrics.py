"""Metrics that compare a truth with a prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import MetricComputed

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SYMMETRIC = registry.split(
    "accuracy_score matthews_corrcoef cohen_kappa_score hamming_loss zero_one_loss f1_score jaccard_score "
    "{,root_}mean_squared{,_log}_error {mean,median}_absolute_error"
)
NEED_SCORES = registry.split(
    "{roc_auc,average_precision}_score {roc,det,precision_recall}_curve {log,brier_score}_loss"
)
_ASYMMETRIC = registry.split(
    "{precision,recall,fbeta,r2,explained_variance,balanced_accuracy}_score confusion_matrix "
    "classification_report precision_recall_fscore_support mean_absolute_percentage_error"
)
_AVERAGED = ("precision_score", "recall_score", "fbeta_score", "precision_recall_fscore_support")
METRICS = [*_SYMMETRIC, *NEED_SCORES, *_ASYMMETRIC]

registry.SHIPPED.customary_names.update({name: f"sklearn.metrics.{name}" for name in METRICS})


@registry.function(
    [f"sklearn.metrics.{name}" for name in METRICS],
    params="y_true|y1 y_pred|y_score|y_proba|y2",
    op=ops.METRIC,
)
def _metric(vm: Interpreter, call: Call) -> Value:
    label, truth, prediction = call.name.rpartition(".")[2], call["y_true"], call["y_pred"]
    result = vm.derive(call, ())
    if truth and prediction:
        symmetric = may_be_symmetric(label, call)
        vm.emit(MetricComputed(call, label, truth, prediction, result, symmetric, label in NEED_SCORES))
    return result


def may_be_symmetric(label: str, call: Call) -> bool:
    average = call.const("average")
    if label in _SYMMETRIC or (label == "fbeta_score" and call.const("beta") in (1, UNKNOWN)):
        # The weights of a weighted average are the counts of the true classes.
        return bool(average != "weighted")
    if label not in _AVERAGED or call.const("labels") is not None:
        return False
    # Over all classes of single labels, these are the accuracy.
    return average in ("micro", UNKNOWN) or (label, average) == ("recall_score", "weighted")
