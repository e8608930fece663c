"""Fixtures as syntax trees to rewrite, and their findings by the lines on which they were first written."""

import ast
import os
import random
import tempfile
from functools import cache
from typing import NamedTuple

from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings
from helpers.fixtures import Program, folder_of
from helpers.projects import write_project

_CODE_OF_FOLDER = {folder_of(rule): rule.code for rule in all_rules()}


def sample(cases, count):
    """`count` cases, chosen by PROPERTY_SEED; all of them with PROPERTY_EXHAUSTIVE=1."""
    if os.environ.get("PROPERTY_EXHAUSTIVE"):
        return cases
    seed = os.environ.get("PROPERTY_SEED", "0")

    def lot(case):
        """Its own, so that a new fixture does not reshuffle the sample."""
        parts = [case] if isinstance(case, Program) else case
        return random.Random(str([seed, *(getattr(each, "label", each) for each in parts)])).random()

    return sorted(cases, key=lot)[:count]


class Verdict(NamedTuple):
    """Findings are (file, first line of the statement in the fixture, code)."""

    found: set
    guesses: set
    files_with_gaps: set
    text: str


def trees_of(program):
    return {name: ast.parse(source) for name, source in program.files().items() if name.endswith(".py")}


def added(source):
    """Statements to put into a fixture. They are on no line of it."""
    statements = ast.parse(source).body
    for node in _statements(ast.Module(statements, [])):
        node.lineno = 0
    return statements


def judge(program, trees, spell=ast.unparse):
    """Check a fixture whose Python files are `trees`."""
    sources = {name: spell(tree) for name, tree in trees.items()}
    settings = Settings(selected=(_CODE_OF_FOLDER[program.folder],), raise_errors=True)
    verdict = Verdict(set(), set(), set(), "\n\n".join(sources.values()))
    with tempfile.TemporaryDirectory() as folder:
        files = {**program.files(), **sources}
        root = write_project(folder, {name: source.encode() for name, source in files.items()})
        for name, source in sources.items():
            checked = Session(settings=settings).check_source(source, str(root / name))
            rows = _first_rows(trees[name], ast.parse(source)) if checked.findings else {}
            for finding in checked.findings:
                key = name, rows.get(finding.location.row, 0), finding.code
                verdict.found.add(key)
                if finding.guess:
                    verdict.guesses.add(key)
            if checked.gaps:
                verdict.files_with_gaps.add(name)
    return verdict


@cache
def as_written(program):
    return judge(program, trees_of(program))


def _statements(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _first_rows(tree, spelled):
    rows = {}
    for old, new in zip(_statements(tree), _statements(spelled), strict=True):
        start = min(each.lineno for each in (new, *getattr(new, "decorator_list", ())))
        rows.update(dict.fromkeys(range(start, new.end_lineno + 1), old.lineno))
    return rows
