"""What the true entries of a mask stand for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import product
from typing import NamedTuple

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import (
    COMPARISONS,
    ancestors,
    inputs_of,
    operands_through,
    second_operand,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Const,
    External,
    Some,
    Tuple,
    Value,
    constant,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.counts import count_of, some
from flake8_mlbugs.queries.values.tokens.fields import (
    CONVERSIONS,
    RESHAPES,
    bounds_of,
    indices_of,
    is_slice,
    key_of,
    sources_of,
    whole_of,
)
from flake8_mlbugs.queries.values.tokens.tokenizers import is_pad
from flake8_mlbugs.queries.values.users import applied_to, users_of


class Marks(Enum):
    """The value is how messages say it."""

    TOKENS = "the real tokens"
    PADDING = "the padding"
    PAST = "the past"
    """With the present."""
    FUTURE = "the future"
    AHEAD = "the present and the future"
    BEHIND = "the past without the present"


TO_KEEP = (Marks.TOKENS, Marks.PAST)
TO_HIDE = (Marks.PADDING, Marks.FUTURE)


def _both_ways(*pairs: tuple[Marks, Marks]) -> dict[Marks, Marks]:
    return dict(pairs) | {other: one for one, other in pairs}


_INVERSE = _both_ways((Marks.TOKENS, Marks.PADDING), (Marks.PAST, Marks.FUTURE), (Marks.AHEAD, Marks.BEHIND))
_TRANSPOSED = _both_ways((Marks.PAST, Marks.AHEAD), (Marks.FUTURE, Marks.BEHIND))
_TRIANGLES: dict[tuple[str, int | None], Marks] = {
    ("tril", 0): Marks.PAST,
    ("triu", 1): Marks.FUTURE,
    ("triu", 0): Marks.AHEAD,
    ("tril", -1): Marks.BEHIND,
}
_ROW_AGAINST_COLUMN = {ops.GE: Marks.PAST, ops.LT: Marks.FUTURE, ops.LE: Marks.AHEAD, ops.GT: Marks.BEHIND}
_SAME = (
    CONVERSIONS | RESHAPES | {ops.BATCH, ops.ELEMENT, ops.GETITEM, ops.CARRIED, ops.STACK, ops.PAD_SEQUENCE}
)
_NEGATIONS = frozenset({ops.INVERT, ops.NOT, Op(".logical_not"), Op("torch.logical_not")})
_MAX_MASKS = 16
_FLOATS = ("float", "half", "double", "bfloat16", "float16", "float32")


class Mask(NamedTuple):
    marks: Marks
    at: Site
    """Where it was made."""
    is_float: bool = False
    """Whether it surely holds 0.0 and 1.0."""
    token: Value | None = None
    """The id that was looked for, if it comes of comparing ids with one."""
    guards: tuple[Guard, ...] = ()

    def inverted(self) -> Mask:
        return self._replace(marks=_INVERSE[self.marks])


def mask_of(program: Program, value: Value | None) -> Mask | None:
    """None unless it is a mask of zeros and ones that means the same on every path which has one."""
    found = masks_of(program, value)
    return found[0] if len({each and each.marks for each in found}) == 1 else None


def masks_of(program: Program, value: Value | None, depth: int = 0) -> list[Mask | None]:
    """What it is on each path on which it is not None. None stands for the unknown."""
    known = program.shared(_known)
    if value is None or depth > limits.DEPTH:
        return [None]
    if value not in known:
        found = list(dict.fromkeys(_read(program, value, depth + 1)))
        known[value] = found if any(found) and len(found) <= _MAX_MASKS else [_by_use(program, value)]
    return known[value]


def _known(program: Program) -> dict[Value, list[Mask | None]]:
    return {}


def _read(program: Program, value: Value, depth: int) -> list[Mask | None]:
    items, made, key = sequence_of(value), value.origin, key_of(value)
    if isinstance(value, Choice):
        return [
            mask and mask._replace(guards=mask.guards + guards)
            for guards, each in value.without_constants()
            for mask in masks_of(program, each, depth)
            if not mask or compatible(mask.guards, guards)
        ]
    if mask := _of_runs(items) if items else None:
        return [mask]
    sources = list(items.flattened()) if items else [each for each in sources_of(value) if each.origin]
    if sources or made is None:
        return [mask for each in sources for mask in masks_of(program, each, depth)]
    if key == "attention_mask" and (made.op != ops.ATTRIBUTE or not getattr(made.first, "cls", None)):
        return [Mask(Marks.TOKENS, whole_of(value).origin or made)]
    if made.op in COMPARISONS:
        return _compared(program, made, depth)
    if made.op in (ops.TRIANGLE, Op(".tril_"), Op(".triu_")):
        return [_triangle(made)]
    if made.op == ops.SETITEM:
        return [_filled_in(made)]
    if made.op in (ops.BITAND, ops.MUL, ops.BITOR):
        return [
            _combined(each, made.op)
            for each in product(*(masks_of(program, one, depth) for one in made.args))
        ]
    if made.op == ops.SUB and constant(made.first) == 1:
        return [each and each.inverted() for each in masks_of(program, second_operand(made), depth)]
    if made.op == ops.TRANSPOSE or key == "T":
        inner = masks_of(program, made.first, depth)
        return [each and each._replace(marks=_TRANSPOSED.get(each.marks, each.marks)) for each in inner]
    if made.op in _NEGATIONS:
        return [each and each.inverted() for each in masks_of(program, made.first, depth)]
    inner = masks_of(program, made.first, depth) if made.op in _SAME and not key else []
    return [each and each._replace(is_float=_is_float(made, each.is_float)) for each in inner]


def _by_use(program: Program, value: Value) -> Mask | None:
    """What a Hugging Face model takes as its `attention_mask` marks the tokens."""
    for call in users_of(program, value, (ops.FORWARD,)):
        is_ready_made = call.layer is not None and "transformers.PreTrainedModel" in call.layer.types
        if is_ready_made and call.keywords.get("attention_mask") is value:
            return Mask(Marks.TOKENS, call)
    return None


def _is_float(call: Call, before: bool) -> bool:
    if call.op not in (ops.CAST, ops.TO, ops.TENSOR, ops.NEW, ops.NEW_LIKE, ops.NEW_SIZED):
        return before
    given = [each for each in call.inputs[1:] if isinstance(each, External)]
    if call.op == ops.CAST and not call.args[1:]:
        return call.name in _FLOATS
    if given:
        return given[0].name.rpartition(".")[2] in _FLOATS
    may_be_a_type = "dtype" in call.keywords or any(key_of(each) == "dtype" for each in call.args[1:])
    may_be_a_type |= call.op == ops.TO and len(call.args) > 2
    return before and call.op != ops.CAST and not may_be_a_type


def _of_runs(items: Tuple) -> Mask | None:
    """`[1] * len(ids) + [0] * (size - len(ids))`: the run that fills up to a size is the padding."""
    runs = [(each.origin, each.items[0]) for each in items.items if isinstance(each, Some) and each.origin]
    if len(runs) != len(items.items) or [constant(each) for _, each in runs] not in ([0, 1], [1, 0]):
        return None
    fills = [(made, each) for made, each in runs if count_of(second_operand(made), some).is_remainder]
    return (
        Mask(Marks.PADDING if constant(fills[0][1]) else Marks.TOKENS, fills[0][0])
        if len(fills) == 1
        else None
    )


def _filled_in(write: Call) -> Mask | None:
    """`mask[row, : len(ids)] = True`, on zeros. Or on ones, or from that length on."""
    blank, index, written = write.args
    last, flag = indices_of(index)[-1], constant(written)
    if not is_slice(last) or flag not in (0, 1) or not blank.origin:
        return None
    start, stop, _ = bounds_of(last)
    is_head = constant(start, UNKNOWN) is None
    if ("zeros" if flag else "ones") not in blank.origin.name or not _are_lengths(stop if is_head else start):
        return None
    return Mask(Marks.TOKENS if is_head == flag else Marks.PADDING, write)


def _triangle(call: Call) -> Mask | None:
    marks = _TRIANGLES.get((call.name.rpartition(".")[2].rstrip("_"), _diagonal([*call.inputs, Const(0)][1])))
    ones = unwrapped(call.first, CONVERSIONS | RESHAPES).origin
    if marks is None or ones is None or "ones" not in ones.name:
        return None
    is_float = ones.op == ops.NEW and _is_float(ones, True) and call.first.origin is ones
    return Mask(marks, call, is_float and ones.name.startswith("torch."))


def _diagonal(given: Value) -> int | None:
    """Counted from the last query's own key, which beside a cache is at `keys - queries`."""
    terms = count_of(given, some).terms
    unknowns = sorted(factor for symbol, factor in terms.items() if symbol is not None)
    return terms.get(None, 0) if unknowns in ([], [-1, 1]) else None


