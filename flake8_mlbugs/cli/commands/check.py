"""`mlbugs check`: report findings, fix them, or record them in a baseline."""

from __future__ import annotations

import io
import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TextIO

from flake8_mlbugs.cli import formats
from flake8_mlbugs.cli.formats import summary
from flake8_mlbugs.cli.formats.outcome import Outcome, counted, shown_path
from flake8_mlbugs.cli.options import (
    add_cache_options,
    add_file_options,
    add_rule_options,
    add_run_options,
    overrides_from,
    save_report,
)
from flake8_mlbugs.cli.targets import add_target_options, cache_folder_from, files_from
from flake8_mlbugs.cli.terminal import Line, complain, log_to_stderr, with_progress, write_lines
from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.lint.baseline import Baselines
from flake8_mlbugs.lint.job import Job, Result, run_job
from flake8_mlbugs.lint.planning import plan_jobs
from flake8_mlbugs.lint.workers import run_jobs
from flake8_mlbugs.settings import ADVICE_PREFIX

CLEAN, FINDINGS, FAILED = 0, 1, 2
MAX_FIX_ROUNDS = 10
_CONFLICTS = {
    "add_noqa": ("fix", "fix_only", "diff", "write_baseline", "ignore_noqa", "statistics", "output_file"),
    "fix_only": ("write_baseline", "statistics", "output_file"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_target_options(parser)
    add_run_options(parser)
    add_rule_options(parser)
    add_file_options(parser)
    add_cache_options(parser)

    add = parser.add_argument_group("changed files").add_argument
    add(
        "--affected",
        action="store_true",
        help="the paths have changed: check the files that depend on them too (default: what git says)",
    )
    add("--since", metavar="REF", help="report only the findings that are new since a git revision")

    add = parser.add_argument_group("fixes and baselines").add_argument
    add("--fix", action="store_true", help="apply the fixes")
    add("--fix-only", action="store_true", help="apply the fixes, and do not report what is left")
    add("--diff", action="store_true", help="print the fixes as a diff, and change no file")
    add("--unsafe-fixes", action=BooleanOptionalAction, help="include fixes that change training results")
    add(
        "--add-noqa",
        nargs="?",
        metavar="=REASON",
        type=_reason,
        help="silence each finding with a `# noqa` comment, and give the reason if there is one",
    )
    add("--baseline", metavar="FILE", help="report only the findings that are not in FILE")
    add("--no-baseline", dest="baseline", action="store_const", const="", help="use no baseline")
    add("--write-baseline", metavar="FILE", help="record the current findings in FILE")

    add = parser.add_argument_group("output").add_argument
    add("--output-format", choices=formats.NAMES, default="full", help="default: full")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add("--show-files", action="store_true", help="list the files that would be checked")
    add("--ignore-noqa", action="store_true", help="disregard suppression comments")
    add("-q", "--quiet", action="store_true", help="print the findings and nothing else")
    add("-v", "--verbose", action="store_true", help="name each call or limit that held a rule back")


def respelled(argv: Sequence[str]) -> list[str]:
    """As in Ruff, a reason is joined to its option with `=`. argparse would take a path for one."""
    options = argv.index("--") if "--" in argv else len(argv)
    return [*("--add-noqa=" if each == "--add-noqa" else each for each in argv[:options]), *argv[options:]]


def _reason(text: str) -> str:
    if not text.isprintable() or "#" in text or re.match(r"[\s,]*[A-Z]+[0-9]", text):
        raise ArgumentTypeError("a reason is one line with no '#', and does not start like a code")
    return text.strip()


def run(arguments: Namespace) -> int:
    _reject_conflicts(arguments)
    if arguments.verbose:
        log_to_stderr()
    # Only the analysis itself writes the log.
    arguments.cache_folder = None if arguments.verbose else cache_folder_from(arguments)
    baseline = "" if arguments.write_baseline else arguments.baseline
    overrides = overrides_from(arguments)._replace(
        baseline=baseline, unsafe_fixes=arguments.unsafe_fixes, fail_on=arguments.fail_on
    )
    _warn_of_project_rules(overrides.layer.chosen)
    configs = ConfigFinder(overrides)
    baselines = Baselines()
    jobs, content = _plan(arguments, configs, baselines)
    if not jobs and content is None and not arguments.quiet and not arguments.affected:
        complain("no Python files or notebooks found", "warning")
    if arguments.show_files:
        shown = _check(jobs, arguments) if arguments.affected else ()
        dropped = {each.path for each in shown if each.unaffected}
        write_lines(([(shown_path(job.path), "")] for job in jobs if job.path not in dropped), sys.stdout)
        return CLEAN
    fix = arguments.fix or arguments.fix_only or arguments.diff or arguments.add_noqa is not None
    jobs = [
        job._replace(content=content, fix=fix, ignore_noqa=arguments.ignore_noqa, add_noqa=arguments.add_noqa)
        for job in jobs
    ]
    if arguments.write_baseline:
        status = _write_baseline(jobs, arguments)
    elif arguments.diff:
        status = _diff(jobs, arguments)
    else:
        status = _fix_and_report(jobs, content, arguments, baselines)
    return CLEAN if status == FINDINGS and arguments.exit_zero else status


def _fix_and_report(
    jobs: Sequence[Job], content: bytes | None, arguments: Namespace, baselines: Baselines
) -> int:
    stream, is_saved = sys.stdout, True
    if not (arguments.fix or arguments.fix_only or arguments.add_noqa is not None):
        outcome = Outcome(jobs, _check(jobs, arguments))
    elif content is None:
        outcome, is_saved = _fix_files(jobs, arguments)
    else:
        outcome, stream = _fix_stdin(jobs, content, arguments), sys.stderr
    if arguments.add_noqa is not None:
        status = _report_edits(outcome, summary.after_silencing(outcome), arguments, sys.stderr)
    elif arguments.fix_only:
        lines = summary.after_fixing(outcome) if arguments.output_format in formats.FOR_PEOPLE else ()
        status = _report_edits(outcome.unchecked(), lines, arguments, stream)
    else:
        status = _report(outcome, arguments, stream)
        if not arguments.quiet and any(job.config.baseline for job in jobs):
            from flake8_mlbugs.cli.baseline_notes import baseline_notes

            stream.flush()
            is_search = content is None and not arguments.affected
            folders = arguments.paths or (["."] if is_search else [])
            for note in baseline_notes(jobs, outcome.results, folders, baselines):
                complain(note, "note")
    return status if is_saved else FAILED


def _plan(
    arguments: Namespace, configs: ConfigFinder, baselines: Baselines
) -> tuple[list[Job], bytes | None]:
    if arguments.affected:
        from flake8_mlbugs.lint.changes.affected import plan_affected

        for path in () if arguments.quiet else arguments.paths:
            if not os.path.lexists(path):
                complain(f"{path} does not exist, so it is taken to have been deleted", "warning")
        jobs, content = plan_affected(arguments.paths, configs, arguments.since), None
    else:
        files, content = files_from(arguments, configs)
        if arguments.show_files:
            return [Job(path, configs.for_file(path)) for path in files], content
        jobs = plan_jobs(files, configs, baselines)
    if arguments.since is not None:
        from flake8_mlbugs.lint.changes.earlier import plan_since

        jobs = plan_since(jobs, arguments.paths, arguments.since, arguments.cache_folder)
    return jobs, content


def _reject_conflicts(arguments: Namespace) -> None:
    if arguments.affected and ("-" in arguments.paths or arguments.stdin_filename is not None):
        raise UsageError("--affected takes paths, not standard input")
    if arguments.write_baseline is not None and (arguments.affected or arguments.since is not None):
        raise UsageError("--write-baseline cannot be combined with --affected or --since")
    if arguments.write_baseline is not None:
        if not arguments.write_baseline:
            raise UsageError("--write-baseline needs the name of a file")
        if arguments.fix or arguments.diff or arguments.baseline:
            raise UsageError("--write-baseline cannot be combined with --fix, --diff or --baseline")
    if arguments.statistics and arguments.output_format not in ("full", "concise", "json"):
        raise UsageError(f"--statistics cannot be written as {arguments.output_format}; use full or json")
    given = {name for name, value in vars(arguments).items() if value or (name, value) == ("add_noqa", "")}
    for name, others in _CONFLICTS.items():
        if name in given and (other := next(filter(given.__contains__, others), None)):
            raise UsageError(f"--{name} cannot be combined with --{other}".replace("_", "-"))
    if arguments.diff and (arguments.statistics or arguments.output_file):
        raise UsageError("--diff prints to standard output, and takes neither --statistics nor --output-file")


def _warn_of_project_rules(chosen: Sequence[str]) -> None:
    """Without this, asking for one would look like passing it."""
    if advice := [one for one in chosen if one.startswith(ADVICE_PREFIX)]:
        from flake8_mlbugs.rules import rules_of
        from flake8_mlbugs.rules.advice._project import PROJECT_CHECKS

        rules_of(("advice",))  # fills the table
        for code in filter(PROJECT_CHECKS.__contains__, advice):
            complain(f"{code} is about a whole project, so only `mlbugs review` reports it", "warning")


def _check(jobs: Sequence[Job], arguments: Namespace) -> list[Result]:
    prepare = log_to_stderr if arguments.verbose else None
    results = run_jobs(run_job, jobs, arguments.jobs, prepare, cache_folder=arguments.cache_folder)
    with closing(results):
        return list(results if arguments.quiet or arguments.verbose else with_progress(results, len(jobs)))


def _report(outcome: Outcome, arguments: Namespace, stream: TextIO) -> int:
    gathered = io.StringIO()
    target = gathered if arguments.output_file else stream
    formats.write(
        outcome, arguments.output_format, target, statistics=arguments.statistics, quiet=arguments.quiet
    )
    if arguments.output_file:
        save_report(arguments.output_file, gathered.getvalue())
    return FINDINGS if outcome.fails else CLEAN


def _report_edits(left: Outcome, lines: Iterable[Line], arguments: Namespace, stream: TextIO) -> int:
    """For a run that is there to edit. What it could not deal with goes to standard error."""
    formats.write(left, "concise", sys.stderr, quiet=True)
    if not arguments.quiet:
        write_lines(lines, stream)
    return FINDINGS if left.fails else CLEAN


def _fix_files(jobs: Sequence[Job], arguments: Namespace) -> tuple[Outcome, bool]:
    """A fix can change the findings of the files that import it, so the run repeats until nothing changes.

    Also tells whether every change was saved.
    """
    from flake8_mlbugs.lint.saving import save_change

    fixed = 0
    failed: set[str] = set()
    for rounds_left in reversed(range(MAX_FIX_ROUNDS)):
        jobs = [job._replace(fix=bool(rounds_left) and job.path not in failed) for job in jobs]
        results = _check(jobs, arguments)
        changes = [(result.path, result.change) for result in results if result.change]
        if not changes:
            break
        for path, change in changes:
            try:
                save_change(path, change)
                fixed += change.applied
            except OSError as error:
                complain(f"{shown_path(path)} was not fixed: {error.strerror or error}")
                failed.add(path)
        if arguments.add_noqa is not None and not failed:  # a comment changes no other finding
            break
    return Outcome(jobs, results, fixed), not failed


def _fix_stdin(jobs: Sequence[Job], content: bytes, arguments: Namespace) -> Outcome:
    """Editors replace their buffer with our output, so the source is echoed even if nothing was fixed."""
    results = _check(jobs, arguments)
    change = results[0].change if results else None
    sys.stdout.buffer.write(change.data if change else content)
    if change:  # the report's places are in the new text
        jobs = [jobs[0]._replace(content=change.data)]
    return Outcome(jobs, results, change.applied if change else 0)


def _diff(jobs: Sequence[Job], arguments: Namespace) -> int:
    from flake8_mlbugs.cli.formats import diff

    results = _check(jobs, arguments)
    outcome = Outcome(jobs, results, sum(result.change.applied for result in results if result.change))
    diff.write(outcome, sys.stdout)
    sys.stdout.flush()
    unchecked = outcome.unchecked()
    if unchecked.diagnostics:
        formats.write(unchecked, "concise", sys.stderr, quiet=True)
    if not arguments.quiet:
        write_lines(summary.after_diff(outcome), sys.stderr)
    return FINDINGS if outcome.fixed or unchecked.diagnostics else CLEAN


def _write_baseline(jobs: Sequence[Job], arguments: Namespace) -> int:
    from flake8_mlbugs.lint.recording import Recording

    path = arguments.write_baseline
    recording = Recording(path)
    results = _check([recording.prepared(job) for job in jobs], arguments)
    count = recording.save(jobs, results)
    if not arguments.quiet:
        write_lines([[(f"Recorded {counted(count, 'problem')} in {path}.", "")]], sys.stderr)
    left = Outcome(
        jobs, [recording.left_over(job, result) for job, result in zip(jobs, results, strict=True)]
    )
    silent = not left.diagnostics and arguments.output_format in formats.FOR_PEOPLE
    return CLEAN if silent else _report(left, arguments, sys.stdout)
