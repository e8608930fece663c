"""Where the cache is, and whether a run may use it. No setting of a checked project has a say."""

from __future__ import annotations

import os
from collections.abc import Iterable

from flake8_mlbugs.config.patterns import repository_root, steps_up
from flake8_mlbugs.session import Session

NO_CACHE = "MLBUGS_NO_CACHE"
CACHE_DIR = "MLBUGS_CACHE_DIR"


def folder_for(targets: Iterable[str], named: str | None = None) -> str | None:
    """The cache of a run over some files and folders; None if it has none."""
    if not named and os.environ.get(NO_CACHE, "") not in ("", "0", "false"):
        return None
    folder = location(named)
    is_trusted = named or os.environ.get(CACHE_DIR)
    return folder if folder and (is_trusted or not _could_supply(targets, folder)) else None


def location(named: str | None = None) -> str | None:
    """None for a user with no home."""
    if named := named or os.environ.get(CACHE_DIR):
        return os.path.abspath(os.path.expanduser(named))
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):  # XDG says to ignore a relative one, which would lie in the project
        base = os.path.expanduser(os.path.join("~", ".cache"))
    return os.path.join(base, "flake8-mlbugs") if os.path.isabs(base) else None


def _could_supply(targets: Iterable[str], cache: str) -> bool:
    """A project that holds the cache could ship entries that pass its bugs."""
    holders = {os.path.realpath(step) for path in (cache, os.path.realpath(cache)) for step in steps_up(path)}
    session = Session()
    paths = map(os.path.abspath, targets)
    for folder in {path if os.path.isdir(path) else os.path.dirname(path) for path in paths}:
        project = session.project("", os.path.join(folder, "any.py"))
        around = {folder, repository_root(folder), project.root if project else None}
        if not holders.isdisjoint(map(os.path.realpath, filter(None, around))):
            return True
    return False
