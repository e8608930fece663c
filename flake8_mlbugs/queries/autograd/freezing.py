"""Where `requires_grad` is switched on or off."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from flake8_mlbugs.core.flow.guards import truth_of
from flake8_mlbugs.core.flow.notes import AttributeSet, ItemSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Const, Object, Value, outermost_owner
from flake8_mlbugs.core.values.sites import Region, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Backward, GradientSwitched
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import Effect, Never, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import covers, overlap, parameter_owners

_MAY_GIVE_PART = (None, ops.ELEMENT, ops.UNPACK, ops.GETITEM, ops.EITHER, ops.CALL, ops.PARAMETER)


def switches(program: Program) -> list[GradientSwitched]:
    """By method or by assignment, in the order of the run. Use through `program.shared`."""
    assigned = filter(None, map(_as_switch, program.events(AttributeSet)))
    return sorted([*assigned, *program.events(GradientSwitched)], key=lambda each: each.at.born)


def is_new_layer(program: Program, layer: Value, at: Site) -> bool:
    """Whether the running function has built this layer of a library, and nothing was frozen since."""
    made = layer.origin
    if not (made and made.name.startswith("torch.nn.") and made.invocations == at.invocations):
        return False
    is_plain = all(not isinstance(each, Object) for each in made.inputs) and "pretrained" not in made.name
    later = (each for each in program.shared(switches) if each.at.born > made.born)
    return is_plain and all(each.on is True for each in later)


def _as_switch(event: GradientSwitched | AttributeSet) -> GradientSwitched | None:
    if isinstance(event, GradientSwitched):
        return event
    is_flag = event.name == "requires_grad" and roles.MODULE not in event.owner.types
    return GradientSwitched(event.at, event.owner, truth_of(event.value)) if is_flag else None


def switched_owners(switch: GradientSwitched) -> list[Value]:
    """The modules or single tensors that a switch touches."""
    target = switch.target
    if all(each.op == ops.PARAMETER for each in target.options()):
        return parameter_owners(target) or [target]
    return [target]


def may_be_frozen(program: Program, *owners: Value) -> bool:
    """Whether some switch in sight may turn off the gradients of a part of these modules or tensors."""
    frozen = (owner for each in program.shared(switches) if not each.on for owner in switched_owners(each))
    return any(overlap(one, other) for other in frozen for one in owners)


def stays_frozen(
    program: Program, freeze: GradientSwitched, frozen: Value, training: Site | None = None
) -> Never | None:
    """The proof that nothing turns a part of the module on again: not later, and not in any other run."""
    start = freeze.at
    later = (each.at.born for each in program.events(Backward, start.entry) if each.at.born > start.born)
    trained = training.born if training else next(later, inf)

    def thaws(program: Program, event: GradientSwitched | AttributeSet, model: Value) -> bool:
        at, switch = event.at, _as_switch(event)
        if not switch or switch.on is False:
            return False
        is_later = at.entry is not start.entry or at.born > start.born or any(map(at.inside, start.loops))
        return is_later and any(_may_be_part(model, each) for each in switched_owners(switch))

    def may_thaw(program: Program, unseen: Unseen, model: Value) -> bool:
        at = unseen.at
        is_in_time = at.entry is start.entry and start.born < at.born < trained
        return is_in_time and (unseen.reaches(model) or any(covers(model, each) for each in at.inputs))

    thawing, proof = Effect((GradientSwitched, AttributeSet), thaws, may_thaw), None
    others = dict.fromkeys(each.at.entry for each in program.shared(switches) if each.on is not False)
    for entry in (*others, start.entry):
        if not (proof := program.never(thawing, of=frozen, between=inside(entry, start))):
            break
    return proof


def _may_be_part(model: Value, value: Value) -> bool:
    if overlap(model, value):
        return True
    value = outermost_owner(value)
    if isinstance(value, Object):
        return not isinstance(model, Object)
    return value.op in _MAY_GIVE_PART or str(value.op).startswith((".", "builtins."))


def _is_within(at: Site, owner: Value) -> bool:
    """Whether one of the owner's methods is running."""
    return owner in [
        next(iter(each.arguments.values()), None) for each in at.invocations if each.function.owner
    ]


def attached_to(program: Program, model: Value, within: Region | None = None) -> Iterator[tuple[Site, Value]]:
    """The layers put into a model after it was made."""
    for at, holder, layer in program.shared(_set_from_outside):
        if (not within or at.inside(within)) and covers(model, holder):
            yield at, layer


def _set_from_outside(program: Program) -> list[tuple[Site, Value, Value]]:
    notes: list[AttributeSet | ItemSet] = [*program.events(AttributeSet), *program.events(ItemSet)]
    assigned = [
        (each.at, unwrapped(each.owner, frozenset({ops.GETITEM})), each.value)
        for each in notes
        if type(each.value) is not Const and not _is_within(each.at, each.owner)
    ]
    registered = program.calls(Op(".register_parameter"))
    return assigned + [
        (each, each.first, each.inputs[-1]) for each in registered if not _is_within(each, each.first)
    ]
