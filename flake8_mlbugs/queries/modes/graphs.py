"""Whether a network call records a graph, and whether anything may want it."""

from __future__ import annotations

from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value, outermost_owner
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FRAMEWORK, GRAD, Applied, Forward
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.callers import callers_leave_gradients_on
from flake8_mlbugs.queries.modes.evaluation import GRADIENT_OPS, Usage, receiver_of
from flake8_mlbugs.queries.modes.switches import untouched_since_set
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.handlers import is_fallback
from flake8_mlbugs.queries.training.networks import (
    gradients_off,
    has_weights,
    is_fully_known,
    is_weightless,
    overlap,
    parts_of,
)

_SETS_REQUIRES_GRAD = Op(".requires_grad_")


def records_a_graph(program: Program, forward: Forward) -> bool:
    """Whether autograd is on, and the module has weights. Unseen code that may change either is a gap."""
    at, result, module = forward.at, forward.result, forward.module
    if GRAD in at.ambient or result is None or (result.origin and gradients_off(result.origin)):
        return False
    if _is_meant_to_record(program, at):
        return False
    if is_fallback(at, "RuntimeError"):
        return False  # the way out for models that take gradients themselves, and raise without them
    # Transforms are modules too, so what a dataset runs has weights only if they are in sight.
    loads_data = any(
        roles.DATASET in receiver_of(each).types for each in at.invocations if each.function.owner
    )
    if loads_data and not has_weights(module):
        return False
    if is_weightless(module) or _holds_only_settings(program, module) or program.shared(_has_volatile_inputs):
        return False
    if program.shared(_freezes_anything) and not any(
        overlap(each, module) for each in program.shared(Usage).trained_modules
    ):
        return False
    if at.unseen_around or not callers_leave_gradients_on(program, forward):
        program.hold_back(at, at.unseen_around[-1] if at.unseen_around else at.entry.caller)
        return False
    return untouched_since_set(program, forward) is not None


def _is_meant_to_record(program: Program, at: Call) -> bool:
    """A framework's training step may return a loss of it, and `enable_grad` asks for the graph.

    So does `if model.training`.
    """
    if any(
        each.truth and all(flag.op == ops.TRAINING for flag in each.value.options()) for each in at.guards
    ):
        return True
    if FRAMEWORK in at.ambient and any(each.function.name == "training_step" for each in at.invocations):
        return True
    return any(
        each.born < at.born and each.entry is at.entry and all(map(at.inside, each.invocations[:1]))
        for each in program.calls(Op("torch.enable_grad"))
    ) or any(GRAD in each.at.ambient for each in at.invocations)


def _holds_only_settings(program: Program, module: Value) -> bool:
    """A transform written as a module: no weights are in sight, and none of its unknowns is ever called."""
    if not is_fully_known(module) or has_weights(module):
        return False
    called = {each.module for each in program.events(Applied)}
    called.update(outermost_owner(each.callee) for each in program.events(Unseen))
    called.update(each.callee for each in program.events(Unseen))
    return not any(isinstance(each, Data) and each in called for each in parts_of(module))


def _freezes_anything(program: Program) -> bool:
    stores = program.events(AttributeSet)
    return bool(program.calls(_SETS_REQUIRES_GRAD)) or any(each.name == "requires_grad" for each in stores)


def _has_volatile_inputs(program: Program) -> bool:
    """That is how early PyTorch turned gradients off."""
    return any("volatile" in each.keywords for each in program.calls(ops.IDENTITY)) or any(
        each.name == "volatile" for each in program.events(AttributeSet)
    )


def _asks_for_gradients(program: Program, event: Call | AttributeSet, result: Value) -> bool:
    return isinstance(event, Call) or event.name == "requires_grad"


def _is_named_as_an_update(program: Program, unseen: Unseen, result: Value) -> bool:
    call = unseen.at
    if call.name == "update" and call.is_method:  # as often a meter or a progress bar
        return hints.named(call.first, hints.OPTIMIZER)
    return not {"backward", "step", "update", "optimize"}.isdisjoint(hints.words(call.name))


DIFFERENTIATING = Effect(
    (*GRADIENT_OPS, _SETS_REQUIRES_GRAD, AttributeSet), _asks_for_gradients, _is_named_as_an_update
)
"""Taking gradients other than by a backward pass in sight, as attacks and saliency maps do."""
