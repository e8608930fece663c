"""Which scalers a target or a prediction is in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors_through, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Data,
    Object,
    Value,
    constant,
)
from flake8_mlbugs.domain import estimators, ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    LossComputed,
    MetricComputed,
    ModelFitted,
    Predicted,
    StepFitted,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.order.cells import Cells, lineage
from flake8_mlbugs.queries.rows.uses import validation_sets
from flake8_mlbugs.queries.values.units.batches import PERCENT
from flake8_mlbugs.queries.values.users import descendants

_ERRORS = ("error", "r2_score", "r2score", "variance")
_DISTANCES = (ops.POW, ops.SQUARE, ops.ABS)
_LOGS = (ops.LOG, ops.LOG1P)
_INVERSE = Op(".inverse_transform")
_CENTRES = frozenset({ops.MEAN, ops.MIN, ops.MEDIAN, Op(".mean"), Op(".min")})
_SPREADS = frozenset({ops.STD, ops.MAX, Op(".std"), Op(".max"), Op("numpy.ptp")})
_SPREAD_ATTRIBUTES = ("scale_", "data_range_", "data_max_", "var_")
_PASSES = frozenset(
    {ops.GETITEM, ops.ITEM, ops.CAST, ops.NUMPY, ops.TENSOR, ops.TO, ops.RESHAPE, ops.FLATTEN, ops.SQUEEZE}
)
_PLOTS = (Op("matplotlib.pyplot.plot"), Op(".plot"))
_LATER = _PASSES | {ops.ADD, ops.SUB, ops.METRIC, *_PLOTS}
_MAX_DEPTH = 24


class Scaling(NamedTuple):
    """One change of units."""

    at: Call
    label: str
    by: Value | None
    """The scaler, or the spread that a formula divides by. None for a logarithm."""


class Unit(NamedTuple):
    """The values of `source`, after `scalings`."""

    source: Cells | None
    scalings: tuple[Scaling, ...] = ()
    undone: Call | None = None
    """What last took them out of a scaler."""
    is_predicted: bool = False
    lacks_offset: Scaling | None = None
    """A scaling whose spread they were given back, but not its centre."""


class Mixed(NamedTuple):
    """At `at`, values in `scaling` meet values that are not."""

    at: Call
    scaled: Unit
    other: Unit
    scaling: Scaling


class Units:
    """Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Cells, Unit | None] = {}
        self._depth = 0

    def of(self, value: Value, column: str | None = None) -> Unit | None:
        """Its source is the first step back that is no change of units and no mere selection."""
        start = Cells(value, column)
        if start not in self._known and self._depth < _MAX_DEPTH:
            self._known[start] = None
            self._depth += 1
            self._known[start] = self._traced(start)
            self._depth -= 1
        return self._known.get(start)

    def learnt_by(self, model: Value, at: Call) -> Unit | None:
        """The unit of the target that a model was last trained on."""
        model = estimators.itself(model)
        fits = [
            each
            for each in self._program.events(ModelFitted)
            if each.model is model and each.at.born < at.born and compatible(each.at.guards, at.guards)
        ]
        target = fits[-1].target if fits else None
        for loss in () if fits else self._program.events(LossComputed):
            if loss.target and loss.at.born <= at.born and _network_behind(loss.prediction) is model:
                target = loss.target
                break
        unit = self.of(target) if target else None
        return unit._replace(is_predicted=True) if unit else None

    def _traced(self, start: Cells) -> Unit | None:
        for cells in lineage(start):
            if (made := cells.made) and (running := made.ambient.get(FORWARD)):
                return self.learnt_by(running.root.module, made)
        value, column = cells
        made = cells.made
        if made is None or made.op == ops.READ or isinstance(value, Attribute):
            return Unit(cells) if isinstance(value, Data) else None
        if made.op == ops.PREDICT:
            return self.learnt_by(made.first, made) if made.name.startswith("predict") else None
        if made.op == ops.TRANSFORM:
            step = made.first
            label = estimators.label_of(step, "the scaler")
            return (
                self._scaled(made.args[1], column, Scaling(made, label, step))
                if roles.SCALER in step.types
                else None
            )
        if made.op in _LOGS:
            return self._scaled(made.first, column, Scaling(made, "the logarithm", None))
        if made.op == _INVERSE and made.inputs[1:]:
            return self._unscaled(made, self.of(made.inputs[1])) if roles.SCALER in made.first.types else None
        if made.op == ops.EXP or made.name.endswith("expm1"):
            inner = self.of(made.first, column)
            return (
                self._unscaled(made, inner)
                if inner and inner.scalings[-1:] and inner.scalings[-1].by is None
                else None
            )
        is_arithmetic = made.op in (ops.MUL, ops.DIV, ops.ADD) and len(made.args) == 2
        return (self._computed(made, column) if is_arithmetic else None) or Unit(cells)

    def _scaled(self, value: Value, column: str | None, scaling: Scaling) -> Unit:
        inner = self.of(value, column) or Unit(None)
        return inner._replace(scalings=(*inner.scalings, scaling), undone=None)

    def _unscaled(self, at: Call, inner: Unit | None) -> Unit:
        if inner is None or not inner.scalings:
            return Unit(None, undone=at)
        return inner._replace(scalings=inner.scalings[:-1], undone=at)

    def _computed(self, made: Call, column: str | None) -> Unit | None:
        """`(y - mean) / std`, and the way back: `z * std + mean`."""
        left, right = made.args
        if made.op == ops.DIV and left.origin and left.op == ops.SUB and _is_spread(right):
            if _statistic(left.origin.args[1]) in _CENTRES:
                return self._scaled(left.origin.first, column, Scaling(made, "the scaling by hand", right))
        for values, factor in ((left, right), (right, left)):
            inner = self.of(values, column)
            if inner and made.op == ops.ADD and inner.lacks_offset:
                return inner._replace(lacks_offset=None)
            if inner and made.op != ops.ADD and inner.scalings and _is_spread_of(factor, inner.scalings[-1]):
                unit = inner._replace(scalings=inner.scalings[:-1], undone=made)
                return unit._replace(lacks_offset=last) if _has_offset(last := inner.scalings[-1]) else unit
        return None


