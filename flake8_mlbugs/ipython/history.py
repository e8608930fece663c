"""The cells of a session, in the order in which they ran."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from flake8_mlbugs.ipython.names import ANY_NAME, Names, names_in

LEAST_LIKENESS = 0.7
"""The share of their lines that two texts with no cell id have in common, if they are one cell."""


@dataclass(eq=False)
class Cell:
    """What stays the same when it is edited and run again."""

    id: str | None
    text: str
    """The latest."""


@dataclass(eq=False)
class Run:
    cell: Cell
    label: str
    text: str
    lines: frozenset[str]
    names: Names
    replaced_at: int | None = None
    """The `number` of the run that replaced it."""
    number: int = 0

    @property
    def is_outdated(self) -> bool:
        return self.text != self.cell.text


class History:
    """A cell's run replaces its last. That one stays only while the cells that ran in between depend on it.

    Otherwise, to run the imports again would leave every earlier cell without them.
    """

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._count = 0

    def add(self, text: str, label: str, cell_id: str | None = None) -> Run | None:
        """None for a new cell with no Python. Raises SyntaxError, and then nothing has changed."""
        names = names_in(text)
        lines = frozenset(filter(None, map(str.strip, text.splitlines())))
        earlier = self._run_with(cell_id) or (self._run_like(lines, names) if names else None)
        if names is None:
            if earlier is None:
                return None
            names = Names(set(), set(), set(), set(), set(), set())
        self._count += 1
        cell = earlier.cell if earlier else Cell(cell_id, text)
        cell.id, cell.text = cell_id or cell.id, text
        self.runs.append(run := Run(cell, label, text, lines, names, number=self._count))
        if earlier:
            earlier.replaced_at = run.number
            self.runs = list(self._still_needed())[::-1]
        return run

    def leading_to(self, last: Run) -> list[Run]:
        """The latest run, and those that made or changed what it uses."""
        modules = {name for run in self.runs for name in run.names.imports}
        read_late: set[str] = set()
        while True:
            wanted, found = {ANY_NAME, *read_late}, []
            for run in reversed(self.runs):
                names = run.names
                if run is last or wanted & names.binds or (wanted & names.changes) - modules:
                    wanted = wanted - names.binds | names.reads
                    found.append(run)
            more = {name for run in found for name in run.names.reads_later}
            if more <= read_late:
                return found[::-1]
            read_late |= more

    def _current(self) -> Iterator[Run]:
        return (run for run in reversed(self.runs) if run.replaced_at is None)

    def _run_with(self, cell_id: str | None) -> Run | None:
        return next((run for run in self._current() if run.cell.id == cell_id), None) if cell_id else None

    def _run_like(self, lines: frozenset[str], names: Names) -> Run | None:
        """A terminal gives no ids, and neither does the history from before the extension was loaded."""

        def likeness(run: Run) -> float:
            if names.defines and names.defines == names.binds == run.names.defines == run.names.binds:
                return 1
            return 2 * len(lines & run.lines) / (len(lines) + len(run.lines))

        best = max((run for run in self._current() if not run.cell.id), key=likeness, default=None)
        return best if best and likeness(best) >= LEAST_LIKENESS else None

    def _still_needed(self) -> Iterator[Run]:
        """From the latest back. Only a current run keeps one that changed a value, so that chains end."""
        first_read: dict[str, int] = {}
        first_read_by_current: dict[str, int] = {}
        next_kept = 0
        for run in reversed(self.runs):
            names, end = run.names, run.replaced_at
            if end is not None and not (
                any(first_read.get(name, end) < end for name in names.binds)
                or any(first_read_by_current.get(name, end) < end for name in names.changes)
                or (ANY_NAME in names.changes and next_kept < end)
            ):
                continue
            for name in names.binds:
                first_read.pop(name, None)
                first_read_by_current.pop(name, None)
            first_read.update(dict.fromkeys(names.reads, run.number))
            if end is None:
                first_read_by_current.update(dict.fromkeys(names.reads, run.number))
                next_kept = run.number
            yield run
