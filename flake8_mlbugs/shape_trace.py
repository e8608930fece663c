"""Runs a model of an analysed file on inputs of given shapes."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import Junction
from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.run import classes
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.values.definitions import Class, Function, Method
from flake8_mlbugs.core.values.kinds import Argument, Data, Object, Value
from flake8_mlbugs.core.values.sites import Context, Entry, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, names_a_batch, symbol


class Trace(NamedTuple):
    """`model` is a class, a call of one, a variable or a function. A size is a number or a name."""

    model: ast.expr
    inputs: Sequence[Sequence[int | str]]


def run_trace(vm: Interpreter, trace: Trace) -> Value | None:
    """What the model returns; None if the file has nothing of that name to call."""
    vm.budget.begin(drives=True)
    vm.scope, vm.frame, vm.tail, vm.live = vm.main, Frame(), Junction(), True
    vm.context = Context(vm.main.source, Entry(), (), {})
    model = vm.eval(trace.model)
    if isinstance(model, Class):
        model = _instance(vm, model)
    if not all(isinstance(each, (Object, Function, Method)) for each in model.options()):
        return None
    # `Net(64)` makes the model; it is not the call that runs it.
    at = vm.site(trace.model.func if isinstance(trace.model, ast.Call) else trace.model)
    named: dict[str, Axis] = {}
    return vm.invoke(model, [_input(vm, sizes, named, at) for sizes in trace.inputs], at)


def _instance(vm: Interpreter, cls: Class) -> Value:
    """The one that the file makes, else one with the default arguments and unknowns for the others."""
    if cls.first_instance and not cls.first_instance.symbolic:
        return cls.first_instance
    initialiser = classes.find_member(vm, cls.lineage, "__init__")
    required: list[Value] = []
    if isinstance(initialiser, Function):
        parameters = initialiser.positional_parameters
        required = [Argument() for _ in parameters[1 : len(parameters) - len(initialiser.node.args.defaults)]]
    return vm.invoke(cls, required, vm.site(cls.node))


def _input(vm: Interpreter, sizes: Sequence[int | str], named: dict[str, Axis], at: Site) -> Data:
    for name in sizes:
        if isinstance(name, str) and name not in named:
            unknown = Argument()
            unknown.names = (name,)
            named[name] = Axis(symbol(unknown), Role.BATCH if names_a_batch(name) else None, at)
    source = vm.main.source.source
    kind = roles.TENSOR if "torch" in source else roles.JAX_ARRAY if "jax" in source else roles.NDARRAY
    value = Data(vm.new_call(at.node, ops.INPUT, []), (kind,))
    value.shape = Shape([named[each] if isinstance(each, str) else each for each in sizes], False, at)
    return value
