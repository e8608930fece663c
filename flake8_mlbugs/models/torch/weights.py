"""Which of PyTorch's layers have parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import PRETRAINED, WEIGHTED
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.torch.modules import UNMODELLED_LAYER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MODELLED = (
    "{,Lazy}Linear {,Lazy}Conv{1,2,3}d ConvTranspose{1,2,3}d Embedding BatchNorm{1,2,3}d SyncBatchNorm "
    "{Layer,Group,RMS}Norm PReLU {RNN,GRU,LSTM}{,Cell} MultiheadAttention "
    "Transformer{,Encoder,Decoder,EncoderLayer,DecoderLayer}"
)
_OTHERS = "Bilinear EmbeddingBag LazyBatchNorm{1,2,3}d LazyConvTranspose{1,2,3}d"

registry.declare_class([f"torch.nn.{name}" for name in split(_MODELLED)], bases=WEIGHTED)
registry.declare_class([f"torch.nn.{name}" for name in split(_OTHERS)], bases=[UNMODELLED_LAYER, WEIGHTED])
registry.declare_class("torch.nn.LazyBatchNorm{1,2,3}d", bases=roles.BATCH_NORM)


@function("torch.nn.Embedding.from_pretrained", params="embeddings freeze")
def _given_embedding(vm: Interpreter, call: Call) -> Value:
    """Its sizes come from the tensor, and it is frozen unless told otherwise."""
    made = call.with_args([Data(call), Data(call)], {})
    made.name = made.op = Op("torch.nn.Embedding")
    layer = vm.construct(made)
    layer.types += (PRETRAINED,)
    return layer
