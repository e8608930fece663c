"""Entry points: the module body, then every function and class that it did not reach."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from flake8_mlbugs.core.flow.events import Junction
from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.flow.state import Fork
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run import classes, described, functions, outlook
from flake8_mlbugs.core.run.imports import Imported
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.run.lazy import own_member
from flake8_mlbugs.core.run.library_calls import apply_models
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import ANY, Argument, Attribute, External, Object, Value
from flake8_mlbugs.core.values.sites import Context, Entry
from flake8_mlbugs.index.digests import digest_of

_Definition = TypeVar("_Definition", bound=Function | Class)


def run_file(vm: Interpreter, tree: ast.Module, skipped: Collection[ast.AST] = ()) -> None:
    vm.budget.begin(drives=True)
    for statement in tree.body:
        if statement not in skipped:
            vm.run([statement])
        # Notebooks go on after an exception, and definitions after an exit are still worth checking.
        vm.live = True
    entries = _Entries(vm)
    done = set(skipped)
    while waiting := [each for node, each in vm.definitions.items() if node not in done]:
        done.update(each.node for each in waiting)
        for definition in _callers_first(vm, [each for each in waiting if _is_own_entry(vm, each)]):
            if isinstance(definition, Class):
                entries.run_class(definition)
            elif definition.node not in vm.reached and outlook.meets_a_library(vm, definition):
                entries.run_function(definition, None)
    for function, run in vm.postponed:  # the list may grow meanwhile
        entries.run_postponed(function, run)


def _is_own_entry(vm: Interpreter, definition: Function | Class) -> bool:
    return isinstance(definition, Class) or (definition.owner is None and definition.node not in vm.reached)


def _callers_first(vm: Interpreter, definitions: list[_Definition]) -> list[_Definition]:
    """So that helpers get real arguments. Among equals, the later goes first."""
    if len(definitions) < 2:
        return definitions
    by_name = {each.names[0]: each for each in definitions}
    callees: dict[_Definition, list[_Definition]] = {}
    for each in definitions:
        parts = [*each.node.bases, *each.node.body] if isinstance(each, Class) else [each.node]
        digests = [digest_of(vm.main.source, part) for part in parts]
        is_method = isinstance(each, Function) and each.owner is not None
        names = {name for digest in digests for name in (digest.attributes if is_method else digest.names)}
        callees[each] = [
            by_name[name] for name in sorted(names & by_name.keys()) if by_name[name] is not each
        ]
    waiting_callers = Counter(callee for found in callees.values() for callee in found)
    order = [each for each in reversed(definitions) if not waiting_callers[each]]
    for each in order:
        for callee in callees[each]:
            waiting_callers[callee] -= 1
            if not waiting_callers[callee]:
                order.append(callee)
    return order + [each for each in reversed(definitions) if waiting_callers[each]]


class _Entries:
    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm
        self._source = vm.main.source

    def _isolated(self, definition: Function | Class, run: Callable[[], object]) -> Fork:
        """Run an entry on a path of its own. The caller rewinds the fork."""
        vm = self._vm
        vm.budget.begin(partial(outlook.drives, vm, definition))
        function = definition if isinstance(definition, Function) else None
        entry = Entry(function)
        vm.notes[Entry].append(entry)
        vm.scope, vm.frame, vm.tail, vm.live = vm.main, Frame(), Junction(), True
        vm.context = Context(self._source, entry, (), {})
        entry.caller = Unseen(
            vm.new_call(definition.node, ops.CALL, []), definition, Reason.CALLER, vm.holdings
        )
        entry.caller.reaches_all = True
        fork = Fork(vm)
        run()
        entry.finish()
        return fork

    def run_function(self, function: Function, receiver: Value | None) -> None:
        vm = self._vm
        for callee in dict.fromkeys((function.decorated, function)):
            if function.node not in vm.reached:
                fork = self._isolated(function, partial(self._call, callee, function, receiver))
                learnt = self._set_only_here(receiver, fork) if isinstance(receiver, Object) else {}
                vm.rewind(fork)
                vm.close(fork)
                if isinstance(receiver, Object):
                    receiver.vars.update(learnt.items())

    def run_postponed(self, function: Function, run: Callable[[], object]) -> None:
        fork = self._isolated(function, run)
        self._vm.rewind(fork)
        self._vm.close(fork)

    def _set_only_here(self, instance: Object, fork: Fork) -> dict[str, Value]:
        """Attributes that only this method sets, as `setup` or `build` do: later methods may rely on them."""
        assert instance.cls
        fresh: dict[str, bool] = {}
        for holder, key, old in self._vm.journal[fork.mark :]:
            if holder is instance and isinstance(key, str):
                fresh.setdefault(key, _is_unset(old) and classes.writers_of(instance.cls, key) == 1)
        return {key: instance.vars[key] for key in fresh if fresh[key] and _is_made(instance.vars[key])}

    def _call(self, callee: Value, function: Function, receiver: Value | None) -> None:
        vm = self._vm
        call = self._unknown_arguments(function, [receiver] if receiver else [])
        if vm.models.descriptions and (caller := described.caller_of(vm, function)):
            call.entry.caller = None
            caller(vm, call, partial(self._run, callee, function, receiver, call))
            return
        if isinstance(receiver, Object) and (models := vm.models.methods_for(receiver.types, "<entry>")):
            # A framework calls this method, in a state of its own making.
            call.name = function.name
            if apply_models(vm, models, call):
                return
        self._run(callee, function, receiver, call)

    def _run(self, callee: Value, function: Function, receiver: Value | None, call: Call) -> None:
        vm = self._vm
        call.context, call.previous = vm.context, vm.tail
        if callee is function:
            functions.enter(vm, function, call, Frame(function, receiver))
        else:
            vm.call(callee, call)

    def _unknown_arguments(self, function: Function, given: list[Value]) -> Call:
        vm, spec = self._vm, function.node.args
        positional = function.positional_parameters
        defaults = function.default_nodes
        parameters = [*zip([*positional, *spec.kwonlyargs], defaults, strict=True)][len(given) :]
        vm.scope = function.closure
        values = [self._unknown_argument(function, parameter, default) for parameter, default in parameters]
        vm.scope = vm.main
        count = max(0, len(positional) - len(given))
        keywords = {
            each.arg: value for (each, _), value in zip(parameters[count:], values[count:], strict=True)
        }
        call = vm.new_call(function.node, ops.UNNAMED, [*given, *values[:count]], keywords)
        call.open_keywords = spec.kwarg is not None
        if spec.vararg:
            call.rest = vm.items(Argument(), call)
        return call

    def _unknown_argument(self, function: Function, parameter: ast.arg, default: ast.expr | None) -> Value:
        """Unknown, except that an object built as the default, such as a loss, is taken at its word."""
        if isinstance(default, ast.Call):
            built = functions.default_of(self._vm, function, parameter, default)
            if isinstance(built, Object):
                return built
        value = Argument()
        value.names = (parameter.arg,)
        if parameter.annotation:
            value.types = self._annotated_types(parameter.annotation)
            for read in self._vm.models.annotation_readers:
                read(self._vm, parameter.annotation, value)
        return value

    def _annotated_types(self, node: ast.expr) -> tuple[str, ...]:
        if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == "Optional":
            node = node.slice
        elif isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant):
            node = node.left
        if not isinstance(node, (ast.Name, ast.Attribute)):
            return ()
        if isinstance(node, ast.Name) and isinstance(self._vm.main.vars.get(node.id), Imported):
            # Reading another file for an annotation alone costs more than it tells.
            return ()
        meant = self._vm.eval(node)
        if isinstance(meant, Class):
            return (*(name for name in meant.instance_types if name != ANY), ANY)
        if isinstance(meant, External) and meant.name in self._vm.models.classes:
            return self._vm.models.types_of(meant.name)
        return ()

    def run_class(self, cls: Class) -> None:
        vm = self._vm
        for name in cls.pending:
            own_member(vm, cls, name)
        methods = [vm.definitions.get(node) for node in cls.node.body]
        waiting = [each for each in methods if isinstance(each, Function) and each.node not in vm.reached]
        if not waiting or not outlook.meets_a_library(vm, cls):
            return
        instance = cls.first_instance or self._symbolic_instance(cls)
        earlier = len(vm.notes[Entry])
        self._run_methods(cls, instance, waiting)
        with_unknowns = vm.notes[Entry][earlier:]
        for makers_of in vm.models.instance_makers if instance.symbolic else ():
            for make in makers_of(vm, cls, instance):
                if isinstance(other := self._made_by(cls, make), Object):
                    vm.reached.difference_update(each.node for each in waiting if each.name != "__init__")
                    self._run_methods(cls, other, waiting)
                    for entry in with_unknowns:
                        entry.is_superseded = True

    def _made_by(self, cls: Class, make: Callable[[], Value]) -> Value:
        results: list[Value] = []
        fork = self._isolated(cls, lambda: results.append(make()))
        self._vm.rewind(fork)
        self._vm.close(fork)
        return results[0]

    def _run_methods(self, cls: Class, instance: Object, waiting: list[Function]) -> None:
        vm = self._vm
        for method in sorted(_callers_first(vm, waiting), key=partial(_method_order, vm, instance)):
            self.run_function(method, {"static": None, "class": cls}.get(method.kind, instance))

    def _symbolic_instance(self, cls: Class) -> Object:
        vm = self._vm
        initialiser = classes.find_member(vm, cls.lineage, "__init__")
        made: list[Object] = []

        def build() -> None:
            if isinstance(initialiser, Function) and initialiser.closure.module is vm.main:
                call = self._unknown_arguments(initialiser, [Argument()])
                call = call.with_args(call.args[1:])
                call.node = cls.node
            else:
                call = vm.new_call(cls.node, ops.UNNAMED, [])
                call.open_keywords = True
            made.append(classes.instantiate(vm, cls, call, symbolic=True))

        fork = self._isolated(cls, build)
        vm.rewind(fork)
        vm.close(fork)
        return made[0]


def _method_order(vm: Interpreter, instance: Object, method: Function) -> int:
    """Those that make the object's missing parts, as `setup` does; then hooks that train; then the rest."""
    if any(_is_unset(instance.vars.get(name)) for name in digest_of(vm.main.source, method.node).writes):
        if method.name not in vm.models.driving_hooks and not outlook.drives(vm, method):
            return 0
    return 1 if method.name in vm.models.driving_hooks else 2


def _is_unset(held: Value | None) -> bool:
    return held is None or isinstance(held, Attribute) or held.op == ops.UNSTABLE


def _is_made(held: Value) -> bool:
    """An object or a tensor, as opposed to a counter or a flag."""
    return isinstance(held, Object) or (bool(held.types) and not held.types[0].startswith("builtins."))
