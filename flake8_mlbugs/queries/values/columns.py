"""Follows a layer's one output, and what is one number for each example, to where the two meet.

Behind `apply`, `scan` and `vmap` a rank is seldom known. Whether a last axis of 1 is there still is.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Data,
    List,
    Object,
    Tuple,
    Value,
    constant,
    contents_of,
    exact_items,
    library_name,
)
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import TRACE, ColumnMetVector, LossShapes, Trace, Tracer, Tracing
from flake8_mlbugs.domain.roles import TENSOR
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tensor_uses
from flake8_mlbugs.queries.values.users import descendants

_ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.MINIMUM, ops.MAXIMUM)
_SAME_AXES = tensor_uses.CONVERSIONS | {
    *(ops.NEG, ops.EXP, ops.LOG, ops.ABS, ops.SQUARE, ops.SQRT, ops.CLAMP, ops.INVERT),
    *(ops.TANH, ops.SIGMOID, ops.RELU, ops.POW, ops.DIV),
}
_KEEPING_ROWS = _SAME_AXES.union(_ARITHMETIC)
_PARTS = (ops.UNPACK, ops.GETITEM)
_STAND_INS = frozenset({ops.TRACER, ops.CARRIED})
_OVER_MEMBERS = (ops.MIN, ops.MAX, ops.AMAX, ops.MEAN)
_JOINT = ("Categorical", "OneHotCategorical", "MultivariateNormalDiag", "MultivariateNormalTri")
"""Distributions whose last axis of parameters gives one log-probability."""
_DISTRIBUTIONS = ("distrax.", "tensorflow_probability.")
_MAX_DEPTH = 60


class _Entries(NamedTuple):
    """One number for each example, on `axes` axes that count examples, steps or members of an ensemble."""

    made: Call
    axes: int
    unit: Axis | None = None
    """The axis of 1 that follows them in a column."""
    is_surely_batched: bool = False
    head: Call | None = None
    """The run of a layer whose axis of 1 was dropped."""

    def plus(self, axes: int) -> _Entries | None:
        return self._replace(axes=self.axes + axes) if self.axes + axes >= 0 else None


def columns_of_unknown_rank(program: Program, noted: Sequence[ColumnMetVector]) -> Iterator[ColumnMetVector]:
    """For each layer with one output, the first place where that meets a vector, if not yet `noted`."""
    heads = [each for each in program.calls(ops.LINEAR) if each.result and _unit_of(each.result)]
    if not heads:
        return
    reader = _Reader()
    done = {_layer_of(met.column_shape.axes[-1]) for met in noted}
    judged = {each.at for each in program.events(LossShapes)}
    for call in program.calls(*_ARITHMETIC, *tensor_uses.ELEMENT_LOSSES):
        if (
            call.born < heads[0].born
            or len(call.args) != 2
            or all(map(_has_rank, call.args))
            or call in judged
        ):
            continue
        for column, vector in (call.args, call.args[::-1]):
            tall = reader.entries(column)
            if not tall or not tall.unit or _layer_of(tall.unit) in done:
                continue
            flat = reader.entries(vector)
            if not flat or flat.unit or not 1 <= flat.axes <= tall.axes:
                continue
            # A squeezed score may be one of several for each example, to which a gate or a bias applies.
            if flat.head and (flat.head is tall.made or call.op in (ops.ADD, ops.MUL)):
                continue
            uses = list(tensor_uses.uses_of(program, call))
            # With a single state, `[1]` meets a scalar. Nobody takes the mean of that.
            is_batched = flat.is_surely_batched or any(each.op == ops.MEAN for each in uses)
            if is_batched and not any(map(tensor_uses.minds_axes, uses)):
                done.add(_layer_of(tall.unit))
                rows = Shape([Axis(None, Role.ROWS, flat.made)], False, flat.made, guessed=True)
                yield ColumnMetVector(call, column, vector, Shape([tall.unit], True, tall.made), rows)


def hold_back_sums_by_example(program: Program) -> None:
    """In a loss, a sum over the last axis meets the output of unseen code. Only one may be a column."""
    for call in program.calls(ops.SUM):
        function = call.running_function
        if not function or call.const("dim") not in (-1, 1) or call.module is not program.module:
            continue
        if not _is_named_a_loss(function):
            continue
        for use in descendants(program, call, _KEEPING_ROWS, _KEEPING_ROWS):
            for each in use.args if use.op in _ARITHMETIC and use.inside(call.invocations[0]) else ():
                if not each.shape and each.op in _PARTS and unwrapped(each, frozenset(_PARTS)).origin:
                    program.is_unknown(each, use)


def hold_back_unknown_ranks(program: Program) -> None:
    """In a loss with no caller in sight, only the caller knows if two things that are averaged line up."""
    for call in program.calls(ops.SUB, ops.MUL):
        if not call.entry.caller or len(call.invocations) != 1 or call.module is not program.module:
            continue
        if len(call.args) != 2 or not _is_named_a_loss(call.invocations[0].function):
            continue
        if _subtracts_two_entries(call) if call.op == ops.SUB else _weighs_by_a_column(call):
            uses = (each for each in tensor_uses.uses_of(program, call) if each.const("axis") != 0)
            if not any(map(tensor_uses.minds_axes, uses)):
                program.hold_back(call, call.entry.caller)


def _is_named_a_loss(function: Function) -> bool:
    return any(each and hints.named(each, hints.LOSS) for each in (function, function.owner))


def _subtracts_two_entries(call: Call) -> bool:
    """`outputs["depth"] - batch["depth"]`: one is a network's and the other a loader's, just as they came."""
    picks = [each.origin for each in call.args if each.origin and each.op == ops.GETITEM]
    sources = {each.first for each in picks if isinstance(constant(each.args[-1]), str)}
    return len(sources) == 2 and all(type(each) is Argument for each in sources)


def _weighs_by_a_column(call: Call) -> bool:
    """An unreduced class loss has its target's rank, and a column suits it only if that is 2."""
    return any(
        loss.origin
        and loss.op in tensor_uses.CLASS_LOSSES
        and loss.origin.const("reduction") == "none"
        and not _has_rank(loss)
        and _ends_in_one(weights)
        for loss, weights in (call.args, call.args[::-1])
    )


