"""Losses as names, classes and functions. Each gives a LossApplied, and the neutral LossComputed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call, signature
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Choice, Const, Data, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossApplied, LossComputed, LossShapes, Targets
from flake8_mlbugs.domain.roles import TF_TENSOR
from flake8_mlbugs.domain.tensors import Scale, Shape
from flake8_mlbugs.models.keras.calls import made_with, own_method

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

LOSS = "keras.losses.Loss"
_COMPILED = "compiled_loss"
"""Ambient: the _Compiled loss that Keras is calling."""
FITTING = "keras_fit"
"""Ambient: the `fit` whose targets the compiled losses are given."""
_AXIS = "label_smoothing axis"
_PAIR = "target|y_true input|y_pred"
_BY_NAME: dict[str, str] = {}
"""The function behind each string that `compile` accepts."""
_BROADCASTING = registry.split("keras.losses.{mean_squared_error,mean_absolute_error,huber}")


class _Compiled(NamedTuple):
    model: Value
    at: Site


registry.declare_class(LOSS)
registry.declare_family("keras.losses", LOSS)


def _computed(vm: Interpreter, call: Call, targets: Targets, from_logits: object, axis: object) -> Value:
    prediction, target, label = call["input"] or Data(), call["target"], call.name.rpartition(".")[2]
    call.op = ops.KERAS_LOSS
    result = vm.derive(call, (TF_TENSOR,))
    known = from_logits if isinstance(from_logits, bool) and targets is not Targets.OTHER else None
    expects = None if known is None else Scale.LOGITS if known else Scale.PROBABILITIES
    compiled: _Compiled | None = call.ambient.get(_COMPILED)
    at = compiled.at if compiled and compiled.at.node is call.node else call
    rank = prediction.shape.rank if prediction.shape else None
    is_last = axis in (-1, None) or (rank is not None and axis == rank - 1)
    model = compiled and compiled.model
    vm.emit(LossApplied(at, call, label, targets, known, prediction, target, model, is_last))
    if _BY_NAME.get(label) in _BROADCASTING and prediction.shape and target and target.shape:
        _note_shapes(vm, call, prediction.shape, target.shape)
    vm.emit(LossComputed(call, label, expects, prediction, target, result, targets is Targets.BINARY))
    return result


def _note_shapes(vm: Interpreter, call: Call, prediction: Shape, target: Shape) -> None:
    """Keras makes up for a last axis of 1, so only one target for a whole sequence is sure to be amiss."""
    if prediction.rank == 3 and target.rank == 1 and str(prediction.axes[1]) not in ("1", "?"):
        vm.emit(
            LossShapes(
                call, prediction, target, by_class=False, broadcasts=True, fit=call.ambient.get(FITTING)
            )
        )


def _functions(names: str, params: str, targets: Targets, from_logits: bool | None = None) -> None:
    @function(names, params=params)
    def compute(vm: Interpreter, call: Call) -> Value:
        return _computed(
            vm, call, targets, from_logits or call.const("from_logits", False), call.const("axis")
        )


def loss(
    name: str, cls: str, params: str = "", targets: Targets = Targets.OTHER, short: str = "", own: str = ""
) -> None:
    """Declare a loss by its function, its class, and their parameters: `own` if the class's differ."""
    _functions(f"keras.losses.{name}", f"{_PAIR} {params}", targets)
    _BY_NAME.update(dict.fromkeys([name, cls, *short.split()], f"keras.losses.{name}"))
    registry.alias([f"keras.losses.{each}" for each in short.split()], f"keras.losses.{name}")
    registry.declare_class(f"keras.losses.{cls}", bases=LOSS, params=own or params)

    @method(f"keras.losses.{cls}", "__call__")
    def compute(vm: Interpreter, call: Call) -> Value | None:
        if own_method(vm, call.args[0], "call"):
            return None
        made = made_with(call)
        call.layer, call.name = call.args[0], f"keras.losses.{cls}"
        call.args, call.is_method, call.signature = call.args[1:], False, signature(_PAIR)
        return _computed(vm, call, targets, made.const("from_logits", False), made.const("axis"))


