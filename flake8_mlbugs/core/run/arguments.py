"""The arguments of a function whose caller is out of sight: unknowns, but for what annotations say."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from flake8_mlbugs.core.run import callers, functions, outlook
from flake8_mlbugs.core.run.imports import Imported
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import ANY, Argument, External, Object, Value


def unknown_call(
    vm: Interpreter, function: Function, given: list[Value], built: Mapping[ast.arg, Object]
) -> Call:
    spec, positional = function.node.args, function.positional_parameters
    parameters = [*zip([*positional, *spec.kwonlyargs], function.default_nodes, strict=True)][len(given) :]
    vm.scope = function.closure
    values = [built.get(each) or _unknown(vm, function, each, default) for each, default in parameters]
    vm.scope = vm.main
    count = max(0, len(positional) - len(given))
    keywords = {each.arg: value for (each, _), value in zip(parameters[count:], values[count:], strict=True)}
    call = vm.new_call(function.node, ops.UNNAMED, [*given, *values[:count]], keywords)
    call.open_keywords = spec.kwarg is not None
    if spec.vararg:
        call.rest = vm.items(Argument(), call)
    return call


def annotated_classes(
    vm: Interpreter, function: Function, user: Function | Class
) -> list[tuple[ast.arg, Class]]:
    """The parameters of training or evaluating code that can only be one class of network or trainer."""
    parameters = [
        each for each in (*function.positional_parameters, *function.node.args.kwonlyargs) if each.annotation
    ]
    if not parameters or not outlook.drives(vm, user):
        return []
    vm.scope = function.closure
    meant = [(each, _named_by(vm, each.annotation, may_read=True)) for each in parameters]
    vm.scope = vm.main
    return [
        (parameter, cls)
        for parameter, cls in meant
        if isinstance(cls, Class)
        and cls is not function.owner
        and (not vm.models.networks.isdisjoint(cls.instance_types) or outlook.updates(vm, cls))
        and not any(callers.subclasses_of(vm, cls))
    ]


def _unknown(vm: Interpreter, function: Function, parameter: ast.arg, default: ast.expr | None) -> Value:
    """An object built as the default, such as a loss, is taken at its word."""
    if isinstance(default, ast.Call):
        built = functions.default_of(vm, function, parameter, default)
        if isinstance(built, Object):
            return built
    value = Argument()
    value.names = (parameter.arg,)
    if parameter.annotation:
        value.types = _types_of(vm, _named_by(vm, parameter.annotation, may_read=False))
        for read in vm.models.annotation_readers:
            read(vm, parameter.annotation, value)
    return value


def _named_by(vm: Interpreter, node: ast.expr | None, *, may_read: bool) -> Value | None:
    """Reading another file for an annotation pays only where the code trains or evaluates."""
    if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == "Optional":
        node = node.slice
    elif isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant):
        node = node.left
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in vm.main.vars:
        node = ast.copy_location(ast.Name(node.value, ast.Load()), node)
    if not isinstance(node, (ast.Name, ast.Attribute)):
        return None
    bound = vm.main.vars.get(node.id) if isinstance(node, ast.Name) else None
    return vm.eval(node) if may_read or not isinstance(bound, Imported) or bound.target else None


def _types_of(vm: Interpreter, meant: Value | None) -> tuple[str, ...]:
    if isinstance(meant, Class):
        return (*(name for name in meant.instance_types if name != ANY), ANY)
    if isinstance(meant, External) and meant.name in vm.models.classes:
        return vm.models.types_of(meant.name)
    return ()
