from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import Gradients, changes, is_surely_recorded, savers_of
from flake8_mlbugs.queries.fixes import compute_out_of_place
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import TRIED, compatible, run_together
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Call, Value, constant, operands_through
from flake8_mlbugs.rules.base import Extent, Report, rule

_MODES = (ops.TRAINING, ops.Op("torch.is_grad_enabled"))
_FLAGS = frozenset({ops.BITOR, ops.BITAND, ops.EITHER, ops.NOT, ops.BOOL})
_INFERRING = frozenset({"sample", "generate", "predict", "infer", "inference"})


@rule("MLB033", Level.ERROR, default_up_to=Extent.SCRIPT)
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
    of a batch norm or of `ReLU6`, is not reported.
    """
    for change in program.shared(changes):
        at = change.at
        if at.op == ops.DROPOUT and not constant(at["p"], 0.5 if at["p"] is None else 0):
            continue
        savers = {
            each.result: each
            for each in savers_of(program, change.target)
            if each.born < at.born
            and run_together(each, at)
            and each.ambient.get(TRIED) is at.ambient.get(TRIED)
        }
        roots = _differentiated(program, at) if savers else ()
        reached = (each for root in roots for each in program.shared(Gradients).reached(root))
        saver = next((savers[each] for each in reached if each in savers), None)
        if saver and _is_one_pass(program, saver, at) and is_surely_recorded(program, at):
            yield Report(
                at.written_at,
                f"{change.spelled} overwrites a tensor that {saver.op} ({program.where(saver)}) "
                "saved for the backward pass, so backward() raises; make a new tensor instead",
                [(saver, "saved here"), (at, "overwritten here")],
                compute_out_of_place(program, at, change.target),
            )


def _differentiated(program: Program, at: Call) -> list[Value]:
    """The losses of later backward passes; with none in sight, what the running `forward` returns."""
    if backwards := program.events(Backward, at.entry):
        later = [each for each in backwards if each.at.born > at.born]
        return [each.loss for each in later if compatible(each.at.guards, at.guards)]
    forwards = [each for each in at.invocations if each.function.name == "forward"]
    result = forwards[-1].result if forwards else None
    return [result] if result and not _may_be_inference(at) else []


def _may_be_inference(at: Call) -> bool:
    """It hangs on the module's mode, or lies in a method that is named for inference."""
    if any(part.op in _MODES for each in at.guards for part in operands_through(each.value, _FLAGS)):
        return True
    return any(not _INFERRING.isdisjoint(hints.words(each.function.name)) for each in at.invocations)


def _is_one_pass(program: Program, saver: Call, change: Call) -> bool:
    """With no backward in sight, the helpers of two other files may be candidates for one place."""
    files = {saver.module, change.module} - {program.module}
    return len(files) < 2 or bool(program.events(Backward, change.entry))
