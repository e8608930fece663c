"""What a run has to show, and the wording that the formats share."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.config.selection import NOT_ANALYSED
from flake8_mlbugs.files.document import Span, UnreadableError
from flake8_mlbugs.files.reading import read_bytes
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.explanations import Activity, in_preview, judged_in_part
from flake8_mlbugs.lint.job import Job, Result
from flake8_mlbugs.lint.marks import Mark
from flake8_mlbugs.session import Skipped


class Outcome:
    """The results of a run, in file order, after `fixed` fixes."""

    def __init__(self, jobs: Sequence[Job], results: Sequence[Result], fixed: int = 0) -> None:
        self._jobs = {job.path: job for job in jobs}
        self.results = results
        self.fixed = fixed
        self._notebook_lines: dict[str, dict[int, list[int]]] = {}
        self.diagnostics = [one for result in results for one in result.diagnostics]

    @property
    def skipped(self) -> Skipped:
        return Skipped(*map(sum, zip(*(result.skipped for result in self.results), strict=True)))

    @property
    def judged_in_part(self) -> list[Activity]:
        return judged_in_part([each.explanation for each in self.results if each.explanation])

    @property
    def in_preview(self) -> int:
        return len(in_preview([each.explanation for each in self.results if each.explanation]))

    @property
    def fails(self) -> bool:
        return any(
            self._jobs[one.span.path].config.fails_on(one.code, one.severity) for one in self.diagnostics
        )

    def is_fixable(self, diagnostic: Diagnostic) -> bool:
        """Whether running again with `--fix` would repair it."""
        return self._may_fix(diagnostic) and not self._jobs[diagnostic.span.path].fix

    def resisted_fixing(self, diagnostic: Diagnostic) -> bool:
        """Whether its fix was tried, and did not prove itself."""
        return self._may_fix(diagnostic) and self._jobs[diagnostic.span.path].fix

    def _may_fix(self, diagnostic: Diagnostic) -> bool:
        return diagnostic.fix is not None and not self.needs_unsafe_fixes(diagnostic)

    def needs_unsafe_fixes(self, diagnostic: Diagnostic) -> bool:
        allowed = self._jobs[diagnostic.span.path].config.unsafe_fixes
        return diagnostic.fix is not None and not diagnostic.fix.safe and not allowed

    def unchecked(self) -> Outcome:
        """Only the findings that say a file or a cell was not analysed."""
        results = [
            Result(result.path, [one for one in result.diagnostics if one.code in NOT_ANALYSED])
            for result in self.results
        ]
        return Outcome(list(self._jobs.values()), results)

    def line_in_notebook(self, span: Span) -> int:
        """The line of the notebook's JSON that holds the start of a span in a cell."""
        if span.path not in self._notebook_lines:
            from flake8_mlbugs.files.notebook_json import lines_in_file

            content = self._jobs[span.path].content
            self._notebook_lines[span.path] = {}
            with suppress(UnreadableError, ValueError, LookupError):  # it has changed since it was checked
                data = content if isinstance(content, bytes) else read_bytes(span.path)
                self._notebook_lines[span.path] = lines_in_file(data)
        lines = self._notebook_lines[span.path].get(span.cell or 0, [1])
        return lines[min(span.row, len(lines)) - 1]

    def fingerprinted(self, root: str) -> Iterator[tuple[Diagnostic, str]]:
        """Each finding with an identifier that is unique in the run, and survives lines moving."""
        from hashlib import sha256

        for result in self.results:
            seen: Counter[Mark] = Counter()
            marks = result.marks or [Mark(one.code, "", "") for one in result.diagnostics]
            for diagnostic, mark in zip(result.diagnostics, marks, strict=True):
                seen[mark] += 1
                identity = ascii((relative(result.path, root), *mark, seen[mark]))
                yield diagnostic, sha256(identity.encode()).hexdigest()[:32]


def shown_path(path: str) -> str:
    """Relative if it is under the working directory, else absolute."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def place(span: Span) -> str:
    """`train.py:3:8`, or `n.ipynb:cell 2:3:8`."""
    cell = "" if span.cell is None else f"cell {span.cell}:"
    return f"{shown_path(span.path)}:{cell}{span.row}:{span.column}"


def trail(diagnostic: Diagnostic) -> list[str]:
    """The evidence and the fix as plain lines."""
    lines = [f"note: {place(note.span)}: {note.message}" for note in diagnostic.evidence]
    return [*lines, f"help: {diagnostic.fix.message}"] if diagnostic.fix else lines


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
