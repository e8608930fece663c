"""Where code is sent, and with which key. Only the caller and the environment decide: never a file."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.review.llm.limits import DEFAULT_CONTEXT

DEEPINFRA_HOST = "api.deepinfra.com"
DEFAULT_BASE_URL = f"https://{DEEPINFRA_HOST}/v1/openai"
DEFAULT_MODEL = "Qwen/Qwen2.5-Coder-32B-Instruct"
DEFAULT_TIMEOUT = 120.0
MAX_TIMEOUT = 3600
_DEEPINFRA_KEYS = ("DEEPINFRA_TOKEN", "DEEPINFRA_API_KEY")
_SHORTEST_SECRET = 8
"""A shorter key, such as a local server's "test", is a common word that an answer may hold."""


@dataclass(frozen=True, kw_only=True)
class LLM:
    """Asks for tier 2. What is None comes from the environment, then from the default."""

    base_url: str | None = None
    model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = DEFAULT_TIMEOUT
    context: int = DEFAULT_CONTEXT


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str = field(repr=False)
    timeout: float

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc

    def without_key(self, text: str, *, however_short: bool = False) -> str:
        """Servers echo a rejected key in their errors."""
        shortest = 1 if however_short else _SHORTEST_SECRET
        return text.replace(self.api_key, "[key]") if len(self.api_key) >= shortest else text


def resolve_endpoint(wanted: LLM) -> Endpoint:
    """Makes no request. Raises UsageError if one could not be made."""
    base_url = wanted.base_url or _variable("MLBUGS_LLM_BASE_URL") or DEFAULT_BASE_URL
    key = (wanted.api_key or _variable("MLBUGS_LLM_API_KEY")).strip()
    if _is_deepinfra(base_url):
        key = key or next(filter(None, map(_variable, _DEEPINFRA_KEYS)), "")
        if not key:
            raise UsageError(
                "the LLM tier needs a key or an endpoint: set DEEPINFRA_TOKEN or MLBUGS_LLM_API_KEY to use "
                "DeepInfra, or name a server with --llm-base-url or MLBUGS_LLM_BASE_URL; nothing was sent"
            )
    if not (key.isascii() and key.isprintable()):
        raise UsageError("the LLM key holds a line break or a character outside ASCII; copy it again")
    if not 0 < wanted.timeout <= MAX_TIMEOUT:
        raise UsageError(f"the LLM time-out must be above 0 and at most {MAX_TIMEOUT} seconds")
    require_extra()
    model = wanted.model or _variable("MLBUGS_LLM_MODEL") or DEFAULT_MODEL
    return Endpoint(base_url.rstrip("/"), model, key, wanted.timeout)


def require_extra() -> None:
    if not all(map(find_spec, ("openai", "detect_secrets"))):
        raise UsageError("the LLM tier needs the packages of its extra: pip install 'flake8-mlbugs[llm]'")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_deepinfra(base_url: str) -> bool:
    """Also validates the URL, without quoting it: it may hold a secret."""
    try:
        parts = urlsplit(base_url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not base_url.isprintable() or " " in base_url or "\\" in base_url:
        raise UsageError("the LLM base URL must look like https://host/v1 or http://127.0.0.1:8080/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError("the LLM base URL takes no user name or query; put a key in MLBUGS_LLM_API_KEY")
    if parts.hostname == DEEPINFRA_HOST and parts.scheme != "https":
        raise UsageError("the LLM base URL of DeepInfra must start with https://")
    return parts.hostname == DEEPINFRA_HOST
