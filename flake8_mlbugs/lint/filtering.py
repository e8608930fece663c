"""Decides which of a file's findings are reported. The plugin and the command share it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

from flake8_mlbugs.config.model import Config
from flake8_mlbugs.config.selection import UNUSED_SUPPRESSION
from flake8_mlbugs.findings import Finding, Level

if TYPE_CHECKING:
    from flake8_mlbugs.lint.marks import Mark
    from flake8_mlbugs.session import Checked


def reportable(
    checked: Checked,
    source: str,
    tree: ast.Module | None,
    path: str,
    config: Config,
    *,
    known: Sequence[Mark] = (),
    ignore_noqa: bool = False,
    is_whole: bool = True,
) -> list[Finding]:
    """The findings that are selected, not silenced by a comment, and not among the `known` of a baseline.

    Unless `source` is the whole of its file, no comment is called unused.
    """
    findings = checked.findings
    if is_whole and config.reports(UNUSED_SUPPRESSION, Level.OPT_IN, path):
        from flake8_mlbugs.lint.unused_suppressions import unused_suppressions

        findings = [*findings, *unused_suppressions(checked, source, tree, path, config)]
    kept = [one for one in findings if config.reports(one.code, one.level, path)]
    if kept and not ignore_noqa:
        from flake8_mlbugs.lint.suppression import Suppressions

        comments = Suppressions(source)
        kept = [one for one in kept if not comments.silence(one)]
    if kept and known:
        from flake8_mlbugs.lint.marks import are_new, marks_of

        kept = list(compress(kept, are_new(marks_of(kept, source, tree), known, tree)))
    return kept
