"""Matrix products and `einsum`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import constant, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import ATTENTION_RANK, Axis, Role, Shape, Size, cannot_match, product
from flake8_mlbugs.models.shapes.elementwise import broadcast
from flake8_mlbugs.models.shapes.transfer import (
    TENSORFLOW,
    ClashError,
    infers,
    label,
    library_of,
    shape_of,
    sure_shape,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_RANKS = {"mm": 2, "spmm": 2, "bmm": 3}


@infers(ops.MATMUL, ops.DOT)
def _matmul(vm: Interpreter, call: Call) -> Shape | None:
    left, right = shape_of(call.first), shape_of(call.args[1] if len(call.args) > 1 else call["other"])
    if library_of(call) == TENSORFLOW and (call.keywords or len(call.args) > 2):
        return None
    if rank := _RANKS.get(label(call)):
        left, right = _of_rank(call, left, rank), _of_rank(call, right, rank)
    if not right or not right.axes or (right.open and len(right.axes) < 2):
        return None
    if call.op == ops.DOT and (right.rank not in (1, 2) or not left):
        return None
    if right.rank == ATTENTION_RANK and (left is None or (left.open and len(left.axes) < 2)):
        # Weights out of sight, on the values of several heads.
        return Shape([*right.axes[:-2], None, right.axes[-1]], False, call, guessed=True)
    if left is None:
        return (
            Shape([_as_output(right, call)], True, call, right.guessed or right.rank != 2)
            if len(right.axes) > 1
            else None
        )
    if not left.axes:
        return None
    inner = right.axes[-min(2, len(right.axes))]
    if cannot_match(left.axes[-1].size, inner.size):
        raise ClashError(
            f"{{}} cannot be multiplied by {{}}, since {left.axes[-1]} is not {inner}; transpose one, or "
            "correct the sizes",
            left,
            right,
        )
    guessed = left.guessed or right.guessed
    if right.rank == 1:
        return Shape(left.axes[:-1], left.open, call, guessed) if left.axes[:-1] or not left.open else None
    if left.open and len(left.axes) < 2:
        return Shape([_as_output(right, call)], True, call, guessed)
    stacks = broadcast(left.having(left.axes[:-2], left.at), right.having(right.axes[:-2], right.at), call)
    return Shape(
        [*stacks.axes, *left.axes[-2:-1], _as_output(right, call)],
        stacks.open,
        call,
        guessed or stacks.guessed,
    )


def _as_output(weights: Shape, call: Call) -> Axis:
    """`x @ w` with a `w` of one column is a hand-written layer with one output."""
    last = weights.axes[-1]
    return Axis(1, Role.FEATURE, call) if last.size == 1 and not last.role and weights.rank == 2 else last


def _of_rank(call: Call, shape: Shape | None, rank: int) -> Shape:
    if shape and shape.rank == rank:
        return shape
    if shape and not shape.open and not shape.guessed:
        raise ClashError(f"{label(call)} takes tensors of {rank} axes, but is given {{}}; use matmul", shape)
    if shape and shape.guessed and len(shape.axes) == rank:
        return Shape(shape.axes, False, shape.at, guessed=True)
    tail = shape.axes[-rank:] if shape and not shape.guessed else ()
    return Shape([*[None] * (rank - len(tail)), *tail], False, shape.at if shape else call)


@infers(ops.OUTER)
def _outer(vm: Interpreter, call: Call) -> Shape:
    """NumPy flattens both operands; PyTorch takes only vectors."""
    return Shape([_flat(sure_shape(each)) for each in (call.first, call["vec2"])], False, call)


def _flat(shape: Shape | None) -> Axis | Size | None:
    if not shape or shape.open:
        return None
    return shape.axes[0] if shape.rank == 1 else product(each.size for each in shape.axes)


@infers(ops.EINSUM)
def _einsum(vm: Interpreter, call: Call) -> Shape | None:
    equation = constant(call.first)
    if not isinstance(equation, str) or "->" not in equation or call.rest:
        return None
    operands = (exact_items(call.args[1]) if len(call.args) == 2 else None) or call.args[1:]
    inputs, _, output = equation.replace(" ", "").replace("...", ".").partition("->")
    terms = [list(term) for term in inputs.split(",")]
    return contracted(call, terms, list(output), [sure_shape(each) for each in operands])


def contracted(
    call: Call, terms: list[list[str]], output: list[str], shapes: list[Shape | None]
) -> Shape | None:
    """Each term names the axes of one operand; "." stands for any number of them."""
    if len(terms) != len(shapes):
        return None
    named: dict[str, tuple[Axis, Shape]] = {}
    stacks: Shape | None = Shape((), False, call)
    for term, shape in zip(terms, shapes, strict=True):
        gap = term.index(".") if "." in term else None
        if shape is None or shape.open:
            stacks = stacks if gap is None else None
        elif len(shape.axes) != len(term) if gap is None else len(shape.axes) < len(term) - 1:
            raise ClashError(
                f"einsum names {len(term) - (gap is not None)} axes of {{}}; name each axis once", shape
            )
        elif gap is not None and stacks:
            stacks = broadcast(
                stacks, shape.having(shape.axes[gap : len(shape.axes) - len(term) + gap + 1], call), call
            )
        if shape:
            pairs = [
                *zip(
                    term[::-1][: None if gap is None else len(term) - gap - 1], shape.axes[::-1], strict=False
                )
            ]
            pairs += zip(term[:gap], shape.axes, strict=False) if gap and not shape.open else ()
            for name, axis in pairs:
                _bind(named, name, axis, shape)
    if "." in output[1:] and stacks is None:
        return None
    unseen = {
        name for term, shape in zip(terms, shapes, strict=True) if not shape or shape.open for name in term
    }
    axes: list[Axis | None] = []
    for name in output:
        if name == ".":
            axes += stacks.axes if stacks else ()
        else:
            found = named[name][0] if name in named else None
            axes.append(None if found and found.size == 1 and name in unseen else found)
    return Shape(axes, "." in output and stacks is None, call)


def _bind(named: dict[str, tuple[Axis, Shape]], name: str, axis: Axis, shape: Shape) -> None:
    known, source = named.setdefault(name, (axis, shape))
    if known.size == 1 or (isinstance(axis.size, int) and axis.size != 1 and not isinstance(known.size, int)):
        named[name] = axis, shape
    elif isinstance(known.size, int) and isinstance(axis.size, int) and axis.size not in (1, known.size):
        letter = name if name.isidentifier() else "one axis"
        raise ClashError(
            f"einsum's {letter} is {known} in {{}} but {axis} in {{}}; correct the equation", source, shape
        )
