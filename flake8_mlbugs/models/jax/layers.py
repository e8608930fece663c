"""The layers of Flax linen, Flax NNX and Equinox, as the neutral operations.

These modules have no mode and keep no gradients, so they take none of the roles of PyTorch's.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import DATACLASS
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call, signature
from flake8_mlbugs.core.values.kinds import Object, Value, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Use
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.models.jax.keys import use_keys
from flake8_mlbugs.models.shapes.layers import features
from flake8_mlbugs.models.shapes.transfer import sure_shape

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

LINEN, NNX, EQUINOX = "flax.linen.Module", "flax.nnx.Module", "equinox.Module"
_EQUINOX_LAYER = "<equinox-layer>"
_BASES = {"flax.linen": LINEN, "flax.nnx": NNX, "equinox.nn": _EQUINOX_LAYER}
_ACTIVATIONS = (
    "softmax log_softmax sigmoid log_sigmoid relu tanh gelu silu swish elu selu leaky_relu softplus"
)

registry.declare_class([LINEN, EQUINOX], bases=DATACLASS)
registry.declare_class(NNX)
registry.declare_class(_EQUINOX_LAYER, bases=EQUINOX)
registry.declare_family("flax.linen", LINEN)
registry.declare_family("equinox.nn", _EQUINOX_LAYER)
registry.alias("flax.experimental.nnx", "flax.nnx")
for _name in _ACTIVATIONS.split():
    registry.alias(f"flax.{{linen,nnx,linen.activation}}.{_name}", f"jax.nn.{_name}")


def _convolved(call: Call) -> Shape:
    """Flax puts the channels last. The spatial sizes are left unknown."""
    given, channels = sure_shape(call.first), features(call, "out_channels")
    if not given or not given.rank or given.rank < 3:
        return Shape([channels], True, call)
    kernel = exact_items(call["kernel_size"])
    batched = kernel is not None and given.rank == len(kernel) + 2
    return given.having([given.axes[0] if batched else None, *[None] * (given.rank - 2), channels], call)


def layer(op: Op, classes: str, params: str = "", *, channels_last: bool = False) -> None:
    """Declare layers. A parameter written "features|out_features" reaches the operation by its last name."""
    names = registry.split(classes)
    for name in names:
        registry.declare_class(name, bases=_BASES[name.rpartition(".")[0]], params=params)
    settings = [each.rpartition("|")[2] for each in params.split()]

    @method(names, "__call__", op=op)
    def apply(vm: Interpreter, call: Call) -> Value | None:
        module, *args = call.args
        if not isinstance(module, Object) or not module.arguments or module.cls:
            return None
        use_keys(vm, call, call.keywords.get("key"), Use.DRAW)
        given = {name: value for name in settings if (value := module.arguments[name])}
        call.keywords = {**call.keywords, **given}
        call.args, call.signature, call.is_method = args, signature("input|inputs|x"), False
        call.name, call.layer = module.types[0], module
        result = vm.derive(call, (JAX_ARRAY,))
        if channels_last:
            result.shape = _convolved(call)
        return result


layer(ops.LINEAR, "flax.linen.Dense", "features|out_features")
layer(ops.LINEAR, "flax.nnx.Linear equinox.nn.Linear", "in_features out_features")
layer(ops.CONV, "flax.linen.Conv", "features|out_channels kernel_size", channels_last=True)
layer(
    ops.CONV,
    "flax.nnx.Conv",
    "in_features|in_channels out_features|out_channels kernel_size",
    channels_last=True,
)
layer(ops.CONV, "equinox.nn.Conv{1,2,3}d", "in_channels out_channels kernel_size stride padding dilation")
layer(ops.CONV_TRANSPOSE, "flax.linen.ConvTranspose", "features|out_channels kernel_size", channels_last=True)
layer(ops.EMBEDDING, "flax.{linen,nnx}.Embed", "num_embeddings features|embedding_dim")
layer(ops.DROPOUT, "flax.{linen,nnx}.Dropout equinox.nn.Dropout")
layer(
    ops.LAYER_NORM, "flax.{linen,nnx}.{LayerNorm,RMSNorm,GroupNorm,BatchNorm} equinox.nn.{LayerNorm,RMSNorm}"
)


@method(_EQUINOX_LAYER, "__init__")
def _initialise(vm: Interpreter, call: Call) -> None:
    use_keys(vm, call, call.keywords.get("key"), Use.DRAW)


registry.declare_class(
    "equinox.nn.MLP", params="in_size out_size width_size depth activation final_activation"
)


@method("equinox.nn.MLP", "__call__", params="self x")
def _perceptron(vm: Interpreter, call: Call) -> Value | None:
    module, inputs = call.args[0], call["x"]
    made = module.arguments
    if not made or not inputs or not (width := made["out_size"]):
        return None
    last = vm.new_call(call.node, ops.LINEAR, [inputs], {"out_features": width})
    last.name, last.layer, last.signature = "equinox.nn.MLP", module, signature("input")
    result, finish = vm.derive(last, (JAX_ARRAY,)), made["final_activation"]
    return vm.invoke(finish, [result], call) if finish else result


@method("flax.{linen,nnx}.Sequential equinox.nn.{Sequential,Lambda}", "__call__")
def _in_turn(vm: Interpreter, call: Call) -> Value | None:
    module, *args = call.args
    made = module.arguments
    if not made or len(args) != 1 or made.rest or not made.inputs:
        return None
    takes_list = made.name in ("flax.linen.Sequential", "equinox.nn.Sequential")
    layers = exact_items(made.inputs[0]) if takes_list else made.args
    if not layers:
        return None
    if made.name != "equinox.nn.Lambda":
        use_keys(vm, call, call.keywords.get("key"), Use.SPLIT)
    value = args[0]
    for each in layers:
        value = vm.invoke(each, [value], call)
    return value
