"""Which layers and parameters are in a module's tables, and so are trained, saved and moved with it."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.core.flow.notes import AttributeSet, Constructed
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Choice,
    Data,
    Dict,
    List,
    Object,
    Tuple,
    Value,
    contents_of,
)
from flake8_mlbugs.core.values.sites import Entry
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import READY_MADE, Applied
from flake8_mlbugs.queries.modes.evaluation import module_methods, receiver_of
from flake8_mlbugs.queries.paths.absence import Effect, inside
from flake8_mlbugs.queries.paths.suspects import Deed, is_ruled_out
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import covers, has_weights_to_learn
from flake8_mlbugs.source.syntax import imports, nodes_in

_LAYERS = frozenset(
    {"layers", "blocks", "stages", "experts", "heads", "convs", "blks", "resblocks", "resnets", "attentions"}
    | {"encoders", "decoders", "necks", "branches", "mlps", "linears", "projs", "adapters", "embeddings"}
)
_LAYER_CLASSES = ("Layer", "Block")
_ADOPTING = Deed(
    frozenset({"add_module", "register_module", "register_parameter", "_modules", "ModuleList"}),
    frozenset({"add", "register", "module", "modules", "wrap", "build", "setup", "set", "make", "create"}),
)
_OWN_BOOKKEEPING = ("parameters", "state_dict", "__setattr__")


def is_a_network(owner: Value) -> bool:
    """A module; or, in PyTorch code, a class with a `forward` whose library base is not known."""
    if roles.MODULE in owner.types:
        return True
    cls = owner.cls if isinstance(owner, Object) and owner.is_duck else None
    return bool(cls and imports(cls.at.module, "torch") and any("forward" in e.pending for e in cls.lineage))


def outermost_built(store: AttributeSet, owner: Object) -> Object:
    """The outermost module under construction: layers that it builds for a part are its own."""
    builders = [receiver_of(each) for each in module_methods(store.at) if each.function.name == "__init__"]
    root = builders[-1] if builders else owner
    return root if isinstance(root, Object) and root.born < owner.born else owner


def _listed_parameters(owner: Object) -> set[Value]:
    """The layers whose `parameters()` the module keeps in a `ParameterList`."""
    lists = [each.arguments for each in owner.vars.values() if "torch.nn.ParameterList" in each.types]
    given = [item for made in lists if made for each in made.inputs for item in nested_in(each)]
    calls = [each.origin for item in given for each in ancestors(item) if each.op == ops.PARAMETERS]
    return {layer for call in calls if call for layer in call.first.options()}


def unregistered_members(program: Program, store: AttributeSet, owner: Object) -> list[Value]:
    """The module's own weights in a plain container, if it is proved that nothing else looks after them."""
    container, held, root = store.value, owner.vars.get(store.name), outermost_built(store, owner)
    if not held or container not in held.options() or owner.incomplete or root.incomplete:
        return []
    nested = list(nested_in(container))
    unlikely = {option for each in nested if _seldom_has_weights(each) for option in each.options()}
    members = [each for each in nested if not isinstance(each, Choice) and each not in unlikely]
    own = [
        each
        for each in members
        if _is_own(program, each, root) or _is_unseen_layer(program, each, store, root)
    ]
    registered = (
        _registered(owner) | _registered(root) | program.shared(_registered_anywhere) if own else set()
    )
    listed = _listed_parameters(owner) if own else set()
    lost = [each for each in own if each not in registered and each not in listed]
    lost = [each for each in lost if READY_MADE not in each.types or _is_run_whole(program, each)]
    lineage = [cls for each in (owner, root) if each.cls for cls in each.cls.lineage]
    if not lost or any(name in each.pending for each in lineage for name in _OWN_BOOKKEEPING):
        return []
    at = store.at
    builder = at.invocations[0] if at.invocations else at.entry

    def adopts(program: Program, event: AttributeSet | Call, layer: Value) -> bool:
        if isinstance(event, Call):
            is_of_it = event.first in lost or (event.first.op == ops.EITHER and covers(event.first, layer))
            return is_of_it and not event.inside(builder)
        other = event.value
        is_later_module = event.at.born > at.born and roles.MODULE in other.types
        return is_later_module and covers(other, layer) and not covers(other, owner)

    def may_adopt(program: Program, unseen: Unseen, layer: Value) -> bool:
        if layer.born < unseen.at.born < root.born:
            return unseen.reaches(layer)
        if not (unseen.at.born > at.born and unseen.at.inside(builder) and unseen.reaches(container)):
            return False
        return unseen.at.name != "post_init" and not is_ruled_out(program, unseen, _ADOPTING, container)

    adopting = Effect((ops.PARAMETERS, AttributeSet), adopts, may_adopt)
    runs = program.events(Entry)
    return lost if all(program.never(adopting, of=lost[0], between=inside(each, at)) for each in runs) else []


def _is_run_whole(program: Program, network: Value) -> bool:
    """A library's network that is never called may only be a stock of layers, which are registered."""
    return any(covers(each.module, network) for each in program.events(Applied))


def _seldom_has_weights(member: Value) -> bool:
    """One entry of a table in which most layers have none, as `PReLU` is among the activations."""
    layers = [each for each in member.options() if roles.MODULE in each.types]
    return 3 * sum(map(has_weights_to_learn, layers)) < len(layers) and isinstance(member, Choice)


def _is_own(program: Program, member: Value, owner: Object) -> bool:
    """A layer or parameter with weights to learn, built by the owner, or for it and for no other module."""
    if not (roles.MODULE in member.types or member.op == ops.NEW_PARAMETER) or not has_weights_to_learn(
        member
    ):
        return False
    if member.born > owner.born:
        return True
    made, built = member.origin, owner.origin
    if not (isinstance(member, Object) and made and built) or made.entry is not built.entry:
        return False
    # A network of the project's own may be a teacher or in an ensemble, unless it is written in place.
    if READY_MADE in member.types or (member.cls and made.node not in nodes_in((built.node,))):
        return False
    return member not in program.shared(_registered_anywhere)


def _is_unseen_layer(program: Program, value: Value, store: AttributeSet, owner: Object) -> bool:
    """An unknown that is called, and is copied over and over (only weights are worth that) or named so."""
    made = value.origin
    if made is None or not value.is_duck or value.born < owner.born:
        return False
    is_cloned = made.name == "copy.deepcopy" and bool(made.loops) and made.loops[0].born > owner.born
    is_given = made.op == ops.ELEMENT and isinstance(made.first, Argument)
    is_built = isinstance(value, Object) and not value.cls
    is_named = not _LAYERS.isdisjoint(hints.words(store.name))
    if is_built and not is_named:
        is_named = made.name.endswith(_LAYER_CLASSES)
    is_made = made.unseen is not None and made.unseen.reason is Reason.CALL and bool(made.loops)
    if not (is_cloned or ((is_given or is_built or is_made) and is_named)):
        return False
    return any(each.module is value for each in program.events(Applied)) or any(
        each.callee is value and each.at.name == "__call__" for each in program.events(Unseen)
    )


def _registered_anywhere(program: Program) -> set[Value]:
    modules = [each.instance for each in program.events(Constructed) if roles.MODULE in each.instance.types]
    return {part for each in modules for part in _registered(each) if part is not each}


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
