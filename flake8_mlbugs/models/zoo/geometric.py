"""PyTorch Geometric's common layers and its loader."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Entity, Value
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import WEIGHTED
from flake8_mlbugs.models.torch.data import LOADER
from flake8_mlbugs.models.torch.modules import APPLY, MODULE
from flake8_mlbugs.models.zoo._shared import is_given, logits

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_GRAPH_LAYER = "torch_geometric.nn.MessagePassing"
_ATTENTION = "torch_geometric.nn.{GAT,GATv2,Transformer}Conv"
_PLAIN = "torch_geometric.nn.{GCN,SAGE,Graph,Cheb,SG,TAG,RGCN}Conv"
_BUILT_ON_A_NETWORK = "torch_geometric.nn.{GIN,GINE,Edge}Conv"

registry.declare_class(_GRAPH_LAYER, bases=[MODULE, roles.OPAQUE])
registry.declare_class([_PLAIN, _ATTENTION], bases=[MODULE, WEIGHTED], params="in_channels out_channels")
registry.declare_class(_BUILT_ON_A_NETWORK, bases=MODULE, params="nn")
registry.declare_class("torch_geometric.nn.BatchNorm", bases=[MODULE, WEIGHTED, roles.BATCH_NORM])
registry.alias("torch_geometric.nn.{conv,norm}", "torch_geometric.nn")
registry.declare_class("torch_geometric.loader.DataLoader", bases=LOADER, params="dataset batch_size shuffle")


@method(_ATTENTION, "__init__")
def _attention(vm: Interpreter, call: Call) -> None:
    if is_given(call, "dropout"):
        call.args[0].types += (roles.DROPOUT,)


@method(_BUILT_ON_A_NETWORK, "__init__", params="self nn")
def _hold_network(vm: Interpreter, call: Call) -> None:
    if isinstance(layer := call.args[0], Entity) and (network := call["nn"]):
        vm.store(layer, "nn", network)


@method(_PLAIN, APPLY)
def _convolve(vm: Interpreter, call: Call) -> Value:
    """None of these ends in an activation."""
    return logits(vm, call)
