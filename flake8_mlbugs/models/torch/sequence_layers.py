"""Recurrent, attention and transformer layers. Each tensor that one gives is an operation of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Entity, Object, Tuple, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.torch.layers import as_operation, layer
from flake8_mlbugs.models.torch.modules import APPLY, MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_RECURRENT = "torch.nn.{RNN,GRU,LSTM}"
_CELLS = "torch.nn.{RNN,GRU,LSTM}Cell"
_ATTENTION = "torch.nn.MultiheadAttention"
_BLOCK = "dim_feedforward dropout activation layer_norm_eps batch_first"
_OPTIONS = "bias batch_first dropout bidirectional"
_TRANSFORMER_DROPOUT = 0.1

registry.declare_class(
    "torch.nn.RNN", bases=MODULE, params=f"input_size hidden_size num_layers nonlinearity {_OPTIONS}"
)
registry.declare_class("torch.nn.GRU", bases=MODULE, params=f"input_size hidden_size num_layers {_OPTIONS}")
registry.declare_class(
    "torch.nn.LSTM", bases=MODULE, params=f"input_size hidden_size num_layers {_OPTIONS} proj_size"
)
registry.declare_class(_CELLS, bases=MODULE, params="input_size hidden_size bias")
registry.declare_class(
    _ATTENTION,
    bases=MODULE,
    params="embed_dim num_heads dropout bias add_bias_kv add_zero_attn kdim vdim batch_first",
)
registry.alias("torch.nn.transformer", "torch.nn")

layer(ops.TRANSFORMER, "TransformerEncoderLayer", f"d_model nhead {_BLOCK}", inputs="input|src")
layer(ops.TRANSFORMER, "TransformerDecoderLayer", f"d_model nhead {_BLOCK}", inputs="input|tgt memory")
layer(ops.TRANSFORMER, "TransformerEncoder", "encoder_layer num_layers norm", inputs="input|src")
layer(ops.TRANSFORMER, "TransformerDecoder", "decoder_layer num_layers norm", inputs="input|tgt memory")
layer(
    ops.TRANSFORMER,
    "Transformer",
    "d_model nhead num_encoder_layers num_decoder_layers dim_feedforward dropout activation "
    "custom_encoder custom_decoder layer_norm_eps batch_first",
    inputs="src input|tgt",
)


@registry.method([_RECURRENT, _ATTENTION, "torch.nn.Transformer{,EncoderLayer,DecoderLayer}"], "__init__")
def _note_dropout(vm: Interpreter, call: Call) -> None:
    owner = call.args[0]
    assert isinstance(owner, Object) and owner.arguments
    made = owner.arguments
    rate = made.const("dropout", _TRANSFORMER_DROPOUT if "d_model" in made.signature else 0)
    # A recurrent layer drops only between its stacked layers.
    if rate != 0 and not ("hidden_size" in made.signature and made.const("num_layers", 1) == 1):
        owner.types += (roles.DROPOUT,)


@registry.method(
    "torch.nn.Transformer{Encoder,Decoder}", "__init__", params="self layer|encoder_layer|decoder_layer"
)
def _hold_layer(vm: Interpreter, call: Call) -> None:
    owner, block = call.args[0], call["layer"]
    assert isinstance(owner, Entity)
    if isinstance(block, Object) and not block.cls:
        owner.types += tuple(role for role in (roles.DROPOUT,) if role in block.types)
    else:
        owner.types += (roles.OPAQUE,)


def _part(vm: Interpreter, call: Call, op: Op) -> Data:
    """One more result of the same call."""
    twin = call.with_args(list(call.args))
    twin.op, twin.name, twin.signature, twin.layer = op, call.name, call.signature, call.layer
    return vm.derive(twin, (roles.TENSOR,))


@registry.method(_RECURRENT, APPLY)
def _recurrent(vm: Interpreter, call: Call) -> Value:
    output = vm.derive(as_operation(vm, call, ops.RNN, "input hx"), (roles.TENSOR,))
    state: Value = _part(vm, call, ops.RNN_STATE)
    if call.name == "torch.nn.LSTM":
        state = Tuple((state, _part(vm, call, ops.RNN_MEMORY)))
    return Tuple((output, state))


@registry.method(_CELLS, APPLY)
def _cell(vm: Interpreter, call: Call) -> Value:
    state = vm.derive(as_operation(vm, call, ops.RNN_CELL, "input hx"), (roles.TENSOR,))
    return Tuple((state, _part(vm, call, ops.RNN_CELL))) if call.name == "torch.nn.LSTMCell" else state


@registry.method(_ATTENTION, APPLY)
def _attention(vm: Interpreter, call: Call) -> Value:
    inputs = "query key value key_padding_mask need_weights attn_mask average_attn_weights"
    output = vm.derive(as_operation(vm, call, ops.ATTENTION, inputs), (roles.TENSOR,))
    return Tuple((output, _part(vm, call, ops.ATTENTION_WEIGHTS)))
