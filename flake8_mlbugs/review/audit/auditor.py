"""Runs a review: the rules on each file, the inventory, then the project-wide rules."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.config.model import Config
from flake8_mlbugs.config.selection import UNUSED_SUPPRESSION, Layer
from flake8_mlbugs.engine.coverage import JUDGED_IN_PART
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.discovery import SUFFIXES, discover
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.findings import Level
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.explanations import Activity, Explanation, in_preview, judged_in_part
from flake8_mlbugs.lint.job import Job, Result, run_job
from flake8_mlbugs.lint.planning import plan_jobs
from flake8_mlbugs.lint.workers import run_jobs
from flake8_mlbugs.review.audit.checklist import Practice, checklist
from flake8_mlbugs.review.audit.dependencies import formats
from flake8_mlbugs.review.audit.inventory import DATA_SUFFIXES, Inventory
from flake8_mlbugs.review.audit.ranking import Topic, ranked_topics
from flake8_mlbugs.review.audit.second_tier import SecondTier
from flake8_mlbugs.review.audit.survey import Survey, survey
from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.rules.advice._project import PROJECT_CHECKS
from flake8_mlbugs.rules.advice.unseeded_training import NO_SEED
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import ADVICE_PREFIX
from flake8_mlbugs.source.workspace import Workspace

_LEFT_OUT = (JUDGED_IN_PART, UNUSED_SUPPRESSION)
"""The first has a section of its own, and the second does no harm."""
_Examined = tuple[Result, Survey]
Progress = Callable[[Iterable[_Examined], int], Iterable[_Examined]]


@dataclass
class Review:
    inventory: Inventory
    topics: list[Topic]
    checklist: list[Practice]
    judged_in_part: list[Activity]
    llm: SecondTier | None = None
    accepted: Sequence[Diagnostic] = ()
    """The findings that a baseline knows. Only the checklist shows them."""
    in_preview: int = 0
    """How many findings only a preview shows."""

    @property
    def findings(self) -> list[Diagnostic]:
        """The gravest first."""
        return [each for topic in self.topics for each in topic.findings]


def audit(root: str, configs: ConfigFinder, workers: int | None, progress: Progress) -> Review:
    """Tier 1 for the absolute folder `root`. Raises UsageError."""
    paths = discover([root], configs, SUFFIXES + DATA_SUFFIXES, formats.PREFIXES)
    jobs = [
        job._replace(config=_with_advice(job.config)) for job in plan_jobs(filter(_is_code, paths), configs)
    ]
    if not jobs:
        raise UsageError(f"{root}: no Python files or notebooks found")
    findings: list[Diagnostic] = []
    accepted: list[Diagnostic] = []
    surveys = []
    explanations: list[Explanation] = []
    with closing(run_jobs(_examine, jobs, workers)) as results:
        for result, surveyed in progress(results, len(jobs)):
            findings += [each for each in result.diagnostics if each.code not in _LEFT_OUT]
            accepted += [each for each in result.accepted if each.code not in _LEFT_OUT]
            explanations += [result.explanation] if result.explanation else []
            surveys.append(surveyed)
    inventory = Inventory(root, surveys, paths)
    kept = list(_not_settled_by_configs(findings, inventory))
    known = list(_not_settled_by_configs(accepted, inventory))
    unjudged = set(
        Counter(each.code for each in findings + accepted) - Counter(each.code for each in kept + known)
    )
    unjudged.update(
        rule.code
        for rule in all_rules()
        for job, surveyed in zip(jobs, surveys, strict=True)
        if surveyed.training and not job.config.reports(rule.code, Level.OPT_IN, job.path)
    )
    partly, waiting = judged_in_part(explanations), in_preview(explanations)
    unjudged.update(code for _, code in waiting)
    unjudged.update(code for each in partly for gap in each.gaps for code in gap.held_back)
    kept += _project_findings(inventory, configs)
    practices = list(checklist(inventory, kept + known, unjudged))
    return Review(inventory, ranked_topics(kept), practices, partly, accepted=known, in_preview=len(waiting))


def _is_code(path: str) -> bool:
    """A folder that cannot be listed is a job too, so that it is reported."""
    return path.endswith(SUFFIXES) or os.path.isdir(path)


def _with_advice(config: Config) -> Config:
    """As if the project's own settings chose it, so that their `ignore` and the options still win."""
    *own, options = config.layers
    base = own.pop(0) if own else Layer()
    chosen = base._replace(extend_select=(*base.extend_select, ADVICE_PREFIX))
    return config._replace(layers=(chosen, *own, options))


def _examine(job: Job, workspace: Workspace) -> _Examined:
    result = run_job(job, workspace)._replace(texts=None)
    session = Session(workspace, settings=job.config.settings)
    with suppress(UnreadableError):  # the job has reported it
        return result, survey(session.load(job.path), session)
    return result, Survey(job.path, may_track=True, may_save=True)


def _not_settled_by_configs(findings: Sequence[Diagnostic], inventory: Inventory) -> Iterator[Diagnostic]:
    """A seed or hyperparameter in a config file counts as set."""
    seeded = any(each.seed for each in inventory.config_files)
    tuned = any(each.hyperparameter for each in inventory.config_files)
    for each in findings:
        if not (seeded and each.message.startswith(NO_SEED)) and not (tuned and each.code == "MLB822"):
            yield each


def _project_findings(inventory: Inventory, configs: ConfigFinder) -> Iterator[Diagnostic]:
    facts = inventory.facts()
    for rule in all_rules():
        for span, message in PROJECT_CHECKS[rule.code](facts) if rule.code in PROJECT_CHECKS else ():
            if _with_advice(configs.for_file(span.path)).reports(rule.code, Level.OPT_IN, span.path):
                yield Diagnostic(rule.code, rule.name, "info", message, span)
