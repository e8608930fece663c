"""What the mode rules share: a module's mode at a call, and whether the mode matters to it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.analysis import hints, roles
from flake8_mlbugs.analysis.call import Call
from flake8_mlbugs.analysis.edits import insert_line, make_fix, source_of
from flake8_mlbugs.analysis.evaluation import module_methods, receiver_of
from flake8_mlbugs.analysis.events.modules import READY_MADE
from flake8_mlbugs.analysis.events.training import FORWARD, Forward, ModeSet
from flake8_mlbugs.analysis.facts import Facts, name_of, quote, receiver_text
from flake8_mlbugs.analysis.flow import Event, Reach, before
from flake8_mlbugs.analysis.networks import covers, parts_of, standing_for
from flake8_mlbugs.analysis.notes import Constructed, Escape
from flake8_mlbugs.analysis.sites import Loop, Region, Site
from flake8_mlbugs.analysis.values import Attribute, Object, Value
from flake8_mlbugs.findings import Edit, Fix

_MODE_WORDS = frozenset(
    {
        "eval",
        "evaluate",
        "train",
        "test",
        "mode",
        "freeze",
        "unfreeze",
        "predict",
        "infer",
        "inference",
        "fit",
    }
    | {"switch", "set", "prepare", "apply", "enable", "disable", "validate", "enter", "exit", "call", "setup"}
)
_MAY_SWITCH = frozenset({ModeSet, Constructed, Escape})
_FROM_A_COLLECTION = ("element", "unpack", "getitem")


class Layer(NamedTuple):
    """A layer that acts differently in the two modes."""

    at: Site
    label: str


class Modes:
    """What sets the mode of which module. Use through `facts.shared`."""

    def __init__(self, facts: Facts) -> None:
        self._switches = facts.events(ModeSet)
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
        """A ModeSet that touches the module, its construction, or an Escape that got it."""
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
        if not isinstance(event, Escape) or FORWARD in event.at.ambient:
            return False
        call = event.at
        # `model.init_hidden()` is out of sight, but its name says that it is no switch.
        harmless = call.is_method and call.first in (module, *module.options())
        return not (harmless and _MODE_WORDS.isdisjoint(hints.words(call.name))) and event.reaches(module)

    def _covers(self, outer: Value, inner: Value) -> bool:
        if outer not in self._parts:
            self._parts[outer] = set(parts_of(outer))
        return not self._parts[outer].isdisjoint(standing_for(inner))


def mode_dependent_layer(facts: Facts, forward: Forward, ignored: Sequence[Value] = ()) -> Layer | None:
    """A dropout or batch-norm layer of the called module, outside the parts that are `ignored`."""
    skipped = {part for each in ignored for part in parts_of(each)}
    parts = [each for each in parts_of(forward.module) if each not in skipped]
    for role, label in ((roles.DROPOUT, "dropout"), (roles.BATCH_NORM, "batch norm")):
        for part in parts:
            holder = _ready_made_owner(part) if role == roles.BATCH_NORM else part
            if role in holder.types and isinstance(holder, Object) and holder.origin and _is_active(holder):
                return Layer(holder.origin, label)
        if role == roles.DROPOUT and (call := _functional_dropout(facts, forward)):
            return Layer(call, label)
    return None


def _ready_made_owner(part: Value) -> Value:
    """`resnet.layer1` and `resnet.children()` hold the batch norm of `resnet`."""
    return part.owner if isinstance(part, Attribute) and READY_MADE in part.owner.types else part


def _is_active(layer: Object) -> bool:
    made = layer.arguments
    return not made or (made.const("p") != 0 and made.const("track_running_stats") is not False)


def _functional_dropout(facts: Facts, forward: Forward) -> Call | None:
    for call in facts.calls("dropout"):
        running, training = call.ambient.get(FORWARD), call["training"]
        if running and running.root is forward and training and training.op == "training":
            if call.const("p") != 0:
                return call
    return None


def harm_text(facts: Facts, layer: Layer | None) -> str:
    return f"its {layer.label} ({facts.where(layer.at)})" if layer else "any dropout or batch norm in it"


class Use(NamedTuple):
    """Where the user runs a whole network, and what it is called there."""

    at: Site
    module: Value
    name: str


def use_of(forward: Forward, since: Site) -> Use:
    """The call itself, or `model.predict(x)` if that was called after `since` and runs a part of `model`."""
    for method in reversed(module_methods(forward.at)):
        owner = receiver_of(method)
        if (
            method.at.born > since.born
            and isinstance(method.at.node, ast.Call)
            and covers(owner, forward.module)
        ):
            return Use(method.at, owner, receiver_text(method.at, name_of(owner, "model")))
    name = quote(getattr(forward.at.node, "func", None), name_of(forward.module, "model"))
    return Use(forward.at, forward.module, name.removesuffix(".forward").removesuffix(".generate"))


def switch_before(use: Use, switch: str, loop: Loop | None) -> Fix | None:
    """Call `switch` before `loop` if that is in the same function, else before the statement of the use."""
    at, code = use.at, f"{use.name}.{switch}()"
    if not isinstance(at.node, ast.Call) or not source_of(at, at.node).startswith(use.name):
        return None
    if not all(part.isidentifier() for part in use.name.split(".")):
        return None
    if loop and isinstance(loop.at.node, ast.For) and loop.at.invocations == at.invocations:
        node = loop.at.node
        if use.module.born < loop.born:
            indent = at.module.lines[node.lineno - 1][: node.col_offset]
            return make_fix(f"Call {code}", Edit(node.lineno, 1, node.lineno, 1, f"{indent}{code}\n"))
    return make_fix(f"Call {code}", insert_line(at, code))
