"""Whether a module is in train or eval mode when it is called."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.events import Event, Reach, before
from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Region, Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import FORWARD, Forward, ModeSet
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import parts_of, standing_for

_MODE_WORDS = frozenset(
    {"eval", "evaluate", "train", "test", "mode", "freeze", "unfreeze", "predict", "infer", "inference"}
    | {"fit", "switch", "set", "prepare", "apply", "enable", "disable", "validate", "enter", "exit"}
    | {"call", "setup"}
)
_MAY_SWITCH = frozenset({ModeSet, Constructed, Unseen})
_FROM_A_COLLECTION = (ops.ELEMENT, ops.UNPACK, ops.GETITEM)


class Modes:
    """What sets the mode of which module. Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._switches = program.events(ModeSet)
        self._parts: dict[Value, set[Value]] = {}
        self._changes: dict[Forward, Reach] = {}
        self._touches: dict[tuple[Event, Value], bool] = {}
        # One path is run for each module that a statement may mean.
        self._together: dict[tuple[ast.AST, Region], list[ModeSet]] = {}
        for each in self._switches:
            self._together.setdefault((each.at.node, each.at.context.region), []).append(each)

    def plain_mode(self, forward: Forward) -> bool | None:
        """The mode, where it takes no search of the paths: one switch runs on all of them, and last."""
        at, module = forward.at, forward.module
        earlier = (each for each in reversed(self._switches) if each.at.born < at.born)
        latest = next((each for each in earlier if each.module is module or self.may_set(each, module)), None)
        if latest is None or latest.at.entry is not at.entry or not self.switches_all_of(latest, module):
            return None
        if not self._always_precedes(latest, at):
            return None
        # A later switch counts too, if a loop that lacks this one leads from it back to the call.
        loop = next((each for each in reversed(at.loops) if each.born > latest.at.born), None)
        if loop and any(
            each.training is not latest.training and each.at.inside(loop) for each in self._switches
        ):
            return None
        return latest.training

    def _always_precedes(self, switch: ModeSet, at: Site) -> bool:
        runs = self._together[switch.at.node, switch.at.context.region]
        guards = switch.at.guards
        if len(runs) > 1:
            if any(each.training is not switch.training for each in runs):
                return False
            guards = tuple(guard for guard in guards if all(guard in each.at.guards for each in runs))
        return at.guards[: len(guards)] == guards

    def last_changes(self, forward: Forward) -> Reach:
        """On each path to a call, the last event that may have set its module's mode."""
        if forward not in self._changes:
            module = forward.module
            self._changes[forward] = before(
                forward.at, lambda each: type(each) in _MAY_SWITCH and self.may_set(each, module)
            )
        return self._changes[forward]

    def switches_all_of(self, switch: ModeSet, module: Value) -> bool:
        meant = [each.module for each in self._together[switch.at.node, switch.at.context.region]]
        return module in meant or any(self._covers(each, module) for each in meant)

    def may_set(self, event: Event, module: Value) -> bool:
        """A ModeSet that touches the module, its construction, or an Unseen that got it."""
        if isinstance(event, Constructed):
            return event.instance in module.options()
        if (event, module) not in self._touches:
            self._touches[event, module] = self._touch(event, module)
        return self._touches[event, module]

    def _touch(self, event: Event, module: Value) -> bool:
        if isinstance(event, ModeSet):
            return (
                self.switches_all_of(event, module)
                or event.module.op in _FROM_A_COLLECTION
                or self._covers(module, event.module)
            )
        if not isinstance(event, Unseen) or FORWARD in event.at.ambient:
            return False
        call = event.at
        # `model.init_hidden()` is out of sight, but its name says that it is no switch.
        harmless = call.is_method and call.first in (module, *module.options())
        return not (harmless and _MODE_WORDS.isdisjoint(hints.words(call.name))) and event.reaches(module)

    def _covers(self, outer: Value, inner: Value) -> bool:
        if outer not in self._parts:
            self._parts[outer] = set(parts_of(outer))
        return not self._parts[outer].isdisjoint(standing_for(inner))
