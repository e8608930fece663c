"""Tells proof from guess: a finding that is gone once names say nothing rests on a name."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints
from flake8_mlbugs.engine.placing import marks_of
from flake8_mlbugs.engine.running import reports_of
from flake8_mlbugs.findings import Finding, Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.modules import SourceModule

TRIALS = 2
"""How many names of one file are hidden alone, to learn which one a guess rests on. Each may cost a run."""


class _Rerun:
    """The file, judged again with one name hidden, or all. The run stands if it used no such name."""

    def __init__(self, first: Program, used: Collection[str], settings: Settings, only: str | None) -> None:
        self._only = only
        self._marks: dict[str, set[object]] = {}
        with hints.hiding(only) as hidden:
            is_affected = only in used if only else bool(used)
            self._program = first.again(check_tests=settings.check_tests) if is_affected else first.afresh()
        self._asked = {"": hidden.asked}

    def still_has(self, rule: Rule, report: Report) -> bool:
        if rule.code not in self._marks:
            with hints.hiding(self._only) as hidden:
                reports = reports_of(rule, self._program)
                self._marks[rule.code] = {mark for each in reports for mark in marks_of(each)}
            self._asked[rule.code] = hidden.asked
        return not self._marks[rule.code].isdisjoint(marks_of(report))

    def suspects(self, rule: Rule, near: list[str]) -> list[str]:
        """Those of the names that were asked about, the likeliest to matter first."""
        by_rule, by_analysis = self._asked[rule.code], self._asked[""]

        def doubt(name: str) -> tuple[bool, bool]:
            telling = by_rule.get(name) or by_analysis.get(name) or hints.is_telling(name)
            return not telling, name not in by_rule

        return sorted((each for each in near if each in by_rule or each in by_analysis), key=doubt)


class Guesses:
    """Nothing is run again until a finding asks for it."""

    def __init__(self, program: Program, used: Collection[str], settings: Settings) -> None:
        """`used` has the names that the run took a hint from."""
        self._program = program
        self._used = used
        self._settings = settings
        self._reruns: dict[str | None, _Rerun] = {}
        self._names: dict[SourceModule, dict[int, list[str]]] = {}

    def told(self, rule: Rule, report: Report, finding: Finding) -> Finding:
        """The finding as it is, or as a guess: at most a warning, and saying so."""
        try:
            if self._rerun(None).still_has(rule, report):
                return finding
            name = self._decisive_name(rule, report)
        except Exception:
            if self._settings.raise_errors:
                raise
            return finding  # nothing shows that it rests on a name
        clause = f"the name `{name}`" if name else "names"
        return finding._replace(
            message=f"{finding.message} (a guess from {clause})",
            level=Level.WARNING if finding.level is Level.ERROR else finding.level,
            guess=True,
        )

    def _rerun(self, only: str | None) -> _Rerun:
        if only not in self._reruns:
            self._reruns[only] = _Rerun(self._program, self._used, self._settings, only)
        return self._reruns[only]

    def _decisive_name(self, rule: Rule, report: Report) -> str | None:
        """A name near the finding without which it is gone."""
        sites = [report.at, *(site for site, _ in report.evidence)]
        near = list(dict.fromkeys(name for site in sites for name in self._names_near(site)))
        for name in self._rerun(None).suspects(rule, near):
            may_try = name in self._reruns or len(self._reruns) <= TRIALS
            if may_try and not self._rerun(name).still_has(rule, report):
                return name
        return None

    def _names_near(self, at: Site) -> Iterator[str]:
        """Those on its line, then on the heads of its loops, then those of the running functions."""
        for site in (at, *(loop.at for loop in at.loops)):
            if site.module not in self._names:
                self._names[site.module] = _names_by_line(site.module)
            yield from self._names[site.module].get(site.line, ())
        yield from (each.function.name for each in at.invocations)


def _names_by_line(module: SourceModule) -> dict[int, list[str]]:
    names: dict[int, list[str]] = {}
    for node in ast.walk(module.tree) if module.tree else ():
        if isinstance(node, ast.Name | ast.Attribute):
            names.setdefault(node.lineno, []).append(node.id if isinstance(node, ast.Name) else node.attr)
    return names
