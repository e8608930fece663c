"""What steps do to the facts of a picture."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import UNKNOWN
from flake8_mlbugs.core.values.graph import second_operand
from flake8_mlbugs.core.values.kinds import Const, External, Tuple, Value, constant, library_name
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.queries.values.pictures.facts import (
    Effect,
    Element,
    Form,
    Order,
    Picture,
    Step,
    number,
    numbers,
)

_ELEMENTS = {
    **dict.fromkeys(("uint8", "ubyte", "byte"), Element.BYTE),
    **dict.fromkeys(("int", "int16", "int32", "int64", "int_", "long", "uint16"), Element.WHOLE),
    **dict.fromkeys(("float", "float16", "float32", "float64", "double", "half", "bfloat16"), Element.FLOAT),
}
_BLENDING = frozenset(
    {"linear", "bilinear", "trilinear", "cubic", "bicubic", "area", "lanczos", "antialias", "box", "hamming"}
)
_SMALL = 10
"""A greater factor or offset takes scaled pixels out of their small range."""
_DIVISORS = (255, 127.5)
_DIVISORS_OF_PICTURES = (256, 128)
"""Much else is divided by these too."""


def forget(picture: Picture) -> Picture:
    """The values are no longer known to be those of `source`."""
    return Picture(picture.source, guards=picture.guards)


def element_named(dtype: Value | None) -> Element | None:
    name = constant(dtype) if isinstance(dtype, Const) else dtype.name if isinstance(dtype, External) else ""
    last = str(name).rpartition(".")[2]
    return _ELEMENTS.get(last.removesuffix("Tensor").lower())


def as_form(form: Form) -> Effect:
    return lambda picture, _: picture._replace(form=form)


def as_element(element: Element | None) -> Effect:
    return lambda picture, _: picture._replace(element=element)


def in_order(order: Order | None) -> Effect:
    return lambda picture, _: picture._replace(order=order)


def cast(picture: Picture, step: Step) -> Picture:
    """By the call's own name, as in `x.long()` and `np.uint8(x)`, else by its `dtype`."""
    dtype = step.option("dtype")
    if own := element_named(Const(step.options.name)):
        return picture._replace(element=own)
    if dtype is None and step.at.op != ops.CAST:
        return picture
    if step.at.op == ops.TO and not element_named(dtype):
        return picture if "dtype" not in step.at.keywords else picture._replace(element=None)
    element = element_named(dtype)
    return picture._replace(element=element, blended=picture.blended if element else None)


def scaled(picture: Picture, step: Step) -> Picture:
    return picture._replace(element=Element.FLOAT, scalings=(*picture.scalings, step))


def unscaled(picture: Picture, _: Step) -> Picture:
    """The range is no longer known to be small."""
    return picture._replace(scalings=())


def scaled_if_bytes(picture: Picture, step: Step) -> Picture:
    """As `ToTensor` and `img_as_float` do."""
    if picture.element is Element.BYTE or picture.form in (Form.PILLOW, Form.PALETTE):
        return scaled(picture, step)
    return picture._replace(element=Element.FLOAT) if picture.element is not Element.WHOLE else picture


def converted(picture: Picture, step: Step) -> Picture:
    """To another element type, with the range that is usual for that."""
    element = element_named(step.option("dtype"))
    if picture.form is Form.MASK:
        return picture._replace(element=element)
    if element is Element.FLOAT:
        return scaled_if_bytes(picture, step)
    return picture._replace(element=element, scalings=())


def to_dtype(picture: Picture, step: Step) -> Picture:
    scale = step.const("scale", False)
    return cast(picture, step) if scale is False else converted(picture, step) if scale else forget(picture)


def multiplied(picture: Picture, step: Step, factor: float | None) -> Picture:
    divisors = (*_DIVISORS, *_DIVISORS_OF_PICTURES) if picture.read else _DIVISORS
    if factor and any(abs(factor * each - 1) < 1e-3 for each in divisors):
        return scaled(picture, step)
    element = Element.FLOAT if picture.element is Element.FLOAT else None
    if factor is not None and 0 < factor <= _SMALL:
        return picture._replace(element=element, classes=None)
    undone = picture.scalings[:-1] if factor == 255 else ()
    return picture._replace(
        element=element, scalings=undone, classes=picture.classes if picture.scalings else None
    )


def times(picture: Picture, step: Step) -> Picture:
    factor = number(second_operand(step.at)) or number(step.at.first)
    return multiplied(picture._replace(blended=picture.blended if factor else None), step, factor)


def divided(picture: Picture, step: Step) -> Picture:
    divisors = numbers(second_operand(step.at))
    result = multiplied(picture, step, 1 / divisors[0] if divisors and divisors[0] else None)
    return result._replace(element=Element.FLOAT, blended=picture.blended if divisors else None)


def shifted(picture: Picture, step: Step) -> Picture:
    offsets = numbers(second_operand(step.at))
    element = Element.FLOAT if picture.element is Element.FLOAT else None
    if offsets is None:
        return forget(picture)._replace(read=picture.read, order=picture.order, element=element)
    if step.at.op == ops.ADD and any(each > _SMALL for each in offsets):
        picture = unscaled(picture, step)
    if all(isinstance(each, int) for each in offsets) and len(offsets) == 1:
        return picture
    return picture._replace(element=Element.FLOAT)


