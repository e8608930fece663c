from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    RESHAPES,
    Gradients,
    Link,
    asks_for_gradient,
    comes_from_network,
    is_linear_map,
    is_weighted,
    switches,
)
from flake8_mlbugs.queries.fixes import swap_prediction_and_target
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import is_loader
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import Value, ancestors, unwrapped
from flake8_mlbugs.rules.base import Report, rule

_GRAPH_MODE = (Op("tensorflow.placeholder"), Op("tensorflow.Session"), Op("tensorflow.InteractiveSession"))
_FROM_MODEL = RESHAPES | {ops.GETITEM, ops.UNPACK, ops.SIGMOID, ops.SOFTMAX, ops.LOG_SOFTMAX, ops.EITHER}
_FROM_DATA = RESHAPES | {ops.GETITEM, ops.UNPACK, ops.ONE_HOT, ops.IDENTITY}


@rule("MLB027", Level.ERROR)
def loss_arguments_swapped(program: Program) -> Iterator[Report]:
    """The prediction and the target are swapped in a loss that is not symmetric.

    PyTorch and optax take the prediction first; Keras and scikit-learn take the truth first. With float
    targets a swap raises no error. The labels are then read as scores, and the loss is linear in the
    model's output, so it has no minimum at the right answer.

    ## Example
    ```python
    from torch import nn

    model = nn.Linear(8, 1)
    for x, y in loader:
        loss = nn.functional.binary_cross_entropy_with_logits(y, model(x))
    ```

    ## Fix
    ```python
    from torch import nn

    model = nn.Linear(8, 1)
    for x, y in loader:
        loss = nn.functional.binary_cross_entropy_with_logits(model(x), y)
    ```

    ## When to ignore
    When a reverse cross-entropy is meant. Symmetric losses, such as MSE and L1, are not reported. Nor are
    positional arguments of a `tf.nn` loss in code with sessions: before TensorFlow 1.0 the logits came first.
    """
    for loss in program.events(LossComputed):
        if not (target := loss.target) or (loss.expects is None and loss.at.op != ops.POISSON_NLL_LOSS):
            continue
        # TensorFlow 1 refuses positional arguments here, so graph code that gives them is older still.
        if loss.at.name.startswith("tensorflow.nn.") and loss.at.args and program.calls(*_GRAPH_MODE):
            continue
        if _is_prediction(target) and _holds_labels(program, loss, target):
            truth, prediction = name_of(loss.prediction, "the labels"), name_of(target, "the model's output")
            yield Report(
                loss.at,
                f"{loss.label} gets {truth} as its prediction and {prediction} as its target, so it "
                "minimises the wrong quantity; swap the two arguments",
                [(target.origin, "the model's output")] if target.origin else [],
                swap_prediction_and_target(program, loss),
            )


def _holds_labels(program: Program, loss: LossComputed, target: Value) -> bool:
    """Whether what stands in the prediction's place is the truth."""
    source = unwrapped(loss.prediction, _FROM_DATA)
    if any(each.target is source and each.on for each in program.shared(switches)):
        return False
    if target.scale is Scale.SOFTMAX and loss.at.op == ops.KL_DIV and source.op in (ops.NEW, ops.NEW_LIKE):
        return False  # the divergence from a fixed prior
    if _is_truth(loss.prediction):
        return True
    # Whatever it is called: plain data is scored against an output that is no distribution over classes.
    if not loss.at.name.startswith("torch.") or target.scale not in (Scale.LOGITS, Scale.SIGMOID):
        return False
    link = program.shared(Gradients).link
    is_data = link(source) is Link.NONE and not any(map(_may_be_output, ancestors(source)))
    return is_data and link(target) is Link.LIVE


def _may_be_output(value: Value) -> bool:
    return (
        is_weighted(value) or value.op in (ops.CALL, Op(".__call__")) or hints.named(value, hints.PREDICTION)
    )


def _is_truth(value: Value) -> bool:
    source = unwrapped(value, _FROM_DATA)
    call = source.origin
    if any(hints.named(each, hints.PREDICTION) for each in (value, source)):
        return False
    is_named = any(hints.named(each, hints.LABELS | {"y"}) for each in (value, source))
    if call is None:
        return is_named
    if call.op == ops.BATCH or (call.op == ops.ELEMENT and (is_named or is_loader(call.first))):
        return not comes_from_network(source)
    if call.op in (ops.NEW, ops.NEW_LIKE) or call.name == "fill_":
        return not asks_for_gradient(source)
    is_plain = call.op in (ops.TENSOR, ops.RANDOM, ops.GT, ops.LT, ops.ATTRIBUTE) or call.name == "torch.eye"
    return is_named and is_plain and not comes_from_network(source) and not asks_for_gradient(source)


def _is_prediction(value: Value) -> bool:
    source = unwrapped(value, _FROM_MODEL)
    if is_weighted(source) or source.scale is Scale.LOGITS:
        return True
    may_be_output = is_linear_map(source) or source.op in (None, ops.CALL) or str(source.op).startswith(".")
    return may_be_output and hints.named(source, hints.PREDICTION) and not hints.named(source, hints.LABELS)
