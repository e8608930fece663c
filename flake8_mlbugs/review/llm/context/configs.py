"""Chooses the config files that go with a run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import lru_cache

from flake8_mlbugs.engine.reach import Run
from flake8_mlbugs.review.audit.data_files import read_text

MAX_CONFIG_BYTES = 30_000
"""Of one file. A larger one holds data."""
USUAL_BYTES = 6_000
"""Past this, only the default config's files are added: a project may ship hundreds of variants."""
_KEY = re.compile(r"""^[ \t-]*['"]?(\w+)['"]?[ \t]*[:=]""", re.MULTILINE)
_LOADS_A_CONFIG = frozenset(
    {"yaml", "json", "toml", "tomllib", "OmegaConf", "merge_from_file", "LightningCLI"}
)
_MIN_KEYS = 3


def configs_for(run: Run, candidates: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those to send, and those that are left out for their size or number."""
    endings = tuple(os.sep + os.path.normpath(each).lstrip("./\\") for each in run.file_names)
    named = [each for each in candidates if each.endswith(endings)]
    named.sort(key=lambda each: -len(os.path.commonpath([each, run.path])))
    wanted = list(dict.fromkeys([*named[:1], *run.configs, *named])) or _best_match(run, candidates)
    chosen, total = [], 0
    for path in wanted:
        has_room = total < USUAL_BYTES or path in run.default_config
        if has_room and 0 < (size := _size_and_keys(path)[0]) <= MAX_CONFIG_BYTES:
            chosen.append(path)
            total += size
    return chosen, [each for each in wanted if each not in chosen]


def _best_match(run: Run, candidates: Sequence[str]) -> list[str]:
    """For a run that is given its config on the command line: the one whose keys it reads most."""
    names = frozenset().union(*run.mentions.values())
    if names.isdisjoint(_LOADS_A_CONFIG):
        return []
    read = {path: len(keys & names) for path in candidates if (keys := _size_and_keys(path)[1])}
    fitting = [
        path for path, count in read.items() if count >= max(_MIN_KEYS, len(_size_and_keys(path)[1]) / 2)
    ]
    return sorted(fitting, key=lambda each: -read[each])[:1]


def _size_and_keys(path: str) -> tuple[int, frozenset[str]]:
    try:
        status = os.stat(path)
        return status.st_size, _keys(
            path, status.st_mtime_ns
        ) if status.st_size <= MAX_CONFIG_BYTES else frozenset()
    except (OSError, ValueError):
        return 0, frozenset()


@lru_cache(maxsize=1024)
def _keys(path: str, _stamp: int) -> frozenset[str]:
    return frozenset(_KEY.findall(read_text(path)))
