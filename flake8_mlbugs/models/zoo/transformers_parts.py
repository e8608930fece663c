"""What a project's own Hugging Face model is built from: its config, activations, caches and outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method, refine
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Data, Entity, External, Object, Tuple, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.tensors import ATTENTION_RANK
from flake8_mlbugs.models.shapes.transfer import infers, shape_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter
    from flake8_mlbugs.domain.tensors import Shape

_OUTPUT = "transformers.utils.ModelOutput"
_ACTIVATION = "<transformers-activation>"
_CACHES = "transformers.{DynamicCache,StaticCache}"

registry.alias("transformers.{file_utils,utils.generic,modeling_outputs}.ModelOutput", _OUTPUT)
registry.alias("transformers.cache_utils.DynamicCache", "transformers.DynamicCache")
registry.alias("transformers.cache_utils.StaticCache", "transformers.StaticCache")
registry.declare_class([_OUTPUT, _CACHES])
registry.declare_family("transformers.modeling_outputs", _OUTPUT)


@method(_OUTPUT, "__init__")
def _output(vm: Interpreter, call: Call) -> None:
    """A field is an attribute, and an entry as well unless it is None."""
    output = call.args[0]
    assert isinstance(output, Entity)
    for name, value in call.keywords.items():
        if name.isidentifier():
            output.vars[name] = value
            if not isinstance(value, Const):
                output.vars[name,] = value


@method("transformers.PreTrainedModel", "__init__", params="self config")
def _keep_the_config(vm: Interpreter, call: Call) -> None:
    model, config = call.args[0], call["config"]
    if isinstance(model, Object) and model.cls and config:
        vm.store(model, "config", config)


@refine(ops.GETITEM)
def _activation_by_name(vm: Interpreter, call: Call, result: Data) -> None:
    table = call.args[0]
    if type(table) is External and table.name == "transformers.activations.ACT2FN":
        result.types = (_ACTIVATION,)


@function("transformers.activations.get_activation")
def _get_activation(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, (_ACTIVATION,))


@method(_ACTIVATION, "__call__", params="self input")
def _activate(vm: Interpreter, call: Call) -> Value | None:
    given = call["input"]
    return given and vm.derive(vm.new_call(call.node, ops.ACTIVATION, [given]), (roles.TENSOR,))


@method(_CACHES, "update", params="self key_states value_states")
def _update_the_cache(vm: Interpreter, call: Call) -> Value:
    given = (call[name] or Data() for name in ("key_states", "value_states"))
    return Tuple(tuple(vm.operate(ops.CACHED_STEPS, [each], call) for each in given))


@infers(ops.CACHED_STEPS)
def _cached(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    return shape.spliced(2, [None], call) if shape and shape.rank == ATTENTION_RANK else None