def _has_rank(value: Value) -> bool:
    return value.shape is not None and value.shape.rank is not None and not value.shape.guessed


def _unit_of(value: Value) -> Axis | None:
    last = value.shape.axes[-1] if value.shape and value.shape.axes else None
    return last if last and last.size == 1 and last.role is Role.FEATURE else None


def _layer_of(unit: Axis) -> object:
    return unit.at.node if unit.at else unit


def _batch_axes(made: Call) -> int:
    """0 in a function that is mapped over examples. One that holds a loop is mapped over whole runs."""
    trace = made.ambient.get(TRACE)
    while isinstance(trace, Trace):
        if trace.kind is Tracing.BATCHED:
            return int(any(loop.born > trace.at.born for loop in made.loops))
        trace = trace.outer
    return 1


class _Reader:
    def __init__(self) -> None:
        self._known: dict[Value, _Entries | None] = {}
        self._depth = 0

    def entries(self, value: Value) -> _Entries | None:
        if value not in self._known and self._depth < _MAX_DEPTH:
            self._known[value] = None
            self._depth += 1
            self._known[value] = self._read(value) if isinstance(value, Data) else None
            self._depth -= 1
        return self._known.get(value)

    def _read(self, value: Data) -> _Entries | None:
        made = value.origin
        if isinstance(value, Choice):
            return self._of_a_choice(value)
        if made is None or not made.args:
            return None
        if made.op == ops.LINEAR:
            unit, rank = _unit_of(value), value.shape and value.shape.rank
            return _Entries(made, rank - 1 if rank else _batch_axes(made), unit) if unit else None
        if found := _of_a_step(value) or _of_a_distribution(made) or _of_a_simulator(made):
            return found
        if made.op in _ARITHMETIC or made.op == ops.WHERE or _compares_two(made):
            return self._of_operands(made)
        if made.op == ops.TENSOR and isinstance(made.first, (List, Tuple)):
            return self._of_a_list(made)
        given = self.entries(made.first)
        return given and _passed_on(value, made, given)

    def _of_operands(self, made: Call) -> _Entries | None:
        known = [each for each in map(self.entries, made.args) if each]
        if not known or len({each.unit is None for each in known}) > 1:
            return None
        unknown = [each for each in made.args if not self.entries(each)]
        if any(map(_is_a_table, unknown)):
            return None
        # A number takes the shape of what it meets, and a network's output may well be `[1]`.
        if not any(each.axes or each.unit for each in known) and any(map(_is_from_a_network, unknown)):
            return None
        return max(known, key=lambda each: (each.axes, each.is_surely_batched))

    def _of_a_list(self, made: Call) -> _Entries | None:
        """Rewards or returns that were gathered step by step."""
        items = [self.entries(each) for each in contents_of(made.first)]
        are_numbers = all(each and not each.unit and not each.axes for each in items)
        return _Entries(made, 1, None, True) if items and are_numbers else None

    def _of_a_choice(self, value: Choice) -> _Entries | None:
        """What all branches agree on; or a column, where the other branches run networks that squeeze."""
        options = [each for _, each in value.without_constants()]
        known = [found for each in options if (found := self.entries(each))]
        columns = [each for each in known if each.unit]
        others = [each for each in options if not self.entries(each)]
        if not known or (others and not (columns and all(map(_ends_in_one, others)))):
            return None
        if len(columns) in (0, len(known)):
            return min(known, key=lambda each: each.axes)
        squeezed = {each.head for each in known if not each.unit}
        return columns[0] if squeezed.isdisjoint({None, *(each.made for each in columns)}) else None


