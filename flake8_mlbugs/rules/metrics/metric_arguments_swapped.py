from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import MetricComputed, Unpacked
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import swap_truth_and_prediction
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import is_given_with_the_input, prediction_behind
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import inputs_of
from flake8_mlbugs.rules.base import Report, rule

_PREDICTION_WORDS = frozenset({"pred", "preds", "predicted", "prediction", "predictions", "ypred", "yhat"})
_TRUTH_WORDS = frozenset({"true", "truth", "actual", "ytrue"})


@rule("MLB061", Level.ERROR)
def metric_arguments_swapped(program: Program) -> Iterator[Report]:
    """The truth and the prediction are swapped in a metric where their order matters.

    scikit-learn's metrics take `y_true` first. Swapped, precision becomes recall, a confusion matrix is
    transposed, and R² is taken against the spread of the predictions. Symmetric metrics such as accuracy,
    mean squared error and micro-averaged precision are not reported. torchmetrics has the other order: the
    predictions come first.

    ## Example
    ```python
    from sklearn.metrics import recall_score

    predicted = model.predict(X_test)
    print(recall_score(predicted, y_test))
    ```

    ## Fix
    ```python
    from sklearn.metrics import recall_score

    predicted = model.predict(X_test)
    print(recall_score(y_test, predicted))
    ```

    ## When to ignore
    When one model's predictions are the reference for another, or the matrix is meant to be transposed.
    """
    for metric in program.events(MetricComputed):
        if metric.symmetric or _is_transposed(program, metric):
            continue
        made = prediction_behind(metric.truth)
        if not (made or _is_swapped_by_name(metric)) or prediction_behind(metric.prediction):
            continue
        trail = [(made, "the predictions are made here")] if made else []
        sources = (metric.prediction, *inputs_of(metric.prediction))
        if made and any(hints.named(each, _PREDICTION_WORDS) for each in sources):
            # Two predictions may be compared, of which one comes from a model that is out of sight.
            if not is_given_with_the_input(metric.prediction, made):
                continue
            if unpacked := _unpacked_at(program, metric):
                yield Report(
                    unpacked,
                    f"the predictions and the truth are unpacked under each other's names, so {metric.label} "
                    f"({program.where(metric.at)}) measures something else; swap the names",
                    [*trail, (metric.at, "they are scored here")],
                )
                continue
        call = metric.at
        if "preds" in call.signature:
            yield Report(
                call,
                f"{metric.label} takes the predictions first, but is given "
                f"{quote(call.node_of('target'), 'them')} as the target, so it measures something else; "
                "swap the arguments",
                trail,
            )
            continue
        truth = call.node_of("y_true")
        yield Report(
            call,
            f"{metric.label} takes the truth first, but is given {quote(truth, 'the predictions')} "
            "there, so it measures something else; swap the arguments",
            trail,
            swap_truth_and_prediction(call),
        )


def _is_transposed(program: Program, metric: MetricComputed) -> bool:
    """Transposing a confusion matrix swaps its arguments back."""
    if metric.label != "confusion_matrix":
        return False
    turned = (each for each in program.all_calls() if each.name.rpartition(".")[2] in ("T", "transpose"))
    return any(each.args and each.first is metric.result for each in turned)


def _is_swapped_by_name(metric: MetricComputed) -> bool:
    if metric.truth.origin:
        return False
    return hints.named(metric.truth, _PREDICTION_WORDS) and hints.named(metric.prediction, _TRUTH_WORDS)


def _unpacked_at(program: Program, metric: MetricComputed) -> Site | None:
    """Where the truth got the name of a prediction."""
    for note in program.events(Unpacked):
        parts = note.parts
        if metric.truth in parts and metric.prediction in parts:
            target = getattr(note.at.node, "elts", [])[parts.index(metric.prediction)]
            if not _PREDICTION_WORDS.isdisjoint(hints.words(quote(target, ""))):
                return note.at
    return None
