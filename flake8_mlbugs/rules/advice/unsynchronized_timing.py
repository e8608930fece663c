from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Backward, Forward
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import speaks_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import never_waits, timed_stretches
from flake8_mlbugs.rules.base import Report, rule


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
    for start, end in timed_stretches(program):
        work = [each.at for kind in (Forward, Backward) for each in program.events(kind, end.entry)]
        timed = [each for each in work if start.born < each.born < end.born]
        last = max(timed, key=lambda each: each.born, default=None)
        # Around a whole loop, only the work of its last round is missed.
        if not last or any(loop.born > start.born for loop in last.loops):
            continue
        if speaks_of(program, r"\bcuda\b") and never_waits(program, last, end):
            yield Report(
                end,
                f"the clock is read while the GPU may still be working ({program.where(last)}), so the time "
                "is too short; call torch.cuda.synchronize() before each reading",
                [(start, "the timing starts"), (last, "this only queues the work")],
                cause=start,
            )
