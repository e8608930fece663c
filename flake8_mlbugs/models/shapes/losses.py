"""PyTorch's losses and distributions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossShapes
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size, cannot_match
from flake8_mlbugs.models.shapes.elementwise import broadcast_values
from flake8_mlbugs.models.shapes.extents import size_of
from flake8_mlbugs.models.shapes.reductions import as_table
from flake8_mlbugs.models.shapes.transfer import (
    ClashError,
    holding,
    infers,
    is_absent,
    label,
    shape_of,
    sure_shape,
)
from flake8_mlbugs.models.shapes.vectors import is_a_column, vector_in

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_BY_CLASS = (ops.CROSS_ENTROPY, ops.NLL_LOSS)
_EXACT = (ops.BINARY_CROSS_ENTROPY, ops.BINARY_CROSS_ENTROPY_WITH_LOGITS)
_BROADCASTING = (
    ops.MSE_LOSS,
    ops.L1_LOSS,
    ops.SMOOTH_L1_LOSS,
    ops.HUBER_LOSS,
    ops.KL_DIV,
    ops.POISSON_NLL_LOSS,
)
_ELEMENTWISE = {
    "Normal": "loc scale",
    "Laplace": "loc scale",
    "Bernoulli": "probs logits",
    "Beta": "concentration1 concentration0",
}


@infers(*_BY_CLASS, *_EXACT, *_BROADCASTING)
def _loss(vm: Interpreter, call: Call) -> Shape | None:
    if not call.name.startswith("torch."):
        return None
    prediction, target, by_class = shape_of(call["input"]), shape_of(call["target"]), call.op in _BY_CLASS
    given, wanted = (prediction, target) if by_class else _compared(call, prediction, target)
    if given and wanted:
        vm.emit(LossShapes(call, given, wanted, by_class, call.op in _BROADCASTING))
    if (
        by_class
        and prediction
        and prediction.rank
        and (weight := sure_shape(call["weight"]))
        and weight.rank == 1
    ):
        classes = prediction.axes[min(1, prediction.rank - 1)]
        if cannot_match(classes.size, weight.axes[0].size):
            raise ClashError(
                f"{label(call)} is given scores {{}} and weights {{}}; give one weight for each of the "
                f"{classes} classes",
                prediction,
                weight,
            )
    reduction = call.const("reduction", "mean")
    if not is_absent(call["reduce"]):
        return None
    if reduction != "none":
        return Shape((), False, call) if isinstance(reduction, str) else None
    if not prediction or not prediction.rank:
        return None
    if by_class:
        return prediction.having(
            [*prediction.axes[:1], *prediction.axes[2:]] if prediction.rank > 1 else (), call
        )
    return prediction.having(prediction.axes, call) if prediction == target or call.op in _EXACT else None


def _compared(
    call: Call, prediction: Shape | None, target: Shape | None
) -> tuple[Shape | None, Shape | None]:
    """The shapes that an elementwise loss is given, with what its branch and their making tell of them."""
    ones = [size_of(each.value) for each in call.guards if each.test == 1 and each.truth]
    if ones:
        prediction, target = (each and _with_ones(each, ones) for each in (prediction, target))
    if is_a_column(prediction) and not (target and target.rank):
        target = vector_in(call["target"], call.op, is_loss=True) or target
    elif is_a_column(target) and not (prediction and prediction.rank):
        prediction = vector_in(call["input"], call.op, is_loss=True) or prediction
    return prediction, target


def _with_ones(shape: Shape, ones: list[Size]) -> Shape:
    """Under `if num_labels == 1`, an axis of that size is 1."""
    axes = (Axis(1, each.role, each.at) if each.size in ones else each for each in shape.axes)
    return shape.having(axes, shape.at)


def _parameters(distribution: Value) -> tuple[str, list[Value]] | None:
    """The name of a distribution's class, and its two leading arguments."""
    if not isinstance(distribution, Object) or distribution.cls or not (made := distribution.arguments):
        return None
    kind = label(made)
    if not made.name.startswith("torch.distributions") or made.rest or made.open_keywords:
        return None
    names = _ELEMENTWISE.get(kind, "probs logits" if kind == "Categorical" else "").split()
    given = [*made.args[:2], *(made.keywords[name] for name in names if name in made.keywords)]
    return (kind, [each for each in given if not is_absent(each)]) if names else None


def _one_draw(vm: Interpreter, call: Call) -> Shape | None:
    if not (found := _parameters(call.first)) or not found[1]:
        return None
    kind, parameters = found
    if kind != "Categorical":
        return broadcast_values(vm, call, parameters)
    scores = shape_of(parameters[0])
    if scores is None or not scores.axes:
        return None
    if scores.open and len(scores.axes) == 1:
        is_likely = as_table(scores) and call.op in (ops.LOG_PROB, ops.ENTROPY)
        return Shape([Axis(None, Role.ROWS, call)], False, call, guessed=True) if is_likely else None
    axes = [
        each if each.role or len(scores.axes) > 2 else each.as_role(Role.ROWS) for each in scores.axes[:-1]
    ]
    return scores.having(axes, call)


@infers(ops.SAMPLE, ops.RSAMPLE, ops.ENTROPY)
def _sample(vm: Interpreter, call: Call) -> Shape | None:
    return _one_draw(vm, call) if len(call.inputs) == 1 and not call.rest else None


@infers(ops.LOG_PROB)
def _log_prob(vm: Interpreter, call: Call) -> Shape | None:
    draw, value = _one_draw(vm, call), call["value"]
    if draw is None or value is None:
        return None
    return broadcast_values(vm, call, [holding(draw), value])
