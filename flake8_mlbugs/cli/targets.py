"""What `check` and `explain` are pointed at: files, folders or standard input."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace

from flake8_mlbugs.cache.location import folder_for
from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.discovery import discover, is_forced_out
from flake8_mlbugs.files.reading import MAX_FILE_BYTES


def add_target_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders (default: .), or - for standard input")
    add("--stdin-filename", metavar="PATH", help="read standard input as if it were this file")


def files_from(arguments: Namespace, configs: ConfigFinder) -> tuple[list[str], bytes | None]:
    """The absolute paths, and standard input if it stands in for the one file. Raises UsageError."""
    if "-" not in arguments.paths and arguments.stdin_filename is None:
        return list(discover(arguments.paths or ["."], configs)), None
    if set(arguments.paths) - {"-", arguments.stdin_filename}:
        raise UsageError("standard input cannot be checked together with other paths")
    path = os.path.abspath(arguments.stdin_filename or "-")
    return [] if is_forced_out(path, configs) else [path], _read_stdin()


def cache_folder_from(arguments: Namespace) -> str | None:
    targets = [arguments.stdin_filename] if arguments.stdin_filename else arguments.paths or ["."]
    return None if arguments.no_cache else folder_for(targets, arguments.cache_dir)


def _read_stdin() -> bytes:
    if sys.stdin is None:
        raise UsageError("standard input is closed")
    content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"standard input is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB")
    return content
