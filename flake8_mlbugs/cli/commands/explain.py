"""`mlbugs explain`: what was recognised in a file, and how far it could be judged."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing

from flake8_mlbugs.cli.formats.outcome import shown_path
from flake8_mlbugs.cli.options import (
    add_cache_options,
    add_file_options,
    add_jobs_option,
    add_rule_options,
    overrides_from,
)
from flake8_mlbugs.cli.reports import explanation
from flake8_mlbugs.cli.reports.records import explanation_record
from flake8_mlbugs.cli.targets import add_target_options, cache_folder_from, files_from
from flake8_mlbugs.cli.terminal import Line, with_progress, write_lines
from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.lint.explanations import Explanation, judged_in_part, with_callers
from flake8_mlbugs.lint.job import explain_job
from flake8_mlbugs.lint.planning import plan_jobs
from flake8_mlbugs.lint.workers import run_jobs

EXPLAINED, NOT_CHECKED = 0, 1


def add_arguments(parser: ArgumentParser) -> None:
    add_target_options(parser)
    parser.add_argument("--output-format", choices=("text", "json"), default="text", help="default: text")
    add_jobs_option(parser)
    add_rule_options(parser)
    add_file_options(parser)
    add_cache_options(parser)


def run(arguments: Namespace) -> int:
    configs = ConfigFinder(overrides_from(arguments)._replace(baseline=""))
    paths, content = files_from(arguments, configs)
    jobs = [job._replace(content=content) for job in plan_jobs(paths, configs)]
    results = run_jobs(explain_job, jobs, arguments.jobs, cache_folder=cache_folder_from(arguments))
    with closing(results):
        files = with_callers(list(with_progress(results, len(jobs))))
    if arguments.output_format == "json":
        print(json.dumps([explanation_record(each, shown_path) for each in files], indent=2))
    else:
        write_lines(_lines(files), sys.stdout)
    return NOT_CHECKED if any(each.not_checked for each in files) else EXPLAINED


def _lines(files: Sequence[Explanation]) -> Iterator[Line]:
    for file in files:
        if shown := list(explanation.lines(file)):
            yield from (*shown, [])
    yield from explanation.row_lines(files)
    if partly := judged_in_part(files):
        yield [(f"{explanation.in_part(partly)}: a rule that was held back may have missed a bug.", "")]
    elif not any(each.activities for each in files):
        yield [("No training loop, fit or evaluation was recognised.", "")]
    yield [("`mlbugs check` lists the findings.", "")]
