"""optax, and Flax's training state. An update returns the next state and changes nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import DATACLASS
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import ANY, Data, Object, Tuple, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.callables import given
from flake8_mlbugs.domain.events import TRACE, StateAdvanced, StateCreated
from flake8_mlbugs.domain.identities import original
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.models.jax.stand_ins import STRUCT
from flake8_mlbugs.models.python.records import replaced
from flake8_mlbugs.source.syntax import imports

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

TRAIN_STATE = "flax.training.train_state.TrainState"
_OPTIMIZER = "optax.GradientTransformation"
STATEFUL = registry.split(
    "optax.{adabelief,adadelta,adafactor,adagrad,adam,adamax,adamaxw,adamw,adan,amsgrad,lamb,lars,lbfgs,lion,"
    "nadam,nadamw,noisy_sgd,novograd,radam,rmsprop,rprop,sm3,yogi,ema,trace,add_noise,MultiSteps} "
    "optax.apply_every optax.scale_by_{adam,adamax,amsgrad,belief,lion,radam,rms,rss,schedule,stddev,yogi}"
)
"""The optimizers and transformations whose updates depend on their state."""
STATELESS = registry.split(
    "optax.{clip,clip_by_global_norm,clip_by_block_rms,adaptive_grad_clip,scale,scale_by_trust_ratio,"
    "add_decayed_weights,identity,set_to_zero,zero_nans,centralize,keep_params_nonnegative}"
)
_TAKE_A_RATE = ("optax.sgd", "optax.scale_by_learning_rate")
_WRAPPERS = ("optax.chain", "optax.named_chain", "optax.masked", "optax.multi_transform", "optax.partition")

registry.declare_class([_OPTIMIZER, STRUCT])
registry.declare_class("flax.struct.PyTreeNode", bases=[STRUCT, DATACLASS])
registry.declare_class(TRAIN_STATE, bases="flax.struct.PyTreeNode")
registry.operation(ops.UPDATED_COPY, functions="optax.apply_updates", params="params updates")
registry.operation(ops.UPDATED_COPY, functions="equinox.apply_updates", params="model updates")
registry.operation(ops.UPDATED_COPY, functions="equinox.tree_at", params="where pytree")


@function([*STATEFUL, *STATELESS, *_WRAPPERS])
@function("optax.scale_by_learning_rate", params="learning_rate")
@function("optax.sgd", params="learning_rate momentum")
def _optimizer(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_OPTIMIZER,))


def _keeps_state(optimizer: Value) -> bool:
    """Plain SGD and clipping never read their state. An optimizer that is handed in is meant to be any."""
    made = optimizer.origin
    if not made or not made.name.startswith("optax."):
        return True
    if made.name == "optax.chain":
        return any(map(_keeps_state, made.args))
    if made.name in _WRAPPERS:
        parts = (part for each in made.inputs for part in nested_in(each))
        return any(_keeps_state(part) for part in parts if _OPTIMIZER in part.types)
    if made.name in _TAKE_A_RATE:
        rate = made["learning_rate"]
        return bool(rate and any(map(_is_schedule, rate.options()))) or made.const("momentum") is not None
    return made.name in STATEFUL


def _is_schedule(rate: Value) -> bool:
    """A function of the step count, which the state keeps."""
    name = rate.origin.name if rate.origin else ""
    return isinstance(rate, Function) or "schedule" in name or name == "optax.exponential_decay"


@method(_OPTIMIZER, "init", params="self params", op=ops.OPTIMIZER_STATE)
def _initial_state(vm: Interpreter, call: Call) -> Value:
    vm.emit(StateCreated(call))
    return vm.derive(call, ())


@method([_OPTIMIZER, ANY], "update", params="self updates state params", op=ops.OPTIMIZER_UPDATE, first=True)
def _update(vm: Interpreter, call: Call) -> Value | None:
    if not (gradients := given(call, "updates")) or not (state := call["state"]):
        return None
    if _OPTIMIZER not in call.args[0].types:
        # NNX's optimizer takes (model, grads), and works in place.
        if original(gradients).op != ops.GRADIENT and original(state).op != ops.OPTIMIZER_STATE:
            return None
    updates, following = vm.derive(call, ()), Data(vm.new_call(call.node, ops.OPTIMIZER_STATE, [state]))
    if _keeps_state(call.args[0]):
        vm.emit(StateAdvanced(call, state, following))
    return Tuple((updates, following))


def _train_state(vm: Interpreter, call: Call, cls: Class | None) -> Value:
    state = Object(call, cls.instance_types if cls else vm.models.types_of(TRAIN_STATE))
    state.cls, state.incomplete = cls, call.open_keywords
    state.vars.update(call.keywords.items())
    if given := call.keywords.get("params"):
        # The state's own move on with training, and the variable that they came from does not.
        own = vm.operate(ops.STATE_PARAMETERS, [given], call)
        state.vars["params"] = own if isinstance(given, Data) else given
    state.vars["step"] = Data(vm.new_call(call.node, ops.STEP_COUNT, []), (JAX_ARRAY,))
    vm.emit(StateCreated(call))
    return state


@function(f"{TRAIN_STATE}.create")
def _create(vm: Interpreter, call: Call) -> Value:
    return _train_state(vm, call, None)


@method(ANY, "create", first=True)
def _create_subclass(vm: Interpreter, call: Call) -> Value | None:
    cls = call.args[0]
    return (
        _train_state(vm, call, cls) if isinstance(cls, Class) and TRAIN_STATE in cls.instance_types else None
    )


@method([STRUCT, DATACLASS], "replace", op=ops.UPDATED_COPY)
def _replace(vm: Interpreter, call: Call) -> Value:
    return replaced(call.args[0], call)


@method(ANY, "replace _replace", op=ops.UPDATED_COPY, first=True)
def _replace_in_unknown(vm: Interpreter, call: Call) -> Value | None:
    """What a JAX transformation carries is a pytree, so this gives a copy with other fields."""
    is_carried = call.ambient.get(TRACE) and not call.first.types and len(call.args) == 1 and call.keywords
    return replaced(call.first, call) if is_carried and not call.open_keywords else None


@method([TRAIN_STATE, ANY], "apply_gradients", op=ops.UPDATED_COPY, first=True)
def _apply_gradients(vm: Interpreter, call: Call) -> Value | None:
    """Keras's method of this name takes its gradients by position."""
    state = call.args[0]
    if "grads" not in call.keywords or (state.is_duck and imports(call.module, "nnx")):
        return None
    result = replaced(state, call)
    if isinstance(result, Object):
        result.vars.update((name, Data(call)) for name in ("params", "opt_state"))
        result.vars["step"] = Data(vm.new_call(call.node, ops.STEP_COUNT, []), (JAX_ARRAY,))
        del result.vars["grads"]
    vm.emit(StateAdvanced(call, state, result))
    return result
