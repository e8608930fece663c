from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    FRAMEWORK,
    AttributeSet,
    Constructed,
    Discarded,
    Forward,
    ItemSet,
    LossComputed,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import WEIGHTED_OPS
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Guard, Site, compatible, is_loader
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import CREATIONS, covers, is_managed, overlap
from flake8_mlbugs.queries.values import (
    Argument,
    Call,
    Choice,
    Const,
    External,
    List,
    Object,
    Tuple,
    Value,
    ancestors,
    constant,
    contents_of,
    descendants,
    inputs_of,
    unwrapped,
)
from flake8_mlbugs.rules.base import Report, rule

_DEVICE_WORDS = ("device", "dev", "rank", "gpu", "cuda")
_ARITHMETIC = frozenset({ops.DIV, ops.SUB, ops.MUL, ops.ADD, ops.POW, ops.MATMUL})
_STAYS = _ARITHMETIC | frozenset(
    (
        *(ops.RESHAPE, ops.FLATTEN, ops.SQUEEZE, ops.UNSQUEEZE, ops.TRANSPOSE, ops.PERMUTE, ops.GETITEM),
        *(ops.UNPACK, ops.COPY, ops.CAST, ops.IDENTITY, ops.ELEMENT, ops.EITHER, ops.STACK, ops.CAT),
        *(ops.DETACH, ops.SPLIT, ops.CHUNK, ops.UNBIND, ops.EXPAND, ops.REPEAT, ops.PAD, ops.ONE_HOT),
        *(ops.INTERPOLATE, ops.NEW_LIKE, ops.RANDOM_LIKE, ops.MEAN, ops.STD, ops.NEG, ops.ABS, ops.EXP),
        *(ops.LOG, ops.SQRT, ops.SIN, ops.COS, ops.CLAMP, ops.NORMALIZE, ops.RELU, ops.TANH, ops.SIGMOID),
        *(ops.SOFTMAX, ops.LOG_SOFTMAX, ops.ACTIVATION, ops.DROPOUT, ops.BATCH_NORM, ops.LAYER_NORM),
        *(ops.POOL, ops.ADAPTIVE_POOL, ops.ARGMAX, Op("torch.nn.utils.rnn.pad_sequence")),
    )
)
_STAYS_WITH_FIRST = _STAYS - {ops.EITHER, ops.STACK, ops.CAT}
_MAY_BE_ON_CPU = _STAYS | CREATIONS | {ops.BATCH, ops.TO}
_MIXING = frozenset({ops.ADD, ops.SUB, ops.MUL, ops.DIV})
_VIEWS = frozenset({ops.GETITEM, ops.UNSQUEEZE, ops.RESHAPE, ops.EXPAND, ops.TRANSPOSE})
_PLACES_ITSELF = ("DataParallel", "Accelerator", "Fabric")


@rule("MLB039", Level.ERROR)
def input_left_on_cpu(program: Program) -> Iterator[Report]:
    """A model is moved to a device, and its input or target stays on the CPU.

    The program runs on a machine with no GPU, where the device is the CPU too, and raises "Expected all
    tensors to be on the same device" on the first one that has a GPU. The project's proof shows this with
    the `meta` device in place of a GPU.

    ## Example
    ```python
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Linear(8, 2).to(device)
    scores = model(torch.randn(4, 8))
    ```

    ## Fix
    ```python
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Linear(8, 2).to(device)
    scores = model(torch.randn(4, 8).to(device))
    ```

    ## When to ignore
    When a hook, or a default device set in another file, places the tensors. A model that moves its own
    input is not reported, nor is one under `DataParallel`, Accelerate or Fabric.
    """
    moves = [each for each in program.calls(ops.MOVE_MODULE) if each.name in ("to", "cuda", "cpu")]
    if not moves:
        return
    for at, forward, source, role in _operands_on_cpu(program):
        if program.shared(_is_placed_by_library):
            return
        move = next(
            (each for each in reversed(moves) if each.born < at.born and overlap(each.first, forward.module)),
            None,
        )
        if move is None or not _leaves_cpu(move) or not covers(move.first, forward.module):
            continue
        if (
            FRAMEWORK not in at.ambient
            and not is_managed(forward.module)
            and compatible(move.guards, at.guards)
        ):
            yield Report(
                at,
                f"{name_of(move.first, 'the model')} was moved to a device ({program.where(move)}) but its "
                f"{role} ({program.where(source)}) is still on the CPU, which raises on a GPU; move it with "
                ".to(device)",
                [(move, "the model moves"), (source, "made on the CPU")],
                cause=source,
            )


