"""Source and settings in, findings out: the one door for the plugin, the command and the Python API."""

from __future__ import annotations

import ast
import os

from flake8_mlbugs.findings import Finding, internal_error, past_limit
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source import triage
from flake8_mlbugs.source.files import module_for
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.marimo import as_marimo_runs_it
from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS, parse
from flake8_mlbugs.source.testcases import tests_of


def check(
    source: str, path: str, settings: Settings, tree: ast.Module | None = None, *, keep_tree: bool = True
) -> list[Finding]:
    """One file's findings, by place. Raises SyntaxError or ValueError if `source` is not Python.

    With `keep_tree`, the given tree stays in the cache for the files that import this one.
    """
    try:
        project = open_project(source, path, settings, tree)
    except (RecursionError, MemoryError):
        return [past_limit(path, "it nests too deep for Python's parser")]
    if project is None:
        return [past_limit(path, f"it is longer than {MAX_SOURCE_CHARS:,} characters")]
    try:
        module = project.checked
        programs = [each for each in project.programs() if _is_worth_analysing(each, settings)]
        if not programs:
            module.forget_tree()
            return []
        # Imported here so that files with no ML never pay for loading the analysis.
        from flake8_mlbugs.engine import find_bugs

        findings = [finding for each in programs for finding in find_bugs(each, path, settings)]
        if not keep_tree and module.tree is tree:
            module.forget_tree()
        return sorted(findings, key=lambda each: (each.location.row, each.location.column))
    except RecursionError:
        return [past_limit(path, "its expressions or blocks nest too deep")]
    except Exception as error:
        if settings.raise_errors:
            raise
        return [internal_error(path, "the analysis", error)]


def _is_worth_analysing(project: Project, settings: Settings) -> bool:
    return triage.shows_ml(project) and (settings.check_tests or not tests_of(project.checked).fill_the_file)


def open_project(
    source: str, path: str, settings: Settings, tree: ast.Module | None = None
) -> Project | None:
    """The project around a parsed file; None if the file is too long."""
    if len(source) > MAX_SOURCE_CHARS:
        return None
    module = module_for(os.path.abspath(path), source)
    module.tree = (module.tree if module.is_parsed else None) or tree or parse(source, path)
    return Project(as_marimo_runs_it(module), settings.import_roots, triage.ML_LIBRARIES)
