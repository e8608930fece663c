"""`compile`, `fit`, `evaluate` and `predict`, and the steps that a model may override."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    ANY,
    FALSE,
    NONE,
    TRUE,
    Data,
    Dict,
    Entity,
    Tuple,
    Value,
    constant,
    contents_of,
    entries_of,
    exact_items,
)
from flake8_mlbugs.core.values.sites import Context
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.callables import given
from flake8_mlbugs.domain.events import (
    DRIVEN,
    Compiled,
    ModelFitted,
    Predicted,
    RowsSplit,
    Trace,
    Trained,
    tracing,
)
from flake8_mlbugs.domain.keras_models import DATASET, MODEL
from flake8_mlbugs.domain.roles import NDARRAY, TF_TENSOR
from flake8_mlbugs.domain.tensors import Axis, Role
from flake8_mlbugs.models.frameworks._shared import ENTRY, run_hook
from flake8_mlbugs.models.keras.calls import backend, own_method, records_graphs
from flake8_mlbugs.models.keras.losses import FITTING, apply_compiled

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_COMPILED = "<compiled>"
"""Where a model keeps a value whose origin is its last `compile`."""
_OUTPUT = "<compiled output>"
_COMPILE = "self optimizer loss"
_FIT = "self x|generator y batch_size epochs verbose callbacks validation_split validation_data"
_FITS = "fit fit_generator train_on_batch"
_STEPS = ("train_step", "test_step")
_SELECTING = ("keras.callbacks.EarlyStopping", "keras.callbacks.ReduceLROnPlateau")


def _compile_of(model: Value) -> Call | None:
    marker = model.vars.get(_COMPILED) if isinstance(model, Entity) else None
    return marker.origin if marker and marker.op == ops.COMPILE else None


def _run(vm: Interpreter, call: Call, callee: Value, args: list[Value], **keywords: Value) -> Value:
    """Run the user's code as Keras does: with TensorFlow, traced once unless it is told to run eagerly."""
    compiled = _compile_of(call.args[0])
    with ExitStack() as stack:
        stack.enter_context(vm.ambient(**{DRIVEN: call}))
        if compiled and compiled.const("run_eagerly") in (None, False) and records_graphs(vm):
            stack.enter_context(tracing(vm, Trace(call, compiled, "tensorflow", "Keras", callee)))
        return vm.invoke(callee, args, call, keywords)


@method(MODEL, "compile", params=_COMPILE, op=ops.COMPILE)
def _compile(vm: Interpreter, call: Call) -> Value:
    model = call.args[0]
    vm.emit(Compiled(call, model))
    if isinstance(model, Entity):
        vm.store(model, _COMPILED, Data(call))
        if not own_method(vm, model, "train_step"):
            vm.store(model, _OUTPUT, _run(vm, call, model, [Data(None, (TF_TENSOR,))], training=TRUE))
            _apply_losses(vm, model, Data())
    return NONE


def _apply_losses(vm: Interpreter, model: Value, target: Value, output: Value | None = None) -> None:
    compiled = _compile_of(model)
    loss = compiled["loss"] if compiled else None
    if output is None and isinstance(model, Entity) and not own_method(vm, model, "compute_loss"):
        output = model.vars.get(_OUTPUT)
    if not compiled or not loss or not output:
        return
    at = compiled.on(compiled.node_of("loss") or compiled.node)
    saved = vm.context
    # The loss is spelled in the file that compiled the model, which need not be the one that fits it.
    vm.context = Context(compiled.module, saved.region, saved.guards, saved.ambient)
    for each_loss, each_target, each_output in _paired(loss, target, output):
        apply_compiled(vm, model, each_loss, at, each_target, each_output)
    vm.context = saved


def _paired(loss: Value, target: Value, output: Value) -> list[tuple[Value, Value, Value]]:
    """The loss and the target of each output. Mappings go by the outputs' keys, or their layers' names."""
    outputs: dict[object, Value] = entries_of(output) if isinstance(output, Dict) else {}
    outputs = outputs or dict(enumerate(exact_items(output) or [output]))

    def part(whole: Value, key: object, of: Value) -> Value | None:
        if isinstance(whole, Dict):
            made = of.scales[0].at.written_at if of.scales else None
            name = constant(made.keywords.get("name")) if isinstance(made, Call) else None
            return entries_of(whole).get(name if isinstance(key, int) else key)
        items = exact_items(whole)
        if items is None:
            return whole if whole is loss or len(outputs) == 1 else None
        return items[key] if isinstance(key, int) and len(items) == len(outputs) else None

    return [
        (own, part(target, key, each) or Data(), each)
        for key, each in outputs.items()
        if (own := part(loss, key, each))
    ]


