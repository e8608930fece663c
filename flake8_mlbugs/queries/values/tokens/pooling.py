"""Where one vector is made of the vectors of a padded batch's positions."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    COMPARISONS,
    operands_through,
    second_operand,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Data,
    Value,
    constant,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.causality import mask_parameters
from flake8_mlbugs.queries.values.tokens.families import Kind
from flake8_mlbugs.queries.values.tokens.fields import CONVERSIONS, RESHAPES, indices_of, key_of, takes_all
from flake8_mlbugs.queries.values.tokens.masks import Marks, mask_of
from flake8_mlbugs.queries.values.tokens.networks import generations, network_of, passes
from flake8_mlbugs.queries.values.tokens.reading import tokens_of
from flake8_mlbugs.queries.values.tokens.sequences import Padding
from flake8_mlbugs.queries.values.tokens.states import Source, sources_of_states, tokens_behind

_IN_TESTS = (
    CONVERSIONS | COMPARISONS | {ops.AND, ops.OR, ops.NOT, ops.SUM, ops.ALL, ops.ANY, ops.ITEM, ops.GETITEM}
)
_REDUCTIONS = (ops.MEAN, ops.SUM, ops.MAX, ops.AMAX)


class Reads(Enum):
    ALL = auto()
    FIRST = auto()
    LAST = auto()
    BY_LENGTH = auto()
    """The position `mask.sum() - 1`."""
    NEXT = auto()
    """`generate` goes on from the last position."""


class Pooling(NamedTuple):
    at: Call
    reads: Reads
    padding: Padding
    source: Source | None = None


def padding_of(program: Program, ids: Value | None, at: Site) -> Padding | None:
    found = (each for each in tokens_of(program, ids) if compatible(each.guards, at.guards)) if ids else ()
    return next((each.padding for each in found if each.padding), None)


def poolings(program: Program) -> Iterator[Pooling]:
    for call, prompt in generations(program):
        network = network_of(program, call.first)
        if network and network.kind is Kind.CAUSAL and (padding := padding_of(program, prompt, call)):
            yield Pooling(call, Reads.NEXT, padding)
    if not program.shared(passes) and not program.calls(ops.EMBEDDING):
        return
    for call in program.calls(*_REDUCTIONS, ops.GETITEM, ops.GATHER):
        if found := _read_by(program, call):
            reads, axis = found
            for source in sources_of_states(program, call.first, call):
                padding = _padding(program, source, call) if source.is_plain else None
                # The embedding of padding is often zero, which does no harm in a sum.
                is_mixed = call.op == ops.MEAN or reads is not Reads.ALL or source.ready_made or source.mixers
                if padding and is_mixed and padding.axis == (1 - axis if source.swapped else axis):
                    if not any(_heeds_the_padding(program, each) for each in call.guards):
                        yield Pooling(call, reads, padding, source)


def _heeds_the_padding(program: Program, guard: Guard) -> bool:
    """A test of the side, of the mask's entries, or one that finds that there is no mask."""
    tested = guard.value
    if (
        tested.origin
        and tested.op in (ops.IN, ops.NOT_IN)
        and constant(tested.origin.first) == "attention_mask"
    ):
        return guard.truth == (tested.op == ops.NOT_IN)
    if guard.test is None and not guard.truth:
        return False
    terms = operands_through(tested, _IN_TESTS)
    return any(key_of(each) == "padding_side" or mask_of(program, each) for each in terms)


def _read_by(program: Program, call: Call) -> tuple[Reads, int] | None:
    """Which positions a reduction or an index reads, if the axis that it is for has positions."""
    if call.op == ops.GATHER:
        index = unwrapped(call["index"] or Data(), CONVERSIONS | RESHAPES | {ops.GETITEM})
        return (
            (Reads.BY_LENGTH, 1) if call.const("dim") == 1 and _is_length_less_one(program, index) else None
        )
    if call.op in _REDUCTIONS:
        axis = call.const("dim")
        return (Reads.ALL, 1) if axis in (1, -2) else (Reads.ALL, 0) if axis == 0 else None
    first, *others = indices_of(call.args[1]) or [call.args[1]]
    if constant(first) == -1 and all(map(takes_all, others)):
        return Reads.LAST, 0
    if not others or (constant(first) is Ellipsis and len(others) < 2):
        return None
    if takes_all(first) and type(place := constant(others[0])) is int and place in (0, -1):
        return Reads.LAST if place else Reads.FIRST, 1
    return (Reads.BY_LENGTH, 1) if _is_length_less_one(program, others[0]) else None


def _is_length_less_one(program: Program, index: Value) -> bool:
    made = unwrapped(index, CONVERSIONS | {ops.CLAMP}).origin
    if made is None or made.op != ops.SUB or constant(second_operand(made)) != 1:
        return False
    total = unwrapped(made.first, CONVERSIONS).origin
    mask = mask_of(program, total.first) if total and total.op == ops.SUM else None
    return mask is not None and mask.marks is Marks.TOKENS


def _padding(program: Program, source: Source, at: Site) -> Padding | None:
    """Where it is not seen how the ids were made, a padding mask beside them shows that they are padded."""
    found = [each for each in tokens_behind(program, source) if compatible(each.guards, at.guards)]
    if padding := next((each.padding for each in found if each.padding), None):
        return padding
    if source.cuts or any(
        piece.op in (ops.TOKENIZE, ops.CHAT_TEMPLATE) for each in found for piece in each.pieces
    ):
        return None
    if source.ready_made:
        return (
            Padding(source.at, None) if isinstance(source.at.keywords.get("attention_mask"), Data) else None
        )
    for layer in source.mixers:
        if "src_key_padding_mask" in mask_parameters(layer) and not source.swapped:
            batch_first = _is_batch_first(layer)
            return Padding(layer, None, axis=int(batch_first)) if isinstance(batch_first, bool) else None
    return None


def _is_batch_first(layer: Call) -> object:
    block = layer["encoder_layer"]
    made = block.arguments if block else layer
    return made.const("batch_first", False) if made else None


def lacks_padding_mask(program: Program) -> Iterator[tuple[Call, Padding]]:
    """PyTorch's encoders that get embedded padded ids, and no mask of any kind."""
    for call in program.calls(ops.TRANSFORMER):
        given = call["input"]
        if given and "Encoder" in call.name and not mask_parameters(call) and call["is_causal"] is None:
            for source in sources_of_states(program, given, call):
                if not source.ready_made and (padding := padding_of(program, source.ids, call)):
                    yield call, padding


def first_token_is_read(program: Program, forward: Call) -> bool:
    """Which makes sense only of an encoder."""
    return any(
        each.reads is Reads.FIRST and each.source and each.source.at.node is forward.node
        for each in poolings(program)
    )
