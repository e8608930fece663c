"""Which configs a finding holds under."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.settings import InUse, verdicts_on
from flake8_mlbugs.findings import Evidence, Location
from flake8_mlbugs.index.configs.catalog import Config
from flake8_mlbugs.index.configs.reading import Place
from flake8_mlbugs.models.configs.alternatives import label_of
from flake8_mlbugs.models.configs.building import BUILT_FROM
from flake8_mlbugs.rules.base import Report
from flake8_mlbugs.source.imports import Project

_MAX_STEPS = 3
"""How many lines of configs one trail names."""


class ConfigsOf:
    """The configs that all the sites of a report stand under. Most reports stand under none."""

    def __init__(self, report: Report, project: Project) -> None:
        self._project = project
        self._sites = [*(site for site, _ in report.evidence), report.at]
        self._makings = [made for site in self._sites for made in _makings(site)]
        guards = dict.fromkeys(guard for site in (*self._makings, *self._sites) for guard in site.guards)
        self._tests = [each.test for each in guards if isinstance(each.test, InUse) and each.truth]
        self._configs: list[Config] = []
        self._none_left = False
        if self._tests:
            shared = [each for each in self._tests[0].configs if all(each in test for test in self._tests)]
            self._configs = self._narrowed(shared)
            self._none_left = bool(shared) and not self._configs

    @property
    def is_never_shipped(self) -> bool:
        """Whether the report pairs code that configs choose with a branch that those configs do not take."""
        return self._none_left

    def _narrowed(self, configs: list[Config]) -> list[Config]:
        runs_chosen_code = any(BUILT_FROM in each.ambient for each in self._makings)
        for guard in dict.fromkeys(each for site in self._sites for each in site.guards):
            if guard.is_setting and not isinstance(guard.test, InUse):
                verdicts = dict(verdicts_on(guard, self._project))
                left = [each for each in configs if verdicts.get(each, True)]
                # A branch that no config takes is still one that a user may switch on.
                if left or runs_chosen_code or any(verdicts.values()):
                    configs = left
        return configs

    def trail(self) -> list[Evidence]:
        if not self._configs:
            return []
        first, others = self._configs[0], len(self._configs) - 1
        steps: dict[Place, object] = {}
        for site in (*self._sites, *self._makings):
            place, target = site.ambient.get(BUILT_FROM) or (None, None)
            if place:
                steps[place] = target
        for test in reversed(self._tests):
            steps.update((each.place, each.value) for each in test.hits if each.config is first)
        under = f"under the config {label_of(first, self._project)}"
        under += f" and {others} more" if others else ""
        return [
            Evidence(_location(place), f"{under}, this chooses {_named(value)}")
            for place, value in list(steps.items())[:_MAX_STEPS]
        ]


def _makings(site: Site) -> Iterator[Site]:
    """Where the objects were made whose methods are running at a site."""
    for each in site.invocations:
        receiver = next(iter(each.arguments.values()), None) if each.function.owner else None
        if receiver and receiver.origin:
            yield receiver.origin


def _named(value: object) -> str:
    return f"`{value}`" if isinstance(value, str) else "what is built"


def _location(place: Place) -> Location:
    lines = place.file.lines
    row = min(place.line, len(lines))
    text = lines[row - 1].rstrip()
    return Location(place.file.path, row, len(text) - len(text.lstrip()) + 1, row, len(text) + 1)
