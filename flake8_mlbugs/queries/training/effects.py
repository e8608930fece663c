"""What a training loop can do to gradients, optimizers and schedules, as effects to be proved absent."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.notes import AttributeSet, Constructed
from flake8_mlbugs.core.flow.unseen import Holdings, Reason, Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.graph import ancestors, nested_in, operands_through
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Const,
    Object,
    Tuple,
    Value,
    constant,
    library_name,
    outermost_owner,
)
from flake8_mlbugs.core.values.sites import Region, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    Backward,
    BatchDrawn,
    Forward,
    GradientsCleared,
    GradientsClipped,
    GradientsRead,
    LossComputed,
    SchedulerDriven,
    SchedulerStep,
    Step,
    Unscaled,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.paths.conditions import is_periodic
from flake8_mlbugs.queries.paths.onlookers import leaves_gradients_alone, only_reads
from flake8_mlbugs.queries.paths.suspects import is_passive, project_method_does
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.gradients import Handling, handling_of
from flake8_mlbugs.queries.training.networks import differentiable_inputs, gradients_off
from flake8_mlbugs.queries.training.samplers import epoch_attributes
from flake8_mlbugs.queries.training.updates import (
    GRADIENT_ATTRIBUTES,
    TOUCHING,
    WIPING,
    HeldGradients,
    is_onlooker,
)
from flake8_mlbugs.source.syntax import called_name

_TESTS = (ops.AND, ops.OR, ops.NOT, ops.ANY, ops.ALL, ops.ITEM)
_DIFFERENTIATING = frozenset({"backward", "backprop", "grad", "gradient", "gradients", "scale", "scaler"})
_TRAINING = frozenset({"step", "train", "fit", "optimize", "run"})
_RESETS = (
    *(Op(".load_state_dict"), Op(".reset_parameters"), Op(".apply")),
    *(Op(".requires_grad_"), Op(".copy_"), Op(".zero_")),
)
_KEEPING = frozenset({"append", "detach", "clone", "cpu", "item", "norm", "abs", "mean", "max", "print"})
_HOOKS = (
    *(Op(".register_hook"), Op(".register_backward_hook"), Op(".register_full_backward_hook")),
    Op(".register_post_accumulate_grad_hook"),
)


def _clears(program: Program, event: GradientsCleared | AttributeSet, target: Value) -> bool:
    gradients = program.shared(HeldGradients)
    if isinstance(event, AttributeSet):
        return gradients.hidden(event, target) and gradients.shares(event.owner, target) is not False
    return gradients.clears(event, target) is not False and not _skips_a_bad_batch(gradients, event)


def _skips_a_bad_batch(gradients: HeldGradients, cleared: GradientsCleared) -> bool:
    """`if torch.isnan(loss): zero_grad(); continue` does nothing for the batches that are trained on."""
    return any(
        any(
            library_name(each).endswith(("isnan", "isinf", "isfinite"))
            for each in operands_through(guard.value, _TESTS)
        )
        and not any(compatible((guard,), step.at.guards) for step in gradients.inside(cleared.at.entry, Step))
        for guard in cleared.at.guards
    )


def _touches_gradients(program: Program, unseen: Unseen, target: Value) -> bool:
    return program.shared(HeldGradients).hidden(unseen, target)


def _may_clear(program: Program, unseen: Unseen, target: Value) -> bool:
    return program.shared(HeldGradients).hidden(unseen, target, WIPING)


def _may_differentiate(program: Program, unseen: Unseen, target: Value) -> bool:
    """It can reach the gradients, is named for a backward pass, or is given a network's output."""
    call = unseen.at
    if call.ambient.get(FORWARD) or not program.may_use(unseen, GRADIENT_ATTRIBUTES):
        return False
    if leaves_gradients_alone(unseen, target):
        return False
    names = unseen.callee.names if call.name == "__call__" else (call.name.rpartition(".")[2],)
    words = {word for name in names for word in hints.words(name)}
    if words.isdisjoint(_DIFFERENTIATING - {"scale"}) and (
        _only_infers(program, unseen) or _follows_the_update(program, unseen)
    ):
        return False
    if words & _DIFFERENTIATING or _touches_gradients(program, unseen, target):
        return True
    if (words & hints.LOSS or call.result in program.shared(_parts_of_losses)) and not words & _TRAINING:
        return False
    if is_passive(unseen) or (call.is_method and project_method_does(program, unseen, TOUCHING) is False):
        return False
    if (
        words & _TRAINING
        and call.is_method
        and not hints.named(unseen.callee, hints.SCHEDULER | {"env", "envs"})
    ):
        return True
    sources = ancestors(Tuple(tuple(call.inputs[call.is_method :])), differentiable_inputs)
    return any(each.origin and each.origin.ambient.get(FORWARD) for each in sources)


