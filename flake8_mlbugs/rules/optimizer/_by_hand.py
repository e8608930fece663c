"""Gradient descent that is written out, with no optimizer: `weight -= rate * weight.grad`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, Backward, GradientsCleared, Step, Unseen
from flake8_mlbugs.domain.tensors import gradient_owner, tensor_behind
from flake8_mlbugs.queries.autograd import is_in_place, overwrites
from flake8_mlbugs.queries.paths import Loop, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients, parameter_owners
from flake8_mlbugs.queries.values import JOINS, Call, Value, operands_through, unwrapped

_SCALING = frozenset({ops.DATA, ops.DETACH, ops.MUL, ops.DIV, ops.NEG, ops.ADD, ops.SUB, ops.SIGN, ops.CLAMP})


class UnclearedUpdate(NamedTuple):
    at: Site
    leaf: Value
    backward: Backward
    loop: Loop


def uncleared_updates(program: Program) -> Iterator[UnclearedUpdate]:
    """The updates whose loop does nothing to any gradient but add to it and read it."""
    gradients = program.shared(HeldGradients)
    for at, leaf in _updates(program):
        loop = next((each for each in at.loops if gradients.inside(each, Backward)), None)
        owners = parameter_owners(leaf) or [leaf]
        if loop is None or any(each.born > loop.born for each in owners):
            continue
        if any(gradients.inside(loop, kind) for kind in (GradientsCleared, Step)):
            continue
        if any(
            gradients.hidden(event, owner)
            for kind in (AttributeSet, Unseen)
            for event in gradients.inside(loop, kind)
            for owner in owners
        ):
            continue
        is_reset = any(each.at.inside(loop) and gradient_owner(each.target) for each in overwrites(program))
        # A leaf that the loop makes anew starts with no gradient.
        is_remade = any(
            old is leaf and tensor_behind(new) is not leaf and not _overwrote(new)
            for old, new in loop.replaced
        )
        if not is_reset and not is_remade:
            yield UnclearedUpdate(at, leaf, gradients.inside(loop, Backward)[0], loop)


def _updates(program: Program) -> Iterator[tuple[Site, Value]]:
    """Where a tensor is moved in place, or through `.data`, by a multiple of its own gradient."""
    moves: list[tuple[Site, Value, Call | None]] = [
        (each.at, tensor_behind(each.target), each.at) for each in overwrites(program)
    ]
    moves += [
        (each.at, each.owner, each.value.origin)
        for each in program.events(AttributeSet)
        if each.name == "data"
    ]
    for at, leaf, change in moves:
        if change and change.op in (ops.ADD, ops.SUB):
            amounts = (each for operand in change.args[1:] for each in operands_through(operand, _SCALING))
            if any(gradient_owner(each) is leaf for each in amounts):
                yield at, leaf


def _overwrote(value: Value) -> bool:
    return value.origin is not None and is_in_place(unwrapped(value, JOINS).origin or value.origin)
