"""Which files may be sent, and an analysis that can see no other.

A shape or a name that the analysis took from an ignored file would otherwise leave with the facts.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from flake8_mlbugs.engine import analyse, room_to_run
from flake8_mlbugs.engine.reach import Part, Piece, Run, run_of, whole_file
from flake8_mlbugs.files.document import Document
from flake8_mlbugs.session import ONE_AT_A_TIME, Session
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.workspace import Workspace

_KEEPS_SECRETS = re.compile(r"(?i)secret|credential|password|^kaggle\.|service.?account")


def sendable(found: Collection[str], root: str) -> frozenset[str]:
    """Of the files that a search of `root` found. A link counts only if what it leads to does."""
    real_root = os.path.realpath(root)

    def is_plain(path: str) -> bool:
        steps = os.path.relpath(path, root).split(os.sep)  # ".." starts with a dot too
        is_config = not path.lower().endswith((".py", ".ipynb"))
        holds_secrets = is_config and any(map(_KEEPS_SECRETS.search, steps))
        return path in found and not holds_secrets and not any(step.startswith(".") for step in steps)

    def target(path: str) -> str:
        return os.path.normpath(os.path.join(root, os.path.relpath(os.path.realpath(path), real_root)))

    return frozenset(path for path in found if is_plain(path) and is_plain(target(path)))


class FencedWorkspace(Workspace):
    def __init__(self, allows: Callable[[str], bool]) -> None:
        super().__init__(one_run=True)
        self._allows = allows
        self.refused: set[str] = set()
        """The files that an import asked for in vain."""

    def read(self, path: str) -> tuple[SourceModule, bytes] | None:
        if self._allows(path):
            return super().read(path)
        self.refused.add(path)
        return None

    def with_buffers(self, found: list[str], root: str, word: bytes) -> list[str]:
        return list(filter(self._allows, super().with_buffers(found, root, word)))


class Reached(NamedTuple):
    """A notebook that writes scripts has several runs."""

    runs: list[Run]
    refused: list[str]


def reached_from(
    document: Document, workspace: FencedWorkspace, settings: Settings, *, whole: bool
) -> Reached:
    """With `whole`, all of the file counts, and not only what it runs."""
    workspace.refused.clear()
    session = Session(workspace, settings=settings)
    try:
        with ONE_AT_A_TIME, room_to_run():
            project = document.tree and session.project(document.source, document.path, document.tree)
            found: Iterable[Run | None] = [
                (whole_file if whole else run_of)(
                    analyse(each, session.models, keep_assignments=True, check_tests=settings.check_tests)
                )
                for each in (project.programs() if project else ())
            ]
    except Exception:
        if settings.raise_errors:
            raise
        found = [unanalysed(document)]
    return Reached(list(filter(None, found)), sorted(filter(os.path.isfile, workspace.refused)))


def unanalysed(document: Document) -> Run:
    """Every line of a file, with nothing known of it."""
    piece = Piece(document.path, 1, document.source.count("\n") + 1)
    return Run(document.path, "ML code", {piece: Part.LOOP})
