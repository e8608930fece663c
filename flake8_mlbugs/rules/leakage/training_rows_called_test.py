from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import DRAWS, FRAMEWORK, STREAM, AttributeSet, Unpacked
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import (
    HELD_OUT,
    Side,
    Tracer,
    Use,
    evaluations,
    have_the_same_rows,
    model_uses,
    runs_by_place,
    scores_of,
    side_named,
    sides_in,
    twin_loaders,
)
from flake8_mlbugs.queries.syntax import name_of, names_given_to
from flake8_mlbugs.queries.values import (
    Call,
    Data,
    Value,
    ancestors,
    ancestors_up_to,
    constant,
    cut_short_by,
    unwrapped,
)
from flake8_mlbugs.rules.base import Extent, Report, rule

_SCORES = hints.LOSS | {"acc", "accuracy", "score", "scores", "metric", "metrics", "error", "err", "f", "auc"}
_SCORES |= {"mae", "mse", "rmse", "r", "dice", "iou", "ppl"}
_PRINTING = (ops.FORMAT, Op("builtins.print"))


@rule("MLB055", Level.ERROR, default_up_to=Extent.SCRIPT)
def training_rows_called_test(program: Program) -> Iterator[Report]:
    """Training rows are scored, and the result is called a test or validation score.

    A model always does better on the rows that it was fitted on. The variable's name, or the text that is
    printed with the score, presents that as performance on new data. A training score that is shown as
    such is not reported.

    A validation or test loader is reported where it is built if it reads the training split again, or if
    Lightning gets it beside a training loader of the same data set.

    ## Example
    ```python
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    model = RandomForestClassifier().fit(X_train, y_train)
    test_accuracy = model.score(X_train, y_train)
    ```

    ## Fix
    ```python
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    model = RandomForestClassifier().fit(X_train, y_train)
    test_accuracy = model.score(X_test, y_test)
    ```

    ## When to ignore
    In a smoke test that only checks that the model can fit its data.
    """
    twins = {each.loader: each for each in twin_loaders(program)}
    for use, fit in program.shared(evaluations):
        if FRAMEWORK in use.at.ambient and _loader_of(use) in twins:
            continue
        if not fit or not _on_training_rows(use, fit) or use.trace.opaque or _is_another_array(use, fit):
            continue
        at: Site = use.at
        claim = _claim(program, use, fit)
        # A helper that scores both sides has one set of names for both.
        alike = program.shared(runs_by_place)[at.node] if at.invocations else []
        if not claim or not all(_on_training_rows(*run) for run in alike):
            at, claim = _callers_claim(program, use, fit)
        if claim and not _gives_other_samples(program, use) and not _is_split_on_a_branch(program, use, fit):
            twins.pop(_loader_of(use), None)
            yield Report(
                at,
                f"{claim}, but these are the rows that {name_of(use.model or Data(), 'the model')} was "
                "trained on, so the score measures memory; score the held-out rows",
                [(fit.at, "they train the model here")],
            )
    for twin in twins.values():
        yield Report(
            twin.at,
            f"the {twin.side} loader reads the same rows as the training loader "
            f"({program.where(twin.training)}), so its score measures memory; give it the held-out rows",
            [(twin.training, "the training loader")],
        )


def _is_split_on_a_branch(program: Program, use: Use, fit: Use) -> bool:
    """The training rows only stand in where a setting asks for no split."""
    trace = program.shared(Tracer).trace
    own = set(ancestors(use.features)).difference(ancestors(fit.features))
    choices = (each.options() for each in own if each.op == ops.EITHER)
    return any(
        trace(each).rows is not use.trace.rows and trace(each).held_out for arms in choices for each in arms
    )


def _loader_of(use: Use) -> Value:
    drawn = use.trace.rows.at if use.trace.rows else None
    return drawn.args[1] if drawn and drawn.op == ops.BATCH else Data()


def _gives_other_samples(program: Program, use: Use) -> bool:
    """One dataset may serve both sides, if it makes its samples up or is switched from one to the other."""
    loader = _loader_of(use).arguments
    if not loader or not getattr(dataset := loader.first, "cls", None):
        return False
    sources = ancestors_up_to(use.features, {dataset})
    if STREAM in dataset.types or any(each.op in DRAWS or cut_short_by(each) for each in sources):
        return True
    return any(each.owner is dataset and each.at.born > loader.born for each in program.events(AttributeSet))


def _callers_claim(program: Program, use: Use, fit: Use) -> tuple[Site, str | None]:
    """`val_loss = evaluate(model, train_loader)`: the caller hands over the rows, and names the result."""
    drawn = use.trace.rows.at if use.trace.rows else None
    if use.at.layer and not (drawn and drawn.op == ops.BATCH):
        # A graph network is run on all nodes, and a mask picks those that are scored.
        return use.at, None
    for helper in use.at.invocations_apart_from(fit.at)[-1:]:
        names = names_given_to(helper.at)
        names = [each for each in names if each != "_"]
        if names and all(map(_names_a_held_out_score, names)):
            if any(
                each.at.inside(helper) and each.trace.rows is not use.trace.rows
                for each in program.shared(model_uses)
            ):
                break
            return helper.at, f"the score is called {names[0]}"
    return use.at, None


def _names_a_held_out_score(name: str) -> bool:
    return side_named((name,)) in HELD_OUT and not _SCORES.isdisjoint(hints.words(name))


def _on_training_rows(use: Use, fit: Use | None) -> bool:
    return bool(fit and have_the_same_rows(use, fit) and not fit.trace.held_out)


def _is_another_array(use: Use, fit: Use) -> bool:
    """The training part of the labels under a test name is a split that was unpacked wrongly."""
    return use.features.op == fit.features.op == ops.PART and use.features is not fit.features


def _claim(program: Program, use: Use, fit: Use) -> str | None:
    """How the program calls this a held-out score."""
    if use.trace.called in HELD_OUT and fit.trace.called not in HELD_OUT:
        return f"{name_of(use.features, 'the input')} is named as {use.trace.side_text} data"
    if use.result is None:
        # `eval_set=[(X_train, y_train), (X_val, y_val)]` watches both on purpose.
        alone = sum(each.at is use.at and not each.trains for each in program.shared(model_uses)) == 1
        validates = not {"validation_data", "eval_dataset"}.isdisjoint(use.at.keywords)
        return "this is the validation data" if alone and validates else None
    scores = program.shared(scores_of).get(use.result, [])
    shown = [each for score in scores for each in (score, *_parts(program, score))]
    if any(Side.TRAINING in sides_in(name) for each in (use.result, *shown) for name in each.names):
        return None
    for score in shown:
        if side_named(score.names) in HELD_OUT:
            return f"the score is called {name_of(score, 'a test score')}"
    for call in program.calls(*_PRINTING) if shown else ():
        if (side := _caption(call, shown)) in HELD_OUT and side:
            return f"the score is shown as a {side.value} score ({program.where(call)})"
    return None


def _parts(program: Program, score: Value) -> list[Value]:
    """`loss, accuracy = model.evaluate(...)`."""
    return [part for note in program.events(Unpacked) if note.value is score for part in note.parts]


def _caption(call: Call, scores: list[Value]) -> Side | None:
    """The side that the text just before a score names, if that text names one only."""
    text = ""
    for part in call.args:
        if isinstance(written := constant(part), str):
            text = written
        elif unwrapped(part, frozenset({ops.MUL, ops.ROUND, ops.ITEM})) in scores:
            sides = set(sides_in(text))
            return sides.pop() if len(sides) == 1 else None
        elif "{" not in text and "%" not in text:
            text = ""
    return None
