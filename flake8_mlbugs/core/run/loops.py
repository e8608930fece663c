"""Loops. A body is run once and stands for all iterations; short lists of names or objects are unrolled."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.events import Junction, LoopEdge
from flake8_mlbugs.core.flow.frames import Exits
from flake8_mlbugs.core.flow.guards import equals_guard, negated
from flake8_mlbugs.core.flow.joins import shared_prefix
from flake8_mlbugs.core.flow.state import Fork, Holder
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run import described, generators, outlook
from flake8_mlbugs.core.run.assignments import assign
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.conditions import decide
from flake8_mlbugs.core.run.library_calls import apply_models, from_each_option
from flake8_mlbugs.core.run.names import unstable
from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.definitions import Class, Function, Scope
from flake8_mlbugs.core.values.kinds import (
    ITEMS,
    OTHER_ENTRIES,
    Choice,
    Const,
    Data,
    Dict,
    Entity,
    Object,
    Some,
    Tuple,
    Value,
    constant,
    entries_of,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Context, Loop, Site
from flake8_mlbugs.source.bindings import assigned_in
from flake8_mlbugs.source.syntax import nodes_in

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

MAX_UNROLLED_CONSTANTS = 4
MAX_UNROLLED_FIELDS = 8
MAX_UNROLLED_OBJECTS = 24
Body = Callable[[Value], object]


def _known_items(vm: Interpreter, iterable: Value, at: Site) -> Tuple | None:
    if isinstance(iterable, Dict) and OTHER_ENTRIES not in iterable.vars:
        return Tuple(tuple(map(Const, entries_of(iterable))))
    if isinstance(iterable, Object) and iterable.cls and find_member(vm, iterable.cls.lineage, "__iter__"):
        return sequence_of(vm.call_method(iterable, "__iter__", vm.new_call(at.node, ops.UNNAMED, [])))
    return sequence_of(iterable)


def element(vm: Interpreter, iterable: Value, at: Site) -> Value:
    """Any one item of an iterable."""
    if type(iterable) is generators.Waiting:
        return generators.next_item(vm, iterable, at)
    if isinstance(iterable, Choice) and iterable.holds_objects:
        use = vm.new_call(at.node, ops.ELEMENT, [iterable])
        return from_each_option(vm, iterable, use, lambda each: element(vm, each, at))
    if isinstance(iterable, Object) and iterable.cls and find_member(vm, iterable.cls.lineage, "__next__"):
        return vm.call_method(iterable, "__next__", vm.new_call(at.node, ops.UNNAMED, []))
    sequence = _known_items(vm, iterable, at)
    if sequence and (possible := list(sequence.flattened())):
        if all(isinstance(each, Const) for each in possible):
            return Data(vm.new_call(at.node, ops.ELEMENT, [iterable]))
        return vm.current(vm.either(possible, at))
    call = vm.new_call(at.node, ops.ELEMENT, [iterable])
    modelled = apply_models(vm, vm.models.methods_for(iterable.types, "__iter__"), call)
    if modelled is None and iterable.is_duck and vm.holdings.keeps_anything(iterable):
        if not described.is_idle(vm, iterable):
            vm.lose_sight(vm.new_call(at.node, ops.ELEMENT, [iterable]), iterable, Reason.ITERATOR)
    return modelled or vm.derive(call, ())


def items(vm: Interpreter, iterable: Value, at: Site) -> tuple[Value, ...]:
    sequence = _known_items(vm, iterable, at)
    return sequence.items if sequence else (Some((element(vm, iterable, at),)),)


def _unrolled(vm: Interpreter, iterable: Value, node: ast.AST) -> Sequence[Value] | None:
    """The items to run one by one: the phases of training, a few optimizers, a model's layers."""
    if isinstance(iterable, Object) and iterable.cls:
        sequence = sequence_of(iterable)
    else:
        sequence = _known_items(vm, iterable, vm.site(node))
    if not sequence or not sequence.items:
        return None
    leaves = [
        leaf
        for each in sequence.flattened()
        for leaf in (each.flattened() if isinstance(each, Tuple) else (each,))
    ]
    are_distinct = (
        _are_keys_of_objects(iterable) or _are_columns(sequence) or _sums_entries(vm, iterable, node)
    )
    if are_distinct or not all(isinstance(each, (Const, Data)) for each in leaves):
        return sequence.items if len(sequence.items) <= MAX_UNROLLED_OBJECTS else None
    numbers = all(isinstance(each, Const) and not isinstance(each.value, str) for each in leaves)
    if len(sequence.items) <= MAX_UNROLLED_CONSTANTS and _ends_in_a_width(sequence):
        return sequence.items
    if not sequence.exact or (numbers and isinstance(node, ast.For) and not _is_applying(vm)):
        return None
    are_fields = all(isinstance(each, Data) for each in sequence.items)
    limit = MAX_UNROLLED_FIELDS if are_fields else MAX_UNROLLED_CONSTANTS
    return sequence.items if len(sequence.items) <= limit else None


