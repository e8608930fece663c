"""Sends a plan's requests, checks what comes back, and sorts it by file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flake8_mlbugs.review.llm.answer import MAX_CRITIQUE_CHARS, Answer, Refutation
from flake8_mlbugs.review.llm.checks.vetting import Vetted, tidy, vetted
from flake8_mlbugs.review.llm.context.plans import Plan, Request
from flake8_mlbugs.review.llm.context.texts import Texts
from flake8_mlbugs.review.llm.limits import Limits, bytes_in
from flake8_mlbugs.review.llm.opinion import Failed, Opinion, Remark
from flake8_mlbugs.review.llm.sending import Outcome, Sender

_Outcomes = Iterable[tuple[int, Outcome]]
Progress = Callable[[_Outcomes, int, str], _Outcomes]
"""Is given outcomes, their number, and what they are called."""


class Dropped(NamedTuple):
    """`line` is the number that the model gave."""

    path: str
    line: str
    message: str
    failed: Failed
    detail: str


@dataclass
class Exchange:
    """One request, and what came of it."""

    request: Request
    model: str | None = None
    answer: Answer | None = None
    error: str | None = None
    remarks: list[Remark] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)


def consult(
    plan: Plan, sender: Sender, limits: Limits, progress: Progress = lambda outcomes, *_: outcomes
) -> list[Exchange]:
    exchanges = [Exchange(each) for each in plan.requests]
    claims: list[list[Vetted]] = [[] for _ in exchanges]
    messages = [each.message for each in plan.requests]
    for index, outcome in progress(sender.send(messages), len(messages), "Reviewing"):
        exchange = exchanges[index]
        if isinstance(outcome.reply, Answer):
            exchange.model, exchange.answer = tidy(outcome.model), outcome.reply
            claims[index] = vetted(
                outcome.reply, messages[index].content, exchange.request.proven, limits.answer_tokens
            )
        else:
            exchange.error = str(outcome.error)
    left = bytes_in(limits.max_tokens) - sum(each.size for each in messages)
    _cross_check([each for found in claims for each in found], sender, left, progress)
    for exchange, found in zip(exchanges, claims, strict=True):
        for each in found:
            _place(each, exchange, plan.texts)
    return exchanges


def _cross_check(claims: Sequence[Vetted], sender: Sender, room: int, progress: Progress) -> None:
    """A remark whose check fails, or is over the cap, stands, and is marked as not cross-checked."""
    asked, messages = [], []
    for claim in claims:
        if claim.challenge and claim.challenge.size <= room:
            room -= claim.challenge.size
            asked.append(claim)
            messages.append(claim.challenge)
    for index, outcome in progress(sender.send(messages), len(messages), "Cross-checking"):
        if isinstance(outcome.reply, Refutation):
            asked[index].hear(outcome.reply)


def _place(vetted: Vetted, exchange: Exchange, texts: Texts) -> None:
    claim, place = vetted.claim, vetted.place
    text = texts.by_label[place[0]] if place else texts[exchange.request.files[0]]
    if vetted.failed or not place:
        failed = vetted.failed or Failed.QUOTE
        exchange.dropped.append(
            Dropped(text.path, tidy(claim.line), tidy(claim.message), failed, vetted.detail)
        )
        return
    row = text.rows[place[1]]
    words = tidy(claim.message), tidy(claim.suggestion)
    exchange.remarks.append(
        Remark(text.span(row), claim.topic, claim.severity, *words, text.frame(row), vetted.cross_checked)
    )


def opinions_by_file(exchanges: Sequence[Exchange]) -> dict[str, Opinion]:
    """A file's `error` is that of any request that was to review some of it."""
    # Two requests may show the same line, and both remark on it.
    remarks = {
        (each.span, each.topic, each.message): each for one in exchanges for each in one.remarks
    }.values()
    dropped = [each.path for one in exchanges for each in one.dropped]
    paths = [
        *(path for each in exchanges for path in each.request.files),
        *(each.span.path for each in remarks),
        *dropped,
    ]
    opinions = {}
    for path in dict.fromkeys(paths):
        own = [each for each in exchanges if path in each.request.files]
        answered = next((each for each in (*own, *(() if own else exchanges)) if each.answer), None)
        opinions[path] = Opinion(
            model=answered.model if answered else None,
            critique=critique_of(answered.answer) if answered and answered.answer else "",
            remarks=tuple(each for each in remarks if each.span.path == path),
            dropped=dropped.count(path),
            error=next((each.error for each in own if each.error), None),
        )
    return opinions


def critique_of(answer: Answer) -> str:
    return tidy(answer.critique, MAX_CRITIQUE_CHARS)
