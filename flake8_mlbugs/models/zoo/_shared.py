"""What the libraries of ready-made models have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import READY_MADE, WEIGHTED
from flake8_mlbugs.domain.tensors import Axis, Role, Scale, Scaled, Shape
from flake8_mlbugs.models.torch.modules import MODULE, unseen_output

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

READY = "<ready-made-torch-model>"
"""The base of whole networks whose inner layers are not modelled."""

registry.declare_class(READY, bases=[MODULE, roles.OPAQUE, WEIGHTED, READY_MADE])


def build(vm: Interpreter, call: Call, base: str, traits: list[str]) -> Object:
    """A model of the class `base`, with the roles in `traits`."""
    model = vm.construct(call, base)
    model.types += tuple(traits)
    return model


def is_given(call: Call, parameter: str) -> bool:
    """Whether an option that is off by default is on, or may be."""
    return bool(call.const(parameter))


def logits(vm: Interpreter, applied: Call, classes: object = None) -> Data:
    """`classes` is the size of their last axis, if it is a known number."""
    result = unseen_output(vm, applied, (roles.TENSOR,))
    assert result.origin
    if type(classes) is int:
        result.shape = Shape([Axis(classes, Role.FEATURE, result.origin)], True, result.origin)
    result.scales = (Scaled(Scale.LOGITS, result.origin),)
    return result


def through_head(vm: Interpreter, applied: Call, head: Value) -> Value:
    return vm.invoke(head, [unseen_output(vm, applied, (roles.TENSOR,))], applied)
