"""Evaluates expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from flake8_mlbugs.core.flow.joins import MAX_ITEMS, bounded
from flake8_mlbugs.core.run import calls, functions, generators, names, operators
from flake8_mlbugs.core.run.assignments import assign
from flake8_mlbugs.core.run.attributes import get_attribute
from flake8_mlbugs.core.run.conditions import decide
from flake8_mlbugs.core.run.subscripts import SLICE, set_entry, update_entries
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Scope
from flake8_mlbugs.core.values.kinds import (
    NONE,
    STRING,
    Const,
    Data,
    Dict,
    List,
    Some,
    Tuple,
    Value,
    forgetting,
)
from flake8_mlbugs.source.syntax import nodes_in

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_COLLECTIONS = {
    ast.ListComp: "builtins.list",
    ast.SetComp: "builtins.set",
    ast.GeneratorExp: "types.GeneratorType",
}


def _unknown(vm: Interpreter, node: ast.expr) -> Value:
    return Data()


def _constant(vm: Interpreter, node: ast.Constant) -> Value:
    return Const(node.value, node)


def _attribute(vm: Interpreter, node: ast.Attribute) -> Value:
    return get_attribute(vm, vm.evaluators[type(node.value)](vm, node.value), node.attr, node)


def _subscript(vm: Interpreter, node: ast.Subscript) -> Value:
    return vm.item(vm.eval(node.value), vm.eval(node.slice), node)


def _slice(vm: Interpreter, node: ast.Slice) -> Value:
    bounds = [vm.eval(part) if part else NONE for part in (node.lower, node.upper, node.step)]
    return Data(vm.new_call(node, ops.SLICE, bounds), SLICE)


def _displayed(vm: Interpreter, nodes: Sequence[ast.expr]) -> tuple[Value, ...]:
    items: list[Value] = []
    for node in nodes[:MAX_ITEMS]:
        if isinstance(node, ast.Starred):
            items += vm.items(vm.eval(node.value), vm.site(node))
        else:
            items.append(vm.eval(node))
    if len(nodes) > MAX_ITEMS:
        items.append(Some((_past_the_bound(vm, nodes[MAX_ITEMS:]),)))
    return bounded(Tuple(tuple(items))).items if len(items) > MAX_ITEMS else tuple(items)


def _past_the_bound(vm: Interpreter, nodes: Sequence[ast.expr]) -> Data:
    """Literal data is skipped. Anything else may be a call, or hand an object on."""
    live = (node for node in nodes if ast.Name in map(type, nodes_in([node])))
    return forgetting(tuple(vm.eval(node.value if type(node) is ast.Starred else node) for node in live))


def _tuple(vm: Interpreter, node: ast.Tuple) -> Value:
    return Tuple(_displayed(vm, node.elts))


def _list(vm: Interpreter, node: ast.List | ast.Set) -> Value:
    items = _displayed(vm, node.elts)
    kind = "builtins.list" if type(node) is ast.List else "builtins.set"
    vm.lists.append(result := List(vm.new_call(node, ops.LIST, []), items, kind))
    return result


def _dict(vm: Interpreter, node: ast.Dict) -> Value:
    result = Dict(vm.new_call(node, ops.DICT, []))
    for key, value in zip(node.keys[:MAX_ITEMS], node.values, strict=False):
        if key is None:
            update_entries(vm, result, vm.eval(value), node)
        else:
            set_entry(vm, result, vm.eval(key), vm.eval(value), node)
    if len(node.keys) > MAX_ITEMS:
        set_entry(vm, result, Data(), _past_the_bound(vm, node.values[MAX_ITEMS:]), node)
    return result


def _comprehension(vm: Interpreter, node: Comprehension) -> Value:
    made = vm.new_call(node, ops.COMPREHENSION, [])
    result = Dict(made) if isinstance(node, ast.DictComp) else List(made, (), _COLLECTIONS[type(node)])
    vm.lists.append(result)

    def produce() -> None:
        if isinstance(node, ast.DictComp):
            set_entry(vm, result, vm.eval(node.key), vm.eval(node.value), node)
        else:
            vm.append(result, [vm.eval(node.elt)])

    outer = vm.scope
    vm.scope = Scope(outer, outer.module)
    _run_clauses(vm, node, made, produce, 0)
    vm.scope = outer
    return result


def _run_clauses(
    vm: Interpreter, node: Comprehension, made: Call, produce: Callable[[], None], number: int
) -> None:
    if number == len(node.generators):
        produce()
        return
    clause = node.generators[number]

    def body(item: Value) -> None:
        assign(vm, clause.target, item)
        _filtered(vm, clause.ifs, partial(_run_clauses, vm, node, made, produce, number + 1))

    iterable = vm.eval(clause.iter)
    made.args.append(iterable)
    vm.for_each(iterable, node, body)


def _filtered(vm: Interpreter, tests: Sequence[ast.expr], then: Callable[[], None]) -> None:
    if not tests:
        then()
        return
    test = decide(vm, tests[0])
    rest = partial(_filtered, vm, tests[1:], then)
    if test.truth is None:
        vm.branch([(test.if_true, rest), (test.if_false, lambda: None)], tests[0])
    elif test.truth:
        rest()


def _conditional(vm: Interpreter, node: ast.IfExp) -> Value:
    test = decide(vm, node.test)
    if test.truth is not None:
        return vm.eval(node.body if test.truth else node.orelse)
    arms = (test.if_true, partial(vm.eval, node.body)), (test.if_false, partial(vm.eval, node.orelse))
    return vm.branch(arms, node)


def _named(vm: Interpreter, node: ast.NamedExpr) -> Value:
    value = vm.eval(node.value)
    assign(vm, node.target, value)
    return value


def _formatted(vm: Interpreter, node: ast.JoinedStr) -> Value:
    parts = [vm.eval(part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values]
    plain = all(
        getattr(each, "format_spec", None) is None and getattr(each, "conversion", -1) < 0
        for each in node.values
    )
    texts = [part.value for part in parts if isinstance(part, Const) and isinstance(part.value, (str, int))]
    if plain and len(texts) == len(parts):
        return operators.folded("".join(map(str, texts)))
    return vm.derive(vm.new_call(node, ops.FORMAT, parts), STRING)


def _inner(vm: Interpreter, node: ast.Await | ast.Starred) -> Value:
    return vm.eval(node.value)


EXPRESSIONS: dict[type[ast.expr], Callable[[Interpreter, Any], Value]] = {
    **dict.fromkeys(ast.expr.__subclasses__(), _unknown),
    ast.Name: names.load,
    ast.Constant: _constant,
    ast.Attribute: _attribute,
    ast.Call: calls.evaluate_call,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Tuple: _tuple,
    ast.List: _list,
    ast.Set: _list,
    ast.Dict: _dict,
    ast.ListComp: _comprehension,
    ast.SetComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.DictComp: _comprehension,
    ast.BinOp: operators.binary,
    ast.UnaryOp: operators.unary,
    ast.BoolOp: operators.boolean,
    ast.Compare: operators.compare,
    ast.IfExp: _conditional,
    ast.NamedExpr: _named,
    ast.JoinedStr: _formatted,
    ast.Lambda: functions.define,
    ast.Await: _inner,
    ast.Starred: _inner,
    ast.Yield: generators.run_yield,
    ast.YieldFrom: generators.run_yield,
}