def _are_keys_of_objects(iterable: Value) -> bool:
    """As in `for name in networks.keys()`."""
    made = iterable.origin
    entries = entries_of(made.first if made and made.name == "keys" else iterable).values()
    return any(type(each) is Object for each in entries)


def _sums_entries(vm: Interpreter, iterable: Value, node: ast.AST) -> bool:
    """Each entry of a dict that is added up is a term of its own."""
    if not any(type(_viewed(each)) is Dict for each in iterable.options()):
        return False
    if isinstance(node, ast.For):
        return (
            len(node.body) <= 2 and _adds_to_a_total(node.body[-1]) and not isinstance(node.body[0], ast.If)
        )
    calls = (each for each in nodes_in([vm.frame.statement or node]) if isinstance(each, ast.Call))
    return any(getattr(each.func, "id", "") == "sum" and node in each.args for each in calls)


def _maps_entries(iterable: Value, node: ast.AST) -> bool:
    """`{key: f(value) for key, value in one_of_two.items()}` keeps each value under its own key."""
    return isinstance(node, ast.DictComp) and all(type(_viewed(each)) is Dict for each in iterable.options())


def _viewed(iterable: Value) -> Value:
    made = iterable.origin
    return made.first if made and made.name in ("items", "values", "keys") else iterable


def _adds_to_a_total(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.AugAssign):
        return isinstance(statement.op, ast.Add) and isinstance(statement.target, ast.Name)
    return isinstance(statement, ast.Assign) and isinstance(getattr(statement.value, "op", None), ast.Add)


def _are_columns(sequence: Tuple) -> bool:
    """What `zip(*rows)` gives. Each column is a different kind of thing."""
    return all(isinstance(each, Tuple) and list(map(type, each.items)) == [Some] for each in sequence.items)


def _is_applying(vm: Interpreter) -> bool:
    """In `__call__`, numbers are the widths of layers. Elsewhere they are seeds or rates: a real loop."""
    return vm.frame.function is not None and vm.frame.function.name == "__call__"


def _ends_in_a_width(sequence: Tuple) -> bool:
    """`(*hidden, 1)`, perhaps enumerated: the last layer's size is known, however many come before it."""
    last = sequence.items[-1]
    last = last.items[-1] if isinstance(last, Tuple) and last.items else last
    return not sequence.exact and type(constant(last)) is int


def for_each(
    vm: Interpreter, iterable: Value, node: ast.AST, body: Body, orelse: Sequence[ast.stmt] = ()
) -> None:
    """Run `body` for the items of an iterable, as the loop or comprehension `node`."""
    if isinstance(iterable, Object) and iterable.cls and _has_driving_iterator(vm, iterable.cls):
        iterable = vm.call_method(iterable, "__iter__", vm.new_call(node, ops.UNNAMED, []))
    if (
        type(iterable) is Choice
        and iterable.holds_objects
        and not orelse
        and (_sums_entries(vm, iterable, node) or _maps_entries(iterable, node))
    ):
        each_dict = iterable.without_constants()
        vm.branch([(guards, partial(for_each, vm, each, node, body)) for guards, each in each_dict], node)
    elif not vm.budget.exhausted and (generator := generators.waiting_behind(iterable)):
        _breakable(vm, node, lambda: _take_turns(vm, node, iterable, generator, body), orelse)
    elif (unrolled := _unrolled(vm, iterable, node)) is None or _is_out_of_steps(vm, node):
        _breakable(vm, node, lambda: _repeat(vm, node, iterable, None, body), orelse)
    else:
        _breakable(vm, node, lambda: _run_items(vm, node, iterable, unrolled, body), orelse)


def _is_out_of_steps(vm: Interpreter, node: ast.AST) -> bool:
    """Then one pass stands for all the items, which is a loss of sight."""
    if vm.budget.exhausted:
        vm.lose_sight(vm.new_call(node, ops.UNNAMED, []), Data(), Reason.STEPS)
    return vm.budget.exhausted


def _has_driving_iterator(vm: Interpreter, cls: Class) -> bool:
    method = find_member(vm, cls.lineage, "__iter__")
    return type(method) is Function and generators.waits(vm, method)


