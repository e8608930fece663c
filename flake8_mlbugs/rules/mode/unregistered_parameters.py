from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import READY_MADE, Applied, AttributeSet, Constructed, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import register_container
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import module_methods, receiver_of
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import nodes_in, quote
from flake8_mlbugs.queries.training import CREATIONS, covers, has_weights_to_learn
from flake8_mlbugs.queries.values import (
    Argument,
    Call,
    Choice,
    Data,
    Dict,
    External,
    List,
    Object,
    Tuple,
    Value,
    ancestors,
    contents_of,
    entries_of,
    exact_items,
    inputs_of,
    nested_in,
)
from flake8_mlbugs.rules.base import Report, rule

_COPYING_METHODS = ("to", "cuda", "half", "double", "bfloat16")
_NEW_TENSOR_OPS = (
    ops.MUL,
    ops.DIV,
    ops.ADD,
    ops.SUB,
    ops.RESHAPE,
    ops.UNSQUEEZE,
    ops.SQUEEZE,
    ops.TRANSPOSE,
    ops.EXPAND,
    ops.REPEAT,
)
_LAYERS = frozenset({"layers", "blocks", "stages", "experts", "heads", "convs"})
_PLAIN = frozenset({List, Tuple, Dict})
_OWN_BOOKKEEPING = ("parameters", "state_dict", "__setattr__")


@rule("MLB044", Level.ERROR)
def unregistered_parameters(program: Program) -> Iterator[Report]:
    """A module holds layers or parameters that PyTorch does not register.

    Only modules and parameters that are assigned directly count. Those in a plain list, tuple or dict, and
    the plain tensor that `nn.Parameter(...).to(device)` returns, are missing from `parameters()` and
    `state_dict()`: they are never trained, saved or moved with the model.

    ## Example
    ```python
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = [nn.Linear(8, 8) for _ in range(3)]
    ```

    ## Fix
    ```python
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([nn.Linear(8, 8) for _ in range(3)])
    ```

    ## When to ignore
    When the layers are hidden on purpose, as a frozen teacher may be. Layers that are also registered, that
    belong to another model, or that stand alone in their container are not reported. Layers whose class is
    out of sight count only if the module calls them, and they are deep copies or go by a name like `blocks`.
    A move is reported only if the parameter's data is seen to be made on the CPU.
    """
    stores = program.events(AttributeSet)
    converts = bool(program.calls(ops.NEW_PARAMETER))
    for store in stores:
        owner, is_plain = store.owner, type(store.value) in _PLAIN
        if not (is_plain or converts) or roles.MODULE not in owner.types or not isinstance(owner, Object):
            continue
        if not owner.cls and not _root_of(store, owner).cls:
            continue
        if is_plain:
            yield from _plain_container(program, store, owner)
        elif (made := store.value.origin) and made.args and made.args[0].op == ops.NEW_PARAMETER:
            parameter = made.args[0]
            if has_weights_to_learn(parameter) and not any(
                each.value is parameter and roles.MODULE in each.owner.types for each in stores
            ):
                yield from _converted_parameter(store, made)


def _plain_container(program: Program, store: AttributeSet, owner: Object) -> Iterator[Report]:
    container, held = store.value, owner.vars.get(store.name)
    if not held or container not in held.options() or owner.incomplete or _hides_one(container):
        return
    root = _root_of(store, owner)
    own = [
        each
        for each in _members(container)
        if (each.born > root.born or _is_loose(program, each, root)) and has_weights_to_learn(each)
    ]
    own += [each for each in nested_in(container) if _is_unseen_layer(program, each, store, root)]
    registered = _registered(owner) | _registered(root) if own else set()
    lost = [each for each in own if each not in registered]
    if not lost or root.incomplete or _is_looked_after(program, store, owner, lost):
        return
    kind = "dict" if isinstance(container, Dict) else "tuple" if isinstance(container, Tuple) else "list"
    what = "Parameter" if lost[0].op == ops.NEW_PARAMETER else "Module"
    members = "layers" if what == "Module" else "parameters"
    holder = f"{what}{'Dict' if kind == 'dict' else 'List'}"
    yield Report(
        store.at,
        f"{quote(store.at.node, store.name)} is a plain {kind}, so its {members} "
        f"are never trained, saved or moved with the model; use nn.{holder}",
        [(lost[0].origin, "not registered")] if lost[0].origin else [],
        register_container(program, store, owner, holder),
    )


def _root_of(store: AttributeSet, owner: Object) -> Object:
    """The outermost module under construction: layers that it builds for a part are its own."""
    builders = [receiver_of(each) for each in module_methods(store.at) if each.function.name == "__init__"]
    root = builders[-1] if builders else owner
    return root if isinstance(root, Object) and root.born < owner.born else owner


def _is_unseen_layer(program: Program, value: Value, store: AttributeSet, owner: Object) -> bool:
    """An unknown that is called, and is copied over and over (only weights are worth that) or named so."""
    made = value.origin
    if made is None or not value.is_duck or isinstance(value, Choice) or value.born < owner.born:
        return False
    is_cloned = made.name == "copy.deepcopy" and bool(made.loops) and made.loops[0].born > owner.born
    is_given = made.op == ops.ELEMENT and isinstance(made.first, Argument)
    is_built = isinstance(value, Object) and not value.cls
    if not (is_cloned or ((is_given or is_built) and not _LAYERS.isdisjoint(hints.words(store.name)))):
        return False
    return any(each.module is value for each in program.events(Applied)) or any(
        each.callee is value and each.at.name == "__call__" for each in program.events(Unseen)
    )


