"""Measure `mlbugs server` through its protocol, with its wait for a pause in typing switched off.

    latency   from an edit to that file's findings, in 16 research repositories
    memory    the server's resident memory over many edits of a small project

An edit adds a statement, or takes it out again. The files and the lines are a seeded sample.
CPU time is the server's, and is measured on Linux only.
"""

from __future__ import annotations

import argparse
import ast
import math
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import comma_separated, fail, print_table
from benchmarks.editor.client import Client, span
from benchmarks.sources import Store, add_store_options, research_sources
from benchmarks.speed.per_file import TRAINS

PARTS = ("latency", "memory")
SCRIPT = """\
import torch
from net import Net

model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scores = model(torch.randn(8, 4))
"""
NET = """\
from torch import nn

class Net(nn.Linear):
    def __init__(self):
        super().__init__(4, 2)
"""


class Editable(NamedTuple):
    path: Path
    text: str
    places: list[tuple[int, int]]
    """The line and indentation of each statement before which another may go."""


class Timing(NamedTuple):
    wall_ms: float
    cpu_ms: float
    path: Path


def cpu_seconds(client: Client) -> float:
    # Linux's number for the CPU clock of another process, as `clock_getcpuclockid` gives it.
    return time.clock_gettime(~client.process.pid << 3 | 2) if sys.platform == "linux" else math.nan


def resident_mb(client: Client) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(client.process.pid)])) / 1024


def editable(path: Path) -> Editable | None:
    try:
        text = path.read_text(encoding="utf-8-sig")
        tree = ast.parse(text)
    except (SyntaxError, ValueError, OSError):
        return None
    lines = text.split("\n")
    bodies = (node.body for node in ast.walk(tree) if isinstance(node, ast.Module | ast.FunctionDef))
    simple = (each for body in bodies for each in body if isinstance(each, ast.Assign | ast.Return))
    places = [(each.lineno - 1, each.col_offset) for each in simple]
    places = [(line, indent) for line, indent in places if not lines[line][:indent].strip()]
    return Editable(path, text, places) if places else None


def sample(paths: list[Path], size: int, chance: random.Random) -> list[Editable]:
    shuffled = filter(None, map(editable, chance.sample(paths, len(paths))))
    return [each for _, each in zip(range(size), shuffled, strict=False)]


def time_edits(client: Client, file: Editable, edits: int, chance: random.Random) -> Iterator[Timing]:
    """The first timing is that of opening the file."""
    uri = file.path.as_uri()
    for number in range(edits + 1):
        if number % 2:
            line, indent = chance.choice(file.places)
        wall, cpu = time.perf_counter(), cpu_seconds(client)
        if number == 0:
            client.open(uri, file.text)
        elif number % 2:
            margin = file.text.split("\n")[line][:indent]
            client.edit(uri, f"{margin}typed = {number}\n", span(line, 0, line, 0))
        else:
            client.edit(uri, "", span(line, 0, line + 1, 0))
        client.wait_for_findings(uri)
        yield Timing(1000 * (time.perf_counter() - wall), 1000 * (cpu_seconds(client) - cpu), file.path)
        client.settle()  # as the pause before the next edit does, this lets the server free its garbage
        if failures := [each for each in client.diagnostics[uri] if each.get("code") in ("MLB900", None)]:
            fail(f"{file.path}: {failures[0]['message']}")
    client.close(uri)
    client.settle()


def percentiles(values: Sequence[float]) -> list[str]:
    ordered = sorted(values)
    return [f"{ordered[math.ceil(share * len(ordered)) - 1]:.0f}" for share in (0.5, 0.95, 1)]


