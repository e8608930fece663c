"""Losses that a function gives back, to be backpropagated out of sight."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.graph import nested_in, unwrapped
from flake8_mlbugs.core.values.kinds import Data, Dict, Object, Tuple, Value, contents_of
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FRAMEWORK, Backward, LossComputed
from flake8_mlbugs.queries.autograd.objectives import REDUCTIONS, RESHAPES, terms_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import gradients_off

MONITORING = hints.EVALUATION | {"metric", "metrics", "score", "log", "stats", "predict", "monitor"}
_GIVING_A_LOSS = hints.LOSS | hints.TRAINING | {"forward", "call"}
KINDS_OF_LOSS = hints.LOSS | {"ce", "bce", "mse", "nll", "kl", "kld", "dice", "focal", "lpips"}
_SAME_NUMBERS = RESHAPES | {ops.GETITEM, ops.UNPACK}


class Returned(NamedTuple):
    call: Invocation
    loss: Value
    is_alone: bool
    """Nothing else is given back, and the function is named for giving a loss."""

    @property
    def at(self) -> Site:
        return self.call.function.at


def returned_losses(program: Program) -> Iterator[Returned]:
    """Of the runs that detach something, and have no backward pass."""
    cuts = (each for each in program.calls(ops.DETACH) if each.invocations and each.module is program.module)
    calls = (
        each.invocations[-1]
        for each in cuts
        if not gradients_off(each)
        and FRAMEWORK not in each.ambient
        and not program.events(Backward, each.entry)
    )
    for call in dict.fromkeys(calls):
        words = hints.words(call.function.name)
        for result in call.result.options() if call.result and MONITORING.isdisjoint(words) else ():
            for loss in _losses_in(result):
                if isinstance(loss, Data):
                    yield Returned(call, loss, loss is result and not _GIVING_A_LOSS.isdisjoint(words))


def _losses_in(result: Value) -> list[Value]:
    """The result itself; of a tuple, a dict or a record, the sums that come first or are called a loss."""
    if is_record(result):
        fields = [each for each in contents_of(result) if each.op in (ops.ADD, ops.EITHER)]
        return [each for each in fields if hints.named(each, hints.LOSS)]
    if not isinstance(result, (Tuple, Dict)):
        return [result]
    first = result.items[:1] if isinstance(result, Tuple) else ()
    sums = (each for each in nested_in(result) if each.op in (ops.ADD, ops.EITHER))
    return [each for each in sums if each in first or hints.named(each, hints.LOSS)]


def is_record(value: Value) -> bool:
    """An instance of a project's class that is made to carry results."""
    return isinstance(value, Object) and value.cls is not None and roles.MODULE not in value.types


def is_a_loss(program: Program, value: Value) -> bool:
    """Made by a loss function, or computed and called a loss, or the mean or sum of a formula."""
    computed = program.shared(_computed)
    for term in terms_of(unwrapped(value, _SAME_NUMBERS)):
        if term in computed or term.op == ops.UNKNOWN_LOSS or term.op in REDUCTIONS:
            return True
    made = value.origin
    if made is None or (made.op == ops.ATTRIBUTE and made.name != "loss"):
        return False
    whole = unwrapped(value, _SAME_NUMBERS)
    if hints.named(value, hints.LOSS) or (
        whole.origin and whole.origin.unseen and hints.named(whole, hints.LOSS)
    ):
        return True
    maker = whole.origin
    return bool(maker and maker.unseen and KINDS_OF_LOSS.intersection(hints.words(maker.name)[-1:]))


def _computed(program: Program) -> set[Value | None]:
    return {each.result for each in program.events(LossComputed)}


def is_ground_truth(loss: LossComputed) -> bool:
    """Whether the target is labels or drawn noise, as opposed to what another network made."""
    targets = [unwrapped(each, RESHAPES) for each in loss.target.options()] if loss.target else []
    return any(
        each.op in (ops.RANDOM, ops.RANDOM_LIKE)
        or (each.op in (None, ops.GETITEM, ops.UNPACK) and hints.named(each, hints.LABELS))
        for each in targets
    )
