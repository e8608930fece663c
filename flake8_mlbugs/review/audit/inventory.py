"""What a project holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.review.audit import configs, requirements
from flake8_mlbugs.review.audit.configs import ConfigFile
from flake8_mlbugs.review.audit.data_files import read_text
from flake8_mlbugs.review.audit.known_libraries import PACKAGES, tracker_in
from flake8_mlbugs.review.audit.requirements import Dependency
from flake8_mlbugs.review.audit.survey import Survey
from flake8_mlbugs.rules.advice._project import Library, ProjectFacts

_SUFFIXES = (*configs.FORMATS, ".txt", ".in", ".cfg", ".lock")
DATA_SUFFIXES = (*_SUFFIXES, *map(str.upper, _SUFFIXES), "Pipfile")
_OTHER_TOOLS = ("docker-compose", "compose.", "mkdocs", "_config.yml", "tsconfig", "pyrightconfig")


@dataclass
class Inventory:
    """`unread` has the reason for each dependency or config file that could not be read."""

    root: str
    surveys: Sequence[Survey]
    dependencies: list[Dependency] = field(default_factory=list)
    knows_all_dependencies: bool = True
    config_files: list[ConfigFile] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)

    def add_file(self, path: str) -> None:
        """Takes in a file if it declares dependencies or holds settings."""
        name = relative(path, self.root)
        if any(part.startswith(".") for part in name.split("/")):
            return
        declares = requirements.may_declare(name)
        named = configs.is_named_like_config(name)
        is_data = path.lower().endswith(tuple(configs.FORMATS))
        try:
            if declares:
                declared = requirements.read_dependencies(path, read_text(path))
                self.dependencies += declared.dependencies
                self.knows_all_dependencies &= declared.complete
                if declared.dependencies or path.endswith(".toml"):
                    return
            if is_data and not os.path.basename(name).startswith(_OTHER_TOOLS):
                if config := configs.read_config(path, read_text(path), named_like_one=named):
                    self.config_files.append(config)
        except ValueError as error:
            self.knows_all_dependencies &= not declares
            if declares or named:
                self.unread[path] = str(error)

    def imported(self) -> dict[str, list[Span]]:
        """For each ML library, where each file imports it; the most used first."""
        found: dict[str, list[Span]] = {}
        for survey in self.surveys:
            for name, span in survey.imports.items():
                found.setdefault(name, []).append(span)
        return dict(sorted(found.items(), key=lambda each: (-len(each[1]), each[0])))

    def declarations(self, import_name: str) -> list[Dependency]:
        return [each for each in self.dependencies if each.package in PACKAGES[import_name]]

    def all_configs(self) -> list[ConfigFile]:
        return self.config_files + [each.options for each in self.surveys if each.options]

    def trackers(self) -> dict[str, Span]:
        found: dict[str, Span] = {}
        for survey in self.surveys:
            found = survey.trackers | found
        for config in self.config_files:
            for name in filter(None, map(tracker_in, config.targets)):
                found.setdefault(name, Span(config.path, None, 1, 1, 1, 1))
        return dict(sorted(found.items()))

    def facts(self) -> ProjectFacts:
        surveys = sorted(self.surveys, key=lambda each: not each.is_script)
        targets = [name for config in self.config_files for name in config.targets]
        managed = any(name.endswith(("Trainer", "Checkpoint")) for name in targets)
        return ProjectFacts(
            trainings=[each.training for each in surveys if each.training],
            may_track=managed or bool(self.trackers()) or any(each.may_track for each in surveys),
            saves=[save for each in surveys for save in each.saves],
            may_save=managed or any(each.may_save for each in surveys),
            libraries=[self._library(name, spans) for name, spans in self.imported().items()],
            has_dependency_files=bool(self.dependencies),
            knows_all_dependencies=self.knows_all_dependencies,
        )

    def _library(self, name: str, imports: list[Span]) -> Library:
        declared = self.declarations(name)
        if not declared and name == "keras":  # TensorFlow installs it
            declared = self.declarations("tensorflow")
        first = next((each for each in imports if each.column == 1), imports[0])
        place = declared[0].span if declared else None
        return Library(
            PACKAGES[name][0], first, place, any(each.pinned for each in declared), first.column > 1
        )
