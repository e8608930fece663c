"""Where pictures come from."""

from __future__ import annotations

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Attribute, Const, Object, Value, constant, library_name
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.pictures.effects import element_named
from flake8_mlbugs.queries.values.pictures.facts import Element, Form, Order, Picture

OPENCV_READS = (Op("cv2.imread"), Op("cv2.imdecode"), ops.VIDEO_FRAME)
_OPENCV_FLAGS: dict[object, Order] = {
    **dict.fromkeys((1, "cv2.IMREAD_COLOR", "cv2.IMREAD_COLOR_BGR"), Order.BGR),
    **dict.fromkeys((0, "cv2.IMREAD_GRAYSCALE"), Order.GREY),
    "cv2.IMREAD_COLOR_RGB": Order.RGB,
}
"""The others keep the file's own depth and channels."""
_IN_MEMORY = frozenset(split("torchvision.datasets.{MNIST,FashionMNIST,KMNIST,CIFAR10,CIFAR100}"))
_BYTES = (Form.ARRAY, Element.BYTE, Order.AS_STORED)
READERS: dict[str, tuple[Form, Element, Order | None]] = {
    "PIL.Image.open": (Form.PILLOW, Element.BYTE, Order.AS_STORED),
    **dict.fromkeys(
        split("keras.{utils,preprocessing.image}.load_img"), (Form.PILLOW, Element.BYTE, Order.RGB)
    ),
    **dict.fromkeys(split("skimage.io.imread imageio.{,v2.,v3.}imread"), _BYTES),
    **dict.fromkeys(split("skimage.data.{astronaut,camera,chelsea,coffee,coins}"), _BYTES),
    **dict.fromkeys(
        split("torchvision.io.{,image.}{read_image,decode_image,decode_jpeg,decode_png}"), _BYTES
    ),
    **dict.fromkeys(split("tensorflow.{io,image}.decode_{jpeg,png,image}"), _BYTES),
    **dict.fromkeys(split("keras.datasets.{mnist,fashion_mnist,cifar10,cifar100}.load_data"), _BYTES),
    **dict.fromkeys(
        split("keras.utils.image_dataset_from_directory flow_from_directory flow_from_dataframe"),
        (Form.ARRAY, Element.FLOAT, Order.RGB),
    ),
}
_READING = frozenset(name.partition(".")[0] for name in READERS)


def may_hold_bytes(program: Program) -> bool:
    """Whether a picture is read, or `uint8` is asked for."""
    if not _READING.isdisjoint(program.libraries) or program.calls(
        *OPENCV_READS, Op("numpy.uint8"), Op(".byte")
    ):
        return True
    made = program.calls(
        ops.CAST, ops.TENSOR, ops.TO, ops.NEW, ops.RANDOM, Op(".type"), Op("numpy.random.randint")
    )
    return any(element_named(given) is Element.BYTE for each in made for given in each.inputs[1:])


def picture_read(value: Value) -> Picture | None:
    """The facts of a picture that comes straight from a file, a camera or a data set."""
    call = value.origin
    if call is None:
        return None
    if call.op in OPENCV_READS:
        flags = call["flags"] or Const(1)
        order = _OPENCV_FLAGS.get(constant(flags, library_name(flags)))
        return Picture(value, call, Form.ARRAY, Element.BYTE if order else None, order)
    if call.op == ops.IMAGE:
        dataset = call.first
        is_own = isinstance(dataset, Object) and (
            dataset.cls or (dataset.arguments and dataset.arguments["loader"])
        )
        return None if is_own else Picture(value, call, Form.PILLOW, Element.BYTE, Order.RGB)
    if isinstance(value, Attribute) and value.name == "data" and not _IN_MEMORY.isdisjoint(value.owner.types):
        return Picture(value, call, Form.ARRAY, Element.BYTE)
    if call.op == ops.LABEL_MAP:
        form = Form.PALETTE if "torchvision.datasets.VOCSegmentation" in call.first.types else Form.PILLOW
        return Picture(value, call, form, Element.BYTE, Order.GREY, classes=call)
    if call.name not in READERS or call.op in (ops.CLASS_NUMBERS, ops.ONE_HOT):
        return None
    form, element, order = READERS[call.name]
    if call.const("as_gray", False) is not False or call["dtype"]:
        return Picture(value, call, form)
    if (
        call.const("color_mode") == "grayscale"
        or call.const("grayscale") is True
        or call.const("channels") == 1
    ):
        order = Order.GREY
    return Picture(value, call, form, element, order)


def picture_made(value: Value) -> Picture:
    """What the making of any other value tells."""
    call = value.origin
    if call is None:
        return Picture(value)
    picks_classes = call.op == ops.ARGMAX and call["dim"] is not None
    if picks_classes or (call.op in (ops.UNPACK, ops.GETITEM) and _is_index_of_a_maximum(call)):
        return Picture(value, None, Form.ARRAY, Element.WHOLE, classes=call)
    if call.name == "numpy.isin" or (
        call.op == ops.WHERE and all(isinstance(each, Const) for each in call.args[1:])
    ):
        return Picture(value, is_binary=True)
    if call.op == ops.NEW or call.name in ("numpy.random.randint", "torch.randint", "integers"):
        return Picture(value, None, Form.ARRAY, element_named(call.keywords.get("dtype")))
    return Picture(value)


def _is_index_of_a_maximum(call: Call) -> bool:
    made = call.first.origin
    return bool(made and made.op == ops.MAX and made["dim"]) and constant(call.args[-1]) == 1
