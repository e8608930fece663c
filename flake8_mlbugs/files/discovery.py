"""Turns the paths that the user names into the files to check."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator

from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.config.patterns import steps_up
from flake8_mlbugs.files.gitignore import GitIgnores

SUFFIXES = (".py", ".ipynb")
SKIPPED_FOLDERS = frozenset(
    {
        *(".bzr", ".git", ".git-rewrite", ".hg", ".svn"),
        *(".direnv", ".eggs", ".nox", ".pixi", ".pyenv", ".tox", ".venv", "venv"),
        *("__pypackages__", "node_modules", "site-packages"),
        *(".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".pytype", ".ruff_cache", "__pycache__"),
        *(".pants.d", ".vscode", "__MACOSX", "_build", "buck-out", "dist"),
    }
)
_ALSO_NAMES_OF_PACKAGES = ("_build", "dist", "venv")  # `dist` often holds distributed training
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_EDITOR_LITTER = (".#", "._")  # Emacs locks and macOS resource forks


def discover(
    paths: Iterable[str],
    configs: ConfigFinder,
    suffixes: tuple[str, ...] = SUFFIXES,
    prefixes: tuple[str, ...] = (),
) -> list[str]:
    """The absolute paths of the scripts and notebooks under `paths`: sorted, each file once.

    A named path that is missing, and a folder that cannot be listed, are included: reading them says why.
    """
    found: set[str] = set()
    for path in map(os.path.abspath, paths):
        if is_forced_out(path, configs):
            continue
        found.update(_walk(path, configs, suffixes, prefixes) if os.path.isdir(path) else [path])
    links = sorted(filter(os.path.islink, found))
    if links:
        found.difference_update(links)
        targets = set(map(os.path.realpath, found))
        for link in links:
            if (target := os.path.realpath(link)) not in targets:
                targets.add(target)
                found.add(link)
    return sorted(found)


def found_among(paths: Collection[str], top: str, configs: ConfigFinder) -> set[str]:
    """Those of the absolute `paths` that a search of `top` comes to. No other folder is listed."""
    on_the_way = {step for path in paths for step in steps_up(path, top)}
    return set(_walk(top, configs, ("",), (), on_the_way)).intersection(paths)


def is_forced_out(path: str, configs: ConfigFinder) -> bool:
    """Whether the absolute `path`, though named by the user, is dropped under `force-exclude`."""
    is_folder = os.path.isdir(path)
    config = configs.for_folder(path) if is_folder else configs.for_file(path)
    return config.force_exclude and any(
        _is_skipped_folder(step) or config.excludes(step, is_folder=is_folder or step != path)
        for step in steps_up(path, config.root)
        if step == path or step.startswith(os.path.join(config.root, ""))
    )


def _is_skipped_folder(path: str) -> bool:
    name = os.path.basename(path)
    if name in _ALSO_NAMES_OF_PACKAGES and os.path.isfile(os.path.join(path, "__init__.py")):
        return False
    return name in SKIPPED_FOLDERS


def _walk(
    top: str,
    configs: ConfigFinder,
    suffixes: tuple[str, ...],
    prefixes: tuple[str, ...],
    only: Collection[str] | None = None,
) -> Iterator[str]:
    """Links to folders are not followed, so a loop of them cannot trap the search."""
    use_git = configs.for_folder(top).respect_gitignore
    pending = [(top, GitIgnores.above(top) if use_git else GitIgnores())]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            yield folder
            continue
        if folder != top and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
            continue
        config = configs.for_folder(folder)
        ignores = ignores.entering(folder) if config.respect_gitignore else GitIgnores()
        for entry in entries if only is None else (each for each in entries if each.path in only):
            is_folder = entry.is_dir(follow_symlinks=False)
            wanted = (
                not _is_skipped_folder(entry.path) if is_folder else _is_source(entry, suffixes, prefixes)
            )
            if not wanted or config.excludes(entry.path, is_folder=is_folder):
                continue
            if ignores.hide(entry.path, is_folder=is_folder):
                continue
            if is_folder:
                pending.append((entry.path, ignores))
            else:
                yield entry.path


def _is_source(entry: os.DirEntry[str], suffixes: tuple[str, ...], prefixes: tuple[str, ...]) -> bool:
    if not (entry.name.endswith(suffixes) or entry.name.startswith(prefixes)) or entry.name.startswith(
        _EDITOR_LITTER
    ):
        return False
    return not (entry.is_symlink() and os.path.isdir(entry.path))
