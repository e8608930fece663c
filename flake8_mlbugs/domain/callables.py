"""Looks through partials, bound methods and library wrappers to the function behind a callable."""

from __future__ import annotations

import ast
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Const, Value, Wrapper, library_name
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Trace
from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.syntax import nodes_in

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


class Parameter(NamedTuple):
    node: ast.arg
    default: ast.expr | None


class Callee(NamedTuple):
    """A project function, as seen through whatever wraps it."""

    function: Function
    parameters: list[Parameter]
    """The positional parameters that a caller still has to fill."""
    bound: list[Value]
    """The receiver and the arguments that are fixed already."""


def callee_of(value: Value) -> Callee | None:
    """None if the callable is not the project's own."""
    given: list[Value] = []
    keywords: dict[str, Value] = {}
    while isinstance(value, (Method, Wrapper)):
        if isinstance(value, Method):
            given.append(value.receiver)
            value = value.function
            continue
        if value.origin and value.origin.name == "functools.partial":
            given += value.origin.args[1:]
            keywords.update(value.origin.keywords)
        value = value.inner
    if not isinstance(value, Function):
        return None
    parameters = []
    for node, default in [*zip(value.positional_parameters, value.default_nodes, strict=False)][len(given) :]:
        if node.arg in keywords:
            break
        parameters.append(Parameter(node, default))
    return Callee(value, parameters, [*given, *keywords.values()])


def callable_name(value: Value, fallback: str = "the function") -> str:
    """The name of the function behind a callable, for a message."""
    callee = callee_of(value)
    return callee.function.name if callee and callee.function.name.isidentifier() else fallback


def given(call: Call, parameter: str) -> Value | None:
    """An argument that was really passed, and is no constant such as None. `**kwargs` may only hold one."""
    value = call[parameter]
    is_supposed = value is not None and not value.origin and value.born > call.born
    return None if is_supposed or isinstance(value, Const) else value


def run_if_never_called(vm: Interpreter, wrapper: Wrapper) -> None:
    """Give `step = jit(f)` an entry point of its own, unless `f` has been traced by the end of the run."""
    callee, made = callee_of(wrapper), wrapper.origin
    if not callee or not made or made.module is not vm.main.source:
        return
    function = callee.function
    if any(each.node is function.node for each, _ in vm.postponed):
        return

    def run() -> None:
        for trace in vm.notes.get(Trace, ()):
            if trace.made.node is made.node:
                return
        required = [Argument() for each in callee.parameters if each.default is None]
        call = vm.new_call(made.node, ops.UNNAMED, list(required))
        vm.call(wrapper, call)

    vm.postponed.append((function, run))


def is_fresh(trace: Trace, loop: Loop) -> bool:
    """Whether each iteration wraps a new function object. Every look-up of a method makes one."""
    if isinstance(trace.function, Method):
        node = trace.made.node
        return isinstance(node, ast.Call) and bool(node.args) and isinstance(node.args[0], ast.Attribute)
    if not isinstance(trace.function, (Function, Wrapper)) or not loop.spans(trace.function.born):
        return False
    # Another module's top level runs when a name is first needed, which may be during the loop.
    made = trace.function.at if isinstance(trace.function, Function) else trace.function.origin
    return made is not None and made.inside(loop)


def is_of_a_new_object(trace: Trace, loop: Loop) -> bool:
    """Whether it wraps a method of what each iteration makes from its own item, so that programs differ."""
    method = trace.function
    while isinstance(method, Wrapper):
        method = method.inner
    owners = [
        each.receiver if isinstance(each, Method) else each.owner
        for each in method.options()
        if isinstance(each, (Method, Attribute))
    ]
    return any(_is_made_from_the_item(option, loop) for each in owners for option in each.options())


def _is_made_from_the_item(value: Value, loop: Loop) -> bool:
    makers = value.origin.invocations_within(loop) if value.origin else ()
    sources = chain(ancestors(value), *(each.arguments.values() for each in makers))
    return any(each is loop.item for each in sources)


def is_cached(made: Site, loop: Loop) -> bool:
    """Whether a wrapper is made under `if key not in cache`, on first use, or by a memoised factory."""
    if any(each.value.op in (ops.IN, ops.NOT_IN, ops.HASATTR) for each in made.guards_within(loop)):
        return True
    decorators = [
        each for call in made.invocations if loop.spans(call.born) for each in call.function.decorators
    ]
    return _is_built_on_first_use(made) or any("cache" in library_name(each) for each in decorators)


def _is_built_on_first_use(made: Site) -> bool:
    """Whether a wrapper is made as in `if self.step is None: self.step = jit(f)`."""
    body = made.invocations[0].function.node.body if made.invocations else None
    for branch in statements_in(body) if isinstance(body, list) else ():
        if isinstance(branch, ast.If):
            tested = {ast.unparse(node) for node in nodes_in([branch.test]) if isinstance(node, ast.expr)}
            for statement in statements_in([branch]):
                if isinstance(statement, ast.Assign) and statement.value is made.node:
                    return ast.unparse(statement.targets[0]) in tested
    return False
