"""Classes and other modules run only the statements that a lookup needs."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.events import Junction
from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.definitions import Function, LazyScope, Module, Scope
from flake8_mlbugs.core.values.kinds import Const, Dict, Value
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Context, Entry, Site
from flake8_mlbugs.source.bindings import decorated_by_own_functions, names_bound_by, names_read_by

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def own_member(vm: Interpreter, scope: Scope, name: str) -> Value | None:
    """What a module or class body itself binds to `name`."""
    statements = scope.pending.get(name)
    if statements and isinstance(scope, LazyScope) and name not in scope.started:
        scope.started.add(name)
        first = statements[0]
        if len(statements) == 1 and type(first) is ast.FunctionDef and not first.decorator_list:
            _define_plainly(vm, scope, first)
        else:
            run_at_import_time(vm, scope, statements)
            if len(statements) > 1 and (last := _bound_by_last(scope, name, statements)):
                scope.vars[name] = last
            _finish_member(vm, scope, name)
    return scope.vars.get(name)


def _finish_member(vm: Interpreter, scope: LazyScope, name: str) -> None:
    value = scope.vars.get(name)
    if type(value) is Dict and not value.vars and type(scope) is Module and scope.source.tree:
        # It may be a registry, which the module's own decorators fill.
        run_at_import_time(vm, scope, scope.source.memo(decorated_by_own_functions, scope.source.tree))
    elif value and value.op == Op("enum.auto"):
        scope.vars[name] = Const(name.lower())


def _define_plainly(vm: Interpreter, scope: LazyScope, node: ast.FunctionDef) -> None:
    """Most members are functions whose definition runs nothing."""
    at = Site(node, Context(scope.module.source, vm.import_time, (), {}), Junction())
    function = scope.vars[node.name] = Function(at, node, scope)
    if scope.module is vm.main:
        vm.definitions[node] = function


def _bound_by_last(scope: LazyScope, name: str, statements: Sequence[ast.stmt]) -> Value | None:
    return next(filter(None, (scope.history.get((name, each)) for each in reversed(statements))), None)


def run_at_import_time(vm: Interpreter, scope: LazyScope, statements: Sequence[ast.stmt]) -> None:
    """The statements stay out of the present path, its journal and its events."""
    if statements and len(vm.stack) > 2 * limits.DEPTH:
        vm.lose_sight(vm.new_call(vm.frame.statement or statements[0], ops.UNNAMED, []), scope, Reason.DEPTH)
        return
    saved = vm.scope, vm.frame, vm.context, vm.tail, vm.live, vm.fork_born, vm.notes, vm.calls
    interrupted = vm.budget.save()
    vm.stack.append(vm.frame)
    vm.scope, vm.frame, vm.tail, vm.fork_born = scope, Frame(), vm.new_start(), 0
    vm.context = Context(scope.module.source, Entry(), (), {})
    if scope.module is not vm.main:
        vm.notes, vm.calls = type(vm.notes)(list), type(vm.calls)(list)
        vm.set_aside.append((vm.notes, vm.calls))
    vm.budget.begin(drives=False)
    for statement in statements:
        if statement not in scope.started:
            scope.started.add(statement)
            _run_in_order(vm, scope, statement)
    vm.budget.resume(interrupted)
    vm.stack.pop()
    vm.scope, vm.frame, vm.context, vm.tail, vm.live, vm.fork_born, vm.notes, vm.calls = saved


def _run_in_order(vm: Interpreter, scope: LazyScope, statement: ast.stmt) -> None:
    """Run one statement so that a name that is bound several times reads as it did on that line."""
    source = scope.module.source
    bound = source.memo(names_bound_by, statement)
    final = {}
    for name in (*source.memo(names_read_by, statement), *bound):
        if len(binders := scope.pending.get(name, ())) > 1:
            earlier = [each for each in binders if each.lineno < statement.lineno]
            if any(each not in scope.started for each in earlier):
                run_at_import_time(vm, scope, earlier)
            final[name] = binders
            if value := _bound_by_last(scope, name, earlier):
                scope.vars[name] = value
    vm.live = True
    vm.run([statement])
    for name, binders in final.items():
        if name in bound and name in scope.vars:
            scope.history[name, statement] = scope.vars[name]
        if all(each in scope.started for each in binders) and (last := _bound_by_last(scope, name, binders)):
            scope.vars[name] = last
