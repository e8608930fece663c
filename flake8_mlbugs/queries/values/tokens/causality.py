"""Whether a position can see those after it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import (
    COMPARISONS,
    JOINS,
    ancestors,
    inputs_of,
    operands_through,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Value,
    constant,
    exact_items,
    library_name,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.families import Kind
from flake8_mlbugs.queries.values.tokens.fields import CONVERSIONS, RESHAPES
from flake8_mlbugs.queries.values.tokens.masks import Marks, mask_of
from flake8_mlbugs.queries.values.tokens.states import Source
from flake8_mlbugs.queries.values.tokens.tokenizers import is_sure
from flake8_mlbugs.queries.values.users import descendants

ATTENTION_LAYERS = (ops.SCALED_DOT_PRODUCT_ATTENTION, ops.ATTENTION, ops.TRANSFORMER)
_STEP_AXES = (1, 2, -2)
_SCALINGS = CONVERSIONS | {ops.MUL, ops.DIV}
_NO_ENTRIES = frozenset({ops.SHAPE, ops.SIZE, ops.LEN, ops.NEW_LIKE, ops.NEW_SIZED})
_FIRST_ONLY = CONVERSIONS | RESHAPES | {ops.RESHAPE_AS}
_PRODUCTS = (ops.MATMUL, ops.EINSUM, ops.NAMED_EINSUM)
_AFTER_SOFTMAX = frozenset(
    {ops.DROPOUT, ops.CAST, ops.TO, ops.MUL, ops.MASKED_FILL, ops.TRIANGLE, *_PRODUCTS}
)
_SAME_KEYS = CONVERSIONS | RESHAPES | JOINS | {ops.TRANSPOSE, ops.PERMUTE, ops.GETITEM, ops.UNPACK}


class Mixer(NamedTuple):
    """A layer in which positions read each other."""

    at: Call
    is_causal: bool | None


def mask_parameters(call: Call) -> dict[str, Value]:
    """The masks that one of PyTorch's attention or transformer layers is given, by parameter."""
    if call.op == ops.SCALED_DOT_PRODUCT_ATTENTION:
        names = ["", "", "", "attn_mask"]
    elif call.op == ops.ATTENTION:
        names = ["", "", "", "key_padding_mask", "", "attn_mask"]
    elif "Encoder" in call.name:
        names = ["", "src_mask" if call.name.endswith("Layer") else "mask", "src_key_padding_mask"]
    else:
        parts = ["tgt", "memory"] if "Decoder" in call.name else ["src", "tgt", "memory"]
        names = ["", "", *(f"{part}_{kind}" for kind in ("mask", "key_padding_mask") for part in parts)]
    given = {**dict(zip(names, call.args, strict=False)), **call.keywords}
    return {
        name: each
        for name, each in given.items()
        if name and name in names and constant(each, UNKNOWN) is not None
    }


def mixers_between(program: Program, source: Source, logits: Value) -> list[Mixer]:
    """The layers that mix the positions of an embedding's output on its way to the logits."""
    start = source.at

    def since(value: Value) -> Iterable[Value]:
        return () if value.origin and value.origin.born <= start.born else _entries_from(value)

    def is_own(value: Value | None) -> bool:
        return value is not None and any(each is start.result for each in ancestors(value, since))

    found = []
    for call in filter(None, (each.origin for each in ancestors(logits, since))):
        if call.op in ATTENTION_LAYERS and is_own(call["input" if call.op == ops.TRANSFORMER else "key"]):
            found.append(Mixer(call, _layer_is_causal(program, call)))
        elif call.op == ops.RNN and is_own(call["input"]):
            both_ways = call.const("bidirectional", False)
            found.append(Mixer(call, not both_ways if isinstance(both_ways, bool) else None))
        elif call.op == ops.SOFTMAX and (scores := _scores_behind(call.first)):
            if sum(map(is_own, scores.args)) == 2:
                found.append(Mixer(call, _softmax_is_causal(program, call)))
    return found


def _entries_from(value: Value) -> Iterable[Value]:
    """What its entries were made from, as opposed to its sizes, its type or its device."""
    made = value.origin
    if made and (made.op in _NO_ENTRIES or (made.op == ops.ATTRIBUTE and made.name != "T")):
        return ()
    return made.args[:1] if made and made.op in _FIRST_ONLY else inputs_of(value)


