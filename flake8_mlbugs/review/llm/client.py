"""One question to an OpenAI-compatible endpoint. Every way that it can fail becomes a ModelError."""

from __future__ import annotations

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any, NamedTuple

import openai

from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.opinion import ModelError, ServerError, SetupError
from flake8_mlbugs.review.llm.prompt import Message

ATTEMPTS = 3
MAX_RESPONSE_BYTES = 1_000_000
_MAX_DETAIL_CHARS = 200
_OVERLONG = re.compile(
    r"context[ _](?:size|length|window)|too (?:long|large|many tokens)"
    r"|max(?:imum)?[ _](?:input|model|prompt|sequence)[ _](?:len|tokens)|input (?:length|token count)",
    re.IGNORECASE,
)
_BAD_REQUEST = (400, 405, 415, 422, 501)
"""What servers answer to a parameter that they lack."""
_WRONG_SETUP = {
    401: "the key was rejected; check MLBUGS_LLM_API_KEY, or DEEPINFRA_TOKEN for DeepInfra",
    402: "the account has no funds",
    404: "there is no such model or path; check the model's name, and that the base URL ends like /v1",
}
_REFUSALS = {
    403: "the key may not use this model, or a firewall refused the code",
    429: f"it is busy or rate-limited, and stayed so for up to {ATTEMPTS} attempts",
}


class Completion(NamedTuple):
    """`tokens` are those of the request and of the answer, if the server counts them."""

    model: str
    text: str
    tokens: tuple[int, int] | None
    is_cut_off: bool = False


class _TimedTransfer(openai.DefaultAsyncHttpxClient):
    """Gives each attempt one deadline. The library's time-out starts afresh with every byte received."""

    def __init__(self, seconds: float) -> None:
        # A redirect would take the code to a host that the user did not name.
        super().__init__(follow_redirects=False)
        self._seconds = seconds
        self._deadline = 0.0

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    async def send(self, request: Any, **options: Any) -> Any:
        self._deadline = time.monotonic() + self._seconds
        try:
            response = await asyncio.wait_for(super().send(request, **options), self.seconds_left)
            if not response.is_success:
                await asyncio.wait_for(response.aread(), self.seconds_left)
        except asyncio.TimeoutError:
            # The client retries only the errors of its HTTP library: httpx or httpx2, by its version.
            library = import_module(type(request).__module__.partition(".")[0])
            raise library.ReadTimeout("timed out", request=request) from None
        return response


def ask(endpoint: Endpoint, message: Message) -> Completion:
    """Call it from a thread that runs no event loop."""
    request: dict[str, Any] = {
        "model": endpoint.model,
        "messages": [
            {"role": "system", "content": message.instructions},
            {"role": "user", "content": message.content},
        ],
        "temperature": 0,
        "max_tokens": message.answer_tokens,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "audit", "strict": True, "schema": message.schema.model_json_schema()},
        },
    }
    try:
        body = asyncio.run(_exchange(request, endpoint))
    except ModelError:
        raise
    except openai.APIStatusError as error:
        raise _refusal(error, endpoint) from None
    except Exception as error:  # also the HTTP library's own errors, which the client lets through
        if any(
            isinstance(e, asyncio.TimeoutError | openai.APITimeoutError) for e in (error, error.__cause__)
        ):
            late = f"timed out: no whole answer within {endpoint.timeout:g} s"
            raise ServerError(f"{endpoint.host} {late}") from None
        detail = _detail(str(error.__cause__ or error) or type(error).__name__, endpoint)
        raise ServerError(f"the connection to {endpoint.host} failed: {detail}") from None
    return _completion(body, endpoint)


