from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward, Forward, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.advice._vocabulary import mentions
from flake8_mlbugs.rules.base import Report, rule

_CLOCKS = (
    *(Op("time.time"), Op("time.time_ns"), Op("time.perf_counter"), Op("time.perf_counter_ns")),
    *(Op("time.monotonic"), Op("time.monotonic_ns"), Op("timeit.default_timer")),
    Op("datetime.datetime.now"),
)
_WAITS = (
    *(ops.ITEM, ops.NUMPY, ops.TOLIST, Op("torch.cuda.synchronize")),
    *(Op("torch.accelerator.synchronize"), Op(".synchronize")),
)


@rule("MLB807", Level.OPT_IN)
def unsynchronized_timing(program: Program) -> Iterator[Report]:
    """CUDA work is timed with no synchronization.

    CUDA calls return before the GPU has done the work, so the clock measures how long it took to queue it.

    ## Example
    ```python
    import time

    model = nn.Linear(512, 512).cuda()
    start = time.perf_counter()
    output = model(x.cuda())
    elapsed = time.perf_counter() - start
    ```

    ## Fix
    ```python
    import time

    model = nn.Linear(512, 512).cuda()
    torch.cuda.synchronize()
    start = time.perf_counter()
    output = model(x.cuda())
    torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    ```

    ## When to ignore
    When the time spans so many batches that the last one does not matter.
    """
    if not program.events(Forward) or not program.calls(*_CLOCKS) or not mentions(program, r"\bcuda\b"):
        return
    work = [each.at for kind in (Forward, Backward) for each in program.events(kind)]
    waits: list[Site] = [
        *program.calls(*_WAITS),
        *(each for each in program.calls(ops.TO) if each.name == "cpu"),
    ]
    waits += [each.at for each in program.events(Unseen) if each.at.name == "synchronize"]
    for difference in program.calls(ops.SUB):
        end, start = (each.origin for each in (*difference.args, *difference.args)[:2])
        if not (start and end and start.op in _CLOCKS and end.op in _CLOCKS):
            continue
        timed = [each for each in work if start.born < each.born < end.born]
        last = max(timed, key=lambda each: each.born, default=None)
        # Around a whole loop, only the work of its last round is missed.
        if not last or any(loop.born > start.born for loop in last.loops):
            continue
        if not any(last.born < each.born < end.born for each in waits):
            yield Report(
                end,
                f"the clock is read while the GPU may still be working ({program.where(last)}), so the time "
                "is too short; call torch.cuda.synchronize() before each reading",
                [(start, "the timing starts"), (last, "this only queues the work")],
                cause=start,
            )