def _is_from_a_network(value: Value) -> bool:
    return any(each.op in (ops.LINEAR, ops.FORWARD) for each in ancestors(value))


def _ends_in_one(value: Value) -> bool:
    return value.shape is not None and bool(value.shape.axes) and value.shape.axes[-1].size == 1


def _compares_two(made: Call) -> bool:
    """`torch.min(q1, q2)`."""
    other = made.args[-1]
    return made.op in (ops.MIN, ops.MAX) and len(made.args) == 2 and TENSOR in other.types


def _is_a_table(value: Value) -> bool:
    """Whether it shows a last axis that is not one of examples, or was given an axis to be stretched."""
    last = value.shape.axes[-1] if value.shape and value.shape.axes else None
    index = exact_items(value.origin.args[-1]) if value.origin and value.op == ops.GETITEM else None
    if value.op == ops.UNSQUEEZE or any(constant(each, ...) is None for each in index or ()):
        return True
    return last is not None and last.size != 1 and not last.counts_examples


def _passed_on(value: Data, made: Call, given: _Entries) -> _Entries | None:
    if isinstance(value, Tracer):
        return given.plus(-1) if value.trace.kind is Tracing.BATCHED and not _is_whole(value) else given
    if made.op == ops.STACKED:
        return given.plus(1) if value.shape or not made.first.shape else None
    if made.op == ops.ELEMENT:
        return given.plus(-1)
    if made.op in _SAME_AXES:
        return given
    if given.unit and _drops_the_unit(made):
        return _Entries(made, given.axes, head=given.made)
    if given.unit and _flattens(made):
        return _Entries(made, min(given.axes, 1), head=given.made)
    if made.op == ops.GETITEM and given.axes and _has_rank(index := made.args[-1]):
        return given if index.shape and index.shape.rank == 1 else None
    if given.axes < 2:
        return None
    if made.op in _PARTS and type(constant(made.args[-1])) is int:
        return given.plus(-1)
    if made.op in _OVER_MEMBERS and made.const("axis") == 0 and made.const("keepdim", False) is False:
        return given.plus(-1) if len(made.args) < 3 and "dim" not in made.keywords else None
    return None


