"""PyTorch's layers and their functional forms.

Calling a layer is the neutral operation of its row, with the constructor's arguments as keywords and the
layer as `call.layer`. So one refiner serves `nn.Softmax(dim=1)(x)`, `F.softmax(x, 1)` and `x.softmax(1)`.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call, signature
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import roles
from flake8_mlbugs.models.torch.modules import APPLY, MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def as_operation(call: Call, op: str, inputs: str) -> Call:
    """Turn the call of a layer into its operation."""
    layer, *args = call.args
    if made := layer.arguments:
        keywords = call.keywords = {**call.keywords, **made.keywords}
        if made.args:
            keywords.update(zip(_parameter_names(layer.types), made.args, strict=False))
        if made.open_keywords or made.rest:
            call.open_keywords = True
    call.args, call.op, call.signature = args, op, signature(inputs)
    call.name = _library_class(layer.types)
    return call


@cache
def _library_class(types: tuple[str, ...]) -> str:
    return next(name for name in types if name in registry.CLASSES)


@cache
def _parameter_names(types: tuple[str, ...]) -> list[str]:
    parameters = registry.constructor_signature(types).values()
    return list(dict.fromkeys(names[0] for place, names in parameters if place is not None))


def layer(op: str, classes: str, params: str = "", *, inputs: str = "input", role: str = "") -> None:
    """Declare `torch.nn` layers; `params` are the constructor's and `inputs` those of `forward`."""
    names = [f"torch.nn.{name}" for name in registry.split(classes)]
    registry.declare_class(names, bases=[MODULE, role], params=params)

    @registry.method(names, APPLY)
    def apply(vm: Interpreter, call: Call) -> Value:
        return vm.derive(as_operation(call, op, inputs), (roles.TENSOR,))


def functional(op: str, names: str, params: str) -> None:
    functions = [f"torch.nn.functional.{name}" for name in registry.split(names)]
    registry.operation(op, functions=functions, params=params, gives=roles.TENSOR)


layer("linear", "Linear", "in_features out_features bias")
layer("linear", "LazyLinear", "out_features bias")
layer("conv", "Conv{1,2,3}d", "in_channels out_channels kernel_size stride padding dilation groups bias")
layer(
    "conv_transpose",
    "ConvTranspose{1,2,3}d",
    "in_channels out_channels kernel_size stride padding output_padding groups bias dilation",
)
layer("conv", "LazyConv{1,2,3}d", "out_channels kernel_size stride padding dilation groups bias")
layer("embedding", "Embedding", "num_embeddings embedding_dim")
layer("pool", "MaxPool{1,2,3}d", "kernel_size stride padding dilation return_indices ceil_mode")
layer("pool", "AvgPool{1,2,3}d", "kernel_size stride padding ceil_mode")
layer("pixel_shuffle", "PixelShuffle", "upscale_factor")
layer("pad", "{Reflection,Replication,Zero,Constant}Pad{1,2,3}d", "padding")
layer("adaptive_pool", "Adaptive{Avg,Max}Pool{1,2,3}d", "output_size")
layer("interpolate", "Upsample", "size scale_factor mode")
layer("interpolate", "Upsampling{Nearest,Bilinear}2d", "size scale_factor")
layer("flatten", "Flatten", "start_dim end_dim")
layer("unflatten", "Unflatten", "dim unflattened_size")
layer("identity", "Identity")
layer("dropout", "Dropout{,1d,2d,3d} AlphaDropout", "p inplace", role=roles.DROPOUT)
layer(
    "batch_norm",
    "BatchNorm{1,2,3}d SyncBatchNorm",
    "num_features eps momentum affine track_running_stats",
    role=roles.BATCH_NORM,
)
layer("layer_norm", "LayerNorm RMSNorm", "normalized_shape")
layer("layer_norm", "GroupNorm", "num_groups num_channels")
layer("layer_norm", "InstanceNorm{1,2,3}d", "num_features eps momentum affine")
layer("softmax", "Softmax", "dim")
layer("log_softmax", "LogSoftmax", "dim")
layer("sigmoid", "Sigmoid")
layer("log_sigmoid", "LogSigmoid")
layer("relu", "ReLU ReLU6", "inplace")
layer("tanh", "Tanh")
layer("activation", "GELU SiLU ELU SELU CELU LeakyReLU PReLU Softplus Mish Hardswish Hardtanh Hardsigmoid")

functional("linear", "linear", "input weight bias")
functional("conv", "conv{1,2,3}d", "input weight bias stride padding dilation groups")
functional(
    "conv_transpose",
    "conv_transpose{1,2,3}d",
    "input weight bias stride padding output_padding groups dilation",
)
functional("embedding", "embedding", "input weight")
functional("pixel_shuffle", "pixel_shuffle", "input upscale_factor")
functional(
    "scaled_dot_product_attention", "scaled_dot_product_attention", "query key value attn_mask dropout_p"
)
functional("cosine_similarity", "cosine_similarity", "x1 x2 dim")
functional("pool", "max_pool{1,2,3}d", "input kernel_size stride padding dilation ceil_mode return_indices")
functional("pool", "avg_pool{1,2,3}d", "input kernel_size stride padding ceil_mode")
functional("adaptive_pool", "adaptive_{avg,max}_pool{1,2,3}d", "input output_size")
functional("interpolate", "interpolate", "input size scale_factor mode")
functional("dropout", "dropout{,1d,2d,3d}", "input p training inplace")
functional("layer_norm", "layer_norm", "input normalized_shape")
functional("normalize", "normalize", "input p dim")
