"""Where a model is run on rows that it did not train on."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import LayerCalled, ModelFitted
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows
from flake8_mlbugs.queries.rows.uses import Use, model_uses

_LEAVES_THE_ROWS = ("transform", "target_transform", "download")


def held_out_evaluations(program: Program) -> Iterator[Site]:
    """The rows are one side of a split, or are called validation or test data, and none trained the model."""
    uses = program.shared(model_uses)
    fits = [each for each in uses if each.trains]
    validated = {each.at for each in program.events(ModelFitted) if each.validation}
    for use in uses:
        if not use.trains and (use.trace.held_out or use.at in validated or _in_evaluation_loop(use.at)):
            # A refit on all rows after the score does not undo it.
            earlier = [each for each in fits if each.at.born <= use.at.born]
            own = [each for each in earlier if each.model is use.model] or earlier
            if not any(_share_rows(fit, use) for fit in own):
                yield use.at
    # A Keras model in a custom loop is no `Use`; the loops tell what it reads.
    calls = [each.at for each in program.events(LayerCalled)]
    trained_on = {loop.iterable for at in calls if not _in_evaluation_loop(at) for loop in at.loops}
    for at in calls:
        if any(loop.iterable not in trained_on and _is_called_held_out(loop.iterable) for loop in at.loops):
            yield at


def _share_rows(fit: Use, use: Use) -> bool:
    if fit.features is use.features:
        return True
    if not fit.trace.rows or not use.trace.rows:
        return False
    trained, scored = _drawn_from(fit.trace.rows), _drawn_from(use.trace.rows)
    return trained.covers(scored) or scored.covers(trained) or _are_loaded_alike(fit, use)


def _drawn_from(rows: Rows) -> Rows:
    while rows.parent and rows.cut is Cut.ONE:
        rows = rows.parent
    return rows


def _are_loaded_alike(fit: Use, use: Use) -> bool:
    """`MNIST(root, train=True)` twice is two objects, and one set of rows."""
    one, other = (_recipe(each) for each in (fit, use))
    return one is not None and one == other


def _recipe(use: Use) -> tuple[object, ...] | None:
    drawn = use.trace.rows.at if use.trace.rows else None
    loader = drawn.args[1].arguments if drawn and drawn.op == ops.BATCH else None
    if loader and (loader["sampler"] or loader["batch_sampler"]):
        return None
    dataset = loader["dataset"] if loader else use.features
    made = dataset.origin if dataset else None
    if not made or not made.inputs or made.op in (ops.PART, ops.GETITEM, ops.EITHER):
        return None
    keywords = {name: spelling(each) for name, each in made.keywords.items() if name not in _LEAVES_THE_ROWS}
    return made.name, [spelling(each) for each in made.args], keywords


def _in_evaluation_loop(at: Site) -> bool:
    return any(_is_called_held_out(loop.iterable) for loop in at.loops)


def _is_called_held_out(rows: Value | None) -> bool:
    """Also through `enumerate` or `tqdm`."""
    if rows is None:
        return False
    wrapped = rows.origin.args[:1] if rows.origin and not rows.names else []
    return any(hints.named(each, hints.EVALUATION) for each in (rows, *wrapped))
