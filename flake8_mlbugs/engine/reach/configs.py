"""The config files that the analysis read for a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain.settings import Section
from flake8_mlbugs.index.configs.catalog import Config, catalog_of
from flake8_mlbugs.models.configs.alternatives import InUse
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

_CLASS_NAME = re.compile(r"""^[^#\n]*: +['"]?(?:\w+\.)*([A-Z]\w{3,})['"]?[ \t]*(?:#.*)?$""", re.MULTILINE)


def configs_read(
    project: Project, invocations: Sequence[Invocation], sites: Iterable[Site]
) -> list[SourceModule]:
    """The files of the config that the program starts with, then of those that chose some of its code."""
    configs: list[Config] = []
    given = (value for each in invocations for value in each.arguments.values() if isinstance(value, Section))
    if section := next(given, None):
        configs += section.configs(catalog_of(project))[:1]
    files = [file for each in configs for file in each.sources or [each.file]]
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
