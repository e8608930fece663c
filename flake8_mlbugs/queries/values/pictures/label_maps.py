"""Maps of class indices whose values a step has changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import second_operand, unwrapped
from flake8_mlbugs.core.values.kinds import Const, Value, constant, library_name
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import LossApplied, LossComputed, Targets
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.pictures import effects as does
from flake8_mlbugs.queries.values.pictures.facts import Element, Order, Picture, Step
from flake8_mlbugs.queries.values.pictures.steps import OF_LAYERS, ROWS, steps_of
from flake8_mlbugs.queries.values.pictures.trace import histories, lineage
from flake8_mlbugs.queries.values.users import applied_to

LABEL_MAP_NAMES = frozenset(
    {"mask", "masks", "msk", "seg", "segmentation", "segmap", "label", "labels", "lbl", "gt", "trimap"}
    | {"annotation", "anno", "target", "targets"}
)
_RECODING = frozenset({ops.SETITEM})
_CASTS = (ops.CAST, ops.TENSOR, ops.TO, Op("numpy.int64"), Op("numpy.int32"), Op(".type"))
_BLENDING = (*OF_LAYERS, *(Op(name) for name, row in ROWS.items() if "interpolation" in row.params))


class SpoiltLabels(NamedTuple):
    step: Step
    used_at: Site
    use: str
    """What shows that the values are class indices."""
    picture: Picture

    @property
    def is_interpolated(self) -> bool:
        return does.recoloured not in self.step.row.effects


def spoilt_labels(program: Program) -> Iterator[SpoiltLabels]:
    calls = [each for each in program.calls(*_BLENDING) if each.result and steps_of(each.result)]
    if not calls:
        return
    for at, use, value in _uses_as_indices(program):
        for picture in histories(program, value, at):
            if picture.blended:
                yield SpoiltLabels(picture.blended, at, use, picture)
    for call in calls:
        found = histories(program, call.result) if call.result else []
        for picture in found if all(each.classes for each in found) else ():
            if picture.blended and picture.classes and not _has_two_classes(picture.classes):
                yield SpoiltLabels(picture.blended, picture.classes, "these are class indices", picture)
    for call in program.calls(*_CASTS):
        if call.result and _makes_whole_numbers(call.result):
            for picture in histories(program, call.result):
                if picture.blended and _is_a_target(call, picture):
                    yield SpoiltLabels(
                        picture.blended, call, "its values are taken for whole numbers", picture
                    )


def _uses_as_indices(program: Program) -> Iterator[tuple[Site, str, Value]]:
    for loss in program.events(LossComputed):
        if loss.at.op in (ops.CROSS_ENTROPY, ops.NLL_LOSS) and loss.target:
            if all(each.element is Element.WHOLE for each in histories(program, loss.target) if each.blended):
                yield loss.at, f"{loss.label} takes its values for class indices", loss.target
    for applied in program.events(LossApplied):
        if applied.targets is Targets.SPARSE and applied.target:
            yield applied.at, f"{applied.label} takes its values for class indices", applied.target
    for call in program.calls(ops.ONE_HOT):
        if constant(call["num_classes"]) != 2:
            yield call, "its values are one-hot encoded", call.first
    for eye in program.calls(ops.EYE):
        for call in applied_to(program, eye.result, ops.GETITEM):
            yield call, "its values are one-hot encoded", call.args[1]
    classes: dict[Value, set[object]] = {}
    for call in program.calls(ops.EQ):
        other = second_operand(call)
        if isinstance(other, Const) and other.value not in (0, 255) and isinstance(other.value, int | float):
            # A map that is recoded class by class is a new value after each.
            classes.setdefault(unwrapped(call.first, _RECODING), set()).add(other.value)
        is_for_each = other.op in (ops.COUNTER, ops.ELEMENT) and call.loops
        if is_for_each or len(classes.get(unwrapped(call.first, _RECODING), ())) > 1:
            yield call, "its values are compared with each class", call.first


def _has_two_classes(picked: Call) -> bool:
    """Between 0 and 1 lies no other class."""
    shape, axis = picked.first.shape, picked.const("dim")
    if picked.op != ops.ARGMAX or shape is None or not isinstance(axis, int) or (shape.open and axis >= 0):
        return False
    return -len(shape.axes) <= axis < len(shape.axes) and shape.axes[axis].size == 2


def _makes_whole_numbers(value: Value) -> bool:
    steps = steps_of(value)
    return bool(steps) and all(
        does.cast(Picture(value), each).element is Element.WHOLE for each in steps or ()
    )


def _is_a_target(cast: Call, picture: Picture) -> bool:
    """PyTorch's data sets make `long` tensors of class indices, and of no other picture."""
    assert cast.result
    is_long = "long" in cast.name.lower() or any(
        str(constant(each, library_name(each))).endswith(("long", "int64", "LongTensor"))
        for each in cast.inputs
    )
    in_a_sample = any(each.function.name == "__getitem__" for each in cast.invocations)
    is_a_picture = picture.read or (picture.blended and picture.blended.at.op != ops.INTERPOLATE)
    if is_long and in_a_sample and is_a_picture and picture.order not in (Order.RGB, Order.BGR):
        return True
    is_array = picture.read or roles.TENSOR in cast.result.types or roles.TF_TENSOR in cast.result.types
    return bool(is_array) and any(hints.named(each, LABEL_MAP_NAMES) for each in lineage(cast.result))
