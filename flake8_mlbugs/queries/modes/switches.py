"""What puts a module in train or eval mode."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property

from flake8_mlbugs.core.flow.events import Event, Reach, last_among
from flake8_mlbugs.core.flow.notes import AttributeSet, Constructed
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Attribute, Object, Value, contents_of, outermost_owner
from flake8_mlbugs.core.values.sites import Region
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FORWARD, PRETRAINED, Forward, ModeSet
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import Effect, Never, since
from flake8_mlbugs.queries.paths.onlookers import keeps_a_log, only_reads
from flake8_mlbugs.queries.paths.suspects import Deed, is_ruled_out
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import covers, gradients_off, overlap

_MODE_WORDS = frozenset(
    {"eval", "evaluate", "train", "test", "mode", "freeze", "unfreeze", "predict", "infer", "inference"}
    | {"fit", "switch", "set", "prepare", "apply", "enable", "disable", "validate", "enter", "exit"}
    | {"call", "setup"}
)
_TO_TRAIN_MODE = frozenset({"train", "unfreeze"})
_SOLVERS = ("odeint", "odeint_adjoint", "sdeint", "solve_ivp")
_SWITCHES = _TO_TRAIN_MODE | {"eval", "freeze"}
_SAVING = (("save",), ("save", "checkpoint"), ("save", "model"), ("save", "state"))
SWITCHING = Deed(_SWITCHES, _MODE_WORDS)
_BACK_TO_TRAINING = Deed(_TO_TRAIN_MODE, _MODE_WORDS - {"freeze", "disable"})
_FROM_A_COLLECTION = (ops.ELEMENT, ops.UNPACK, ops.GETITEM)
_BY_NAME = Op("builtins.getattr")


class Modes:
    """Which event in sight sets the mode of which module. Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._setters: dict[Value, set[Event]] = {}
        self._last: dict[Forward, Reach] = {}
        self._of_all: dict[tuple[object, Value], bool] = {}
        # One path is run for each module that a statement may mean.
        self._meant: dict[tuple[ast.AST, Region], list[Value]] = {}
        for each in program.events(ModeSet):
            self._meant.setdefault((each.at.node, each.at.context.region), []).append(each.module)

    def plain_mode(self, forward: Forward) -> bool | None:
        """The mode that the last switch on every path to a call sets. Unseen code is not asked about."""
        last = self.last_set(forward)
        modes = {self.mode_set_by(each, forward.module) for each in last.events}
        return modes.pop() if len(modes) == 1 and not last.open else None

    def last_set(self, forward: Forward) -> Reach:
        """On each path to a call, the last switch that touches its module, or else its construction."""
        if forward not in self._last:
            module, events = forward.module, self._program.events
            if module not in self._setters:
                built = module.options()
                self._setters[module] = {
                    *(each for each in events(Constructed) if each.instance in built),
                    *(each for each in events(ModeSet) if self.may_set(each, module)),
                }
            self._last[forward] = last_among(forward.at, self._setters[module])
        return self._last[forward]

    def last_set_past(self, forward: Forward, skip: Callable[[ModeSet], bool]) -> Reach:
        """As `last_set`, but it looks past the `eval()`s of single parts that are to be skipped."""
        last, module = self.last_set(forward), forward.module
        parts: set[Event] = {
            each
            for each in self._setters[module]
            if type(each) is ModeSet and each.training is False and not self._is_of_all(each, module)
            if not is_loading(each) and each.module.op not in _FROM_A_COLLECTION and skip(each)
        }
        return (
            last if parts.isdisjoint(last.events) else last_among(forward.at, self._setters[module] - parts)
        )

    def mode_set_by(self, event: Event, module: Value) -> bool | None:
        """What a switch of the whole module sets; None for any other event."""
        return event.training if type(event) is ModeSet and self._is_of_all(event, module) else None

    def may_set(self, event: Event, module: Value) -> bool:
        if type(event) is Constructed:
            return event.instance in module.options()
        return type(event) is ModeSet and (
            self._is_of_all(event, module)
            or event.module.op in _FROM_A_COLLECTION
            or event.module.op == _BY_NAME
            or covers(module, event.module)
            or _may_pass_on(event.module, module)
            or _may_stand_for(event.module, module)
            or any(covers(part, module) for part in self._once_held.get(event.module, ()))
        )

    @cached_property
    def _once_held(self) -> dict[Value, set[Value]]:
        """The parts that a network was given on the way, and does not hold when the run is over."""
        held: dict[Value, set[Value]] = {}
        for each in self._program.events(AttributeSet):
            if roles.MODULE in each.value.types and roles.MODULE in each.owner.types:
                if not covers(each.owner, each.value):
                    held.setdefault(each.owner, set()).add(each.value)
        return held

    def _is_of_all(self, switch: ModeSet, module: Value) -> bool:
        statement = switch.at.node, switch.at.context.region
        known = self._of_all.get((statement, module))
        if known is None:
            known = self._of_all[statement, module] = any(covers(e, module) for e in self._meant[statement])
        return known


