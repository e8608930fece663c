"""What a network is called for, when it is not being trained."""

from __future__ import annotations

import ast
from enum import Enum, auto
from itertools import takewhile

from flake8_mlbugs.core.flow.events import after
from flake8_mlbugs.core.values.graph import ancestors, nested_in, unwrapped
from flake8_mlbugs.core.values.kinds import (
    OTHER_ENTRIES,
    Data,
    Dict,
    Object,
    Value,
    constant,
    entries_of,
    library_name,
    outermost_owner,
)
from flake8_mlbugs.core.values.sites import Entry, Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import PRETRAINED, Backward, Forward, LossComputed, WeightsLoaded
from flake8_mlbugs.queries.modes.callers import left_training
from flake8_mlbugs.queries.modes.evaluation import Usage, in_evaluating_function, inputs_to
from flake8_mlbugs.queries.paths.loop_kinds import is_counted, is_epoch_loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.statements import parent_of
from flake8_mlbugs.queries.training.networks import (
    forwards_behind,
    gradients_off,
    overlap,
    parts_of,
    trained_forwards,
)
from flake8_mlbugs.source.syntax import mentions, nodes_in

_MADE_UP = (ops.NEW, ops.RANDOM, ops.NEW_LIKE, ops.RANDOM_LIKE)
_MOVES = frozenset({ops.TO, ops.CAST, ops.IDENTITY, ops.RESHAPE})


class Purpose(Enum):
    EVALUATION = auto()
    INFERENCE = auto()


def purpose_of(program: Program, forward: Forward) -> Purpose | None:
    """None for a part of training, a dry run, a network with random weights, and whatever is unclear."""
    usage, at = program.shared(Usage), forward.at
    trains, is_scored = usage.trains_in(at.entry), forward in usage.scored
    if _awaits_its_weights(program, forward) or _is_only_measured(at) or _is_missing(forward.module):
        return None
    if _is_a_training_step(at):
        return None
    if (usage.side(forward) and not _is_dry_run(usage, forward)) or left_training(program, forward):
        return Purpose.EVALUATION
    has_learnt = (
        (trains and not _is_yet_to_train(usage, forward))
        or is_loaded(program, forward)
        or any(PRETRAINED in each.types for each in parts_of(forward.module))
    )
    if not has_learnt or _is_dry_run(usage, forward):
        return None
    if in_evaluating_function(at):
        return Purpose.EVALUATION
    if at.loops and usage.trains_in(at.loops[0]):
        return Purpose.EVALUATION if is_scored and _is_apart_from_the_step(program, forward) else None
    if is_scored and (trains or gradients_off(at)):
        return Purpose.EVALUATION
    if gradients_off(at):
        is_on_training_data = usage.side(forward) is False and any(map(usage.trains_in, at.loops))
        return None if is_on_training_data else Purpose.INFERENCE
    # With gradients on, a later loss or a caller that is out of sight may train it.
    if trains or any(each.at.born > at.born for each in program.events(LossComputed, at.entry)):
        return None
    is_script = at.entry.function is None or at.entry.function.name == "main"
    return Purpose.INFERENCE if is_script and is_loaded(program, forward) else None


def _is_a_training_step(at: Site) -> bool:
    """With gradients on, this hook of Lightning and Transformers trains, whichever data it is given."""
    is_inside = any(each.function.name == "training_step" for each in at.invocations)
    return is_inside and not gradients_off(at) and not in_evaluating_function(at)


def _is_yet_to_train(usage: Usage, forward: Forward) -> bool:
    """The network was built in this run, and no update lies between that and a call outside the training."""
    at, module = forward.at, outermost_owner(forward.module)
    if not isinstance(module, Object) or not module.cls or module.symbolic or module.op == ops.COPY:
        return False
    if not at.entry.spans(module.born) or any(map(usage.trains_in, at.loops)):
        return False
    return not any(module.born < each.born < at.born for each in usage.updates)


def _awaits_its_weights(program: Program, forward: Forward) -> bool:
    """A pass between building a network and loading its weights sets up lazy layers, or checks shapes."""
    at, module = forward.at, outermost_owner(forward.module)
    if not isinstance(module, Object) or not at.entry.spans(module.born) or is_loaded(program, forward):
        return False
    if program.shared(Usage).trains_in(at.entry):
        return False
    return any(overlap(each.module, module) for each in program.events(WeightsLoaded, at.entry))


def _is_only_measured(at: Site) -> bool:
    """`model(x).shape` is the same in both modes."""
    return getattr(parent_of(at.module, at.node), "attr", None) in ("shape", "size")


def _is_missing(module: Value) -> bool:
    """It is taken from a dict of networks by a key that was never stored."""
    picked = module.origin if type(module) is Data and module.op == ops.GETITEM else None
    if picked is None or not isinstance(held := picked.first, Dict) or OTHER_ENTRIES in held.vars:
        return False
    return isinstance(key := constant(picked.args[-1]), str) and key not in entries_of(held)


