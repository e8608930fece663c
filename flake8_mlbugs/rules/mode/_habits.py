"""What a file's other functions show about a function whose callers are out of sight.

Where the training function calls `train()` itself, the evaluating one is expected to call `eval()`.
"""

from __future__ import annotations

from flake8_mlbugs.domain.events import FRAMEWORK, Forward, ModeSet
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import Modes, Usage, in_evaluating_function
from flake8_mlbugs.queries.paths import Site, before, is_periodic
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import spells
from flake8_mlbugs.queries.training import covers, gradients_off
from flake8_mlbugs.queries.values import ANY, Argument, Value

_ONE_STEP = frozenset({"step", "batch", "iter", "iteration"})


def _public_name(at: Site, *, steps: bool = False) -> set[str]:
    """The words in the name of the function where the run starts; none if its caller must prepare for it.

    That goes for a private helper, a single step, and what a decorator, framework or unseen base may wrap.
    """
    function = at.entry.function
    if not function or function.name.startswith("_") or function.unseen_decorators or FRAMEWORK in at.ambient:
        return set()
    if function.owner and ANY in function.owner.instance_types:
        return set()
    words = set(hints.words(function.name))
    return words if steps or words.isdisjoint(_ONE_STEP) else set()


def _is_evaluator(usage: Usage, forward: Forward) -> bool:
    """By its name, or because it scores the module batch after batch and trains nothing."""
    at, words = forward.at, _public_name(forward.at)
    if not words:
        return False
    if (words & hints.EVALUATION or at.loops) and in_evaluating_function(at):
        return True
    return (
        words.isdisjoint(hints.TRAINING)
        and not usage.trains_in(at.entry)
        and bool(usage.scoring_loop(forward))
    )


def _trains_one_epoch(at: Site) -> bool:
    """Only a function that is called again can find the mode that an evaluation left."""
    function, words = at.entry.function, _public_name(at)
    if not function or not words:
        return False
    return "epoch" in words or any(each.arg == "epoch" for each in function.positional_parameters)


def _stands_for(switched: Value, module: Value) -> bool:
    """The same module, or for a parameter, what goes by its name in another function."""
    if isinstance(module, Argument):
        return any(name in switched.names for name in module.names[:1])
    return covers(switched, module)


def _switches_elsewhere(program: Program, forward: Forward, training: bool) -> list[ModeSet]:
    """Where other functions set this mode, provided that the file never sets the other one."""
    switches = [each for each in program.events(ModeSet) if "pretrained" not in each.at.name]
    if any(each.training is not training for each in switches):
        return []
    found = [
        each
        for each in switches
        if each.at.invocations
        and each.at.entry is not forward.at.entry
        and _stands_for(each.module, forward.module)
    ]
    # The syntax counts too, since a call may lie where the analysis did not go.
    if found and spells(program.module, ".eval(" if training else ".train("):
        return []
    return found if found and not program.shared(Modes).last_changes(forward).events else []


def left_training(program: Program, forward: Forward) -> ModeSet | None:
    """The `train()` of the file's training function, if its evaluating function has no `eval()` to match."""
    usage = program.shared(Usage)
    if not gradients_off(forward.at) or not _is_evaluator(usage, forward):
        return None
    switches = _switches_elsewhere(program, forward, True)
    return next((each for each in switches if usage.trains_in(each.at.invocations[0])), None)


def left_evaluating(program: Program, forward: Forward) -> ModeSet | None:
    """The `eval()` of the file's evaluating function, if its training function has no `train()` to match."""
    switches = _switches_elsewhere(program, forward, False) if _trains_one_epoch(forward.at) else ()
    return next((each for each in switches if _starts_an_evaluation(program.shared(Usage), each)), None)


def _starts_an_evaluation(usage: Usage, switch: ModeSet) -> bool:
    return in_evaluating_function(switch.at) or any(
        each.at.inside(switch.at.invocations[0]) and each.module is switch.module and usage.scoring_loop(each)
        for each in usage.candidates
    )


def left_for_the_next_call(program: Program, forward: Forward) -> ModeSet | None:
    """The `eval()` of a training step that evaluates on every nth call, in a run with no `train()`."""
    switches, at = program.events(ModeSet), forward.at
    if any(each.training is not False for each in switches) or not _public_name(at, steps=True):
        return None
    modes = program.shared(Modes)
    for each in switches:
        if each.at.born > at.born and each.at.entry is at.entry and not each.at.loops:
            if any(map(is_periodic, each.at.guards)) and modes.switches_all_of(each, forward.module):
                return each
    return None


def turns_gradients_off_itself(program: Program, forward: Forward) -> bool:
    """Whether the function calls `eval()`, and the file shows that no caller adds the `no_grad`."""
    usage, at = program.shared(Usage), forward.at
    if not (_is_evaluator(usage, forward) and _sets_eval_itself(forward)):
        return False
    return _is_a_trainers_own(usage, forward) or any(
        each.at.entry is not at.entry and gradients_off(each.at) and _sets_eval_itself(each)
        for each in usage.candidates
    )


def _is_a_trainers_own(usage: Usage, forward: Forward) -> bool:
    """A method of a class with no base to call it, which also trains the module that it holds."""
    function = forward.at.entry.function
    cls = function.owner if function else None
    if cls is None or cls.node.bases or usage.scoring_loop(forward) is None:
        return False
    return any(
        each.module is forward.module and (method := each.at.entry.function) and method.owner is cls
        for each in usage.trained
    )


def _sets_eval_itself(forward: Forward) -> bool:
    """Whether the function that switches to eval mode is one that runs the module."""
    switches = before(forward.at, lambda each: isinstance(each, ModeSet), wrap=False).events
    return any(
        isinstance(each, ModeSet)
        and each.training is False
        and any(forward.at.inside(call) for call in each.at.invocations[:1])
        for each in switches
    )
