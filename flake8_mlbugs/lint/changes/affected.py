"""`--affected`: a job for each changed file, and for each file whose findings may depend on one."""

from __future__ import annotations

import os
from collections.abc import Sequence

from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.config.patterns import repository_root, steps_up
from flake8_mlbugs.config.table import dig, read_table
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.discovery import SUFFIXES, discover
from flake8_mlbugs.lint.changes.change import CONFIG_SUFFIXES, READ_SUFFIXES, Change, Edit, revision_at
from flake8_mlbugs.lint.changes.neighbours import may_depend_on
from flake8_mlbugs.lint.job import Job
from flake8_mlbugs.lint.planning import plan_jobs
from flake8_mlbugs.session import Session
from flake8_mlbugs.source.project_files import ProjectFiles, is_searched
from flake8_mlbugs.toml_text import parse_toml

_SHAPES_THE_SEARCH = ("__init__.py", "setup.py")
"""To add or delete one changes where other imports lead."""


def plan_affected(named: Sequence[str], configs: ConfigFinder, since: str | None) -> list[Job]:
    """With no paths, git says what has changed. Raises UsageError."""
    edits, left_out = _edits([os.path.abspath(path) for path in named], since)
    present = [each.path for each in edits if os.path.lexists(each.path) and _is_code(each.path)]
    folders = [path for path in named if os.path.isdir(path)]
    within = tuple(os.path.join(os.path.abspath(folder), "") for folder in folders)
    certain = set(discover([*folders, *(path for path in present if not path.startswith(within))], configs))
    possible: dict[str, Change] = {}
    by_root: dict[str, list[Edit]] = {}
    for each in edits:
        by_root.setdefault(_root_of(each.path), []).append(each)
    for root, its_edits in by_root.items():
        files = set(filter(os.path.isfile, discover([root], configs))) - left_out
        certain |= _with_new_settings(files, its_edits, configs)
        if not files <= certain:
            known = {*files, *ProjectFiles(root).paths}
            candidates = files & _candidates(root, known, its_edits)
            possible.update(dict.fromkeys(candidates, Change(edits, known)))
    return [
        job if job.path in certain else job._replace(only_if=possible[job.path].is_seen_in)
        for job in plan_jobs(sorted({*certain, *possible}), configs)
    ]


def _edits(named: list[str], since: str | None) -> tuple[list[Edit], set[str]]:
    """The changed files, and those that are no part of the commit that pre-commit is checking."""
    ref = since if since is not None else os.environ.get("PRE_COMMIT_FROM_REF", "HEAD")
    in_hook = "PRE_COMMIT" in os.environ
    paths = [each for path in named for each in (ProjectFiles(path).paths if os.path.isdir(path) else [path])]
    try:
        revision, changed = revision_at(
            named, ref, "--affected with no paths" if since is None else "--since"
        )
    except UsageError:
        if since is not None or not (named or in_hook):  # the first commit has no HEAD
            raise
        return [Edit(path, None, False) for path in paths], set()
    left_out = revision.untracked if in_hook else set()
    # A deleted file is easy to leave out, and pre-commit always does.
    paths += [path for path in changed if not (named and os.path.lexists(path)) and path not in left_out]
    edits = []
    for path in dict.fromkeys(paths):
        if not os.path.lexists(path) and not revision.had(path) and not path.endswith(READ_SUFFIXES):
            # It may be a folder that an earlier commit deleted.
            edits.append(Edit(os.path.join(path, "__init__.py"), None, False))
        elif path in changed:
            edits.append(
                Edit(path, changed[path] or b"", changed[path] is not None and os.path.lexists(path))
            )
        else:
            edits.append(Edit(path, None, False))
    return edits, left_out


def _is_code(path: str) -> bool:
    """A script need have no suffix."""
    if path.endswith((*SUFFIXES, ".pyw")):
        return True
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            first_line = file.readline(200)
    except OSError:
        return False
    return first_line.startswith(b"#!") and b"python" in first_line


def _root_of(path: str) -> str:
    """The repository; without one, the project or the working directory, whichever holds more."""
    if root := repository_root(os.path.dirname(path)):
        return root
    project = Session().project("", path)
    around = [project.root if project else os.path.dirname(path), os.getcwd()]
    return min((each for each in around if each in steps_up(path)), key=len)


def _with_new_settings(files: set[str], edits: list[Edit], configs: ConfigFinder) -> set[str]:
    paths = {each.path for each in edits}
    governed = tuple(os.path.join(os.path.dirname(each.path), "") for each in edits if _alters_settings(each))
    return {each for each in files if each.startswith(governed) or configs.for_file(each).baseline in paths}


def _alters_settings(edit: Edit) -> bool:
    """A pyproject.toml that comes or goes also moves the root of a project."""
    if os.path.basename(edit.path) != "pyproject.toml":
        return False
    try:
        old = parse_toml(edit.before or b"")
    except ValueError:
        return True
    return not edit.in_place or dig(old, "tool", "mlbugs") != read_table(edit.path, "mlbugs")


def _candidates(root: str, files: set[str], edits: list[Edit]) -> set[str]:
    code = [each for each in edits if each.path.endswith(".py")]
    has_config = any(each.path.endswith(CONFIG_SUFFIXES) and is_searched(each.path, root) for each in edits)
    if has_config or any(map(_may_reach_any_file, code)):
        return files
    return may_depend_on(code, files) if code else set()


def _may_reach_any_file(edit: Edit) -> bool:
    """Without its earlier text, there is no telling what a file used to call or register."""
    return edit.before is None or (not edit.in_place and os.path.basename(edit.path) in _SHAPES_THE_SEARCH)
