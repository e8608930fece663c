"""What can be done to Keras's models, metrics and tapes, as effects whose absence can be proved."""

from __future__ import annotations

from flake8_mlbugs.core.flow.events import Event
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value, outermost_owner, with_owners
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Compiled, Constructed, MetricUsed, Trained
from flake8_mlbugs.domain.keras_models import LAYER, METRIC
from flake8_mlbugs.domain.roles import TORCH_METRIC
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.program import Program


def is_handed(program: Program, unseen: Unseen, value: Value) -> bool:
    """Whether unseen code can get at a value. A call of the value itself, or of its method, is left out."""
    return unseen.reaches(value) and unseen.callee not in with_owners(value)


def _resets(program: Program, event: MetricUsed | Trained, metric: Value) -> bool:
    """`fit` resets the metrics of its model, and a receiver that is unknown may be this metric."""
    if isinstance(event, Trained):
        return True
    return event.action == "reset" and (metric in event.metric.options() or not _is_a_metric(event.metric))


def _is_a_metric(value: Value) -> bool:
    return METRIC in value.types or TORCH_METRIC in value.types


def concerns(event: Event, model: Value) -> bool:
    """Whether an event may be a `fit` or a `compile` of the model."""
    if not isinstance(event, (Trained, Compiled)):
        return False
    return event.model is model or not set(event.model.options()).isdisjoint(model.options())


def _builds(program: Program, made: Constructed | Call, function: Value) -> bool:
    return isinstance(made, Call) or LAYER in made.instance.types


def _supplies(program: Program, unseen: Unseen, function: Value) -> bool:
    """Whether the function is, or closes over, what unseen code gave."""
    made = unseen.at.result
    return made is not None and (made is outermost_owner(function) or unseen.holdings.holds([function], made))


RESETTING = Effect((MetricUsed, Trained), _resets)
COMPILING = Effect((Compiled,), lambda _, event, model: concerns(event, model), is_handed)
RECORDING = Effect((), lambda *_: False, is_handed)
"""Entering a tape. Where that is in sight it is a setting of each site, so only unseen code is left."""
BUILDING = Effect((Constructed, ops.NEW_VARIABLE), _builds, _supplies)
"""Making new weights for a function to work on."""
