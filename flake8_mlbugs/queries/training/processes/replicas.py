"""Which wrapper keeps the copies of a model in step, and whether training goes through it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import after
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import NONE, Attribute, Entity, External, Object, Value, with_owners
from flake8_mlbugs.core.values.sites import Region, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    DDP,
    FORWARD,
    Applied,
    Backward,
    Forward,
    Prepared,
    Relayed,
    Step,
    Unseen,
    Unwrapped,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.autograd.freezing import may_be_frozen
from flake8_mlbugs.queries.paths import Effect, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.handles import expressions_giving, is_called_through
from flake8_mlbugs.queries.training.networks import gradients_off, may_update, overlap, parts_of
from flake8_mlbugs.queries.training.order import step_after
from flake8_mlbugs.queries.training.updates import HeldGradients

_COLLECTIVES = (
    *(
        Op(f"torch.distributed.{name}")
        for name in ("all_reduce", "all_reduce_coalesced", "reduce", "broadcast")
    ),
    *(Op(f".{name}") for name in ("reduce", "all_reduce", "average_parameters", "prepare_for_backward")),
    ops.ALL_REDUCE,
)
_WEIGHTS = (ops.PARAMETERS, ops.STATE_DICT)


class Replica(NamedTuple):
    """`model` is the wrapper. Unless `is_seen`, the analysis has one value for it and for what it wraps."""

    at: Call
    model: Value
    is_seen: bool


class Bypass(NamedTuple):
    """`call` runs `part` of a replica's module, and is all that a backward pass reaches it by."""

    call: Site
    part: Value
    replica: Replica
    backward: Backward


def replicas(program: Program) -> list[Replica]:
    """The models that are, or on several processes will be, inside `DistributedDataParallel`."""
    found = [Replica(each, each.result, True) for each in program.calls(DDP) if each.result]
    hidden = {model: each.at for each in program.events(Unwrapped)[::-1] for model in each.module.options()}
    for each in reversed(program.events(Prepared)):
        hidden.update(
            (model, each.at) for model in each.value.options() if model in hidden or _was_opened(model)
        )
    for each in program.events(Prepared):
        # An adapted model has a `module` in the analysis, and passes calls on to it as the wrapper does.
        if "peft.PeftModel" in each.value.types and not _has_an_engine(each.at):
            found.append(Replica(each.at, each.value, True))
            hidden.pop(each.value, None)
    for test in program.calls(ops.ISINSTANCE):
        if test.first.is_duck and _was_opened(test.first) and any(map(_is_ddp, nested_in(test.args[-1]))):
            hidden.setdefault(test.first, test)
    return found + [
        Replica(at, each, False)
        for each, at in hidden.items()
        if not any(DDP in option.types for option in each.options()) and not _has_an_engine(at)
    ]


def _is_ddp(kind: Value) -> bool:
    return isinstance(kind, External) and kind.name == DDP


def _was_opened(model: Value) -> bool:
    """Whether `.module` was read of it, though it has no such attribute of its own."""
    return any(
        isinstance(each, Entity) and isinstance(each.vars.get("module"), Attribute)
        for each in (model, *model.options())
    )


def _has_an_engine(at: Call) -> bool:
    """DeepSpeed reduces the gradients in its backward pass, whatever the forward went through."""
    made = at.first.arguments
    return made is not None and any("deepspeed" in name for name in made.keywords)


def bypasses(program: Program) -> Iterator[Bypass]:
    """The trainings in which nothing averages a replica's gradients."""
    for replica in replicas(program):
        judge = _Judge(program, replica)
        for backward in program.events(Backward):
            if found := judge.bypass_of(backward):
                yield found


