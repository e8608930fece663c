"""`mlbugs grade`: check submissions against a task."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace

from flake8_mlbugs.cli.formats.outcome import shown_path
from flake8_mlbugs.cli.llm_options import add_llm_options, dry_run, llm_options_from
from flake8_mlbugs.cli.reports import grade as one_grade
from flake8_mlbugs.cli.reports import gradebook, llm_notes
from flake8_mlbugs.cli.terminal import complain, with_progress, write_lines
from flake8_mlbugs.review.grading.batch import Entry, find_submissions, grade_entry
from flake8_mlbugs.review.grading.grader import consultant_for, grade, read_submission
from flake8_mlbugs.review.grading.task import load_task

EXIT_STATUS = {"error": 2, "not-judged": 3, "failed": 1, "passed": 0}
"""With many submissions, the first that applies to any."""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a submission (a script or a notebook), or a folder of them")
    add("--task", metavar="TASK.toml", required=True, help="what the exercise asks for")
    add(
        "--output-format",
        choices=("text", "table", "json", "json-lines", "csv"),
        default="text",
        help="default: text, which is a table for a folder or several files",
    )
    add_llm_options(parser)


def run(arguments: Namespace) -> int:
    llm = llm_options_from(arguments)
    consultant = consultant_for(llm.endpoint, llm.limits) if llm else None
    task = load_task(arguments.task)
    paths, kind = arguments.paths, arguments.output_format
    if len(paths) == 1 and not os.path.isdir(paths[0]) and kind in ("text", "json"):
        path = os.path.abspath(paths[0])
        result = grade(read_submission(paths[0]), path, task, consultant)
        entries = [Entry(path, result)]
        if kind == "json":
            sys.stdout.write(one_grade.as_json(result))
        else:
            write_lines(one_grade.as_lines(result, path), sys.stdout)
    else:
        files = find_submissions(paths, task)
        entries = list(with_progress((grade_entry(each, task, consultant) for each in files), len(files)))
        _write_gradebook(entries, kind)
    for entry in entries:
        if entry.error:
            complain(entry.error)
    unjudged = [each.grade.llm for each in entries if each.grade and each.status == "not-judged"]
    for reason in dict.fromkeys(each.error for each in unjudged if each):
        complain(f"not judged by the language model: {reason}")
    if llm and consultant and consultant.is_dry:
        sys.stdout.flush()
        left_out = [f"Not sent: {shown_path(path)}: {reason}" for path, reason in consultant.not_sent]
        write_lines(dry_run(consultant.requests, llm.folder, left_out), sys.stderr)
    elif consultant and consultant.usage:
        complain(llm_notes.cost(consultant.usage), "note")
    statuses = {each.status for each in entries}
    return next(number for status, number in EXIT_STATUS.items() if status in statuses)


def _write_gradebook(entries: list[Entry], kind: str) -> None:
    if kind == "csv":
        sys.stdout.buffer.write(gradebook.as_csv(entries))
    elif kind == "json":
        sys.stdout.write(gradebook.as_json(entries))
    elif kind == "json-lines":
        sys.stdout.write(gradebook.as_json_lines(entries))
    else:
        write_lines(gradebook.as_table(entries), sys.stdout)
