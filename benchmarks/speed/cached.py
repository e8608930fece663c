"""What a run costs once the cache is filled: with no change, after one edit, and in a large project."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.common import print_table, program
from benchmarks.speed.processes import cost_of

LARGE_PROJECT = 5_000
_SETTLING_SECONDS = 2.1
"""The cache trusts no stamp of a file that is younger."""
_COPIED = (".py", ".yaml", ".yml", ".toml", ".cfg", ".ini", "requirements.txt", ".git")
_TRAINER = """\
import torch
from registry import NETS
model = NETS[args.net]()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for x, y in loader:
    torch.nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()
"""


def _check(cache: Path) -> list[str]:
    return [program("mlbugs"), "check", "--isolated", "--exit-zero", "-j1", f"--cache-dir={cache}"]


def _copied(files: Sequence[Path], scratch: Path) -> list[Path]:
    """The user's files are never edited. The copy keeps the configs and the marks of project roots."""
    top = Path(os.path.commonpath([each.parent for each in files]))

    def left_out(folder: str, names: list[str]) -> list[str]:
        if Path(folder).name == ".git":
            return names
        return [each for each in names if not each.endswith(_COPIED) and not Path(folder, each).is_dir()]

    shutil.copytree(top, scratch, ignore=left_out, ignore_dangling_symlinks=True)
    time.sleep(_SETTLING_SECONDS)
    return [scratch / each.relative_to(top) for each in files]


def time_cached_runs(targets: Mapping[str, Sequence[Path]], repeat: int) -> None:
    """The edited files are spread evenly over the code, and the median and the worst edit count."""
    rows = []
    for label, originals in targets.items():
        with tempfile.TemporaryDirectory() as scratch:
            files, check = _copied(originals, Path(scratch, "code")), _check(Path(scratch, "cache"))
            first = cost_of(check, files).seconds
            rounds = [(cost_of([program("pyflakes")], files), cost_of(check, files)) for _ in range(repeat)]
            pyflakes, warm = (min(costs).seconds for costs in zip(*rounds, strict=True))
            edits = []
            for number in range(5):
                with files[(2 * number + 1) * len(files) // 10].open("ab") as file:
                    file.write(b"\nedited = True\n")
                edits.append(cost_of(check, files).seconds)
        figures = pyflakes, first, warm, warm / pyflakes, sorted(edits)[2], max(edits)
        rows.append((label, len(files), *(f"{each:.2f}" for each in figures)))
    columns = "pyflakes, s", "First run, s", "No change, s", "No change / pyflakes", "One edit, s", "Worst, s"
    print_table(("Code", "Files", *columns), rows)
    time_one_file_of_many(repeat)


def time_one_file_of_many(repeat: int) -> None:
    """The script takes its network from a registry, so the whole project is searched for what fills it."""
    with tempfile.TemporaryDirectory() as scratch:
        root, check = Path(scratch, "code"), _check(Path(scratch, "cache"))
        (root / ".git").mkdir(parents=True)
        for number in range(LARGE_PROJECT):
            path = root / f"part_{number // 20}" / f"module_{number}.py"
            path.parent.mkdir(exist_ok=True)
            names = [f"helper_{number}_{each}" for each in range(150)]
            path.write_text("".join(f"def {each}(x):\n    return x + len('{each}')\n" for each in names))
        (root / "registry.py").write_text("NETS = {}\n")
        script = root / "train.py"
        script.write_text(_TRAINER)
        time.sleep(_SETTLING_SECONDS)
        first, again, edited = cost_of(check, [script]), [], []
        for number in range(repeat):
            again.append(cost_of(check, [script]))
            script.write_text(f"{_TRAINER}edits = {number}\n")
            edited.append(cost_of(check, [script]))
    row = (f"{each.seconds:.2f}" for each in (first, min(again), min(edited)))
    print_table(("One file of", "First run, s", "No change, s", "It was edited, s"), [(LARGE_PROJECT, *row)])
