"""Measure CPU time and memory, beside pyflakes, plain flake8 and torch-preflight in the same run.

    tools     whole processes with no cache: on ML code, one script, and standard-library code with no ML
    scripts   median, 99th percentile and worst time of one training script
    scaling   ten times the files, functions, branches, notebook cells and configs
    cache     a second run with no change and after one edit; one file of 5,000
    grade     tier 1 of `mlbugs grade` on the example exercises, in a running process

With no folder, the ML code is 16 research repositories and pytorch/examples, downloaded on first use.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import sysconfig
import tempfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmarks.common import comma_separated, fail
from benchmarks.peers.__main__ import install
from benchmarks.sources import Store, add_store_options, pinned_sources, research_sources
from benchmarks.speed.cached import time_cached_runs
from benchmarks.speed.grading import time_grading
from benchmarks.speed.per_file import time_training_scripts
from benchmarks.speed.processes import PEER, compare
from benchmarks.speed.scaling import show_scaling

PARTS = ("tools", "scripts", "scaling", "cache", "grade")
EXAMPLES = "pytorch/examples"
ONE_SCRIPT = "mnist/main.py"
NO_ML_PACKAGES = ("asyncio", "email", "http", "json", "logging", "urllib", "xml")


def python_files(folders: Iterable[Path]) -> list[Path]:
    return sorted(path for folder in folders for path in folder.resolve().rglob("*.py") if path.is_file())


def ml_code(options: argparse.Namespace) -> dict[str, list[Path]]:
    if options.folders:
        return {
            str(folder): python_files([folder]) or fail(f"no Python file under {folder}")
            for folder in options.folders
        }
    store, sources = Store.of(options)._replace(with_configs=True), pinned_sources()
    return {
        "research": python_files(map(store.folder, research_sources())),
        EXAMPLES: python_files(store.folder(each) for each in sources if each.name == EXAMPLES),
    }


def copy_code_without_ml(root: Path) -> list[Path]:
    (root / ".git").mkdir()
    for package in NO_ML_PACKAGES:
        shutil.copytree(Path(sysconfig.get_path("stdlib"), package), root / package)
    return python_files([root])


def main() -> None:
    parser = argparse.ArgumentParser(
        "scripts/benchmark speed", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path, help="ML code to measure on")
    parser.add_argument("--only", type=comma_separated, default=PARTS, help=f"some of {','.join(PARTS)}")
    parser.add_argument("--repeat", type=int, default=3, help="the least of this many runs counts")
    parser.add_argument("--size", type=int, default=50, help="the smaller size of the scaling runs")
    parser.add_argument("--no-peer", action="store_true", help="leave out torch-preflight, which is slow")
    add_store_options(parser)
    options = parser.parse_args()
    if not set(options.only) <= set(PARTS) or min(options.repeat, options.size) < 1:
        parser.error(f"--only takes {','.join(PARTS)}; --repeat and --size start at 1")

    versions = ", ".join(f"{name} {version(name)}" for name in ("flake8-mlbugs", "flake8", "pyflakes"))
    print(f"{versions}; Python {platform.python_version()}; {os.cpu_count()} {platform.machine()} cores")
    targets = ml_code(options) if {"tools", "scripts", "cache"} & set(options.only) else {}
    if "tools" in options.only:  # first: a child's peak memory starts at this process's size
        peer = None if options.no_peer else install(options.cache.resolve()) / PEER
        script = [each for each in targets.get(EXAMPLES, ()) if each.match(ONE_SCRIPT)]
        code = {**targets, "one script": script} if script else targets
        with tempfile.TemporaryDirectory() as scratch:
            compare({**code, "no ML": copy_code_without_ml(Path(scratch))}, options.repeat, peer)
    if "scripts" in options.only:
        time_training_scripts(path for files in targets.values() for path in files)
    if "scaling" in options.only:
        show_scaling(options.size, options.repeat)
    if "cache" in options.only:
        time_cached_runs(targets, options.repeat)
    if "grade" in options.only:
        time_grading()


if __name__ == "__main__":
    main()