loss("binary_crossentropy", "BinaryCrossentropy", "from_logits", Targets.BINARY, "bce BCE")
loss("categorical_crossentropy", "CategoricalCrossentropy", f"from_logits {_AXIS}", Targets.ONE_HOT)
loss(
    "sparse_categorical_crossentropy",
    "SparseCategoricalCrossentropy",
    "from_logits ignore_class axis",
    Targets.SPARSE,
    own="from_logits ignore_class reduction axis",
)
_FOCAL = "alpha gamma from_logits"
loss(
    "binary_focal_crossentropy", "BinaryFocalCrossentropy", f"apply_class_balancing {_FOCAL}", Targets.BINARY
)
loss("categorical_focal_crossentropy", "CategoricalFocalCrossentropy", f"{_FOCAL} {_AXIS}", Targets.ONE_HOT)
loss("mean_squared_error", "MeanSquaredError", short="mse MSE")
loss("mean_absolute_error", "MeanAbsoluteError", short="mae MAE")
loss("mean_absolute_percentage_error", "MeanAbsolutePercentageError", short="mape MAPE")
loss("mean_squared_logarithmic_error", "MeanSquaredLogarithmicError", short="msle MSLE")
loss("huber", "Huber")
loss("kl_divergence", "KLDivergence", short="kld KLD kullback_leibler_divergence")

for _name, _targets, _later in (
    ("binary_crossentropy", Targets.BINARY, ""),
    ("categorical_crossentropy", Targets.ONE_HOT, _AXIS),
    ("sparse_categorical_crossentropy", Targets.SPARSE, "ignore_class axis"),
):
    _axis = "" if _targets is Targets.BINARY else "axis"
    _functions(f"keras.{{ops,backend}}.{_name}", f"target input|output from_logits {_axis}", _targets)
    _functions(f"keras.metrics.{_name}", f"{_PAIR} from_logits {_later}", _targets)

_LOGITS = "target|labels input|logits"
registry.alias(
    "tensorflow.nn.softmax_cross_entropy_with_logits_v2", "tensorflow.nn.softmax_cross_entropy_with_logits"
)
_functions("tensorflow.nn.softmax_cross_entropy_with_logits", f"{_LOGITS} axis|dim", Targets.ONE_HOT, True)
_functions("tensorflow.nn.sparse_softmax_cross_entropy_with_logits", _LOGITS, Targets.SPARSE, True)
_functions("tensorflow.nn.{sigmoid,weighted}_cross_entropy_with_logits", _LOGITS, Targets.BINARY, True)
for _name, _first, _targets in (
    ("softmax_cross_entropy", "onehot_labels", Targets.ONE_HOT),
    ("sparse_softmax_cross_entropy", "labels", Targets.SPARSE),
    ("sigmoid_cross_entropy", "multi_class_labels", Targets.BINARY),
):
    registry.alias(f"keras.losses.{_name}", f"tensorflow.compat.v1.losses.{_name}")
    _functions(f"tensorflow.compat.v1.losses.{_name}", f"target|{_first} input|logits", _targets, True)


@method(LOSS, "__call__")
def _own_loss(vm: Interpreter, call: Call) -> Value | None:
    own = own_method(vm, call.args[0], "call")
    return vm.invoke(own, call.args[1:3], call) if own else None


@function("keras.losses.get")
def _by_name(vm: Interpreter, call: Call) -> Value | None:
    return _callable(vm, call.first) if isinstance(call.first, Const) else call.first


def _callable(vm: Interpreter, given: Value) -> Value | None:
    if not isinstance(given, Const):
        return None if isinstance(given, Data) else given
    name = _BY_NAME.get(given.value) if isinstance(given.value, str) else None
    return vm.models.external(name) if name else None


def apply_compiled(
    vm: Interpreter, model: Value, given: Value, at: Site, target: Value, output: Value
) -> None:
    """Call what `compile` was given as the loss of one output."""
    if isinstance(given, Choice):
        arms = [
            (guards, partial(apply_compiled, vm, model, each, at, target, output))
            for guards, each in given.alternatives
        ]
        vm.branch(arms, at.node)
    elif callee := _callable(vm, given):
        with vm.ambient(**{_COMPILED: _Compiled(model, at)}):
            is_own = isinstance(callee, Function) or getattr(callee, "cls", None)
            vm.invoke(callee, [_with_rank_of(vm, output, target, at) if is_own else target, output], at)


def _with_rank_of(vm: Interpreter, output: Value, target: Value, at: Site) -> Value:
    """Keras makes a column of the labels for an output of one unit, before the user's loss sees them."""
    wide, flat = output.shape, target.shape
    if not (wide and flat and wide.axes and wide.axes[-1].size == 1 and flat.axes):
        return target
    if flat.axes[-1].size == 1 or (wide.rank and wide.rank == flat.rank):
        return target
    column = Data(vm.new_call(at.node, ops.UNSQUEEZE, [target, Const(-1)]), target.types)
    column.shape = flat.having([*flat.axes, 1], at)
    return column