class _Judge:
    def __init__(self, program: Program, replica: Replica) -> None:
        self._program = program
        self._replica = replica
        self._gradients = program.shared(HeldGradients)
        model = replica.model
        self._module = (
            model.vars.get("module", model) if replica.is_seen and isinstance(model, Object) else model
        )
        self._unwrappings = [
            each.at for each in program.events(Unwrapped) if replica.model in each.module.options()
        ]
        self._unwrapping: set[ast.AST] = set()

    def bypass_of(self, backward: Backward) -> Bypass | None:
        program, replica, at = self._program, self._replica, backward.at
        scope = next((loop for loop in at.loops if program.events(Step, loop)), at.entry)
        if replica.is_seen and (at.born < replica.at.born or self._is_relayed(scope, at)):
            return None
        if replica.is_seen and replica.at.entry is not at.entry and self._was_put_in_place():
            return None
        # What is unwrapped before the model is prepared, or after the training, is not what is trained.
        # Nor is what another method unwraps, since the order of the methods is not known.
        between = [
            each
            for each in self._unwrappings
            if each.born >= replica.at.born
            and (each.born < at.born or _comes_round_to(each, backward))
            and each.entry in (replica.at.entry, at.entry)
        ]
        self._unwrapping = expressions_giving(program, between)
        for call, part in self._entrances(backward):
            guards = (*(replica.at.guards if replica.is_seen else ()), *call.guards)
            if not compatible(guards, at.guards) or not compatible(call.guards, guards):
                continue
            averaging = Effect((Relayed, Applied), self._arms, partial(self._may_average, backward))
            if (
                self._is_trained(part, backward, scope)
                and not self._reduces_by_hand()
                and program.never(averaging, of=replica.model, between=inside(scope, at.under(guards)))
            ):
                return Bypass(call, part, replica, backward)
        return None

    def _was_put_in_place(self) -> bool:
        """`self.net = DDP(self.net)` in a method of its own: the other methods are run on the bare one."""
        model = self._replica.model
        return any(
            model in each.value.options()
            and isinstance(each.owner, Entity)
            and model not in each.owner.vars.get(each.name, NONE).options()
            for each in self._program.events(AttributeSet, self._replica.at.entry)
        )

    def _is_relayed(self, scope: Region, at: Site) -> bool:
        """Spares the walk through the loss in nearly all programs."""
        relayed = self._program.events(Relayed, scope)
        return any(
            self._arms(self._program, each, self._replica.model) and compatible(each.at.guards, at.guards)
            for each in relayed
        )

    def _entrances(self, backward: Backward) -> Iterator[tuple[Site, Value]]:
        """The calls of the bare module or of its parts that the gradient flows into, the earliest first."""
        used: dict[Call, Value] = {}
        for call in filter(None, (each.origin for each in self._gradients.sources(backward.loss))):
            if call.is_method and call.unseen:
                used[call] = call.first
            forward: Forward | None = call.ambient.get(FORWARD)
            while forward and forward.at not in used and not gradients_off(call):
                used[forward.at] = forward.module
                forward = forward.outer
        parts = set(parts_of(self._module))
        for call in sorted(used, key=lambda each: each.born):
            around: Forward | None = call.ambient.get(FORWARD)
            if (around and around.module in parts) or self._is_in_a_twin(call):
                continue
            if not gradients_off(call) and not parts.isdisjoint(with_owners(used[call])):
                if site := self._way_round(call, used[call], parts):
                    yield site, used[call]

    def _is_in_a_twin(self, call: Call) -> bool:
        """To the analysis a deep copy shares its parts with the original, so only their owner tells."""
        owners = (_receiver(each.at) for each in call.invocations if each.function.owner)
        around: Forward | None = call.ambient.get(FORWARD)
        return any(
            _is_copy_of(one, other) or _is_copy_of(other, one)
            for owner in (*owners, around and around.module)
            for one in (owner.options() if owner else ())
            for other in self._module.options()
        )

    def _way_round(self, call: Call, part: Value, parts: set[Value]) -> Site | None:
        """The outermost call of the module on the way to `call`, unless that may be the wrapper's."""
        methods = [
            each.at
            for each in reversed(call.invocations)
            if each.function.owner and each.at.born > self._replica.at.born and _receiver(each.at) in parts
        ]
        site = next(iter(methods), call)
        if self._replica.is_seen or any(map(self._is_opening, with_owners(part))):
            return site
        return site if is_called_through(self._program, site, self._unwrapping) else None

    def _is_opening(self, value: Value) -> bool:
        model = self._replica.model
        is_inner = isinstance(value, Attribute) and value.name == "module"
        return (
            is_inner and bool(value.origin) and not with_owners(value).isdisjoint((model, *model.options()))
        )

    def _arms(self, program: Program, event: Relayed | Applied, model: Value) -> bool:
        """A call of the wrapper makes the next backward pass average all the gradients."""
        if gradients_off(event.at):
            return False
        called = event.wrapper if isinstance(event, Relayed) else event.module
        if called is not model and called not in model.options():
            # The same module may be inside a second wrapper too.
            return isinstance(event, Relayed) and DDP in called.types and overlap(called, self._module)
        # In a method of the module, `self` is the bare one.
        is_within = any(each.function.owner and _receiver(each.at) is called for each in event.at.invocations)
        return not is_within and not is_called_through(program, event.at, self._unwrapping)

    def _may_average(self, backward: Backward, program: Program, unseen: Unseen, model: Value) -> bool:
        """Unseen code may call the wrapper for the loss, or reduce the gradients before the step."""
        call = unseen.at
        if call.ambient.get(FORWARD):
            return False
        if call.born < backward.at.born:
            is_given = any(model in each.options() for each in call.inputs[call.is_method :])
            is_given |= model in unseen.callee.options() and not is_called_through(
                program, call, self._unwrapping
            )
            return (
                is_given and not gradients_off(call) and call.result in self._gradients.sources(backward.loss)
            )
        step = step_after(program, backward)
        return step is not None and call.born < step.at.born and self._gradients.hidden(unseen, model)

    def _is_trained(self, part: Value, backward: Backward, scope: Region) -> bool:
        """A frozen judge or teacher, which only passes the gradient on, has nothing to average."""
        gradients, model = self._gradients, self._replica.model
        steps = [each for each in self._program.events(Step, scope) if each.at.born > backward.at.born]
        holds = [may_update(each.optimizer, part) or gradients.shares(each.optimizer, part) for each in steps]
        if True in holds:
            return True
        if None not in holds and (steps or not backward.by_framework):
            return False
        # With the optimizer out of sight: it was prepared with the module, or has nothing else to train.
        beside = {each.value for each in self._program.events(Prepared) if each.at is self._replica.at}
        is_prepared = any(step.optimizer in each.options() for step in steps for each in beside)
        is_alone = all(overlap(model, each.module) for each in gradients.trained(backward))
        return (is_prepared or is_alone) and not may_be_frozen(self._program, part)

    def _reduces_by_hand(self) -> bool:
        """Whether the program sends gradients, or in a loop weights, between the processes itself."""
        return any(
            call.name == "prepare_for_backward"
            or any(
                (each.op in _WEIGHTS and len(call.loops) > 1)
                or (isinstance(each, Attribute) and each.name == "grad")
                for given in call.inputs
                for each in ancestors(given, _short_of_the_loss)
            )
            for call in self._program.calls(*_COLLECTIVES)
        )


def _comes_round_to(call: Call, backward: Backward) -> bool:
    """Whether the loop that a call is in goes on to the backward pass, and is not left after the call."""
    loop = next(filter(call.inside, backward.at.loops), None)
    return bool(loop and after(call, lambda each: each is backward, within=loop).events)


def _is_copy_of(copy: Value, original: Value) -> bool:
    made = copy.origin
    return made is not None and made.name == "copy.deepcopy" and original in made.first.options()


def _receiver(call: Site) -> Value | None:
    return call.args[0] if isinstance(call, Call) and call.args else None


def _short_of_the_loss(value: Value) -> Iterable[Value]:
    return () if value.origin and value.origin.ambient.get(FORWARD) else inputs_of(value)
