"""The schemas that a model must answer in."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from flake8_mlbugs.review.llm.opinion import ModelError

MAX_REMARKS = 12
MAX_REMARK_CHARS = 300
MAX_CRITIQUE_CHARS = 800
# The limits steer a server that enforces the schema. A longer answer is cut, not refused.
_SHORT = Field(json_schema_extra={"maxLength": MAX_REMARK_CHARS})
TOPICS = ("data", "shapes", "gradient-flow", "numerical-stability", "evaluation", "objective", "other")

_Number = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value or "")]
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
_Topic = Annotated[
    str,
    BeforeValidator(lambda value: value if value in TOPICS else "other"),
    Field(json_schema_extra={"enum": list(TOPICS)}),
]


def _all_required(schema: dict[str, Any]) -> None:
    """As servers' strict mode asks. A remark that has no quote is dropped, and spoils no answer."""
    schema.update(additionalProperties=False, required=list(schema["properties"]))
    schema.pop("description", None)
    for each in schema["properties"].values():
        each.pop("default", None)


class Reply(BaseModel):
    model_config = ConfigDict(strict=True, json_schema_extra=_all_required)


class Cited(Reply):
    file: _Text = ""
    line: _Number = ""


class Claim(Cited):
    quote: _Text = ""
    message: str = _SHORT
    suggestion: str = _SHORT
    topic: _Topic
    severity: Literal["error", "warning", "info"]
    evidence: list[Cited] = []


class Answer(Reply):
    remarks: list[Claim] = Field(json_schema_extra={"maxItems": MAX_REMARKS})
    critique: str = Field(json_schema_extra={"maxLength": MAX_CRITIQUE_CHARS})
    objective_met: bool


class Refutation(Reply):
    reason: str = _SHORT
    refuted: bool
    file: _Text = ""
    line: _Number = ""
    quote: _Text = ""


_Reply = TypeVar("_Reply", bound=Reply)


def parse_answer(text: str, schema: type[_Reply]) -> _Reply:
    """Accepts a code fence, words around the object, and a reasoning model's preamble. Raises ModelError."""
    with suppress(ValidationError):  # a bare answer may quote the tag
        return schema.model_validate_json(text)
    # Many chat templates put the opening tag in the prompt. Unfinished reasoning holds only drafts.
    text = text.split("</think>", 1)[-1]
    if text.lstrip().startswith("<think>"):
        raise ModelError("the model's answer ends in the middle of its reasoning")
    try:
        return schema.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] in ("json_invalid", "string_unicode"):
            raise ModelError("the model's answer is not valid JSON") from None
        place = ".".join(map(str, first["loc"])) or "answer"
        raise ModelError(f"the model's answer does not fit the schema ({place}: {first['msg']})") from None