def _only_infers(program: Program, unseen: Unseen) -> bool:
    """It runs under `no_grad`, before the round's own loss has a graph or after the round's steps."""
    at = unseen.at
    if not gradients_off(at) or unseen.reaches_all:
        return False
    loop = next((each for each in at.loops if program.events(Step, each)), None)
    if loop is None:
        return False
    losses = [each.at.born for each in program.events(LossComputed, loop) if not gradients_off(each.at)]
    steps = [each.at.born for each in program.events(Step, loop)]
    return bool(losses) and losses[0] < steps[0] and not losses[0] < at.born < steps[-1]


def _follows_the_update(program: Program, unseen: Unseen) -> bool:
    """Its round has run the network, stepped and cleared. What comes then is logging, saving and the like."""
    at = unseen.at
    loop = next((each for each in at.loops if program.events(Step, each)), None)
    if loop is None or unseen.reaches_all or not program.events(GradientsCleared, loop):
        return False
    steps = program.events(Step, loop)
    runs_first = any(
        each.at.born < steps[0].at.born and not gradients_off(each.at)
        for each in program.events(Forward, loop)
    )
    return runs_first and steps[-1].at.born < at.born


def _parts_of_losses(program: Program) -> set[Value]:
    """What goes into a loss is a part of the forward pass."""
    given = (value for each in program.events(LossComputed) for value in each.at.inputs)
    return set(ancestors(Tuple(tuple(given))))


def _feeds(program: Program, event: Backward | AttributeSet, target: Value) -> bool:
    gradients = program.shared(HeldGradients)
    return gradients.fed_by(event, target) or gradients.hidden(event, target)


def _may_fill(program: Program, event: Event, target: Value) -> bool:
    if isinstance(event, GradientsRead):
        return handling_of(event.at) is Handling.OTHER
    is_emptied = isinstance(event, AttributeSet) and constant(event.value, True) is None
    return not is_emptied and _may_handle(program, event, target)


def _may_handle(program: Program, event: Event, target: Value) -> bool:
    return not isinstance(event, AttributeSet) or program.shared(HeldGradients).hidden(event, target)


def _steps(program: Program, step: Step, optimizer: Value) -> bool:
    return program.shared(HeldGradients).stepped_by(step, optimizer)


def _uses_by_hand(program: Program, read: GradientsRead, target: Value) -> bool:
    """A read only logs the gradients if it is on every nth iteration, or also follows a real step."""
    loop = next((each for each in read.at.loops if program.events(Backward, each)), read.at.entry)
    handling = handling_of(read.at)
    if handling is Handling.LEFT or (handling is Handling.MEASURED and prepares_a_step(program, loop)):
        return False
    steps = (each for each in program.events(Step, loop) if each.optimizer is target)
    if any(each.at.born < read.at.born and compatible(each.at.guards, read.at.guards) for each in steps):
        return False
    return not any(map(is_periodic, read.at.guards_within(loop)))


def prepares_a_step(program: Program, region: Region) -> bool:
    """Whether it does what only makes sense beside a step: clipping, a schedule, a scaler's upkeep."""
    kinds = GradientsClipped, SchedulerStep, Unscaled
    return any(program.events(each, region) for each in kinds) or bool(
        program.calls_in(region, ops.SCALER_UPDATE)
    )


