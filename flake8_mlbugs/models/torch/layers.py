"""PyTorch's layers and their functional forms.

Calling a layer is the neutral operation of its row, with the constructor's arguments as keywords and the
layer as `call.layer`. So one refiner serves `nn.Softmax(dim=1)(x)`, `F.softmax(x, 1)` and `x.softmax(1)`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call, signature
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.torch.modules import APPLY, MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def as_operation(vm: Interpreter, call: Call, op: Op, inputs: str) -> Call:
    """Turn the call of a layer into its operation."""
    layer, *args = call.args
    if made := layer.arguments:
        keywords = call.keywords = {**call.keywords, **made.keywords}
        if made.args:
            keywords.update(zip(_parameter_names(vm, layer.types), made.args, strict=False))
        if made.open_keywords or made.rest:
            call.open_keywords = True
    call.args, call.op, call.signature = args, op, signature(inputs)
    call.name = next(name for name in layer.types if name in vm.models.classes)
    return call


def _parameter_names(vm: Interpreter, types: tuple[str, ...]) -> list[str]:
    parameters = vm.models.constructor_signature(types).values()
    return list(dict.fromkeys(names[0] for place, names in parameters if place is not None))


def layer(op: Op, classes: str, params: str = "", *, inputs: str = "input", role: str = "") -> None:
    """Declare `torch.nn` layers; `params` are the constructor's and `inputs` those of `forward`."""
    names = [f"torch.nn.{name}" for name in registry.split(classes)]
    registry.declare_class(names, bases=[MODULE, role], params=params)

    @registry.method(names, APPLY)
    def apply(vm: Interpreter, call: Call) -> Value:
        return vm.derive(as_operation(vm, call, op, inputs), (roles.TENSOR,))


def functional(op: Op, names: str, params: str) -> None:
    functions = [f"torch.nn.functional.{name}" for name in registry.split(names)]
    registry.operation(op, functions=functions, params=params, gives=roles.TENSOR)


layer(ops.LINEAR, "Linear", "in_features out_features bias")
layer(ops.LINEAR, "LazyLinear", "out_features bias")
layer(ops.CONV, "Conv{1,2,3}d", "in_channels out_channels kernel_size stride padding dilation groups bias")
layer(
    ops.CONV_TRANSPOSE,
    "ConvTranspose{1,2,3}d",
    "in_channels out_channels kernel_size stride padding output_padding groups bias dilation",
)
layer(ops.CONV, "LazyConv{1,2,3}d", "out_channels kernel_size stride padding dilation groups bias")
layer(ops.EMBEDDING, "Embedding", "num_embeddings embedding_dim")
layer(ops.POOL, "MaxPool{1,2,3}d", "kernel_size stride padding dilation return_indices ceil_mode")
layer(ops.POOL, "AvgPool{1,2,3}d", "kernel_size stride padding ceil_mode")
layer(ops.PIXEL_SHUFFLE, "PixelShuffle", "upscale_factor")
layer(ops.PAD, "{Reflection,Replication,Zero,Constant}Pad{1,2,3}d", "padding")
layer(ops.ADAPTIVE_POOL, "Adaptive{Avg,Max}Pool{1,2,3}d", "output_size")
layer(ops.INTERPOLATE, "Upsample", "size scale_factor mode")
layer(ops.INTERPOLATE, "Upsampling{Nearest,Bilinear}2d", "size scale_factor")
layer(ops.FLATTEN, "Flatten", "start_dim end_dim")
layer(ops.UNFLATTEN, "Unflatten", "dim unflattened_size")
layer(ops.IDENTITY, "Identity")
layer(ops.DROPOUT, "Dropout{,1d,2d,3d} AlphaDropout", "p inplace", role=roles.DROPOUT)
layer(
    ops.BATCH_NORM,
    "BatchNorm{1,2,3}d SyncBatchNorm",
    "num_features eps momentum affine track_running_stats",
    role=roles.BATCH_NORM,
)
layer(ops.LAYER_NORM, "LayerNorm RMSNorm", "normalized_shape")
layer(ops.LAYER_NORM, "GroupNorm", "num_groups num_channels")
layer(
    ops.LAYER_NORM,
    "InstanceNorm{1,2,3}d",
    "num_features eps momentum affine track_running_stats",
    role=roles.INSTANCE_NORM,
)
layer(ops.SOFTMAX, "Softmax", "dim")
layer(ops.LOG_SOFTMAX, "LogSoftmax", "dim")
layer(ops.SIGMOID, "Sigmoid")
layer(ops.LOG_SIGMOID, "LogSigmoid")
layer(ops.RELU, "ReLU ReLU6", "inplace")
layer(ops.TANH, "Tanh")
layer(ops.ACTIVATION, "GELU SiLU ELU SELU CELU LeakyReLU PReLU Softplus Mish Hardswish Hardtanh Hardsigmoid")

functional(ops.LINEAR, "linear", "input weight bias")
functional(ops.CONV, "conv{1,2,3}d", "input weight bias stride padding dilation groups")
functional(
    ops.CONV_TRANSPOSE,
    "conv_transpose{1,2,3}d",
    "input weight bias stride padding output_padding groups dilation",
)
functional(ops.EMBEDDING, "embedding", "input weight")
functional(ops.PIXEL_SHUFFLE, "pixel_shuffle", "input upscale_factor")
functional(
    ops.SCALED_DOT_PRODUCT_ATTENTION, "scaled_dot_product_attention", "query key value attn_mask dropout_p"
)
functional(ops.COSINE_SIMILARITY, "cosine_similarity", "x1 x2 dim")
functional(ops.POOL, "max_pool{1,2,3}d", "input kernel_size stride padding dilation ceil_mode return_indices")
functional(ops.POOL, "avg_pool{1,2,3}d", "input kernel_size stride padding ceil_mode")
functional(ops.ADAPTIVE_POOL, "adaptive_{avg,max}_pool{1,2,3}d", "input output_size")
functional(ops.INTERPOLATE, "interpolate", "input size scale_factor mode")
functional(ops.DROPOUT, "dropout{,1d,2d,3d}", "input p training inplace")
functional(ops.LAYER_NORM, "layer_norm rms_norm", "input normalized_shape")
functional(ops.NORMALIZE, "normalize", "input p dim")
