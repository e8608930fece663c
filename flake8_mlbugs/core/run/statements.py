"""Runs statements."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from flake8_mlbugs.core.flow.events import Junction
from flake8_mlbugs.core.flow.guards import opaque_guard, truth_of
from flake8_mlbugs.core.flow.notes import Discarded
from flake8_mlbugs.core.flow.state import Fork
from flake8_mlbugs.core.run import assignments, classes, functions, imports, loops, managers, names
from flake8_mlbugs.core.run.conditions import Test, decide, known_truth, tested_value
from flake8_mlbugs.core.run.library_calls import apply_models
from flake8_mlbugs.core.run.operators import compared
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import TRUE, Const, Data, Value, exact_items
from flake8_mlbugs.core.values.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_Arm = tuple[Callable[[], Test], Sequence[ast.stmt]]


def _nothing(vm: Interpreter, node: ast.stmt) -> None:
    pass


def _expression(vm: Interpreter, node: ast.Expr) -> None:
    expression = node.value
    if type(expression) is not ast.Constant:
        value = vm.evaluators[type(expression)](vm, expression)
        if not isinstance(value, Const):
            vm.emit(Discarded(vm.site(expression), value))


def _if(vm: Interpreter, node: ast.If) -> None:
    # An `elif` chain nests to the right; it is flattened so that its length costs no stack.
    arms: list[_Arm] = [(partial(decide, vm, node.test), node.body)]
    otherwise = node.orelse
    while len(otherwise) == 1 and type(inner := otherwise[0]) is ast.If:
        arms.append((partial(decide, vm, inner.test), inner.body))
        otherwise = inner.orelse
    _first_true(vm, arms, otherwise, node)


def _first_true(vm: Interpreter, arms: Iterable[_Arm], otherwise: Sequence[ast.stmt], node: ast.stmt) -> None:
    fork = None
    outcomes = []
    for evaluate, body in arms:
        test = evaluate()
        if test.truth:
            otherwise = body
            break
        if test.truth is None:
            fork = fork or Fork(vm)
            arm = Fork(vm)
            vm.assume(test.if_true)
            vm.run(body)
            if vm.live:
                outcomes.append(vm.outcome(fork))
            vm.rewind(arm)
            vm.close(arm)
            vm.assume(test.if_false)
    vm.run(otherwise)
    if fork and not outcomes:
        vm.close(fork)
    elif fork:
        if vm.live:
            outcomes.append(vm.outcome(fork))
        vm.merge(fork, outcomes, node)


def _match(vm: Interpreter, node: ast.Match) -> None:
    subject = vm.eval(node.subject)

    def test(case: ast.match_case) -> Test:
        value = _matches(vm, case.pattern, subject)
        if case.guard:
            value = Data(vm.new_call(case.guard, ops.AND, [value, vm.eval(case.guard)]))
        return Test(vm, value)

    _first_true(vm, [(partial(test, case), case.body) for case in node.cases], (), node)


def _matches(vm: Interpreter, pattern: ast.pattern, subject: Value) -> Value:
    """Whether the subject fits. The pattern's names are bound either way."""
    if isinstance(pattern, ast.MatchValue):
        return compared(vm, pattern, ops.EQ, subject, vm.eval(pattern.value))
    if isinstance(pattern, ast.MatchSingleton):
        return compared(vm, pattern, ops.IS, subject, Const(pattern.value))
    if isinstance(pattern, ast.MatchAs):
        if pattern.name:
            names.assign_name(vm, pattern.name, subject, pattern)
        return _matches(vm, pattern.pattern, subject) if pattern.pattern else TRUE
    if isinstance(pattern, ast.MatchOr):
        return _combined(vm, pattern, ops.OR, [_matches(vm, each, subject) for each in pattern.patterns])
    items = exact_items(subject)
    if isinstance(pattern, ast.MatchSequence) and items and len(items) == len(pattern.patterns):
        return _combined(vm, pattern, ops.AND, list(map(partial(_matches, vm), pattern.patterns, items)))
    for part in ast.walk(pattern):
        if name := getattr(part, "name", None) or getattr(part, "rest", None):
            names.assign_name(vm, name, Data(), part)
    return Data()