def hold_back_by_hand(program: Program, at: Site, region: Region) -> None:
    """Record that what a loop does with `.grad` kept the running rule from judging `at`."""
    for read in program.events(GradientsRead, region):
        if isinstance(read.at, Call) and handling_of(read.at) is not Handling.LEFT:
            program.hold_back(at, Unseen(read.at, read.owner, Reason.BY_HAND, Holdings()))
            return


def _may_step(program: Program, unseen: Unseen, optimizer: Value) -> bool:
    return _is_handed(program, unseen, optimizer) and not is_onlooker(program, unseen, optimizer)


def _steps_by_proxy(program: Program, unseen: Unseen, optimizer: Value) -> bool:
    """It is named for an optimizer's step, or is a step of the object that ran the backward pass."""
    call, words = unseen.at, set(hints.spelled(unseen.at.name.rpartition(".")[2]))
    if "step" not in words:
        return False
    backwards = program.events(Backward, call.entry) if call.is_method else ()
    return not hints.OPTIMIZER.isdisjoint(words) or any(
        call.first in each.at.inputs[:1] for each in backwards
    )


def _may_act_on(program: Program, unseen: Unseen, subject: Value) -> bool:
    return _is_handed(program, unseen, subject) and not leaves_gradients_alone(unseen, subject)


def _is_handed(program: Program, unseen: Unseen, subject: Value) -> bool:
    return unseen.at.born > subject.born and not unseen.at.ambient.get(FORWARD) and unseen.reaches(subject)


def _always(program: Program, event: object, subject: Value) -> bool:
    return True


def _schedules(program: Program, event: Note, scheduler: Value) -> bool:
    """One constructor call may be run for several entry points, and any of its results may be the one."""

    def is_twin(value: Value) -> bool:
        return bool(value.origin and scheduler.origin and value.origin.node is scheduler.origin.node)

    match event:
        case SchedulerStep(scheduler=Argument()):
            return event.at.entry.spans(scheduler.born)
        case SchedulerStep() | SchedulerDriven():
            return is_twin(event.scheduler) or not isinstance(event.scheduler, Object)
        case Constructed() if roles.SCHEDULER in event.instance.types:
            return any(map(is_twin, nested_in(Tuple(tuple(event.at.inputs)))))
    return isinstance(event, AttributeSet) and event.name == "last_epoch" and is_twin(event.owner)


def _scales_the_loss(program: Program, unseen: Unseen, loss: Value) -> bool:
    """As in `with precision.scale_loss(loss) as scaled`."""
    made = loss.origin
    is_source = made is not None and made.unseen is unseen
    return is_source and ("scale" in hints.words(unseen.at.name) or unseen.at.name == "__enter__")


def scale_update_for(step: Step) -> Effect:
    """An update that a further setting turns on, together with another step, belongs to that step."""

    def serves(program: Program, update: Call, scaler: Value) -> bool:
        shared = {each.key for each in step.at.guards}
        further = [each for each in update.guards if each.is_setting and each.key not in shared]
        others = (each.at for each in program.events(Step, update.entry) if each.at.op == ops.SCALER_STEP)
        return not any(
            each.node is not step.at.node
            and step.at.born < each.born < update.born
            and any(guard in each.guards for guard in further)
            for each in others
        )

    return Effect((ops.SCALER_UPDATE,), serves, _may_act_on)


def _sets_epoch(program: Program, event: Call | AttributeSet, sampler: Value) -> bool:
    if isinstance(event, AttributeSet):
        call = next(iter(event.at.invocations), None)
        if call and call.function.name == "__init__" and call.arguments.get("self") is sampler:
            return False  # what a sampler starts from is judged where it is made
        return sampler in event.owner.options() and event.name in epoch_attributes(sampler)
    if sampler in event.first.options():
        return not isinstance(event["epoch"], Const)
    return not all(isinstance(each, (Object, Const)) for each in event.first.options())