async def _exchange(request: dict[str, Any], endpoint: Endpoint) -> bytes:
    transfer = _TimedTransfer(endpoint.timeout)
    async with openai.AsyncOpenAI(
        base_url=endpoint.base_url,
        api_key=endpoint.api_key or "none",  # without one, the client would send OPENAI_API_KEY
        timeout=endpoint.timeout,
        max_retries=ATTEMPTS - 1,
        http_client=transfer,
    ) as client:
        # The client fills headers from OPENAI_* variables, which are meant for another service.
        headers: dict[str, Any] = dict.fromkeys(client.default_headers, openai.Omit())
        headers |= {"Accept": "application/json", "Content-Type": "application/json"}
        headers |= {"User-Agent": "flake8-mlbugs", "Authorization": f"Bearer {client.api_key}"}
        create = client.chat.completions.with_streaming_response.create
        while True:
            try:
                async with create(**request, extra_headers=headers) as response:
                    return await asyncio.wait_for(_bounded(response.iter_bytes()), transfer.seconds_left)
            except openai.APIStatusError as error:
                if not (plainer := _without_unsupported(request, error)):
                    raise
                request = plainer


async def _bounded(pieces: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for piece in pieces:
        body += piece
        if len(body) > MAX_RESPONSE_BYTES:
            raise ModelError(f"the response is over the limit of {MAX_RESPONSE_BYTES:,} bytes")
    return bytes(body)


def _without_unsupported(request: dict[str, Any], error: openai.APIStatusError) -> dict[str, Any] | None:
    """The request in a form that this server may take. The prompt gives the answer's form too."""
    blames_format = error.status_code == 500 and re.search("response_format|schema", error.message)
    if _is_overlong(error) or not (error.status_code in _BAD_REQUEST or blames_format):
        return None
    plainer = dict(request)
    if "max_completion_tokens" in error.message and "max_tokens" in plainer:
        plainer["max_completion_tokens"] = plainer.pop("max_tokens")
        del plainer["temperature"]  # the models that ask for this take no temperature
    else:  # servers have many words for it: guided decoding, grammar, structured output
        plainer.pop("response_format", None)
    return plainer if plainer != request else None


def _is_overlong(error: openai.APIStatusError) -> bool:
    status = error.status_code
    return status == 413 or (status in (400, 422, 500) and bool(_OVERLONG.search(error.message)))


def _refusal(error: openai.APIStatusError, endpoint: Endpoint) -> ModelError:
    status = error.status_code
    opening = f"{endpoint.host} answered {status}"
    if _is_overlong(error):
        return ModelError(f"{opening}: the request is too long for the model; lower --llm-context")
    if status in _WRONG_SETUP:
        return SetupError(f"{opening}: {_WRONG_SETUP[status]}")
    if status in _REFUSALS:
        return ServerError(f"{opening}: {_REFUSALS[status]}")
    if status < 400:
        return SetupError(f"{opening}, a redirect, which is not followed; check the base URL")
    said = error.body.get("message") if isinstance(error.body, dict) else error.body
    detail = _detail(str(said or "no reason given"), endpoint)
    if status >= 500:
        return ServerError(f"{opening} in up to {ATTEMPTS} attempts: {detail}")
    return ModelError(f"{opening}: {detail}")


def _detail(text: str, endpoint: Endpoint) -> str:
    return " ".join(endpoint.without_key(text, however_short=True).split())[:_MAX_DETAIL_CHARS]


def _completion(body: bytes, endpoint: Endpoint) -> Completion:
    try:
        completion = json.loads(body)
    except (ValueError, RecursionError):
        completion = None
    text, tokens, is_cut_off = "", None, False
    match completion:
        case {"choices": [{"finish_reason": "length"}, *_]}:
            is_cut_off = True
        case {"choices": [{"message": {"content": str(content)}}, *_]}:
            text = content
        case {"choices": _}:
            pass
        case _:
            raise ServerError(f"{endpoint.host} did not answer with a chat completion in JSON")
    match completion.get("usage"):
        case {"prompt_tokens": int(read), "completion_tokens": int(written)}:
            tokens = read, written
    return Completion(str(completion.get("model") or endpoint.model), text, tokens, is_cut_off)