def _take_turns(
    vm: Interpreter, node: ast.AST, iterable: Value, generator: generators.Waiting, body: Body
) -> None:
    _loosen_constants(vm, node)
    generators.take_turns(
        vm, generator, lambda: _iteration(vm, node, lambda: body(element(vm, iterable, vm.site(node))))
    )


def _run_items(
    vm: Interpreter, node: ast.AST, iterable: Value, sequence: Sequence[Value], body: Body
) -> None:
    for item in sequence:
        if not vm.live:
            return
        if not isinstance(item, Some):
            _iteration(vm, node, partial(body, vm.current(item)))
            continue
        run = partial(_run_items, vm, node, iterable, item.items, body)
        if item.repeated:
            steps = partial(_run_unordered, vm, node, iterable, item.items, body)
            _repeat(vm, node, iterable, steps if _are_driving_hooks(vm, item.items) else run, body)
        else:
            vm.branch([(item.guards, run), (negated(item.guards), lambda: None)], node)


def _are_driving_hooks(vm: Interpreter, unordered: Sequence[Value]) -> bool:
    classes = {each.cls for each in unordered if isinstance(each, Object) and each.cls}
    return len(classes) > 1 and any(outlook.drives(vm, each) for each in classes)


def _run_unordered(
    vm: Interpreter, node: ast.AST, iterable: Value, hooks: Sequence[Value], body: Body
) -> None:
    """A list that was sorted has lost its order: any hook may come before or after any other."""
    for hook in (*hooks, None):
        vm.lose_sight(vm.new_call(node, ops.ELEMENT, [iterable]), iterable, Reason.ORDER).reaches_all = True
        _run_items(vm, node, iterable, [hook] if hook else [], body)


def _iteration(vm: Interpreter, node: ast.AST, run: Callable[[], object]) -> None:
    frame = vm.frame
    outer = frame.continues
    exits = frame.continues = Exits(Fork(vm), len(frame.cleanups))
    run()
    frame.continues = outer
    _gather(vm, exits, node)


def _gather(vm: Interpreter, exits: Exits, node: ast.AST) -> None:
    if not exits.outcomes:
        vm.close(exits.fork)
        return
    if vm.live:
        exits.outcomes.append(vm.outcome(exits.fork))
    vm.merge(exits.fork, exits.outcomes, node)


def _breakable(vm: Interpreter, node: ast.AST, run: Callable[[], None], orelse: Sequence[ast.stmt]) -> None:
    frame, start = vm.frame, vm.context
    outer = frame.breaks
    exits = frame.breaks = Exits(Fork(vm), len(frame.cleanups))
    run()
    frame.breaks = outer
    if vm.live and orelse:
        vm.run(orelse)
    _gather(vm, exits, node)
    if not vm.live and not _is_endless(node):
        # Every iteration returns or raises, so what follows runs when there are none.
        vm.live, vm.tail = True, exits.fork.tail
    vm.context = Context(start.module, start.region, start.guards, vm.context.ambient)


def _is_endless(node: ast.AST) -> bool:
    return isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and bool(node.test.value)


def _repeat(
    vm: Interpreter, node: ast.AST, iterable: Value | None, run: Callable[[], object] | None, body: Body
) -> None:
    """Run one iteration as a Loop region: `run` if given, else `body` on any item."""
    start = vm.context
    _loosen_constants(vm, node)
    loop = Loop(start.region, vm.site(node), iterable)
    vm.notes[Loop].append(loop)
    vm.context = Context(start.module, loop, start.guards, start.ambient)
    vm.link(LoopEdge(loop))
    vm.link(head := Junction())
    fork = Fork(vm)
    if run is None:
        loop.item = element(vm, iterable, loop.at) if iterable else None
        _iteration(vm, node, partial(body, loop.item or Data()))
    else:
        run()
    loop.finish()
    vm.context = Context(start.module, start.region, start.guards, vm.context.ambient)
    if vm.live:
        back = LoopEdge(loop, back=True)
        back.follow(vm.tail)
        head.follow(back)
        vm.link(LoopEdge(loop))
        _generalise(vm, fork, loop)
    vm.close(fork)
    if _is_endless(node) and vm.frame.breaks and not vm.frame.breaks.outcomes and vm.frame.yielded is None:
        vm.live = False


