"""Layers whose result goes nowhere, while the network goes on from their input."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Const, Dict, Object, Value, constant
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import keras_models, ops, roles
from flake8_mlbugs.domain.events import Applied, ChangedInPlace, LayerCalled
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import parts_of
from flake8_mlbugs.queries.values.use import reads
from flake8_mlbugs.queries.values.use.fates import Dropped, Fates, Trail
from flake8_mlbugs.source.bindings import assigned_in, statements_in, targets_of
from flake8_mlbugs.source.syntax import mentions, nodes_in, spells

_LAYER_OPS = (
    *(ops.LINEAR, ops.CONV, ops.CONV_TRANSPOSE, ops.POOL, ops.ADAPTIVE_POOL, ops.DROPOUT, ops.BATCH_NORM),
    *(ops.LAYER_NORM, ops.RELU, ops.TANH, ops.ACTIVATION),
)
_NETWORKS = frozenset(
    {roles.MODULE, keras_models.LAYER, "flax.linen.Module", "flax.nnx.Module", "equinox.Module"}
)
_ABOUT_A_TENSOR = frozenset({"shape", "size", "device", "dtype", "ndim", "dim"})


class Bypass(NamedTuple):
    """The result of `layer` is dropped, and `taker` goes on from `older`, the layer's input."""

    layer: Site
    dropped: Dropped
    older: str
    taker: Site


def _layer_calls(program: Program) -> dict[ast.AST, Call]:
    """The written calls of layers in the checked file, inside a network or a functional Keras model."""
    calls = [each.at for each in program.events(Applied) if roles.LOSS not in each.module.types]
    called = list(program.events(LayerCalled))
    for each in called:
        called += each.inner
    calls += [each.at for each in called]
    calls += program.calls(*_LAYER_OPS)
    calls += [each.at for each in program.events(Unseen) if _is_own_unseen_layer(each)]
    found: dict[ast.AST, Call] = {}
    for call in calls:
        if call.node not in found and call.module is program.module and isinstance(call.node, ast.Call):
            if _in_a_network(call) or any(keras_models.SYMBOLIC in each.types for each in _given(call)):
                found[call.node] = call
    return found


def _given(call: Call) -> list[Value]:
    return [part for each in call.args for part in (each, *each.options())]


def _is_own_unseen_layer(unseen: Unseen) -> bool:
    func = getattr(unseen.at.node, "func", None)
    is_own = isinstance(func, ast.Attribute) and getattr(func.value, "id", "") == "self"
    return is_own and unseen.reason is Reason.CALL and not isinstance(unseen.callee, Function)


def _in_a_network(call: Call) -> bool:
    function = call.running_function
    owner = function.owner if function and function.name != "__init__" else None
    return owner is not None and not _NETWORKS.isdisjoint(owner.instance_types)


def bypassed_layers(program: Program) -> Iterator[Bypass]:
    calls = program.shared(_layer_calls)
    fates = Fates(program, Trail(computing=calls, leaves_functions=False))
    for call in calls.values():
        dropped = fates.of(call)
        if dropped is None or not _is_meant_for_use(dropped.name) or not _only_gives(program, call, dropped):
            continue
        path = reads.to_statement(reads.path_to(call.module, call.node))
        for older in _inputs_written(call.node):
            rest = [each for each in _following(path, older) if each not in dropped.statements]
            taker = _next_to_take(rest, older, calls)
            if taker and (isinstance(taker, ast.Return) or not _changes_width(call)):
                if not _repeats(taker, call):
                    yield Bypass(call, dropped, older, call.on(taker))


def _repeats(statement: ast.stmt, call: Call) -> bool:
    """The same layer on the same input: the first call is then needless, and the layer has its effect."""
    written = ast.dump(call.node)
    return any(isinstance(each, ast.Call) and ast.dump(each) == written for each in nodes_in((statement,)))


def _is_meant_for_use(name: str) -> bool:
    return not name.startswith(("_", "self."))


def _following(path: reads.Path, older: str) -> Iterator[ast.stmt]:
    """The rest of a statement's block, and of the branches around it that never set the variable."""
    for child, parent in zip(path[:0:-1], path[-2::-1], strict=True):
        yield from reads.statements_after(parent, child)
        if not isinstance(parent, (ast.If, ast.With)):
            return
        if any(reads.binds(each, older) for each in statements_in([parent])):
            return


def _inputs_written(node: ast.AST) -> list[str]:
    """The variable that a layer is given first, perhaps through other calls."""
    while isinstance(node, ast.Call) and node.args:
        node = node.args[0]
    return [node.id] if isinstance(node, ast.Name) else []


