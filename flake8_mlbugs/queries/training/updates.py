"""Whose gradients an event concerns. Each answer is True, False, or None where that is out of sight."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar, cast

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.graph import ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Object,
    Tuple,
    Value,
    constant,
    contents_of,
    with_owners,
)
from flake8_mlbugs.core.values.sites import Loop, Region, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    Backward,
    Forward,
    GradientsCleared,
    LossComputed,
    Step,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import gradient_owner
from flake8_mlbugs.queries.paths.onlookers import leaves_gradients_alone
from flake8_mlbugs.queries.paths.suspects import Deed, is_ruled_out
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import (
    covers,
    differentiable_inputs,
    held_by,
    parameter_owners,
    trained_forwards,
)

_Note = TypeVar("_Note", bound=Note)
_Method = TypeVar("_Method", bound=Callable[..., object])
GRADIENT_ATTRIBUTES = frozenset({"backward", "step", "zero_grad", "grad", "_grad", "manual_backward"})
TOUCHING = Deed(
    GRADIENT_ATTRIBUTES | {"scaler", "loss_scaler"},
    frozenset(
        {
            "update",
            "optimize",
            "optimise",
            "minimize",
            "zero",
            "clear",
            "reset",
            "flush",
            "commit",
            "accumulate",
        }
        | {"backward", "backprop", "grad", "grads", "gradient", "gradients", "scale", "scaler", "sync"}
        | hints.OPTIMIZER
    ),
)
WIPING = TOUCHING._replace(spellings=frozenset({"zero_grad"}))
_ADJUSTING = frozenset({ops.TO, ops.CAST, ops.COPY, ops.DIV, ops.MUL, ops.CLAMP})
_PICKED = (ops.ELEMENT, ops.GETITEM, ops.UNPACK, Op(".values"), Op(".items"), Op(".get"))
"""Operations that take something out of a container that is out of sight."""


def container_of(value: Value) -> Value:
    """What an unknown was picked from; itself if it was not."""
    while isinstance(value, Data) and value.origin and value.origin.args and value.op in _PICKED:
        value = value.origin.args[0]
    return value


def _inside(value: Value) -> Iterable[Value]:
    """What a model or optimizer holds, or may hold because unseen code made it from them."""
    origin = value.origin
    if isinstance(value, Choice) or origin is None:
        return contents_of(value)
    if isinstance(value, Object):
        return [*contents_of(value), *(origin.inputs if value.is_duck or value.incomplete else ())]
    return origin.inputs if isinstance(value, Data) and value.op not in (ops.COPY, ops.ATTRIBUTE) else ()


def _is_made_in_sight(value: Value) -> bool:
    """It is then no other name for something else."""
    return all(
        isinstance(each, (Object, Const))
        or each.op == Op("torch.load")
        or (roles.TENSOR in each.types and each.op is not None)
        for each in value.options()
    )


def _remembered(method: _Method) -> _Method:
    """Keep a method's results on its instance. `functools.cache` would be slow to set up for each file."""

    def recall(self: HeldGradients, *args: object) -> object:
        key = method, args
        try:
            return self.results[key]
        except KeyError:
            pass
        result = self.results[key] = method(self, *args)
        return result

    return cast("_Method", recall)


