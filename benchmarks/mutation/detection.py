"""Whether the checker finds a mutant."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from benchmarks.mutation.mutants import Mutant
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.workspace import Workspace

_WORKSPACE = Workspace()

MAX_IMPORTERS = 6


def _codes(files: Sequence[Path]) -> Counter[str]:
    found: Counter[str] = Counter()
    session = Session(_WORKSPACE, settings=Settings(raise_errors=True))
    for path in files:
        try:
            found.update(
                each.code for each in session.check_source(path.read_text("utf-8"), str(path)).findings
            )
        except (SyntaxError, ValueError):
            continue
    return found


def _importers(path: Path, root: Path) -> list[Path]:
    """A bug may show only from the script that calls the mutated module."""
    imports = re.compile(
        rf"(?m)^\s*(from|import) .*\b({re.escape(path.stem)}|{re.escape(path.parent.name)})\b"
    )
    near = sorted(root.rglob("*.py"), key=lambda each: (each.parent not in path.parents, each))
    return [each for each in near if each != path and imports.search(each.read_text(errors="replace"))][
        :MAX_IMPORTERS
    ]


def _only_sources(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not name.endswith(".py") and not Path(folder, name).is_dir()]


def detect(mutants: Sequence[Mutant]) -> Iterator[tuple[Mutant, bool]]:
    """Each mutant, and whether it adds a finding of its kind to its project."""
    for root, group in groupby(sorted(mutants, key=lambda each: each.root), key=lambda each: each.root):
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(shutil.copytree(root, Path(scratch, "project"), ignore=_only_sources))
            for mutant in group:
                path = (copy / mutant.path.relative_to(root)).with_suffix(".py")
                found = _adds_finding(mutant, path, [path]) or _adds_finding(
                    mutant, path, _importers(path, copy)
                )
                yield mutant, found


def _adds_finding(mutant: Mutant, path: Path, linted: Sequence[Path]) -> bool:
    path.write_text(mutant.text, "utf-8")
    mutated = _codes(linted)
    path.write_text(mutant.program.source, "utf-8")
    return not (mutated - _codes(linted)).keys().isdisjoint(mutant.kind.codes)
