"""The schema that a model must answer in."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from flake8_mlbugs.review.llm.opinion import ModelError

MAX_REMARKS = 8
MAX_REMARK_CHARS = 300
MAX_CRITIQUE_CHARS = 800
# The limits steer a server that enforces the schema. A longer answer is cut, not refused.
_SHORT = Field(json_schema_extra={"maxLength": MAX_REMARK_CHARS})


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, json_schema_extra={"additionalProperties": False})


class Claim(_Strict):
    line: int
    topic: Literal["shapes", "gradient-flow", "numerical-stability", "objective", "other"]
    severity: Literal["error", "warning", "info"]
    message: str = _SHORT
    suggestion: str = _SHORT


class Answer(_Strict):
    remarks: list[Claim] = Field(json_schema_extra={"maxItems": MAX_REMARKS})
    critique: str = Field(json_schema_extra={"maxLength": MAX_CRITIQUE_CHARS})
    objective_met: bool


def parse_answer(text: str) -> Answer:
    """Accepts a code fence, words around the object, and a reasoning model's preamble. Raises ModelError."""
    with suppress(ValidationError):  # a bare answer may quote the tag
        return Answer.model_validate_json(text)
    # Many chat templates put the opening tag in the prompt. Unfinished reasoning holds only drafts.
    text = text.split("</think>", 1)[-1]
    if text.lstrip().startswith("<think>"):
        raise ModelError("the model's answer ends in the middle of its reasoning")
    try:
        return Answer.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] in ("json_invalid", "string_unicode"):
            raise ModelError("the model's answer is not valid JSON") from None
        place = ".".join(map(str, first["loc"])) or "answer"
        raise ModelError(f"the model's answer does not fit the schema ({place}: {first['msg']})") from None