def _leaves_cpu(move: Call) -> bool:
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
            device, _DEVICE_WORDS
        )
    return hints.named(device, _DEVICE_WORDS)


def _is_placed_by_library(program: Program) -> bool:
    if program.calls(
        Op("torch.set_default_device"), Op("torch.set_default_tensor_type"), Op(".register_forward_pre_hook")
    ):
        return True
    if any(each.first.op == Op("torch.device") for each in program.calls(Op(".__enter__"))):
        return True
    return any(each.at.name.endswith(_PLACES_ITSELF) for each in program.events(Constructed))


def _operands_on_cpu(program: Program) -> Iterator[tuple[Site, Forward, Call, str]]:
    """The tensors that must be where a network's weights are, by where they were made."""
    own = [
        made
        for made in program.calls(*CREATIONS)
        if "device" not in made.keywords and made.name.startswith("torch.") and _is_in_a_module(made)
    ]
    given = [each for forward in program.events(Forward) for each in forward.at.inputs[1:]]
    for call in program.calls(*WEIGHTED_OPS) if own or not all(map(_is_plainly_placed, given)) else ():
        for operand in call.args[: 2 if call.op in (ops.RNN, ops.RNN_CELL) else 1]:
            source = _cpu_source(program, operand, call)
            if not source or not (forward := call.ambient.get(FORWARD)) or not (layer := call.layer):
                continue
            # A module whose code is out of sight may move its input.
            is_known = call.op != ops.FORWARD or (isinstance(layer, Object) and not layer.is_duck)
            if is_known and covers(forward.root.module, layer):
                role = "input" if operand is call.first else "initial state"
                yield forward.root.at, forward.root, source, role
    for loss in program.events(LossComputed):
        if loss.target and (source := _cpu_source(program, loss.target, loss.at)):
            if forward := _network_behind(loss.prediction):
                yield loss.at, forward, source, "target"
        weights = loss.at.keywords.get("weight") or loss.at.keywords.get("pos_weight")
        if (
            weights
            and _has_rows(weights)
            and not (loss.at.layer and _is_moved_or_held(program, loss.at.layer))
        ):
            if (source := _cpu_source(program, weights, loss.at)) and (
                forward := _network_behind(loss.prediction)
            ):
                yield loss.at, forward, source, "loss weight"
    for made in own:
        yield from _mixed_in_forward(program, made)
    for call in program.calls(ops.SUB, ops.EQ):
        if FORWARD not in call.ambient and len(call.args) == 2:
            for output, target in (call.args, call.args[::-1]):
                if _has_rows(target) and (forward := _network_behind(output)):
                    if source := _cpu_source(program, target, call):
                        yield call, forward, source, "target"


def _is_in_a_module(made: Call) -> bool:
    return FORWARD in made.ambient or any(each.function.name == "__init__" for each in made.invocations)


def _is_moved_or_held(program: Program, criterion: Value) -> bool:
    """A loss keeps its weights in a buffer, which moves with it."""
    return any(covers(each.first, criterion) for each in program.calls(ops.MOVE_MODULE)) or any(
        each.value is criterion and roles.MODULE in each.owner.types for each in program.events(AttributeSet)
    )


