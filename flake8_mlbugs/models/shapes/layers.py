"""PyTorch's feed-forward layers, and their functional forms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.attributes import placeholder
from flake8_mlbugs.core.run.registry import attribute
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Const,
    Data,
    Entity,
    Value,
    constant,
    exact_items,
    is_assigned,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size, cannot_match, sole_unknown, text_of
from flake8_mlbugs.models.shapes.elementwise import broadcast
from flake8_mlbugs.models.shapes.extents import axis_from, is_number, note_number, size_of
from flake8_mlbugs.models.shapes.transfer import (
    ClashError,
    infers,
    is_absent,
    label,
    place_of,
    shape_of,
    sure_shape,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Sizes = list["Size | None"]


def option(call: Call, name: str) -> Value | None:
    """An argument of the function or of the layer's constructor; unknown if the layer was changed since."""
    layer = call.layer
    if isinstance(layer, Entity) and layer.vars:
        if is_assigned(layer, name):
            return Data()
        weight = layer.vars.get("weight") if name.endswith(("features", "channels", "dim")) else None
        # A weight that is tied to another layer's keeps its size.
        if isinstance(weight, Data) and (not isinstance(weight, Attribute) or is_assigned(weight, "data")):
            return Data()
    return call[name]


def features(call: Call, name: str) -> Axis:
    """The axis of a layer's outputs."""
    given = option(call, name)
    return axis_from(given, call, Role.FEATURE) if given else Axis(None, Role.FEATURE, call)


def expect(call: Call, shape: Shape | None, place: int, wanted: Size | None, name: str) -> None:
    """Refuse an input whose axis at `place`, counted from the end, is not the layer's size."""
    if shape is None or wanted is None or len(shape.axes) < -place:
        return
    axis = shape.axes[place]
    if cannot_match(axis.size, wanted):
        # A layer's output has its width whatever the rank turns out to be.
        sure = place == -1 and isinstance(axis.at, Call) and axis.at.op.startswith("rnn")
        moved = any(each.size == wanted for each in shape.axes[1:]) and len(shape.axes) > 2
        advice = (
            f"move the axis of {text_of(wanted)} there with permute"
            if moved
            else f"the size that fits is {axis}"
        )
        raise ClashError(
            f"{label(call)} has {name}={text_of(wanted)} but is given {{}}; {advice}", shape, sure=sure
        )


def expect_option(call: Call, shape: Shape | None, place: int, name: str) -> None:
    if given := option(call, name):
        note_number(given)
        expect(call, shape, place, size_of(given), name)


def expect_rank(call: Call, shape: Shape | None, *ranks: int) -> None:
    if shape and (len(shape.axes) > max(ranks) or (not shape.open and len(shape.axes) not in ranks)):
        wanted = " or ".join(map(str, ranks))
        raise ClashError(
            f"{label(call)} takes {wanted} axes but is given {{}}; add or drop an axis first", shape
        )


