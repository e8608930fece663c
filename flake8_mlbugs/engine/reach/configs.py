"""The config files that the analysis read for a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain.settings import InUse, Section
from flake8_mlbugs.index.configs.catalog import catalog_of
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

_CLASS_NAME = re.compile(r"""^[^#\n]*: +['"]?(?:\w+\.)*([A-Z]\w{3,})['"]?[ \t]*(?:#.*)?$""", re.MULTILINE)


def default_config(project: Project, invocations: Sequence[Invocation]) -> list[SourceModule]:
    """The files of the config that a framework starts the program with."""
    given = (value for each in invocations for value in each.arguments.values() if isinstance(value, Section))
    section = next(given, None)
    configs = section.configs(catalog_of(project))[:1] if section else []
    return [file for each in configs for file in each.sources or [each.file]]


def choosing_configs(sites: Iterable[Site]) -> list[SourceModule]:
    """Those that chose some of the code that ran."""
    files: list[SourceModule] = []
    guards = dict.fromkeys(
        guard for context in dict.fromkeys(each.context for each in sites) for guard in context.guards
    )
    for guard in guards:
        if isinstance(guard.test, InUse) and guard.truth:
            files += [each.place.file for each in guard.test.hits[:1]]
            files += [(each.sources or [each.file])[-1] for each in guard.test.configs]
    return list(dict.fromkeys(files))


def classes_named_in(config: SourceModule) -> list[str]:
    """`Focal`, for `type: Focal` or `_target_: losses.Focal`. The analysis may not have built it."""
    return _CLASS_NAME.findall(config.source)
