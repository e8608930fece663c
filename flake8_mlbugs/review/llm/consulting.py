"""Asks a model about a file, and keeps only what can be placed in that file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from flake8_mlbugs.files.document import Document
from flake8_mlbugs.review.llm import client
from flake8_mlbugs.review.llm.answer import (
    MAX_CRITIQUE_CHARS,
    MAX_REMARK_CHARS,
    MAX_REMARKS,
    Answer,
    parse_answer,
)
from flake8_mlbugs.review.llm.cache import AnswerCache
from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.opinion import ModelError, Opinion, Remark, ServerError, SetupError
from flake8_mlbugs.review.llm.prompt import question
from flake8_mlbugs.review.places import span_of_row

MAX_FAILURES_IN_A_ROW = 3


class Consultant:
    """It sends nothing more after a wrong key, or once the server has failed on several files in a row."""

    def __init__(self, endpoint: Endpoint, cache: AnswerCache | None = None) -> None:
        self._endpoint = endpoint
        self._cache = cache
        self._given_up: ModelError | None = None
        self._failures = 0

    def opinion(
        self, document: Document, objective: str, known: Sequence[str], *, with_comments: bool = True
    ) -> Opinion:
        """`known` is what tier 1 found."""
        try:
            model, answer = self._answer(question(document, objective, known, with_comments=with_comments))
        except ModelError as error:
            return Opinion(error=str(error))
        placed = [(span, each) for each in answer.remarks if (span := span_of_row(each.line, document))]
        remarks = dict.fromkeys(
            Remark(span, each.topic, each.severity, self._tidy(each.message), self._tidy(each.suggestion))
            for span, each in placed
        )
        return Opinion(
            model=self._tidy(model),
            objective_met=answer.objective_met if objective.strip() else None,
            critique=self._tidy(answer.critique, MAX_CRITIQUE_CHARS),
            remarks=tuple(remarks)[:MAX_REMARKS],
            dropped=len(answer.remarks) - len(placed),
        )

    def _answer(self, asked: str) -> tuple[str, Answer]:
        endpoint = self._endpoint
        key = [endpoint.base_url, endpoint.model, client.SYSTEM_PROMPT, asked]
        if self._cache and (stored := self._cache.read(key)):
            with suppress(ModelError):
                return stored[0], parse_answer(stored[1])
        model, text = self._ask(asked)
        answer = parse_answer(text)
        if self._cache:
            self._cache.write(key, self._tidy(model), endpoint.without_key(answer.model_dump_json()))
        return model, answer

    def _ask(self, asked: str) -> tuple[str, str]:
        if self._given_up:
            raise self._given_up
        failures, self._failures = self._failures, 0
        try:
            return client.ask(self._endpoint, asked)
        except (ServerError, SetupError) as error:
            self._failures = failures + 1
            if isinstance(error, SetupError) or self._failures == MAX_FAILURES_IN_A_ROW:
                self._given_up = error
            raise

    def _tidy(self, text: str, limit: int = MAX_REMARK_CHARS) -> str:
        text = " ".join(self._endpoint.without_key(text).split())
        return text if len(text) <= limit else f"{text[: limit - 3]}..."