def _batch(vm: Interpreter, call: Call) -> tuple[Value, Value | None]:
    """The features and the target, from two arguments or from a dataset of pairs."""
    features, target = call["x"] or Data(), given(call, "y")
    if target is None and DATASET in features.types:
        pair = exact_items(vm.element(features, call))
        return (pair[0], pair[1]) if pair and len(pair) > 1 else (features, None)
    return features, target


@method(MODEL, _FITS, params=_FIT, op=ops.KERAS_FIT)
def _fit(vm: Interpreter, call: Call) -> Value:
    model, rows = call.args[0], call["x"] or Data()
    if call.name == "fit_generator":
        call.args = call.args[:2]
    features, target = _batch(vm, call)
    if step := own_method(vm, model, "train_step"):
        _run(vm, call, step, [Tuple((features, target)) if target else Data()])
    elif target:
        with vm.ambient(**{FITTING: call}):
            _apply_losses(vm, model, target)
    share, validation = call["validation_split"], given(call, "validation_data")
    if share and share.born < call.born and constant(share, 1) and not validation:
        sources = tuple(each for each in (rows, given(call, "y")) if each)
        vm.emit(RowsSplit(call, "validation_split", sources, shuffled=False, internal=True))
    callbacks = contents_of(call["callbacks"] or NONE)
    selects = any(map(_selects, callbacks))
    vm.emit(ModelFitted(call, model, rows, given(call, "y"), validation, resumes=True, selects=selects))
    vm.emit(Trained(call, model, backend(vm)))
    return Data(call, ("keras.callbacks.History",))


def _selects(callback: Value) -> bool:
    made = callback.arguments
    if made is None or not str(made.const("monitor", "val_loss")).startswith("val"):
        return False
    return made.name in _SELECTING or made.const("save_best_only") is True


@method(MODEL, "evaluate test_on_batch", params="self x y", op=ops.PREDICT)
def _evaluate(vm: Interpreter, call: Call) -> Value:
    if (target := _batch(vm, call)[1]) and not own_method(vm, call.args[0], "test_step"):
        _apply_losses(vm, call.args[0], target)
    result, rows = vm.derive(call, ()), call["x"] or Data()
    vm.emit(Predicted(call, call.args[0], rows, result, given(call, "y") or rows))
    return result


@method(MODEL, "predict predict_on_batch predict_generator", params="self x|generator", op=ops.PREDICT)
def _predict(vm: Interpreter, call: Call) -> Value:
    model, rows = call.args[0], call["x"] or Data()
    output = model.vars.get(_OUTPUT) if isinstance(model, Entity) else None
    if own_method(vm, model, "predict_step"):
        output = Data()
    output = output or _run(vm, call, model, [Data(None, (TF_TENSOR,))], training=FALSE)
    result = vm.derive(call, (NDARRAY,) if isinstance(output, Data) and output.types else ())
    result.scales = output.scales
    if shape := output.shape:
        first = rows.shape.axes[0] if rows.shape and rows.shape.rank else Axis(None, Role.ROWS, call)
        result.shape = shape.having([first, *shape.axes[1:]], shape.at) if shape.rank else shape
    vm.emit(Predicted(call, model, rows, result))
    return result


@method(MODEL, "compute_loss", params="self x y y_pred", op=ops.KERAS_LOSS)
@method(MODEL, "compiled_loss", params="self y y_pred", op=ops.KERAS_LOSS)
def _compiled_loss(vm: Interpreter, call: Call) -> Value:
    if output := call["y_pred"]:
        _apply_losses(vm, call.args[0], call["y"] or Data(), output)
    call.args = call.args[1:]
    return vm.derive(call, (TF_TENSOR,))


@method(MODEL, ENTRY)
def _step_entry(vm: Interpreter, call: Call) -> Value | None:
    if call.name not in _STEPS:
        return None
    with vm.ambient(**{DRIVEN: call}):
        return run_hook(vm, call)


@method(ANY, "compile", params=_COMPILE, first=True)
def _compile_unknown(vm: Interpreter, call: Call) -> None:
    if MODEL not in call.args[0].types:
        vm.emit(Compiled(call, call.args[0]))


@method(ANY, _FITS, params=_FIT, first=True)
def _fit_unknown(vm: Interpreter, call: Call) -> None:
    if MODEL not in call.args[0].types and "epochs" in call.keywords:
        vm.emit(Trained(call, call.args[0], backend(vm)))
