"""The spellings of Keras and TensorFlow, and their functions that are neutral operations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import alias, function, operation
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Value, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.keras_models import SYMBOLIC
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import NDARRAY, TF_TENSOR
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.models.shapes.extents import axis_from

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

registry.SHIPPED.transparent.update(["keras", "tensorflow"])
registry.declare_class(SYMBOLIC, bases=TF_TENSOR)

alias("tensorflow.compat.{v1,v2} tensorflow.python", "tensorflow")
alias("tensorflow.keras tf_keras keras_core keras.api", "keras")
for _module in ("losses", "metrics", "optimizers"):
    alias(f"tensorflow.{_module}", f"keras.{_module}")
alias("tensorflow.layers", "tensorflow.compat.v1.layers")
alias("keras.objectives", "keras.losses")
alias("keras.utils.np_utils", "keras.utils")
alias(
    "keras.layers.{core,convolutional,pooling,normalization,recurrent,embeddings,advanced_activations,merge,"
    "wrappers,noise,experimental,preprocessing}",
    "keras.layers",
)
alias("keras.Layer", "keras.layers.Layer")
alias("keras.layers.Input", "keras.Input")
alias("keras.models.Model", "keras.Model")
alias("keras.models.Sequential", "keras.Sequential")
alias("keras.saving.load_model", "keras.models.load_model")
alias("keras.Variable", "tensorflow.Variable")

_X = "input|x|x1|logits"
_AXIS = "dim|axis"


def _declare(op: Op, names: str, params: str = _X) -> None:
    operation(op, functions=names, params=params, gives=TF_TENSOR)


# `keras.backend` is Keras 2's name for most of `keras.ops`.
for _op in (
    ops.EXP,
    ops.LOG,
    ops.SQRT,
    ops.ABS,
    ops.SQUARE,
    ops.SIGN,
    ops.ROUND,
    ops.SIGMOID,
    ops.TANH,
    ops.RELU,
):
    _declare(_op, f"keras.ops.{_op} keras.backend.{_op}")
for _op in (ops.SUM, ops.MEAN, ops.PROD, ops.MAX, ops.MIN, ops.STD, ops.VAR, ops.ARGMAX, ops.ARGMIN):
    _declare(_op, f"keras.ops.{_op} keras.backend.{_op}", f"{_X} {_AXIS} keepdim|keepdims")
for _op, _name in ((ops.ADD, "add"), (ops.SUB, "subtract"), (ops.MUL, "multiply"), (ops.DIV, "divide")):
    _declare(_op, f"keras.ops.{_name} tensorflow.math.{_name}", f"{_X} other|x2|y")
_declare(ops.MATMUL, "keras.ops.matmul tensorflow.linalg.matmul", f"{_X}|a other|x2|b")
_declare(ops.EQ, "keras.{ops,backend}.equal", f"{_X} other|x2|y")
_declare(ops.CLAMP, "keras.{ops,backend}.clip", f"{_X} min|x_min max|x_max")
_declare(ops.CAST, "keras.{ops,backend}.cast", f"{_X} dtype")
_declare(ops.RESHAPE, "keras.{ops,backend}.reshape", f"{_X} shape|newshape")
_declare(ops.SQUEEZE, "keras.{ops,backend}.squeeze", f"{_X} {_AXIS}")
_declare(ops.UNSQUEEZE, "keras.{ops,backend}.expand_dims", f"{_X} {_AXIS}")
_declare(ops.TRANSPOSE, "keras.ops.transpose", f"{_X} dim0|axes")
_declare(ops.CAT, "keras.ops.concatenate", f"tensors|xs {_AXIS}")
_declare(ops.STACK, "keras.{ops,backend}.stack", f"tensors|x {_AXIS}")
_declare(ops.NEW, "keras.ops.{zeros,ones}", "size|shape")
_declare(ops.NEW_LIKE, "keras.{ops,backend}.{zeros,ones}_like")
_declare(ops.TENSOR, "keras.ops.{array,convert_to_tensor}", "data|x")
_declare(ops.DETACH, "keras.{ops,backend}.stop_gradient", "input|variable|variables")
_declare(ops.ONE_HOT, "keras.{ops,backend}.one_hot", f"{_X}|indices num_classes")
_declare(ops.SOFTMAX, "keras.{ops,backend,activations}.softmax tensorflow.math.softmax", f"{_X} {_AXIS}")
_declare(ops.LOG_SOFTMAX, "keras.{ops,activations}.log_softmax tensorflow.math.log_softmax", f"{_X} {_AXIS}")
_declare(ops.LOG_SIGMOID, "keras.{ops,activations}.log_sigmoid")
for _op in (ops.SIGMOID, ops.TANH, ops.RELU):
    _declare(_op, f"keras.activations.{_op}")
_declare(ops.IDENTITY, "keras.activations.linear")
_declare(ops.ACTIVATION, "keras.{ops,activations}.{gelu,silu,swish,elu,selu,leaky_relu,softplus}")
operation(ops.NUMPY, functions="keras.ops.convert_to_numpy", params=_X, gives=NDARRAY)
_declare(
    ops.TENSORFLOW_RANDOM,
    "tensorflow.random.{shuffle,categorical,gamma} keras.random.shuffle "
    "tensorflow.image.random_{flip_left_right,flip_up_down,brightness,contrast,saturation,hue,crop} "
    "tensorflow.image.random_jpeg_quality tensorflow.image.sample_distorted_bounding_box",
    "",
)


@function(
    "tensorflow.random.{uniform,normal,truncated_normal} keras.random.{uniform,normal,randint}",
    params="shape",
    op=ops.TENSORFLOW_RANDOM,
)
def _draw(vm: Interpreter, call: Call) -> Value:
    result, sizes = vm.derive(call, (TF_TENSOR,)), exact_items(call["shape"])
    if sizes is not None:
        result.shape = Shape([axis_from(each, call) for each in sizes], False, call)
    return result


@function("tensorflow.{,math.}{argmax,argmin}", params="input axis|dimension", first=True)
def _along_the_first_axis(vm: Interpreter, call: Call) -> None:
    """Where NumPy flattens, TensorFlow takes axis 0."""
    if call["axis"] is None:
        call.keywords = {**call.keywords, "axis": Const(0)}