def _next_to_take(statements: list[ast.stmt], older: str, layers: dict[ast.AST, Call]) -> ast.stmt | None:
    """The first to read the variable, if the next step of the network starts from that."""
    takers: dict[str, ast.stmt | None] = {older: None}
    for statement in statements:
        nodes = list(nodes_in((statement,)))
        glanced = {
            each.value for each in nodes if isinstance(each, ast.Attribute) and each.attr in _ABOUT_A_TENSOR
        }
        taken = [name for name in takers if not glanced.issuperset(reads.reads_in(statement, name))]
        first = (takers[taken[0]] or statement) if taken else None
        if isinstance(statement, ast.Return) or any(each in layers for each in nodes):
            return first
        for name in _variables(targets_of(statement)):
            takers.pop(name, None)
            takers.update({name: first} if first else {})
    return None


def _only_gives(program: Program, call: Call, dropped: Dropped) -> bool:
    """Whether the call is made for its result alone: it works not in place, and for no hook or state."""
    layer = call.layer
    if spells(program.module, "register_forward_hook") or _may_work_in_place(call):
        return False
    if not dropped.name and any(isinstance(each, Dict) for each in call.keywords.values()):
        return False  # it may put its results there
    if layer is None:
        return bool(dropped.name) or call.unseen is None
    parts = list(parts_of(layer))
    if any(each.arguments and _may_work_in_place(each.arguments) for each in parts[:2]):
        return False
    if isinstance(layer, Object) and not layer.cls:
        return "torch.nn.Identity" not in layer.types and bool(
            dropped.name or roles.OPAQUE not in layer.types
        )
    changed = {each.at.first for each in program.events(ChangedInPlace)}
    return bool(dropped.name) and changed.isdisjoint(call.args)


def _may_work_in_place(call: Call) -> bool:
    """An activation takes `inplace` last, and has no other flag."""
    is_activation = call.op == ops.ACTIVATION or call.name.endswith(
        ("LU", "Mish", "swish", "tanh", "sigmoid")
    )
    is_last = is_activation and any(constant(each) is True for each in call.args[-1:])
    return (
        is_last
        or (call.name.endswith("_") and not call.name.endswith("__"))
        or call.const("inplace", False) is not False
    )


def _changes_width(call: Call) -> bool:
    """Then its result was not meant for what takes its input. Keras and Flax layers take any width."""
    made = [each.arguments for each in (parts_of(call.layer) if call.layer else ()) if each.arguments]
    sized = [each for each in made if {"in_features", "in_channels"} & each.signature.keys()]
    if not sized:
        return call.layer is not None and call.layer.op == Op("torch.nn.Embedding")
    first, last = min(sized, key=lambda each: each.born), max(sized, key=lambda each: each.born)
    given, gives = first["in_features"] or first["in_channels"], last["out_features"] or last["out_channels"]
    if isinstance(given, Const) and isinstance(gives, Const):
        return given.value != gives.value
    written = first.node_of(next(iter(first.signature))), last.node_of(list(last.signature)[1])
    return given is not gives and len({each and ast.dump(each) for each in written}) > 1


def unchained_layers(program: Program) -> Iterator[Bypass]:
    """`for layer in layers: out = layer(x)`: each starts from the same input, and the last result is kept."""
    for node, call in program.shared(_layer_calls).items():
        assert isinstance(node, ast.Call)
        if isinstance(node.func, ast.Attribute) and not isinstance(node.func.value, ast.Subscript):
            continue
        path = reads.to_statement(reads.path_to(call.module, node))
        loop, statement = path[-2:] if len(path) > 1 else (None, None)
        if not (isinstance(loop, ast.For) and isinstance(statement, ast.Assign)):
            continue
        name, counters = getattr(statement.targets[0], "id", "_"), _variables(targets_of(loop))
        inputs = _variables(list(nodes_in([*node.args, *node.keywords])))
        is_rebuilt = isinstance(node.func, ast.Call)
        if name.startswith("_") or not (is_rebuilt or mentions(node.func, *counters)):
            continue
        older = _inputs_written(node)
        if not older or older[0] in (*counters, *_variables(assigned_in(loop))) or name in inputs:
            continue
        if any(isinstance(each, (ast.Break, ast.Return)) for each in nodes_in(loop.body)):
            continue
        if _is_only_worked_on(loop, statement, name):
            dropped = Dropped(call.on(statement), name, frozenset())
            if _only_gives(program, call, dropped):
                yield Bypass(call, dropped, older[0], call.on(statement))


def _is_only_worked_on(loop: ast.For, start: ast.Assign, name: str) -> bool:
    """Whether all that a loop does with a variable is to make a new one of it, after `start` has set it."""
    return all(
        isinstance(each, ast.Assign) and _variables(targets_of(each)) == [name] and each.lineno > start.lineno
        for each in loop.body
        if reads.reads_in(each, name)
    )


def _variables(nodes: list[ast.expr] | list[ast.AST]) -> list[str]:
    return [each.id for each in nodes if isinstance(each, ast.Name)]
