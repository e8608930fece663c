from __future__ import annotations

from collections.abc import Iterator, Sequence

from flake8_mlbugs.domain.events import LossShapes
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, cannot_match
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.modes import is_sure_to_clash
from flake8_mlbugs.queries.paths import may_be_avoided
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import is_caught, operand_text
from flake8_mlbugs.queries.values import broadcast_behind, misread_behind, regrouping_behind
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.shapes._wording import placed, shape_evidence, squeeze_fix

_BROADCASTS = "so it broadcasts and compares entries that do not belong together"
_SQUEEZE = "drop the last axis with squeeze(-1)"


@rule(
    "MLB011", Level.ERROR, yields_to=("MLB010", "MLB012", "MLB016", "MLB028"), default_up_to=Extent.ELSEWHERE
)
def loss_shapes_differ(program: Program) -> Iterator[Report]:
    """A loss is given a prediction and a target whose shapes do not go together.

    `MSELoss`, `L1Loss` and their kin only warn, and broadcast. With `[N, 1]` against `[N]` every prediction
    is compared with every target, and the model learns the mean. The other losses raise.

    ## Example
    ```python
    import torch
    from torch import nn

    model = nn.Linear(8, 1)
    x, y = torch.randn(64, 8), torch.randn(64)
    loss = nn.MSELoss()(model(x), y)
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    model = nn.Linear(8, 1)
    x, y = torch.randn(64, 8), torch.randn(64)
    loss = nn.MSELoss()(model(x).squeeze(-1), y)
    ```

    ## When to ignore
    When one target is meant for several predictions. `expand_as` says so, and silences PyTorch's warning too.
    """
    for loss in program.events(LossShapes):
        advice = _class_advice(loss.prediction, loss.target) if loss.by_class else _element_advice(loss)
        call = loss.at
        if advice is None or may_be_avoided(call) or misread_behind(program, loss):
            continue
        prediction, target = call["input"], call["target"]
        assert prediction and target
        column = (
            prediction if len(loss.prediction.axes) >= len(loss.target.axes) and not loss.by_class else target
        )
        unit = loss.prediction.axes[-1] if column is prediction and advice == _SQUEEZE else None
        stretches = loss.broadcasts and not _clash(loss.prediction.axes, loss.target.axes, units=False)
        if stretches and _keeps_all_pairs(loss):
            continue
        if not stretches and (
            is_caught(call, ("RuntimeError", "ValueError"))
            or (advice != _SQUEEZE and not is_sure_to_clash(program, call, [loss.prediction, loss.target]))
        ):
            continue
        yield Report(
            loss.fit or call,
            f"{call.name.rpartition('.')[2]} compares {operand_text(call, prediction, 'a prediction')} "
            f"{placed(program, loss.prediction, unit)} with {operand_text(call, target, 'a target')} "
            f"{placed(program, loss.target)}, "
            f"{_BROADCASTS if stretches else 'which raises'}; {advice}",
            [shape_evidence(loss.prediction, unit), shape_evidence(loss.target)],
            squeeze_fix(program, call, column) if advice == _SQUEEZE else None,
            cause=broadcast_behind(program, call) or regrouping_behind(loss.prediction) or call,
        )


def _keeps_all_pairs(loss: LossShapes) -> bool:
    """Each example has a table of losses that the caller goes on to weigh, as in quantile regression."""
    rank = loss.prediction.rank or 0
    return rank > 2 and rank == loss.target.rank and loss.at.const("reduction") == "none"


def _clash(these: Sequence[Axis], those: Sequence[Axis], *, units: bool = True) -> bool:
    """Whether axes that are lined up from the end differ; without `units`, a 1 fits anything."""
    return any(
        cannot_match(a.size, b.size) and (units or 1 not in (a.size, b.size))
        for a, b in zip(these[::-1], those[::-1], strict=False)
    )


def _is_column_of(column: Shape, vector: Shape) -> bool:
    if not column.axes or column.axes[-1].size != 1 or not vector.rank or vector.axes[-1].size == 1:
        return False
    if column.open:
        return vector.rank == 1 == len(column.axes)
    return len(column.axes) == vector.rank + 1 and not _clash(column.axes[:-1], vector.axes)


def _keeps_a_channel(image: Shape, mask: Shape) -> bool:
    """`[N, 1, H, W]` against `[N, H, W]`, where the two batch axes do not line up."""
    if not mask.rank or image.rank != mask.rank + 1 or mask.rank < 2 or image.axes[1].size != 1:
        return False
    rows = image.axes[0]
    return rows.size == mask.axes[0].size != 1 and not _clash(image.axes[2:], mask.axes[1:])


def _element_advice(loss: LossShapes) -> str | None:
    prediction, target = loss.prediction, loss.target
    if _is_column_of(prediction, target) or _is_column_of(target, prediction):
        return _SQUEEZE
    if prediction.guessed or target.guessed:
        return None
    if _keeps_a_channel(prediction, target) or _keeps_a_channel(target, prediction):
        return "drop the channel axis with squeeze(1)"
    ranks_differ = None is not prediction.rank != target.rank is not None
    if loss.broadcasts:
        # One value or one row for all predictions is mostly meant, and a leading 1 changes nothing.
        wide = [each for each in target.axes if each.size != 1]
        if not wide and not target.open:
            return None
        shared = len(wide) == 1 and wide[0] is target.axes[-1] and not wide[0].counts_examples
        ranks_differ = ranks_differ and any(
            a.counts_examples != b.counts_examples and a.size != b.size != 1 != a.size
            for a, b in zip(prediction.axes[::-1], target.axes[::-1], strict=False)
        )
        if shared and not _clash(prediction.axes[-1:], wide):
            return None
    return "give both the same shape" if ranks_differ or _clash(prediction.axes, target.axes) else None


def _class_advice(scores: Shape, target: Shape) -> str | None:
    if scores.guessed or target.guessed or target.open or not scores.axes:
        return None
    classes = scores.axes[-1]
    if (
        target.rank == 2
        and target.axes[1].size == 1
        and (scores.rank == 2 or (scores.open and classes.role is Role.FEATURE and len(scores.axes) == 1))
    ):
        return (
            _SQUEEZE
            if (isinstance(classes.size, int) and classes.size != 1)
            or (classes.role is Role.FEATURE and classes.size != 1)
            else None
        )
    if scores.open or len(scores.axes) < 2:
        return None
    expected = scores.axes if target.rank == scores.rank else (scores.axes[0], *scores.axes[2:])
    if len(target.axes) == len(expected) > 1 and classes.role is Role.FEATURE and target.rank != scores.rank:
        if [each.size for each in target.axes] == [
            each.size for each in scores.axes[:-1]
        ] and classes.size != target.axes[-1].size:
            return "move the class axis to place 1, or flatten both"
    if len(target.axes) != len(expected) or _clash(expected, target.axes):
        return f"the target must be {scores.having((scores.axes[0], *scores.axes[2:]), scores.at)}"
    return None
