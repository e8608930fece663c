"""Learning-rate schedulers of PyTorch and Hugging Face, and the project's subclasses of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import attribute, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import ANY, NONE, Const, Data, Object, Tuple, Value, constant
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import SchedulerMade, SchedulerStep

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MODULE = "torch.optim.lr_scheduler"
SCHEDULER = f"{_MODULE}.LRScheduler"
_HORIZONS = (
    *("steps_per_epoch", "total_steps", "num_training_steps", "T_max", "T_0"),
    *("total_iters", "step_size", "milestones", "step_size_up", "lr_lambda"),
)
ENDLESS = ("constant_with_warmup", "inverse_sqrt", "reduce_lr_on_plateau")
"""The schedules of `get_scheduler` that ignore `num_training_steps`. "constant" ignores its steps too."""

registry.declare_class(SCHEDULER, bases=roles.SCHEDULER, params="optimizer")
registry.declare_family(_MODULE, SCHEDULER)
registry.alias(f"{_MODULE}._LRScheduler", SCHEDULER)
for _name, _params in {
    "LambdaLR": "lr_lambda",
    "StepLR": "step_size gamma",
    "MultiStepLR": "milestones",
    "CosineAnnealingLR": "T_max",
    "CosineAnnealingWarmRestarts": "T_0",
    "ConstantLR": "factor total_iters",
    "LinearLR": "start_factor end_factor total_iters",
    "PolynomialLR": "total_iters",
    "OneCycleLR": "max_lr total_steps epochs steps_per_epoch",
    "CyclicLR": "base_lr max_lr step_size_up",
    "SequentialLR": "schedulers milestones",
}.items():
    registry.declare_class(f"{_MODULE}.{_name}", bases=SCHEDULER, params=f"optimizer {_params}")
registry.declare_class(f"{_MODULE}.ChainedScheduler", bases=SCHEDULER, params="schedulers optimizer")


def _announce(vm: Interpreter, scheduler: Object, made: Call) -> None:
    given = [name for name in _HORIZONS if name in made.signature and made.const(name) is not None]
    horizon = given[0] if given and not (made.open_keywords or made.rest) else None
    length = made[horizon] if horizon else None
    if horizon == "lr_lambda":
        length = _divisors(vm, length, made) if isinstance(length, Function) else None
    vm.emit(SchedulerMade(made, scheduler, made["optimizer"], horizon, length))


def _divisors(vm: Interpreter, factor: Function, made: Call) -> Tuple:
    """Run `lambda step: 1 - step / total`, as the constructor does, and collect each such `total`."""
    count, start = Data(), len(vm.calls[ops.DIV])
    vm.invoke(factor, [count], made)

    def terms(value: Value) -> list[Value]:
        call = value.origin
        if call is None or call.op not in (ops.ADD, ops.SUB, ops.MUL, ops.ITEM):
            return []
        variable: list[Value] = [each for each in call.args if isinstance(each, Data)]
        return [] if call.op == ops.MUL and len(variable) > 1 else variable

    divisions = vm.calls[ops.DIV][start:]

    def whole_divisor(division: Call) -> Value:
        """`step / a / b` divides by `a * b`."""
        again = next((each for each in divisions if each.first is division.result), None)
        if again is None:
            return division.args[-1]
        return Data(vm.new_call(made.node, ops.MUL, [division.args[-1], whole_divisor(again)]))

    return Tuple(tuple(whole_divisor(each) for each in divisions if count in ancestors(each.first, terms)))


@method(SCHEDULER, "__init__")
def _made(vm: Interpreter, call: Call) -> None:
    scheduler = call.args[0]
    if isinstance(scheduler, Object) and scheduler.arguments:
        _announce(vm, scheduler, scheduler.arguments)


@function(
    "transformers.{,optimization.}get_{linear,cosine,polynomial_decay,cosine_with_hard_restarts}_schedule_with_warmup",
    params="optimizer num_warmup_steps num_training_steps",
)
@function(
    "transformers.{,optimization.}get_constant_schedule_with_warmup", params="optimizer num_warmup_steps"
)
@function(
    "transformers.{,optimization.}get_scheduler", params="name optimizer num_warmup_steps num_training_steps"
)
def from_factory(vm: Interpreter, call: Call) -> Value:
    scheduler = Object(call, vm.models.types_of(f"{_MODULE}.LambdaLR"))
    scheduler.arguments = call
    kind = constant(call["name"])
    if kind in ENDLESS:
        vm.emit(SchedulerMade(call, scheduler, call["optimizer"], None, None))
    elif kind != "constant":
        _announce(vm, scheduler, call)
    return scheduler


@attribute(SCHEDULER, "optimizer")
def _optimizer(vm: Interpreter, call: Call) -> Value | None:
    scheduler = call.args[0]
    return scheduler.arguments["optimizer"] if isinstance(scheduler, Object) and scheduler.arguments else None


@method(SCHEDULER, "step", params="self epoch|metrics")
def _step(vm: Interpreter, call: Call) -> Value:
    given = call["epoch"]
    absent = isinstance(given, Const) and given.value is None
    vm.emit(SchedulerStep(call, call.args[0], None if absent else given))
    return NONE


@method(ANY, "step", params="self epoch|metrics", first=True)
def _unknown_step(vm: Interpreter, call: Call) -> None:
    """An unknown scheduler may be a wrapper that steps the optimizer too, so the call still escapes."""
    if hints.named(call.args[0], hints.SCHEDULER):
        vm.emit(SchedulerStep(call, call.args[0], call.inputs[1] if len(call.inputs) > 1 else None))


@method(ANY, "get_last_lr")
@method(SCHEDULER, "get_last_lr get_lr state_dict load_state_dict")
def _inspect(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())