def _combined(vm: Interpreter, node: ast.pattern, op: Op, parts: list[Value]) -> Value:
    truths = set(map(truth_of, parts))
    if (op == ops.OR) in truths or None not in truths:
        return Const(any(truths) if op == ops.OR else all(truths))
    return Data(vm.new_call(node, op, parts))


def _try(vm: Interpreter, node: ast.Try) -> None:
    """Handlers are checked and their events join the flow, but values come from the path with no error."""
    frame = vm.frame
    if node.finalbody:
        frame.cleanups.append(partial(vm.run, node.finalbody))
    handled = []
    targets = frame.returns, frame.breaks, frame.continues
    frame.returns = frame.breaks = frame.continues = None
    for handler in node.handlers:
        fork = Fork(vm)
        vm.assume((opaque_guard(),))
        if handler.name:
            names.assign_name(vm, handler.name, Data(), handler)
        vm.run(handler.body)
        if vm.live:
            handled.append(vm.tail)
        else:
            vm.stop()
        vm.rewind(fork)
        vm.close(fork)
    frame.returns, frame.breaks, frame.continues = targets
    fork = Fork(vm)
    vm.run(node.body)
    if vm.live:
        vm.run(node.orelse)
    if handled:
        if vm.live:
            handled.append(vm.tail)
        else:
            vm.rewind(fork)
        vm.tail = Junction()
        for each in handled:
            vm.tail.follow(each)
    vm.close(fork)
    if node.finalbody:
        frame.cleanups.pop()
        if vm.live:
            vm.run(node.finalbody)


def _delete(vm: Interpreter, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Attribute):
            vm.set_attribute(vm.eval(target.value), target.attr, Data(), target)
        elif isinstance(target, ast.Subscript):
            owner, index = vm.eval(target.value), vm.eval(target.slice)
            apply_models(
                vm,
                vm.models.methods_for(owner.types, "__delitem__"),
                vm.new_call(target, ops.DELITEM, [owner, index]),
            )


def _raise(vm: Interpreter, node: ast.Raise) -> None:
    vm.stop()


def _assert(vm: Interpreter, node: ast.Assert) -> None:
    value = tested_value(vm, node.test)
    truth = known_truth(vm, value)
    if truth is None:
        if "assert" in vm.models.refiners:
            vm.derive(vm.new_call(node, ops.ASSERT, [value]))
    elif isinstance(node.test, ast.Constant) and not truth:
        vm.stop()


def _break(vm: Interpreter, node: ast.Break) -> None:
    functions.leave(vm, vm.frame.breaks)


def _continue(vm: Interpreter, node: ast.Continue) -> None:
    functions.leave(vm, vm.frame.continues)


STATEMENTS: dict[type[ast.stmt], Callable[[Interpreter, Any], None]] = {
    **dict.fromkeys(ast.stmt.__subclasses__(), _nothing),
    ast.Expr: _expression,
    ast.Assign: assignments.run_assign,
    ast.AnnAssign: assignments.run_annotated,
    ast.AugAssign: assignments.run_augmented,
    ast.If: _if,
    ast.Match: _match,
    ast.For: loops.run_for,
    ast.AsyncFor: loops.run_for,
    ast.While: loops.run_while,
    ast.Break: _break,
    ast.Continue: _continue,
    ast.Return: functions.run_return,
    ast.Delete: _delete,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.Try: _try,
    getattr(ast, "TryStar", ast.Try): _try,
    ast.With: managers.run_with,
    ast.AsyncWith: managers.run_with,
    ast.FunctionDef: functions.run_def,
    ast.AsyncFunctionDef: functions.run_def,
    ast.ClassDef: classes.run_class,
    ast.Import: imports.run_import,
    ast.ImportFrom: imports.run_import_from,
    ast.Global: names.declare_outer,
    ast.Nonlocal: names.declare_outer,
}
