"""One layer that stands in a network many times, where many layers were meant."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.notes import Multiplied
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Const, Object, Value, constant, contents_of, sequence_of
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, keras_models, ops, roles
from flake8_mlbugs.domain.events import WEIGHTED, Appended, AttributeSet, Constructed, ItemSet
from flake8_mlbugs.queries.paths.loop_kinds import bound_of, is_counted
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import has_weights_to_learn, parts_of
from flake8_mlbugs.queries.values.settings import parameter_default
from flake8_mlbugs.queries.values.use.reads import path_to
from flake8_mlbugs.source.syntax import mentions, nodes_in

_TYING = frozenset({"share", "shared", "sharing", "tie", "tied", "tying", "recurrent", "reuse", "same"})
_ACTIVATION = frozenset({"act", "activ", "activation", "nonlinearity"})
_JAX_MODULES = frozenset({"flax.linen.Module", "flax.nnx.Module", "haiku.Module"})
_JAX_WEIGHTED = ("Dense", "Linear", "Conv", "Embed", "MLP", "Attention", "LayerNorm", "BatchNorm")
_UNSEEN_BLOCKS = ("Layer", "Block", "Conv", "Attention", "MLP")
"""How libraries that are not modelled end the names of classes with weights."""
_CONTAINERS = frozenset(
    {"torch.nn.Sequential", "torch.nn.ModuleList", "torch.nn.ParameterList", "keras.Sequential"}
    | {"flax.linen.Sequential", "flax.nnx.Sequential", "haiku.Sequential"}
)


class Shared(NamedTuple):
    at: Site
    layer: Value
    is_built_in_place: bool
    """The constructor is written in the list that is multiplied, as if it ran for each entry."""


def shared_layers(program: Program) -> Iterator[Shared]:
    for at, holder, layer in _repetitions(program):
        if not (layer.origin and _has_weights(layer)) or _is_tied_on_purpose(program, at, layer):
            continue
        in_place = _is_written_in(at, layer)
        if not in_place and (_is_an_activation(layer) or _is_one_option(at, layer)):
            continue
        if not _is_replaced(program, at, holder, layer) and (in_place or _is_stacked(program, at, layer)):
            yield Shared(at, layer, in_place)


def _is_an_activation(layer: Value) -> bool:
    """One object is used throughout as a function is, though it may learn a slope or a frequency."""
    return "torch.nn.PReLU" in layer.types or (
        hints.named(layer, _ACTIVATION) and not any(WEIGHTED in each.types for each in parts_of(layer))
    )


def _is_one_option(at: Site, layer: Value) -> bool:
    """It is built before an `if` and repeated in one branch only, so sharing is what that branch is for."""
    assert layer.origin
    branches = (each for each in path_to(at.module, at.node) if isinstance(each, ast.If) and each.orelse)
    return any(
        layer.origin.module is at.module
        and layer.origin.line < each.lineno
        and layer.origin.scope_node is at.scope_node
        for each in branches
    )


def _is_written_in(at: Site, layer: Value) -> bool:
    assert layer.origin
    written = set(nodes_in((at.node,))) if isinstance(at.node, ast.BinOp) else ()
    return any(each.node in written for each in layer.origin.route)


def _repetitions(program: Program) -> Iterator[tuple[Site, Value, Value]]:
    """Where a list is filled with one object, the list, and the object."""
    for each in program.events(Multiplied):
        if constant(each.count) not in (0, 1) and not _is_a_flag(each.count, each.at):
            yield from ((each.at, each.result, item) for item in each.items)
    for added in program.events(Appended):
        loop = next(iter(added.at.loops), None)
        if loop and isinstance(added.value, Object) and max(added.value.born, added.owner.born) < loop.born:
            if _repeats(loop) and not any(old is added.value for old, _ in loop.replaced):
                yield added.at, added.owner, added.value
    for built in program.events(Constructed):
        for given in built.at.inputs if not _CONTAINERS.isdisjoint(built.instance.types) else ():
            yield from _comprehended(program, built, given)
        if built.at.rest and not _CONTAINERS.isdisjoint(built.instance.types):
            yield from _comprehended(program, built, built.instance)


def _is_a_flag(count: Value, at: Site) -> bool:
    """`use_norm * [layer]` lists the layer once or not at all."""
    default = None if isinstance(count, Const) else parameter_default(count, at)
    return isinstance(default, ast.Constant) and isinstance(default.value, bool)


def _comprehended(program: Program, built: Constructed, given: Value) -> Iterator[tuple[Site, Value, Value]]:
    """`[layer for _ in range(n)]`, among the arguments of a container."""
    items = sequence_of(given)
    for loop in program.events(Loop, built.at.context.region) if items else ():
        node = loop.at.node
        if isinstance(node, (ast.ListComp, ast.GeneratorExp)) and isinstance(node.elt, ast.Name):
            if any(mentions(each.target, node.elt.id) for each in node.generators):
                continue  # the comprehension's own variable is another object each time
            for item in items.flattened() if items and _repeats(loop) and loop.born < built.at.born else ():
                if node.elt.id in item.names and item.born < loop.born:
                    yield loop.at, given, item


def _repeats(loop: Loop) -> bool:
    return is_counted(loop) and constant(bound_of(loop)) != 1


def _has_weights(layer: Value) -> bool:
    if keras_models.LAYER in layer.types:
        return any(keras_models.WEIGHTED in each.types for each in keras_models.keras_parts(layer))
    library = next((each for each in layer.types if each.startswith(("flax.", "haiku."))), None)
    if library is None:
        if isinstance(layer, Object) and not layer.cls and layer.is_duck:
            return layer.types[0].endswith(_UNSEEN_BLOCKS)
        return has_weights_to_learn(layer) and (roles.MODULE in layer.types or layer.op == ops.NEW_PARAMETER)
    if isinstance(layer, Object) and layer.cls and library in _JAX_MODULES:
        spelled = (getattr(each, "attr", "") for each in nodes_in((layer.cls.node,)))
        return any(word in name for name in spelled for word in _JAX_WEIGHTED)
    return any(word in library for word in _JAX_WEIGHTED)


def _is_tied_on_purpose(program: Program, at: Site, layer: Value) -> bool:
    """It is also a member in its own right, or a name on it or on the branch says that it is shared."""
    if any(each.value is layer for each in program.events(AttributeSet)):
        return True
    path = path_to(at.module, at.node)
    tests = nodes_in([each.test for each in path if isinstance(each, (ast.If, ast.IfExp))])
    names = [*layer.names, *(getattr(each, "id", "") or getattr(each, "attr", "") for each in tests)]
    names += [each.name for each in path if isinstance(each, (ast.ClassDef, ast.FunctionDef))]
    return any(word in _TYING for name in names for word in hints.words(name))


def _is_replaced(program: Program, at: Site, holder: Value, layer: Value) -> bool:
    """The entries only hold places, or each is copied."""
    if any(each.owner is holder for each in program.events(ItemSet)):
        return True
    return any(each.born > at.born and layer in each.first.options() for each in program.calls(ops.COPY))


def _is_stacked(program: Program, at: Site, layer: Value) -> bool:
    """Whether it becomes the parts of one network, and is not only handed out to several callers."""
    return any(
        not _CONTAINERS.isdisjoint(each.instance.types)
        and any(layer in nested_in(given) for given in (*each.at.inputs, *contents_of(each.instance)))
        for each in program.events(Constructed)
    )
