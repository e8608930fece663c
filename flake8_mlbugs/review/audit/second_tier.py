"""Finds the runs that a review sends to a model, and collects its opinions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.explanations import Activity
from flake8_mlbugs.lint.job import Job
from flake8_mlbugs.lint.workers import run_jobs
from flake8_mlbugs.review.audit.inventory import Inventory
from flake8_mlbugs.review.llm.cache import AnswerCache
from flake8_mlbugs.review.llm.context.fence import FencedWorkspace, Reached, reached_from, sendable
from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.limits import Limits
from flake8_mlbugs.review.llm.opinion import NotSent, Opinion, Why
from flake8_mlbugs.session import Session
from flake8_mlbugs.source.workspace import Workspace

if TYPE_CHECKING:  # these need the `llm` extra
    from flake8_mlbugs.review.llm.consulting import Exchange
    from flake8_mlbugs.review.llm.context.plans import Plan
    from flake8_mlbugs.review.llm.sending import Usage

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


class SecondTier(NamedTuple):
    opinions: dict[str, Opinion]
    exchanges: list[Exchange]
    not_sent: list[NotSent]
    usage: Usage

    @property
    def answered(self) -> int:
        """How many requests."""
        return sum(each.error is None for each in self.exchanges)

    @property
    def over_cap(self) -> list[str]:
        """The files of which a cap left out some or all."""
        return list(
            dict.fromkeys(each.path for each in self.not_sent if each.why in (Why.FILE_CAP, Why.SIZE_CAP))
        )


class Scope(NamedTuple):
    """What tier 1 has found in a project, and the settings that it ran under."""

    inventory: Inventory
    findings: Sequence[Diagnostic]
    judged_in_part: Sequence[Activity]
    configs: ConfigFinder
    workers: int | None = None


def plan_review(scope: Scope, limits: Limits, progress: Progress = lambda items, *_: items) -> Plan:
    """Makes no request."""
    from flake8_mlbugs.review.llm.context.notes import Known
    from flake8_mlbugs.review.llm.context.plans import Material, plan
    from flake8_mlbugs.review.llm.context.texts import Texts

    inventory = scope.inventory
    tests = {each.path for each in inventory.surveys if each.is_test}
    allowed = sendable(set(inventory.paths) - tests, inventory.root)
    ml_files = [each.path for each in inventory.surveys if each.is_ml]
    jobs = [Job(path, scope.configs.for_file(path)) for path in ml_files if path in allowed]

    def search(*, whole: bool) -> list[Reached]:
        with closing(run_jobs(partial(_reach, allowed, whole), jobs, scope.workers)) as results:
            return list(progress(results, len(jobs), "Tracing runs"))

    found = search(whole=False)
    if all(run.kind == "script" for each in found for run in each.runs):  # a library of models, say
        found = search(whole=True)
    runs = [run for each in found for run in each.runs]
    configs = [each.path for each in inventory.config_files if each.path in allowed]
    known = Known(scope.findings, scope.judged_in_part)
    planned = plan(Material(runs, Texts(inventory.root, allowed), known, configs), limits)
    withheld = [path for each in found if each.runs for path in each.refused]
    withheld += [path for path in ml_files if path not in allowed]
    planned.not_sent.extend(NotSent(path, Why.WITHHELD) for path in sorted(set(withheld)))
    told = {
        *(each.path for each in planned.not_sent),
        *(path for each in planned.requests for path in each.shown),
    }
    planned.not_sent.extend(
        NotSent(path, Why.UNREACHED) for path in ml_files if path not in told and not _only_imports(path)
    )
    return planned


def ask_model(
    planned: Plan, endpoint: Endpoint, limits: Limits, progress: Progress, *, use_cache: bool
) -> SecondTier:
    from flake8_mlbugs.review.llm.consulting import consult, opinions_by_file
    from flake8_mlbugs.review.llm.sending import Sender

    sender = Sender(endpoint, limits.jobs, AnswerCache() if use_cache else None)
    exchanges = consult(planned, sender, limits, progress)
    return SecondTier(opinions_by_file(exchanges), exchanges, planned.not_sent, sender.usage)


def _only_imports(path: str) -> bool:
    """A package's `__init__.py` that hands names on is no code that was left out."""
    with suppress(UnreadableError):
        if path.endswith("__init__.py") and (tree := read_document(path).tree):
            return not any(isinstance(each, ast.FunctionDef | ast.ClassDef) for each in ast.walk(tree))
    return False


def _reach(allowed: frozenset[str], whole: bool, job: Job, workspace: Workspace) -> Reached:
    fenced = _fenced(workspace, allowed)
    with suppress(UnreadableError):  # tier 1 has reported it
        return reached_from(Session(fenced).load(job.path), fenced, job.config.settings, whole=whole)
    return Reached([], [])


@lru_cache(maxsize=1)
def _fenced(_of_this_worker: Workspace, allowed: frozenset[str]) -> FencedWorkspace:
    return FencedWorkspace(allowed.__contains__)