def _combined(parts: Sequence[Mask | None], op: Op) -> Mask | None:
    """Both must let a token through; either may hide it. A triangle settles what the other is for."""
    padding, triangle = TO_HIDE if op == ops.BITOR else TO_KEEP
    known = [each for each in parts if each]
    if not known or any(each.marks not in (padding, triangle) for each in known):
        return None
    first = max(known, key=lambda each: each.marks is triangle)
    if len(known) < len(parts) and (op == ops.MUL or first.marks is padding):
        return None
    return first._replace(token=None, guards=tuple(guard for each in known for guard in each.guards))


def _compared(program: Program, call: Call, depth: int) -> list[Mask | None]:
    left, right = call.first, second_operand(call)
    number = constant(right)
    if number in (0, 1) and any(inner := masks_of(program, left, depth)):
        holds = {ops.EQ: number == 1, ops.NE: number == 0, ops.GT: number == 0 or None}.get(call.op)
        found = [each and each._replace(is_float=False) for each in inner if holds is not None]
        return found if holds else [each and each.inverted() for each in found]
    if call.op not in (ops.EQ, ops.NE):
        return [_ordered(call, left, right)]
    if is_pad(right) or (type(number) is int and _are_ids(program, call)):
        return [Mask(Marks.PADDING if call.op == ops.EQ else Marks.TOKENS, call, token=right)]
    return []