def _loosen_constants(vm: Interpreter, node: ast.AST) -> None:
    """A counter or flag that the body assigns is not its first value on later iterations."""
    for target in vm.context.module.memo(assigned_in, node):
        holder: Value | None = vm.scope
        key: Hashable = getattr(target, "id", None)
        if isinstance(target, (ast.Attribute, ast.Subscript)):
            holder = vm.scope.vars.get(target.value.id) if isinstance(target.value, ast.Name) else None
            key = (
                target.attr if isinstance(target, ast.Attribute) else (getattr(target.slice, "value", None),)
            )
        if isinstance(holder, (Entity, Scope)) and (old := holder.vars.get(key)):
            if any(isinstance(each, Const) for each in old.options()):
                loose = unstable(vm, old, node)
                loose.names = (key,) if isinstance(key, str) else ()
                others = [each for each in old.options() if not isinstance(each, Const)]
                vm.store(holder, key, vm.either([*others, loose], vm.site(node)))


def _generalise(vm: Interpreter, fork: Fork, loop: Loop) -> None:
    """Turn what one iteration did into what any number of them may do."""
    first_values: dict[tuple[Holder, Hashable], Value | None] = {}
    for holder, key, old in vm.journal[fork.mark :]:
        if holder.born < fork.born:
            first_values.setdefault((holder, key), old)
    shaped = [
        (old, holder.vars[key])
        for (holder, key), old in first_values.items()
        if old and key != ITEMS and (old.shape or type(old) is Tuple or old.op == ops.UNSTABLE)
    ]
    for widen in vm.models.loop_wideners if shaped else ():
        widen(vm, loop.born, shaped, (holder.vars[key] for holder, key in first_values))
    for (holder, key), old in first_values.items():
        new = holder.vars[key]
        if old is None or old is new:
            continue
        if key == ITEMS and isinstance(old, Tuple) and isinstance(new, Tuple) and isinstance(holder, Entity):
            shared = shared_prefix([old, new])
            vm.set_items(holder, (*new.items[:shared], Some(new.items[shared:] or old.items[shared:])))
            continue
        loop.replaced.append((old, new))
        if isinstance(new, Data) and isinstance(key, str) and not key.startswith("<"):
            scales = new.scales and tuple(
                each for each in new.scales if all(guard.born < loop.born for guard in each.guards)
            )
            if scales != new.scales or (new.op in ARITHMETIC and not new.shape):
                carried = Data(vm.new_call(loop.at.node, ops.CARRIED, [new]), new.types)
                carried.names, carried.scales, carried.shape = new.names, scales, new.shape
                vm.store(holder, key, carried)


def run_for(vm: Interpreter, node: ast.For | ast.AsyncFor) -> None:
    def body(item: Value) -> None:
        assign(vm, node.target, item)
        vm.run(node.body)

    iterable = vm.eval(node.iter)
    first, function = _first_number(iterable), vm.frame.function
    is_peeled = function and first and _is_constructing(vm) and vm.context.module.memo(_tests_counter, node)
    if first is None or function is None or not is_peeled or outlook.drives(vm, function):
        for_each(vm, iterable, node, body, node.orelse)
        return

    def later(counter: Value) -> None:
        vm.assume(negated([equals_guard(counter, first.value)]))
        body(counter)

    def first_apart() -> None:
        _iteration(vm, node, partial(body, first))
        if vm.live and not _has_one_number(iterable):
            _repeat(vm, node, iterable, None, later)

    _breakable(vm, node, first_apart, node.orelse)


def _tests_counter(node: ast.For | ast.AsyncFor) -> bool:
    """Whether a loop treats some round apart, as in `stride if index == 0 else 1`."""
    name = getattr(node.target, "id", None)
    return any(
        type(each) is ast.Compare and getattr(each.left, "id", "") == name for each in nodes_in(node.body)
    )


def _is_constructing(vm: Interpreter) -> bool:
    return any(each.function.name == "__init__" for each in vm.context.region.invocations)


def _first_number(counted: Value) -> Const | None:
    made = counted.origin
    if made is None or made.name != "builtins.range" or not made.args:
        return None
    first = made.args[0] if len(made.args) > 1 else Const(0)
    return first if isinstance(first, Const) else None


def _has_one_number(counted: Value) -> bool:
    bounds = [constant(each) for each in counted.origin.args] if counted.origin else []
    return bounds == [1] or (len(bounds) == 2 and isinstance(bounds[0], int) and bounds[1] == bounds[0] + 1)


def run_while(vm: Interpreter, node: ast.While) -> None:
    def body(_: Value) -> None:
        test = decide(vm, node.test)
        if test.truth is not False:
            vm.assume(() if test.truth else test.if_true)
            vm.run(node.body)

    _breakable(vm, node, lambda: _repeat(vm, node, None, None, body), node.orelse)
