from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Discarded
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    is_dataset_stage,
    is_out_of_place,
    is_read_later,
    is_tried_alone,
    is_written_call,
    subject_of,
)
from flake8_mlbugs.queries.fixes import assign_tensor
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import in_notebook, quote, starts_top_level_statement
from flake8_mlbugs.rules.base import Extent, Report, rule

# Broadcasting and type promotion mostly make up for the first two, and a detach is mostly idle.
_MOSTLY_HARMLESS = (ops.EXPAND, ops.CAST, ops.DETACH)


@rule("MLB038", Level.ERROR)
def result_dropped(program: Program) -> Iterator[Report]:
    """The result of an out-of-place tensor operation is dropped.

    `x.to(device)`, `x.masked_fill(...)` and `x.clamp(...)` give a new tensor and leave `x` as it was. As a
    statement they do nothing: the mask is never applied, or the tensor stays where it is. Modules, which
    move in place, make the habit easy to pick up. The same goes for `shuffle`, `filter`, `map`, `select` and
    the other stages of a Hugging Face data set.

    ## Example
    ```python
    import torch

    scores = torch.matmul(queries, keys)
    scores.masked_fill(mask, -1e9)
    weights = scores.softmax(-1)
    ```

    ## Fix
    ```python
    import torch

    scores = torch.matmul(queries, keys)
    scores = scores.masked_fill(mask, -1e9)
    weights = scores.softmax(-1)
    ```

    ## When to ignore
    When the call is only timed, or made to see whether it raises. Modules and receivers of unknown type
    are not reported, nor is a top-level expression in a notebook, which is shown.
    A dropped `expand`, cast or `detach` is in preview.
    """
    for dropped in program.events(Discarded):
        is_dataset = is_dataset_stage(dropped.value)
        at, call = dropped.at, (dropped.value.options()[0] if is_dataset else dropped.value).origin
        if not (
            call and call.node is at.node and is_written_call(at) and (is_dataset or is_out_of_place(call))
        ):
            continue
        subject, is_top_level = subject_of(call), starts_top_level_statement(at)
        is_a_move = call.op == ops.TO and call.name != "cpu"
        if is_top_level and not is_a_move and (not call.is_method or in_notebook(at)):
            continue
        # A bare `.cpu()` on a value that is not used again only waits for the GPU.
        is_read = is_read_later(at, subject)
        if (is_top_level or is_dataset or call.op in (ops.TO, ops.CAST)) and not is_read:
            continue
        if not call.name.endswith("broadcast_to") and not is_tried_alone(at):
            name = quote(subject, "its input")
            yield Report(
                at,
                f"{call.name.rpartition('.')[2]}() gives a new {'data set' if is_dataset else 'array'} "
                f"and leaves {name} unchanged, so this statement does nothing; assign the result",
                fix=assign_tensor(program, call, subject) if is_read else None,
                default_up_to=Extent.NONE if call.op in _MOSTLY_HARMLESS else Extent.ELSEWHERE,
            )
