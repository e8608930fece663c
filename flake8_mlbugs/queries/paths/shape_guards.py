"""Whether the program may keep the inferred shapes away from an operation."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.run.classes import is_reassigned
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    COMPARISONS,
    ancestors,
    nested_in,
    operands_through,
)
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Const,
    Tuple,
    Value,
    constant,
)
from flake8_mlbugs.core.values.sites import TRIED, Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.syntax.statements import enclosing

_MEASURES = frozenset({"shape", "size", "ndim", "dim", "ndimension", "numel"})
_TESTS = COMPARISONS | {ops.IN, ops.NOT_IN, ops.NOT, ops.AND, ops.OR, ops.GETITEM, ops.MOD}


def may_be_avoided(call: Call, *, by_raising: bool = True) -> bool:
    """Whether the program may keep these shapes away from the call; if `by_raising`, also by a check."""
    guards = (each for each in call.guards if _tests_a_shape(each))
    if TRIED in call.ambient or any(by_raising or not _only_raises(each) for each in guards):
        return True
    if _reads_a_placeholder(call):
        return True
    has_any_input = _is_any_of_a_list(call) or any(map(_runs_unordered_steps, call.loops))
    if has_any_input and not _measures_its_own_input(call):
        return True
    if _was_settled_in_a_loop(call):
        return True
    made = call.layer.origin if call.layer else None
    if made and _is_chosen_twice(made, call):
        return True
    # `if i == 0` tells the first of a stack of layers from the others, and a body is run only once.
    built_by_turns = made and any(_picks_iterations(made, loop) for loop in made.loops)
    return bool(built_by_turns) or any(
        _picks_iterations(call, loop) and _is_carried(call, loop) for loop in call.loops
    )


def is_under_a_shape_test(call: Call) -> bool:
    """Whether the running function itself tests a shape on its way to the call."""
    running = next(iter(call.invocations), None)
    guards = call.guards_within(running) if running else call.guards
    return any(_tests_a_shape(each) and not _only_raises(each) for each in guards)


def _only_raises(guard: Guard) -> bool:
    """Whether it is what `if x.shape != wanted: raise` leaves behind: other shapes go nowhere."""
    tested = guard.value.origin
    return tested is not None and any(
        isinstance(each, ast.If)
        and isinstance(each.body[-1], ast.Raise)
        and tested.node in ast.walk(each.test)
        for each in ast.walk(tested.scope_node or tested.node)
    )


def is_one_of_two_ways(call: Call) -> bool:
    """Whether an open test sends some runs to the call and others elsewhere, as one of the task does."""
    running = next(iter(call.invocations), None)
    return bool(call.guards_within(running) if running else call.guards) and any(
        isinstance(each, (ast.If, ast.IfExp)) and each.orelse for each in enclosing(call.module, call.node)
    )


def _measures_its_own_input(call: Call) -> bool:
    """A reshape by the sizes that its function reads off its argument does the same to any argument."""
    if call.op != ops.RESHAPE or not call.invocations:
        return False
    sizes = (
        each
        for given in (*call.args[1:], *call.rest)
        for each in nested_in(given)
        if not isinstance(each, Tuple)
    )
    factors = [each for size in sizes for each in operands_through(size, (ops.MUL,)) if each.op != ops.MUL]
    given = next((each for each in call.invocations[0].arguments.values() if each.shape), None)
    read = {each.extent for each in given.shape.axes} if given and given.shape else set()
    others = [each for each in factors if each not in read and constant(each) != -1]
    # Numbers may equal a size by chance.
    return not read.isdisjoint(factors) and (
        not others
        or (len(read.intersection(factors)) > 1 and not any(isinstance(each, Const) for each in others))
    )


def _runs_unordered_steps(loop: Loop) -> bool:
    """A loop over layers whose order is out of sight tries each of them on the first one's input."""
    items = loop.item.flattened() if isinstance(loop.item, Tuple) else (loop.item,)
    several = any(isinstance(each, Choice) and each.holds_objects for each in items)
    return several and any(old.shape for old, _ in loop.replaced)


def _is_any_of_a_list(call: Call) -> bool:
    """`layers[i](x)` is tried with every layer, though only one of them gets this `x`."""
    forward = call.ambient.get(FORWARD)
    while forward:
        callee = getattr(forward.at.node, "func", None)
        if forward.outer is None or forward.outer.at.node is not forward.at.node:
            if isinstance(callee, ast.Subscript) and not isinstance(
                callee.slice, (ast.Constant, ast.UnaryOp)
            ):
                return True
            if isinstance(callee, ast.Name) and not forward.module.names:
                return True
        forward = forward.outer
    return False


def _reads_a_placeholder(call: Call) -> bool:
    """Whether an argument comes from an attribute as `__init__` left it, which another method replaces."""
    entry = call.entry
    if entry.function is None or (cls := entry.function.owner) is None:
        return False
    early = (each for each in ancestors(Tuple(tuple(call.inputs))) if each.shape and each.born < entry.born)
    return any(is_reassigned(cls, name) for each in early for name in each.names)


def _was_settled_in_a_loop(call: Call) -> bool:
    """`self.skip = width == out` has a known answer for each block, though a loop's `width` is forgotten."""
    running = {loop.at.node for loop in call.loops}
    tested = (each.origin for guard in call.guards for each in _operands(guard))
    return any(
        made and made.op == ops.UNSTABLE and isinstance(made.node, ast.For) and made.node not in running
        for made in tested
    )


def _is_chosen_twice(made: Call, call: Call) -> bool:
    """Whether two tests of one value chose the layer and its use: they may never hold together."""
    chose = {guard.key for guard in made.guards}
    tested = {each for guard in made.guards for each in _operands(guard)}
    return any(guard.key not in chose and not tested.isdisjoint(_operands(guard)) for guard in call.guards)


def _operands(guard: Guard) -> Iterator[Value]:

    return operands_through(guard.value, _TESTS)


def _tests_a_shape(guard: Guard) -> bool:
    return any(map(_is_measure, _operands(guard)))


def _is_measure(value: Value) -> bool:
    if isinstance(value, Tuple):
        return any(hasattr(each, "axis") for each in value.items)
    made = value.origin
    if made and made.op == ops.UNSTABLE:
        # A setting that another method changes, along with the layers that go with it.
        return isinstance(made.node, ast.Attribute)
    if made and made.op != ops.ATTRIBUTE and made.args and made.name.startswith(("is_", "has_")):
        # An unseen predicate of a layer or tensor may be about its shape.
        return True
    if made and made.op == Op("builtins.type"):
        # Each class of array gets a branch of its own, often with its own layout.
        return True
    if made and made.op == ops.LEN:
        return made.first.shape is not None or made.first.op == ops.SHAPE
    return hasattr(value, "axis") or (made is not None and made.name in _MEASURES)


def _picks_iterations(at: Site, loop: Loop) -> bool:
    return any(guard.born > loop.born for guard in at.guards_within(loop))


def _is_carried(call: Call, loop: Loop) -> bool:
    """Whether an argument comes from a variable whose shape the loop changes."""
    rebound = {old for old, new in loop.replaced if old.shape and old.shape != new.shape}
    return bool(rebound) and any(each in rebound for each in ancestors(Tuple(tuple(call.inputs))))
