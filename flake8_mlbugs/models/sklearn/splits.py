"""Hold-out splits, cross-validation and shuffles.

Each output is an operation on its source and on a value that stands for the call, so that outputs of one
call can be told to belong together. A "part" has a third argument: whether it is the held-out side.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import declare_class, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, FALSE, TRUE, Const, Data, Object, Tuple, Value
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import RowsSplit
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import NDARRAY

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SPLITTER = "<splitter>"
_FOLDS = "<folds>"
_SPLITTER_NAMES = frozenset({"kf", "skf", "kfold", "cv", "folds", "fold", "splitter"})

declare_class(
    "sklearn.model_selection.{,Stratified}KFold", bases=_SPLITTER, params="n_splits shuffle random_state"
)
declare_class(
    [
        "sklearn.model_selection.{Repeated,RepeatedStratified,Group,StratifiedGroup}KFold",
        "sklearn.model_selection.{,Stratified,Group}ShuffleSplit sklearn.model_selection.TimeSeriesSplit",
    ],
    bases=_SPLITTER,
    params="n_splits",
)
declare_class("sklearn.model_selection.Leave{One,P,OneGroup,PGroups}Out", bases=_SPLITTER)
declare_class("sklearn.model_selection.PredefinedSplit", bases=_SPLITTER)
for _name in ("train_test_split", "cross_val_score", "KFold", "StratifiedKFold", "GridSearchCV"):
    registry.SHIPPED.customary_names[_name] = f"sklearn.model_selection.{_name}"


def outputs(vm: Interpreter, call: Call, op: Op, sources: list[Value]) -> Value:
    """What a call makes of each of its arrays: one value, or a tuple of them."""
    token = Data(call)
    made = tuple(_output(vm, call, op, [source, token]) for source in sources)
    return made[0] if len(made) == 1 else Tuple(made)


def _output(vm: Interpreter, call: Call, op: Op, args: list[Value]) -> Data:
    source = args[0]
    result = vm.derive(vm.new_call(call.node, op, args), source.types if isinstance(source, Data) else ())
    result.scales = source.scales
    return result


@function("sklearn.model_selection.train_test_split", op=ops.TRAIN_TEST_SPLIT)
def _train_test_split(vm: Interpreter, call: Call) -> Value | None:
    if not call.args or call.rest:
        return None
    shuffle = call.const("shuffle", True)
    vm.emit(
        RowsSplit(call, "train_test_split", tuple(call.args), shuffle if isinstance(shuffle, bool) else None)
    )
    token = Data(call)
    return Tuple(
        tuple(
            _output(vm, call, ops.PART, [each, token, side]) for each in call.args for side in (FALSE, TRUE)
        )
    )


@function("sklearn.utils.shuffle")
def _shuffle(vm: Interpreter, call: Call) -> Value | None:
    return outputs(vm, call, ops.SHUFFLE, call.args) if call.args and not call.rest else None


def _shuffles(splitter: Value | None) -> bool | None:
    """Whether neighbouring rows are scattered over the sides. Groups stay together."""
    if splitter is None or isinstance(splitter, Const):
        return False
    if not isinstance(splitter, Object) or not splitter.arguments or _SPLITTER not in splitter.types:
        return None
    name = splitter.types[0]
    if "Group" in name or "Leave" in name:
        return False
    shuffle = splitter.arguments.const("shuffle", "Shuffle" in name or "Repeated" in name)
    return shuffle if isinstance(shuffle, bool) else None


@method((_SPLITTER, ANY), "split", params="self X y groups", op=ops.FOLDS)
def _split(vm: Interpreter, call: Call) -> Value | None:
    splitter, rows = call.args[0], call["X"]
    if not isinstance(rows, (Data, Object, Tuple)):
        return None
    if _SPLITTER not in splitter.types and not hints.named(splitter, _SPLITTER_NAMES):
        return None
    made = splitter.arguments
    label = splitter.types[0].rpartition(".")[2] if made else "cross-validation"
    once = made is not None and made.const("n_splits") == 1
    grouped = call["groups"] is not None
    vm.emit(RowsSplit(call, label, (rows,), _shuffles(splitter), folds=not once, keeps_groups=grouped))
    return Object(call, (_FOLDS,))


@method(_FOLDS, "__iter__ __next__")
def _fold(vm: Interpreter, call: Call) -> Value:
    token = Data(call.args[0].origin)
    positions = Data(None, (NDARRAY,))
    return Tuple(tuple(_output(vm, call, ops.PART, [positions, token, side]) for side in (FALSE, TRUE)))


def cross_validated(
    vm: Interpreter, call: Call, label: str, features: Value, target: Value | None, settings: Call
) -> None:
    """`settings` is the call that was given `cv`."""
    sources = (features, target) if target else (features,)
    shuffled, grouped = _shuffles(settings["cv"]), "groups" in call.keywords
    vm.emit(RowsSplit(call, label, sources, shuffled, folds=True, internal=True, keeps_groups=grouped))


@function(
    "sklearn.model_selection.{cross_val_score,cross_validate,cross_val_predict,learning_curve,validation_curve}",
    params="estimator X y",
)
def _cross_validate(vm: Interpreter, call: Call) -> None:
    if features := call["X"]:
        cross_validated(vm, call, call.name.rpartition(".")[2], features, call["y"], call)