def _mixed_in_forward(program: Program, made: Call) -> Iterator[tuple[Site, Forward, Call, str]]:
    """A tensor that a module makes for itself, and that is no buffer, meets its input or a layer's output."""
    for call in descendants(program, made, _MIXING | _VIEWS, _VIEWS):
        if call.op in _MIXING and len(call.args) == 2 and (forward := call.ambient.get(FORWARD)):
            for placed, own in (call.args, call.args[::-1]):
                moved = unwrapped(placed, _STAYS_WITH_FIRST).origin
                is_placed = _network_behind(placed) or (moved and moved.op == ops.TO and _leaves_cpu(moved))
                if (
                    is_placed
                    and _has_rows(own)
                    and _cpu_source(program, own, call) is made
                    and not _is_set_again(program, made)
                ):
                    yield call, forward.root, made, "own tensor"


def _is_set_again(program: Program, made: Call) -> bool:
    """Whether some other statement assigns the attribute that holds it, as an override of `_apply` does."""
    stores = program.events(AttributeSet)
    return any(
        other.name == kept.name and other.at.node is not kept.at.node and other.owner is kept.owner
        for kept in stores
        if kept.value is made.result
        for other in stores
    )


def _has_rows(value: Value) -> bool:
    """A single number on the CPU may meet a tensor on any device."""
    return value.op == ops.BATCH or bool(value.shape and value.shape.axes and not value.shape.guessed)


def _network_behind(output: Value) -> Forward | None:
    """The pass of a network that left this tensor on its device."""
    made = unwrapped(output, _STAYS_WITH_FIRST).origin
    forward = made.ambient.get(FORWARD) if made and made.op in WEIGHTED_OPS else None
    return forward.root if forward else None


def _means_no_gpu(guard: Guard) -> bool:
    is_about_gpus = guard.value.op == Op("torch.cuda.is_available") or hints.named(guard.value, _DEVICE_WORDS)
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


def _is_plainly_placed(value: Value) -> bool:
    """The usual case: its first inputs lead back to a layer, a move, or something else that is no source."""
    while (call := value.origin) and call.op in _STAYS and call.args:
        if call.op in (ops.UNPACK, ops.ELEMENT):
            return False
        value = call.args[0]
    if call is None or isinstance(value, List):
        return not isinstance(value, (Const, Tuple, List))
    return call.op not in _MAY_BE_ON_CPU or (call.op == ops.TO and call.name != "cpu" and not _stays(call))


def _cpu_source(program: Program, value: Value, use: Site) -> Call | None:
    """Where a tensor that is surely on the CPU was made."""
    if _is_plainly_placed(value) or any(map(_means_no_gpu, use.guards)):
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
        elif call.op == ops.BATCH:
            if any(_may_be_placed(part, moved) for part in ancestors(call.first)):
                return None
            source = source or call
        elif made := _plain_loader(each):
            if any(_may_be_placed(part, moved) for part in ancestors(made.first)):
                return None
            source = source or call
        elif _has_moved_sibling(program, each) or (call.op == ops.TO and call.name == "cpu"):
            source = source or call
        elif not _stays(call) or call.name in ("type", "type_as"):
            return None
    return source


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
    moved = [each.first for each in program.calls(ops.TO) if _leaves_cpu(each)]
    return any(
        each is not part and each.origin and each.op == ops.UNPACK and each.origin.first is batch
        for each in moved
    )


def _plain_loader(batch: Value) -> Call | None:
    """How a batch's loader was made, if only `**kwargs` keeps its samples out of sight."""
    loader = batch.origin.first if batch.origin and batch.op == ops.ELEMENT else None
    if isinstance(loader, Object) and roles.LOADER in loader.types and not loader.cls and loader.arguments:
        return None if "collate_fn" in loader.arguments.keywords else loader.arguments
    return None


def _may_be_placed(part: Value, moved: set[Value]) -> bool:
    call = part.origin
    if call is None:
        return part in moved
    return (
        part in moved
        or call.op == ops.TO
        or "device" in call.keywords
        or any(hints.named(each, _DEVICE_WORDS) for each in call.inputs)
    )
