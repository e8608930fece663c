"""Two CPU processes that run the same programs, joined by PyTorch's gloo backend on loopback."""

import contextlib
import multiprocessing
import os
import runpy
import sys
import traceback
from datetime import timedelta

from harness import Run

PATIENCE = 300
"""Seconds. Only a process that hangs waits so long."""


@contextlib.contextmanager
def two_processes(folder):
    """Gives a function that runs a file in both. Its run has `results`: the global `result` of each rank."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["torch", "torch._dynamo", "torch.distributed.fsdp", "accelerate", "datasets"]
    )
    pipes = [context.Pipe() for _ in range(2)]
    ranks = [
        context.Process(target=_serve, args=(rank, str(folder / "store"), theirs))
        for rank, (_, theirs) in enumerate(pipes)
    ]
    for process, (_, theirs) in zip(ranks, pipes, strict=True):
        process.start()
        theirs.close()

    def run(path):
        for ours, _ in pipes:
            ours.send(str(path))
        answers = [ours.recv() if ours.poll(PATIENCE) else (None, "no answer") for ours, _ in pipes]
        error = next((RuntimeError(text) for _, text in answers if text), None)
        return Run({"results": [result for result, _ in answers]}, error, [])

    try:
        yield run
    finally:
        for process in ranks:
            process.kill()
            process.join()


def _serve(rank, store, pipe):
    import torch

    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo", MASTER_ADDR="127.0.0.1")
    torch.set_num_threads(1)
    torch.distributed.init_process_group(
        "gloo", f"file://{store}", timedelta(seconds=PATIENCE), world_size=2, rank=rank
    )
    while True:
        path = pipe.recv()
        try:
            pipe.send((runpy.run_path(path, run_name="__main__")["result"], ""))
        except Exception:
            pipe.send((None, traceback.format_exc()))