class HeldGradients:
    """The training events of a file, and the links between them. Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.steps = program.events(Step)
        self.backwards = program.events(Backward)
        self.clearings = program.events(GradientsCleared)
        self.stepped: dict[Value, list[Step]] = {}
        for each in self.steps:
            self.stepped.setdefault(each.optimizer, []).append(each)
        self.results: dict[object, object] = {}

    def inside(self, region: Region, kind: type[_Note]) -> Sequence[_Note]:
        return self._program.events(kind, region)

    @_remembered
    def held(self, optimizer: Value) -> list[Value] | None:
        return held_by(optimizer)

    def steps_of(self, optimizer: Value) -> Sequence[Step]:
        """Its steps, also those of a choice between it and others."""
        return self._steps_by_option().get(optimizer, ())

    @_remembered
    def _steps_by_option(self) -> dict[Value, list[Step]]:
        found: dict[Value, list[Step]] = {}
        for step in self.steps:
            for each in step.optimizer.options():
                found.setdefault(each, []).append(step)
        return found

    @_remembered
    def _contents(self, value: Value) -> set[Value]:
        return set(ancestors(value, _inside))

    @_remembered
    def sources(self, loss: Value) -> set[Value]:
        """All that the gradient of a loss flows back to."""
        return set(ancestors(loss, differentiable_inputs))

    @_remembered
    def _in_losses(self) -> set[Value]:
        return set(ancestors(Tuple(tuple(each.loss for each in self.backwards)), differentiable_inputs))

    @_remembered
    def _stepped_in(self, region: Region) -> set[Value]:
        return {each.optimizer for each in self.inside(region, Step)}

    def trained(self, backward: Backward) -> list[Forward]:
        return self._program.shared(trained_forwards)[backward]

    @_remembered
    def related(self, one: Value, other: Value) -> bool:
        """Whether one is the other, or holds or wraps it."""
        return not (
            self._contents(one).isdisjoint(self._with_owners(other))
            and self._contents(other).isdisjoint(self._with_owners(one))
        )

    @_remembered
    def _with_owners(self, value: Value) -> set[Value]:
        return with_owners(value)

    @_remembered
    def same(self, one: Value, other: Value) -> bool | None:
        """Whether two values are the same optimizer."""
        if one is other or not set(one.options()).isdisjoint(other.options()):
            return True
        if self.related(one, other):
            return None
        if _is_made_in_sight(one) and _is_made_in_sight(other):
            return False
        if any(
            container_of(each) is not each and each.op != ops.UNPACK and not _is_keyed(each)
            for each in (one, other)
        ):
            return None
        # Two unknowns that are stepped in turn are two optimizers.
        these, those = ({step.at.entry for step in self.stepped.get(each, ())} for each in (one, other))
        return None if these.isdisjoint(those) else False

    @_remembered
    def owners(self, target: Value) -> list[Value] | None:
        """The modules and parameters behind an optimizer, a module, or some parameters."""
        if roles.OPTIMIZER in target.types or target in self.stepped:
            return self.held(target)
        return [target] if roles.MODULE in target.types else parameter_owners(target)

    @_remembered
    def shares(self, one: Value, other: Value) -> bool | None:
        """Whether two of what `owners` accepts may have a parameter in common."""
        if one is other:
            return True
        these, those = self.owners(one), self.owners(other)
        if these is None or those is None:
            if one in self.stepped and other in self.stepped:
                return self.same(one, other)
            these, those = these or [one], those or [other]
        elif any(self.related(this, that) for this in these for that in those):
            return True
        elif all(map(_is_made_in_sight, [*these, *those])):
            return False
        return False if self._kept_apart(these, those) else None

    def _kept_apart(self, these: list[Value], those: list[Value]) -> bool:
        """Networks that are given to different optimizers are different networks."""
        first, second = (set().union(*map(self._optimizers_around, each)) for each in (these, those))
        return bool(first and second) and first.isdisjoint(second)

    @_remembered
    def _optimizers_around(self, owner: Value) -> set[Value]:
        return {
            each
            for each in self._optimizers()
            if any(self.related(owner, one) for one in self.held(each) or ())
        }

    @_remembered
    def _optimizers(self) -> set[Value]:
        """Those that are stepped, and those that are only cleared."""
        cleared = (each.target for each in self.clearings if roles.OPTIMIZER in each.target.types)
        idle = (each for each in cleared if all(self.same(each, one) is False for one in self.stepped))
        return {*self.stepped, *idle}

    @_remembered
    def feeds(self, backward: Backward, target: Value) -> bool | None:
        """Whether a backward pass adds to the gradients of `target`."""
        owners = self.owners(target)
        if owners is None:
            return None
        modules = dict.fromkeys(each.module for each in self.trained(backward))
        if any(self.related(module, each) for module in modules for each in owners):
            return True
        if not self.sources(backward.loss).isdisjoint(owners):
            return True
        if (
            not modules
            or not all(map(_is_made_in_sight, modules))
            or not all(roles.MODULE in each.types for each in owners)
        ):
            return None
        if not all(map(_is_made_in_sight, owners)):
            return None
        if any(not self._contents(each).isdisjoint(self._used_by(backward.loss)) for each in owners):
            return None
        # What a caller passes may have come out of the network, unless it is a source of batches.
        return None if self._latest_argument(backward.loss) > owners[0].born else False

    @_remembered
    def _used_by(self, loss: Value) -> set[Value]:
        typed = (each for each in self.sources(loss) if each.types or isinstance(each, Attribute))
        return set().union(*map(with_owners, typed))

    @_remembered
    def _latest_argument(self, loss: Value) -> int:
        if not any(isinstance(each, Argument) for each in self.sources(loss)):
            return 0
        behind = ancestors(loss, _short_of_batches)
        return max((each.born for each in behind if isinstance(each, Argument)), default=0)

    def clears(self, cleared: GradientsCleared, target: Value) -> bool | None:
        """True only if all of the target's gradients are cleared."""
        wiped = cleared.target
        if wiped is target or not set(wiped.options()).isdisjoint(target.options()):
            return True
        if self.shares(wiped, target) is False:
            return False
        owners = self.owners(target)
        if roles.OPTIMIZER in wiped.types or wiped in self.stepped:
            others = self.held(wiped)
            only_tensors = others and all(roles.TENSOR in each.types for each in others)
            return (
                False
                if only_tensors and owners and all(roles.MODULE in each.types for each in owners)
                else None
            )
        if owners is None:
            entry = cleared.at.entry
            if len(self._stepped_in(entry)) != 1:
                return None
            owners = [
                each.module for backward in self.inside(entry, Backward) for each in self.trained(backward)
            ]
        # An encoder and a decoder may be cleared one after the other.
        together, earlier = [wiped], cleared.at.previous
        while isinstance(earlier, GradientsCleared):
            together.append(earlier.target)
            earlier = earlier.at.previous
        return True if owners and all(any(covers(one, each) for one in together) for each in owners) else None

    @_remembered
    def _watched(self, target: Value) -> list[Value]:
        owners = self.owners(target)
        if owners is None:
            owners = [forward.module for each in self.backwards for forward in self.trained(each)]
        return list(dict.fromkeys(owners))

    def hidden(self, event: Event, target: Value, deed: Deed = TOUCHING) -> bool:
        """Whether unseen code or an assignment to `.grad` may do anything to the target's gradients."""
        if not isinstance(event, Unseen):
            return isinstance(event, AttributeSet) and _sets_gradient(event)
        if event.at.ambient.get(FORWARD) or not self._program.may_use(event, GRADIENT_ATTRIBUTES):
            return False
        return self._reached_by(event, target) and not is_onlooker(self._program, event, target, deed)

    def _reached_by(self, event: Unseen, target: Value) -> bool:
        if event.at.name == "step" and target in self.stepped:
            if hints.named(event.callee, hints.SCHEDULER) or hints.is_keyed(event.at, hints.SCHEDULER):
                return False  # only a schedule that steps in its optimizer's place does more than set a rate
        if event.reaches(target) or event.reaches(container_of(target)):
            return True
        if event.at.name in ("step", "zero_grad") and self.related(event.callee, target):
            # A wrapper that unseen code made from it.
            return True
        networks = self._watched(target)
        if event.at.result not in self._in_losses():
            return any(map(event.reaches, networks))
        # What goes into the loss is a part of the forward pass, unless it is handed the network itself.
        given = event.at.inputs[event.at.is_method :]
        return any(roles.TENSOR not in each.types and each in given for each in networks)

    def fed_by(self, event: Event, target: Value) -> bool:
        return isinstance(event, Backward) and self.feeds(event, target) is not False

    def stepped_by(self, event: Event, optimizer: Value) -> bool:
        return isinstance(event, Step) and (
            event.optimizer is optimizer or self.same(event.optimizer, optimizer) is not False
        )

    def wiped_by(self, event: Event, target: Value) -> bool:
        return isinstance(event, GradientsCleared) and self.clears(event, target) is True

    def training_loop(self, at: Site) -> Loop | None:
        """The innermost loop around a site that runs a network, a loss or a backward pass."""
        kinds = Backward, Forward, LossComputed
        return next((loop for loop in at.loops if any(self.inside(loop, kind) for kind in kinds)), None)

    def backward_loop(self, at: Site, target: Value) -> Loop | None:
        """The innermost loop around a site that also runs a backward pass for `target`."""
        return next((loop for loop in at.loops if self.is_fed_in(loop, target, near=at)), None)

    def is_fed_in(self, region: Region, target: Value, *, near: Site) -> bool:
        """Whether a backward pass of the region may be for `target`. The nearest is the likeliest."""
        every = self.inside(region, Backward)
        place = bisect_left(every, near.born, key=lambda each: each.at.born)
        nearest = every[max(place - 1, 0) : place + 1]
        return any(self.fed_by(each, target) for each in chain(nearest, every))

    def backwards_in(self, region: Region, target: Value) -> list[Backward]:
        return [each for each in self.inside(region, Backward) if self.fed_by(each, target)]


