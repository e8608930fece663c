"""What `configure_optimizers` gives, and the methods of manual optimisation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import (
    NONE,
    OTHER_ENTRIES,
    TRUE,
    Attribute,
    Const,
    Data,
    Dict,
    List,
    Object,
    Tuple,
    Value,
    constant,
    entries_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import (
    GradientsClipped,
    SchedulerDriven,
)
from flake8_mlbugs.models.frameworks._shared import backward, manage
from flake8_mlbugs.models.lightning.hooks import LIGHTNING_MODULE, call_hook, has_unseen_base
from flake8_mlbugs.source.syntax import spells

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_CONFIGURED = "<configured optimizers>"


def is_automatic(vm: Interpreter, module: Object, at: Site) -> bool | None:
    setting = vm.attribute(module, "automatic_optimization", at.node)
    if isinstance(setting, Attribute) and setting.owner is module and module.cls:
        # Code out of sight may have switched it off, but then the steps would run their own backward.
        modules = (each.at.module for each in module.cls.lineage)
        is_manual = any(spells(each, ".backward(", ".manual_backward(") for each in modules)
        if not (is_manual and (module.incomplete or has_unseen_base(vm, module))):
            setting = TRUE
    return bool(setting.value) if isinstance(setting, Const) else None


def configured(
    vm: Interpreter, module: Object, at: Site, *, anew: bool = False
) -> tuple[list[Value], list[Value]]:
    """The optimizers and schedulers that `configure_optimizers` gives. It runs once for each fit."""
    if anew or _CONFIGURED not in module.vars:
        vm.store(module, _CONFIGURED, NONE)
        result = call_hook(vm, module, "configure_optimizers", at) or Data()
        automatic = is_automatic(vm, module, at)
        optimizers, schedulers = [], []
        for value, interval, ignored in _declared(result, _Declared(result)):
            manage(module, [value])
            if roles.SCHEDULER in value.types:
                schedulers.append(value)
                if automatic is not False:
                    for each in ancestors(value, _stages):
                        unit = interval if automatic else None
                        vm.emit(SchedulerDriven(value.origin or at, each, unit, ignored))
            else:
                optimizers.append(value)
                if automatic is not False and roles.OPTIMIZER not in value.types:
                    for each in _schedulers_behind(value):
                        vm.emit(SchedulerDriven(each.origin or at, each, None, None))
        # With alternatives or unknowns among them, the place of each in the result is not known.
        known = len(result.options()) == 1 and all(roles.OPTIMIZER in each.types for each in optimizers)
        lists = Tuple(tuple(optimizers)), Tuple(tuple(schedulers)), Const(known), _in_order(result)
        vm.store(module, _CONFIGURED, Tuple(lists))
    parts = [list(exact_items(each) or ()) for each in exact_items(module.vars[_CONFIGURED]) or (NONE, NONE)]
    return parts[0], parts[1]


def _in_order(result: Value) -> Tuple:
    """The optimizers, where the form of the result shows their places and all its alternatives agree."""
    first, *others = (_placed(each) for each in result.options())
    return Tuple(first if all(each == first for each in others) else ())


def _placed(result: Value) -> tuple[Value, ...]:
    if isinstance(result, Dict):
        given = entries_of(result).get("optimizer")
        return (given,) if given else ()
    parts = exact_items(result) or ()
    if len(parts) == 2 and isinstance(parts[0], List):
        return tuple(exact_items(parts[0]) or ())
    return (result,) if roles.OPTIMIZER in result.types else ()


def _schedulers_behind(unknown: Value) -> list[Value]:
    """An unknown that was made of a scheduler may be the table that declares it."""
    sources = ancestors(unknown, lambda each: [*inputs_of(each), *nested_in(each)])
    return [each for each in sources if roles.SCHEDULER in each.types]


def _stages(scheduler: Value) -> list[Value]:
    """`SequentialLR` and `ChainedScheduler` step the schedulers that they are given."""
    made = scheduler.arguments
    given = made["schedulers"] if made and "schedulers" in made.signature else None
    return [each for each in nested_in(given or NONE) if roles.SCHEDULER in each.types]


_MAX_NESTING = 6
"""A container may hold itself. What lies deeper is an unknown."""


class _Declared(NamedTuple):
    """An optimizer or a scheduler. The other fields are those of `SchedulerDriven`."""

    value: Value
    interval: str | None = "epoch"
    ignored: Site | None = None


def _declared(value: Value, outer: _Declared, depth: int = 0) -> Iterator[_Declared]:
    """Each optimizer or scheduler in any of the accepted forms, with the interval that applies to it."""
    for option in value.options() if depth < _MAX_NESTING else (Data(),):
        if isinstance(option, Dict):
            entries = entries_of(option)
            given = constant(entries["interval"], UNKNOWN) if "interval" in entries else "epoch"
            unsure = OTHER_ENTRIES in option.vars or constant(entries.get("frequency", Const(1))) != 1
            settings = {
                "optimizer": outer,
                "lr_scheduler": outer._replace(ignored=option.origin if given == "step" else None),
                "scheduler": _Declared(option, given if isinstance(given, str) and not unsure else None),
            }
            if "optimizer" in entries:
                del settings["scheduler"]  # beside the optimizer, only "lr_scheduler" is read
            for key, own in settings.items():
                if key in entries:
                    yield from _declared(entries[key], own, depth + 1)
        elif isinstance(option, (Tuple, List)) and (sequence := sequence_of(option)):
            for item in sequence.flattened():
                yield from _declared(item, outer, depth + 1)
        elif not isinstance(option, Const):
            yield outer._replace(value=option)


@method(LIGHTNING_MODULE, "optimizers lr_schedulers")
def _configured_objects(vm: Interpreter, call: Call) -> Value:
    module = call.args[0]
    if isinstance(module, Object):
        found = configured(vm, module, call)[call.name == "lr_schedulers"]
        stored = exact_items(module.vars[_CONFIGURED])
        if stored and call.name == "optimizers" and (placed := exact_items(stored[3])):
            return placed[0] if len(placed) == 1 else List(call, tuple(placed))
        if found and stored and constant(stored[2]):
            return found[0] if len(found) == 1 else List(call, tuple(found))
    unknown = Data(call)
    unknown.names = (call.name,)
    return unknown


method(LIGHTNING_MODULE, "manual_backward", params="self loss")(backward)


@method(LIGHTNING_MODULE, "clip_gradients", params="self optimizer gradient_clip_val")
def _clip(vm: Interpreter, call: Call) -> Value:
    vm.emit(GradientsClipped(call, call["optimizer"] or Data(), call["gradient_clip_val"]))
    return NONE


@method(LIGHTNING_MODULE, "toggle_optimizer untoggle_optimizer toggled_optimizer")
def _toggle(vm: Interpreter, call: Call) -> Value:
    return NONE