def measure_latency(folders: list[Path], options: argparse.Namespace) -> None:
    timings: dict[str, list[Timing]] = {
        "edit, any file": [],
        "edit, training script": [],
        "opening a file": [],
    }
    with Client(folders[0]) as client:
        client.open("untitled:warm-up", SCRIPT)
        client.settle()
        client.close("untitled:warm-up")
        warm = cpu_seconds(client)
        for folder in folders:
            chance = random.Random(f"{options.seed} {folder.name}")
            paths = sorted(path for path in folder.rglob("*.py") if path.is_file())
            training = [path for path in paths if TRAINS.search(path.read_text("utf-8", "replace"))]
            for kind, among in (("edit, any file", paths), ("edit, training script", training)):
                for file in sample(among, options.files, chance):
                    opening, *edits = time_edits(client, file, options.edits, chance)
                    timings["opening a file"].append(opening)
                    timings[kind] += edits
        memory, spent = resident_mb(client), cpu_seconds(client) - warm
        waited_for = sum(each.cpu_ms for timed in timings.values() for each in timed) / 1000
    print_table(
        (
            "Milliseconds",
            "Count",
            "Median",
            "95%",
            "Worst",
            "CPU median",
            "CPU 95%",
            "CPU worst",
            "Worst file",
        ),
        [
            (
                kind,
                len(timed),
                *percentiles([each.wall_ms for each in timed]),
                *percentiles([each.cpu_ms for each in timed]),
                "/".join(max(timed).path.parts[-3:]),
            )
            for kind, timed in timings.items()
            if timed
        ],
    )
    print(f"\nCPU: {waited_for:.1f} s until the findings were out, and {spent - waited_for:.1f} s afterwards")
    print(f"Resident memory after {len(folders)} projects: {memory:.0f} MB")


def measure_memory(edits: int) -> None:
    """Each text is new. One in ten is half typed; one is the imported file's, with hints and a hover."""
    with tempfile.TemporaryDirectory() as folder, Client(root := Path(folder).resolve()) as client:
        script, net = (root / "train.py").as_uri(), (root / "net.py").as_uri()
        client.open(net, NET)
        client.open(script, SCRIPT)
        rows = []
        for number in range(1, edits + 1):
            uri, text = (net, NET) if number % 10 == 0 else (script, SCRIPT)
            client.edit(uri, f"{text}name_{number} = {'(' * (number % 10 == 5)}{number}\n")
            client.wait_for_findings(uri)
            if number % 10 == 0:
                where = {"textDocument": {"uri": script}}
                hints = client.request("textDocument/inlayHint", **where, range=span(0, 0, 9, 0))
                hover = client.request("textDocument/hover", **where, position={"line": 5, "character": 0})
                if not (hints and hover):
                    fail("the server gave no shape")
                client.heard.clear()
            if number % max(edits // 10, 1) == 0:
                rows.append((number, f"{resident_mb(client):.1f}"))
    print_table(("Edits", "Resident memory, MB"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        "scripts/benchmark editor", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "folders", nargs="*", type=Path, help="projects to measure on, in place of the research repositories"
    )
    parser.add_argument("--only", type=comma_separated, default=PARTS, help=f"some of {','.join(PARTS)}")
    parser.add_argument("--files", type=int, default=5, help="files of each kind in each project")
    parser.add_argument("--edits", type=int, default=4, help="edits of each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--memory-edits", type=int, default=10_000, metavar="N")
    add_store_options(parser)
    options = parser.parse_args()
    if not set(options.only) <= set(PARTS) or min(options.files, options.edits, options.memory_edits) < 1:
        parser.error(f"--only takes {','.join(PARTS)}; the counts start at 1")
    if missing := [folder for folder in options.folders if not folder.is_dir()]:
        parser.error(f"there is no folder {missing[0]}")
    if "latency" in options.only:
        store = Store.of(options)._replace(with_configs=True)
        folders = [folder.resolve() for folder in options.folders] or [*map(store.folder, research_sources())]
        measure_latency(folders, options)
    if "memory" in options.only:
        measure_memory(options.memory_edits)


if __name__ == "__main__":
    main()
