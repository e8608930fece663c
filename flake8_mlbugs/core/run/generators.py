"""Generators. One that trains or switches a mode takes turns with its consumer; others run at once."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run import functions, outlook
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import NONE, Data, List, Object, Value, Wrapper
from flake8_mlbugs.core.values.sites import Context, Resumed, Site
from flake8_mlbugs.index.digests import yields_in

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

GENERATOR = "types.GeneratorType"
_TRAINING = frozenset({"backward", "step", "zero_grad", "train", "eval", "no_grad", "inference_mode", "fit"})
_MOST_TURNS = 4
"""The consumer's body is run again for each `yield` in the text."""


class Waiting(Wrapper):
    """A generator whose events have an order that matters, and that nothing has asked for an item yet."""

    def __init__(self, function: Function, call: Call) -> None:
        Object.__init__(self, call, (GENERATOR,))
        self.inner = self.function = function
        self.invoke = lambda vm, made: Data()
        self.call = call
        self.item: Value | None = None
        """What it has just yielded to a loop."""
        self.items: Value | None = None
        """All that it yields, once it has been run without taking turns."""
        self.own_ambient: dict[str, Any] = {}
        """What a decorator sets while the body runs, and takes back at each `yield`."""


def waits(vm: Interpreter, function: Function) -> bool:
    source = function.at.module
    return source.memo(yields_in, function.node) > 0 and _order_matters(vm, function)


def _order_matters(vm: Interpreter, function: Function) -> bool:
    """Not for one that only deals out batches, and tells their sampler the epoch."""
    if not outlook.drives(vm, function):
        return False
    return not outlook.calls(vm, function, "set_epoch") or outlook.mentions(vm, function, _TRAINING)


def waiting_behind(iterable: Value) -> Waiting | None:
    """The generator that a loop can take turns with, through `enumerate`, progress bars and the like."""
    while type(iterable) is Object and iterable.cls is None and iterable.origin and iterable.origin.args:
        if iterable.types != (iterable.origin.name,):
            return None
        iterable = iterable.origin.args[0]
    if type(iterable) is not Waiting or iterable.items or iterable.item:
        return None
    function = iterable.function
    return iterable if function.at.module.memo(yields_in, function.node) <= _MOST_TURNS else None


def take_turns(vm: Interpreter, generator: Waiting, body: Callable[[], object]) -> None:
    """Run the generator, and at each `yield` the consumer's `body`."""
    scope, frame, start = vm.scope, vm.frame, vm.context

    def consume(item: Value) -> None:
        paused, here = (vm.scope, vm.frame), vm.context
        region = Resumed(here.region, start.region)
        vm.scope, vm.frame, generator.item = scope, frame, item
        vm.context = Context(start.module, region, here.guards, here.ambient)
        if generator.own_ambient:
            vm.restore_ambient(start.ambient, list(generator.own_ambient))
        body()
        region.finish()
        vm.scope, vm.frame = paused
        vm.context = Context(here.module, here.region, vm.context.guards, vm.context.ambient)
        _set_own_ambient(vm, generator)

    running = Frame(generator.function, generator.call.first)
    running.consumer = consume
    result = _run_body(vm, generator, running)
    if generator.item is None:
        consume(Data(vm.new_call(generator.call.node, ops.ELEMENT, [result])))
    generator.item, generator.items = None, Data()
    vm.set_ambient(start.ambient)


def next_item(vm: Interpreter, generator: Waiting, at: Site) -> Value:
    """The present item; or, asked outside a loop that takes turns with it, any item, with the order lost."""
    if generator.item:
        return generator.item
    if generator.items is None:
        generator.items = Data()
        frame = Frame(generator.function, generator.call.first)
        generator.items = _run_body(vm, generator, frame)
    vm.lose_sight(vm.new_call(at.node, ops.ELEMENT, [generator]), generator, Reason.ORDER).reaches_all = True
    return vm.element(generator.items, at)


def _run_body(vm: Interpreter, generator: Waiting, frame: Frame) -> Value:
    saved = vm.context.ambient
    _set_own_ambient(vm, generator)
    result, _ = functions.enter(vm, generator.function, _afresh(vm, generator.call), frame)
    if generator.own_ambient:
        vm.restore_ambient(saved, list(generator.own_ambient))
    return result


def _set_own_ambient(vm: Interpreter, generator: Waiting) -> None:
    if generator.own_ambient:
        vm.set_ambient({**vm.context.ambient, **generator.own_ambient})


def _afresh(vm: Interpreter, made: Call) -> Call:
    """The call that made a generator, at the time when its body starts."""
    call = made.with_args(made.args)
    if made.module is vm.context.module:
        call.context = vm.context
    call.previous = vm.tail
    return call


def run_yield(vm: Interpreter, node: ast.Yield | ast.YieldFrom) -> Value:
    frame = vm.frame
    value = vm.eval(node.value) if node.value else NONE
    if frame.pauses_at_yield:
        frame.paused_at = frame.paused_at or node
        functions.leave(vm, frame.returns, value)
        return NONE
    if frame.yielded is None:
        frame.yielded = List(vm.new_call(node, ops.GENERATOR, []), (), GENERATOR)
        vm.lists.append(frame.yielded)
        frame.yielded.born = frame.returns.fork.born if frame.returns else 0
    if frame.consumer and isinstance(node, ast.Yield):
        frame.consumer(value)
    elif frame.consumer:
        vm.for_each(value, node, frame.consumer)
    else:
        vm.append(frame.yielded, [value] if isinstance(node, ast.Yield) else vm.items(value, vm.site(node)))
        # The consumer runs here, and the analysis runs it later.
        turn = vm.lose_sight(vm.new_call(node, ops.GENERATOR, []), NONE, Reason.ORDER)
        turn.reaches_all = frame.function is not None and _order_matters(vm, frame.function)
    return Data()
