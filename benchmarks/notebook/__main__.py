"""The CPU time that the IPython extension adds to a cell, and how its findings differ from a file's.

The cells are replayed through the extension's checker. None is run.
"""

import argparse
import ast
import statistics
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from flake8_mlbugs.files.notebook_json import python_cells
from flake8_mlbugs.ipython.checking import Checker

SAMPLES = Path(__file__).parents[1] / "acceptance" / "correct"
CELL_LINES = 2


def sample_cells(count):
    """The correct sample programs, one after another, cut between statements."""
    cells = []
    for path in sorted(SAMPLES.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        lines, start = source.splitlines(), 0
        for statement in ast.parse(source).body:
            if statement.end_lineno - start >= CELL_LINES or statement.end_lineno == len(lines):
                cells.append("\n".join(lines[start : statement.end_lineno]).strip())
                start = statement.end_lineno
    return cells[:count]


def replay(cells, notebook=None):
    """The milliseconds of each cell, the codes that were shown, and those that hold at the end."""
    checker, times, shown = Checker(), [], Counter()
    checker.notebook = notebook
    for number, text in enumerate(cells, 1):
        start = time.process_time()
        with suppress(SyntaxError):
            if run := checker.history.add(text, f"In[{number}]", str(number)):
                shown.update(item.code for item in checker.new_after(run))
        times.append(1000 * (time.process_time() - start))
    start = time.process_time()
    final = Counter(item.code for item in checker.current().items.values())
    return times, shown, final, 1000 * (time.process_time() - start)


def figures(times):
    slow = sorted(times)[int(0.95 * (len(times) - 1))]
    middle, mean = statistics.median(times), statistics.mean(times)
    return f"median {middle:.0f}, mean {mean:.0f}, p95 {slow:.0f}, max {max(times):.0f} ms"


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark notebook", description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: a history made of the samples")
    parser.add_argument("--cells", type=int, default=200, help="the most cells of a history (default: 200)")
    arguments = parser.parse_args()
    histories = {
        str(path.resolve()): [text for text in python_cells(path.read_bytes()).values() if text][
            : arguments.cells
        ]
        for path in arguments.notebooks
    } or {None: sample_cells(arguments.cells)}
    print(f"first use, which loads the analysis: {replay(['import torch, sklearn, pandas'])[0][0]:.0f} ms")
    every, last = [], []
    for path, cells in histories.items():
        times, shown, final, whole = replay(cells, path)
        every += times
        last += times[-len(times) // 4 :]
        lines = sum(len(each.splitlines()) for each in cells)
        print(f"{Path(path or 'samples').name}: {len(cells)} cells, {lines} lines")
        print(f"  {figures(times)}; %mlbugs {whole:.0f} ms")
        gone, late = dict(shown - final), dict(final - shown)
        print(f"  shown {shown.total()}, gone by the end {gone}, only in %mlbugs {late}")
    print(f"all {len(every)} cells: {figures(every)}")
    print(f"the last quarter of each history: {figures(last)}")


if __name__ == "__main__":
    main()
