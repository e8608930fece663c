"""`lax` loops and branches, and maps over pytrees. Each becomes a loop or branch of the flow graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import Guard, guards_for
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import operands_through
from flake8_mlbugs.core.values.kinds import NONE, Const, Data, Object, Tuple, Value, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.models.jax.stand_ins import map_leaves, run_body, stacked

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_CARRY = "<carry>"
_CONJUNCTION = frozenset({ops.BITAND})

registry.alias("jax.tree_util.{tree_map,tree_multimap} jax.{tree_map,tree_multimap}", "jax.tree.map")


def _iterate(vm: Interpreter, call: Call, start: Value, step: Callable[[Value], Value]) -> Value:
    """Run `step` as a loop body that replaces the carry, and give the last carry."""
    holder = Object(call)
    holder.vars[_CARRY] = start

    def on_any_round(leaf: Value) -> Value:
        """A carried whole number has its first value on the first round only."""
        return _counter(vm, call) if isinstance(leaf, Const) and type(leaf.value) is int else leaf

    def run(_: Value) -> None:
        counts = any(isinstance(each, Const) for each in exact_items(start) or (start,))
        vm.store(holder, _CARRY, step(map_leaves(start, on_any_round, call) if counts else start))

    vm.for_each(Data(call), call.node, run)
    vm.live = True
    # What was a Python number on one iteration is an array at the end.
    return map_leaves(
        holder.vars[_CARRY], lambda leaf: _array(call) if isinstance(leaf, Const) else leaf, call
    )


def _counter(vm: Interpreter, call: Call) -> Data:
    return Data(vm.new_call(call.node, ops.COUNTER, []), ("builtins.int",))


def _array(call: Call) -> Data:
    return Data(call, (JAX_ARRAY,))


def _row(vm: Interpreter, rows: Value, call: Call) -> Value:
    return map_leaves(rows, lambda leaf: vm.element(leaf, call), call)


@function("jax.lax.scan", params="f init xs")
def _scan(vm: Interpreter, call: Call) -> Value | None:
    body, start = call["f"], call["init"]
    outputs: list[Value] = [NONE]
    if not body or not start:
        return None

    def step(carry: Value) -> Value:
        result = run_body(vm, call, body, [carry, _row(vm, call["xs"] or NONE, call)])
        outputs[0] = vm.item(result, Const(1), call.node)
        return vm.item(result, Const(0), call.node)

    return Tuple((_iterate(vm, call, start, step), stacked(vm, outputs[0], call)))


@function("jax.lax.fori_loop", params="lower upper body_fun init_val")
def _fori_loop(vm: Interpreter, call: Call) -> Value | None:
    body, start = call["body_fun"], call["init_val"]
    if not body or not start:
        return None

    def step(carry: Value) -> Value:
        return run_body(vm, call, body, [_counter(vm, call), carry])

    return _iterate(vm, call, start, step)


@function("jax.lax.while_loop", params="cond_fun body_fun init_val")
def _while_loop(vm: Interpreter, call: Call) -> Value | None:
    test, body, start = call["cond_fun"], call["body_fun"], call["init_val"]
    if not test or not body or not start:
        return None

    def step(carry: Value) -> Value:
        run_body(vm, call, test, [carry])
        return run_body(vm, call, body, [carry])

    return _iterate(vm, call, start, step)


@function("jax.lax.map", params="f xs")
def _map(vm: Interpreter, call: Call) -> Value | None:
    body, rows = call["f"], call["xs"]
    if not body or not rows:
        return None
    return stacked(
        vm, _iterate(vm, call, NONE, lambda _: run_body(vm, call, body, [_row(vm, rows, call)])), call
    )


def _operands(call: Call, skipped: int) -> list[Value]:
    return [call.keywords["operand"]] if "operand" in call.keywords else call.args[skipped:]


def _equalities(test: Value) -> tuple[Guard, ...]:
    """What `flag & (step == 0)` pins down where it holds."""
    parts = (each for each in operands_through(test, _CONJUNCTION) if each.op == ops.EQ)
    return tuple(guard for each in parts for guard in guards_for(each, True) if guard.is_equality)


def _one_of(vm: Interpreter, call: Call, arms: list[Callable[[], Value]]) -> Value:
    """Every branch is traced, but the result of only one is used."""
    tests = [guards_for(Data(), True) for _ in arms]
    if predicate := call["pred"]:
        tests[0] += _equalities(predicate)
    result = vm.branch(zip(tests, arms, strict=True), call.node)
    return map_leaves(result, lambda leaf: _array(call) if isinstance(leaf, Const) else leaf, call)


@function("jax.lax.cond flax.nnx.cond", params="pred true_fun false_fun")
def _cond(vm: Interpreter, call: Call) -> Value | None:
    arms = [(call["true_fun"], _operands(call, 3)), (call["false_fun"], _operands(call, 3))]
    if call.rest:
        return None
    if len(call.args) == 5 and isinstance(call.args[1], (Data, Tuple, Const)):
        # The old form gives each branch an operand of its own.
        arms = [(call.args[2], call.args[1:2]), (call.args[4], call.args[3:4])]
    return _one_of(vm, call, [partial(run_body, vm, call, body or Data(), args) for body, args in arms])


@function("jax.lax.switch", params="index branches")
def _switch(vm: Interpreter, call: Call) -> Value | None:
    branches = exact_items(call["branches"])
    if not branches or call.rest:
        return None
    return _one_of(vm, call, [partial(run_body, vm, call, body, _operands(call, 2)) for body in branches])


@function("jax.tree.map", params="f tree", op=ops.TREE_MAP)
def _tree_map(vm: Interpreter, call: Call) -> Value | None:
    """One unknown leaf of each tree stands for them all."""
    if len(call.args) < 2 or call.rest:
        return None
    convert, *trees = call.args

    def step(_: Value) -> Value:
        return vm.invoke(convert, [Data(vm.new_call(call.node, ops.LEAF, [tree])) for tree in trees], call)

    leaf = _iterate(vm, call, NONE, step)
    result = call.result = Data(vm.new_call(call.node, ops.TREE_MAP, [leaf, *trees]))
    vm.calls[call.op].append(call)
    return result
