"""Runs the analysis for its facts alone."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.engine import analyse, room_to_run
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.session import ONE_AT_A_TIME, Session
from flake8_mlbugs.source.imports import Project


def analysed(
    programs: Iterable[Project], session: Session, *, keep_assignments: bool = False
) -> list[Program]:
    """Nothing if the analysis fails. The check has met the same failure, and reports it as MLB900 or 901."""
    try:
        with ONE_AT_A_TIME, room_to_run():
            return [analyse(each, session.models, keep_assignments=keep_assignments) for each in programs]
    except Exception:
        return []