def _is_handed_between_epochs(program: Program, unseen: Unseen, sampler: Value) -> bool:
    """Code that is run on every batch is no place to set the epoch, but an iterator may as it starts."""
    is_between = len(unseen.at.loops) - (unseen.reason is Reason.ITERATOR) < 2
    if not is_between and len(unseen.at.loops) == 2:
        # A loop over hooks, which is over before the epoch's batches begin.
        hooks, epochs = unseen.at.loops
        drawn = program.events(BatchDrawn, epochs)
        is_between = bool(drawn) and all(each.at.born > hooks.ended for each in drawn)
    return is_between and unseen.reaches(sampler) and not only_reads(unseen)


def _restarts(program: Program, event: Call | AttributeSet, optimizer: Value) -> bool:
    if not isinstance(event, AttributeSet):
        return True
    return event.name in ("requires_grad", "data", "state") or roles.MODULE in event.value.types


def may_step_in_a_hook(program: Program, optimizer: Value, scope: Region) -> bool:
    """Whether a backward hook sits on the optimizer's weights, or can get at it or at them.

    One that only keeps a gradient may be what the pass is for, unless the scope prepares a step.
    """
    gradients = program.shared(HeldGradients)
    if any(each.name == "step" and each.owner is optimizer for each in program.events(AttributeSet)):
        return True  # its `step` was replaced by other code
    wanted = [optimizer, *(gradients.held(optimizer) or ())]
    return any(
        gradients.shares(outermost_owner(hook.first), optimizer) is not False
        or any(Holdings().holds(hook.inputs[1:], each) for each in wanted)
        for hook in program.calls(*_HOOKS)
        if not (_only_keeps_the_gradient(hook) and prepares_a_step(program, scope))
    )


def _only_keeps_the_gradient(hook: Call) -> bool:
    """The hook's function is in sight, and does no more than store or measure what it is given."""
    given = hook.inputs[-1]
    function = given.function if isinstance(given, Method) else given
    if not isinstance(function, Function) or function.unseen_decorators:
        return False
    return not any(
        isinstance(each, ast.AugAssign)
        or (isinstance(each, ast.Attribute) and each.attr == "data")
        or (isinstance(each, ast.Call) and called_name(each) not in _KEEPING)
        for each in ast.walk(function.node)
    )


CLEARING = Effect((GradientsCleared, AttributeSet), _clears, _may_clear, each_round=True)
BACKWARD = Effect((Backward, AttributeSet), _feeds, _may_differentiate)
"""A backward pass into the value's gradients, or an assignment to them."""
FILLING = Effect((Backward, AttributeSet, GradientsRead), _may_fill, _may_differentiate)
"""Any backward pass, or any handling of `.grad`, which may fill it in place."""
HANDLING = Effect((AttributeSet, GradientsRead), _may_handle, _touches_gradients)
"""Any reading or setting of `.grad`."""
RESTARTING = Effect((*_RESETS, AttributeSet), _restarts, _touches_gradients)
"""New weights, another choice of what is trained, or a restored optimizer."""
STEPPING = Effect((Step,), _steps, _may_step)
STEPPING_BY_PROXY = Effect((), _always, _steps_by_proxy)
"""A step by unseen code that may have been given the optimizer out of sight."""
USE_BY_HAND = Effect((GradientsRead,), _uses_by_hand, _touches_gradients, each_round=True)
"""A use of gradients that is no optimizer's step in sight: a saliency map, an update that is written out."""
SCHEDULING = Effect((SchedulerStep, SchedulerDriven, Constructed, AttributeSet), _schedules, _may_act_on)
LOSS_SCALING = Effect((ops.SCALER_SCALE, ops.SCALER_STEP, ops.SCALED_FOR_BLOCK), _always, _scales_the_loss)
SCALING = Effect((ops.SCALER_SCALE,), _always, _may_act_on)
"""Of a `GradScaler`, as is the next."""
UNSCALING = Effect((Unscaled, GradientsRead), _always, _may_act_on)
SETTING_EPOCH = Effect((ops.SET_EPOCH, AttributeSet), _sets_epoch, _is_handed_between_epochs)
HANDING_ON = Effect((), _always, _is_handed)
"""Any use of the value by unseen code."""
