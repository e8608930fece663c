"""Whole-process CPU time and peak memory of each linter on the same files. Needs a POSIX system."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import fail, print_table, program
from benchmarks.speed.scaling import branches

# flake8 has no switch to turn an installed plugin off. Both of its runs start through this launcher.
_FLAKE8 = """
import sys
from flake8.main.cli import main
from flake8.plugins import finder
find, hidden = finder.find_plugins, sys.argv.pop(1)
finder.find_plugins = lambda *args: [plugin for plugin in find(*args) if plugin.entry_point.name != hidden]
sys.exit(main())
"""
PEER = "torch-preflight"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def commands() -> dict[str, list[str]]:
    flake8, common = [sys.executable, "-c", _FLAKE8], ["--isolated", "--exit-zero", "-j1"]
    return {
        "pyflakes": [program("pyflakes")],
        "flake8": [*flake8, "MLB", *common],
        "flake8 with the plugin": [*flake8, "", *common, "--require-plugins=flake8-mlbugs"],
        "mlbugs": [program("mlbugs"), "check", *common],
    }


def cost_of(command: Sequence[str], files: Sequence[Path]) -> Cost:
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as errors:
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        process = subprocess.Popen(
            [*command, *files], cwd=empty, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        complaint = errors.read().decode(errors="replace")
    if process.returncode not in ((0,) if "--exit-zero" in command else (0, 1)):
        fail(f"{command[0]} exited {process.returncode}: {complaint[-300:]}")
    return Cost(
        usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    )


def compare(targets: Mapping[str, Sequence[Path]], repeat: int, peer: Path | None) -> None:
    """The tools take turns, and the least time of each counts. The peer takes minutes, and runs once."""
    tools, rows = commands(), []
    with tempfile.TemporaryDirectory() as scratch:  # an installed tool has its bytecode compiled
        script = Path(scratch, "warm_up.py")
        script.write_text(branches(1)["main.py"], encoding="utf-8")
        for command in tools.values():
            cost_of(command, [script])
    for label, files in targets.items():
        rounds = [[cost_of(command, files) for command in tools.values()] for _ in range(repeat)]
        pyflakes, flake8, plugin, mlbugs = (min(costs) for costs in zip(*rounds, strict=True))
        rows.append(
            (
                label,
                len(files),
                *(f"{cost.seconds:.2f}" for cost in (pyflakes, flake8, plugin, mlbugs)),
                f"{cost_of([str(peer), 'check'], files).seconds:.2f}" if peer else "-",
                f"{plugin.seconds / flake8.seconds - 1:+.1%}",
                f"{mlbugs.seconds / pyflakes.seconds:.2f}",
                f"{mlbugs.megabytes:.0f}",
            )
        )
    seconds = (f"{name}, s" for name in (*tools, PEER))
    print_table(("Code", "Files", *seconds, "Plugin adds", "mlbugs / pyflakes", "mlbugs peak, MB"), rows)
