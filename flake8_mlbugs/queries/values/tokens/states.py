"""Goes back from what a network gives for each position to the ids that it was given."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    inputs_of,
)
from flake8_mlbugs.core.values.kinds import (
    Const,
    Data,
    Value,
    constant,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.fields import (
    CONVERSIONS,
    RESHAPES,
    indices_of,
    is_slice,
    key_of,
    swaps_first_axes,
    takes_all,
)
from flake8_mlbugs.queries.values.tokens.networks import Pass, pass_of
from flake8_mlbugs.queries.values.tokens.reading import Reader
from flake8_mlbugs.queries.values.tokens.sequences import Tokens

_PER_POSITION = CONVERSIONS | {
    *(ops.LINEAR, ops.LAYER_NORM, ops.DROPOUT, ops.ACTIVATION, ops.RELU, ops.TANH, ops.NORMALIZE),
    *(ops.LOG_SOFTMAX, ops.SOFTMAX, ops.CARRIED, ops.DIV),
}
_MIXERS = frozenset({ops.TRANSFORMER, ops.RNN, ops.ATTENTION})
_INSIDE_ATTENTION = RESHAPES | {
    *(ops.MATMUL, ops.SCALED_DOT_PRODUCT_ATTENTION, ops.MASKED_FILL, ops.SPLIT, ops.CHUNK, ops.UNPACK)
}
_PER_TOKEN_OUTPUTS = ("last_hidden_state", "logits", "hidden_states")


class Source(NamedTuple):
    """Where the vectors of some positions came from, and what was done to them on the way."""

    at: Call
    """An embedding, or the call of a ready-made network."""
    ready_made: Pass | None = None
    cuts: tuple[tuple[Call, tuple[Value, ...]], ...] = ()
    """The indices that took some of the positions, the earliest first."""
    swapped: bool = False
    """Whether the first two axes have changed places."""
    is_plain: bool = True
    """Whether the axes are otherwise as they were, and nothing was multiplied in that might be a mask."""
    mixers: tuple[Call, ...] = ()

    @property
    def has_many_positions(self) -> bool:
        return all(is_slice(index) for _, indices in self.cuts for index in indices)

    @property
    def ids(self) -> Value | None:
        return self.ready_made.ids if self.ready_made else self.at.first


def tokens_behind(program: Program, source: Source) -> list[Tokens]:
    """The ids whose positions are left."""
    reader, found = program.shared(Reader), []
    for tokens in reader.read(source.ids) if source.ids else ():
        left: Tokens | None = tokens
        for call, indices in source.cuts:
            left = left and reader.indexed(left, indices, call)
        found += [left] if left else []
    return found


def sources_of_states(program: Program, states: Value, at: Call) -> Iterator[Source]:
    """By the shortest ways, which in a transformer are along the residual stream."""
    queue, seen = [(states, Source(at))], {states}
    for value, way in queue:
        made = value.origin
        if made is None or len(seen) > limits.RUN_STEPS:
            continue
        if made.op == ops.EMBEDDING:
            yield way._replace(at=made)
        elif forward := _forward_behind(value):
            if (ready := pass_of(program, forward)) and _has_positions(value, ready):
                yield way._replace(at=forward, ready_made=ready)
        else:
            for earlier, further in _steps_back(made, way):
                if earlier not in seen:
                    seen.add(earlier)
                    queue.append((earlier, further))


def _forward_behind(value: Value) -> Call | None:
    """For `outputs.logits`, `outputs[0]` or `outputs.hidden_states[-1]`: the call that gave the outputs."""
    made = value.origin
    if made is None or made.op == ops.FORWARD:
        return made
    if made.op == ops.GETITEM and key_of(made.first) == "hidden_states" and not is_slice(made.args[1]):
        made = made.first.origin
    elif key_of(value) not in _PER_TOKEN_OUTPUTS and not (
        made.op in (ops.GETITEM, ops.UNPACK) and constant(made.args[1]) == 0
    ):
        return None
    is_whole = made is not None and made.first.op == ops.FORWARD and not made.first.types
    return made.first.origin if made and is_whole else None


def _has_positions(value: Value, ready: Pass) -> bool:
    if any("logits_to_keep" in name for name in ready.at.keywords):
        return False
    if value.op == ops.FORWARD or key_of(value) == "logits":
        return ready.network.predicts_tokens and bool(value.types or value.op != ops.FORWARD)
    is_first = value.origin is not None and value.origin.first.op == ops.FORWARD and not key_of(value)
    return not is_first or "For" not in ready.network.name


def _steps_back(made: Call, way: Source) -> Iterator[tuple[Value, Source]]:
    rough = way._replace(is_plain=False)
    if made.op in _PER_POSITION or (made.op == ops.SQUEEZE and made.const("dim") == -1):
        yield made.first, way
    elif made.op in _MIXERS:
        given = made["query" if made.op == ops.ATTENTION else "input"]
        yield given or Data(), way._replace(mixers=(*way.mixers, made))
    elif made.op in (ops.ADD, ops.EITHER):
        yield from ((each, way) for each in made.args)
    elif made.op == ops.MUL:
        is_scaled = any(
            isinstance(each, Const) or each.op in (Op("math.sqrt"), ops.POW) for each in made.args
        )
        yield from ((each, way if is_scaled else rough) for each in made.args)
    elif made.op in (ops.TRANSPOSE, ops.PERMUTE):
        yield made.first, way._replace(swapped=not way.swapped) if swaps_first_axes(made) else rough
    elif made.op == ops.GETITEM and not isinstance(constant(made.args[1]), str):
        indices = position_indices(made.args[1])
        is_plain = way.is_plain and all(map(is_slice, indices))
        yield made.first, way._replace(cuts=((made, indices), *way.cuts), is_plain=is_plain)
    elif made.op == ops.CAT and made.const("dim") in (-1, 2):
        yield from ((each, rough) for each in inputs_of(made.first))
    elif made.op in _INSIDE_ATTENTION:
        yield made.first, rough


def position_indices(index: Value) -> tuple[Value, ...]:
    """Those that are not for the last axis, which has the features or the vocabulary."""
    indices = indices_of(index)
    indices = indices[:-1] if indices and constant(indices[0]) is Ellipsis else indices[:2]
    return tuple(each for each in indices if not takes_all(each))
