"""Gradient descent that is written out, with no optimizer: `weight -= rate * weight.grad`."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.values.graph import JOINS, operands_through, unwrapped
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Loop
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import GradientsRead, Step
from flake8_mlbugs.domain.tensors import gradient_owner, tensor_behind
from flake8_mlbugs.queries.autograd.gradients import is_in_place
from flake8_mlbugs.queries.autograd.overwrites import overwrites
from flake8_mlbugs.queries.program import Program

_SCALING = frozenset({ops.DATA, ops.DETACH, ops.MUL, ops.DIV, ops.NEG, ops.ADD, ops.SUB, ops.SIGN, ops.CLAMP})


def steps_by_hand(program: Program) -> Iterator[Step]:
    """Where a tensor is moved by a multiple of its own gradient. The tensor stands for the optimizer."""
    changes = overwrites(program) if program.events(GradientsRead) else []
    moves = [(tensor_behind(each.target), each.at) for each in changes]
    moves += [
        (each.owner, each.value.origin)
        for each in program.events(AttributeSet)
        if each.name == "data" and each.value.origin
    ]
    for leaf, change in moves:
        amounts = (each for operand in change.args[1:] for each in operands_through(operand, _SCALING))
        if change.op in (ops.ADD, ops.SUB) and any(gradient_owner(each) is leaf for each in amounts):
            yield Step(change, leaf)


def renews_gradient(program: Program, loop: Loop, leaf: Value) -> bool:
    """Whether a loop overwrites a gradient, or makes the tensor anew, which then starts with none."""
    return any(each.at.inside(loop) and gradient_owner(each.target) for each in overwrites(program)) or any(
        old is leaf
        and tensor_behind(new) is not leaf
        and not (new.origin and is_in_place(unwrapped(new, JOINS).origin or new.origin))
        for old, new in loop.replaced
    )
