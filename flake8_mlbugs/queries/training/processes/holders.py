"""Which of the weights that get gradients no optimizer holds."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, ancestors_through
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Const,
    Object,
    Value,
    outermost_owner,
    with_owners,
)
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    PRETRAINED,
    READY_MADE,
    WEIGHTED,
    AttributeSet,
    Backward,
    ChangedInPlace,
    Constructed,
    GradientsRead,
    ItemSet,
    ModeSet,
    ParametersGiven,
    Step,
    Unseen,
    WeightsLoaded,
)
from flake8_mlbugs.queries.autograd.freezing import may_be_frozen
from flake8_mlbugs.queries.paths import Effect, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import (
    gradients_off,
    has_weights_to_learn,
    parameter_owners,
    parts_of,
)
from flake8_mlbugs.queries.training.updates import HeldGradients

_STARTS = frozenset({ops.RANDOM, ops.NEW})
_SHAPING = ARITHMETIC | {ops.TO, ops.LOG, ops.CAST, ops.TENSOR}
_VIEWS = frozenset({ops.DATA, ops.DETACH, ops.GETITEM, ops.ATTRIBUTE, ops.PARAMETER, ops.PARAMETERS})
_NEUTRAL = ("zero_", "fill_", "normal_", "uniform_", "mul_", "div_")


def unheld_weights(program: Program) -> Iterator[tuple[Value, Backward, Step]]:
    """Each largest module or lone parameter that starts at random, gets gradients and is in no optimizer."""
    if not program.events(Step) or not (held := _all_held(program)):
        return
    # Nearly always the optimizers hold every network whole, which spares the walk through the loss.
    loose = _loose_weights(program, held)
    for backward in program.events(Backward) if loose else ():
        loop = next((each for each in backward.at.loops if program.events(Step, each)), None)
        used = _weights_used(program, backward) if loop and _trains_a_network(program, loop) else {}
        for weight in loose:
            if loop and weight in used and weight.born < loop.born:
                module = _largest_around(program, weight, held)
                if _is_left_out(program, module, backward, used[weight]):
                    yield module, backward, program.events(Step, loop)[0]


def _trains_a_network(program: Program, loop: Loop) -> bool:
    """As opposed to an input, which is searched for through networks that stay as they are."""
    held = (program.shared(HeldGradients).held(each.optimizer) for each in program.events(Step, loop))
    return any(roles.TENSOR not in each.types for owners in held for each in owners or ())


def _weights_used(program: Program, backward: Backward) -> dict[Value, Site]:
    used: dict[Value, Site] = {}
    for each in program.shared(HeldGradients).sources(backward.loss):
        if each.op == ops.NEW_PARAMETER:
            used[each] = backward.at
        elif (call := each.origin) and call.layer and not gradients_off(call):
            used[call.layer] = call
    return used


def _all_held(program: Program) -> set[Value] | None:
    """All that some optimizer holds. None if some of it is out of sight."""
    gradients = program.shared(HeldGradients)
    optimizers = [each.optimizer for each in program.events(Step)]
    optimizers += [each.optimizer for each in program.events(ParametersGiven)]
    held: set[Value] = set()
    for optimizer in dict.fromkeys(optimizers):
        owners = gradients.held(optimizer)
        if owners is None:
            return None
        for owner in set(owners) - held:
            # What is taken out of a library's model, as its `children()` are, cannot be told from the rest.
            held.update(part for each in parts_of(owner) for part in with_owners(each))
            if any(not outermost_owner(each).types for each in owner.options()) and not _is_made(owner):
                return None
    return held


def _is_made(module: Value) -> bool:
    """Whether an unknown came from a call that was given no module, and so holds none of those in sight."""
    return not any(roles.MODULE in each.types for each in ancestors(module)) and not any(
        isinstance(each, Attribute) and isinstance(each.owner, Object) for each in with_owners(module)
    )


def _loose_weights(program: Program, held: set[Value]) -> list[Value]:
    built = [each.instance for each in program.events(Constructed) if WEIGHTED in each.instance.types]
    lone = [each.result for each in program.calls(ops.NEW_PARAMETER) if each.result and _starts_blank(each)]
    loose = [each for each in (*built, *lone) if each not in held]
    if not loose:
        return []
    # Another run may build the same module anew, and give that one to an optimizer.
    places = {_place_of(each.origin) for each in held if each.origin and WEIGHTED in each.types}
    whole = {each.origin.node for each in built if each.origin and READY_MADE in each.types}
    attached = {
        part
        for each in program.events(AttributeSet)
        if not held.isdisjoint(each.owner.options())
        for part in parts_of(each.value)
    }
    return [
        each
        for each in loose
        if (made := each.origin)
        and PRETRAINED not in each.types
        and (READY_MADE in each.types or made.node not in whole)
        and each not in attached
        and _place_of(made) not in places
        and held.isdisjoint(_builders_of(made))
        and held.isdisjoint(parts_of(each))
        and has_weights_to_learn(each)
    ]


def _place_of(made: Call) -> tuple[object, ...]:
    """The code that builds a layer, up to the outermost constructor."""
    within = [place for place, each in enumerate(made.invocations, 1) if each.function.name == "__init__"]
    return tuple(each.node for each in made.route[: max(within, default=0) + 1])


def _builders_of(made: Call) -> list[Value]:
    """The modules whose constructors were running. Where they keep the layer may have been lost."""
    constructors = (each for each in made.invocations if each.function.name == "__init__")
    return [owner for each in constructors for owner in list(each.arguments.values())[:1]]


def _starts_blank(parameter: Call) -> bool:
    """As opposed to a table or a filter, which is only wrapped so that it moves with the module."""
    parts = [each for each in ancestors_through(parameter.first, _SHAPING) if each.op not in _SHAPING]
    return all(each.op in _STARTS or isinstance(each, Const) for each in parts)


def _largest_around(program: Program, weight: Value, held: set[Value]) -> Value:
    for each in reversed(program.events(Constructed)):
        module = each.instance
        parts = set(parts_of(module)) if roles.MODULE in module.types and module not in held else set()
        if weight in parts and held.isdisjoint(parts):
            return module
    return weight


def _is_left_out(program: Program, module: Value, backward: Backward, used: Site) -> bool:
    made = module.origin
    if made is None or not compatible(made.guards, used.guards) or may_be_frozen(program, module):
        return False
    if any(isinstance(each, Object) and each.incomplete for each in parts_of(module)):
        return False
    effect = Effect(_SETTING, _sets, _may_take)
    entries = dict.fromkeys((made.entry, backward.at.entry))
    return all(program.never(effect, of=module, between=inside(each, used)) for each in entries)


_SETTING = (WeightsLoaded, ModeSet, ChangedInPlace, AttributeSet, ItemSet, GradientsRead, ops.STATE_DICT)


def _sets(program: Program, event: Note | Call, module: Value) -> bool:
    """Whether the weights are loaded, written or updated by hand, or the module is kept for inference."""
    match event:
        case WeightsLoaded():
            return _touches(event.module, module)
        case ModeSet():
            own = {each.training for each in program.events(ModeSet) if each.module is module}
            return own == {False}
        case ChangedInPlace():
            return event.at.name not in _NEUTRAL and _is_weight_of(event.target, module)
        case AttributeSet() if event.name in ("weight", "data"):
            return event.value is not module and _is_weight_of(event.owner, module)
        case ItemSet() | GradientsRead():
            return _is_weight_of(event.owner, module)
        case Call():
            steps = program.events(Step, event.entry)
            return not (steps and event.born > steps[0].at.born) and _touches(event.first, module)
    return False


def _is_weight_of(value: Value, module: Value) -> bool:
    parts = set(parts_of(module))
    return any(
        each in parts or any(_touches(owner, module) for owner in _owners(each))
        for each in ancestors_through(value, _VIEWS)
    )


def _owners(value: Value) -> list[Value]:
    return (parameter_owners(value) if value.op == ops.PARAMETERS else None) or []


def _touches(other: Value, module: Value) -> bool:
    return module in parts_of(other) or not with_owners(other).isdisjoint(parts_of(module))


def _may_take(program: Program, unseen: Unseen, module: Value) -> bool:
    """Unseen code that is handed the module may load, freeze or optimize it. A forward pass does not."""
    call = unseen.at
    if call.born < module.born:
        return False
    given = call.inputs[call.is_method :]
    if any(_is_weight_of(each, module) for each in given):
        return True
    return unseen.holdings.holds(given, module) if call.ambient.get(FORWARD) else unseen.reaches(module)
