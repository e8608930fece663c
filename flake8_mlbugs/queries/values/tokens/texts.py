"""What a text is made of, from left to right."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from itertools import product

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    operands_through,
)
from flake8_mlbugs.core.values.kinds import (
    STRING,
    Choice,
    Const,
    Data,
    Dict,
    Value,
    constant,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    BATCHED,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.values.tokens.fields import is_slice, key_of, sources_of
from flake8_mlbugs.queries.values.tokens.tokenizers import specials

Text = tuple[Value, ...]
"""Its parts: literals, special tokens, what a chat template gave, and unknowns."""

_MAX_TEXTS = 8
_SAME_TEXT = frozenset(
    {ops.ELEMENT, ops.BATCH, ops.TOLIST, ops.COPY}
    | {Op(f".{name}") for name in ("strip", "rstrip", "lstrip", "lower")}
)
_READS = frozenset({ops.GETITEM, ops.UNPACK, ops.ELEMENT, ops.ATTRIBUTE, ops.COLUMN, ops.CELL, Op(".get")})


def texts_of(value: Value | None, depth: int = 0) -> list[Text]:
    """Each text that a string, or any string of a list, may be."""
    if value is None or depth > limits.DEPTH:
        return [(Data(),)]
    made, items = value.origin, sequence_of(value)
    if items or isinstance(value, Choice):
        options = list(items.flattened() if items else value.options())
        if _is_literal_data(options):
            return [(value,)]
    elif made and made.op in (ops.FORMAT, ops.ADD):
        joined = product(*(texts_of(each, depth + 1) for each in _in_order(made)))
        return [sum(each, ()) for each, _ in zip(joined, range(_MAX_TEXTS), strict=False)]
    elif made and (made.op in _SAME_TEXT or _picks_strings(made)):
        inner = texts_of(made.first, depth + 1)
        return (
            [(value,)]
            if inner == [(made.first,)] and made.op in _READS and not _is_template(made.first)
            else inner
        )
    elif not (options := sources_of(value)):
        return [()] if constant(value) == "" else [(value,)]
    return [text for each in options for text in texts_of(each, depth + 1)][:_MAX_TEXTS] or [(value,)]


def _is_template(value: Value) -> bool:
    return value.op == ops.CHAT_TEMPLATE


def _picks_strings(call: Call) -> bool:
    """An index into a list of texts. One into a string cuts it."""
    return call.op == ops.GETITEM and call.first.types != STRING and not isinstance(call.args[1], Const)


def _is_literal_data(options: Sequence[Value]) -> bool:
    """Sentences that are written out in the program, with no token among them."""
    return len(options) > 1 and all(map(is_plain_literal, options))


def is_plain_literal(part: Value) -> bool:
    return isinstance(text := constant(part), str) and bool(text.strip()) and "<" not in text


def _in_order(call: Call) -> list[Value]:
    """The parts that an f-string, `+`, `%`, `format` or `join` puts together."""
    template = constant(call.first)
    if call.name == "join":
        items = sequence_of(call.inputs[-1])
        return list(items.items) if items and items.exact else [Data()]
    if call.name != "format" and not isinstance(getattr(call.node, "op", None), ast.Mod):
        return call.args
    if not isinstance(template, str):
        return [Data()]
    given = iter(exact_items(call.inputs[-1]) or call.args[1:])
    parts: list[Value] = []
    for number, piece in enumerate(re.split(r"\{(\w*)\}|%s", template)):
        if number % 2 == 0:
            parts.append(Const(piece))
        elif piece:
            parts.append(call.keywords.get(piece) or _spread_field(call, piece))
        else:
            parts.append(next(given, Data()))
    return parts


def _spread_field(call: Call, name: str) -> Value:
    """What `format(**row)` takes from the row."""
    row = call.keywords.get("**")
    return (
        Data(Call(call.node, call.context, call.previous, ops.GETITEM, [row, Const(name)])) if row else Data()
    )


def is_data(part: Value) -> bool:
    """Whether it is a field of a row, as it was loaded."""
    if isinstance(part, Choice):
        return _is_literal_data(part.options())
    if specials(part) or part.op not in _READS:
        return False
    steps = [each.origin for each in operands_through(part, _READS) if each.origin and each.op in _READS]
    # What is parsed line by line is a row too.
    return any(
        each.op == ops.ELEMENT
        or each.first.op == Op("json.loads")
        or (each.op == ops.GETITEM and not isinstance(each.args[1], Const))
        for each in steps
    )


def is_many(call: Call) -> bool:
    """Whether a tokenizer is given several texts, which `padding=True` brings to one length."""
    text = call["conversation" if call.op == ops.CHAT_TEMPLATE else "text"] or Data()
    if call.name == "encode" or isinstance(text, Const) or text.types == STRING:
        return False
    if items := sequence_of(text):
        is_flat = call.op == ops.CHAT_TEMPLATE and any(isinstance(each, Dict) for each in items.flattened())
        return not is_flat and not _has_one_item(items.source or text)
    if isinstance(batched := call.ambient.get(BATCHED), bool):
        return batched
    for made in filter(None, (each.origin for each in _picked_from(text))):
        if made.op in (ops.TOLIST, ops.BATCH) or roles.LOADER in made.first.types:
            return True
        if made.op == ops.GETITEM and (is_slice(made.args[1]) or roles.HUB_DATA in made.first.types):
            return call.op != ops.CHAT_TEMPLATE
    if call.op == ops.CHAT_TEMPLATE:
        return False
    return "builtins.list" in text.types or any(map(_is_plural, text.names))


def _has_one_item(listed: Value) -> bool:
    """Also a comprehension over one item."""
    while (made := listed.origin) and made.op == ops.COMPREHENSION and len(made.args) == 1:
        listed = made.first
    if made and made.name in ("random.sample", "random.choices"):
        return constant(made.inputs[-1]) == 1
    return (items := exact_items(listed)) is not None and len(items) <= 1


def _is_plural(name: str) -> bool:
    words = hints.words(name)
    return "batch" in words or (
        bool(words) and (words[-1] == "list" or bool(re.search("[^isu]s$", words[-1])))
    )


def _picked_from(text: Value) -> list[Value]:
    """The text, and the batch of which it is a field."""
    return [text, text.origin.first] if text.origin and (key_of(text) or text.op == ops.UNPACK) else [text]
