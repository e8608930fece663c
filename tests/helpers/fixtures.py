"""The programs under fixtures/<family>/<rule_name>/, and the `# expect:` marks in them.

A program is a script, a notebook or a folder of them. A notebook's rows count through all its code cells.
"""

import re
from pathlib import Path
from typing import NamedTuple

from flake8_mlbugs.session import Session

REPOSITORY = Path(__file__).resolve().parents[2]
FIXTURES = REPOSITORY / "fixtures"
MARK = re.compile(r"[ \t]*# expect: (MLB\d{3}(?:, MLB\d{3})*)")


class Program(NamedTuple):
    """One file, or one folder that is a project."""

    path: Path

    @property
    def label(self):
        return self.path.relative_to(FIXTURES).as_posix()

    @property
    def folder(self):
        """(family, rule name)."""
        return self.path.parts[-3:-1]

    def marked_files(self):
        if self.path.is_file():
            return {self.path.name: self.path.read_text(encoding="utf-8")}
        paths = sorted(path for path in self.path.rglob("*") if path.is_file() and _is_written_by_hand(path))
        return {path.relative_to(self.path).as_posix(): path.read_text(encoding="utf-8") for path in paths}

    def files(self):
        """{relative path: source} without the marks, so that no rule can read them."""
        return {name: MARK.sub("", source) for name, source in self.marked_files().items()}

    def expected(self):
        """Sorted (relative path, line, code)."""
        return sorted(
            (name, row, code)
            for name, source in self.marked_files().items()
            for row, line in enumerate(_code(name, source).split("\n"), 1)
            for codes in MARK.findall(line)
            for code in codes.split(", ")
        )


def programs():
    paths = sorted(FIXTURES.glob("*/*/*"))
    return [Program(path) for path in paths if _is_written_by_hand(path)]


def folder_of(rule):
    return rule.family, rule.name.replace("-", "_")


def _code(name, text):
    return Session().load(name, text).source if name.endswith(".ipynb") else text


def _is_written_by_hand(path):
    return "__pycache__" not in path.parts and not path.name.startswith(".")