def is_causal(program: Program, source: Source, logits: Value | None) -> bool:
    """Whether the network is built to keep each position from those after it."""
    if source.ready_made:
        return source.ready_made.network.kind is Kind.CAUSAL
    verdicts = {each.is_causal for each in mixers_between(program, source, logits)} if logits else set()
    return True in verdicts and False not in verdicts


def sees_the_future(program: Program, source: Source, logits: Value, at: Site) -> list[Call]:
    """The layers that do. One that a setting chooses in place of a causal one may be meant to."""
    mixers = [
        each for each in mixers_between(program, source, logits) if compatible(each.at.guards, at.guards)
    ]
    has_other = any(each.is_causal is not False for each in mixers)
    return [
        each.at
        for each in mixers
        if each.is_causal is False and (not has_other or is_sure(each.at.under(_choices(each.at)), at))
    ]


def _choices(at: Site) -> tuple[Guard, ...]:
    """Its guards, less those that only choose between two ways to compute the same."""
    return tuple(
        each
        for each in at.guards
        if each.value.op != ops.HASATTR and not hints.named(each.value, ("flash", "sdpa", "fused"))
    )


def causal_flag(call: Call) -> object:
    by_place = call.args[5:6] if call.op == ops.SCALED_DOT_PRODUCT_ATTENTION else []
    given = [*by_place, *filter(None, (call[name] for name in ("is_causal", "tgt_is_causal")))]
    return constant(given[0], UNKNOWN) if given else False


def _layer_is_causal(program: Program, call: Call) -> bool | None:
    flag = causal_flag(call)
    if flag not in (False, None) or call.rest:
        return True if flag is True else None
    given = mask_parameters(call)
    own = ("mask", "src_mask") if "Encoder" in call.name else ("attn_mask", "tgt_mask")
    return _masks_are_causal(program, [given[name] for name in own if name in given])


def _masks_are_causal(program: Program, masks: list[Value]) -> bool | None:
    if any(_is_triangular(program, each) for each in masks):
        return True
    known = [mask_of(program, each) for each in masks]
    return False if all(each and each.marks in (Marks.TOKENS, Marks.PADDING) for each in known) else None


def _is_triangular(program: Program, mask: Value) -> bool:
    known = mask_of(program, mask)
    return (known is not None and known.marks in (Marks.PAST, Marks.FUTURE)) or any(
        each.op == ops.TRIANGLE or library_name(each).endswith("generate_square_subsequent_mask")
        for each in ancestors(mask, _entries_from)
    )


def _scores_behind(value: Value) -> Call | None:
    """The product of queries and keys."""
    through = _SCALINGS | JOINS | {ops.ADD, ops.MASKED_FILL, ops.OVERWRITE, ops.WHERE}
    return next((each.origin for each in operands_through(value, through) if each.op in _PRODUCTS), None)


def _softmax_is_causal(program: Program, softmax: Call) -> bool | None:
    """For attention that is written out."""
    masks: list[Value] = []
    queue = [softmax.first]
    for value in queue:
        made = value.origin
        if made is None or made.op in _PRODUCTS:
            continue
        scores = [each for each in made.args if _scores_behind(each)]
        queue += [each for each in scores if each not in queue]
        if made.op not in _SCALINGS | JOINS:
            masks += [each for each in made.inputs if each not in scores and not _is_number(each)]
    verdict = _masks_are_causal(program, masks)
    later = descendants(program, softmax, _AFTER_SOFTMAX, (ops.DROPOUT, ops.CAST, ops.TO))
    is_masked_later = any(each.op in (ops.MUL, ops.MASKED_FILL, ops.TRIANGLE) for each in later)
    return None if verdict is False and is_masked_later else verdict


def _is_number(value: Value) -> bool:
    return isinstance(value, Const) or "builtins.float" in value.types or is_very_low(value)


def is_very_low(value: Value | None) -> bool:
    """What a score is set to so that softmax gives it no weight."""
    if value is None:
        return False
    made, number = value.origin, constant(value)
    if isinstance(value, Const):
        return isinstance(number, int | float) and number <= -1e3
    if made and made.op == ops.NEG:
        inner = made.first
        return library_name(inner).endswith(("inf", "max")) or _spells(inner, "inf")
    return _spells(value, "-inf") or (isinstance(value, Attribute) and value.name == "min")


