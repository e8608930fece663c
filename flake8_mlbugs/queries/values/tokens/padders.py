"""What tokenizers, collators and loaders do to a sequence."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Data,
    Value,
)
from flake8_mlbugs.domain import roles
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.sequences import Ignored, Padding, Tokens, unknown
from flake8_mlbugs.queries.values.tokens.texts import is_many
from flake8_mlbugs.queries.values.tokens.tokenizers import is_pad, side_of

REBUILDER = "transformers.DataCollatorForLanguageModeling"
_COMPLETIONS = "trl.DataCollatorForCompletionOnlyLM"


def encoded(program: Program, call: Call, *, is_target: bool = False) -> Tokens:
    """The ids that a tokenizer gives."""
    tokens = unknown(call.result or Data(), (call, is_target))
    how = "max_length" if call.const("pad_to_max_length") is True else call.const("padding")
    if how == "max_length" or (how in (True, "longest") and is_many(call)):
        return tokens.padded(_by(program, call.first, call)._replace(to_longest=how != "max_length"))
    return tokens


def _by(program: Program, tokenizer: Value, call: Call) -> Padding:
    side, chosen = side_of(program, tokenizer, call)
    return Padding(call, side, tokenizer, side_chosen=chosen)


def collated(program: Program, tokens: Tokens, call: Call, field: str | None) -> Tokens:
    """One field of the rows, as a collator or `tokenizer.pad` gives it back."""
    collator = call.first
    made = call if call.name == "pad" else collator.arguments
    tokenizer = collator if call.name == "pad" else made["tokenizer"] if made else None
    if not call.is_method or made is None or tokenizer is None:
        return tokens
    padding = _by(program, tokenizer, call)
    rebuilds = REBUILDER in collator.types or _COMPLETIONS in collator.types
    if field == "input_ids" or (field == "labels" and rebuilds):
        if made.const("padding", True) in (True, "longest", "max_length"):
            tokens = tokens.padded(padding._replace(to_longest=made.const("padding") != "max_length"))
    elif field == "labels" and is_pad(filler := made.keywords.get("label_pad_token_id")):
        if not isinstance(filler, Choice):
            tokens = tokens.padded(padding._replace(at=made, filler=filler))
    if not rebuilds or field not in ("input_ids", "labels"):
        return tokens
    if made.const("mlm", REBUILDER in collator.types) is not False:
        return tokens.altered() if field == "labels" else tokens._replace(is_altered=True)
    return tokens.ignoring(Ignored(made, tokenizer=tokenizer)) if field == "labels" else tokens


def unless_alone(tokens: Tokens, batch: Value) -> Tokens:
    """A batch of one row is as long as that row."""
    loader = batch.origin.args[-1] if batch.origin and batch.origin.args else batch
    made, padding = loader.arguments, tokens.padding
    if not made or roles.LOADER not in loader.types or not padding or not padding.to_longest:
        return tokens
    is_alone = made.const("batch_size", 1) == 1 and made["batch_sampler"] is None
    return tokens._replace(padding=None) if is_alone and padding.at.born > made.born else tokens
