"""How the texts behind some ids end: with an end token, with data, or with a chat template."""

from __future__ import annotations

import re

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import (
    Value,
    constant,
    entries_of,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.families import Kind, checkpoints_of, families_of, family_named
from flake8_mlbugs.queries.values.tokens.reading import tokens_of
from flake8_mlbugs.queries.values.tokens.sequences import Ignored, Tokens
from flake8_mlbugs.queries.values.tokens.texts import Text, is_data, is_plain_literal, texts_of
from flake8_mlbugs.queries.values.tokens.tokenizers import (
    END_TEXTS,
    owner_of,
    pad_made_eos,
    settings_of,
    specials,
)
from flake8_mlbugs.queries.values.use.parts import ignores_the_first_id

_BOS = r"bos_token|<s>|<bos>|begin.of.(text|sentence)"


def eos_hidden_by(program: Program, ignored: Ignored, at: Site) -> Site | None:
    """If the labels that were looked for include every EOS: the place that makes it so."""
    token = ignored.token
    if token is None:
        return pad_made_eos(program, ignored.tokenizer, at) if ignored.tokenizer else None
    names, owner = specials(token), owner_of(token)
    set_up = pad_made_eos(program, owner, at) if owner else None
    if names == {"eos"}:
        return set_up or ignored.at
    return set_up if "pad" in names else None


def needs_no_eos(program: Program, labels: Tokens) -> bool:
    """Whether a marker of their own ends the texts, or they were cut into blocks with no EOS between them."""
    made = labels.pieces[-1].origin if labels.pieces else None
    if made and made.op == ops.TOKENIZE:
        return all(text and _is_own_marker(program, text[-1]) for text in texts_of(made["text"]))
    return _is_plain_stream(labels, program) or any(
        _is_own_marker(program, each) for each in labels.pieces[-1:]
    )


def is_tokenised_elsewhere(program: Program, labels: Tokens) -> bool:
    """Whether another program made the ids, so that it is unknown how they end. TRL tokenises by itself."""
    makes_ids = program.calls(ops.TOKENIZE, ops.CHAT_TEMPLATE) or "trl" in program.libraries
    return not makes_ids and not any(map(specials, labels.pieces))


def _is_own_marker(program: Program, part: Value) -> bool:
    if part.origin and part.op == ops.CHAT_TEMPLATE:
        return any(each and not each.ends_turns_with_eos for each in families_of(program, part.origin.first))
    text = constant(part)
    return (
        isinstance(text, str)
        and bool(re.search(r"(>|\w)\s*$", text))
        and not text.rstrip().endswith(END_TEXTS)
    )


def _is_plain_stream(tokens: Tokens, program: Program) -> bool:
    regrouped = [each.origin.first for each in tokens.pieces if each.origin and each.op == ops.UNSTABLE]
    return bool(regrouped) and not any(
        _may_hold_an_end(piece)
        for old in regrouped
        for each in tokens_of(program, old)
        for piece in each.pieces
    )


def _may_hold_an_end(piece: Value) -> bool:
    made = piece.origin
    if made is None or made.op != ops.TOKENIZE:
        return True
    return not all(len(text) == 1 and is_data(text[0]) for text in texts_of(made["text"]))


def reply_with_no_end(program: Program, labels: Tokens) -> Call | None:
    """The tokenizer's call, if the labels end in a reply from the data and nothing puts an EOS after it."""
    calls = [each.origin for each in labels.pieces if each.origin and each.op == ops.TOKENIZE]
    if not calls or len(calls) < len(labels.pieces) or (labels.padding and not labels.padding.is_ignored):
        return None
    last = calls[-1]
    texts = texts_of(last["text_pair"] or last["text"])
    # A literal that follows the prompt is the reply. One that follows the reply is a stop word.
    is_written_out = len(calls) == 1 and all(len(each) == 1 and is_plain_literal(each[0]) for each in texts)
    if not (is_written_out or all(text and is_data(text[-1]) for text in texts)) or _may_add_an_end(
        program, last
    ):
        return None
    has_prompt = any(each.is_prompt for each in labels.ignored)
    return last if has_prompt or all(map(_is_dialogue, texts)) else None


def _is_dialogue(text: Text) -> bool:
    """Two fields, and words between them that announce the second."""
    fields = [place for place, each in enumerate(text) if is_data(each)]
    between = text[fields[-2] + 1 : fields[-1]] if len(fields) > 1 else ()
    return any(isinstance(words := constant(each), str) and re.search(r"\w", words) for each in between)


def _may_add_an_end(program: Program, call: Call) -> bool:
    if call.const("add_special_tokens") is False:
        return False
    if settings_of(program, call.first, call, "add_eos_token"):
        return True
    return {each.kind for each in families_of(program, call.first) if each} != {Kind.CAUSAL}


def templates_in(text: Value | None, *, place: int) -> list[Call]:
    """The chat templates whose text a string starts with (`place` 0) or ends with (-1)."""
    parts = (each[place] for each in texts_of(text) if each)
    return [each.origin for each in parts if each.origin and each.op == ops.CHAT_TEMPLATE]


def templates_ending(program: Program, prompt: Value) -> list[Call]:
    """The chat templates that wrote the end of a prompt, be that text or ids."""
    found = templates_in(prompt, place=-1)
    for tokens in tokens_of(program, prompt):
        made = tokens.pieces[-1].origin if tokens.pieces else None
        if made and made.op in (ops.TOKENIZE, ops.CHAT_TEMPLATE):
            found += [made] if made.op == ops.CHAT_TEMPLATE else templates_in(made["text"], place=-1)
    return list(dict.fromkeys(found))


def adds_second_bos(program: Program, tokenize: Call) -> str | None:
    """The tokenizer, as a message calls it, if both it and its chat template start a text with a BOS."""
    tokenizer, templates = tokenize.first, templates_in(tokenize["text"], place=0)
    if ignores_the_first_id(tokenize) or _may_be_edited(tokenize["text"], templates):
        return None
    own = (each["chat_template"] for each in templates)
    if not all(_holds(each, _BOS) for each in own if each and constant(each, "") is not None):
        return None
    if settings := settings_of(program, tokenizer, tokenize, "add_bos_token", "chat_template"):
        is_told = all(each.name == "add_bos_token" and constant(each.value) is True for each in settings)
        return "the tokenizer" if is_told else None
    names = [
        each
        for each in checkpoints_of(program, tokenizer)
        if (known := family_named(each)) and known.starts_twice
    ]
    return f"the tokenizer of {names[0].rstrip('/').rpartition('/')[2]!r}" if names else None


def _may_be_edited(text: Value | None, templates: list[Call]) -> bool:
    """Whether one branch reworks the template's text, as `if text.startswith(bos)` does."""
    starts = (each[0] for each in texts_of(text) if each and each[0].op != ops.CHAT_TEMPLATE)
    return any(each.origin in templates for start in starts for each in ancestors(start))


def _holds(template: Value, pattern: str) -> bool:
    """Whether a template of the project's own is in sight, and has this in it."""
    return isinstance(text := constant(template), str) and bool(re.search(pattern, text))


def leaves_the_reply_unopened(program: Program, template: Call) -> bool:
    if any(
        template.const(name, False) is not False
        for name in ("add_generation_prompt", "continue_final_message")
    ):
        return False
    settings = settings_of(program, template.first, template, "chat_template")
    own = filter(None, (template["chat_template"], *(each.value for each in settings)))
    if not all(_holds(each, "add_generation_prompt") for each in own if constant(each, "") is not None):
        return False
    families = families_of(program, template.first)
    if families and all(each and not each.needs_generation_prompt for each in families):
        return False
    return not _ends_with_reply(template)


def _ends_with_reply(template: Call) -> bool:
    """Whether the last message is known to be the assistant's."""
    messages = sequence_of(template["conversation"])
    last = list(messages.flattened())[-1:] if messages else []
    return any(constant(entries_of(each).get("role")) in ("assistant", "model") for each in last)
