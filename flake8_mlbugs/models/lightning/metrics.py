"""torchmetrics: metrics that add up what they are given until they are reset, and their functional forms."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, nested_in
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    OTHER_ENTRIES,
    Choice,
    Data,
    Dict,
    List,
    Object,
    Tuple,
    Value,
    Wrapper,
    constant,
    contents_of,
    entries_of,
    exact_items,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    MetricComputed,
    MetricUsed,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

METRIC = roles.TORCH_METRIC
_COLLECTION = "torchmetrics.MetricCollection"
_RUNNING = "<running metric>"
"""A base of the metrics that are meant to outlast an epoch, or that forget by themselves."""
_MEMBERS = "<members>"
_WATCHED = "<watched metric>"
_ACTIONS = {
    "update": "update",
    "forward": "update",
    "__call__": "update",
    "compute": "read",
    "reset": "reset",
}
_PICKS = frozenset({ops.GETITEM, ops.ELEMENT, ops.UNPACK, ops.CARRIED, Op("builtins.getattr")})
MODULES = {
    "classification": "accuracy auroc average_precision confusion_matrix f_beta jaccard precision_recall",
    "regression": "mae mse r2",
    "image": "fid inception kid lpip psnr ssim",
    "detection": "mean_ap",
    "text": "bleu cer perplexity rouge wer",
    "audio": "",
    "retrieval": "",
    "segmentation": "",
}
"""The packages of metrics, each with the modules that users import from."""
NEED_SCORES = {
    "AUROC": "auroc",
    "AveragePrecision": "average_precision",
    "ROC": "roc",
    "PrecisionRecallCurve": "precision_recall_curve",
}
"""Classes and their functions. Those of classification also come with a task before the name."""
BINARY_ASYMMETRIC = {"Precision": "precision", "Recall": "recall", "Specificity": "specificity"}
ASYMMETRIC = {
    "R2Score": "r2_score",
    "ExplainedVariance": "explained_variance",
    "MeanAbsolutePercentageError": "mean_absolute_percentage_error",
}
SYMMETRIC = {
    "Accuracy": "accuracy",
    "F1Score": "f1_score",
    "JaccardIndex": "jaccard_index",
    "MeanSquaredError": "mean_squared_error",
    "MeanAbsoluteError": "mean_absolute_error",
}
_CLASS_OF = {
    name: cls
    for table in (NEED_SCORES, BINARY_ASYMMETRIC, ASYMMETRIC, SYMMETRIC)
    for cls, own in table.items()
    for name in (cls, own)
}
_TASKS = ("Binary", "Multiclass", "Multilabel")
_OF_CLASSIFICATION = ("classification.", *(f"classification.{each.lower()}_" for each in _TASKS))
"""`torchmetrics.functional` itself lacks the functions that are named after a task."""

registry.declare_class([METRIC, _RUNNING])
registry.declare_class(_COLLECTION, bases=METRIC, params="metrics")
registry.declare_class(
    "torchmetrics.{Max,Min,Sum,MinMax}Metric torchmetrics.{MetricTracker,RunningMean,RunningSum}",
    bases=[_RUNNING, METRIC],
)
registry.declare_family("torchmetrics", METRIC)
registry.alias("torchmetrics.{metric,collections,aggregation}", "torchmetrics")
registry.alias("torchmetrics.functional.regression", "torchmetrics.functional")
for _package, _modules in MODULES.items():
    registry.declare_family(f"torchmetrics.{_package}", METRIC)
    registry.declare_family([f"torchmetrics.{_package}.{each}" for each in _modules.split()], METRIC)


def _members(metric: Value) -> list[Value]:
    """The metrics of a collection, if they are all in sight; else the metric stands for itself."""
    held = metric.vars.get(_MEMBERS) if isinstance(metric, Object) else None
    found = [each for each in nested_in(held or NONE) if not isinstance(each, (Tuple, List, Dict, Choice))]
    return found if found and all(METRIC in each.types for each in found) else [metric]


def _note(vm: Interpreter, metric: Value, action: str, call: Call) -> None:
    for each in _members(metric):
        if _RUNNING not in each.types:
            # A deep copy keeps the wrappers of its original, so the two count as one.
            watched = each.vars.get("update") if isinstance(each, Object) else None
            made = watched.origin if isinstance(watched, Wrapper) else None
            vm.emit(MetricUsed(call, made.first if made else each, action))


@method(METRIC, "__init__")
def _watch_own_methods(vm: Interpreter, call: Call) -> None:
    """The library wraps the `update` and `compute` of a subclass in the same way."""
    metric = call.args[0]
    if not isinstance(metric, Object) or not metric.cls:
        return

    def watched(own: Value, action: str, vm: Interpreter, made: Call) -> Value:
        _note(vm, metric, action, made)
        return vm.call(own, made.with_args([metric, *made.args]))

    for name in ("update", "compute", "reset"):
        if own := find_member(vm, metric.cls.lineage, name):
            made = vm.new_call(call.node, ops.UNNAMED, [metric])
            made.name = _WATCHED
            vm.store(metric, name, Wrapper(made, own, partial(watched, own, _ACTIONS[name])))


@method(_COLLECTION, "__init__")
def _collect(vm: Interpreter, call: Call) -> None:
    collection = call.args[0]
    if isinstance(collection, Object) and (made := collection.arguments):
        vm.store(collection, _MEMBERS, Tuple(tuple(made.args)) if len(made.args) > 1 else made.first)


@method(_COLLECTION, "__getitem__")
def _member(vm: Interpreter, call: Call) -> Value:
    collection, key = call.args
    named = entries_of(collection.vars.get(_MEMBERS)) if isinstance(collection, Object) else {}
    found = named.get(constant(key))
    return found if found and METRIC in found.types else vm.either(_members(collection), call)


@method(_COLLECTION, "values items")
def _every_member(vm: Interpreter, call: Call) -> Value:
    members = _members(call.args[0])
    items = [Tuple((Data(), each)) for each in members] if call.name == "items" else members
    return List(call, tuple(items))


@method(METRIC, "clone")
def _clone(vm: Interpreter, call: Call) -> Value:
    def cloned(value: Value) -> Value:
        if isinstance(value, Dict) and OTHER_ENTRIES not in value.vars:
            named = Dict(call)
            named.vars.update({(key,): cloned(each) for key, each in entries_of(value).items()})
            return named
        if items := exact_items(value):
            return Tuple(tuple(map(cloned, items)))
        if not isinstance(value, Object) or METRIC not in value.types:
            return Data(call)
        copy = Object(call, value.types)
        copy.arguments = value.arguments
        if members := value.vars.get(_MEMBERS):
            copy.vars[_MEMBERS] = cloned(members)
        return copy

    return cloned(call.args[0])


@method(METRIC, "to cuda cpu float double half eval train set_dtype")
def _same_metric(vm: Interpreter, call: Call) -> Value:
    return call.args[0]


@method(METRIC, "add_state plot")
def _no_effect(vm: Interpreter, call: Call) -> Value:
    return Data(call)


@method(METRIC, "update forward __call__", params="self preds target")
def _update(vm: Interpreter, call: Call) -> Value:
    metric = call.args[0]
    _note(vm, metric, "update", call)
    result = vm.derive(call, ())
    for each in _members(metric):
        if isinstance(each, Object) and not each.cls and each.arguments:
            _compare(vm, call, each.types[0].rpartition(".")[2], each.arguments, result)
    return result


@method(METRIC, "compute reset")
def _read_or_reset(vm: Interpreter, call: Call) -> Value:
    _note(vm, call.args[0], _ACTIONS[call.name], call)
    return vm.derive(call, ())


@method(ANY, "reset", first=True)
def _unknown_reset(vm: Interpreter, call: Call) -> None:
    if "torchmetrics" in vm.libraries:
        vm.emit(MetricUsed(call, call.args[0], "reset"))


@function(
    [
        f"torchmetrics.functional.{start}{name}"
        for name, cls in _CLASS_OF.items()
        if name != cls
        for start in (("",) if cls in ASYMMETRIC or "Mean" in cls else ("", *_OF_CLASSIFICATION))
    ],
    params="preds target",
)
def _functional(vm: Interpreter, call: Call) -> Value:
    result = vm.derive(call, ())
    _compare(vm, call, call.name.rpartition(".")[2], call, result)
    return result


def _compare(vm: Interpreter, call: Call, label: str, settings: Call, result: Value) -> None:
    """All take the prediction first. `settings` is the call that names the task."""
    task = next((each for each in _TASKS if label.lower().startswith(each.lower())), "")
    kind = _CLASS_OF.get(label[len(task) :].lstrip("_"))
    prediction, truth = call["preds"], call["target"]
    if kind and prediction and truth:
        is_binary = task == "Binary" or settings.const("task") == "binary"
        symmetric = kind in SYMMETRIC or (kind in BINARY_ASYMMETRIC and not is_binary)
        vm.emit(MetricComputed(call, label, truth, prediction, result, symmetric, kind in NEED_SCORES))


def reset_logged(vm: Interpreter, logged: Value, call: Call) -> None:
    """Lightning resets, after each epoch, a metric that is logged as an object."""

    def may_be(value: Value) -> list[Value]:
        if METRIC in value.types and isinstance(value, Object):
            return []
        if value.origin and value.op in _PICKS:
            return value.origin.args[:1]
        return contents_of(value)

    for each in ancestors(logged, may_be) if "torchmetrics" in vm.libraries else ():
        if METRIC in each.types:
            _note(vm, each, "reset", call)