def _network_behind(value: Value) -> Value | None:
    for cells in lineage(Cells(value)):
        if cells.made and (running := cells.made.ambient.get(FORWARD)):
            module: Value = running.root.module
            return module
    return None


def _statistic(value: Value) -> Op | None:
    return unwrapped(value, _PASSES).op


def _is_spread(value: Value) -> bool:
    """A standard deviation or a range, perhaps with a small number added."""
    return any(_statistic(each) in _SPREADS for each in ancestors_through(value, (ops.ADD, ops.SUB)))


def _is_spread_of(factor: Value, scaling: Scaling) -> bool:
    if scaling.by is None:
        return False
    if isinstance(constant(factor), float) and isinstance(scaling.by, Object):
        # A notebook shows `scaler.scale_`, and the next cell has the number typed in.
        return "scale_" in scaling.by.vars and constant(factor) not in (1, PERCENT)
    parts = list(ancestors_through(factor, _PASSES | {ops.DIV, ops.SUB, ops.SQRT}))
    if roles.SCALER in scaling.by.types:
        return any(
            isinstance(each, Attribute) and each.owner is scaling.by and each.name in _SPREAD_ATTRIBUTES
            for each in parts
        )
    spreads = {
        each for each in ancestors_through(scaling.by, _PASSES | {ops.ADD, ops.SUB}) if each.op in _SPREADS
    }
    return not spreads.isdisjoint(parts)


def _has_offset(scaling: Scaling) -> bool:
    built = scaling.by.arguments if scaling.by else None
    if built is None:
        return True
    centres = built.const("with_mean", True) is True and built.const("with_centering", True) is True
    return centres and not built.name.endswith("MaxAbsScaler")


def _may_scale(program: Program) -> bool:
    has_scaler = any(roles.SCALER in each.step.types for each in program.events(StepFitted))
    return has_scaler or any(FORWARD not in each.ambient for each in program.calls(*_LOGS, ops.STD, ops.MIN))


