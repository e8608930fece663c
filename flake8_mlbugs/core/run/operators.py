"""Operators: constants are folded, sequences joined, and the rest become neutral operations."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flake8_mlbugs.core.flow.joins import MAX_ITEMS, bounded
from flake8_mlbugs.core.flow.notes import Multiplied
from flake8_mlbugs.core.run.conditions import known_truth
from flake8_mlbugs.core.run.subscripts import lacks_key, update_entries
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, ORDERINGS
from flake8_mlbugs.core.values.kinds import (
    FALSE,
    STRING,
    TRUE,
    Const,
    Data,
    Dict,
    External,
    List,
    Some,
    Tuple,
    Value,
    contents_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.core.values.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

BINARY = {
    ast.Add: ops.ADD,
    ast.Sub: ops.SUB,
    ast.Mult: ops.MUL,
    ast.Div: ops.DIV,
    ast.FloorDiv: ops.FLOORDIV,
    ast.Mod: ops.MOD,
    ast.Pow: ops.POW,
    ast.MatMult: ops.MATMUL,
    ast.LShift: ops.LSHIFT,
    ast.RShift: ops.RSHIFT,
    ast.BitAnd: ops.BITAND,
    ast.BitOr: ops.BITOR,
    ast.BitXor: ops.BITXOR,
}
_COMPARISONS = {
    ast.Eq: ops.EQ,
    ast.NotEq: ops.NE,
    ast.Lt: ops.LT,
    ast.LtE: ops.LE,
    ast.Gt: ops.GT,
    ast.GtE: ops.GE,
    ast.Is: ops.IS,
    ast.IsNot: ops.IS_NOT,
    ast.In: ops.IN,
    ast.NotIn: ops.NOT_IN,
}
ARITHMETIC = frozenset(BINARY.values())
_FOLDS: dict[Op, Callable[[Any, Any], object]] = {
    **{name: getattr(operator, name) for name in (ops.ADD, ops.SUB, ops.MUL, ops.FLOORDIV, ops.MOD, ops.POW)},
    **{name: getattr(operator, name) for name in COMPARISONS},
    ops.DIV: operator.truediv,
    ops.IN: lambda part, whole: part in whole,
    ops.NOT_IN: lambda part, whole: part not in whole,
}
_SEQUENCES = (Tuple, List)
_MAX_TEXT = 400
_MAX_NUMBER = 2**63
_MAX_EXPONENT = 64


def folded(value: object) -> Value:
    """A constant, unless it is so large that folding on could exhaust memory."""
    if isinstance(value, (str, bytes)) and len(value) > _MAX_TEXT:
        return Data(None, STRING)
    return Data() if isinstance(value, int) and abs(value) > _MAX_NUMBER else Const(value)


def filled(template: str, gap: str, part: Const) -> Value:
    """A name built from one text, as in `"train_%s" % phase`."""
    if isinstance(part.value, str) and template.count(gap) == template.count(gap[0]) == 1:
        return folded(template.replace(gap, part.value))
    return Data(None, STRING)


def _fold(op: Op, left: Any, right: Any) -> Value:
    texts = isinstance(left, (str, bytes)) or isinstance(right, (str, bytes))
    try:
        if (
            op in _FOLDS
            and not (texts and op in (ops.MUL, ops.MOD))
            and not (op == ops.POW and abs(right) > _MAX_EXPONENT)
        ):
            return folded(_FOLDS[op](left, right))
    except (ArithmeticError, TypeError, ValueError):
        pass
    return Data(None, STRING if texts else ())


def binary(vm: Interpreter, node: ast.BinOp) -> Value:
    # A long sum nests to the left, so that side is walked without recursion.
    spine = [node]
    while isinstance(spine[-1].left, ast.BinOp):
        spine.append(spine[-1].left)
    value = vm.eval(spine[-1].left)
    for each in reversed(spine):
        right = vm.eval(each.right)
        value = combine(vm, vm.new_call(each, BINARY[type(each.op)], [value, right]))
    return value


def combine(vm: Interpreter, call: Call) -> Value:
    left, right = call.args
    if isinstance(left, Const):
        if isinstance(right, Const):
            if call.op == ops.MOD and isinstance(left.value, str):
                return filled(left.value, "%s", right)
            return _fold(call.op, left.value, right.value)
        if isinstance(left.value, str):
            call.op = ops.FORMAT
            return vm.derive(call, STRING)
    if (type(left) in _SEQUENCES or type(right) in _SEQUENCES) and (joined := _sequences(vm, call)):
        return joined
    if call.op == ops.BITOR and (type(left) is Dict or type(right) is Dict):
        merged = Dict(call)
        for each in (left, right):
            update_entries(vm, merged, each, call.node)
        return merged
    return vm.derive(call)


def _sequences(vm: Interpreter, call: Call) -> Value | None:
    left, right = call.args
    typed = [each for each in call.args if isinstance(each, Data) and each.types and not sequence_of(each)]
    if any(call.op != ops.MUL or each.types != ("builtins.int",) for each in typed):
        return None
    sequence, other = (left, right) if isinstance(left, (Tuple, List)) else (right, left)
    if call.op == ops.ADD:
        items = (*vm.items(left, call), *vm.items(right, call))
    elif call.op == ops.MUL:
        items = vm.items(sequence, call)
        count = other.value if isinstance(other, Const) else None
        is_few = isinstance(count, int) and 0 <= count <= MAX_ITEMS
        items = items * count if isinstance(count, int) and is_few else (Some(items, origin=call),)
    else:
        return None
    kept = bounded(Tuple(items))
    result = List(call, kept.items) if isinstance(sequence, List) else kept
    if call.op == ops.MUL and (made := [each for each in contents_of(sequence) if each.origin]):
        vm.emit(Multiplied(call, tuple(made), other, result))
    return result


def unary(vm: Interpreter, node: ast.UnaryOp) -> Value:
    value = vm.eval(node.operand)
    if isinstance(node.op, ast.Not):
        truth = known_truth(vm, value)
        return (
            vm.derive(vm.new_call(node, ops.NOT, [value]), ()) if truth is None else FALSE if truth else TRUE
        )
    if isinstance(node.op, ast.UAdd):
        return value
    if isinstance(node.op, ast.USub) and isinstance(value, Const) and isinstance(value.value, (int, float)):
        return Const(-value.value, node)
    return vm.derive(vm.new_call(node, ops.NEG if isinstance(node.op, ast.USub) else ops.INVERT, [value]))


def boolean(vm: Interpreter, node: ast.BoolOp) -> Value:
    decisive = isinstance(node.op, ast.Or)
    undecided: list[Value] = []
    for operand in node.values:
        value = vm.eval(operand)
        truth = known_truth(vm, value)
        if truth is decisive and not undecided:
            return value
        if truth is None or truth is decisive:
            undecided.append(value)
        if truth is decisive:
            break
    if not undecided:
        return value
    if len(undecided) == 1:
        return undecided[0]
    if decisive and not isinstance(undecided[-1], (Data, Const)):
        # `criterion or nn.BCELoss()` picks an object.
        return vm.either(undecided, vm.site(node))
    if isinstance(value, Const) and isinstance(value.value, bool) and value.value is decisive:
        return value
    return vm.derive(vm.new_call(node, ops.OR if decisive else ops.AND, undecided), ())


def compare(vm: Interpreter, node: ast.Compare) -> Value:
    left = vm.eval(node.left)
    results = []
    for kind, operand in zip(node.ops, node.comparators, strict=True):
        right = vm.eval(operand)
        if isinstance(right, Const):
            left = _as_initialised(vm, left, node)
        results.append(compared(vm, node, _COMPARISONS[type(kind)], left, right))
        left = right
    return results[0] if len(results) == 1 else vm.derive(vm.new_call(node, ops.AND, results), ())


def _as_initialised(vm: Interpreter, value: Value, node: ast.AST) -> Value:
    """An attribute that other methods change still has its first value in the constructor that set it."""
    made = value.origin
    if made and made.op == ops.UNSTABLE and isinstance(made.node, ast.Attribute):
        here = vm.site(node)
        if made.invocations and made.invocations == here.invocations and not here.loops[len(made.loops) :]:
            return made.first if made.invocations[0].function.name == "__init__" else value
    return value


def compared(vm: Interpreter, node: ast.AST, op: Op, left: Value, right: Value) -> Value:
    if type(right) is External and op in (ops.EQ, ops.IS) and (asked := left.origin):
        if asked.name == "builtins.type" and isinstance(asked.first, Data):
            # Tensors and arrays are hardly ever of a subclass.
            test = vm.new_call(node, ops.UNNAMED, [asked.first, right])
            return vm.call(vm.models.external("builtins.isinstance"), test)
    if left is right and type(right) is External and op in (ops.EQ, ops.IS, ops.NE, ops.IS_NOT):
        if vm.models.has_callee(right.name):  # a class or a function; `nan` differs from itself
            return TRUE if op in (ops.EQ, ops.IS) else FALSE
    if op in (ops.IS, ops.IS_NOT):
        if (
            isinstance(right, Const)
            and len(same := {_is_constant(each, right) for each in left.options()}) == 1
        ):
            if None not in same:
                return TRUE if (op == ops.IS) in same else FALSE
        return Data(vm.new_call(node, op, [left, right]))
    if type(right) is Tuple and not right.items and op in (ops.IN, ops.NOT_IN):
        return FALSE if op == ops.IN else TRUE
    if isinstance(left, Const):
        if isinstance(right, Const):
            return _fold(op, left.value, right.value)
        if op in (ops.IN, ops.NOT_IN) and lacks_key(right, left):
            return FALSE if op == ops.IN else TRUE
        literal = isinstance(right, Tuple) or (right.origin is not None and not right.names)
        items = exact_items(right) if literal and op in (ops.IN, ops.NOT_IN) else None
        if items and all(isinstance(each, Const) for each in items):
            return _fold(op, left.value, [each.value for each in items if isinstance(each, Const)])
    call = vm.new_call(node, op, [left, right])
    if op in ORDERINGS:
        for side in (left, right):
            vm.ranked.add(side)
            if side.origin and side.op in (ops.ADD, ops.SUB, ops.MUL):  # `best - margin`
                vm.ranked.update(side.origin.args)
    return Data(call) if op in (ops.IN, ops.NOT_IN) else vm.derive(call)


def _is_constant(value: Value, wanted: Const) -> bool | None:
    if isinstance(value, Const):
        return type(value.value) is type(wanted.value) and value.value == wanted.value
    if isinstance(value, Data):
        # What a library computed is not None; an annotated argument still may be.
        return False if wanted.value is None and value.types and value.op not in (None, ops.EITHER) else None
    return None if isinstance(value, External) else False
