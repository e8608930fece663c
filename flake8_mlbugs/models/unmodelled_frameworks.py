"""A method is known by its receiver. Other frameworks spell theirs as PyTorch does, and mean other things."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, Attribute, External, Object, Value

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_FRAMEWORKS = frozenset(
    {"mlx", "jittor", "paddle", "mindspore", "oneflow", "megengine", "mxnet", "tinygrad", "chainer", "dynet"}
)
_RUNTIMES = frozenset({"openvino", "onnxruntime", "tensorrt", "coremltools", "tvm", "ncnn", "MNN"})
_TRAINING = "__call__ forward train eval zero_grad backward step parameters state_dict load_state_dict"
_LAYOUT = "reshape view to transpose permute flatten squeeze unsqueeze cuda cpu half float"


@registry.method(ANY, _TRAINING, first=True)
def _trains_another_framework(vm: Interpreter, call: Call) -> Value | None:
    only_another = "torch" not in vm.libraries and not _FRAMEWORKS.isdisjoint(vm.libraries)
    return vm.escape(call.first, call) if only_another else _belongs_to_another(vm, call)


@registry.method(ANY, _LAYOUT, first=True)
def _belongs_to_another(vm: Interpreter, call: Call) -> Value | None:
    if _FRAMEWORKS.isdisjoint(vm.libraries) and _RUNTIMES.isdisjoint(vm.libraries):
        return None
    return vm.escape(call.first, call) if _library_of(call.first) in _FRAMEWORKS | _RUNTIMES else None


def _library_of(value: Value) -> str:
    """The package whose class a value has, or whose calls it came out of."""
    while not isinstance(value, Object) and (made := value.origin):
        if made.unseen and isinstance(made.unseen.callee, External):
            return made.unseen.callee.root
        if not (made.is_method or type(value) is Attribute or made.op in (ops.GETITEM, ops.ELEMENT)):
            break
        value = made.first
    return value.types[0].partition(".")[0] if value.types else ""
