"""Accelerate and Fabric. The user keeps the loop; they see to devices, sharding and loss scaling."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import Handler, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    Const,
    Data,
    Dict,
    List,
    Object,
    Tuple,
    Value,
    entries_of,
)
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    ACCUMULATE,
    AUTOCAST,
    DDP,
    Autocast,
    GradientsClipped,
    Prepared,
    Step,
    Unwrapped,
)
from flake8_mlbugs.models.frameworks._shared import backward, manage
from flake8_mlbugs.models.torch.modules import MODULE, is_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

ACCELERATOR = "accelerate.Accelerator"
FABRIC = roles.FABRIC
_BLOCK = "<framework block>"
_CALLED = {ACCELERATOR: ("accelerator", "accel"), FABRIC: ("fabric",)}
_GIVEN = "self given|model|module|optimizer|data_loader|scheduler"

registry.declare_class([ACCELERATOR, FABRIC, _BLOCK])
registry.alias("accelerate.accelerator.Accelerator", ACCELERATOR)
registry.alias("lightning.fabric.{,fabric.}Fabric lightning_fabric.{,fabric.}Fabric", FABRIC)


def _model(owner: str, names: str, handler: Handler, params: str = "self") -> None:
    """Model methods of the class, and of an unknown that is named after it."""
    method(owner, names, params=params)(handler)

    @method(ANY, names, params=params, first=True)
    def by_name(vm: Interpreter, call: Call) -> Value | None:
        return handler(vm, call) if hints.named(call.args[0], _CALLED[owner]) else None


def _prepare(vm: Interpreter, call: Call) -> Value | None:
    """What comes back wraps what was given, and shares its parameters and state."""
    given = call.args[1:]
    if scheduler := call.keywords.get("scheduler"):
        given.append(scheduler)
    _hand_over(vm, call, [*given, *Tuple(call.rest).flattened()])
    if call.rest or not given:
        return None
    return given[0] if len(given) == 1 else Tuple(tuple(given))


def _prepare_one(vm: Interpreter, call: Call) -> Value | None:
    given = call["given"]
    _hand_over(vm, call, [given] if given else [])
    return given


def _hand_over(vm: Interpreter, call: Call, given: list[Value]) -> None:
    manage(call.args[0], given)
    for each in given:
        vm.emit(Prepared(call, each, by_accelerate=call.name.startswith("prepare")))


@registry.function(
    "accelerate.utils.{,other.}extract_model_from_parallel transformers.modeling_utils.unwrap_model",
    params="model",
)
def _unwrap(vm: Interpreter, call: Call) -> Value | None:
    model = call["model"]
    if isinstance(model, Object) and DDP in model.types:
        return model.vars.get("module")
    if model:
        vm.emit(Unwrapped(call, model))
    return model


@registry.attribute((MODULE, ANY), "module", first=True)
def _inner_module(vm: Interpreter, call: Call) -> None:
    if any(call.first in each.value.options() for each in vm.notes.get(Prepared, ())):
        vm.emit(Unwrapped(call, call.first))


@method(ANY, "step", params="self optimizer", first=True)
def _step_for(vm: Interpreter, call: Call) -> Value | None:
    """Other libraries' accelerators step the optimizer, as a `GradScaler` does."""
    optimizer = call["optimizer"]
    if not optimizer or not hints.named(call.first, _CALLED[ACCELERATOR]):
        return None
    vm.emit(Step(call, optimizer))
    return NONE


def _same_loader(vm: Interpreter, call: Call) -> Value | None:
    return call["dataloader"]


def _clip(vm: Interpreter, call: Call) -> Value:
    vm.emit(GradientsClipped(call, call["parameters"] or Data(), call["max_norm"]))
    return Data(call, (roles.TENSOR,))


def _block(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_BLOCK,))


def _no_effect(vm: Interpreter, call: Call) -> Value:
    return Data(call)


def _to_device(vm: Interpreter, call: Call) -> Value | None:
    moved = call["obj"]
    if isinstance(moved, Data) and not is_module(moved):
        return vm.call_method(moved, "to", call.with_args([Data()], {}))
    return moved


