"""Defines and instantiates the project's classes."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.run import described, library_calls, names
from flake8_mlbugs.core.run.lazy import own_member
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import ANY, Argument, Data, External, Object, Value
from flake8_mlbugs.source.bindings import assigned_in, binding_statements

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

RECORD = "typing.NamedTuple"
_EMPTY_BASES = frozenset({"abc.ABC", "typing.Generic"})
"""They give an instance nothing."""
DATACLASS = "dataclasses.dataclass"
"""Under a library base that derives from this, annotated names are the constructor's parameters."""


def run_class(vm: Interpreter, node: ast.ClassDef) -> None:
    bases = [vm.eval(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
    if vm.models.descriptions:
        bases = [described.as_a_base(vm, base) for base in bases]
    vm.defined.append(cls := Class(vm.site(node), node, vm.scope, bases))
    cls.pending = vm.scope.module.source.memo(binding_statements, node)
    cls.decorators = [
        vm.eval(each.func if isinstance(each, ast.Call) else each) for each in node.decorator_list
    ]
    types = [name for base in bases for name in _instance_types(vm, base)]
    if any(
        isinstance(each, External) and each.name.endswith(("dataclass", ".define")) for each in cls.decorators
    ):
        types.append(DATACLASS)
    cls.instance_types = tuple(
        sorted(dict.fromkeys(types or ["builtins.object"]), key=lambda name: name == ANY)
    )
    if vm.scope.module is vm.main:
        vm.definitions[node] = cls
    vm.store(vm.scope, node.name, cls)
    for written, decorator in zip(node.decorator_list, cls.decorators, strict=True):
        if type(decorator) is Function and decorator.closure.module is vm.scope.module:
            # The project's own mostly enter the class in a registry.
            made = vm.eval(written) if isinstance(written, ast.Call) else decorator
            vm.call(made, vm.new_call(written, ops.UNNAMED, [cls]))


def _instance_types(vm: Interpreter, base: Value) -> tuple[str, ...]:
    if isinstance(base, Class):
        return base.instance_types
    if not isinstance(base, External):
        return (ANY,)
    return () if base.name in _EMPTY_BASES else vm.models.types_of(base.name)


def find_member(vm: Interpreter, lineage: Sequence[Class], name: str) -> Value | None:
    """What the first of these classes that defines `name` binds to it."""
    for cls in lineage:
        if (name in cls.pending or name in cls.vars) and (value := own_member(vm, cls, name)):
            return value
    return None


def _attribute_writers(node: ast.ClassDef) -> Counter[str]:
    """For each attribute, how many methods other than `__init__` assign it."""
    return Counter(
        name
        for method in node.body
        if isinstance(method, (ast.FunctionDef, ast.AsyncFunctionDef)) and method.name != "__init__"
        for name in {target.attr for target in assigned_in(method) if isinstance(target, ast.Attribute)}
    )


def writers_of(cls: Class, attribute: str) -> int:
    return sum(each.module.source.memo(_attribute_writers, each.node)[attribute] for each in cls.lineage)


def is_reassigned(cls: Class, attribute: str) -> bool:
    return writers_of(cls, attribute) > 0


def instantiate(vm: Interpreter, cls: Class, call: Call, *, symbolic: bool = False) -> Object:
    call.name, call.op = cls.node.name, ops.INSTANCE
    instance = call.result = Object(call, cls.instance_types)
    instance.cls, instance.symbolic = cls, symbolic
    if initialiser := find_member(vm, cls.lineage, "__init__"):
        vm.call(initialiser, call.with_args([instance, *call.args]))
    else:
        # A base that is out of sight may set the annotated names from keywords, as settings classes do.
        is_filled = instance.is_duck and bool(call.keywords) and not symbolic
        if DATACLASS in instance.types or RECORD in instance.types or is_filled:
            _bind_fields(vm, instance, cls, call)
        library_calls.initialise(vm, instance, call.with_args(list(call.args)))
        if find_member(vm, cls.lineage, "__post_init__"):
            vm.call_method(instance, "__post_init__", vm.new_call(call.node, ops.UNNAMED, []))
    if not instance.incomplete:
        cls.first_instance = cls.first_instance or instance
    vm.emit(Constructed(call, instance))
    return instance


def _bind_fields(vm: Interpreter, instance: Object, cls: Class, call: Call) -> None:
    fields = dict.fromkeys(
        node.target.id
        for each in reversed(cls.lineage)
        for node in each.node.body
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)
    )
    for place, name in enumerate(fields):
        value = call.args[place] if place < len(call.args) else call.keywords.get(name)
        if value is None and (call.open_keywords or call.rest):
            value = Argument()
        if value := value or _field_default(vm, cls, name, call):
            names.hint(value, name)
            instance.vars[name] = value
    if RECORD in instance.types:
        vm.set_items(instance, [instance.vars.get(name) or Data() for name in fields])


def _field_default(vm: Interpreter, cls: Class, name: str, call: Call) -> Value | None:
    """What `field(default=...)` or `field(default_factory=...)` gives a new instance."""
    member = find_member(vm, cls.lineage, name)
    made = member.origin if member else None
    if made is None or made.name != "dataclasses.field":
        return None
    factory = made.keywords.get("default_factory")
    return vm.invoke(factory, [], call) if factory else made.keywords.get("default")