@infers(ops.LINEAR)
def _linear(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    if call.layer:
        expect_option(call, shape, -1, "in_features")
        output = features(call, "out_features")
    elif (weight := sure_shape(call["weight"])) and weight.rank == 2:
        expect(call, shape, -1, weight.axes[1].size, "in_features")
        output = Axis(weight.axes[0].size, Role.FEATURE, call)
    else:
        return None
    if shape is None or shape.guessed or not shape.axes:
        return Shape([output], True, call)
    return shape.having([*shape.axes[:-1], output], call)


@attribute("torch.nn.{Linear,Embedding}", "weight")
def _weight(vm: Interpreter, call: Call) -> Value | None:
    """It stays the unknown attribute that it was, and gains a shape."""
    layer = call.args[0]
    if not isinstance(layer, Entity) or "weight" in layer.vars or not (made := layer.arguments):
        return None
    is_linear = "torch.nn.Linear" in layer.types
    names = ("out_features", "in_features") if is_linear else ("num_embeddings", "embedding_dim")
    weight = placeholder(vm, layer, "weight", call.node)
    sizes = [given for name in names if (given := made[name])]
    if len(sizes) == len(names):
        weight.shape = Shape([axis_from(each, made) for each in sizes], False, made)
    return weight


@infers(ops.EMBEDDING)
def _embedding(vm: Interpreter, call: Call) -> Shape | None:
    if not call.layer:
        return None
    shape, output = sure_shape(call.first), features(call, "embedding_dim")
    return shape.having([*shape.axes, output], call) if shape else Shape([output], True, call)


def _spatial(call: Call) -> int:
    """The 2 of `Conv2d` and `max_pool2d`."""
    return int(call.name[-2]) if call.name[-2:] in ("1d", "2d", "3d") else 0


def _each_axis(value: Value | None, count: int, default: Sizes) -> Sizes:
    if value is None or is_absent(value):
        return default
    if (items := exact_items(value)) is not None:
        sizes: Sizes = [None if is_absent(each) else size_of(each) for each in items]
        return sizes * count if len(sizes) == 1 else sizes if len(sizes) == count else [None] * count
    return [size_of(value) if is_number(value) else None] * count


def _image(call: Call, count: int) -> Shape:
    """The input, with at least its channels and spatial axes spelled out."""
    shape = sure_shape(call.first)
    expect_rank(call, shape, count + 1, count + 2)
    axes = shape.axes if shape else ()
    if len(axes) > count and shape:
        return Shape(axes, shape.open and len(axes) < count + 2, shape.at)
    return Shape([*[None] * (count + 1 - len(axes)), *axes], True, shape.at if shape else call)


def _slide(call: Call, shape: Shape, kernel: Sizes, strides: Sizes) -> list[Axis | Size | None]:
    """The spatial axes after a window has gone over them."""
    count = len(kernel)
    padding, axes = option(call, "padding"), shape.axes[-count:]
    if constant(padding) == "same":
        return list(axes)
    pads = _each_axis(None if constant(padding) == "valid" else padding, count, [0] * count)
    dilations = _each_axis(
        option(call, "dilation") if "avg" not in call.name.lower() else None, count, [1] * count
    )
    extras = _each_axis(option(call, "output_padding"), count, [0] * count)
    ceil = call.const("ceil_mode", False) if call.op == ops.POOL else False
    result: list[Axis | Size | None] = []
    for axis, k, stride, pad, dilation, extra in zip(
        axes, kernel, strides, pads, dilations, extras, strict=True
    ):
        if k is None or stride is None or pad is None or dilation is None or extra is None or stride == 0:
            result.append(None)
            continue
        span = dilation * (k - 1) + 1
        room = axis.size + 2 * pad - span
        size: Size | None
        if call.op == ops.CONV_TRANSPOSE:
            size = (axis.size - 1) * stride - 2 * pad + span + extra
        elif ceil is False:
            size = room // stride + 1
        elif (
            ceil is True
            and isinstance(room, int)
            and isinstance(stride, int)
            and isinstance(reach := axis.size + pad, int)
        ):
            size = -(-room // stride) + 1
            size -= (size - 1) * stride >= reach
        else:
            size = None
        if isinstance(size, int) and size <= 0 and call.op != ops.CONV_TRANSPOSE:
            raise ClashError(
                f"the window of {label(call)} is {text_of(span)} wide, more than {{}} has left; pad, or "
                "shrink the input less",
                shape,
            )
        result.append(axis if size == axis.size else None if isinstance(size, int) and size <= 0 else size)
    return result


@infers(ops.CONV, ops.CONV_TRANSPOSE)
def _conv(vm: Interpreter, call: Call) -> Shape | None:
    if not (count := _spatial(call)):
        return None
    shape = _image(call, count)
    if call.layer:
        expect_option(call, shape, -count - 1, "in_channels")
        channels = features(call, "out_channels")
        kernel = _each_axis(option(call, "kernel_size"), count, [None] * count)
        if len(call.args) > 1 or "output_size" in call.keywords:
            kernel = [None] * count
    elif (weight := sure_shape(call["weight"])) and weight.rank == count + 2:
        made, taken = (each.size for each in weight.axes[:2])
        groups = size_of(call["groups"] or Const(1))
        made, taken = (made, taken * groups) if call.op == ops.CONV else (taken * groups, made)
        expect(call, shape, -count - 1, taken, "in_channels")
        channels, kernel = Axis(made, Role.FEATURE, call), [each.size for each in weight.axes[2:]]
    else:
        channels, kernel = Axis(None, Role.FEATURE, call), [None] * count
    spatial = _slide(call, shape, kernel, _each_axis(option(call, "stride"), count, [1] * count))
    return shape.having([*shape.axes[: -count - 1], channels, *spatial], call)


@infers(ops.POOL, ops.ADAPTIVE_POOL)
def _pool(vm: Interpreter, call: Call) -> Shape | None:
    count = _spatial(call)
    gives_pair = call.const("return_indices", False) is not False or (
        call.op != ops.POOL and len(call.args) > 2
    )
    if not count or gives_pair or (call.op != ops.POOL and call.layer and _has_more_arguments(call)):
        return None
    if call.op == ops.POOL:
        shape = _image(call, count)
        kernel = _each_axis(option(call, "kernel_size"), count, [None] * count)
        spatial = _slide(call, shape, kernel, _each_axis(option(call, "stride"), count, kernel))
    else:
        # Adaptive average pooling to one entry accepts any rank.
        known = sure_shape(call.first)
        shape = known if known and len(known.axes) >= count else Shape([None] * count, True, call)
        spatial = list(_each_axis(option(call, "output_size"), count, [None] * count))
    return shape.having([*shape.axes[:-count], *spatial], call)


def _has_more_arguments(call: Call) -> bool:
    made = getattr(call.layer, "arguments", None)
    return made is not None and len(made.args) > 1


@infers(ops.INTERPOLATE)
def _interpolate(vm: Interpreter, call: Call) -> Shape | None:
    shape = sure_shape(call.first)
    if shape is None or shape.open or len(shape.axes) < 3:
        return None
    count, size, scale = len(shape.axes) - 2, option(call, "size"), option(call, "scale_factor")
    sizes = _each_axis(size, count, [None] * count)
    scales = exact_items(scale) or (scale,) * count
    if is_absent(size) and len(scales) == count:
        sizes = [
            _scaled(axis.size, constant(each)) for axis, each in zip(shape.axes[2:], scales, strict=True)
        ]
    return shape.having([*shape.axes[:2], *sizes], call)


def _scaled(size: Size, factor: object) -> Size | None:
    if not isinstance(factor, (int, float)) or not 0 < factor < 1000:
        return None
    return (
        size * int(factor) if factor == int(factor) else int(size * factor) if isinstance(size, int) else None
    )


@infers(ops.PIXEL_SHUFFLE)
def _pixel_shuffle(vm: Interpreter, call: Call) -> Shape | None:
    shape, given = shape_of(call.first), call["upscale_factor"]
    if not shape or len(shape.axes) < 3 or not given or (factor := size_of(given)) == 0:
        return None
    channels, height, width = (each.size for each in shape.axes[-3:])
    return shape.having(
        [*shape.axes[:-3], channels // (factor * factor), height * factor, width * factor], call
    )


@infers(ops.BATCH_NORM, ops.LAYER_NORM)
def _norm(vm: Interpreter, call: Call) -> Shape | None:
    shape, name, count = shape_of(call.first), label(call), _spatial(call)
    if name.startswith("BatchNorm") and count:
        expect_rank(call, shape, *((2, 3) if count == 1 else (count + 2,)))
        if count > 1 and (shape is None or shape.open or shape.guessed):
            tail = shape.axes if shape and not shape.guessed else ()
            shape = Shape([*[None] * (count + 2 - len(tail)), *tail], False, shape.at if shape else call)
    if shape is None:
        return None
    if normalised := option(call, "normalized_shape"):
        sizes = exact_items(normalised) or ((normalised,) if is_number(normalised) else ())
        for place, each in enumerate(sizes, -len(sizes)):
            expect(call, shape, place, size_of(each), "normalized_shape")
        may_be_several = len(sizes) > 1 or (not sizes and normalised.op in (None, ops.SHAPE))
        if not may_be_several and shape.axes and _is_anonymous(shape.axes[-1]):
            width = axis_from(sizes[0] if sizes else normalised, call, Role.FEATURE)
            return shape.having([*shape.axes[:-1], width], call)
    elif (
        shape.rank
        and shape.rank > 1
        and not name.startswith("Instance")
        and call.const("affine", True) is True
    ):
        expect_option(call, shape, 1 - shape.rank, "num_channels" if name == "GroupNorm" else "num_features")
    return shape


def _is_anonymous(axis: Axis) -> bool:
    """Whether nothing is known of it, and the program has not asked for its size."""
    return axis.extent is None and axis.role is None and sole_unknown(axis.size) is axis


@infers(ops.COSINE_SIMILARITY)
def _similarity(vm: Interpreter, call: Call) -> Shape | None:
    one, other = shape_of(call["x1"]), shape_of(call["x2"])
    if not one or not other:
        return None
    shape = broadcast(one, other, call)
    place = place_of(call, shape, call.const("dim", 1))
    return None if place is None else shape.spliced(place, (), call)
