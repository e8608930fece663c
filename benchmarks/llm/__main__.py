"""The LLM tier on public projects. Only `ask` makes a request, and only to the endpoint that it is given.

coverage    whether the dry run holds the faulty line of each bug of reviewed.tsv
size        the dry run of 16 research repositories, beside the size of their ML files
requests    writes the dry run of reviewed.tsv's projects to FOLDER/runs/PROJECT/
checks      writes to FOLDER/checks/PROJECT/ the requests that try to refute the saved answers' remarks
ask         has an endpoint answer all that has no answer in FOLDER, the checks included
score       scores the answers in FOLDER beside tier 1, and keeps FOLDER/labels.tsv up to date

An answer lies beside its request, with the suffix .json. In labels.tsv, replace each "?" with the known bugs
that the remark reports ("#17" is line 17 of reviewed.tsv), or with "other", "minor" or "wrong".
"""

from __future__ import annotations

import argparse
from pathlib import Path

from benchmarks.common import comma_separated, fail
from benchmarks.llm import answers, context, scoring
from benchmarks.llm.projects import Project, projects, reviewed_sources
from benchmarks.sources import Store, add_store_options, research_sources
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.review.llm.dry_run import write_requests
from flake8_mlbugs.review.llm.endpoint import LLM, resolve_endpoint
from flake8_mlbugs.review.llm.limits import DEFAULT_CONTEXT, DEFAULT_JOBS, Limits
from flake8_mlbugs.review.llm.sending import Sender

_NO_CAP = 10**9
_KINDS = (answers.RUNS, answers.CHECKS, answers.FILES)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("task", choices=("coverage", "size", "requests", "checks", "ask", "score"))
    add("folder", nargs="?", type=Path, metavar="FOLDER", help="of requests and answers")
    add("--only", type=comma_separated, default=(), metavar="OWNER+NAME,...", help="only these projects")
    add("--llm-context", type=int, default=DEFAULT_CONTEXT, metavar="TOKENS")
    add("--llm-base-url", metavar="URL", help="for `ask`; the key is read from MLBUGS_LLM_API_KEY")
    add("--llm-model", metavar="NAME")
    add("--llm-jobs", type=int, default=DEFAULT_JOBS, metavar="N")
    add_store_options(parser)
    options = parser.parse_args()
    if (options.folder is None) != (options.task in ("coverage", "size")):
        parser.error(f"{options.task} takes {'no' if options.folder else 'a'} FOLDER")
    if options.task == "ask" and not options.llm_base_url:
        parser.error("ask needs --llm-base-url")
    try:
        _run(options, Limits(options.llm_context, _NO_CAP, jobs=options.llm_jobs))
    except UsageError as error:
        fail(str(error))


def _run(options: argparse.Namespace, limits: Limits) -> None:
    root, store, only = options.folder, Store.of(options)._replace(with_configs=True), options.only
    if options.task == "size":
        context.size(projects(research_sources(), store, limits, only))
    elif options.task == "coverage":
        context.coverage(projects(reviewed_sources(), store, limits, only))
    elif options.task == "requests":
        for project in projects(reviewed_sources(), store, limits, only):
            if any((root / answers.RUNS / project.name).glob("*.json")):
                fail(f"{root} holds answers for {project.name}, which would not fit new requests")
            write_requests(project.plan.requests, str(root / answers.RUNS / project.name))
    else:
        names = only or sorted({each.name for kind in _KINDS for each in root.glob(f"{kind}/*")})
        if not names:
            fail(f"{root} holds no requests")
        chosen = list(projects(reviewed_sources(), store, limits, names))
        if options.task == "ask":
            _ask(root, chosen, options, limits)
        elif options.task == "checks":
            print(sum(answers.write_checks(root, each) for each in chosen), "checks")
        else:
            _score(root, chosen)
        for kind in _KINDS:
            if waiting := answers.unanswered(root, kind):
                print(f"{len(waiting)} requests in {root / kind} have no answer")


def _ask(root: Path, chosen: list[Project], options: argparse.Namespace, limits: Limits) -> None:
    sender = Sender(
        resolve_endpoint(LLM(base_url=options.llm_base_url, model=options.llm_model)), limits.jobs
    )
    answers.ask(root, answers.RUNS, sender, limits)
    for project in chosen:
        answers.write_checks(root, project)
    answers.ask(root, answers.CHECKS, sender, limits)
    answers.ask(root, answers.FILES, sender, limits)
    print(sender.usage)


def _score(root: Path, chosen: list[Project]) -> None:
    said = list(dict.fromkeys(each for project in chosen for each in answers.said_of(root, project)))
    bugs = {each.name: each.bugs for each in chosen}
    scoring.report(scoring.labelled(said, bugs, root / "labels.tsv"), bugs)


if __name__ == "__main__":
    main()
