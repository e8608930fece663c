"""Runs both tiers on a submission, and adds up the grade."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from flake8_mlbugs.checker import check
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import Document, UnreadableError
from flake8_mlbugs.files.reading import load_document, read_bytes
from flake8_mlbugs.lint.diagnostics import Diagnostic, diagnose
from flake8_mlbugs.lint.job import PAST_LIMIT
from flake8_mlbugs.review.analysing import ONE_AT_A_TIME
from flake8_mlbugs.review.grading import checks
from flake8_mlbugs.review.grading.checks import Check, Fault
from flake8_mlbugs.review.grading.task import Task
from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.opinion import Opinion
from flake8_mlbugs.review.places import line_label
from flake8_mlbugs.settings import Settings

# No setting, `noqa` comment or added test function of the student's can switch a rule off.
_SETTINGS = Settings(check_tests=True)


@dataclass(frozen=True)
class Grade:
    """`tier` is 2 only if a model answered. `llm` is None unless one was asked for."""

    score: int
    passed: bool
    xp: int
    checks: tuple[Check, ...]
    findings: tuple[Diagnostic, ...]
    critique: str
    tier: int = 1
    llm: Opinion | None = None


def read_submission(path: str) -> bytes:
    """A missing file is the caller's mistake, not a failed attempt. Raises UsageError."""
    try:
        return read_bytes(path)
    except UnreadableError as error:
        raise UsageError(f"{path}: the submission cannot be read: {error}") from None


def grade(content: bytes | str, path: str, task: Task, endpoint: Endpoint | None = None) -> Grade:
    """`content` as if it were the file at the absolute `path`. It is never run."""
    document = None
    findings: tuple[Diagnostic, ...] = ()
    try:
        with ONE_AT_A_TIME:
            document = load_document(path, content)
            results, findings = _tier_one(document, task)
    except UnreadableError as error:
        results = [checks.failed_syntax(Fault(f"the file cannot be read: {error}"))]
    except (RecursionError, MemoryError):
        results = [checks.failed_syntax(Fault("the file is too deeply nested to be graded"))]
    critique = _critique(results)
    opinion = None
    if endpoint and document and results[0].passed:
        from flake8_mlbugs.review.llm.consulting import Consultant

        known = [each for result in results for each in map(_sentence, result.faults)]
        opinion = Consultant(endpoint).opinion(document, task.objective, known)
    elif endpoint:
        opinion = Opinion(error="the submission is not valid Python, so it was not sent")
    answered = opinion is not None and opinion.error is None
    if opinion and answered:
        critique += f"\nThe language model says: {opinion.critique}"
        if task.objective.strip():
            results.append(_objective(opinion))
    # The model's answer can add a failed check, and can take none away.
    passed = all(each.passed for each in results)
    score = max(0, checks.FULL_SCORE - sum(each.penalty for each in results))
    return Grade(score, passed, task.xp * passed, tuple(results), findings, critique, 1 + answered, opinion)


def _tier_one(document: Document, task: Task) -> tuple[list[Check], tuple[Diagnostic, ...]]:
    syntax = checks.syntax(document)
    if not syntax.passed or document.tree is None:
        return [syntax], ()
    found = check(document.source, document.path, _SETTINGS, document.tree)
    findings = tuple(diagnose(each, document) for each in found)
    if limits := [Fault(each.message) for each in findings if each.code == PAST_LIMIT]:
        return [checks.failed_syntax(*limits)], findings
    return [syntax, *checks.task_checks(task, document, document.tree), checks.ml_bugs(findings)], findings


def _objective(opinion: Opinion) -> Check:
    if opinion.objective_met:
        return Check("objective", True)
    fault = Fault("the language model judges that the objective is not met")
    return Check("objective", False, checks.OBJECTIVE_COST, (fault,))


def _sentence(fault: Fault) -> str:
    return f"{line_label(fault.span)}: {fault.message}" if fault.span else fault.message


def _critique(results: Sequence[Check]) -> str:
    """Names the one thing to do next: the first fault of the costliest failed check."""
    count = sum(len(each.faults) for each in results)
    if not count:
        return "Every local check passes."
    worst = max(results, key=lambda each: (not each.passed, each.penalty))
    opening = "The local checks pass, but look at this" if worst.passed else "Fix this first"
    rest = f" Then see to {count - 1} more." if count > 1 else ""
    return f"{opening}: {_sentence(worst.faults[0]).removesuffix('.')}.{rest}"
