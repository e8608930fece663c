"""Whether a module is in train or eval mode when it is called, and why."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import Event, after
from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Attribute, Const, External, Value
from flake8_mlbugs.core.values.sites import Entry, Loop, Site
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import FORWARD, FRAMEWORK, Applied, Forward, ModeSet
from flake8_mlbugs.queries.modes import callers
from flake8_mlbugs.queries.modes.evaluation import Usage, module_methods
from flake8_mlbugs.queries.modes.purposes import is_loaded
from flake8_mlbugs.queries.modes.switches import Modes, is_loading, leaving, may_switch, untouched_since_set
from flake8_mlbugs.queries.paths.absence import inside, since
from flake8_mlbugs.queries.paths.conditions import is_on_the_last_round, is_periodic, period_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import covers, gradients_off
from flake8_mlbugs.source.syntax import spells


class Since(Enum):
    """How the cause of a mode reaches the call."""

    EARLIER = auto()
    LAST_ROUND = auto()
    LAST_CALL = auto()
    """From an earlier call by a caller that is out of sight. The file suggests that it switches nothing."""
    PART_LOADED = auto()
    """`from_pretrained` set it for one part: building a module round that does not switch it."""


class Mode(NamedTuple):
    cause: Event
    """A switch, the module's construction, or a training step that it has been through."""
    since: Since = Since.EARLIER


def mode_of(program: Program, forward: Forward, *, training: bool) -> Mode | None:
    """Why the called module is in train mode on every path, or in eval mode on some path.

    None if it is not, or if unseen code may have switched it. The second is a gap.
    """
    return _train_mode(program, forward) if training else _eval_mode(program, forward)


def _train_mode(program: Program, forward: Forward) -> Mode | None:
    modes, trained = program.shared(Modes), program.shared(Usage).trained
    at, module = forward.at, forward.module
    last = modes.last_set_past(forward, lambda each: _is_frozen_for_training(program, each, at)).events
    # `train(was_training)` puts back a mode, and a training step since then shows which.
    restoring = {each for each in last if isinstance(each, ModeSet) and each.training is None}
    switches = [each for each in last if isinstance(each, ModeSet) and each not in restoring]
    if not all(modes.mode_set_by(each, module) for each in switches):
        return None

    def shows_it(event: Event) -> bool:
        # Whatever came before a training step, the module was trained in the mode that it is in now.
        return modes.may_set(event, module) or (event in trained and event.module is module)

    proof = program.never(leaving(True), of=module, between=since(at, shows_it, within=at.entry))
    if proof is None or not restoring.isdisjoint(proof.ends) or (restoring and not switches):
        return None
    if proof.ends and not proof.open and not any(map(_stands_for_any_instance, proof.ends)):
        return Mode([*switches, *filter(_is_new, last), *proof.ends][0])
    if proof.open and (switch := _trains_until(program, switches, forward)):
        return Mode(switch)
    if not last:
        if found := _mode_of_the_original(program, forward) or _built_for_serving(program, forward):
            return found
        if switch := callers.left_training(program, forward):
            return Mode(switch, Since.LAST_CALL)
        if not at.entry.caller:
            program.is_unknown(module, at)  # it has the mode that its maker left it in
    program.hold_back(at, at.entry.caller)
    return None


def _is_frozen_for_training(program: Program, switch: ModeSet, at: Site) -> bool:
    """One named part, such as a teacher, is put in eval mode before training. `modules()` may be all."""
    is_one_part = getattr(switch.module, "name", None) != "module"
    return is_one_part and program.shared(Usage).trains_between(switch.at, at)


def _trains_until(program: Program, switches: list[ModeSet], forward: Forward) -> ModeSet | None:
    """A `train()` in a loop that also holds the call: only the first round has the caller's mode."""
    usage = program.shared(Usage)
    loops = [each for each in forward.at.loops if usage.trains_in(each)]
    return next((each for each in switches if any(map(each.at.inside, loops))), None)


def _stands_for_any_instance(event: Event) -> bool:
    return isinstance(event, Constructed) and event.instance.symbolic


def _is_new(event: Event) -> bool:
    return isinstance(event, Constructed) and not event.instance.symbolic


def _mode_of_the_original(program: Program, forward: Forward) -> Mode | None:
    """A deep copy starts in the mode that its original was in."""
    copied = forward.module.origin
    if copied is None or copied.name != "copy.deepcopy" or copied.entry is not forward.at.entry:
        return None
    return _train_mode(program, Forward(copied, copied.first))


def _built_for_serving(program: Program, forward: Forward) -> Mode | None:
    """A global, or an attribute of a plain object, built elsewhere, that nothing ever switches."""
    at, module = forward.at, forward.module
    if module_methods(at) or FRAMEWORK in at.ambient or not is_loaded(program, forward):
        return None
    built = (each for each in program.events(Constructed) if each.instance is module and _is_new(each))
    if (cause := next(built, None)) is None or spells(at.module, ".eval("):
        return None
    switching = leaving(None)._replace(hidden_in=_does_more_than_register)
    runs = program.events(Entry)
    return (
        Mode(cause) if all(program.never(switching, of=module, between=inside(e, at)) for e in runs) else None
    )