def _restore(vm: Interpreter, call: Call) -> Value:
    """Whatever the state holds is loaded in place."""
    for each in nested_in(call["state"] or NONE):
        if isinstance(each, Object) and not isinstance(each, (Dict, List)):
            vm.call_method(each, "load_state_dict", call.with_args([Data()], {}))
        elif isinstance(each, Dict):
            for key, held in entries_of(each).items():
                if isinstance(held, Const):
                    vm.store(each, (key,), Data())
    return Data(call)


def _launch(vm: Interpreter, call: Call) -> Value:
    fabric, *given = call.args
    return vm.invoke(given[0], [fabric, *given[1:]], call, call.keywords) if given else NONE


_model(ACCELERATOR, "prepare", _prepare)
_model(ACCELERATOR, "prepare_{model,optimizer,data_loader,scheduler}", _prepare_one, _GIVEN)
_model(ACCELERATOR, "unwrap_model", _unwrap, "self model")
_model(ACCELERATOR, "skip_first_batches", _same_loader, "self dataloader")
_model(ACCELERATOR, "backward", backward, "self loss")
_model(ACCELERATOR, "clip_grad_norm_ clip_grad_value_", _clip, "self parameters max_norm|clip_value")
_model(ACCELERATOR, "accumulate autocast no_sync {,local_}main_process_first", _block)
_model(
    ACCELERATOR,
    "print log wait_for_everyone init_trackers end_training save save_model save_state get_state_dict "
    "gather gather_for_metrics reduce pad_across_processes get_tracker register_{save,load}_state_pre_hook",
    _no_effect,
)
_model(FABRIC, "setup setup_optimizers setup_dataloaders", _prepare)
_model(FABRIC, "setup_module", _prepare_one, _GIVEN)
_model(FABRIC, "backward", backward, "self tensor|loss")
_model(FABRIC, "clip_gradients", _clip, "self module|parameters optimizer * max_norm|clip_val")
_model(FABRIC, "autocast no_backward_sync init_module init_tensor rank_zero_first", _block)
_model(FABRIC, "print log log_dict barrier save all_gather all_reduce broadcast", _no_effect)
_model(FABRIC, "to_device", _to_device, "self obj")
_model(FABRIC, "load load_raw", _restore, "self path state|obj")
_model(FABRIC, "launch", _launch)


@registry.function("lightning_utilities.{,core.apply_func.}apply_to_collection", params="data dtype function")
def _apply_to_tensors(vm: Interpreter, call: Call) -> Value | None:
    """One unknown tensor stands for all that the collection holds."""
    data, convert = call["data"], call["function"]
    if (
        not data
        or not convert
        or getattr(call["dtype"], "name", None) != roles.TENSOR
        or len(call.inputs) > 3
    ):
        return None
    tensor = Data(vm.new_call(call.node, ops.LEAF, [data]), (roles.TENSOR,))
    return Data(vm.new_call(call.node, ops.LEAF, [vm.invoke(convert, [tensor], call)]))


@method(FABRIC, "seed_everything")
def _seed(vm: Interpreter, call: Call) -> Value:
    return vm.invoke(vm.models.external("lightning.seed_everything"), call.args[1:], call, call.keywords)


@method(_BLOCK, "__enter__")
def _enter(vm: Interpreter, call: Call) -> Value:
    made = call.args[0].origin
    if made and made.name == "autocast":
        vm.set_ambient({**vm.context.ambient, AUTOCAST: Autocast(made, None)})
    elif made and made.name == "accumulate" and _accumulates(made.args[0]):
        vm.set_ambient({**vm.context.ambient, ACCUMULATE: made})
    return NONE


def _accumulates(accelerator: Value) -> bool:
    made = accelerator.arguments
    if made is None:
        return True
    return (
        made.const("gradient_accumulation_steps", 1) != 1
        or made.const("gradient_accumulation_plugin") is not None
    )
