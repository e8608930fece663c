"""What another module shows when it is checked alone. An answer serves each check that sees the same."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints
from flake8_mlbugs.engine.running import reports_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.snapshot import Seen

_Line = tuple[str, int]


def _answers(module: SourceModule) -> dict[object, tuple[bool, Seen]]:
    """They outlive a check, so each comes with all that it rests on besides the module's text."""
    return {}


class ShownAlone:
    def __init__(self, program: Program, settings: Settings) -> None:
        self._program = program
        self._files = program.project.files
        self._settings = settings
        self._runs: dict[tuple[SourceModule, bool], Program] = {}
        self._lines: dict[tuple[SourceModule, str], set[_Line]] = {}
        self._settled: dict[tuple[SourceModule, object], bool] = {}

    def by_any(self, modules: Iterable[SourceModule], rule: Rule, at: Site) -> bool:
        """Whether one of the modules has this report by itself: then it belongs there."""
        known = {module: self._recalled(module, self._question(rule, at)) for module in modules}
        return any(known.values()) or any(
            self._found_by_running(module, rule, at) for module, answer in known.items() if answer is None
        )

    def keep_own(self, reported: Sequence[tuple[Rule, Report]]) -> None:
        """The checked file has just been run alone, which spares its importers a run."""
        if reported and not self._files.written:
            module, answer = self._program.module, (True, self._files.seen())
            for rule, report in reported:
                if not self._withholds_guesses(rule):
                    module.memo(_answers, module)[self._question(rule, report.at)] = answer

    def _withholds_guesses(self, rule: Rule) -> bool:
        """Then a module that can only guess at the bug does not show it, and its caller must."""
        return rule.guesses_need_caller and not (
            self._settings.is_exercise or self._settings.previews(rule.code)
        )

    def _question(self, rule: Rule, at: Site) -> object:
        return self._program.first_models, self._settings, rule, _line_of(at)

    def _recalled(self, module: SourceModule, question: object) -> bool | None:
        if (module, question) not in self._settled:
            kept = None if self._files.written else module.memo(_answers, module).get(question)
            if kept is None or not self._files.confirms(kept[1]):
                return None
            self._settled[module, question] = kept[0]
        return self._settled[module, question]

    def _found_by_running(self, module: SourceModule, rule: Rule, at: Site) -> bool:
        hides_names = self._withholds_guesses(rule)
        with hints.hiding(None) if hides_names else nullcontext():
            if (module, hides_names) not in self._runs:
                project = self._program.project.around(module, self._files.apart())
                alone = self._program.again(project, check_tests=self._settings.check_tests)
                self._runs[module, hides_names] = alone
            run, question = self._runs[module, hides_names], self._question(rule, at)
            if (module, rule.code) not in self._lines:
                self._lines[module, rule.code] = {_line_of(each.at) for each in reports_of(rule, run)}
        answer = self._settled[module, question] = _line_of(at) in self._lines[module, rule.code]
        seen = run.project.files.seen()
        self._files.adopt(seen)
        if not self._files.written:
            module.memo(_answers, module)[question] = answer, seen
        return answer


def _line_of(at: Site) -> _Line:
    return at.module.path, at.line
