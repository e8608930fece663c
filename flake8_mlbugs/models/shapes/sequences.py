"""PyTorch's recurrent, attention and transformer layers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Object, constant, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import SequenceRead
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size, cannot_match
from flake8_mlbugs.models.shapes.extents import size_of
from flake8_mlbugs.models.shapes.layers import expect, expect_option, expect_rank, features, option
from flake8_mlbugs.models.shapes.transfer import ClashError, infers, label, shape_of, sure_shape

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def _flag(call: Call, name: str) -> bool | None:
    """False if it was left out, None if it is not a constant."""
    given = option(call, name)
    return False if given is None else bool(given.value) if isinstance(given, Const) else None


def _note_read(vm: Interpreter, call: Call, shape: Shape | None, batch_first: bool | None) -> None:
    if batch_first is not None and call.result:
        vm.emit(SequenceRead(call, shape, batch_first, call.result))


def _width(call: Call) -> Axis:
    return features(call, "hidden_size" if call.const("proj_size", 0) == 0 else "proj_size")


def _directions(call: Call) -> Size:
    both = _flag(call, "bidirectional")
    return Axis().size if both is None else 1 + both


def _state(call: Call) -> Shape | None:
    """The shape of the initial state, if one is given."""
    given = call["hx"]
    return sure_shape((exact_items(given) or (given,))[0])


@infers(ops.RNN)
def _recurrent(vm: Interpreter, call: Call) -> Shape | None:
    shape = sure_shape(call.first)
    _note_read(vm, call, shape_of(call.first), _flag(call, "batch_first"))
    expect_rank(call, shape, 2, 3)
    expect_option(call, shape, -1, "input_size")
    width = _width(call)
    if (directions := _directions(call)) != 1:
        width = Axis(width.size * directions, Role.FEATURE, call)
    if shape is None or not shape.axes or shape.open:
        # The input may be one sequence or a packed batch, but is mostly neither.
        return Shape([None, None, width], False, call, guessed=True)
    return shape.having([*shape.axes[:-1], width], call)


@infers(ops.RNN_STATE, ops.RNN_MEMORY)
def _recurrent_state(vm: Interpreter, call: Call) -> Shape | None:
    shape, state, batch_first = sure_shape(call.first), _state(call), _flag(call, "batch_first")
    width = _width(call) if call.op == ops.RNN_STATE else features(call, "hidden_size")
    layers = Axis(size_of(option(call, "num_layers") or Const(1)) * _directions(call), None, call)
    if shape and shape.rank == 2:
        return Shape([layers, width], False, call)
    batch = shape.axes[not batch_first] if shape and shape.rank == 3 and batch_first is not None else None
    if state and state.rank == 3:
        if call.op == ops.RNN_STATE:
            expect(call, state, -1, width.size, "hidden_size")
            wanted = Shape([layers, batch, width], False, call)
            if any(cannot_match(a.size, b.size) for a, b in zip(state.axes, wanted.axes, strict=True)):
                raise ClashError(
                    f"{label(call)} needs a state of {wanted} but is given {{}}; make it that size", state
                )
        layers = layers if isinstance(layers.size, int) else state.axes[0]
        return Shape([layers, batch or state.axes[1], width], False, call)
    known = shape is not None and shape.rank == 3
    return Shape([layers, batch or Axis(None, Role.BATCH, call), width], False, call, guessed=not known)


@infers(ops.RNN_CELL)
def _cell(vm: Interpreter, call: Call) -> Shape | None:
    shape, width = sure_shape(call.first), features(call, "hidden_size")
    expect_rank(call, shape, 1, 2)
    expect_option(call, shape, -1, "input_size")
    expect_option(call, _state(call), -1, "hidden_size")
    known = next((each for each in (shape, _state(call)) if each and each.rank), None)
    return known.having([*known.axes[:-1], width], call) if known else Shape([width], True, call)


@infers(ops.ATTENTION)
def _attention(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call["query"])
    _note_read(vm, call, shape, _flag(call, "batch_first"))
    expect_rank(call, shape, 2, 3)
    expect_option(call, shape, -1, "embed_dim")
    return shape or Shape([features(call, "embed_dim")], True, call)


@infers(ops.ATTENTION_WEIGHTS)
def _attention_weights(vm: Interpreter, call: Call) -> Shape | None:
    query, key, batch_first = sure_shape(call["query"]), sure_shape(call["key"]), _flag(call, "batch_first")
    usual = {"need_weights": True, "average_attn_weights": True, "add_bias_kv": False, "add_zero_attn": False}
    if not query or not key or query.rank != 3 or key.rank != 3 or batch_first is None:
        return None
    if any(call.const(name, default) is not default for name, default in usual.items()):
        return None
    return Shape([query.axes[not batch_first], query.axes[batch_first], key.axes[batch_first]], False, call)


@infers(ops.TRANSFORMER)
def _transformer(vm: Interpreter, call: Call) -> Shape | None:
    shape, options = shape_of(call["input"]), call
    if block := call["encoder_layer"] or call["decoder_layer"]:
        if (
            not isinstance(block, Object)
            or block.cls
            or not block.arguments
            or "d_model" not in block.arguments.signature
        ):
            return None
        options = block.arguments
    elif not all(
        constant(call[name] or Const(None), False) is None for name in ("custom_encoder", "custom_decoder")
    ):
        return None
    _note_read(vm, call, shape, _flag(options, "batch_first"))
    expect_rank(call, shape, 2, 3)
    if width := options["d_model"]:
        expect(call, shape, -1, size_of(width), "d_model")
    return shape or (Shape([Axis(size_of(width), Role.FEATURE, call)], True, call) if width else None)
