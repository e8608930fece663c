"""Run the checker the way tests want it: internal errors raise."""

import subprocess
import sys
import tempfile
from pathlib import Path

from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings
from helpers.projects import write_project

PROGRAMS = (".py", ".ipynb")


def lint_file(path, *, select=(), **settings):
    """The findings of the default rules, plus the opt-in codes in `select`. Keywords go to Settings."""
    settings = Settings(**{"selected": tuple(select), "raise_errors": True, **settings})
    session = Session(settings=settings)
    if str(path).endswith(".ipynb"):
        return session.check(str(path)).findings
    return session.check_source(Path(path).read_text(encoding="utf-8"), str(path)).findings


def lint_project(files, **options):
    """{relative path: findings} for a project's scripts and notebooks, given as {relative path: source}."""
    with tempfile.TemporaryDirectory() as folder:
        root = write_project(folder, files)
        return {name: lint_file(root / name, **options) for name in files if name.endswith(PROGRAMS)}


def lint(source, *, files=None, name="main.py", **options):
    """The findings of one program, alone or beside the other `files` of its project."""
    with tempfile.TemporaryDirectory() as folder:
        return lint_file(write_project(folder, {**(files or {}), name: source}) / name, **options)


def codes_and_limits(source, *, files=None):
    """The codes of one program's findings, and the reasons of the gaps that a limit left."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_project(folder, {**(files or {}), "main.py": source}) / "main.py"
        session = Session(settings=Settings(raise_errors=True))
        checked = session.check_source(path.read_text(encoding="utf-8"), str(path))
    return codes(checked.findings), [each.reason for each in checked.gaps if each.cause == "limit"]


def codes(findings):
    return sorted(finding.code for finding in findings)


def run_flake8(*arguments, cwd, stdin=None):
    """Real flake8 in its own process. As with any `python -m`, `cwd` is on its import path."""
    command = [sys.executable, "-X", "utf8", "-m", "flake8", "--require-plugins=flake8-mlbugs", *arguments]
    return subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, encoding="utf-8", check=False)
