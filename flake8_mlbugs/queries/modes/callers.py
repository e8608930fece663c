"""What a file shows of the callers that are out of sight: whether they set the mode, or turn gradients off.

Where the training function calls `train()` itself, the evaluating one is expected to call `eval()`.
"""

from __future__ import annotations

from flake8_mlbugs.core.values.kinds import ANY, Argument, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.events import FRAMEWORK, Forward, ModeSet
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.evaluation import Usage, in_evaluating_function
from flake8_mlbugs.queries.modes.switches import Modes, is_loading
from flake8_mlbugs.queries.paths.conditions import is_periodic
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import covers, gradients_off
from flake8_mlbugs.source.syntax import spells

_ONE_STEP = frozenset({"step", "batch", "iter", "iteration"})


def left_training(program: Program, forward: Forward) -> ModeSet | None:
    """The `train()` of the file's training function, if its evaluating function has no `eval()` to match."""
    usage = program.shared(Usage)
    if not gradients_off(forward.at) or not _is_whole_evaluation(usage, forward):
        return None
    switches = _switches_elsewhere(program, forward, True)
    return next((each for each in switches if _prepares_training(program, usage, each)), None)


def _prepares_training(program: Program, usage: Usage, switch: ModeSet) -> bool:
    """Its function trains, or makes the pass that its caller differentiates."""
    running = switch.at.invocations[0]
    return usage.trains_in(running) or any(
        each in usage.trained and each.module is switch.module for each in program.events(Forward, running)
    )


def left_evaluating(program: Program, forward: Forward) -> ModeSet | None:
    """The `eval()` that a training function finds on its next call, in a file with no `train()`."""
    usage, at, words = program.shared(Usage), forward.at, _public_name(forward.at)
    if words is None or not at.entry.function or True in program.shared(_modes_asked_for):
        return None
    for each in program.events(ModeSet, at.entry):
        if each.at.born > at.born and not each.at.loops and any(map(is_periodic, each.at.guards)):
            if program.shared(Modes).mode_set_by(each, forward.module) is False:
                return each
    parameters = {each.arg for each in at.entry.function.positional_parameters}
    if words & _ONE_STEP or "epoch" not in words | parameters:
        return None
    switches = _switches_elsewhere(program, forward, False)
    return next((each for each in switches if _starts_an_evaluation(program, usage, each)), None)


def callers_leave_gradients_on(program: Program, forward: Forward) -> bool:
    """The same run trains, or the function calls `eval()` and no caller seems to add the `no_grad`."""
    usage, run = program.shared(Usage), forward.at.entry
    function = run.function
    if function is None or usage.trains_in(run):
        return True
    if program.calls(Op("torch.set_grad_enabled")):
        return False
    if function.name == "main":
        return True
    if not (_is_whole_evaluation(usage, forward) and _sets_eval_itself(program, forward)):
        return False
    # A class with no base to call its methods, which also trains the module that it holds.
    if (cls := function.owner) and not cls.node.bases and usage.scoring_loop(forward):
        trainers = (each.at.entry.function for each in usage.trained if each.module is forward.module)
        if any(each and each.owner is cls for each in trainers):
            return True
    return any(
        each.at.entry is not run and gradients_off(each.at) and _sets_eval_itself(program, each)
        for each in usage.candidates
    )


def _public_name(at: Site) -> set[str] | None:
    """The words in the name of the function where the run starts; None if its caller must prepare for it.

    That goes for a private helper, and for what a decorator, framework or unseen base may wrap.
    """
    function = at.entry.function
    if not function or function.name.startswith("_") or function.unseen_decorators or FRAMEWORK in at.ambient:
        return None
    return (
        None if function.owner and ANY in function.owner.instance_types else set(hints.words(function.name))
    )


def _is_whole_evaluation(usage: Usage, forward: Forward) -> bool:
    """By its name, or because it scores the module batch after batch and trains nothing."""
    at, words = forward.at, _public_name(forward.at)
    if words is None or words & _ONE_STEP:
        return False
    if (words & hints.EVALUATION or at.loops) and in_evaluating_function(at):
        return True
    return not (words & hints.TRAINING or usage.trains_in(at.entry)) and bool(usage.scoring_loop(forward))


def _modes_asked_for(program: Program) -> set[bool]:
    """The syntax counts too, since a call may lie where the analysis did not go."""
    asked = {each.training for each in program.events(ModeSet) if not is_loading(each)}
    spelled = {True: ".train(", False: ".eval("}
    return {mode for mode, text in spelled.items() if asked & {mode, None} or spells(program.module, text)}


def _switches_elsewhere(program: Program, forward: Forward, training: bool) -> list[ModeSet]:
    """Where other functions set this mode, provided that the file never sets the other one."""
    if program.shared(_modes_asked_for) != {training}:
        return []
    switches = (each for each in program.events(ModeSet) if each.at.invocations and not is_loading(each))
    return [
        each
        for each in switches
        if each.at.entry is not forward.at.entry and _stands_for(each.module, forward.module)
    ]


def _stands_for(switched: Value, module: Value) -> bool:
    """The same module, or for a parameter, what goes by its name in another function."""
    if isinstance(module, Argument):
        return any(name in switched.names for name in module.names[:1])
    return covers(switched, module)


def _starts_an_evaluation(program: Program, usage: Usage, switch: ModeSet) -> bool:
    calls = program.events(Forward, switch.at.invocations[0])
    return in_evaluating_function(switch.at) or any(
        each.module is switch.module and usage.scoring_loop(each) for each in calls
    )


def _sets_eval_itself(program: Program, forward: Forward) -> bool:
    """Whether the function that switches to eval mode is one that runs the module."""
    return any(
        isinstance(each, ModeSet)
        and each.training is False
        and any(map(forward.at.inside, each.at.invocations[:1]))
        for each in program.shared(Modes).last_set(forward).events
    )
