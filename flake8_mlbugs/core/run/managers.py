"""`with` statements: library managers, the project's classes, and `contextmanager` functions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run import functions
from flake8_mlbugs.core.run.assignments import assign
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import NONE, Value
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import UNSEEN_AROUND, Context, Invocation

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Cleanup = Callable[[], object]


def run_with(vm: Interpreter, node: ast.With | ast.AsyncWith) -> None:
    """An `__enter__` model may change ambient settings; they are put back when the block is left."""
    cleanups = vm.frame.cleanups
    depth = len(cleanups)
    for item in node.items:
        value = enter_manager(vm, vm.eval(item.context_expr), item.context_expr, cleanups)
        if item.optional_vars:
            assign(vm, item.optional_vars, value)
    vm.run(node.body)
    while len(cleanups) > depth:
        cleanup = cleanups.pop()
        if vm.live:
            cleanup()


def enter_manager(vm: Interpreter, manager: Value, node: ast.expr, cleanups: list[Cleanup]) -> Value:
    """What `as` binds. Running the added `cleanups`, last first, leaves the manager."""
    saved = vm.context.ambient
    value, leave = _enter(vm, manager, node)
    if type(vm.tail) is Unseen and vm.tail.at.node is node and vm.tail.reason is Reason.MANAGER:
        vm.set_ambient({**vm.context.ambient, UNSEEN_AROUND: (*vm.tail.at.unseen_around, vm.tail)})
    entered = vm.context.ambient
    changed = [key for key in {*saved, *entered} if saved.get(key, saved) is not entered.get(key, saved)]
    cleanups += [partial(vm.restore_ambient, saved, changed), leave]
    return value


def _enter(vm: Interpreter, manager: Value, node: ast.expr) -> tuple[Value, Cleanup]:
    if isinstance(manager, functions.Suspended):
        return _enter_generator(vm, manager, node)
    value = vm.call_method(manager, "__enter__", vm.new_call(node, ops.UNNAMED, []))
    return (
        manager if value.op == Op(".__enter__") else value,
        lambda: vm.call_method(manager, "__exit__", vm.new_call(node, ops.UNNAMED, [NONE, NONE, NONE])),
    )


def _enter_generator(vm: Interpreter, manager: functions.Suspended, node: ast.expr) -> tuple[Value, Cleanup]:
    function = manager.function
    frame = Frame(function, manager.call.first)
    frame.pauses_at_yield = True
    value, scope = functions.enter(vm, function, manager.call, frame)

    def resume() -> None:
        if not scope or not frame.paused_at or not isinstance(function.node.body, list):
            return
        saved = vm.scope, vm.frame
        here = vm.context
        region = Invocation(here.region, vm.site(node), function)
        vm.stack.append(vm.frame)
        vm.scope, vm.frame = scope, Frame(function, frame.receiver)
        vm.context = Context(scope.module.source, region, here.guards, here.ambient)
        vm.run(_statements_after(function.node.body, frame.paused_at))
        region.finish()
        vm.stack.pop()
        (vm.scope, vm.frame), vm.live = saved, True
        vm.context = Context(here.module, here.region, here.guards, vm.context.ambient)

    return value, resume


def _statements_after(block: Sequence[ast.stmt], pause: ast.AST) -> list[ast.stmt]:
    """What runs once the generator goes on from `pause`."""
    line = getattr(pause, "lineno", 0)
    for place, node in enumerate(block):
        if node.lineno <= line <= (node.end_lineno or 0):
            inner = [
                each
                for field in ("body", "orelse")
                for each in _statements_after(getattr(node, field, ()), pause)
            ]
            return [*inner, *getattr(node, "finalbody", ()), *block[place + 1 :]]
    return []
