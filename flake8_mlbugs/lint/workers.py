"""Spreads jobs over worker processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from functools import cache
from itertools import repeat
from typing import TypeVar

from flake8_mlbugs.cache.workspace import workspace_for_run
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.lint.job import Job
from flake8_mlbugs.source.workspace import Workspace

FILES_WORTH_A_WORKER = 16
MAX_CHUNK = 16
_MAX_WINDOWS_WORKERS = 61
_Result = TypeVar("_Result")


def run_jobs(
    work: Callable[[Job, Workspace], _Result],
    jobs: Sequence[Job],
    workers: int | None,
    prepare: Callable[[], object] | None = None,
    *,
    cache_folder: str | None = None,
) -> Generator[_Result, None, None]:
    """What `work` gives for each job, in order. With `workers` None, uses as many cores as will pay off.

    `prepare` is called in each new process. Raises UsageError if a process is killed.
    """
    workers = min(workers or min(_cores(), len(jobs) // FILES_WORTH_A_WORKER), len(jobs))
    if workers <= 1:
        yield from map(work, jobs, repeat(workspace_for_run(cache_folder)))
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    if os.name == "nt":
        workers = min(workers, _MAX_WINDOWS_WORKERS)
    others = set(multiprocessing.active_children())
    try:
        pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(prepare,))
    except (OSError, NotImplementedError):  # sandboxes without semaphores
        yield from map(work, jobs, repeat(workspace_for_run(cache_folder)))
        return
    # Neighbouring files import the same modules, so a chunk shares its worker's cache.
    size = max(1, min(MAX_CHUNK, len(jobs) // (workers * 4)))
    try:
        # Not `pool.map`: the futures that it cancels on Ctrl-C make the pool's own thread fail noisily.
        futures = [
            pool.submit(_run_chunk, work, jobs[start : start + size], cache_folder)
            for start in range(0, len(jobs), size)
        ]
        for future in futures:
            yield from future.result()
    except BrokenProcessPool:
        raise UsageError("a worker process was killed, perhaps for lack of memory; try fewer jobs") from None
    except BaseException:
        for process in set(multiprocessing.active_children()) - others:
            process.terminate()
        raise
    finally:
        pool.shutdown()


def _run_chunk(
    work: Callable[[Job, Workspace], _Result], jobs: Sequence[Job], cache_folder: str | None
) -> list[_Result]:
    return [work(job, _workspace_of_this_worker(cache_folder)) for job in jobs]


@cache
def _workspace_of_this_worker(cache_folder: str | None) -> Workspace:
    return workspace_for_run(cache_folder)


def _start_worker(prepare: Callable[[], object] | None) -> None:
    import signal
    import threading

    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if prepare:
        prepare()


def _end_with_parent() -> None:
    """A parent that is killed cannot end its workers, and they would hold its output open for ever."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