def is_onlooker(program: Program, unseen: Unseen, target: Value, deed: Deed = TOUCHING) -> bool:
    """Whether unseen code that can reach an optimizer or its network takes no part in the update."""
    if leaves_gradients_alone(unseen, target):
        return True
    is_own = unseen.at.is_method and not set(unseen.at.first.options()).isdisjoint(target.options())
    return not is_own and is_ruled_out(program, unseen, deed, target)


def _sets_gradient(change: AttributeSet) -> bool:
    """Not `p.grad = p.grad.float()` or `p.grad /= n`, which neither clear a gradient nor make one."""
    owner = change.owner
    if isinstance(owner, Attribute) and owner.name == "grad":
        owner = owner.owner
    elif change.name not in ("grad", "_grad"):
        return False
    made = change.value.origin
    is_zeroed = made is not None and any(constant(each) == 0 for each in made.args)
    return is_zeroed or gradient_owner(unwrapped(change.value, _ADJUSTING)) is not owner


def _short_of_batches(value: Value) -> Iterable[Value]:
    return () if value.op in (ops.ELEMENT, ops.BATCH) else differentiable_inputs(value)


def _is_keyed(value: Value) -> bool:
    """`optimizers["critic"]` is one fixed entry."""
    origin = value.origin
    return origin is not None and origin.op == ops.GETITEM and isinstance(origin.args[1], Const)


def follows_a_step(program: Program, at: Site, optimizer: Value) -> bool:
    """Whether this round has already stepped the optimizer, with no backward since that feeds it."""
    gradients = program.shared(HeldGradients)
    steps = [each.at for each in gradients.steps_of(optimizer) if each.at.loops == at.loops]
    last = max(
        (each.born for each in steps if each.born < at.born and each.guards == at.guards), default=None
    )
    return last is not None and not any(
        last < each.at.born < at.born and gradients.fed_by(each, optimizer) for each in gradients.backwards
    )
