"""`fit`, `transform`, `predict` and `score`, on known classes and on anything that has them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import attribute, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, TRUE, Data, Object, Value, constant, exact_items
from flake8_mlbugs.domain import estimators, hints, ops, roles
from flake8_mlbugs.domain.callables import given
from flake8_mlbugs.domain.events import ModelFitted, Predicted, Resampled, StepFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale, Scaled
from flake8_mlbugs.models.sklearn.splits import cross_validated, outputs

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

# With these, boosted trees give leaf numbers or explanations.
_NO_PREDICTIONS = ("pred_leaf", "pred_contrib", "pred_contribs", "pred_interactions")
_XY = "self X|x|raw_documents|data y|Y"
_FITTABLE = (roles.STEP, roles.ESTIMATOR, roles.PIPELINE, ANY)
_LOGGING_CALLBACKS = ("keras.callbacks.TensorBoard", "keras.callbacks.CSVLogger", "lightgbm.log_evaluation")
_NOT_ESTIMATORS = frozenset({"trainer", "datagen", "generator", "gen"})
_STEP_NAMES = frozenset({"encoder", "transformer", "preprocessor", "selector", "le", "enc", "ohe"})
_GIVES_FRAMES = "<gives frames>"
_MADE_BY = {
    "sklearn.pipeline.make_pipeline": "sklearn.pipeline.Pipeline",
    "imblearn.pipeline.make_pipeline": "imblearn.pipeline.Pipeline",
    "sklearn.pipeline.make_union": "sklearn.pipeline.FeatureUnion",
    "sklearn.compose.make_column_transformer": "sklearn.compose.ColumnTransformer",
}
_FUNCTION_FORMS = {
    "sklearn.preprocessing.scale": "StandardScaler",
    "sklearn.preprocessing.minmax_scale": "MinMaxScaler",
    "sklearn.preprocessing.maxabs_scale": "MaxAbsScaler",
    "sklearn.preprocessing.robust_scale": "RobustScaler",
    "sklearn.preprocessing.quantile_transform": "QuantileTransformer",
    "sklearn.preprocessing.power_transform": "PowerTransformer",
    "scipy.stats.zscore": "StandardScaler",
}


def _result(vm: Interpreter, call: Call, types: tuple[str, ...] = ()) -> Data:
    """A method of an unknown class may do anything to what it is given."""
    return vm.escape(call.args[0], call) if call.args[0].is_duck else vm.derive(call, types)


@function(list(_MADE_BY))
def _make(vm: Interpreter, call: Call) -> Value:
    return vm.construct(call, _MADE_BY[call.name])


@function("sklearn.{,base.}clone", params="estimator")
def _clone(vm: Interpreter, call: Call) -> Value:
    original = call.first
    if not isinstance(original, Object) or original.cls:
        return vm.derive(call, ())
    fresh = Object(call, original.types)
    fresh.arguments = original.arguments
    return fresh


@method((roles.STEP, roles.ESTIMATOR, roles.PIPELINE), "set_params set_output")
def _configure(vm: Interpreter, call: Call) -> Value:
    if call.const("transform") not in (None, "default") and isinstance(call.args[0], Object):
        vm.store(call.args[0], _GIVES_FRAMES, TRUE)
    return call.args[0]


@attribute(roles.SEARCH, "best_estimator_")
def _best(vm: Interpreter, call: Call) -> Value:
    """It was refitted on all that the search was given, and predicts as the search does."""
    return call.args[0]


def _waits_for_first_fit(call: Call, step: Value) -> bool:
    """`if not hasattr(step, "mean_")`: fitting sets the attributes that end in an underscore."""
    tests = (each.value.origin for each in call.guards if each.value.op == ops.HASATTR and not each.truth)
    return any(test and test.first is step and str(constant(test.args[-1])).endswith("_") for test in tests)


def _fit_step(vm: Interpreter, call: Call, step: Value, features: Value, label: str = "") -> None:
    if _waits_for_first_fit(call, step) and any(each.step is step for each in vm.notes.get(StepFitted, ())):
        return
    named = estimators.step_with(step, roles.LEARNS) or step
    vm.emit(
        StepFitted(call, step, label or estimators.label_of(named, "the step"), features, given(call, "y"))
    )


@method(_FITTABLE, "fit partial_fit", params=_XY)
def _fit(vm: Interpreter, call: Call) -> Value | None:
    owner, features, target = estimators.itself(call.args[0]), given(call, "X"), given(call, "y")
    if features is None or roles.MODULE in features.types:
        return None
    last = estimators.final_estimator(owner) or Data()
    if roles.STEP in last.types or (not owner.types and estimators.step_with(owner, roles.LEARNS)):
        _fit_step(vm, call, owner, features)
        is_model = roles.ESTIMATOR in last.types
    elif owner.is_duck:
        is_model = target is not None and not hints.named(owner, _NOT_ESTIMATORS | _STEP_NAMES)
    else:
        is_model = True
    if is_model:
        if target and roles.SEARCH in owner.types and isinstance(owner, Object) and owner.arguments:
            cross_validated(
                vm, call, estimators.label_of(owner, "the search"), features, target, owner.arguments
            )
        made = last.arguments
        resumes = call.name == "partial_fit" or bool(made and made.const("warm_start") is True)
        stops = any(
            "early_stopping" in keyword or (keyword == "callbacks" and not _only_log(call["callbacks"]))
            for keyword, value in (*call.keywords.items(), *(made.keywords.items() if made else ()))
            if constant(value, True)
        )
        validation = call.keywords.get("eval_set") or call.keywords.get("validation_data")
        vm.emit(ModelFitted(call, owner, features, target, validation, resumes, stops))
    return None if owner.is_duck else call.args[0]


def _only_log(callbacks: Value | None) -> bool:
    made = [each.arguments for each in exact_items(callbacks) or ()]
    return bool(made) and all(each and each.name in _LOGGING_CALLBACKS for each in made)


@method(_FITTABLE, "transform fit_transform", params=_XY)
def _transform(vm: Interpreter, call: Call) -> Value | None:
    step, features = estimators.itself(call.args[0]), given(call, "X")
    if features is None:
        return None
    if call.name == "fit_transform":
        _fit_step(vm, call, step, features)
    elif step.is_duck and not any(each.step is step for each in vm.notes.get(StepFitted, ())):
        # `self.transform(image)` and the like are something else.
        if not estimators.step_with(step, roles.LEARNS):
            return None
    return _transformed(vm, call, step, features)


def _transformed(vm: Interpreter, at: Call, step: Value, features: Value) -> Data:
    call = vm.new_call(at.node, ops.TRANSFORM, [step, features])
    call.name = at.name
    if roles.SCALER not in step.types:
        return vm.derive(call, ())
    configured = any(
        "transform_output" in each.keywords for each in vm.calls.get(Op("sklearn.set_config"), ())
    )
    gives_frames = isinstance(step, Object) and (configured or _GIVES_FRAMES in step.vars)
    return vm.derive(call, (roles.FRAME if gives_frames else roles.NDARRAY,))


@method("sklearn.base.TransformerMixin", "fit_transform", params=_XY)
def _fit_then_transform(vm: Interpreter, call: Call) -> Value:
    vm.call_method(call.args[0], "fit", call.with_args(call.args[1:]))
    return vm.call_method(call.args[0], "transform", vm.new_call(call.node, ops.UNNAMED, call.args[1:2]))


@function(list(_FUNCTION_FORMS), params="X|a * axis")
def _function_form(vm: Interpreter, call: Call) -> Value | None:
    if call.const("axis", 0) != 0:
        return None
    step = Data(None, (f"sklearn.preprocessing.{_FUNCTION_FORMS[call.name]}", roles.SCALER, roles.LEARNS))
    _fit_step(vm, call, step, call.first, f"{call.name.rpartition('.')[2]}()")
    return _transformed(vm, call, step, call.first)


@method(
    (roles.ESTIMATOR, roles.PIPELINE, ANY),
    "predict predict_proba predict_log_proba decision_function predict_classes score",
    params=_XY,
    op=ops.PREDICT,
)
def _predict(vm: Interpreter, call: Call) -> Value | None:
    model, features = estimators.itself(call.args[0]), given(call, "X")
    target = given(call, "y") if call.name == "score" else None
    if features is None or (call.name == "score" and target is None):
        return None
    if any(each in call.keywords and call.const(each) is not False for each in _NO_PREDICTIONS):
        return Data(call, (roles.NDARRAY,))
    result = _result(vm, call, () if target else (roles.NDARRAY,))
    last = estimators.final_estimator(model)
    classifies = last is not None and roles.CLASSIFIER in last.types and call.keywords.keys() <= {"X"}
    if call.name == "predict_classes" or (call.name == "predict" and classifies):
        result.scales = (Scaled(Scale.LABELS, call),)
    elif call.name == "predict_proba":
        result.scales = (Scaled(Scale.PROBABILITIES, call),)
    vm.emit(Predicted(call, model, features, result, target))
    return result


@method((roles.SAMPLER, ANY), "fit_resample fit_sample", params=_XY, op=ops.RESAMPLED)
def _resample(vm: Interpreter, call: Call) -> Value:
    sampler = call.args[0]
    adds = estimators.step_with(sampler, roles.OVER_SAMPLER) is not None or (
        not sampler.types and hints.named(sampler, ("smote", "oversampler", "ros", "adasyn"))
    )
    sources = [call["X"] or Data(), call["y"] or Data()]
    return _resampled(vm, call, estimators.label_of(sampler, "the sampler"), sources, adds)


@function("sklearn.utils.resample", op=ops.RESAMPLED)
def _bootstrap(vm: Interpreter, call: Call) -> Value | None:
    if not call.args or call.rest:
        return None
    return _resampled(vm, call, "resample", call.args, call.const("replace", True) is True)


def _resampled(vm: Interpreter, call: Call, label: str, sources: list[Value], adds: bool) -> Value:
    vm.emit(Resampled(call, label, sources[0], adds))
    return outputs(vm, call, ops.RESAMPLED, sources)


@function("xgboost.{,Quantile}DMatrix lightgbm.Dataset catboost.Pool", params="data label", op=ops.LABELLED)
def _labelled(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())


@function("{xgboost,lightgbm}.{train,cv}", params="params dtrain|train_set * evals|valid_sets")
def _boost(vm: Interpreter, call: Call) -> Value | None:
    rows = given(call, "dtrain")
    if rows is None:
        return None
    target = given(rows.origin, "label") if rows.origin and rows.op == ops.LABELLED else None
    if call.name.endswith("cv"):
        cross_validated(vm, call, call.name, rows, target, call)
        return None
    booster = Object(call, (roles.ESTIMATOR,))
    stops = "early_stopping_rounds" in call.keywords or "callbacks" in call.keywords
    vm.emit(ModelFitted(call, booster, rows, target, given(call, "evals"), selects=stops))
    return booster
