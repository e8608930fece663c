"""Links between optimizers, modules and losses."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.effort import spend
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in, new_ancestors
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Data,
    Dict,
    Entity,
    List,
    Object,
    Tuple,
    Value,
    contents_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FORWARD, GRAD, PRETRAINED, WEIGHTED, Backward, Forward
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import ADDED_GROUPS, MANAGED
from flake8_mlbugs.queries.program import Program

GRAPH_CUTS = frozenset(
    {
        ops.DETACH,
        ops.DATA,
        ops.ITEM,
        ops.NUMPY,
        ops.TOLIST,
        ops.SHAPE,
        ops.SIZE,
        ops.LEN,
        ops.SAMPLE,
        ops.ARGMAX,
        ops.ARGMIN,
    }
)
"""Operations that no gradient flows back through."""
MEASURES = frozenset({ops.SHAPE, ops.SIZE, ops.LEN})
"""Operations that read no element of a tensor."""

CREATIONS = frozenset(
    {
        ops.NEW,
        ops.RANDOM,
        ops.TENSOR,
        ops.ARANGE,
        ops.LINSPACE,
        ops.EYE,
        Op("torch.normal"),
        Op("torch.randperm"),
    }
)
"""Operations that make a tensor from sizes or plain data: on the CPU, unless they are given a device."""

_HOLDERS = frozenset({Tuple, List, Dict, Choice})


def _parts(value: Value) -> Iterable[Value]:
    if type(value) in _HOLDERS or (isinstance(value, Object) and roles.MODULE in value.types):
        return contents_of(value)
    return ()


def parts_of(module: Value) -> Iterator[Value]:
    """A module and everything that it holds, through submodules and containers."""
    return chain((module,), _parts_below(module))


def _parts_below(module: Value) -> Collection[Value]:
    if module.parts is None:
        if not _parts(module):
            return ()
        module.parts = dict.fromkeys(islice(ancestors(module, _parts), 1, None))
    return module.parts


def covers(outer: Value, inner: Value) -> bool:
    """Whether `inner` is, or may be, `outer` or a part of it."""
    if outer is inner:
        return True
    spend(1)
    if type(inner) is Object:
        return inner in _parts_below(outer)
    meant = standing_for(inner)
    return outer in meant or any(map(_parts_below(outer).__contains__, meant))


def standing_for(module: Value) -> set[Value]:
    """What a module may be, and what it is an unknown attribute of."""
    found: set[Value] = set()
    for each in (module, *module.options()):
        found.add(each)
        while isinstance(each, Attribute):
            found.update((each := each.owner, *each.options()))
    return found


def overlap(one: Value, other: Value) -> bool:
    return covers(one, other) or covers(other, one)


def is_fully_known(module: Value) -> bool:
    """Whether every layer of a module is in sight."""
    if not all(isinstance(each, Object) for each in module.options()):
        return False
    return not any(
        part.incomplete or part.is_duck or roles.OPAQUE in part.types
        if isinstance(part, Object)
        else _is_a_given_network(part)
        for part in parts_of(module)
    )


def _is_a_given_network(part: Value) -> bool:
    """What a caller or a factory out of sight supplies, and is annotated, used or named as a network."""
    is_supplied = type(part) is Argument or bool(part.origin and part.origin.unseen)
    if not is_supplied or hints.named(part, hints.LOSS | {"act", "activation"}):
        return False
    is_used_as_one = isinstance(part, Entity) and roles.LEARNT_MODULE in part.vars
    return (
        roles.MODULE in part.types
        or is_used_as_one
        or any(hints.MODEL.intersection(hints.words(each)[-1:]) for each in part.names)
    )


def has_weights(module: Value) -> bool:
    """Whether a module surely holds parameters. One that was unpickled is taken to."""
    return any(_is_weighted(part) or part.op == Op("torch.load") for part in parts_of(module))


def is_weightless(module: Value) -> bool:
    """Whether a module surely holds no parameter: it is all in sight, and holds no tensor or unknown."""
    return is_fully_known(module) and not any(
        WEIGHTED in part.types or (isinstance(part, Data) and not _is_plain(part))
        for part in parts_of(module)
    )


def _is_plain(value: Value) -> bool:
    return bool(value.types) and value.types[0] in (
        "builtins.int",
        "builtins.float",
        "builtins.str",
        "builtins.bool",
    )


def has_weights_to_learn(value: Value) -> bool:
    """Whether a module or tensor surely is, or holds, a parameter that starts at random and is trainable."""
    return any(_is_weighted(part) and PRETRAINED not in part.types for part in parts_of(value))


def _is_weighted(part: Value) -> bool:
    if WEIGHTED in part.types and isinstance(part, Object):
        made = part.arguments
        return not made or all(made.const(flag, True) is True for flag in ("affine", "elementwise_affine"))
    made = part.origin
    return made is not None and made.op == ops.NEW_PARAMETER and made.const("requires_grad", True) is True


def held_by(optimizer: Value) -> list[Value] | None:
    """The modules and single parameters that an optimizer was given; None if some are out of sight."""
    held: list[Value] = []
    for each in optimizer.options():
        given = each.arguments["params"] if isinstance(each, Object) and each.arguments else None
        owners = parameter_owners(given) if given else None
        if owners and isinstance(each, Object) and (added := each.vars.get(ADDED_GROUPS)):
            more = parameter_owners(added)
            owners = more and owners + more
        if owners is None:
            return None
        held += owners
    return held


def parameter_owners(parameters: Value) -> list[Value] | None:
    """The modules and single parameters behind a collection of parameters; None if some are out of sight."""

    def sources(value: Value) -> Iterable[Value]:
        if isinstance(value, Dict):
            group = value.vars.get(("params",))
            return [group] if group else contents_of(value)
        return () if value.op == ops.PARAMETERS or _is_weight(value) else inputs_of(value)

    owners = []
    for value in ancestors(parameters, sources):
        if value.origin and value.op == ops.PARAMETERS:
            owners.append(value.origin.args[0])
        elif _is_weight(value):
            owners.append(value)
        elif isinstance(value, Data) and value.op not in (
            ops.EITHER,
            ops.CARRIED,
            ops.ELEMENT,
            ops.UNPACK,
            ops.ADD,
            ops.PARAMETER,
        ):
            return None
    return owners or None


def _is_weight(value: Value) -> bool:
    return (
        isinstance(value, Data)
        and roles.TENSOR in value.types
        and value.op not in (ops.PARAMETER, ops.EITHER)
    )


def may_update(optimizer: Value, module: Value) -> bool | None:
    """Whether an optimizer holds some of a module's parameters; None if that is out of sight."""
    held = held_by(optimizer)
    return None if held is None else any(overlap(each, module) for each in held)


