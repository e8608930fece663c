"""Whether a Keras loss trains anything, and how its predictions and labels are encoded."""

from __future__ import annotations

from typing import NamedTuple

from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import DRIVEN, LayerCalled, LossApplied, Trained
from flake8_mlbugs.domain.keras_models import SYMBOLIC
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale, Scaled, scale_reaching
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Attribute, Call, Const, Data, Tuple, Value, constant

_SAME_LABELS = frozenset(
    {
        ops.CAST,
        ops.TENSOR,
        ops.NUMPY,
        ops.COPY,
        ops.IDENTITY,
        ops.BATCHED,
        ops.ELEMENT,
        ops.PART,
        ops.SHUFFLE,
        ops.CARRIED,
        Op(".toarray"),
    }
)
_ENCODERS = {"sklearn.preprocessing.LabelEncoder": False, "sklearn.preprocessing.OneHotEncoder": True}
"""Whether each gives one-hot labels."""
_DRAWS = ("numpy.random.randint", "randint", "integers")


def losses_in_use(program: Program) -> list[LossApplied]:
    """Less those of a model that only serves inside another, as a GAN's generator. Use `program.shared`."""
    losses = program.events(LossApplied)
    if not losses:
        return []
    trained = {each.model for each in program.events(Trained)}
    inside_another = {
        each.layer
        for each in program.events(LayerCalled)
        if DRIVEN not in each.at.ambient and each.result and SYMBOLIC in each.result.types
    }
    inside_another |= {inner.layer for each in program.events(LayerCalled) for inner in each.inner}
    return [each for each in losses if each.compiled in trained or each.compiled not in inside_another]


def last_step(loss: LossApplied, *kinds: Scale) -> Scaled | None:
    """The operation that gives the prediction its scale, if that is one of `kinds`."""
    return scale_reaching(loss.prediction, loss.call, *kinds)


def width_of(value: Value) -> int | None:
    """The size of the last axis, where a layer is known to set it."""
    shape = value.shape
    return shape.sizes[-1] if shape and shape.axes and shape.rank != 1 else None


def units_of(loss: LossApplied) -> int | None:
    """How many scores the loss gets for one example, or one position in it."""
    return width_of(loss.prediction) if loss.classes_last else None


def scores_a_batch(loss: LossApplied) -> bool:
    """As opposed to one example, whose one-hot label is a vector too."""
    scores, labels, width = loss.prediction.shape, loss.target.shape if loss.target else None, units_of(loss)
    if scores is None or scores.rank == 1:
        return False
    return bool(loss.compiled) or not (labels and width and labels.sizes[-1:] == (width,))


class Labels(NamedTuple):
    """How a target was encoded, by the call `at`."""

    one_hot: bool
    classes: int | None
    at: Call


def labels_in(target: Value) -> Labels | None:
    """Follows a target back to its encoding, through whatever leaves each label as it is."""
    value, all_rows = target, True
    while (call := value.origin) and isinstance(value, Data):
        if call.op == ops.ONE_HOT or call.op == ops.DUMMIES:
            return Labels(True, _count(call["num_classes"]), call)
        if call.op == ops.CLASS_NUMBERS:
            return Labels(False, _count(call["classes"]) if all_rows else None, call)
        if call.op == ops.TRANSFORM and (kind := _ENCODERS.get(next(iter(call.first.types), ""))) is not None:
            return Labels(kind, None, call)
        if call.op == ops.ARGMAX:
            return Labels(False, None, call)
        if call.name in _DRAWS and value.shape and value.shape.rank == 1:
            bounds = [_count(each) for each in call.args[call.is_method :]]
            high = bounds[1] if bounds[:1] == [0] and len(bounds) > 1 else None
            return Labels(False, high if all_rows else None, call)
        if call.op == ops.GETITEM:
            if call.args[0].origin and call.args[0].op == ops.EYE:
                return Labels(True, _count(call.args[0].origin.first), call)
            if isinstance(call.args[1], (Tuple, Const)):
                return None
            all_rows = False
        elif call.op not in _SAME_LABELS and not (isinstance(value, Attribute) and value.name == "values"):
            break
        value = call.first
    if target.shape and target.shape.rank == 1 and not target.shape.guessed and target.origin:
        return Labels(False, None, target.origin)
    return None


def _count(value: Value | None) -> int | None:
    number = constant(value)
    return number if isinstance(number, int) else None


def standardiser_of(target: Value) -> Call | None:
    """The step that gave every column of a target a mean of 0."""
    made = unwrapped(target, _SAME_LABELS | {ops.RESHAPE}).origin
    if (
        made is None
        or made.op != ops.TRANSFORM
        or "sklearn.preprocessing.StandardScaler" not in made.first.types
    ):
        return None
    options = made.first.arguments
    return made if not options or options.const("with_mean", True) is True else None
