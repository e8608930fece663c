"""Sends requests a few at a time, and keeps count of what they cost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

from flake8_mlbugs.review.llm import client
from flake8_mlbugs.review.llm.answer import Reply, parse_answer
from flake8_mlbugs.review.llm.cache import AnswerCache
from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.limits import tokens_in
from flake8_mlbugs.review.llm.opinion import ModelError, ServerError, SetupError
from flake8_mlbugs.review.llm.prompt import Message

MAX_FAILURES_IN_A_ROW = 3


class Outcome(NamedTuple):
    """It has a `reply` or an `error`."""

    model: str = ""
    reply: Reply | None = None
    error: ModelError | None = None


@dataclass
class Usage:
    """Answers from the cache cost nothing. `is_estimate` is set if a server did not count."""

    requests: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    is_estimate: bool = False


_Finished = tuple[int, Outcome | BaseException, client.Completion | None]


class Sender:
    """It sends nothing more after a wrong key, or once the server has failed several times in a row."""

    def __init__(self, endpoint: Endpoint, jobs: int, cache: AnswerCache | None = None) -> None:
        self.endpoint = endpoint
        self.usage = Usage()
        self._jobs = jobs
        self._cache = cache
        self._given_up: ModelError | None = None
        self._failures = 0
        self._is_up = False
        """Until the server has answered, and after it has failed, it gets one request at a time."""

    def send(self, messages: Sequence[Message]) -> Iterator[tuple[int, Outcome]]:
        """The index and the outcome of each, as they come."""
        finished: SimpleQueue[_Finished] = SimpleQueue()
        under_way = 0
        for index, message in enumerate(messages):
            if stored := self._stored(message):
                self.usage.cached += 1
                yield index, stored
                continue
            while under_way >= (self._jobs if self._is_up else 1):
                under_way -= 1
                yield self._counted(messages, *finished.get())
            if self._given_up:
                yield index, Outcome(error=self._given_up)
            else:
                # A daemon does not hold up Ctrl-C. The caller's thread may run an event loop, as in Jupyter.
                Thread(target=self._work, args=(index, message, finished), daemon=True).start()
                under_way += 1
        for _ in range(under_way):
            yield self._counted(messages, *finished.get())

    def _work(self, index: int, message: Message, finished: SimpleQueue[_Finished]) -> None:
        completion = None
        try:
            completion = client.ask(self.endpoint, message)
            finished.put((index, self._understood(message, completion), completion))
        except BaseException as error:
            finished.put((index, error, completion))

    def _understood(self, message: Message, completion: client.Completion) -> Outcome:
        if completion.is_cut_off:
            raise ModelError(f"the model's answer was cut off at the limit of {message.answer_tokens} tokens")
        if not completion.text.strip():
            raise ModelError("the model's answer is empty")
        reply = parse_answer(self.endpoint.without_key(completion.text), message.schema)
        model = self.endpoint.without_key(completion.model)
        if self._cache:  # at once, so that an interrupted review keeps it
            self._cache.write(self._key(message), model, reply.model_dump_json())
        return Outcome(model, reply)

    def _counted(
        self,
        messages: Sequence[Message],
        index: int,
        result: Outcome | BaseException,
        completion: client.Completion | None,
    ) -> tuple[int, Outcome]:
        self.usage.requests += 1
        if completion:
            estimate = tokens_in(messages[index].size), tokens_in(len(completion.text))
            read, written = completion.tokens or estimate
            self.usage.input_tokens += read
            self.usage.output_tokens += written
            self.usage.is_estimate |= completion.tokens is None
        self._is_up = not isinstance(result, ServerError | SetupError)
        self._failures = 0 if self._is_up else self._failures + 1
        if isinstance(result, Outcome):
            return index, result
        if not isinstance(result, ModelError):
            raise result
        if isinstance(result, SetupError) or self._failures >= MAX_FAILURES_IN_A_ROW:
            self._given_up = result
        return index, Outcome(error=result)

    def _stored(self, message: Message) -> Outcome | None:
        if self._cache and (stored := self._cache.read(self._key(message))):
            with suppress(ModelError):
                return Outcome(stored[0], parse_answer(stored[1], message.schema))
        return None

    def _key(self, message: Message) -> list[str]:
        return [self.endpoint.base_url, self.endpoint.model, message.instructions, message.content]
