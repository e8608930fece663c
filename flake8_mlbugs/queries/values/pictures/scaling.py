"""Pictures that are brought from 0 to 255 into a small range twice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Attribute, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.pictures import effects as does
from flake8_mlbugs.queries.values.pictures.facts import Picture, Row, Step, number
from flake8_mlbugs.queries.values.pictures.steps import ops_with, steps_of
from flake8_mlbugs.queries.values.pictures.takers import (
    SELF_SCALING,
    features_of,
    inlets,
    keras_feedings,
    processor_calls,
)
from flake8_mlbugs.queries.values.pictures.trace import histories, lineage

_BY_HAND = (does.divided, does.times, does.rescaled)
_BUILT_IN = Row("", ())
_FLOWS = (ops.DATASET_FLOW_FROM_DIRECTORY, Op("dataset_flow_from_dataframe"), Op("dataset_flow"))


class ScaledTwice(NamedTuple):
    first: Step
    second: Step
    at: Site
    """Where the pictures meet the second step, or the model that holds it."""

    @property
    def needless(self) -> Step:
        """The one to remove: what is written by hand, else the second."""
        by_hand = [each for each in (self.first, self.second) if set(_BY_HAND).intersection(each.row.effects)]
        return by_hand[-1] if by_hand else self.second


def scaled_twice(program: Program) -> Iterator[ScaledTwice]:
    for found, given in _candidates(program):
        if _is_meant_for_the_same_runs(found, given):
            yield found


def _candidates(program: Program) -> Iterator[tuple[ScaledTwice, Value]]:
    scalers = (does.scaled, does.standardised, does.rescaled)
    calls = program.calls(*dict.fromkeys(op for each in scalers for op in ops_with(each)))
    calls += [each for each in program.calls(ops.DIV, ops.MUL) if any(map(_is_a_factor, each.args))]
    made = [(each, each.result) for each in calls if each.result and steps_of(each.result)]
    made += [(each, features_of(each.result)) for each in program.calls(*_FLOWS) if each.result]
    for call, result in made:
        for picture in histories(program, result):
            if len(picture.scalings) == 2 and picture.scalings[1].at is result.origin:
                if _has_its_range_tested(picture, result) or _is_picked_by_type(picture, result):
                    continue
                if picture.read or not _are_one_formula(*picture.scalings):
                    yield ScaledTwice(picture.scalings[0], picture.scalings[1], call), result
    for at, model, pictures in program.shared(keras_feedings):
        for picture in _scaled(program, pictures, at):
            for second in _scalings_in(program, model, at):
                if compatible(picture.guards, second.options.guards):
                    yield ScaledTwice(picture.scalings[0], second, at), pictures
    for call in program.calls(ops.KERAS_LAYER):
        if own := _own_scaling(call.layer, call):
            for picture in _scaled(program, own.option("input_tensor") or call.first, call):
                yield ScaledTwice(picture.scalings[0], own, call), call.first
    for call, loaded, images in processor_calls(program):
        is_changed = "do_rescale" in getattr(loaded.result, "vars", ())
        if not is_changed and all(each.const("do_rescale", True) is True for each in (call, loaded)):
            for picture in _scaled(program, images, call):
                yield ScaledTwice(picture.scalings[0], Step(call, call, _BUILT_IN), call), images


def _has_its_range_tested(picture: Picture, result: Value) -> bool:
    """Between the two scalings, a branch is picked by the greatest pixel, as with `if image.max() <= 1`."""
    scaled = {each for each in lineage(result) if each.born >= picture.scalings[0].at.born}
    tested = (each.origin for guard in picture.guards for each in ancestors(guard.value))
    return any(each and each.name.rpartition(".")[2] == "max" and each.first in scaled for each in tested)


def _is_picked_by_type(picture: Picture, result: Value) -> bool:
    """`ToTensor` scales only bytes, and a test of `dtype` may keep those from its branch."""
    first = picture.scalings[0]
    if does.scaled_if_bytes not in first.row.effects:
        return False
    tested = (each for guard in first.at.guards for each in ancestors(guard.value))
    owners = {each.owner for each in tested if isinstance(each, Attribute) and each.name == "dtype"}
    return bool(owners) and not owners.isdisjoint(ancestors(result))


def _is_a_factor(value: Value) -> bool:
    """Roughly 255, or 127.5, or one over either."""
    size = abs(number(value) or 0)
    return 127 < size < 257 or 1 / 257 < size < 1 / 127


def _scaled(program: Program, value: Value, at: Call) -> list[Picture]:
    return [each for each in histories(program, value, at) if len(each.scalings) == 1]


def _are_one_formula(first: Step, second: Step) -> bool:
    """As `error / 255 / 255`."""
    return first.at.line == second.at.line and {first.at.op, second.at.op} <= {ops.DIV, ops.MUL}


def _scalings_in(program: Program, model: Value, at: Call) -> Iterator[Step]:
    """What scales the input of a Keras model, before anything else has changed its range."""
    for layer, made, given in inlets(program, model):
        if not given.scalings and not _is_multiplied(made):
            if own := _own_scaling(layer, at):
                yield own
            for picture in histories(program, made) if made else ():
                yield from picture.scalings[:1]


def _is_multiplied(made: Value | None) -> bool:
    """A model may undo the scaling of its input, as with `Rescaling(255)`."""
    earlier = list(lineage(made.origin.first)) if made and made.origin else []
    return any(
        each.origin and (each.op in (ops.MUL, ops.DIV, ops.ADD) or each.origin.name.endswith(".Rescaling"))
        for each in earlier
    )


def _own_scaling(layer: Value | None, at: Call) -> Step | None:
    """That of a pretrained Keras model. One that learns from scratch has batch norm to make up for it."""
    made = layer.arguments if layer else None
    if made is None or not made.name.startswith(SELF_SCALING) or made.const("weights", "imagenet") is None:
        return None
    return Step(at, made, _BUILT_IN) if made.const("include_preprocessing", True) is True else None


def _is_meant_for_the_same_runs(found: ScaledTwice, given: Value) -> bool:
    """Not if the second looks at the picture first, or each of the two has a switch of its own."""

    def own(step: Step, other: Step) -> list[Guard]:
        others = (*other.at.guards, *other.options.guards)
        return [each for each in (*step.at.guards, *step.options.guards) if each not in others]

    first, second = own(found.first, found.second), own(found.second, found.first)
    pictures = {each for each in lineage(given) if each.born >= found.first.at.born}
    if any(not pictures.isdisjoint(ancestors(each.value)) for each in second):
        return False
    return not any(map(_is_a_switch, first)) or not any(map(_is_a_switch, second))


def _is_a_switch(guard: Guard) -> bool:
    return guard.is_setting and not guard.value.types and not guard.value.options()[1:]
