"""Attention kernels, and the complex numbers that rotary embeddings are written with."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import operation
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.roles import JAX_ARRAY, TENSOR
from flake8_mlbugs.domain.tensors import ATTENTION_RANK, Shape, cannot_match
from flake8_mlbugs.models.shapes.elementwise import broadcast, broadcast_values
from flake8_mlbugs.models.shapes.transfer import ClashError, infers, shape_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_QKV = "query|q key|k value|v"
_GIVE_MORE = ("return_attn_probs", "return_residual")

operation(ops.STEPS_FIRST_ATTENTION, functions="jax.nn.dot_product_attention", params=_QKV, gives=JAX_ARRAY)
operation(
    ops.STEPS_FIRST_ATTENTION,
    functions="flash_attn.{,flash_attn_interface.}flash_attn_func",
    params=_QKV,
    gives=TENSOR,
)
operation(ops.AS_COMPLEX, functions="torch.view_as_complex", params="input", gives=TENSOR)
operation(ops.AS_REAL, functions="torch.view_as_real", params="input", gives=TENSOR)
operation(ops.POLAR, functions="torch.polar", params="abs angle", gives=TENSOR)


def _with_steps(shape: Shape | None) -> Shape | None:
    return shape if shape and len(shape.axes) > 1 else None


@infers(ops.SCALED_DOT_PRODUCT_ATTENTION)
def _dot_product_attention(vm: Interpreter, call: Call) -> Shape | None:
    key = shape_of(call["key"])
    query, value = (_with_steps(shape_of(call[name])) for name in ("query", "value"))
    if not query or not value:
        return _likely_output(call, query, value)
    if key and key.axes and cannot_match(query.axes[-1].size, key.axes[-1].size):
        raise ClashError("queries {} and keys {} must be equally wide; correct the projections", query, key)
    stacks, is_sure = query.having(query.axes[:-2], query.at), key is not None
    grouped = call.const("enable_gqa", False)
    for each in filter(None, (key, value)):
        other = each.axes[:-2]
        if grouped is not False and other and stacks.axes:
            # Each head of keys serves several of the queries; if it does not, one of them may be stretched.
            is_sure &= grouped is True or stacks.axes[-1].size != 1
            other = (*other[:-1], stacks.axes[-1])
        stacks = broadcast(stacks, each.having(other, each.at), call)
    return Shape(
        [*stacks.axes, query.axes[-2], value.axes[-1]], stacks.open, call, stacks.guessed or not is_sure
    )


def _likely_output(call: Call, query: Shape | None, value: Shape | None) -> Shape | None:
    """The other one went through a rotation or a cache that is out of sight."""
    if query and query.rank == ATTENTION_RANK:
        return Shape(query.axes, False, call, guessed=True)
    if value and value.rank == ATTENTION_RANK:
        return Shape([*value.axes[:2], None, value.axes[3]], False, call, guessed=True)
    return None


@infers(ops.STEPS_FIRST_ATTENTION)
def _steps_first_attention(vm: Interpreter, call: Call) -> Shape | None:
    query, value = shape_of(call["query"]), shape_of(call["value"])
    if not query or not query.rank or any(call.const(name, False) is not False for name in _GIVE_MORE):
        return None
    width = value.axes[-1] if value and value.axes and not value.guessed else None
    return query.having([*query.axes[:-1], width], call)


@infers(ops.AS_COMPLEX)
def _as_complex(vm: Interpreter, call: Call) -> Shape | None:
    shape = _with_steps(shape_of(call.first))
    return shape and shape.having(shape.axes[:-1], call)


@infers(ops.AS_REAL)
def _as_real(vm: Interpreter, call: Call) -> Shape:
    shape = shape_of(call.first)
    return shape.having([*shape.axes, 2], call) if shape else Shape([2], True, call)


@infers(ops.POLAR)
def _polar(vm: Interpreter, call: Call) -> Shape | None:
    operands = [each for name in ("abs", "angle") if (each := call[name])]
    return broadcast_values(vm, call, operands) if len(operands) == 2 else None
