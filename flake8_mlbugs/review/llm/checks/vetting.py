"""Puts the remarks of one answer through the checks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from flake8_mlbugs.engine.reach import Deed
from flake8_mlbugs.review.llm import prompt
from flake8_mlbugs.review.llm.answer import MAX_REMARK_CHARS, MAX_REMARKS, Answer, Claim, Refutation
from flake8_mlbugs.review.llm.checks.contradictions import contradiction
from flake8_mlbugs.review.llm.checks.excerpts import excerpt
from flake8_mlbugs.review.llm.checks.quotes import cited, quoted
from flake8_mlbugs.review.llm.context.listing import read_back, written
from flake8_mlbugs.review.llm.context.notes import Place
from flake8_mlbugs.review.llm.context.texts import on_one_line
from flake8_mlbugs.review.llm.opinion import Failed

_MAX_EVIDENCE = 4


@dataclass
class Vetted:
    """A remark stands unless it has `failed` a check. One that stands has a `place` and a `challenge`."""

    claim: Claim
    place: Place | None
    failed: Failed | None = None
    detail: str = ""
    challenge: prompt.Message | None = None
    """The request that tries to refute it."""
    cross_checked: bool = False

    def hear(self, refutation: Refutation) -> None:
        """A refutation too must quote a line that it was shown."""
        assert self.challenge
        shown = read_back(self.challenge.content)
        if not refutation.refuted:
            self.cross_checked = True
        elif quoted(shown, refutation.file, refutation.line, refutation.quote):
            self.failed, self.detail = Failed.REFUTED, tidy(refutation.reason)


def vetted(
    answer: Answer, request: str, proven: Mapping[Place, frozenset[Deed]], answer_tokens: int
) -> list[Vetted]:
    """`request` is the text that was answered."""
    listing = read_back(request)
    found: list[Vetted] = []
    for claim in {(each.file, each.line, each.message): each for each in answer.remarks}.values():
        place = quoted(listing, claim.file, claim.line, claim.quote)
        if place is None:
            found.append(Vetted(claim, cited(listing, claim.file, claim.line), Failed.QUOTE))
        elif deed := contradiction(claim.message, proven.get(place, ())):
            found.append(Vetted(claim, place, Failed.FACT, deed.value))
        elif sum(not each.failed for each in found) == MAX_REMARKS:
            found.append(Vetted(claim, place, Failed.EXCESS))
        else:
            evidence = [cited(listing, each.file, each.line) for each in claim.evidence[:_MAX_EVIDENCE]]
            code = written(excerpt(listing, place, list(filter(None, evidence)), claim.message))
            words = on_one_line(f"At {place[0]} line {place[1]}: {tidy(claim.message)}")
            found.append(Vetted(claim, place, challenge=prompt.refute(words, code, answer_tokens)))
    return found


def tidy(text: str, limit: int = MAX_REMARK_CHARS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
