from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GRAD, Backward
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import Change, Gradients, Link, is_in_place
from flake8_mlbugs.queries.fixes import compute_out_of_place
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients
from flake8_mlbugs.queries.values import Call, Value, constant, users_of
from flake8_mlbugs.rules.autograd._in_place import changes
from flake8_mlbugs.rules.base import Report, rule

_SAVE_RESULT = frozenset({ops.SIGMOID, ops.TANH, ops.RELU, ops.SOFTMAX, ops.LOG_SOFTMAX, ops.EXP, ops.SQRT})
_LAYERS_THAT_SAVE_INPUT = frozenset(
    {ops.LINEAR, ops.CONV, ops.CONV_TRANSPOSE, ops.BATCH_NORM, ops.LAYER_NORM}
)
_SAVE_INPUT = frozenset(
    {
        ops.LOG,
        ops.POW,
        ops.SQUARE,
        ops.SIN,
        ops.COS,
        ops.ABS,
        ops.MSE_LOSS,
        ops.NORM,
        ops.NORMALIZE,
        ops.STD,
        ops.VAR,
    }
)
_PRODUCTS = frozenset({ops.MUL, ops.MATMUL})
_SAVERS = _LAYERS_THAT_SAVE_INPUT | _SAVE_INPUT | _PRODUCTS


@rule("MLB033", Level.ERROR)
def saved_value_changed_in_place(program: Program) -> Iterator[Report]:
    """A tensor that autograd saved for the backward pass is changed in place.

    A sigmoid, ReLU, softmax or exponential keeps its result to compute its gradient; a layer or a product
    keeps its input. If that tensor is then overwritten, the forward pass works and `backward()` raises "one
    of the variables needed for gradient computation has been modified by an inplace operation", far from
    the line that is to blame.

    ## Example
    ```python
    import torch

    hidden = torch.relu(torch.nn.Linear(8, 8)(x))
    hidden += x
    hidden.sum().backward()
    ```

    ## Fix
    ```python
    import torch

    hidden = torch.relu(torch.nn.Linear(8, 8)(x))
    hidden = hidden + x
    hidden.sum().backward()
    ```

    ## When to ignore
    When the module is only ever run for inference. `+=` on a value that nothing saved, such as the output
    of a batch norm in a residual block, is not reported.
    """
    for change in program.shared(changes):
        at = change.at
        if at.op == ops.DROPOUT and not constant(at["p"], 0.5 if at["p"] is None else 0):
            continue
        if not (candidates := _possible_savers(program, change.target)):
            continue
        gradients = program.shared(Gradients)
        savers = {each for each in candidates if _saves(gradients, each, change)}
        for root in _differentiated(program, at) if savers else ():
            if saver := next((each for each in gradients.reached(root) if each in savers), None):
                assert saver.origin
                yield Report(
                    at.written_at,
                    f"{change.spelled} overwrites a tensor that {saver.op} ({program.where(saver.origin)}) "
                    "saved for the backward pass, so backward() raises; make a new tensor instead",
                    [(saver.origin, "saved here"), (at, "overwritten here")],
                    compute_out_of_place(program, at, change.target),
                )
                break


def _possible_savers(program: Program, target: Value) -> list[Value]:
    if roles.PARAMETER in target.types or not (target.is_duck or roles.TENSOR in target.types):
        return []
    results = [
        each.result for each in users_of(program, target, _SAVERS) if each.result and target in each.args[:2]
    ]
    return [target, *results] if target.op in _SAVE_RESULT else results


def _differentiated(program: Program, at: Call) -> list[Value]:
    """The losses of later backward passes; with none in sight, what the running `forward` returns."""
    if backwards := program.shared(HeldGradients).inside(at.entry, Backward):
        later = [each for each in backwards if each.at.born > at.born]
        return [each.loss for each in later if compatible(each.at.guards, at.guards)]
    forwards = [each for each in at.invocations if each.function.name == "forward"]
    result = forwards[-1].result if forwards else None
    return [result] if result and not any(each.value.op == ops.TRAINING for each in at.guards) else []


def _saves(gradients: Gradients, value: Value, change: Change) -> bool:
    call, target = value.origin, change.target
    if call is None or call.born >= change.at.born or GRAD in call.ambient:
        return False
    if not compatible(call.guards, change.at.guards):
        return False
    if value is target:
        return (
            call.op in _SAVE_RESULT
            and roles.NDARRAY not in value.types
            and gradients.link(value) is Link.LIVE
        )
    if is_in_place(call) or target not in call.args[:2]:
        return False
    if call.op in _LAYERS_THAT_SAVE_INPUT:
        return call.layer is not None
    if call.op in _PRODUCTS and len(call.args) == 2:
        other = call.args[call.args[0] is target]
        return roles.TENSOR in target.types and gradients.link(other) is Link.LIVE
    return call.op in _SAVE_INPUT and gradients.link(target) is Link.LIVE
