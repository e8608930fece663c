"""Runs both tiers on a submission, and adds up the grade."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import Document, UnreadableError
from flake8_mlbugs.files.reading import read_bytes
from flake8_mlbugs.lint.diagnostics import Diagnostic, diagnose
from flake8_mlbugs.lint.explanations import Activity, explain, judged_in_part
from flake8_mlbugs.lint.job import PAST_LIMIT
from flake8_mlbugs.review.grading import checks
from flake8_mlbugs.review.grading.checks import Check, Fault
from flake8_mlbugs.review.grading.submission import Submission
from flake8_mlbugs.review.grading.task import Task
from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.limits import Limits
from flake8_mlbugs.review.llm.opinion import Opinion
from flake8_mlbugs.session import ONE_AT_A_TIME, Session
from flake8_mlbugs.settings import Settings

if TYPE_CHECKING:
    from flake8_mlbugs.review.grading.second_tier import Consultant

_NO_VERDICT = "llm-verdict"
# No setting, `noqa` comment or added test function of the student's can switch a rule off.
_SETTINGS = Settings(check_tests=True, is_exercise=True)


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
    judged_in_part: tuple[Activity, ...] = ()
    """The training loops, fits and evaluations that have gaps. They cost nothing."""

    @property
    def status(self) -> Literal["passed", "failed", "not-judged"]:
        """It is "not-judged" if a model was to judge the code and did not."""
        if any(each.name == _NO_VERDICT for each in self.checks):
            return "not-judged"
        return "passed" if self.passed else "failed"


def read_submission(path: str) -> bytes:
    """A missing file is the caller's mistake, not a failed attempt. Raises UsageError."""
    try:
        return read_bytes(path)
    except UnreadableError as error:
        raise UsageError(f"{path}: the submission cannot be read: {error}") from None


def grade(content: bytes | str, path: str, task: Task, consultant: Consultant | None = None) -> Grade:
    """`content` as if it were the file at the absolute `path`. It is never run."""
    session = Session(settings=_SETTINGS._replace(rows=task.rows))
    findings: tuple[Diagnostic, ...] = ()
    partly: tuple[Activity, ...] = ()
    documents: list[Document] = []
    try:
        with ONE_AT_A_TIME:
            submission = Submission(path, content, task.provided_modules, session)
            documents = submission.documents
            results, findings, partly = _tier_one(submission, task, session)
    except UnreadableError as error:
        results = [checks.failed_syntax(Fault(f"the file cannot be read: {error}"))]
    except (RecursionError, MemoryError):
        results = [checks.failed_syntax(Fault("the file is too deeply nested to be graded"))]
    critique = _critique(results, path, partly)
    opinion = None
    if consultant and results[0].passed:
        # The findings are told apart from the task's own checks.
        faults = [
            each for one in results[:-1] for each in one.faults if not each.span or each.span.path == path
        ]
        sentences = [each.sentence(path) for each in faults]
        opinion = consultant.opinion(documents, task.objective, session.settings, findings, partly, sentences)
    elif consultant and not consultant.is_dry:
        opinion = Opinion(error="the submission is not valid Python, so it was not sent")
    if opinion and results[0].passed:
        results += _tier_two(opinion, task)
        if opinion.error is None:
            critique += f"\nThe language model says: {opinion.critique}"
        else:
            critique += f"\nThe language model did not judge it, so it cannot pass: {opinion.error}"
    tier = 2 if opinion and opinion.error is None else 1
    # The model's answer can add a failed check, and can take none away.
    passed = all(each.passed for each in results)
    score = max(0, checks.FULL_SCORE - sum(each.penalty for each in results))
    return Grade(score, passed, task.xp * passed, tuple(results), findings, critique, tier, opinion, partly)


def consultant_for(endpoint: Endpoint | None, limits: Limits) -> Consultant:
    """With no endpoint, for a dry run."""
    from flake8_mlbugs.review.grading.second_tier import Consultant

    return Consultant(endpoint, limits)


def _tier_one(
    submission: Submission, task: Task, session: Session
) -> tuple[list[Check], tuple[Diagnostic, ...], tuple[Activity, ...]]:
    syntax = checks.syntax(submission)
    if not syntax.passed:
        return [syntax], (), ()
    results = [(each, session.check_document(each)) for each in submission.documents]
    findings = tuple(
        diagnose(each, document)
        for document, checked in results
        for each in checked.findings
        if not task.ignores(each.code)
    )
    if limits := [Fault(each.message) for each in findings if each.code == PAST_LIMIT]:
        return [checks.failed_syntax(*limits)], findings, ()
    explanations = [
        explain(checked.coverage, document, lambda code: not task.ignores(code))
        for document, checked in results
    ]
    partly = tuple(judged_in_part(explanations))
    return [syntax, *checks.task_checks(task, submission), checks.ml_bugs(findings)], findings, partly


def _tier_two(opinion: Opinion, task: Task) -> Iterator[Check]:
    """No answer costs as much as the worst one, so that nothing is gained by keeping the model from it."""
    cost = checks.OBJECTIVE_COST if task.objective.strip() else 0
    if opinion.error is not None:
        yield Check(_NO_VERDICT, False, cost, (Fault(opinion.error),))
    elif opinion.objective_met:
        yield Check("objective", True)
    elif cost:
        fault = Fault("the language model judges that the objective is not met")
        yield Check("objective", False, cost, (fault,))


def _critique(results: Sequence[Check], path: str, partly: Sequence[Activity]) -> str:
    """Names the one thing to do next: the first fault of the costliest failed check."""
    count = sum(len(each.faults) for each in results)
    if not count and partly:
        gap = partly[0].gaps[0]
        reason = Fault(gap.reason, gap.span).sentence(path)
        return f"The local checks pass, but the {partly[0].kind} was judged only in part: {reason}."
    if not count:
        return "Every local check passes."
    worst = max(results, key=lambda each: (not each.passed, each.penalty))
    opening = "The local checks pass, but look at this" if worst.passed else "Fix this first"
    rest = f" Then see to {count - 1} more." if count > 1 else ""
    return f"{opening}: {worst.faults[0].sentence(path).removesuffix('.')}.{rest}"
