"""How much a review may send."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

from flake8_mlbugs.errors import UsageError

_BYTES_PER_TOKEN = 2.5
"""Line numbers are dear: a tokenizer that splits digits got 2.4 to 3.0 on real requests. None is loaded."""
DEFAULT_CONTEXT = 32_000
MIN_CONTEXT = 4_000
DEFAULT_MAX_TOKENS = 300_000
DEFAULT_JOBS = 4
MAX_JOBS = 32
_MAX_ANSWER_TOKENS = 4096
_CHECKS_SHARE = 0.15


@dataclass(frozen=True)
class Limits:
    """`context` is the model's window, in tokens, and `max_tokens` the cap on all requests together."""

    context: int = DEFAULT_CONTEXT
    max_tokens: int = DEFAULT_MAX_TOKENS
    max_files: int | None = None
    jobs: int = DEFAULT_JOBS

    def __post_init__(self) -> None:
        for option, tokens in (("--llm-context", self.context), ("--llm-max-tokens", self.max_tokens)):
            if tokens < MIN_CONTEXT:
                raise UsageError(f"{option} must be at least {MIN_CONTEXT} tokens")
        if self.max_files is not None and self.max_files < 1:
            raise UsageError("--llm-max-files must be at least 1")
        if not 1 <= self.jobs <= MAX_JOBS:
            raise UsageError(f"--llm-jobs must be from 1 to {MAX_JOBS}")

    @property
    def answer_tokens(self) -> int:
        return min(_MAX_ANSWER_TOKENS, self.context // 4)

    @property
    def review_tokens(self) -> int:
        """The rest of the cap is kept for the requests that try to refute remarks."""
        return int(self.max_tokens * (1 - _CHECKS_SHARE))

    @property
    def request_bytes(self) -> int:
        return bytes_in(min(self.context - self.answer_tokens, self.review_tokens))


def tokens_in(size: int) -> int:
    return ceil(size / _BYTES_PER_TOKEN)


def bytes_in(tokens: int) -> int:
    return int(tokens * _BYTES_PER_TOKEN)