def is_managed(value: Value) -> bool:
    """Whether a framework prepared it, and so sees to its device, sharding and loss scaling."""
    return any(isinstance(each, Entity) and MANAGED in each.vars for each in (value, *value.options()))


def gradients_off(at: Site) -> bool:
    """Whether the site surely runs under `no_grad` or the like."""
    return at.context.ambient.get(GRAD) is not None


def keeps_the_graph(call: Call) -> bool:
    """`list(tensor)` gives rows that are tensors, and the `data` of a packed sequence is its tensor."""
    if call.op == ops.TOLIST:
        return call.name.startswith(("builtins.", "collections."))
    return call.name == "data" and any(
        each.origin and each.origin.name.startswith("torch.nn.utils.rnn.pack_")
        for each in ancestors(call.first, _still_packed)
    )


def _still_packed(value: Value) -> Iterable[Value]:
    is_passed_on = value.op in (ops.RNN, ops.UNPACK, ops.GETITEM, ops.TO, ops.EITHER)
    return inputs_of(value) if is_passed_on else ()


def differentiable_inputs(value: Value) -> Iterable[Value]:
    """The inputs that a gradient of `value` flows back to."""
    call = value.origin
    if call is None or not isinstance(value, Data):
        return inputs_of(value)
    if type(value) is Attribute and value.name in ("dtype", "device"):
        return ()
    if call.op in GRAPH_CUTS and not keeps_the_graph(call):
        return ()
    if call.context.ambient.get(GRAD) is not None and call.op != ops.EITHER:
        return ()
    return call.inputs if call.keywords or call.rest else call.args


def forwards_behind(value: Value, *, differentiable: bool) -> list[Forward]:
    """The outermost network calls that a value was computed from."""
    behind = ancestors(value, differentiable_inputs if differentiable else _contributions)
    return list(_forwards_among(behind, differentiable))


def new_forwards_behind(values: Iterable[Value], seen: set[Value]) -> Iterator[Forward]:
    """As `forwards_behind`, with or without a gradient, but not by way of what earlier walks have `seen`."""
    return _forwards_among(new_ancestors(values, seen, _contributions), False)


def _contributions(value: Value) -> Iterable[Value]:
    call = value.origin
    if call and call.op in MEASURES:
        return ()
    return (
        call.args if call and type(value) is Data and not (call.keywords or call.rest) else inputs_of(value)
    )


def _forwards_among(values: Iterable[Value], differentiable: bool) -> Iterator[Forward]:
    seen: set[Forward] = set()
    last = None
    for each in values:
        call = each.origin
        forward = call.context.ambient.get(FORWARD) if call else None
        # A setting that is first read inside a call is as old as its owner, and is no result of the call.
        if call and forward and forward is not last and each.born > forward.at.born:
            if not (differentiable and gradients_off(call)):
                last = forward
                if (root := forward.root) not in seen:
                    seen.add(root)
                    yield root


def trained_forwards(program: Program) -> dict[Backward, list[Forward]]:
    """For each backward, the network calls that its gradient flows into. Use through `program.shared`."""
    recorded = [each for each in program.events(Forward) if not _records_no_graph(each)]
    trained: dict[Backward, list[Forward]] = {}
    for backward in program.events(Backward):
        found = trained[backward] = []
        # Once every earlier call is found, the walk need not go on through the layers.
        missing = bisect_left(recorded, backward.at.born, key=lambda each: each.at.born)
        behind = ancestors(backward.loss, differentiable_inputs)
        for forward in _forwards_among(behind, True) if missing else ():
            found.append(forward)
            missing -= not _records_no_graph(forward)
            if not missing:
                break
    return trained


def _records_no_graph(forward: Forward) -> bool:
    if not gradients_off(forward.at):
        return False
    made = forward.result.origin if forward.result else None
    return made is not None and gradients_off(made)


def keeps_only_trainable(parameters: Value) -> bool:
    """Whether they come from a `filter` or comprehension that tests `requires_grad`."""
    return any(
        isinstance(node, ast.Attribute) and node.attr == "requires_grad"
        for each in nested_in(parameters)
        if isinstance(each, List) and each.origin
        for node in ast.walk(each.origin.node)
    )


def keeps_running_state(optimizer: Object) -> bool:
    """Whether an optimizer has momentum or averages, which a new one starts without."""
    made = optimizer.arguments
    if "torch.optim.SGD" in optimizer.types:
        return made is not None and made.const("momentum", 0) != 0 and not made.open_keywords
    return optimizer.cls is None and optimizer.types[0].rpartition(".")[2] not in ("LBFGS", "Unnamed")
