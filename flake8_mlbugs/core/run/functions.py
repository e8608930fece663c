"""Defines and runs the project's functions."""

from __future__ import annotations

import ast
from operator import attrgetter
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.frames import Exits, Frame
from flake8_mlbugs.core.flow.state import Fork
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run import described, names, outlook
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, FunctionNode, Method, Scope
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    NONE,
    OTHER_ENTRIES,
    STRING,
    Argument,
    Attribute,
    Const,
    Data,
    Dict,
    External,
    Object,
    Tuple,
    Value,
    Wrapper,
    contents_of,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import UNSEEN_AROUND, Context, Invocation

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_NAME = attrgetter("arg")
_KINDS = {
    "builtins.staticmethod": "static",
    "builtins.classmethod": "class",
    "builtins.property": "property",
    "functools.cached_property": "cached property",
    "contextlib.contextmanager": "contextmanager",
    "contextlib.asynccontextmanager": "contextmanager",
    "abc.abstractmethod": "abstract",
}


class Suspended(Object):
    """A `contextmanager` that has been called and waits for its `with`."""

    def __init__(self, function: Function, call: Call) -> None:
        super().__init__(call, ("contextlib.AbstractContextManager",))
        self.function = function
        self.call = call


def define(vm: Interpreter, node: FunctionNode) -> Function:
    vm.defined.append(function := Function(vm.site(node), node, vm.scope))
    if vm.scope.module is vm.main and not isinstance(node, ast.Lambda):
        vm.definitions[node] = function
    return function