def _may_stand_for(switched: Value, module: Value) -> bool:
    """`(given or self.network).eval()` switches one of the two."""
    made = switched.origin if switched.op == ops.OR else None
    return made is not None and any(
        covers(each, module) or _may_stand_for(each, module) for each in made.args
    )


def _may_pass_on(holder: Value, module: Value) -> bool:
    """An object whose `eval()` is inherited from a base out of sight may be a module too."""
    return any(
        covers(part, module)
        for each in holder.options()
        if isinstance(each, Object) and each.cls and roles.MODULE not in each.types
        for part in contents_of(each)
    )


def is_loading(event: Event) -> bool:
    """Whether it is the eval mode that a pretrained model comes in, which the user did not ask for."""
    return isinstance(event, ModeSet) and PRETRAINED in event.module.types and event.module.origin is event.at


def may_switch(program: Program, unseen: Unseen, module: Value, deed: Deed = SWITCHING) -> bool:
    call = unseen.at
    # `model.init_hidden()` is out of sight, but its name says that it is no switch.
    is_own = call.is_method and any(is_or_wraps(each, module) for each in call.first.options())
    if FORWARD in call.ambient or (is_own and _MODE_WORDS.isdisjoint(hints.words(call.name))):
        return False
    if not unseen.reaches(module) or only_reads(unseen) or _saves(unseen) or keeps_a_log(unseen, module):
        return False
    if not program.may_use(unseen, deed.spellings) or _only_calls_back(program, unseen, module):
        return False
    return not is_ruled_out(program, unseen, deed, module)


def _saves(unseen: Unseen) -> bool:
    """By its name, a library's function that writes weights to disk."""
    call = unseen.at
    return (
        unseen.reason is Reason.CALL
        and not call.is_method
        and hints.words(call.name.rpartition(".")[2])[:2] in _SAVING
    )


def _only_calls_back(program: Program, unseen: Unseen, module: Value) -> bool:
    """A solver under `no_grad` has the module only through functions, which switch nothing."""
    functions = [each for each in unseen.at.inputs if isinstance(each, Function)]
    if not functions or unseen.reaches_all or not gradients_off(unseen.at):
        return False
    if not unseen.at.name.endswith(_SOLVERS):
        return False
    others = [unseen.callee, *(each for each in unseen.at.inputs if each not in functions)]
    return not unseen.holdings.holds(others, module) and not any(
        program.mentions(each, _SWITCHES) for each in functions
    )


def is_or_wraps(receiver: Value, module: Value) -> bool:
    """`model.module` is the model, less a wrapper. DeepSpeed's engine hands its model's methods on."""
    if isinstance(receiver, Object) and not receiver.cls and receiver.vars.get("module") is module:
        return True
    if isinstance(receiver, Attribute) and receiver.name == "module" and receiver not in module.options():
        receiver = receiver.owner
    return not set(receiver.options()).isdisjoint(module.options())


def leaving(training: bool | None) -> Effect:
    """Taking a module, or a part of it, out of this mode."""

    def leaves(program: Program, event: ModeSet | AttributeSet, module: Value) -> bool:
        if isinstance(event, AttributeSet):  # the flag, or a dropout's rate, is set by hand on each layer
            return (
                event.name in ("training", "p")
                and overlap(outermost_owner(event.owner), module)
                and bool(event.at.loops)
            )
        return event.training is not training and program.shared(Modes).may_set(event, module)

    def may_leave(program: Program, unseen: Unseen, module: Value) -> bool:
        return may_switch(program, unseen, module, _BACK_TO_TRAINING if training is False else SWITCHING)

    return Effect((ModeSet, AttributeSet), leaves, may_leave)


def untouched_since_set(program: Program, forward: Forward) -> Never | None:
    """The proof that no unseen code has had the module since its mode was last set."""
    modes, at, module = program.shared(Modes), forward.at, forward.module
    interval = since(at, lambda each: modes.may_set(each, module), within=at.entry)
    return program.never(leaving(None), of=module, between=interval)