def _does_more_than_register(program: Program, unseen: Unseen, module: Value) -> bool:
    """Unseen code that is only given functions, as a web framework's decorator is, does what they do."""
    given = {type(each) for each in unseen.at.inputs[unseen.at.is_method :]}
    return given - {Const} != {Function} and may_switch(program, unseen, module)


def _eval_mode(program: Program, forward: Forward) -> Mode | None:
    modes = program.shared(Modes)
    last = modes.last_set_past(forward, lambda each: True)
    for switch in last.events:
        if _follows_a_setting(switch):
            continue
        is_last_round = switch in last.next_iteration
        if modes.mode_set_by(switch, forward.module) is False and _stays(
            program, switch, forward, is_last_round
        ):
            return Mode(switch, Since.LAST_ROUND if is_last_round else Since.EARLIER)
    if any(isinstance(each, ModeSet) for each in modes.last_set(forward).events):
        return None
    if left := callers.left_evaluating(program, forward):
        found = Mode(left, Since.LAST_CALL)
    elif not last.open and (part := _loaded_part(program, forward)):
        found = Mode(part, Since.PART_LOADED)
    else:
        if last.open and any(modes.mode_set_by(e, forward.module) is False for e in program.events(ModeSet)):
            program.hold_back(forward.at, forward.at.entry.caller)
        return None
    return found if untouched_since_set(program, forward) else None


def _follows_a_setting(switch: Event) -> bool:
    """`model.train(config.use_dropout)` sets the mode that the user asks for."""
    given = switch.at.inputs[1:] if isinstance(switch, ModeSet) and isinstance(switch.at, Call) else ()
    return any(isinstance(each, (Attribute, External)) for each in given) and not is_loading(switch)


def _stays(program: Program, switch: Event, forward: Forward, is_last_round: bool) -> bool:
    """Whether no path from an `eval()` to the call, and no branch beside it, may be meant to undo it."""
    modes, at, module = program.shared(Modes), forward.at, forward.module
    loop = next((each for each in at.loops if is_last_round and switch.at.inside(each)), None)

    if loop and (
        is_on_the_last_round(switch.at, loop)
        or not after(switch, lambda each: each is switch, within=loop).events
    ):
        return False  # no round of this loop follows it

    def starts(event: Event) -> bool:
        if modes.mode_set_by(event, module) is False:
            return True
        if loop and at.born < event.at.born < switch.at.born:
            return True  # it comes before the switch in its round, and so cannot undo it
        return not loop and event.at.born < switch.at.born and compatible(event.at.guards, switch.at.guards)

    undoing = leaving(False)
    if loop and (others := _other_interludes(program, switch, loop)):
        leaves = undoing.done_by
        undoing = undoing._replace(done_by=lambda *asked: asked[1] not in others and leaves(*asked))
    proof = program.never(undoing, of=module, between=since(at, starts, within=loop or at.entry))
    return proof is not None and not proof.first(Constructed, lambda each: modes.may_set(each, module))


def _other_interludes(program: Program, switch: Event, loop: Loop) -> set[ModeSet]:
    """The `train()`s that only end an `eval()` of their own, on rounds that need not be those of `switch`."""
    own = [each for each in switch.at.guards_within(loop) if is_periodic(each)]

    def is_apart(guard: Guard) -> bool:
        period = period_of(guard)
        coincides = period and any((mine := period_of(each)) and mine % period == 0 for each in own)
        return is_periodic(guard) and not coincides and all(guard.key != each.key for each in own)

    switches = program.events(ModeSet, loop)
    evals = [each for each in switches if each.training is False]
    return {
        each
        for each in switches
        if each.training
        and any(
            is_apart(guard) and any(guard in e.at.guards and e.at.born < each.at.born for e in evals)
            for guard in each.at.guards_within(loop)
        )
    }


def _loaded_part(program: Program, forward: Forward) -> ModeSet | None:
    """A part with dropout that runs with gradients on, if loading is all that has switched the module."""
    modes, run = program.shared(Modes), forward.at.entry
    earlier = (each for each in program.events(ModeSet, run) if each.at.born < forward.at.born)
    switches = [each for each in earlier if modes.may_set(each, forward.module)]
    if not switches or not all(map(is_loading, switches)):
        return None
    applied = program.events(Applied, run)
    recorded = {each.module for each in applied if FORWARD in each.at.ambient and not gradients_off(each.at)}
    parts = (each for each in switches if each.module in recorded and roles.DROPOUT in each.module.types)
    return next((each for each in parts if covers(forward.module, each.module)), None)