def _are_ids(program: Program, test: Call) -> bool:
    """Whether what is compared with a number is also looked up in an embedding, or the number is "pad"."""
    for each in operands_through(test.first, CONVERSIONS | RESHAPES | {ops.TRANSPOSE}):
        if key_of(each) == "input_ids" or applied_to(program, each, ops.EMBEDDING):
            return True
        if each.origin and each.op == ops.PAD_SEQUENCE:
            return each.origin.const("padding_value", 0) == constant(second_operand(test))
    return _names_the_padding(test)


def may_mark_another_token(mask: Mask) -> bool:
    """A bare number above 1 is as likely a separator or a `[MASK]` as the padding."""
    number = constant(mask.token) if mask.token else None
    return isinstance(number, int) and number > 1 and not _names_the_padding(mask.at)


def _names_the_padding(test: Site) -> bool:
    written = getattr(test.node, "comparators", None) or getattr(test.node, "args", [None])
    name = getattr(written[-1], "id", None) or getattr(written[-1], "attr", "")
    return "pad" in hints.words(name)


def _ordered(call: Call, left: Value, right: Value) -> Mask | None:
    """Positions against each other, or against the sequences' lengths."""
    op = call.op
    if _axis_of_positions(left) is None or _axis_of_positions(right) == 0:
        left, right = right, left
        op = {ops.LT: ops.GT, ops.GT: ops.LT, ops.LE: ops.GE, ops.GE: ops.LE}[op]
    axes = _axis_of_positions(left), _axis_of_positions(right)
    if axes == (0, 1):
        return Mask(_ROW_AGAINST_COLUMN[op], call)
    if axes == (1, None) and op in (ops.LT, ops.GE) and _are_lengths(right):
        return Mask(Marks.TOKENS if op == ops.LT else Marks.PADDING, call)
    return None


def _axis_of_positions(value: Value) -> int | None:
    """For an `arange`: 0 if it was made a column, else 1."""
    value = unwrapped(value, CONVERSIONS | {ops.EXPAND})
    made = value.origin
    if (
        made is None
        or unwrapped(made.first if made.op in (ops.GETITEM, ops.UNSQUEEZE) else value, CONVERSIONS).op
        != ops.ARANGE
    ):
        return None
    if made.op == ops.UNSQUEEZE:
        return 1 if made.const("dim") == 0 else 0
    return 0 if made.op == ops.GETITEM and constant(indices_of(made.args[1])[-1], UNKNOWN) is None else 1


def _are_lengths(value: Value) -> bool:
    def sources(each: Value) -> Iterable[Value]:
        return sources_of(each) or (inputs_of(each) if each.op in _SAME or sequence_of(each) else ())

    return any(
        each.op == ops.LEN or hints.named(each, ("lengths", "lens", "length"))
        for each in ancestors(value, sources)
    )