def _is_loose(program: Program, layer: Value, owner: Object) -> bool:
    """A layer that was built for the owner: no other module has it, and no unseen code got it."""
    if not isinstance(layer, Object) or not layer.origin or not owner.origin:
        return False
    if layer.cls and not _is_written_within(layer.origin, owner.origin):
        # A network of the project's own may be a teacher, or a member of an ensemble.
        return False
    if layer.origin.entry is not owner.origin.entry or READY_MADE in layer.types:
        return False
    return layer not in program.shared(_registered_anywhere) and not any(
        layer.born < each.at.born < owner.born and each.reaches(layer) for each in program.events(Unseen)
    )


def _is_written_within(inner: Site, outer: Site) -> bool:
    """Whether one call is among the arguments of another."""
    return inner.module is outer.module and inner.node in nodes_in((outer.node,))


def _registered_anywhere(program: Program) -> set[Value]:
    modules = [each.instance for each in program.events(Constructed) if roles.MODULE in each.instance.types]
    return {part for each in modules for part in _registered(each) if part is not each}


def _hides_one(container: Value) -> bool:
    """A container of one item is the usual way to keep a module out of the tables on purpose."""
    if isinstance(container, Dict):
        return len(container.vars) == len(entries_of(container)) == 1
    return len(exact_items(container) or ()) == 1


def _members(container: Value) -> Iterator[Value]:
    """The modules and parameters in nested plain containers."""

    return (
        each
        for each in nested_in(container)
        if not isinstance(each, Choice) and (roles.MODULE in each.types or each.op == ops.NEW_PARAMETER)
    )


def _registered(owner: Object) -> set[Value]:
    def children(value: Value) -> Iterable[Value]:
        if isinstance(value, Data):
            # An unknown that was taken from the container may be any of its members.
            return inputs_of(value) if value.op in (ops.EITHER, ops.ELEMENT, ops.UNPACK, ops.GETITEM) else ()
        if isinstance(value, (List, Tuple, Dict)):
            return contents_of(value)
        options = [each for held in contents_of(value) for each in held.options()]
        held = [each for each in options if not isinstance(each, (List, Tuple, Dict))]
        if isinstance(value, Object) and not value.cls and value.arguments:
            return [*held, *value.arguments.inputs]
        return held

    return set(ancestors(owner, children))


def _is_looked_after(program: Program, store: AttributeSet, owner: Object, lost: list[Value]) -> bool:
    lineage = [each for held in (owner, _root_of(store, owner)) if held.cls for each in held.cls.lineage]
    if any(name in each.pending for each in lineage for name in _OWN_BOOKKEEPING):
        return True
    if any(
        each.first in lost or (each.first.op == ops.EITHER and covers(each.first, lost[0]))
        for each in program.calls(ops.PARAMETERS)
        if not each.inside(store.at.invocations[0] if store.at.invocations else store.at.entry)
    ):
        return True
    if any(
        each.at.born > store.at.born
        and each.value is not store.value
        and roles.MODULE in each.value.types
        and each.value is not owner
        and not covers(each.value, owner)
        and covers(each.value, lost[0])
        for each in program.events(AttributeSet)
    ):
        return True
    builder = next(iter(store.at.invocations), None)
    return any(
        builder and each.at.inside(builder) and each.at.born > store.at.born and each.reaches(store.value)
        for each in program.events(Unseen)
    )


def _only_moves(made: Call) -> bool:
    """`cuda()`, or a `to()` with no dtype, returns the parameter itself if that is on the device already."""
    return made.name in ("to", "cuda") and not any(
        isinstance(each, External) and each.root == "torch" for each in made.inputs[1:]
    )


def _starts_on_cpu(parameter: Value) -> bool:
    def sources(value: Value) -> Iterable[Value]:
        made = value.origin
        is_placed = made and ("device" in made.keywords or (made.op == ops.TO and _only_moves(made)))
        return () if is_placed or value.op in CREATIONS else inputs_of(value)

    return any(
        each.origin and each.op in CREATIONS and "device" not in each.origin.keywords
        for each in ancestors(parameter, sources)
    )


def _converted_parameter(store: AttributeSet, made: Call) -> Iterator[Report]:
    name = quote(store.at.node, store.name)
    if made.is_method and made.name in _COPYING_METHODS:
        if _only_moves(made) and not _starts_on_cpu(made.first):
            return
        cause = f".{made.name}() turns the parameter into a plain tensor whenever it has to copy it"
    elif made.op in _NEW_TENSOR_OPS:
        cause = "an operation on the parameter gives a plain tensor"
    else:
        return
    yield Report(
        store.at,
        f"{cause}, so {name} is not registered and never trained; make nn.Parameter(...) the outermost call",
        [(made, "the result is not a Parameter")],
    )
