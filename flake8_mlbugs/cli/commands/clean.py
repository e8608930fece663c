"""`mlbugs clean`: empty the cache."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from flake8_mlbugs.cache.location import location
from flake8_mlbugs.cache.store import Store
from flake8_mlbugs.cli.formats.outcome import counted
from flake8_mlbugs.cli.options import cache_path
from flake8_mlbugs.cli.terminal import write_lines
from flake8_mlbugs.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--cache-dir", metavar="DIR", type=cache_path, help="the cache, if not the usual one")


def run(arguments: Namespace) -> int:
    folder = location(arguments.cache_dir)
    if folder is None:
        raise UsageError("there is no home folder, and so no cache; name one with --cache-dir")
    try:
        count = Store(folder).clear()
    except OSError as error:
        raise UsageError(f"{folder}: the cache cannot be emptied: {error.strerror}") from None
    write_lines([[(f"Removed {counted(count, 'entry', 'entries')} from {folder}.", "")]], sys.stdout)
    return 0
