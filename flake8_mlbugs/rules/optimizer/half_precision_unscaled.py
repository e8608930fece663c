from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AUTOCAST, FORWARD, Autocast, Backward, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site, compatible, guards_for, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import LOSS_SCALING, HeldGradients, gradients_off
from flake8_mlbugs.queries.values import Const, Value, constant
from flake8_mlbugs.rules.base import Report, rule

_AUTOCASTS = Op("torch.autocast"), Op("torch.cuda.amp.autocast")
_OTHER_DEFAULT = Op("torch.set_autocast_gpu_dtype"), Op("torch.set_autocast_dtype")
_LARGE_FACTOR = 64


@rule("MLB073", Level.WARNING)
def half_precision_unscaled(program: Program) -> Iterator[Report]:
    """A model is trained under float16 `autocast` with no `GradScaler`.

    The backward pass then runs in float16 too, where gradients below about 6e-8 become zero. Layers far from
    the loss stop learning, and an overflow is not skipped. On CUDA, float16 is the default of `autocast`.

    ## Example
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    scaler = torch.amp.GradScaler()
    for x, y in loader:
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = criterion(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    ```

    ## When to ignore
    When the optimizer scales the loss itself. bfloat16 needs no scaler and is not reported, nor is a backward
    pass that a framework runs.
    """
    is_cast = program.calls(*_AUTOCASTS) and not program.calls(*_OTHER_DEFAULT)
    for backward in program.events(Backward) if is_cast else ():
        at = backward.at
        if backward.by_framework or not program.events(Step, at.entry) or _is_scaled_by_hand(backward.loss):
            continue
        calls = [each.origin for each in program.shared(HeldGradients).sources(backward.loss) if each.origin]
        casts = [
            each.ambient.get(AUTOCAST)
            for each in calls
            if each.ambient.get(FORWARD) and not gradients_off(each)
        ]
        halves = [each for each in casts if each and each.half and _is_on(each, at)]
        cast = max(halves, key=lambda each: each.at.born, default=None)
        if cast and program.never(
            LOSS_SCALING, of=backward.loss, between=inside(at.entry, at.under(cast.at.guards))
        ):
            yield Report(
                at,
                f"this backward runs through float16 autocast ({program.where(cast.at)}) with no GradScaler, "
                "so small gradients become zero; use scaler.scale(loss).backward(), or dtype=torch.bfloat16",
                [(cast.at, "computes in float16")],
                cause=cast.at,
            )


def _is_scaled_by_hand(loss: Value) -> bool:
    return any(
        hints.named(each, ("scale", "scaler"))
        or (isinstance(number := constant(each), (int, float)) and number >= _LARGE_FACTOR)
        for each in (loss.origin.args if loss.origin and loss.op == ops.MUL else ())
    )


def _is_on(cast: Autocast, at: Site) -> bool:
    enabled = cast.at["enabled"]
    wanted = guards_for(enabled, True) if enabled and not isinstance(enabled, Const) else ()
    return compatible((*cast.at.guards, *wanted), at.guards)
