"""The options that `check`, `explain` and `review` share: rules, files, processes and the report's file."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace

from flake8_mlbugs.config.finder import Overrides
from flake8_mlbugs.config.given import read_config_options, read_file_ignores
from flake8_mlbugs.config.model import FAIL_ON
from flake8_mlbugs.config.patterns import split_patterns
from flake8_mlbugs.config.selection import Layer, resolve_selectors, split_selectors
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.escaping import printable
from flake8_mlbugs.files.discovery import SUFFIXES
from flake8_mlbugs.files.writing import write_atomically


def add_run_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output-file", metavar="FILE", type=_report_path, help="write the report to FILE")
    add("-e", "--exit-zero", action="store_true", help="exit with 0 even if there are findings")
    add("--fail-on", choices=FAIL_ON, help="exit with 1 only for findings that are at least this grave")
    add_jobs_option(parser)


def add_jobs_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=_job_count, metavar="N", help="number of processes (default: all cores)"
    )


def add_cache_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("cache").add_argument
    add("-n", "--no-cache", action="store_true", help="neither read nor write the cache")
    add("--cache-dir", metavar="DIR", type=cache_path, help="default: $XDG_CACHE_HOME/flake8-mlbugs")


def cache_path(path: str) -> str:
    if not path or (os.path.exists(path) and not os.path.isdir(path)):
        raise ArgumentTypeError(f"expected the name of a folder, not {path!r}")
    return path


def add_rule_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "rule selection", "RULES is a list of codes, prefixes or names, or ALL."
    )
    for flag, text in (
        ("--select", "report only these rules"),
        ("--extend-select", "also report these rules"),
        ("--ignore", "do not report these rules"),
    ):
        group.add_argument(flag, metavar="RULES", type=_selectors, action="extend", help=text)
    for flag, text in (
        ("--per-file-ignores", "rules not to report in some files, in place of the setting"),
        ("--extend-per-file-ignores", "the same, on top of the setting"),
    ):
        group.add_argument(flag, metavar="PATTERN:RULE", type=split_patterns, action="extend", help=text)
    group.add_argument(
        "--all-rules", "--mlb-all", action="store_true", default=None, help="also run the opt-in rules"
    )
    group.add_argument(
        "--preview", action=BooleanOptionalAction, help="also show the rules and findings that are in preview"
    )


def add_file_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("file selection")
    for flag, text in (
        ("--exclude", "skip these files and folders, in place of the `exclude` setting"),
        ("--extend-exclude", "also skip these files and folders"),
    ):
        group.add_argument(flag, metavar="PATTERNS", type=split_patterns, action="extend", help=text)
    for flag, text in (
        ("--force-exclude", "skip excluded files even when they are named"),
        ("--respect-gitignore", "skip what .gitignore names (the default)"),
        ("--check-tests", "also check test functions and classes"),
    ):
        group.add_argument(flag, action=BooleanOptionalAction, help=text)
    group.add_argument("--isolated", action="store_true", help="read no settings from files")
    group.add_argument(
        "--config",
        metavar="FILE|'KEY = VALUE'",
        action="append",
        help="a TOML file to take the settings from, or one setting that overrules them; may be repeated",
    )


def overrides_from(arguments: Namespace) -> Overrides:
    """What the rule and file options ask for. Raises UsageError for an unknown rule or setting."""
    table, pairs = read_config_options(arguments.config or ())
    if table and arguments.isolated:
        raise UsageError("--isolated reads no settings from files, so --config cannot name one")
    ignores = arguments.per_file_ignores
    select = None if arguments.select is None else resolve_selectors(arguments.select, "--select")
    return Overrides(
        layer=Layer(
            select,
            resolve_selectors(arguments.extend_select or (), "--extend-select"),
            resolve_selectors(arguments.ignore or (), "--ignore"),
        ),
        exclude=None if arguments.exclude is None else tuple(arguments.exclude),
        extend_exclude=tuple(arguments.extend_exclude or ()),
        force_exclude=arguments.force_exclude,
        respect_gitignore=arguments.respect_gitignore,
        all_rules=arguments.all_rules,
        preview=arguments.preview,
        check_tests=arguments.check_tests,
        isolated=arguments.isolated,
        table=table,
        pairs=pairs,
        per_file_ignores=None if ignores is None else read_file_ignores(ignores, "--per-file-ignores"),
        extend_per_file_ignores=read_file_ignores(
            arguments.extend_per_file_ignores or (), "--extend-per-file-ignores"
        ),
    )


def save_report(path: str, text: str) -> None:
    """Replaces the file in one step, so that a failed run leaves the last report whole."""
    data = text.encode(errors="backslashreplace")
    try:
        if _is_stream(path):
            with open(path, "ab") as stream:
                stream.write(data)
        else:
            os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
            write_atomically(path, data)
    except OSError as error:
        raise UsageError(f"{path}: the report cannot be written: {error.strerror}") from None


def _is_stream(path: str) -> bool:
    """A device or a pipe; or an open descriptor, even if the shell has pointed it at a file."""
    is_descriptor = path.startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def _report_path(path: str) -> str:
    if path.lower().endswith(SUFFIXES):
        raise ArgumentTypeError(f"it would replace {printable(path)} with a report")
    if os.path.isdir(path) or not os.path.basename(path):
        raise ArgumentTypeError(f"expected the name of a file, not {path!r}")
    return path


def _job_count(text: str) -> int | None:
    if text in ("auto", "0"):
        return None
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a number of processes or 'auto', not {text!r}")
    return int(text)


def _selectors(text: str) -> tuple[str, ...]:
    if not (words := split_selectors(text)):
        raise ArgumentTypeError("expected at least one rule")
    return words
