from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    FRAMEWORK,
    AttributeSet,
    Forward,
    LossComputed,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    WEIGHTED_OPS,
    cpu_source,
    has_default_device,
    is_off_cpu,
    is_placed_by_library,
    leaves_cpu,
    network_behind,
)
from flake8_mlbugs.queries.paths import Site, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import CREATIONS, covers, is_managed, overlap
from flake8_mlbugs.queries.values import (
    Call,
    Object,
    Value,
)
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB039", Level.ERROR, default_up_to=Extent.SCRIPT)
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
    When a hook, or a default device set outside the project, places the tensors. A model that moves its own
    input is not reported, nor is one under `DataParallel`, Accelerate or Fabric.
    """
    moves = [each for each in program.calls(ops.MOVE_MODULE) if each.name in ("to", "cuda", "cpu")]
    if not moves or is_placed_by_library(program):
        return
    for at, forward, source, role in _operands_on_cpu(program):
        model = forward.module
        move = next(
            (each for each in reversed(moves) if each.born < at.born and overlap(each.first, model)), None
        )
        if not (
            move and leaves_cpu(move) and covers(move.first, model) and compatible(move.guards, at.guards)
        ):
            continue
        if FRAMEWORK in at.ambient or (FRAMEWORK in source.ambient and source.op == ops.BATCH):
            continue
        if not is_managed(model) and not program.shared(has_default_device):
            yield Report(
                at,
                f"{name_of(move.first, 'the model')} was moved to a device ({program.where(move)}) but its "
                f"{role} ({program.where(source)}) is still on the CPU, which raises on a GPU; move it with "
                ".to(device)",
                [(move, "the model moves"), (source, "made on the CPU")],
                cause=source,
            )


def _operands_on_cpu(program: Program) -> Iterator[tuple[Site, Forward, Call, str]]:
    """The tensors that must be where a network's weights are, by where they were made."""
    for call in program.calls(*WEIGHTED_OPS):
        forward, layer = call.ambient.get(FORWARD), call.layer
        # A module whose code is out of sight may move its input.
        if (
            forward
            and layer
            and (call.op != ops.FORWARD or (isinstance(layer, Object) and not layer.is_duck))
        ):
            roles_in_order = ("input", "initial state") if call.op in (ops.RNN, ops.RNN_CELL) else ("input",)
            for operand, role in zip(call.args, roles_in_order, strict=False):
                if (source := cpu_source(program, operand, call)) and covers(forward.root.module, layer):
                    yield forward.root.at, forward.root, source, role
    for at, output, operand, role in _partners(program):
        if (forward := network_behind(output)) and (source := cpu_source(program, operand, at)):
            yield at, forward, source, role
    for call in program.calls(ops.ADD, ops.SUB, ops.MUL, ops.DIV):
        if len(call.args) == 2 and (forward := call.ambient.get(FORWARD)):
            for placed, own in (call.args, call.args[::-1]):
                made = cpu_source(program, own, call) if _has_rows(own) and is_off_cpu(placed) else None
                if made and _is_own_tensor(program, made):
                    yield call, forward.root, made, "own tensor"


def _partners(program: Program) -> Iterator[tuple[Call, Value, Value, str]]:
    """What a network's output is scored against."""
    for loss in program.events(LossComputed):
        if loss.target:
            yield loss.at, loss.prediction, loss.target, "target"
        weights = loss.at.keywords.get("weight") or loss.at.keywords.get("pos_weight")
        if (
            weights
            and _has_rows(weights)
            and not (loss.at.layer and _is_moved_or_held(program, loss.at.layer))
        ):
            yield loss.at, loss.prediction, weights, "loss weight"
    for call in program.calls(ops.SUB, ops.EQ):
        if FORWARD not in call.ambient and len(call.args) == 2:
            pairs = call.args, call.args[::-1]
            yield from ((call, output, target, "target") for output, target in pairs if _has_rows(target))


def _is_moved_or_held(program: Program, criterion: Value) -> bool:
    """A loss keeps its weights in a buffer, which moves with it."""
    return any(covers(each.first, criterion) for each in program.calls(ops.MOVE_MODULE)) or any(
        each.value is criterion and roles.MODULE in each.owner.types for each in program.events(AttributeSet)
    )


def _is_own_tensor(program: Program, made: Call) -> bool:
    """Whether a module made it, and no other statement replaces it, as an override of `_apply` does."""
    if FORWARD not in made.ambient and not any(each.function.name == "__init__" for each in made.invocations):
        return False
    stores = program.events(AttributeSet)
    return made.op in CREATIONS and not any(
        other.name == kept.name and other.at.node is not kept.at.node and other.owner is kept.owner
        for kept in stores
        if kept.value is made.result
        for other in stores
    )


def _has_rows(value: Value) -> bool:
    """A single number on the CPU may meet a tensor on any device."""
    return value.op == ops.BATCH or bool(value.shape and value.shape.axes and not value.shape.guessed)
