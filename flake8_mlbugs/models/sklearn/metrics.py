"""Metrics that compare a truth with a prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import MetricComputed

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SYMMETRIC = registry.split(
    "accuracy_score matthews_corrcoef cohen_kappa_score hamming_loss zero_one_loss f1_score jaccard_score "
    "{,root_}mean_squared{,_log}_error {mean,median}_absolute_error"
)
_NEED_SCORES = registry.split(
    "{roc_auc,average_precision}_score {roc,det,precision_recall}_curve {log,brier_score}_loss"
)
_ASYMMETRIC = registry.split(
    "{precision,recall,fbeta,r2,explained_variance,balanced_accuracy}_score confusion_matrix "
    "classification_report precision_recall_fscore_support mean_absolute_percentage_error"
)
_ALL = [*_SYMMETRIC, *_NEED_SCORES, *_ASYMMETRIC]

registry.SHIPPED.customary_names.update({name: f"sklearn.metrics.{name}" for name in _ALL})


@registry.function(
    [f"sklearn.metrics.{name}" for name in _ALL], params="y_true|y1 y_pred|y_score|y_proba|y2", op=ops.METRIC
)
def _metric(vm: Interpreter, call: Call) -> Value:
    label, truth, prediction = call.name.rpartition(".")[2], call["y_true"], call["y_pred"]
    result = vm.derive(call, ())
    if truth and prediction:
        # The weights of a weighted average are the counts of the true classes.
        symmetric = label in _SYMMETRIC and call.const("average") != "weighted"
        vm.emit(MetricComputed(call, label, truth, prediction, result, symmetric, label in _NEED_SCORES))
    return result
