"""`nn.Module`: calling one, moving it, its parameters, and the wrappers of modules."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member, is_reassigned
from flake8_mlbugs.core.run.registry import attribute, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    Attribute,
    Const,
    Data,
    Entity,
    List,
    Object,
    Some,
    Tuple,
    Value,
    constant,
)
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FORWARD, GRAD, Applied, Forward, Relayed, WeightsLoaded
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.python.containers import LIST_LIKE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

MODULE = "torch.nn.Module"
SEQUENTIAL = Op("torch.nn.Sequential")
PARAMETERS = "<parameters>"
"""The type of what `parameters()` and `named_parameters()` give."""
WRAPPER = "<module-wrapper>"
"""A base for modules that only pass calls on to their `module`."""
APPLY = "<apply>"
"""The method that a library layer models in place of `forward`. Its call has the layer as `args[0]`."""
UNMODELLED_LAYER = "<unmodelled-torch-layer>"
MODULES = (MODULE, ANY)
_BUILDING = frozenset({"get", "build", "create", "make"})
_NO_MODEL_NAMES = _BUILDING | {"load", "init", "save", "train", "test", "eval"}
_MODEL_ENDINGS = (("model",), ("net",), ("network",))
_CHECKPOINT_OPTIONS = ("use_reentrant", "preserve_rng_state", "context_fn", "determinism_check", "debug")

registry.declare_class(MODULE, bases=roles.MODULE)
registry.declare_class(UNMODELLED_LAYER, bases=[MODULE, roles.OPAQUE])
registry.declare_family("torch.nn", UNMODELLED_LAYER)
registry.declare_class(
    "torch.nn.DataParallel torch.nn.parallel.{DataParallel,DistributedDataParallel} "
    "torch.distributed.fsdp.FullyShardedDataParallel",
    bases=[WRAPPER, MODULE],
    params="module",
)
registry.alias("torch.nn.parallel.{distributed,data_parallel}", "torch.nn.parallel")
registry.declare_class(roles.PARAMETER, bases=roles.TENSOR)


def is_module(value: Value) -> bool:
    """By its class; for an unknown, by what was done with it or what it is called."""
    if roles.MODULE in value.types:
        return True
    if not isinstance(value, Entity) or not value.is_duck:
        return False
    if roles.LEARNT_MODULE in value.vars:
        return True
    if (made := value.origin) and made.name == "copy.deepcopy" and is_module(made.first):
        return True
    if isinstance(value, Attribute) and value.name[:1].isupper() and value.name[1:].islower():
        return False
    return any(map(_is_model_name, value.names)) or _is_built_as_a_model(value)


def _is_built_as_a_model(value: Value) -> bool:
    """The result of unseen code that is called `build_model`, `Net` or the like."""
    made = value.origin
    if made is None or made.op not in (ops.CALL, made.name, Op(f".{made.name}")):
        return False
    name = made.name.rpartition(".")[2]
    is_a_class = name[:1].isupper() and made.is_method
    return hints.reads_as(
        name, lambda words: words[-1:] in _MODEL_ENDINGS and (words[0] in _BUILDING or is_a_class)
    )


def _is_model_name(name: str) -> bool:
    return hints.reads_as(name, _say_model)


def _say_model(words: tuple[str, ...]) -> bool:
    if not words or words[0] in _NO_MODEL_NAMES:
        return False
    return words[-1] in hints.MODEL or (
        words[0] in ("model", "net") and len(words) == 2 and len(words[1]) == 1
    )


def learn_module(value: Value) -> None:
    """Remember that an unknown was used as only a module is."""
    for each in (value, *value.options()):
        if isinstance(each, Entity) and each.is_duck:
            each.vars[roles.LEARNT_MODULE] = NONE


@method(MODULES, "__call__ forward")
def _call(vm: Interpreter, call: Call) -> Value | None:
    module, *args = call.args
    if not is_module(module):
        return None
    if WRAPPER in module.types and isinstance(module, Object) and (inner := module.vars.get("module")):
        vm.emit(Relayed(call, module))
        return vm.call(inner, call.with_args(args))
    if call.name == "forward" and isinstance(module, Object) and module.cls:
        return _library_forward(vm, module, call)
    saved = vm.context.ambient
    forward = Forward(call, module, saved.get(FORWARD))
    call.layer = module
    vm.emit(Applied(call, module))
    if roles.LOSS in module.types:
        return _forward(vm, module, call)
    if forward.outer is None:
        vm.emit(forward)
    vm.set_ambient(inside := {**saved, FORWARD: forward})
    forward.result = _forward(vm, module, call)
    if vm.context.ambient is inside:
        vm.set_ambient(saved)
    else:
        vm.restore_ambient(saved, [FORWARD])
    return forward.result


def _is_a_pass_cut_short(call: Call) -> bool:
    """A limit kept it from being followed, but what `forward` gives is tensors, and not the network."""
    is_limit = call.unseen is not None and call.unseen.reason.is_limit
    return is_limit and call.name == "forward" and roles.MODULE in call.first.types


registry.SHIPPED.gives_only_data.append(_is_a_pass_cut_short)
registry.SHIPPED.watched_methods.add("forward")


@method(MODULE, "<forward>")
def _call_by_name(vm: Interpreter, call: Call) -> Value | None:
    """`model.forward(x)` is a pass of the network, as `model(x)` is."""
    if FORWARD in vm.context.ambient or WRAPPER in call.args[0].types:
        return None
    call.name = "__call__"
    return _call(vm, call)


def _forward(vm: Interpreter, module: Value, call: Call) -> Value:
    if isinstance(module, Object) and module.cls and find_member(vm, module.cls.lineage, "forward"):
        inner_call = call.with_args(call.args[1:])
        inner_call.context, inner_call.previous = vm.context, vm.tail
        return vm.call(vm.attribute(module, "forward", call.node), inner_call)
    return _library_forward(vm, module, call)


def _library_forward(vm: Interpreter, module: Value, call: Call) -> Value:
    applied = call.with_args(call.args.copy())
    applied.context, applied.previous, applied.layer = vm.context, vm.tail, module
    for model in vm.models.methods_for(module.types, APPLY):
        applied.signature = model.signature
        if model.handler and (result := model.handler(vm, applied)):
            return result
    return unseen_output(vm, applied)


def unseen_output(vm: Interpreter, applied: Call, types: tuple[str, ...] = ()) -> Data:
    """What layers that are out of sight make of the inputs of an APPLY call."""
    call = applied.with_args(applied.args[1:])
    call.op, call.name, call.layer = ops.FORWARD, "forward", applied.layer
    return vm.derive(call, types)


@method(WRAPPER, "__init__", params="self module")
def _wrap(vm: Interpreter, call: Call) -> None:
    if isinstance(owner := call.args[0], Entity) and (inner := call["module"]):
        learn_module(inner)
        vm.store(owner, "module", inner)


@attribute(MODULE, "module _orig_mod")
def _unwrapped(vm: Interpreter, call: Call) -> Value | None:
    """Where a network has no such part, a wrapper was put round it out of sight."""
    network = call.first
    if not isinstance(network, Object) or not network.cls or network is vm.frame.receiver:
        return None
    is_open = network.symbolic or network.incomplete or network.is_duck or WRAPPER in network.types
    return None if is_open or is_reassigned(network.cls, call.name) else network


def _infers(call: Call) -> bool:
    """A method of a network that is given data under `no_grad` gives data."""
    if not call.is_method or call.ambient.get(GRAD) is None or len(call.inputs) < 2:
        return False
    networks = (
        each.owner if isinstance(each, Attribute) and each.name == "module" else each
        for each in call.first.options()
    )
    return all(isinstance(each, (Data, Const)) for each in call.inputs[1:]) and any(
        is_module(each) for network in networks for each in network.options()
    )


registry.SHIPPED.gives_only_data.append(_infers)


@function(
    "torch.{compile,jit.script} torch.nn.SyncBatchNorm.convert_sync_batchnorm", params="model|module|obj"
)
@function("torch.nn.utils.{,parametrizations.}{weight_norm,spectral_norm}", params="module")
def _same_module(vm: Interpreter, call: Call) -> Value | None:
    return call["module"]


@function("torch.utils.checkpoint.checkpoint")
def _checkpointed(vm: Interpreter, call: Call) -> Value | None:
    if not call.args:
        return None
    keywords = {name: value for name, value in call.keywords.items() if name not in _CHECKPOINT_OPTIONS}
    return vm.call(call.args[0], call.with_args(call.args[1:], keywords))


@method(MODULE, "__setattr__")
def _assign(vm: Interpreter, call: Call) -> Value | None:
    if not isinstance(call.args[0], Object):
        return None
    return vm.call(vm.models.external("builtins.setattr"), call.with_args(list(call.args)))


@method(
    MODULE,
    "add_module register_module register_parameter register_buffer",
    params="self name module|param|tensor",
)
def _register(vm: Interpreter, call: Call) -> Value:
    owner, name, member = call.args[0], constant(call["name"]), call["module"]
    if member and call.name == "register_buffer" and member.op == ops.NEW_PARAMETER:
        # As a buffer it is not trained, and a move to a device leaves a tensor that is no leaf.
        member = Data(call, (roles.TENSOR,))
    if isinstance(owner, Entity) and member:
        vm.store(owner, name if isinstance(name, str) else f"member {call.born}", member)
        if LIST_LIKE in owner.types and call.name.endswith("module"):
            vm.append(owner, [member])
    return NONE


@method(MODULES, "to cuda cpu float half double bfloat16 type to_empty share_memory", op=ops.MOVE_MODULE)
def _move(vm: Interpreter, call: Call) -> Value | None:
    """Modules move in place. An unknown that came from outside may be one, so it keeps its identity too."""
    value = call.args[0]
    if is_module(value):
        return value
    if (
        not value.types
        and value.origin
        and isinstance(value.origin.node, ast.Call)
        and _is_assigned_to_a_model(vm)
    ):
        learn_module(value)
        return value
    from_outside = isinstance(value, Object) or (not value.types and _is_from_outside(value))
    return value if from_outside and call.name in ("to", "cuda") else None


def _is_assigned_to_a_model(vm: Interpreter) -> bool:
    """`model = registry[name](config).to(device)`: only the target tells that this is no tensor."""
    target = getattr(vm.frame.statement, "targets", [None])[0]
    return _is_model_name(getattr(target, "id", None) or getattr(target, "attr", ""))


def _is_from_outside(value: Value) -> bool:
    origin = value.origin
    if origin is None or isinstance(value, Attribute):
        return not hints.named(value, hints.BATCH)
    return (
        origin.op in (ops.CALL, ops.COPY, ops.EITHER)
        or (origin.op == origin.name and not origin.is_method)
        or origin.name == "from_pretrained"
    )


@method(MODULE, "apply requires_grad_")
@method(ANY, "apply")
def _in_place(vm: Interpreter, call: Call) -> Value | None:
    if not is_module(call.args[0]):
        return None
    if call.name == "apply" and len(call.args) > 1:
        # `apply(set_eval)` may change the mode of any part.
        part = Attribute(vm.new_call(call.node, ops.ATTRIBUTE, [call.args[0]]), call.args[0], "module")
        vm.invoke(call.args[1], [part], call)
    return call.args[0]


@method(MODULES, "parameters named_parameters", op=ops.PARAMETERS)
def _parameters(vm: Interpreter, call: Call) -> Value:
    learn_module(call.args[0])
    return Object(call, (PARAMETERS,))


@method(PARAMETERS, "__iter__", op=ops.PARAMETER)
def _parameter(vm: Interpreter, call: Call) -> Value:
    parameter = Data(call, vm.models.types_of(roles.PARAMETER))
    origin = call.args[0].origin
    return Tuple((Data(), parameter)) if origin and origin.name == "named_parameters" else parameter


@method(MODULES, "modules children named_modules named_children")
def _submodules(vm: Interpreter, call: Call) -> Value:
    """One unknown part stands for each of them."""
    owner = call.args[0]
    part = Attribute(vm.new_call(call.node, ops.ATTRIBUTE, [owner]), owner, "module")
    item = Tuple((Data(), part)) if call.name.startswith("named") else part
    return List(call, (Some((item,)),), "types.GeneratorType")


@method(MODULES, "no_sync")
def _no_sync(vm: Interpreter, call: Call) -> Value:
    return Object(call, ("contextlib.AbstractContextManager",))


@method(MODULES, "load_state_dict")
def _load(vm: Interpreter, call: Call) -> Value:
    if is_module(call.args[0]):
        vm.emit(WeightsLoaded(call, call.args[0]))
    return Data(call)


@method(MODULES, "state_dict", op=ops.STATE_DICT)
def _state_dict(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())


@function(roles.PARAMETER, params="data requires_grad", op=ops.NEW_PARAMETER)
def _new_parameter(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, vm.models.types_of(roles.PARAMETER))


@function("torch.autograd.Variable", params="data", op=ops.IDENTITY)
def _variable(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, (roles.TENSOR,))


@attribute((roles.TENSOR, ANY), "data", op=ops.DATA)
def _data(vm: Interpreter, call: Call) -> Value | None:
    owner = call.args[0]
    return (
        vm.derive(call, (roles.TENSOR,)) if roles.TENSOR in owner.types or owner.op == ops.FORWARD else None
    )
