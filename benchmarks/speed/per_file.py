"""The time to analyse one training script whose tree flake8 has already parsed."""

from __future__ import annotations

import ast
import math
import re
import time
import tokenize
import warnings
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from benchmarks.common import print_table
from benchmarks.speed.scaling import branches

TRAINS = re.compile(r"\.(backward|fit|apply_gradients|apply_updates)\(")


def time_training_scripts(files: Iterable[Path]) -> None:
    """Each file is timed once, so reading the project modules that it is first to import counts too."""
    from flake8_mlbugs.session import Session

    warnings.simplefilter("ignore")
    session = Session()
    session.check_source(branches(1)["main.py"], "warm_up.py")
    timed = []
    for path in files:
        try:
            with tokenize.open(path) as file:
                source = file.read()
            tree = ast.parse(source) if TRAINS.search(source) else None
        except (SyntaxError, ValueError):
            continue
        if tree is not None:
            start = time.process_time()
            session.check_source(source, str(path), tree)
            timed.append((1000 * (time.process_time() - start), source.count("\n"), path))
    if not timed:
        print("\nNo training script among these files.")
        return
    times, lines, paths = zip(*sorted(timed), strict=True)
    figures = (f"{ms:.1f}" for ms in (median(times), times[math.ceil(0.99 * len(times)) - 1], times[-1]))
    print_table(
        ("Training scripts", "Median lines", "Median, ms", "99th percentile, ms", "Worst, ms", "Worst file"),
        [(len(times), round(median(lines)), *figures, "/".join(paths[-1].parts[-3:]))],
    )
