from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import ModelFitted, Tested
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Side, Use, model_uses, scores_of
from flake8_mlbugs.queries.training import checkpoints
from flake8_mlbugs.queries.values import ORDERINGS, Const, Data, Value, ancestors_up_to
from flake8_mlbugs.rules.base import Extent, Report, rule

_PICKING = (ops.ARGMAX, ops.ARGMIN, Op("builtins.max"), Op("builtins.min"))


def _unreported_choices(program: Program) -> Iterator[Report]:
    yield from map(_report, _selections(program))
    judged = [use for use in program.shared(model_uses) if not use.trains and use.trace.rows]
    tests = [use for use in judged if use.trace.called is Side.TEST and not _in_folds(use)]
    tests = [use for use in tests if not _has_another_hold_out(judged, use)]
    for fit in program.events(ModelFitted):
        if fit.selects and any(use.at is fit.at for use in tests):
            yield Report(fit.at, _message("when training stops or which epoch is kept"))
    repeated = {use.result: use for use in tests if use.result and (use.at.loops or len(tests) > 1)}
    for at, value in _choices(program) if repeated else ():
        sources = set(ancestors_up_to(value, repeated))
        scores = program.shared(scores_of)
        if use := next(
            (use for result, use in repeated.items() if not sources.isdisjoint(scores.get(result, ()))), None
        ):
            yield Report(
                at, _message("which model is kept"), [(use.at, "the test rows are scored here")], cause=use.at
            )


@rule("MLB057", Level.WARNING, opt_in_forms=_unreported_choices, default_up_to=Extent.ELSEWHERE)
def selection_on_test_rows(program: Program) -> Iterator[Report]:
    """The test rows pick the model, the epoch or the hyperparameters.

    The best of many test scores is too high, because it includes the luck of the choice. Inner folds, and
    programs that score a separate hold-out afterwards, are not reported.

    By default, the rule reports a choice among many seeds, settings, thresholds, trials or epochs whose
    winning test score is then printed or logged, or measured again on the same rows. Early stopping counts if
    it keeps the best weights. Select `MLB057` to see any other choice that the test rows make: one whose
    score is not shown, one among a few models, a plateau scheduler, or rows that a caller only hands in as
    `test`.

    ## Example
    ```python
    from sklearn.model_selection import train_test_split
    from sklearn.svm import SVC

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    X_fit, X_val, y_fit, y_val = train_test_split(X_train, y_train)
    best = 0
    for C in (0.1, 1, 10):
        score = SVC(C=C).fit(X_fit, y_fit).score(X_test, y_test)
        if score > best:
            best, best_C = score, C
    print(best_C, best)
    ```

    ## Fix
    ```python
    from sklearn.model_selection import train_test_split
    from sklearn.svm import SVC

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    X_fit, X_val, y_fit, y_val = train_test_split(X_train, y_train)
    best = 0
    for C in (0.1, 1, 10):
        score = SVC(C=C).fit(X_fit, y_fit).score(X_val, y_val)
        if score > best:
            best, best_C = score, C
    print(best_C, best)
    ```

    ## When to ignore
    When the rows are only called test, and the final score comes from elsewhere.
    """
    for selection in _selections(program):
        if selection.reported:
            yield _report(selection)


def _selections(program: Program) -> Iterator[checkpoints.Selection]:
    return program.shared(checkpoints.Selections).found()


def _report(selection: checkpoints.Selection) -> Report:
    at, what, use, reported = selection
    trail: list[tuple[Site, str]] = [] if use.at is at else [(use.at, "the test rows are scored here")]
    trail += [(reported, "the winner's test score is reported here")] if reported else []
    return Report(at, _message(what), trail, cause=use.at)


def _message(what: str) -> str:
    return (
        f"the test rows decide {what}, so their score is the best of many tries; "
        "choose on validation rows and score the test rows once"
    )


def _in_folds(use: Use) -> bool:
    return bool(use.trace.rows and any(rows.split and rows.split.folds for rows in use.trace.rows.upwards()))


def _has_another_hold_out(judged: list[Use], first: Use) -> bool:
    """Other rows are scored afterwards, so these only serve as validation rows."""
    return any(
        use.trace.held_out
        and use.at.entry is first.at.entry
        and use.trace.rows is not first.trace.rows
        and use.at.born > first.at.born
        and not use.at.loops
        for use in judged
    )


def _choices(program: Program) -> Iterator[tuple[Site, Value]]:
    """`if score > best`, and the largest of the collected scores."""
    for test in program.events(Tested):
        made = test.value.origin
        if made and made.op in ORDERINGS and not any(isinstance(each, Const) for each in made.args):
            if any(
                hints.named(each, ("best", "max", "min", "top")) or each.op == ops.UNSTABLE
                for each in made.args
            ):
                yield test.at, test.value
    for call in program.calls(*_PICKING):
        if len(call.args) == 1 and not isinstance(call.first, Data):
            yield call, call.first
