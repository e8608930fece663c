"""Entry points: the module body, then every function and class that it did not reach."""

from __future__ import annotations

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from functools import cached_property, partial

from flake8_mlbugs.core.flow import budget
from flake8_mlbugs.core.flow.events import Junction
from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.flow.state import Fork
from flake8_mlbugs.core.run import classes, functions, registry
from flake8_mlbugs.core.run.drivers import driving_lines
from flake8_mlbugs.core.run.imports import Imported
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.run.lazy import own_member
from flake8_mlbugs.core.run.library_calls import apply_models
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import ANY, Argument, Attribute, External, Object, Value
from flake8_mlbugs.core.values.sites import Context, Entry
from flake8_mlbugs.domain import hints

_STARTING_WORDS = frozenset(
    {"main", "run", "train", "fit", "learn", "experiment", "evaluate", "worker", "loop"}
)


def run_file(vm: Interpreter, tree: ast.Module, skipped: Collection[ast.AST] = ()) -> None:
    vm.budget.begin(budget.MODULE_STEPS + budget.STEPS_PER_LINE * vm.main.source.source.count("\n"))
    for statement in tree.body:
        if statement not in skipped:
            vm.run([statement])
        # Notebooks go on after an exception, and definitions after an exit are still worth checking.
        vm.live = True
    entries = _Entries(vm)
    done = set(skipped)
    while waiting := [each for node, each in vm.definitions.items() if node not in done]:
        done.update(each.node for each in waiting)
        # Callers tend to follow their helpers, and should go first so that the helpers get real arguments.
        waiting.reverse()
        for definition in sorted(waiting, key=lambda each: each.names != ("main",)):
            if isinstance(definition, Class):
                entries.run_class(definition)
            elif definition.owner is None:
                entries.run_function(definition, None)
    for function, run in vm.postponed:  # the list may grow meanwhile
        entries.run_postponed(function, run)


class _Entries:
    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm
        self._source = vm.main.source

    @cached_property
    def _driving_lines(self) -> list[int]:
        return driving_lines(self._source)

    def _drives(self, first: int, last: int) -> bool:
        lines = self._driving_lines
        return bisect_left(lines, first) < bisect_right(lines, last)

    def _starts_a_program(self, function: Function) -> bool:
        return not _STARTING_WORDS.isdisjoint(hints.words(function.name))

    def _isolated(self, function: Function | None, node: ast.AST, run: Callable[[], object]) -> Fork:
        """Run an entry on a path of its own. The caller rewinds the fork."""
        vm = self._vm
        first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
        extra = budget.HELPER_STEPS if self._driving_lines else 0
        if self._drives(first, last) or (extra and function and self._starts_a_program(function)):
            extra = budget.MAIN_STEPS
        vm.budget.begin(budget.ENTRY_STEPS + budget.STEPS_PER_LINE * (last - first), extra)
        entry = Entry(function)
        vm.notes[Entry].append(entry)
        vm.scope, vm.frame, vm.tail, vm.live = vm.main, Frame(), Junction(), True
        vm.context = Context(self._source, entry, (), {})
        fork = Fork(vm)
        run()
        entry.finish()
        return fork

    def run_function(self, function: Function, receiver: Value | None) -> None:
        vm = self._vm
        for callee in dict.fromkeys((function.decorated, function)):
            if function.node not in vm.reached:
                fork = self._isolated(
                    function, function.node, partial(self._call, callee, function, receiver)
                )
                learnt = self._set_only_here(receiver, fork) if isinstance(receiver, Object) else {}
                vm.rewind(fork)
                vm.close(fork)
                if isinstance(receiver, Object):
                    receiver.vars.update(learnt.items())

    def run_postponed(self, function: Function, run: Callable[[], object]) -> None:
        fork = self._isolated(function, function.node, run)
        self._vm.rewind(fork)
        self._vm.close(fork)

    def _set_only_here(self, instance: Object, fork: Fork) -> dict[str, Value]:
        """Attributes that only this method sets, as `setup` or `build` do: later methods may rely on them."""
        assert instance.cls
        fresh: dict[str, bool] = {}
        for holder, key, old in self._vm.journal[fork.mark :]:
            if holder is instance and isinstance(key, str):
                unset = old is None or isinstance(old, Attribute) or old.op == ops.UNSTABLE
                fresh.setdefault(key, unset and classes.writers_of(instance.cls, key) == 1)
        return {
            key: instance.vars[key] for key in fresh if fresh[key] and isinstance(instance.vars[key], Object)
        }

    def _call(self, callee: Value, function: Function, receiver: Value | None) -> None:
        vm = self._vm
        call = self._unknown_arguments(function, [receiver] if receiver else [])
        if isinstance(receiver, Object) and (models := registry.methods_for(receiver.types, "<entry>")):
            # A framework calls this method, in a state of its own making.
            call.name = function.name
            if apply_models(vm, models, call):
                return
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
            for read in registry.ANNOTATION_READERS:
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
        if isinstance(meant, External) and meant.name in registry.CLASSES:
            return registry.types_of(meant.name)
        return ()

    def run_class(self, cls: Class) -> None:
        vm = self._vm
        for name in cls.pending:
            own_member(vm, cls, name)
        methods = [vm.definitions.get(node) for node in cls.node.body]
        waiting = [each for each in methods if isinstance(each, Function) and each.node not in vm.reached]
        if not waiting:
            return
        instance = cls.first_instance or self._symbolic_instance(cls)
        for method in sorted(waiting, key=_method_order):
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

        own = isinstance(initialiser, Function) and initialiser.owner is cls
        fork = self._isolated(
            None, initialiser.node if own and isinstance(initialiser, Function) else cls.node, build
        )
        vm.rewind(fork)
        vm.close(fork)
        return made[0]


def _method_order(method: Function) -> tuple[int, int]:
    """Those that set the object up, then those that drive the others, then private ones."""
    name = method.name
    if name.lstrip("_").startswith(("build", "setup", "init", "configure", "create", "prepare", "compile")):
        return 0, 0
    if name == "training_step":
        return 0, 1
    size = (method.node.end_lineno or 0) - method.node.lineno
    if name in ("forward", "__call__", "call", "run", "main", "fit", "train"):
        return 1, -size
    return 3 if name.startswith("_") else 2, -size