def is_loaded(program: Program, forward: Forward) -> bool:
    loads = program.events(WeightsLoaded)
    return any(each.at.born < forward.at.born and overlap(each.module, forward.module) for each in loads)


def _is_dry_run(usage: Usage, forward: Forward) -> bool:
    """Made-up inputs whose results are compared with nothing: a shape check, a warm-up, a sample."""
    inputs = [unwrapped(each, _MOVES) for each in forward.at.args[1:]]
    if not inputs or forward in usage.scored or any(each.op not in _MADE_UP for each in inputs):
        return False
    return not (forward.module in usage.trained_modules and any(each.names for each in inputs))


def _is_apart_from_the_step(program: Program, forward: Forward) -> bool:
    """For a call in a training loop: no update waits for it, and it reads other data than the update."""
    usage, at, loop = program.shared(Usage), forward.at, forward.at.loops[0]
    if not gradients_off(at) and any(each.born > at.born and each.inside(loop) for each in usage.updates):
        return False
    trained = (each for each in program.events(Forward, at.entry) if each in usage.trained)
    read = {given for each in trained for given in each.at.inputs[1:]}
    return read.isdisjoint(at.inputs[1:]) and loop.item not in set(ancestors(inputs_to(forward)))


def untrained_loops(usage: Usage, forward: Forward) -> list[Loop]:
    """The loops round a call, innermost first, up to the first that trains."""
    return list(takewhile(lambda loop: not usage.trains_in(loop), forward.at.loops))


def draws_samples(usage: Usage, forward: Forward) -> bool:
    """Whether a counted loop runs the network on the same data each time, as Monte Carlo dropout does.

    An environment that is reset or stepped in the loop gives new data.
    """
    counted = [
        loop for loop in untrained_loops(usage, forward) if is_counted(loop) and not is_epoch_loop(loop)
    ]
    sources = set(ancestors(inputs_to(forward))) if counted else set()
    return any(
        sources.isdisjoint([loop.item, *(old for old, _ in loop.replaced)])
        and usage.scoring_loop(forward) is not loop
        and not any(
            (each.origin.name in ("reset", "step") or _is_read_anew(each, forward, loop))
            and each.origin.inside(loop)
            for each in sources
            if each.origin
        )
        for loop in counted
    )


def _is_read_anew(source: Value, forward: Forward, loop: Loop) -> bool:
    """The innermost loop opens a file on each round, as a loader that keeps its own place does."""
    return loop is forward.at.loops[0] and library_name(source).endswith((".open", ".imread"))


def batch_loop_of(usage: Usage, forward: Forward) -> Loop | None:
    """The loop that feeds one network batch after batch, and trains nothing."""
    loops, scoring = untrained_loops(usage, forward), usage.scoring_loop(forward)
    given, network = inputs_to(forward), outermost_owner(forward.module)
    for loop in loops:
        items = set(nested_in(loop.item)) if loop.item else set()
        if picks_the_network(loop, forward):
            continue
        if loop is scoring or (
            items and forward.module not in items and not items.isdisjoint(ancestors(given))
        ):
            if loop.spans(network.born):
                # A loop that builds the network goes through settings. The batches are further in.
                if inner := [each for each in loops if each.born > network.born]:
                    return inner[-1]
                if isinstance(network, Object):
                    return None
            return loop if _runs_again(forward, loop) else None
    return None


def picks_the_network(loop: Loop, forward: Forward) -> bool:
    """`networks[key](x)` in a loop over the keys runs another network on each round."""
    callee = getattr(forward.at.node, "func", None)
    clauses = getattr(loop.at.node, "generators", [loop.at.node])
    targets = [each.target for each in clauses if isinstance(each, (ast.For, ast.comprehension))]
    keys = [each.id for each in nodes_in(targets) if isinstance(each, ast.Name)]
    return isinstance(callee, ast.Subscript) and mentions(callee.slice, *keys)


def _runs_again(forward: Forward, loop: Loop) -> bool:
    """A preview of one batch leaves the loop at once, or is taken on one round only."""
    guards = forward.at.guards_within(loop)
    if any(each.is_equality and each.truth and each.value.op == ops.COUNTER for each in guards):
        return False
    return bool(after(forward, lambda each: each is forward, within=loop).events)


def feeds_a_discriminator(program: Program, forward: Forward) -> bool:
    """Whether another trained network judges this one's outputs, and the run has more than one loss."""
    return forward.module in program.shared(_judged_modules).get(forward.at.entry, ())


def _judged_modules(program: Program) -> dict[Entry, set[Value]]:
    judged: dict[Entry, set[Value]] = {}
    trained = program.shared(trained_forwards)
    for entry in program.events(Entry):
        backwards = program.events(Backward, entry)
        if len({each.at.node for each in backwards}) > 1:
            pairs = {
                (judge.module, source.module)
                for judge in {each for backward in backwards for each in trained[backward]}
                for source in forwards_behind(inputs_to(judge), differentiable=False)
            }
            judged[entry] = {module for judge, module in pairs if not overlap(judge, module)}
    return judged
