"""A file in, findings out: the one door for the plugin, the command and the Python API."""

from __future__ import annotations

import ast
import os
from threading import RLock
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import Document, TooLargeError, UnreadableError
from flake8_mlbugs.files.reading import load_document, read_bytes
from flake8_mlbugs.findings import Coverage, Finding, Gap, Location, internal_error, past_limit, unreadable
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source import triage
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.marimo import as_marimo_runs_it
from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS, parse
from flake8_mlbugs.source.snapshot import Reads, Snapshot
from flake8_mlbugs.source.testcases import tests_of
from flake8_mlbugs.source.workspace import Workspace, digest_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.registry import Models

ONE_AT_A_TIME = RLock()
"""A check borrows the recursion limit, the collector and the warnings filters, which all threads share."""


class Skipped(NamedTuple):
    """What was left out on purpose, for the summary."""

    test_files: int = 0
    tests: int = 0
    """Test functions and classes, in files that hold other code too."""
    cells: int = 0
    """Code cells that hold no Python."""


class Checked(NamedTuple):
    """One file's result. In a notebook, rows count through its code: `Document.locate` gives the cell."""

    findings: list[Finding]
    reads: Reads
    coverage: Coverage = Coverage()
    skipped: Skipped = Skipped()

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return self.coverage.gaps


class Session:
    """The caches are in its workspace and its models, so a session costs nothing to make.

    A run whose files have different settings makes one for each, over the same workspace.
    """

    def __init__(
        self,
        workspace: Workspace | None = None,
        models: Models | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.workspace = workspace or Workspace()
        self._models = models
        self.settings = settings or Settings()

    @property
    def models(self) -> Models:
        """By default the shipped ones, loaded when first needed, with the rows of the settings."""
        from flake8_mlbugs.models import models_on_demand
        from flake8_mlbugs.models.described.rows import with_rows

        return with_rows(self._models or models_on_demand(), self.settings.rows)

    def check(self, path: str) -> Checked:
        """The script or notebook at `path`, from its buffer or the disk. Bad input gives MLB901 or MLB902."""
        content = None
        try:
            content = self.content_of(path)
            document = self.load(path, content)
        except UnreadableError as error:
            reason = str(error)
            finding = (
                past_limit(path, reason)
                if isinstance(error, TooLargeError)
                else unreadable(Location(path, 1, 1, 1, 1), f"file was not checked: {reason}")
            )
            checked = Checked([finding], Reads.none())
        else:
            checked = self.check_document(document)
            checked.findings[:0] = [
                unreadable(Location(path, *span[2:]), message)
                if span.cell is None
                else unreadable(Location(path, 1, 1, 1, 1), f"cell {span.cell} line {span.row}: {message}")
                for span, message in document.problems
            ]
        checked.reads.files[os.path.abspath(path)] = None if content is None else digest_of(content)
        return checked

    def check_document(self, document: Document) -> Checked:
        """A file that is loaded already. Its `problems` are the caller's to report."""
        checked = Checked([], Reads.none())
        if document.source and all(problem.span.cell is not None for problem in document.problems):
            checked = self.check_source(document.source, document.path, document.tree)
        return checked._replace(skipped=checked.skipped._replace(cells=document.skipped_cells))

    def check_source(
        self, source: str, path: str, tree: ast.Module | None = None, *, keep_tree: bool = True
    ) -> Checked:
        """`source` as the file at `path`, for this check alone. Raises SyntaxError or ValueError.

        With `keep_tree`, the given tree stays in the workspace for the files that import this one.
        """
        files = Snapshot(self.workspace)
        with ONE_AT_A_TIME:
            try:
                project = self._project(files, source, path, tree)
            except (RecursionError, MemoryError):
                return Checked([past_limit(path, "it nests too deep for Python's parser")], files.reads)
            if project is None:
                reason = f"it is longer than {MAX_SOURCE_CHARS:,} characters"
                return Checked([past_limit(path, reason)], files.reads)
            try:
                return self._check_project(project, path, None if keep_tree else tree)
            except RecursionError:
                return Checked([past_limit(path, "its expressions or blocks nest too deep")], files.reads)
            except UsageError as error:  # in the rows of an installed package
                message = f"file was not checked: {error}"
                return Checked([unreadable(Location(path, 1, 1, 1, 1), message)], files.reads)
            except Exception as error:
                if self.settings.raise_errors:
                    raise
                return Checked([internal_error(path, "the analysis", error)], files.reads)

    def is_current(self, reads: Reads) -> bool:
        """Whether the workspace still gives every answer in `reads`, so that their result still holds."""
        with ONE_AT_A_TIME:
            return Snapshot(self.workspace).finds_the_same(reads) and all(
                self._still_has(path, digest) for path, digest in reads.files.items()
            )

    def content_of(self, path: str) -> bytes | str:
        """The buffer, or else the file on disk. Raises UnreadableError."""
        text = self.workspace.buffer(path)
        return read_bytes(path) if text is None else text

    def load(self, path: str, content: bytes | str | None = None) -> Document:
        """The file at `path`, or `content` in its place. Raises UnreadableError."""
        with ONE_AT_A_TIME:
            return load_document(path, self.content_of(path) if content is None else content, self.workspace)

    def project(self, source: str, path: str, tree: ast.Module | None = None) -> Project | None:
        """The project around a file, for those who want more than findings; None if it is too long."""
        return self._project(Snapshot(self.workspace), source, path, tree)

    def _project(self, files: Snapshot, source: str, path: str, tree: ast.Module | None) -> Project | None:
        if len(source) > MAX_SOURCE_CHARS:
            return None
        module = files.given(os.path.abspath(path), source)
        module.tree = (module.tree if module.is_parsed else None) or tree or parse(source, path)
        return Project(as_marimo_runs_it(module), files, self.settings.import_roots, triage.ML_LIBRARIES)

    def _check_project(self, project: Project, path: str, borrowed_tree: ast.Module | None) -> Checked:
        module, skipped = project.checked, self._skipped(project)
        findings: list[Finding] = []
        coverage = Coverage()
        programs = [each for each in project.programs() if self._is_worth_analysing(each)]
        for program in programs:
            # Imported here so that files with no ML never pay for loading the analysis.
            from flake8_mlbugs.engine import find_bugs

            found, covered = find_bugs(program, self.models, path, self.settings)
            findings += found
            coverage = coverage.joined(covered)
        if not programs or module.tree is borrowed_tree:
            module.forget_tree()
        findings.sort(key=lambda each: (each.location.row, each.location.column))
        return Checked(findings, project.files.reads, coverage, skipped)

    def _is_worth_analysing(self, project: Project) -> bool:
        if not self.settings.check_tests and tests_of(project.checked).fill_the_file:
            return False
        described = {row.name.partition(".")[0] for row in self.settings.rows if row.tells_of_ml}
        if described and triage.imports_one_of(project.checked, described):
            return True
        return triage.look_for_ml(project) is not triage.ML.ABSENT

    def _skipped(self, project: Project) -> Skipped:
        if self.settings.check_tests:
            return Skipped()
        tests = tests_of(project.checked)
        return Skipped(test_files=1) if tests.fill_the_file else Skipped(tests=len(tests.definitions))

    def _still_has(self, path: str, digest: bytes | None) -> bool:
        if found := self.workspace.read(path):
            return found[1] == digest
        # What cannot be imported may still be checked: a large notebook, or a file that gave MLB902.
        try:
            return digest_of(self.content_of(path)) == digest
        except UnreadableError:
            return digest is None
