from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Axis, Role, Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Call, Value
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB028", Level.ERROR, yields_to=["MLB202"])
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
        if axis := _single_class(call.first, _softmax_axis(call)):
            yield _report(
                program, call.written_at, axis, call.op, "use a sigmoid, or normalise along another axis"
            )
    for loss in program.events(LossComputed):
        if (
            loss.expects is Scale.LOGITS
            and not loss.binary
            and not loss.at.name.startswith(("keras", "tensorflow"))
        ):
            shape = loss.prediction.shape
            is_channels_first = loss.at.op == ops.CROSS_ENTROPY and shape is not None and len(shape.axes) > 1
            if axis := _single_class(loss.prediction, 1 if is_channels_first else -1):
                yield _report(
                    program, loss.at, axis, loss.label, "use a binary loss, or one output for each class"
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
