"""Which device a tensor is on."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.flow.notes import AttributeSet, Constructed, Discarded, ItemSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Choice,
    Const,
    External,
    List,
    Object,
    Tuple,
    Value,
    constant,
    contents_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FORWARD, Forward
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.autograd.gradients import WEIGHTED_OPS
from flake8_mlbugs.queries.autograd.objectives import RESHAPES
from flake8_mlbugs.queries.paths.loop_kinds import is_loader
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import CREATIONS
from flake8_mlbugs.queries.values.users import applied_to
from flake8_mlbugs.source.syntax import spells

_ARITHMETIC = frozenset({ops.DIV, ops.SUB, ops.MUL, ops.ADD, ops.POW, ops.MATMUL})
_STAYS = (
    _ARITHMETIC
    | (RESHAPES - {ops.TO})
    | {ops.GETITEM, ops.UNPACK, ops.IDENTITY, ops.ELEMENT, ops.EITHER, ops.STACK, ops.CAT, ops.DETACH}
    | {ops.SPLIT, ops.CHUNK, ops.UNBIND, ops.EXPAND, ops.REPEAT, ops.PAD, ops.PAD_SEQUENCE, ops.ONE_HOT}
    | {ops.INTERPOLATE, ops.NEW_LIKE, ops.RANDOM_LIKE, ops.MEAN, ops.STD, ops.NEG, ops.ABS, ops.EXP}
    | {ops.LOG, ops.SQRT, ops.SIN, ops.COS, ops.CLAMP, ops.NORMALIZE, ops.RELU, ops.TANH, ops.SIGMOID}
    | {ops.SOFTMAX, ops.LOG_SOFTMAX, ops.ACTIVATION, ops.DROPOUT, ops.BATCH_NORM, ops.LAYER_NORM}
    | {ops.POOL, ops.ADAPTIVE_POOL, ops.ARGMAX}
)
_STAYS_WITH_FIRST = _STAYS - {ops.EITHER, ops.STACK, ops.CAT}
_SETTING_DEFAULT = ("set_default_device", "set_default_tensor_type")
_PLACES_ITSELF = ("DataParallel", "Accelerator", "Fabric")


def leaves_cpu(move: Call) -> bool:
    if move.name != "to":
        return move.name == "cuda"
    device = move.args[1] if len(move.args) > 1 else move.keywords.get("device")
    return device is not None and _may_be_accelerator(device)


def _may_be_accelerator(device: Value) -> bool:
    if isinstance(device, Choice):
        return any(_may_be_accelerator(each) for each in device.options())
    if isinstance(device, Const):
        return device.value not in ("cpu", None)
    if device.origin and device.origin.name == "torch.device":
        given = device.origin.first
        return not isinstance(given, (Const, Choice)) or _may_be_accelerator(given)
    if device.origin and device.op == ops.FORMAT:
        return any(str(constant(each)).startswith("cuda") for each in ancestors(device)) or hints.named(
            device, hints.DEVICE
        )
    if device.origin and device.origin.name == "device" and _is_made_on_cpu(device.origin.first):
        return False
    return hints.named(device, hints.DEVICE)


def _is_made_on_cpu(tensor: Value) -> bool:
    """It comes from new tensors alone, and none of them was given a device."""
    made = tensor.origin
    if made is None or "device" in made.keywords or made.open_keywords:
        return False
    if made.op in CREATIONS:
        return made.name.startswith("torch.") and ".cuda." not in made.name and not _may_follow_input(made)
    is_kept = made.op in (ops.UNPACK, ops.GETITEM) or made.name == "torch.meshgrid"
    return is_kept and _is_made_on_cpu(made.first)


def is_placed_by_library(program: Program) -> bool:
    if program.calls(
        Op("torch.set_default_device"), Op("torch.set_default_tensor_type"), Op(".register_forward_pre_hook")
    ):
        return True
    if any(each.first.op == Op("torch.device") for each in program.calls(Op(".__enter__"))):
        return True
    return any(each.at.name.endswith(_PLACES_ITSELF) for each in program.events(Constructed))


def has_default_device(program: Program) -> bool:
    """Whether another file of the project says where new tensors are made."""
    return any(
        spells(module, name, f".{name}(")
        for name in _SETTING_DEFAULT
        for module in program.project.modules_holding(name)
    )


def network_behind(output: Value) -> Forward | None:
    """The pass of a network that left this tensor on its device."""
    made = unwrapped(output, _STAYS_WITH_FIRST).origin
    forward = made.ambient.get(FORWARD) if made and made.op in WEIGHTED_OPS else None
    return forward.root if forward else None


def is_off_cpu(value: Value) -> bool:
    """Whether a tensor is where its network is, or was moved to an accelerator."""
    moved = unwrapped(value, _STAYS_WITH_FIRST).origin
    return bool(network_behind(value) or (moved and moved.op == ops.TO and leaves_cpu(moved)))


def cpu_source(program: Program, value: Value, use: Site) -> Call | None:
    """Where a tensor that is surely on the CPU was made."""
    if any(map(_means_no_gpu, use.guards)):
        return None
    moved = program.shared(_maybe_moved)
    source = None
    for each in ancestors(
        value, lambda each: () if _has_moved_sibling(program, each) else _placed_inputs(each)
    ):
        call = each.origin
        if isinstance(each, (Const, Tuple, List)):
            continue
        if call is None or each in moved or "device" in call.keywords or call.open_keywords:
            return None
        if call.op in CREATIONS and call.name.startswith("torch.") and ".cuda." not in call.name:
            if _may_follow_input(call):
                return None
            source = source or call
        elif made := (call if call.op == ops.BATCH else _plain_loader(each)):
            if any(_may_be_placed(part, moved) for part in ancestors(made.first)):
                return None
            rows = (
                part.origin.first for part in nested_in(made.first) if part.origin and part.op == ops.ELEMENT
            )
            if any(map(_is_placed_by_a_caller, rows)):
                return None
            source = source or call
        elif _has_moved_sibling(program, each) or (call.op == ops.TO and call.name == "cpu"):
            source = source or call
        elif not _stays(call) or call.name in ("type", "type_as"):
            return None
    return source


def _means_no_gpu(guard: Guard) -> bool:
    is_about_gpus = guard.value.op == Op("torch.cuda.is_available") or hints.named(guard.value, hints.DEVICE)
    return is_about_gpus and (not guard.truth or guard.is_equality)


def _maybe_moved(program: Program) -> set[Value]:
    """Tensors that a move may have reached although their origins do not show it."""
    moves = program.calls(ops.MOVE_MODULE)
    moved = {each.first for each in moves}
    moved.update(
        option
        for each in (*moves, *program.calls(ops.TO))
        if isinstance(each.first, Choice)
        for option in each.first.options()
    )
    moved.update(each.inputs[-1] for each in program.calls(Op(".register_buffer")))
    # A dropped `x.to(device)` has its own rule.
    moved.update(
        each.value.origin.first
        for each in program.events(Discarded)
        if each.value.origin and each.value.op == ops.TO
    )
    stores: list[ItemSet | AttributeSet] = [*program.events(ItemSet), *program.events(AttributeSet)]
    moved.update(each.value for each in stores if each.owner.is_duck)
    moved.update(each.owner for each in program.events(AttributeSet) if each.name == "data")
    moved.update(held for each in program.calls(Op("builtins.setattr")) for held in contents_of(each.first))
    return moved


def _may_follow_input(creation: Call) -> bool:
    """Whether a new tensor may be on the device of one that it is made from."""
    if creation.op == Op("torch.normal"):
        return not all(isinstance(each, (Const, Tuple)) for each in creation.inputs)
    if creation.name == "torch.as_tensor" and isinstance(creation.first, Argument):
        return True
    return creation.op == ops.TENSOR and any(
        part.op == ops.TO for part in ancestors(Tuple(tuple(creation.inputs)))
    )


def _stays(call: Call) -> bool:
    """Whether the result is where the first input is. `to` may be given only a dtype."""
    if call.op == ops.TO:
        return call.name == "to" and all(
            isinstance(each, External) and each.root == "torch" for each in call.inputs[1:]
        )
    return call.op in _STAYS


def _placed_inputs(value: Value) -> Iterable[Value]:
    call = value.origin
    if call is None or isinstance(value, List) or call.op == ops.EITHER or call.op in _ARITHMETIC:
        return inputs_of(value)
    return call.args[:1] if _stays(call) and not _plain_loader(value) else ()


def _has_moved_sibling(program: Program, part: Value) -> bool:
    """A loader out of sight gives CPU batches if the loop moves another part of the batch."""
    batch = part.origin.first if part.origin and part.op == ops.UNPACK else None
    if batch is None or batch.origin is None or batch.op != ops.ELEMENT or not is_loader(batch.origin.first):
        return False
    siblings = [each.result for each in applied_to(program, batch, ops.UNPACK) if each.result is not part]
    return any(leaves_cpu(move) for each in siblings for move in applied_to(program, each, ops.TO))


def _plain_loader(batch: Value) -> Call | None:
    """How a batch's loader was made, if only `**kwargs` keeps its samples out of sight."""
    loader = batch.origin.first if batch.origin and batch.op == ops.ELEMENT else None
    if isinstance(loader, Object) and roles.LOADER in loader.types and not loader.cls and loader.arguments:
        return None if "collate_fn" in loader.arguments.keywords else loader.arguments
    return None


def _is_placed_by_a_caller(tensor: Value) -> bool:
    """It comes from an argument, and not by way of a tensor that is made here."""

    def sources(value: Value) -> Iterable[Value]:
        made = value.origin
        return () if made and (made.op in CREATIONS or made.name == "torch.from_numpy") else inputs_of(value)

    return any(isinstance(each, Argument) for each in ancestors(tensor, sources))


def _may_be_placed(part: Value, moved: set[Value]) -> bool:
    call = part.origin
    if call is None:
        return part in moved
    return (
        part in moved
        or call.op == ops.TO
        or "device" in call.keywords
        or any(hints.named(each, hints.DEVICE) for each in call.inputs)
    )