def _drops_the_unit(made: Call) -> bool:
    """`squeeze(-1)` or `[..., 0]`."""
    if made.op == ops.GETITEM:
        return [constant(each) for each in exact_items(made.args[-1]) or ()] == [..., 0]
    return made.op == ops.SQUEEZE and made.const("axis") in (None, -1)


def _flattens(made: Call) -> bool:
    if made.op == ops.RESHAPE:
        return [constant(each) for each in made.args[1:]] == [-1]
    return made.op == ops.FLATTEN and len(made.inputs) == 1 and not made.layer


def _is_whole(tracer: Tracer) -> bool:
    return tracer.shape is not None and tracer.shape is tracer.source.shape and not tracer.shape.open


def _of_a_step(value: Data) -> _Entries | None:
    """The reward and the flag of `vmap(env.step)`: parts of a tuple of five, or fields of a record."""
    made, shape = value.origin, value.shape
    assert made
    if shape and shape.guessed and shape.rank == 1 and shape.axes[0].role is Role.ROWS:
        if isinstance(at := shape.axes[0].at, Call) and at.op == ops.UNNAMED:
            return _Entries(at, 1, None, True)
    if isinstance(value, Attribute) and value.name in ("reward", "done"):
        whole = unwrapped(value.owner, _STAND_INS)
        if whole.op in _PARTS and whole.origin:
            whole = unwrapped(whole.origin.first, _STAND_INS)
        step = whole.origin.first.origin if whole.origin and whole.op == ops.STACKED else None
        if step and step.name == "step":
            return _Entries(step, 1, None, True)
    step = made.first.origin if made.op == ops.UNPACK and constant(made.args[-1]) in (2, 3) else None
    if step and step.unseen and step.name == "step" and len(step.args) > 3 and step.ambient.get(TRACE):
        return _Entries(step, 0, None, True)
    return None


def _of_a_simulator(made: Call) -> _Entries | None:
    """Gym's reward is a number, and D4RL keeps one reward and one flag for each transition."""
    step = made.first.origin if made.op == ops.UNPACK and constant(made.args[-1]) == 1 else None
    if (
        step
        and step.name == "step"
        and all(library_name(each) == "gymnasium.make" for each in step.first.options())
    ):
        return _Entries(step, 0, None, True)
    source = made.first.origin if made.op == ops.GETITEM else None
    if (
        source
        and source.name == "d4rl.qlearning_dataset"
        and constant(made.args[-1]) in ("rewards", "terminals")
    ):
        return _Entries(made, 1, None, True)
    return None


def _of_a_distribution(made: Call) -> _Entries | None:
    """Log-probabilities that are totalled over the action's parts, by the distribution or by hand."""
    if made.op == ops.SUM and made.const("axis") in (-1, 1) and made.const("keepdim", False) is False:
        scored = _scoring_call(unwrapped(made.first, _STAND_INS | {ops.SUB}))
        is_joint = len(made.args) < 3
    else:
        scored = _scoring_call(made.result) if made.result else None
        is_joint = scored is not None and all(map(_is_joint, scored.first.options()))
    return _Entries(made, _batch_axes(made)) if scored and is_joint else None


def _scoring_call(value: Value) -> Call | None:
    made = value.origin
    if made and made.op in _PARTS and constant(made.args[-1]) == 1:
        made = made.first.origin
        is_one_draw = made and made.name == "sample_and_log_prob" and "sample_shape" not in made.keywords
        return made if is_one_draw else None
    return made if made and made.op == ops.LOG_PROB else None


def _is_joint(distribution: Value) -> bool:
    distribution = unwrapped(distribution, _STAND_INS)
    made = (distribution.arguments if isinstance(distribution, Object) else None) or distribution.origin
    names = (*distribution.types, made.name) if made else ()
    kind = next((each for each in names if each.startswith(_DISTRIBUTIONS)), "").rpartition(".")[2]
    if made is None or not kind:
        return False
    if kind.startswith("Transformed"):
        return _is_joint(made.keywords.get("distribution") or made.first)
    parameters = made.inputs[0].shape if made.inputs else None
    return kind in _JOINT and (parameters is None or len(parameters.axes) == 2 - parameters.open)
