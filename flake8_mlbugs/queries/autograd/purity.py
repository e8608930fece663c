"""The array operations whose only effect is their result."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import External, Object, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.queries.autograd.objectives import RESHAPES
from flake8_mlbugs.queries.paths.loop_kinds import is_loader
from flake8_mlbugs.queries.training.networks import CREATIONS
from flake8_mlbugs.source.syntax import called_name

_CONVERSIONS = frozenset({ops.TO, ops.CAST})
_ITEM_ASSIGNMENTS = frozenset({ops.SETITEM})
_OUT_OF_PLACE = (
    RESHAPES
    | {ops.EXPAND, ops.REPEAT, ops.DETACH, ops.REORDER, ops.PAD, ops.WHERE, ops.CAT, ops.CUMSUM}
    | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.POW, ops.NEG, ops.ABS, ops.EXP, ops.LOG, ops.SQRT}
    | {ops.ROUND, ops.CLAMP, ops.MASKED_FILL, ops.POINTWISE, ops.TRIANGLE, ops.NORMALIZE}
    | {ops.NOISE_SCHEDULE}
    | {ops.SOFTMAX, ops.LOG_SOFTMAX, ops.SIGMOID, ops.TANH, ops.RELU, ops.ACTIVATION, ops.DROPOUT}
)
_BARE = frozenset({ops.LOG, ops.EXP, ops.ABS, ops.NEG, ops.SQRT, ops.DETACH})
_TENSOR_ONLY = frozenset(
    {"masked_fill", "masked_scatter", "index_fill", "index_add", "index_copy", "unsqueeze"}
    | {"clamp_min", "clamp_max"}
)
_ALSO_PURE = _TENSOR_ONLY | {"scatter", "scatter_add", "index_put", "lerp", "addcmul", "addcdiv", "renorm"}


def is_out_of_place(call: Call) -> bool:
    """Whether the call surely makes a new array and changes nothing."""
    is_listed = call.op in _OUT_OF_PLACE or (call.is_method and call.name in _ALSO_PURE)
    # Nobody takes a copy for a change in place: a bare one is timed.
    if not is_listed or call.name in ("copy", "clone") or _is_there_already(call):
        return False
    if call.is_method and call.op in _BARE and call.inputs[1:]:
        return False  # an array's `log()` takes no message
    if call.op in _CONVERSIONS and _needs_no_conversion(call):
        return False
    return not _may_act(call) and _works_on_array(call)


def _needs_no_conversion(call: Call) -> bool:
    """A parameter moves with its module, and nothing can read a new tensor that has no name."""
    made = call.first.origin
    if made and made.op in CREATIONS:
        return made.node is getattr(getattr(call.node, "func", None), "value", None)
    return call.op == ops.TO and all(each.op == ops.NEW_PARAMETER for each in call.first.options())


def _is_there_already(call: Call) -> bool:
    """`y.to(x.device)`, where `y` was computed from `x`."""
    device = call.inputs[1].origin if call.op == ops.TO and len(call.inputs) == 2 else None
    return device is not None and device.name == "device" and device.first in ancestors(call.first, _operands)


def _operands(value: Value) -> list[Value]:
    made = value.origin
    if made and made.op not in _CONVERSIONS:
        if made.op in _OUT_OF_PLACE or made.op == ops.MATMUL or (made.is_method and made.name.endswith("_")):
            return made.args
    return []


def is_dataset_stage(value: Value) -> bool:
    """Whether it is a new Hugging Face data set, and making it had no other purpose."""
    return all(
        isinstance(each, Object)
        and roles.HUB_DATA in each.types
        and each.origin is not None
        and each.origin.is_method
        and roles.RUN_FOR_EFFECT not in each.vars
        for each in value.options()
    )


def _may_act(call: Call) -> bool:
    """Whether this form of an out-of-place operation may change something after all."""
    if (call.layer and not _is_plain_layer(call)) or call.name.endswith("_") or call.open_keywords:
        return True
    # The statement is there for the `scatter_` in `x.scatter_(1, y, 1).float()`.
    receiver = getattr(getattr(call.node, "func", None), "value", call.node)
    if call.op in _CONVERSIONS and called_name(receiver).endswith("_"):
        return True
    if "out" in call.keywords or call.const("inplace", False) is not False or "copy" in call.keywords:
        return True
    if not call.is_method and (
        call.name.startswith(("builtins.", "copy.")) or (call.op == ops.DROPOUT and not call.layer)
    ):
        return True
    # NumPy also takes `out` by position.
    is_numpy = roles.NDARRAY in call.first.types or call.name.startswith("numpy.")
    return is_numpy and len(call.args) > {ops.CLAMP: 3, ops.RESHAPE: 9, ops.CAST: 2, ops.TRANSPOSE: 9}.get(
        call.op, 1
    )


def _is_plain_layer(call: Call) -> bool:
    """Called within a `forward`, so as no warm-up, and surely built without `inplace`."""
    running, made = call.running_function, call.layer.arguments if call.layer else None
    return bool(
        running and running.name == "forward" and made and (call.op != ops.ACTIVATION or not made.args)
    )


def _is_foreign(receiver: Value) -> bool:
    """An object, or what a library that is not modelled gave. Its methods only share a tensor's names."""
    unseen = receiver.origin.unseen if receiver.origin else None
    is_opaque = isinstance(receiver, Object) or bool(unseen and isinstance(unseen.callee, External))
    return is_opaque and set(roles.ARRAYS).isdisjoint(receiver.types)


