"""Runs the analysis for its facts alone, and keeps threads from running it at once."""

from __future__ import annotations

from threading import Lock

from flake8_mlbugs.checker import open_project
from flake8_mlbugs.engine import analyse, room_to_run
from flake8_mlbugs.files.document import Document
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.settings import Settings

ONE_AT_A_TIME = Lock()
"""The analysis has process-wide caches, and sets the recursion limit and the collector while it runs."""


def facts_of(
    document: Document, settings: Settings | None = None, *, keep_assignments: bool = False
) -> Program | None:
    """None if the analysis fails. The checker has met the same failure, and reports it as MLB900 or 901."""
    try:
        project = open_project(document.source, document.path, settings or Settings(), document.tree)
        with room_to_run():
            return analyse(project, keep_assignments=keep_assignments) if project else None
    except Exception:
        return None
