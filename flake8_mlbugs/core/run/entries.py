"""Entry points: the module body, then every function and class that it did not reach."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.flow.state import Fork
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run import arguments, callers, classes, described, functions, outlook
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.run.lazy import own_member
from flake8_mlbugs.core.run.library_calls import apply_models
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Object, Value, constant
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
    for function, network in callers.never_given_targets(vm):
        vm.reached.discard(function.node)
        entries.run_function(function, network)
    for function, run in vm.postponed:  # the list may grow meanwhile
        entries.run_postponed(function, run)


def give_up(vm: Interpreter, cls: Class, left_out: Value, limit: Reason) -> Value:
    """Record that a class is not run in one more way. It needs an entry of its own to be recorded in."""
    return vm.escape(left_out, vm.new_call(cls.node, ops.UNNAMED, []), limit)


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
        self._annotated: dict[ast.arg, Object] = {}

    def _isolated(
        self, definition: Function | Class, run: Callable[[], object], *, on_behalf_of: ast.AST | None = None
    ) -> Fork:
        """Run an entry on a path of its own. The caller rewinds the fork."""
        vm = self._vm
        vm.budget.begin(bool(on_behalf_of) or partial(outlook.drives, vm, definition))
        function = definition if isinstance(definition, Function) else None
        entry = Entry(function)
        vm.notes[Entry].append(entry)
        vm.scope, vm.frame, vm.tail, vm.live = vm.main, Frame(), vm.new_start(), True
        vm.context = Context(vm.main.source if on_behalf_of else definition.at.module, entry, (), {})
        called = vm.new_call(on_behalf_of or definition.node, ops.CALL, [])
        entry.caller = Unseen(called, definition, Reason.CALLER, vm.holdings)
        entry.caller.reaches_all = True
        fork = Fork(vm)
        run()
        entry.finish()
        return fork

    def run_function(self, function: Function, receiver: Value | None) -> None:
        for callee in dict.fromkeys((function.decorated, function)):
            if function.node not in self._vm.reached:
                self._build_annotated(function, function)
                self._run_keeping_parts(function, receiver, partial(self._call, callee, function, receiver))

    def _run_keeping_parts(
        self,
        function: Function,
        receiver: Value | None,
        run: Callable[[], object],
        on_behalf_of: ast.AST | None = None,
    ) -> None:
        fork = self._isolated(function, run, on_behalf_of=on_behalf_of)
        learnt = self._set_only_here(receiver, fork) if isinstance(receiver, Object) else {}
        self._vm.rewind(fork)
        self._vm.close(fork)
        if isinstance(receiver, Object):
            receiver.vars.update(learnt.items())

    def run_postponed(self, function: Function, run: Callable[[], object]) -> None:
        self._run_keeping_parts(function, None, run)

    def _build_annotated(self, function: Function, user: Function | Class) -> None:
        """The networks and trainers that annotations name. They exist before the entry, as arguments do."""
        for parameter, cls in arguments.annotated_classes(self._vm, function, user):
            self._annotated[parameter] = self._symbolic_instance(cls, as_argument=True)

    def _set_only_here(self, instance: Object, fork: Fork) -> dict[str, Value]:
        """Attributes that only this method sets, as `setup` or `build` do: later methods may rely on them."""
        assert instance.cls
        fresh: dict[str, bool] = {}
        for holder, key, old in self._vm.journal[fork.mark :]:
            if holder is instance and isinstance(key, str):
                fresh.setdefault(key, _is_unset(old) and classes.writers_of(instance.cls, key) == 1)
        return {key: instance.vars[key] for key in fresh if fresh[key] and _is_made(instance.vars[key])}

    def _call(
        self, callee: Value, function: Function, receiver: Value | None, at: ast.AST | None = None
    ) -> None:
        vm = self._vm
        call = arguments.unknown_call(vm, function, [receiver] if receiver else [], self._annotated)
        call.node = at or call.node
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

    def run_class(self, cls: Class) -> None:
        vm = self._vm
        for name in cls.pending:
            own_member(vm, cls, name)
        methods = [vm.definitions.get(node) for node in cls.node.body]
        waiting = [each for each in methods if isinstance(each, Function) and each.node not in vm.reached]
        if not waiting or not outlook.meets_a_library(vm, cls):
            return
        made = cls.first_instance
        instance = made if made and not _is_a_dummy(made) else self._symbolic_instance(cls)
        earlier = len(vm.notes[Entry])
        self._run_methods(cls, instance, waiting)
        with_unknowns = vm.notes[Entry][earlier:]
        for other in self._better_known(cls, instance) if instance.symbolic else ():
            assert other.cls
            inherited = [each for each in waiting if _is_method_of(vm, other.cls, each)]
            vm.reached.difference_update(each.node for each in inherited if each.name != "__init__")
            self._run_methods(cls, other, inherited)
            for entry in with_unknowns:
                entry.is_superseded |= entry.function in (*inherited, None)

    def _better_known(self, cls: Class, instance: Object) -> Iterator[Object]:
        """Instances that the project makes: as its configs do, else of the subclasses that complete it."""
        makers = [
            make
            for makers_of in self._vm.models.instance_makers
            for make in makers_of(self._vm, cls, instance)
        ]
        for make in makers:
            if isinstance(other := self._made_by(cls, make), Object) and other.cls:
                yield other
        if not makers and outlook.updates(self._vm, cls):
            subclasses = callers.completing_subclasses(self._vm, instance)
            yield from map(self._symbolic_instance, self._first_few(cls, subclasses))

    def _first_few(self, cls: Class, users: Iterable[_Definition]) -> list[_Definition]:
        """Of the code in other files that a class is run through. The rest is a gap."""
        vm = self._vm
        found = list(islice(users, limits.REPEATS + 1))
        for left in found[limits.REPEATS :]:
            self._made_by(cls, partial(give_up, vm, cls, left, Reason.REPEATS))
        return found[: limits.REPEATS]

    def _made_by(self, cls: Class, make: Callable[[], Value]) -> Value:
        results: list[Value] = []
        fork = self._isolated(cls, lambda: results.append(make()))
        self._vm.rewind(fork)
        self._vm.close(fork)
        return results[0]

    def _run_methods(self, cls: Class, instance: Object, waiting: list[Function]) -> None:
        vm = self._vm
        ranked = [(_method_order(vm, instance, each), each) for each in _callers_first(vm, waiting)]
        for rank in range(3):
            if rank == 1:
                self._run_outside_callers(cls, instance, [each for place, each in ranked if place])
            for method in (each for place, each in ranked if place == rank):
                self.run_function(method, {"static": None, "class": cls}.get(method.kind, instance))

    def _run_outside_callers(self, cls: Class, instance: Object, methods: list[Function]) -> None:
        """So that a method runs in the loop, and among the calls, that another file has for it."""
        vm = self._vm
        drivers = callers.inherited_drivers(vm, cls, [e for e in methods if e.node not in vm.reached])
        for driver in self._first_few(cls, drivers):
            run = partial(self._call, driver.decorated, driver, instance, cls.node)
            self._run_keeping_parts(driver, instance, run, cls.node)
        for method in methods:
            if (
                method.node in vm.reached
                or method.kind != "function"
                or method.name in vm.models.driving_hooks
            ):
                continue
            if outlook.updates(vm, method) and (runner := callers.runner_of(vm, instance, method)):
                function, given = callers.as_function(vm, runner, instance)
                run = partial(self._call_runner, function, given, method.node)
                self._run_keeping_parts(function, instance, run, method.node)

    def _call_runner(self, function: Function, given: dict[str, Value], at: ast.AST) -> None:
        call = self._vm.new_call(at, ops.UNNAMED, [], given)
        call.entry.is_excerpt = True
        functions.enter(self._vm, function, call, Frame(function, given.get("self")))

    def _symbolic_instance(self, cls: Class, *, as_argument: bool = False) -> Object:
        vm = self._vm
        initialiser = classes.find_member(vm, cls.lineage, "__init__")
        own = initialiser if isinstance(initialiser, Function) and cls.module is vm.main else None
        if own and not as_argument:
            self._build_annotated(own, cls)

        def build() -> Object:
            for conditions_of in vm.models.instance_conditions:
                vm.assume(tuple(conditions_of(vm, cls)))
            if own and own.closure.module is vm.main:
                call = arguments.unknown_call(vm, own, [Argument()], self._annotated)
                call = call.with_args(call.args[1:])
                call.node = cls.node
            else:
                call = vm.new_call(cls.node, ops.UNNAMED, [])
                call.open_keywords = True
            return classes.instantiate(vm, cls, call, symbolic=True)

        instance = self._made_by(cls, build)
        assert isinstance(instance, Object)
        return instance


def _is_a_dummy(instance: Object) -> bool:
    """`Task(None, None)` only tries the constructor out."""
    given = instance.origin.inputs if instance.origin else ()
    return bool(given) and all(constant(each, True) is None for each in given)


def _is_method_of(vm: Interpreter, cls: Class, method: Function) -> bool:
    return classes.find_member(vm, cls.lineage, method.name) is method.decorated


def _method_order(vm: Interpreter, instance: Object, method: Function) -> int:
    """Those that make the object's missing parts, as `setup` does; then hooks that train; then the rest."""
    if any(_is_unset(instance.vars.get(name)) for name in digest_of(vm.main.source, method.node).writes):
        if method.name not in vm.models.driving_hooks and not outlook.updates(vm, method):
            return 0
    return 1 if method.name in vm.models.driving_hooks else 2


def _is_unset(held: Value | None) -> bool:
    return held is None or isinstance(held, Attribute) or held.op == ops.UNSTABLE


def _is_made(held: Value) -> bool:
    """An object or a tensor, as opposed to a counter or a flag."""
    return isinstance(held, Object) or (bool(held.types) and not held.types[0].startswith("builtins."))