def rescaled(picture: Picture, step: Step) -> Picture:
    return multiplied(picture, step, number(step.option("scale")))


def standardised(picture: Picture, step: Step) -> Picture:
    """A mean is taken off, and the rest divided by `std` in units of `max_pixel_value`."""
    is_by_keyword = step.options.name.startswith("albumentations")
    if step.const("normalization", "standard") != "standard":
        return unscaled(picture, step)
    spread = numbers(step.option("std") or Const(0.229 if is_by_keyword else None))
    unit = number(step.option("max_pixel_value") or Const(255 if is_by_keyword else 1))
    if not spread or not unit or spread[0] * unit < 0.05:
        return picture._replace(element=Element.FLOAT, scalings=())
    return scaled(picture, step) if spread[0] * unit > 30 else picture._replace(element=Element.FLOAT)


def to_float(picture: Picture, step: Step) -> Picture:
    top = step.const("max_value")
    return scaled_if_bytes(picture, step) if top is None else scaled(picture, step) if top == 255 else picture


def to_pillow(picture: Picture, step: Step) -> Picture:
    """Floats are multiplied by 255."""
    kept = picture.scalings if picture.element is Element.BYTE else ()
    return picture._replace(form=Form.PILLOW, element=Element.BYTE, scalings=kept)


def to_array(picture: Picture, _: Step) -> Picture:
    """With the same values."""
    return picture if picture.form is Form.MASK else picture._replace(form=Form.ARRAY)


def from_array(picture: Picture, step: Step) -> Picture:
    mode = step.const("mode")
    form = Form.PALETTE if mode in ("P", "1") else Form.PILLOW if picture.element is Element.BYTE else None
    return picture._replace(form=form)


def in_mode(picture: Picture, step: Step) -> Picture:
    """Pillow's `convert`."""
    mode = step.const("mode")
    if mode in ("P", "1"):
        return picture._replace(form=Form.PALETTE, order=None, element=None, blended=None)
    if mode not in ("L", "RGB", "RGBA"):
        return forget(picture)
    colours = Order.RGB if picture.order is Order.AS_STORED else picture.order
    return picture._replace(
        form=Form.PILLOW,
        element=Element.BYTE,
        order=Order.GREY if mode == "L" else colours,
        classes=picture.classes if mode == "L" else None,
    )


def in_colours(picture: Picture, step: Step) -> Picture:
    """OpenCV's `cvtColor`. A swap to BGR is made on purpose, so it leaves the order unknown."""
    code = step.option("code")
    name = library_name(code).removeprefix("cv2.COLOR_") if code else ""
    if name in ("BGR2RGB", "RGB2BGR", "BGRA2RGB"):
        return picture._replace(order=Order.RGB if picture.order is Order.BGR else None)
    return picture._replace(order=Order.GREY if name.endswith("2GRAY") else None)


def indexed(picture: Picture, step: Step) -> Picture:
    index = second_operand(step.at)
    parts = index.items if isinstance(index, Tuple) else (index,)
    is_row = len(parts) == 1 and index.op != ops.SLICE and not isinstance(index, Const) and not numbers(index)
    return picture if is_row or all(map(_keeps_the_order, parts)) else picture._replace(order=None)


def _keeps_the_order(part: Value) -> bool:
    if part.origin and part.op == ops.SLICE:
        return constant(part.origin.args[2], UNKNOWN) is None
    return constant(part, UNKNOWN) in (None, ...)


def interpolates(method: Value | None, by_default: bool) -> bool:
    """The libraries agree on 0 for the nearest neighbour, and spell the other methods alike."""
    if method is None or constant(method, UNKNOWN) is None:
        return by_default
    given = method.name.rpartition(".")[2] if isinstance(method, External) else constant(method)
    if isinstance(given, str):
        return not _BLENDING.isdisjoint(hints.spelled(given))
    return isinstance(given, int) and 1 <= given <= 5


def resampled(by_default: bool) -> Effect:
    """The row calls its method `interpolation`."""

    def effect(picture: Picture, step: Step) -> Picture:
        if picture.form in (Form.PALETTE, Form.MASK) or picture.blended or picture.is_binary:
            return picture
        return (
            picture._replace(blended=step)
            if interpolates(step.option("interpolation"), by_default)
            else picture
        )

    return effect


def recoloured(picture: Picture, step: Step) -> Picture:
    return picture if picture.form is Form.MASK else picture._replace(blended=picture.blended or step)


def warped(picture: Picture, step: Step) -> Picture:
    """scikit-image gives floats, in their usual range unless it is told to keep the one it got."""
    keeps = step.const("preserve_range", False)
    if step.const("interpolation") == 0 or keeps is UNKNOWN:
        return picture._replace(element=None)
    return picture._replace(element=Element.FLOAT) if keeps else scaled_if_bytes(picture, step)


def thresholded(picture: Picture, _: Step) -> Picture:
    order = Order.GREY if picture.order is Order.GREY else None
    return forget(picture)._replace(read=picture.read, order=order, is_binary=True)


def rounded(picture: Picture, _: Step) -> Picture:
    """That mends a mask of 0 and 1, which it may be unless it has the values of a file."""
    is_as_read = (picture.read or picture.classes) and not picture.scalings
    return picture if is_as_read else picture._replace(blended=None)