def _comparisons(program: Program, units: Units) -> Iterator[tuple[Call, Unit | None, Unit | None]]:
    for metric in program.events(MetricComputed):
        if any(word in metric.label.lower() for word in _ERRORS):
            yield metric.at, units.of(metric.prediction), units.of(metric.truth)
    for loss in program.events(LossComputed):
        if loss.target and loss.at.op in (ops.MSE_LOSS, ops.L1_LOSS, ops.SMOOTH_L1_LOSS, ops.HUBER_LOSS):
            yield loss.at, units.of(loss.prediction), units.of(loss.target)
    for run in program.events(Predicted):
        if run.target and run.target is not run.features:
            yield run.at, units.learnt_by(run.model, run.at), units.of(run.target)
    for fit in program.events(ModelFitted):
        for _, target in validation_sets(fit) if fit.target else ():
            if target and fit.target and (learnt := units.of(fit.target)):
                yield fit.at, learnt._replace(is_predicted=True), units.of(target)
    for distance in program.calls(*_DISTANCES):
        made = distance.first.origin
        made = made.first.origin if made and made.op == ops.DIV else made
        if made and made.op == ops.SUB and len(made.args) == 2 and FORWARD not in made.ambient:
            yield made, units.of(made.args[0]), units.of(made.args[1])


def mixed_units(program: Program) -> Iterator[Mixed]:
    """Where predictions and the truth are compared, and only one of the two is in a scaler."""
    units = program.shared(Units)
    for at, one, other in _comparisons(program, units) if _may_scale(program) else ():
        if one is None or other is None or len(one.scalings) == len(other.scalings):
            continue
        scaled, plain = sorted((one, other), key=lambda each: -len(each.scalings))
        if (one.is_predicted or other.is_predicted or plain.undone) and _is_outside(program, plain, scaled):
            yield Mixed(at, scaled, plain, scaled.scalings[-1])


def _is_outside(program: Program, plain: Unit, scaled: Unit) -> bool:
    """Whether the values surely lack the last scaling of the others."""
    scaling, source = scaled.scalings[-1], plain.source
    if source is None or plain.undone:
        return source == scaled.source or (plain.undone is not None and plain.undone.first is scaling.by)
    if source == scaled.source:
        return True
    if scaled.source is None:
        return False
    if source.value.op == ops.READ:
        return scaled.source.value.op == ops.READ and source.column == scaled.source.column
    # What a caller or unseen code gave cannot be in a scaler that was fitted only afterwards.
    fits = [each.at.born for each in program.events(StepFitted) if each.step is scaling.by]
    given = unwrapped(source.value, frozenset({ops.ATTRIBUTE}))
    is_given = isinstance(given, Argument) or given.origin is not None
    return bool(fits) and is_given and source.value.born < min(fits)


def undone_without_offset(program: Program) -> Iterator[tuple[Call, Scaling]]:
    """Predictions that were given their old spread back, and never their old centre."""
    units = program.shared(Units)
    for product in program.calls(ops.MUL, ops.DIV) if _may_scale(program) else ():
        is_candidate = FORWARD not in product.ambient and len(product.args) == 2
        unit = units.of(product.result) if is_candidate and product.result else None
        if unit is None or unit.undone is not product or not unit.lacks_offset or not unit.is_predicted:
            continue
        later = [each for each in descendants(program, product, _LATER, _PASSES) if each.op not in _PASSES]
        is_shifted = any(each.op in (ops.ADD, ops.SUB) for each in later)
        if not is_shifted and not (later and all(_offset_cancels(units, each) for each in later)):
            yield product, unit.lacks_offset


def _offset_cancels(units: Units, use: Call) -> bool:
    """It does in a difference, if the truth lacks it too."""
    if use.op != ops.METRIC or "percentage" in use.name or "log" in use.name:
        return False
    return all(each is None or each.lacks_offset for each in map(units.of, use.args[:2]))