def _spells(value: Value, text: str) -> bool:
    made = value.origin
    return made is not None and made.name == "builtins.float" and str(constant(made.first)).lower() == text


def cache_behind(attention: Call) -> Call | None:
    """Where its keys were joined to earlier ones, if its queries were not and no test keeps it from that."""
    if any(map(_may_tell_the_first_step, attention.guards)):
        return None
    joins = [_join_behind(attention[name] or Data(), attention) for name in ("query", "key")]
    return joins[1] if joins[1] and joins[0] is None and not _is_lengthened(attention["query"]) else None


def _is_lengthened(queries: Value | None) -> bool:
    """Whether the queries are padded or joined too, so that they may be as many as the keys."""
    way = operands_through(queries or Data(), (_SAME_KEYS | _SCALINGS) - {ops.CAT})
    return any(
        made.name.endswith("pad") or (made.op == ops.CAT and made.const("dim") in _STEP_AXES)
        for made in filter(None, (each.origin for each in way))
    )


def also_reads_the_prompt(program: Program, attention: Call) -> bool:
    """Whether a call with no mask also runs while the cache is empty, in a layer that is otherwise causal."""
    if mask_parameters(attention) or attention.open_keywords or not attention.invocations:
        return False
    siblings = program.calls_in(attention.invocations[0], ops.SCALED_DOT_PRODUCT_ATTENTION)
    keys = unwrapped(attention["key"] or Data(), _SAME_KEYS - JOINS)
    possible = _possible(keys, attention) if isinstance(keys, Choice) else []
    is_first_too = any(_join_behind(each, attention) is None for each in possible)
    return is_first_too and any(causal_flag(each) is True for each in siblings)


def _possible(choice: Choice, at: Site) -> list[Value]:
    return [option for guards, option in choice.alternatives if compatible(guards, at.guards)]


def _may_tell_the_first_step(guard: Guard) -> bool:
    """A test of sizes, of a position, of the mode, or of several things at once."""
    return type(guard.test) is int or guard.value.op in (*COMPARISONS, ops.AND, ops.OR, ops.TRAINING)


def _join_behind(value: Value, at: Site) -> Call | None:
    def sources(each: Value) -> Iterable[Value]:
        if isinstance(each, Choice):
            return _possible(each, at)
        return each.origin.args[:1] if each.origin and each.op in _SAME_KEYS else ()

    for made in filter(None, (each.origin for each in ancestors(value, sources))):
        if made.op == ops.CACHED_STEPS or _updates_a_cache(made):
            return made
        parts = exact_items(made.first) or () if made.op == ops.CAT else ()
        if len(parts) == 2 and made.const("dim") in _STEP_AXES and _is_older(parts[0], made):
            if _is_a_cache(parts[0], made):
                return made
    return None


def _is_a_cache(older: Value, join: Call) -> bool:
    """It is kept, is there on some calls only, or is named so. Any two arguments may be joined."""
    kept = unwrapped(older, _SAME_KEYS - {ops.EITHER})
    is_optional = bool(join.invocations and join.guards_within(join.invocations[0]))
    return is_optional or not isinstance(kept, Argument) or hints.named(kept, ("past", "cache", "cached"))


def _updates_a_cache(call: Call) -> bool:
    """`cache.update(keys, values, layer)`, or a write to some places of a buffer that outlives the call."""
    if call.op == ops.SETITEM:
        is_reworked = any(each is call.first for each in ancestors(call.args[2], _entries_from))
        return _is_older(call.first, call) and not is_reworked
    return call.op == Op(".update") and len(call.args) > 2


def _is_older(value: Value, at: Site) -> bool:
    """Whether it was handed in or kept, as opposed to computed in the running call."""
    kept = unwrapped(value, _SAME_KEYS - {ops.EITHER})
    if isinstance(kept, Argument | Attribute) or kept.op == ops.UNSTABLE:
        return True
    return bool(at.invocations) and kept.op != ops.NEW_PARAMETER and not at.invocations[0].spans(kept.born)