def run_def(vm: Interpreter, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    function = define(vm, node)
    for decorator in reversed(node.decorator_list):
        if isinstance(decorator, ast.Attribute) and decorator.attr in ("setter", "deleter"):
            getter = vm.scope.vars.get(node.name)
            if decorator.attr == "setter" and isinstance(getter, Function):
                getter.setter = function
            return
        _decorate(vm, function, vm.eval(decorator), decorator)
    vm.store(vm.scope, node.name, function.decorated)


def _decorate(vm: Interpreter, function: Function, decorator: Value, node: ast.expr) -> None:
    function.decorators += (decorator,)
    if isinstance(decorator, External) and decorator.name in _KINDS:
        function.kind = _KINDS[decorator.name]
        if type(function.decorated) is Function and function.kind not in ("contextmanager", "abstract"):
            # What the class holds, and so binds, is the wrapper that an inner decorator made.
            function.decorated.kind = function.kind
        return
    if vm.idle_decorators[decorator] >= limits.REPEATS or described.is_idle(vm, decorator):
        return
    result = vm.call(decorator, vm.new_call(node, ops.UNNAMED, [function.decorated]))
    if result is function.decorated and isinstance(decorator, Function):
        vm.idle_decorators[decorator] += 1
    if isinstance(result, (Function, Wrapper)):
        function.decorated = result
    else:
        function.unseen_decorators += (decorator,)


def run(vm: Interpreter, function: Function, call: Call) -> Value:
    statement = vm.frame.statement
    if type(statement) is ast.Expr and statement.value is call.node and not vm.budget.callbacks:
        if all(map(_is_plain, call.inputs)) and outlook.is_inert(vm, function):
            return NONE
    return enter(vm, function, call, Frame(function, call.args[0] if call.args else None))[0]


def _is_plain(value: Value) -> bool:
    """No operator makes an event of a constant, a text or a setting."""
    return type(value) in (Const, Attribute, Argument) or value.types == STRING


def _refusal(vm: Interpreter, function: Function, call: Call, frame: Frame) -> Reason | None:
    """Why a call is not followed."""
    is_new = function.node not in vm.reached
    if len(vm.stack) >= limits.DEPTH:
        return Reason.DEPTH
    if not is_new and _is_recursive(vm, function, frame):
        return Reason.RECURSION
    if vm.budget.exhausted:
        # So that building a large model does not cost the sight of the training loop.
        if not (is_new and (function.closure.module is vm.main or outlook.drives(vm, function))):
            return Reason.STEPS
    if not is_new and vm.budget.has_explored(function.node):
        return Reason.REPEATS
    if function.closure.module is not vm.main:
        if _is_repeated_detail(vm, function, call, frame):
            return Reason.REPEATS
        if vm.budget.is_very_long and _is_far_from_ml(vm, function):
            return Reason.STEPS
    return Reason.CALL if _is_stub(function, frame.receiver, call) else None


def _is_repeated_detail(vm: Interpreter, function: Function, call: Call, frame: Frame) -> bool:
    """For a function of another file, whose own check reads it whole."""
    budget, receiver, outer = vm.budget, frame.receiver, vm.frame.network_frame
    network = frame.network_frame = outer or (frame if _is_layer_code(vm, function, receiver) else None)
    occasion: object = None if network else next(filter(_is_a_registry, call.inputs), None)
    if not (network or occasion) and budget.is_beside_the_point(function.node) and not _holds_ml(vm, call):
        return True
    is_inner = outer is not None and receiver is not outer.receiver
    # Each network gets its own layers, and its own passes with gradients and without.
    if network and not (is_inner and network.function and network.function.name != "__init__"):
        occasion = network.receiver, *(key for key, held in vm.context.ambient.items() if held is not None)
    is_detail = budget.has_repeated(function.node, occasion, is_inner=is_inner)
    if not (is_detail or (is_inner and _is_a_deep_part(vm, function, frame))):
        return False
    return not (outlook.updates if network or budget.is_very_long else outlook.drives)(vm, function)


def _is_far_from_ml(vm: Interpreter, function: Function) -> bool:
    """An `eval` or a `step` also makes code with no ML look as if it trained."""
    return vm.libraries.isdisjoint(vm.models.learning) and not outlook.updates(vm, function)


def _is_a_registry(value: Value) -> bool:
    """A module's own object with a `get`. One builder serves the registry of datasets and that of models."""
    if type(value) is not Object or not value.cls or "get" not in value.cls.pending:
        return False
    return value.origin is not None and not value.origin.invocations


def _holds_ml(vm: Interpreter, call: Call) -> bool:
    """Whether it is given a tensor, a network or the like, or something that holds one."""
    given = (each for value in call.inputs for each in (value, *contents_of(value)))
    return any(name.partition(".")[0] in vm.models.learning for each in given for name in each.types)


def _is_a_deep_part(vm: Interpreter, function: Function, frame: Frame) -> bool:
    """A part that was not built is not run. Once networks have cost much, parts of parts are not built."""
    part = frame.receiver
    frame.nesting = vm.frame.nesting
    if not isinstance(part, Object) or part is vm.frame.receiver or vm.models.networks.isdisjoint(part.types):
        return False
    frame.nesting += 1
    if function.name != "__init__":
        return part.incomplete and vm.budget.steps > limits.DETAIL_STEPS
    return frame.nesting > 1 and vm.budget.network_steps > limits.DETAIL_STEPS


def _is_layer_code(vm: Interpreter, function: Function, receiver: Value | None) -> bool:
    """A trainer may be a network too, by its base class."""
    if not function.owner or not receiver or vm.models.networks.isdisjoint(receiver.types):
        return False
    return function.name == "__init__" or not outlook.updates(vm, function)


def _is_recursive(vm: Interpreter, function: Function, frame: Frame) -> bool:
    count = 0
    for each in (*vm.stack, vm.frame):
        if each.function and each.function.node is function.node:
            if each.function is function and (each.receiver is frame.receiver or not function.owner):
                return True
            count += 1
    return count >= limits.REPEATS


def _is_stub(function: Function, receiver: Value | None, call: Call) -> bool:
    if function.kind == "abstract":
        return not _is_through_super(call.node) or stands_in(function)
    return isinstance(receiver, Object) and receiver.symbolic and stands_in(function, (ast.Pass,))


def _is_through_super(node: ast.AST) -> bool:
    """Such a call runs the base's own body, where `self.method()` runs a subclass's."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name(id="super")))):
            return True
    return False


def stands_in(function: Function, empty: tuple[type[ast.stmt], ...] = (ast.Pass, ast.Raise)) -> bool:
    """Whether the body only stands in for a subclass's."""
    body = function.node.body
    if not isinstance(body, list) or isinstance(body[-1], ast.Assign):
        return False
    if sum(not isinstance(each, ast.Expr) for each in body) > 2:  # a docstring does not count
        return False
    return all(
        isinstance(each, empty) or isinstance(getattr(each, "value", None), ast.Constant) for each in body
    )


def enter(vm: Interpreter, function: Function, call: Call, frame: Frame) -> tuple[Value, Scope | None]:
    """Run a function's body. Gives its result, and its scope unless the call was not followed."""
    call.name, call.op = function.name, Op(function.name)
    if refusal := _refusal(vm, function, call, frame):
        vm.ml_seen += not vm.budget.is_beside_the_point(function.node)
        if function.name == "__init__" and isinstance(frame.receiver, Object):
            frame.receiver.incomplete = True
        frame.network_frame = None
        return _unseen(vm, function, call, refusal), None
    vm.reached.add(function.node)
    first_step, ml_seen = vm.budget.steps, vm.ml_seen
    ambient = vm.context.ambient
    if function.unseen_decorators:
        around = (*call.unseen_around, *_run_decorators(vm, function, call))
        vm.set_ambient({**ambient, UNSEEN_AROUND: around})
    caller_scope, caller = vm.scope, vm.context
    module = function.closure.module
    vm.regions.append(region := Invocation(caller.region, call, function))
    vm.context = Context(module.source, region, caller.guards, caller.ambient)
    fork = Fork(vm)
    frame.returns = Exits(fork, 0)
    vm.stack.append(vm.frame)
    closure: Scope | None = function.closure
    while type(closure) is Class:
        closure = closure.parent
    vm.frame, vm.scope = frame, (scope := Scope(closure, module))
    region.arguments = _bind(vm, function, call)
    scope.vars.update(region.arguments)
    result = _run_body(vm, function, frame, frame.returns)
    vm.frame, vm.scope = vm.stack.pop(), caller_scope
    vm.context = Context(caller.module, caller.region, vm.context.guards, vm.context.ambient)
    steps = vm.budget.steps - first_step
    vm.frame.steps_of_calls += steps
    # What gives a class or a function, as a registry does, may give a network's the next time.
    mattered = vm.ml_seen > ml_seen or any(map(_is_code, result.options() if result else ()))
    vm.budget.note_run(function.node, steps, steps - frame.steps_of_calls, mattered=mattered)
    if frame.network_frame is frame:
        vm.budget.network_steps += steps
        frame.network_frame = None  # a cycle
    region.result = result
    region.finish()
    vm.live = True
    if function.unseen_decorators:
        vm.restore_ambient(ambient, [UNSEEN_AROUND])
        _run_decorators(vm, function, call)
    return frame.yielded or result or _unseen(vm, function, call, Reason.CALL), scope


def _is_code(value: Value) -> bool:
    return isinstance(value, (Scope, Function, Method, Wrapper, External))


def _run_decorators(vm: Interpreter, function: Function, call: Call) -> list[Unseen]:
    """Their wrappers run before and after the body, with its arguments and what they were made from."""
    events = []
    for decorator in function.unseen_decorators:
        makings = ancestors(decorator, lambda each: inputs_of(each) if each.is_duck else ())
        given = [each for each in makings if not (each.origin and each.is_duck)]
        wrapper = vm.new_call(call.node, ops.CALL, [*call.inputs, *given])
        events.append(vm.lose_sight(wrapper, decorator, Reason.DECORATOR))
    return events


def _unseen(vm: Interpreter, function: Function, call: Call, reason: Reason) -> Value:
    call.op = ops.CALL
    return vm.escape(function, call, reason)


def _run_body(vm: Interpreter, function: Function, frame: Frame, returns: Exits) -> Value | None:
    """None if every path raises."""
    node, fork = function.node, returns.fork
    if isinstance(node, ast.Lambda):
        frame.result = vm.eval(node.body)
    else:
        vm.run(node.body)
    if not returns.outcomes and (vm.live or frame.result):
        vm.close(fork)
        return frame.result or NONE
    if vm.live:
        returns.outcomes.append(vm.outcome(fork, NONE))
    return vm.merge(fork, returns.outcomes, node)


def _bind(vm: Interpreter, function: Function, call: Call) -> dict[str, Value]:
    spec = function.node.args
    positional = function.positional_parameters
    bound = dict(zip(map(_NAME, positional), call.args, strict=False))
    keywords = dict(call.keywords) if call.keywords else {}
    if len(bound) < len(positional) or spec.kwonlyargs:
        defaults = function.default_nodes
        for number, parameter in enumerate([*positional, *spec.kwonlyargs]):
            if parameter.arg not in bound:
                default = defaults[number]
                if call.open_keywords or (call.rest and number < len(positional)):
                    default = None
                given = keywords.pop(parameter.arg, None)
                bound[parameter.arg] = given or (
                    default_of(vm, function, parameter, default) if default else Argument()
                )
    if spec.vararg:
        bound[spec.vararg.arg] = Tuple((*call.args[len(positional) :], *call.rest))
    if spec.kwarg:
        extra = bound[spec.kwarg.arg] = Dict(None)
        extra.vars.update({(name,): value for name, value in keywords.items() if name != "**"})
        if call.open_keywords:
            extra.vars[OTHER_ENTRIES] = Data()
    for name, value in bound.items():
        if name not in value.names and name != "self":
            names.hint(value, name)
    return bound


def default_of(vm: Interpreter, function: Function, parameter: ast.arg, node: ast.expr) -> Value:
    if isinstance(node, ast.Constant):
        return Const(node.value, node)
    value = function.defaults.get(parameter.arg)
    if value is None:
        saved, vm.scope = vm.scope, function.closure
        function.defaults[parameter.arg] = Data()
        value = function.defaults[parameter.arg] = vm.eval(node)
        vm.scope = saved
    return value


def leave(vm: Interpreter, exits: Exits | None, value: Value | None = None) -> None:
    """Jump: run the cleanups on the way, and hand the path to its target."""
    frame = vm.frame
    if exits and not frame.paused_at:
        pending = frame.cleanups
        frame.cleanups = list(pending)
        while len(frame.cleanups) > exits.cleanups and vm.live:
            frame.cleanups.pop()()
        frame.cleanups = pending
    if exits and vm.live:
        if exits is frame.returns and not exits.outcomes and vm.fork_born == exits.fork.born:
            frame.result = value
        else:
            exits.outcomes.append(vm.outcome(exits.fork, value))
    vm.live = False


def run_return(vm: Interpreter, node: ast.Return) -> None:
    value = vm.eval(node.value) if node.value else NONE
    if vm.assignments is not None:
        vm.assignments.append((vm.site(node), value))
    if type(value) is Function and value.closure is vm.scope and vm.scope.born < vm.fork_born < value.at.born:
        # The branch is about to be undone, but the closure keeps the variables that it has here.
        value.closure = Scope(vm.scope.parent, vm.scope.module)
        value.closure.vars.update(vm.scope.vars)
        value.closure.outer_names = vm.scope.outer_names
    leave(vm, vm.frame.returns, value)
