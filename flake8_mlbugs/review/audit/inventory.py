"""What a project holds."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.review.audit import configs
from flake8_mlbugs.review.audit.configs import ConfigFile
from flake8_mlbugs.review.audit.data_files import read_text
from flake8_mlbugs.review.audit.dependencies import formats
from flake8_mlbugs.review.audit.dependencies.declarations import Declarations, Dependency
from flake8_mlbugs.review.audit.dependencies.verdicts import judge
from flake8_mlbugs.review.audit.known_libraries import PACKAGES, tracker_in
from flake8_mlbugs.review.audit.survey import Survey
from flake8_mlbugs.rules.advice._project import Library, ProjectFacts

_SUFFIXES = (*configs.FORMATS, *formats.SUFFIXES)
DATA_SUFFIXES = (*_SUFFIXES, *map(str.upper, _SUFFIXES))
_RUN_LOGS = re.compile(r"(?:^|/)(?:mlruns|mlartifacts|lightning_logs|wandb/(?:offline-|latest-)?run[^/]*)/")
"""What a tracker recorded of a past run installs and sets nothing."""
_OTHER_TOOLS = ("docker-compose", "compose.", "mkdocs", "_config.yml", "tsconfig", "pyrightconfig")


class Inventory:
    """`unread` has the reason for each dependency or config file that could not be read."""

    def __init__(self, root: str, surveys: Sequence[Survey], paths: Sequence[str]) -> None:
        self.root = root
        self.surveys = surveys
        self.paths = paths
        self.config_files: list[ConfigFile] = []
        self.declared = Declarations(root, [each.path for each in surveys if each.imports])
        for survey in surveys:
            self.declared.add(survey.installs, Path(survey.path))
        paths = [path for path in paths if _is_the_projects(relative(path, root))]
        self.declared.read(paths)
        self.unread = dict(self.declared.unread)
        declaring = {each.span.path for each in self.declared.dependencies}
        for path in paths:
            if path.lower().endswith(tuple(configs.FORMATS)) and not formats.reader_of(path):
                if path not in declaring and not os.path.basename(path).startswith(_OTHER_TOOLS):
                    self._add_config(path)

    def _add_config(self, path: str) -> None:
        named = configs.is_named_like_config(relative(path, self.root))
        try:
            if config := configs.read_config(path, read_text(path), named_like_one=named):
                self.config_files.append(config)
        except ValueError as error:
            if named:
                self.unread[path] = str(error)

    def imported(self) -> dict[str, list[Span]]:
        """For each ML library, where each file imports it; the most used first."""
        found: dict[str, list[Span]] = {}
        for survey in self.surveys:
            for name, span in survey.imports.items():
                found.setdefault(name, []).append(span)
        return dict(sorted(found.items(), key=lambda each: (-len(each[1]), each[0])))

    def declarations(self, import_name: str) -> list[Dependency]:
        """Each once, however many files include it."""
        listed = (each for each in self.declared.dependencies if each.package in PACKAGES[import_name])
        return list({(each.span, each.package, each.spec.version): each for each in listed}.values())

    @cached_property
    def libraries(self) -> list[Library]:
        """Those that are imported, and are not the project's own code."""
        own = self._top_level_modules()
        return [
            judge(name, outside, self.declared)
            for name, spans in self.imported().items()
            if (outside := [each for each in spans if not _is_own(name, each.path, own)])
        ]

    def _top_level_modules(self) -> set[Path]:
        paths = {Path(each.path) for each in self.surveys}
        packages = {each.parent for each in paths if each.name == "__init__.py"}
        modules = packages | {each.with_suffix("") for each in paths if each.suffix == ".py"}
        return {each for each in modules if each.parent not in packages}

    def all_configs(self) -> list[ConfigFile]:
        return self.config_files + [each.options for each in self.surveys if each.options]

    def trackers(self) -> dict[str, Span]:
        found: dict[str, Span] = {}
        for survey in self.surveys:
            found = survey.records.trackers | found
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
            saves=[save for each in surveys for save in each.records.saves],
            may_save=managed or any(each.may_save for each in surveys),
            libraries=self.libraries,
            has_dependency_files=self.declared.has_files or bool(self.declared.dependencies),
        )


def _is_the_projects(relative_path: str) -> bool:
    is_hidden = any(part.startswith(".") for part in relative_path.split("/"))
    return not is_hidden and not _RUN_LOGS.search(relative_path)


def _is_own(name: str, importer: str, modules: set[Path]) -> bool:
    """A script called `xgboost.py` that imports xgboost means the library."""
    folders = Path(importer).parents
    found = {each for folder in folders for each in (folder / name, folder / "src" / name)} & modules
    return bool(found - {Path(importer).with_suffix("")})
