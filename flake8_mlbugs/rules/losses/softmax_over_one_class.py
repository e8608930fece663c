from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Axis, Role, Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site, is_one_of_two_ways
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import nodes_in
from flake8_mlbugs.queries.values import Call, Const, Value, tensor_uses
from flake8_mlbugs.rules.base import Extent, Report, rule

_STILL_WEIGHTS = tensor_uses.LAYOUT | {ops.ADD, ops.DROPOUT, ops.GETITEM, ops.MEAN, ops.EXPAND, ops.REPEAT}


@rule("MLB028", Level.ERROR, yields_to=["MLB202"], default_up_to=Extent.ELSEWHERE)
def softmax_over_one_class(program: Program) -> Iterator[Report]:
    """A softmax or cross-entropy is taken over a single class.

    The softmax of one score is 1, whatever the score. The output is constant, cross-entropy is 0, and no
    gradient reaches the layers before it.

    ## Example
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 1), nn.Softmax(dim=-1))
    probability = model(x)
    ```

    ## Fix
    ```python
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 1), nn.Sigmoid())
    probability = model(x)
    ```

    ## When to ignore
    When the layer has one output only in a degenerate configuration. One score for each of K candidates,
    reshaped to K classes or normalised along the candidates' axis, is not reported.
    """
    for call in program.calls(ops.SOFTMAX, ops.LOG_SOFTMAX):
        axis = _single_class(call.first, _softmax_axis(call))
        if axis is None or is_one_of_two_ways(call):
            continue
        if _is_written_as_one(axis) or not _gives_weights(program, call):
            yield _report(
                program, call.written_at, axis, call.op, "use a sigmoid, or normalise along another axis"
            )
    for loss in program.events(LossComputed):
        if (
            loss.expects is Scale.LOGITS
            and not loss.binary
            and not is_one_of_two_ways(loss.at)
            and not loss.at.name.startswith(("keras", "tensorflow"))
        ):
            shape = loss.prediction.shape
            is_channels_first = loss.at.op == ops.CROSS_ENTROPY and shape is not None and len(shape.axes) > 1
            if axis := _single_class(loss.prediction, 1 if is_channels_first else -1):
                yield _report(
                    program, loss.at, axis, loss.label, "use a binary loss, or one output for each class"
                )


def _is_written_as_one(axis: Axis) -> bool:
    """Otherwise a caller asked for one expert, series or head, of which a weight of 1 is the right share."""
    made = axis.at.written_at if axis.at else None
    width = (made["out_features"] or made["out_channels"]) if isinstance(made, Call) else None
    return made is not None and isinstance(width, Const) and width.node in set(nodes_in((made.node,)))


def _gives_weights(program: Program, softmax: Call) -> bool:
    return any(
        each.op in (ops.MUL, *tensor_uses.PRODUCTS)
        for each in tensor_uses.uses_of(program, softmax, _STILL_WEIGHTS)
    )


def _softmax_axis(call: Call) -> object:
    axis, shape = call.const("dim"), call.first.shape
    if axis is not None:
        return axis
    if call.name.startswith(("jax", "flax", "tensorflow", "keras")):
        return -1
    return 1 if shape and shape.rank in (2, 4) and roles.TENSOR in call.first.types else None


def _single_class(scores: Value, place: object) -> Axis | None:
    """The axis at `place`, if it holds the one output of a layer."""
    shape = scores.shape
    if shape is None or shape.guessed or not isinstance(place, int) or (place >= 0 and shape.open):
        return None
    axis = shape.axes[place] if -len(shape.axes) <= place < len(shape.axes) else None
    if axis is None or axis.size != 1 or axis.role is not Role.FEATURE:
        return None
    # Attention over a single key is a matrix product, and is meant.
    return None if isinstance(axis.at, Call) and axis.at.op == ops.MATMUL else axis


def _report(program: Program, at: Site, axis: Axis, label: str, advice: str) -> Report:
    layer = axis.at.written_at if axis.at else at
    return Report(
        at,
        f"{label} runs over a single score ({program.where(layer)}), so its result is constant and passes no "
        f"gradient; {advice}",
        [(layer, "one output")],
        cause=layer,
    )