def _receiver_of_a_move(value: Value) -> list[Value]:
    """Containers of tensors have these methods too, and give back themselves."""
    made = value.origin
    return [made.first] if made and made.is_method and made.op in (*_CONVERSIONS, ops.DETACH) else []


def _may_be_a_module(value: Value) -> bool:
    """An item of an unknown that only an item assignment took for a tensor, or what an unseen class gave."""
    made = value.origin
    if made and made.op == ops.GETITEM and made.first.op == ops.SETITEM:
        return not unwrapped(made.first, _ITEM_ASSIGNMENTS).types
    name = called_name(made.node) if made and made.op == ops.FORWARD and not value.types else ""
    return name[:1].isupper() and not name.isupper()


def _is_a_namesake(value: Value) -> bool:
    """Configs, environments and estimators have a `clone` too: a tensor's takes no positional argument."""
    made = value.origin
    if not (made and made.is_method and made.name == "clone"):
        return False
    return bool(made.args[1:]) or _is_foreign(made.first)


def _works_on_array(call: Call) -> bool:
    if call.op == ops.NOISE_SCHEDULE:
        return True
    if call.is_method and any(map(_is_foreign, ancestors(call.first, _receiver_of_a_move))):
        return False
    if not call.is_method or call.name in _TENSOR_ONLY:
        return True
    if call.name in ("view", "permute") and len(call.args) > 2:
        return True
    # Modules have `to` and `float` too, so those alone do not show a tensor.
    source = unwrapped(call.first, _CONVERSIONS)
    while source.origin and source.origin.name in ("copy.deepcopy", "copy.copy"):
        source = unwrapped(source.origin.first, _CONVERSIONS)
    if _is_a_namesake(source) or (call.op in _CONVERSIONS and _may_be_a_module(source)):
        return False
    if not set(roles.ARRAYS).isdisjoint(source.types):
        return all(unwrapped(each, _CONVERSIONS).types for each in source.options())
    if source.origin and source.op == ops.UNPACK:
        batch = source.origin.first
        return batch.op == ops.BATCH or (
            batch.origin is not None and batch.op == ops.ELEMENT and is_loader(batch.origin.first)
        )
    if source.origin and source.op == ops.ATTRIBUTE and source.origin.name == "grad":
        return True
    return source.op in (ops.FORWARD, ops.DATA)
