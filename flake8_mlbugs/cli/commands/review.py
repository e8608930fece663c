"""`mlbugs review`: audit a whole project."""

from __future__ import annotations

import io
import os
import sys
from argparse import ArgumentParser, Namespace

from flake8_mlbugs.cli.llm_options import LLMOptions, add_llm_options, dry_run, llm_options_from
from flake8_mlbugs.cli.options import (
    add_file_options,
    add_rule_options,
    add_run_options,
    overrides_from,
    save_report,
)
from flake8_mlbugs.cli.reports import llm_notes, review_json, review_markdown, review_text
from flake8_mlbugs.cli.reports.review_view import View
from flake8_mlbugs.cli.terminal import Line, complain, with_progress, write_lines
from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.review.audit.auditor import Review, audit
from flake8_mlbugs.review.audit.second_tier import Scope, ask_model, plan_review

CLEAN, BUGS = 0, 1
_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".json": "json", ".md": "markdown"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default=".", metavar="DIR", help="the project (default: .)")
    add(
        "--output-format",
        choices=("text", "markdown", "json", "html"),
        help="default: what the output file's suffix says, else text",
    )
    add("--baseline", metavar="FILE", help="leave out the findings that are in FILE")
    add_run_options(parser)
    add_rule_options(parser)
    add_file_options(parser)
    add_llm_options(parser, many_requests=True)


def run(arguments: Namespace) -> int:
    llm = llm_options_from(arguments)
    if not os.path.exists(arguments.folder):
        raise UsageError(f"{arguments.folder}: there is no such folder")
    if not os.path.isdir(arguments.folder):
        raise UsageError(f"{arguments.folder} is not a folder; for single files, use `mlbugs check`")
    overrides = overrides_from(arguments)._replace(
        fail_on=arguments.fail_on, baseline=arguments.baseline or ""
    )
    configs = ConfigFinder(overrides)
    review = audit(os.path.abspath(arguments.folder), configs, arguments.jobs, with_progress)
    found = [*review.findings, *review.accepted]
    scope = Scope(review.inventory, found, review.judged_in_part, configs, arguments.jobs)
    notes = _second_tier(review, scope, llm) if llm else []
    _write(review, arguments.output_format, arguments.output_file)
    sys.stdout.flush()
    write_lines(notes, sys.stderr)
    has_bugs = any(
        each.severity != "info" and configs.for_file(each.span.path).fails_on(each.code, each.severity)
        for each in review.findings
    )
    return BUGS if has_bugs and not arguments.exit_zero else CLEAN


def _second_tier(review: Review, scope: Scope, llm: LLMOptions) -> list[Line]:
    """Gives what a dry run has to say."""
    plan = plan_review(scope, llm.limits, with_progress)
    if not llm.endpoint:
        return dry_run(plan.requests, llm.folder, llm_notes.not_sent(plan.not_sent, View(review).path))
    size = llm_notes.amount([each.message.size for each in plan.requests])
    complain(f"sending {size} to {llm.endpoint.host}", "note")
    review.llm = ask_model(plan, llm.endpoint, llm.limits, with_progress, use_cache=llm.use_cache)
    for error in dict.fromkeys(each.error for each in review.llm.exchanges if each.error):
        complain(f"some files are tier 1 only: {error}", "warning")
    return []


def _write(review: Review, kind: str | None, path: str | None) -> None:
    kind = kind or _FORMAT_OF_SUFFIX.get(os.path.splitext(path or "")[1].lower(), "text")
    if path:
        save_report(path, _render(review, kind))
    elif kind == "text":
        write_lines(review_text.lines(View(review)), sys.stdout)
    else:  # UTF-8 whatever the terminal uses, as the page declares
        sys.stdout.buffer.write(_render(review, kind).encode())


def _render(review: Review, kind: str) -> str:
    if kind == "json":
        return review_json.render(review)
    if kind == "markdown":
        return review_markdown.render(View(review))
    if kind == "html":
        from flake8_mlbugs.cli.reports import review_html

        return review_html.render(View(review))
    text = io.StringIO()
    write_lines(review_text.lines(View(review)), text)
    return text.getvalue()
