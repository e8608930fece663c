"""Decides which of a file's findings are reported. The plugin and the command share it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

from flake8_mlbugs.config.model import Config
from flake8_mlbugs.findings import Finding

if TYPE_CHECKING:
    from flake8_mlbugs.lint.marks import Mark


def reportable(
    findings: Sequence[Finding],
    source: str,
    tree: ast.Module | None,
    path: str,
    config: Config,
    *,
    known: Sequence[Mark] = (),
    ignore_noqa: bool = False,
) -> list[Finding]:
    """The findings that are selected, not silenced by a comment, and not among the `known` of a baseline."""
    kept = [one for one in findings if config.reports(one.code, one.level, path)]
    if kept and not ignore_noqa:
        from flake8_mlbugs.lint.suppression import Suppressions

        comments = Suppressions(source)
        kept = [one for one in kept if not comments.silence(one)]
    if kept and known:
        from flake8_mlbugs.lint.marks import are_new, marks_of

        kept = list(compress(kept, are_new(marks_of(kept, source, tree), known, tree)))
    return kept
