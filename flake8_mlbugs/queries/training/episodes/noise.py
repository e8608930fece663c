"""Random numbers that explore wrongly: one for a whole action, or a normal one for a coin."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ORDERINGS, ancestors
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Const, Value, constant, exact_items
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.episodes.steps import (
    SAME_NUMBERS,
    Episodes,
    Part,
    environment_ids,
    steps_of,
)
from flake8_mlbugs.queries.values.users import descendants

ONE_DIMENSIONAL = ("Pendulum", "MountainCarContinuous")
_WITH_PARAMETERS = tuple(
    map(
        Op,
        split(
            "numpy.random.{normal,uniform} .normal .uniform torch.normal random.{gauss,normalvariate,uniform}"
        ),
    )
)
_WITH_SIZES = (
    ops.RANDOM,
    *map(
        Op, split("numpy.random.{rand,randn,random,standard_normal} .{randn,standard_normal} random.random")
    ),
)
_DRAWS = (*_WITH_PARAMETERS, *_WITH_SIZES, ops.SAMPLE)
_OTHER_DRAWS = (ops.RANDOM_LIKE, ops.TENSORFLOW_RANDOM)
_SCALING = frozenset({*SAME_NUMBERS, ops.MUL, ops.DIV, ops.CLAMP, ops.NEG, ops.ITEM})
_ARITHMETIC = _SCALING | {ops.ADD, ops.SUB}
_OF_AN_OUTPUT = (_ARITHMETIC - {ops.ITEM}) | {ops.TANH, ops.SIGMOID, ops.EITHER}
_OUTPUTS = (ops.LINEAR, ops.FORWARD, ops.PREDICT, ops.KERAS_LAYER)
_STANDARD_NORMALS = (*_WITH_SIZES, Op("numpy.random.normal"), Op(".normal"))
_UNWRAPPING = frozenset({ops.ITEM, ops.GETITEM})
_ON_THE_WAY_TO_A_TEST = _UNWRAPPING | ORDERINGS
_PROBABILITIES = frozenset({"epsilon", "eps", "p", "prob", "probability", "chance", "exploration"})
_SPACES = frozenset({"high", "low"})


class SharedNoise(NamedTuple):
    draw: Call
    added: Call
    to_batch: bool


def shared_noises(program: Program) -> Iterator[SharedNoise]:
    for draw in program.calls(*_DRAWS):
        if not _is_one_number(draw):
            continue
        for added in descendants(program, draw, _ARITHMETIC, _ARITHMETIC):
            if added.op != ops.ADD or len(added.args) != 2:
                continue
            behind = [list(_terms(each)) for each in added.args]
            noisy = 0 if draw.result in behind[0] else 1
            target, others = added.args[1 - noisy], [each.origin for each in behind[noisy] if each.origin]
            if any(each.op in (*_DRAWS, *_OTHER_DRAWS) and not _is_one_number(each) for each in others):
                break
            if any(each.op in _OUTPUTS for each in others):
                break  # a number that scales an output is a weight, and no noise
            if _is_output(target) or (_is_chosen_unseen(target) and _is_acted_on(program, added)):
                to_batch = _is_batch(program, target, added)
                if to_batch or _has_several_entries(program, target):
                    yield SharedNoise(draw, added, to_batch)
                break


def normal_coins(program: Program) -> Iterator[tuple[Call, Value]]:
    """A standard normal number that is compared with a probability, and that probability."""
    for draw in program.calls(*_STANDARD_NORMALS):
        is_standard = draw.op in _WITH_SIZES or not draw.inputs[draw.is_method :]
        if not (is_standard and draw.name.endswith(("randn", "normal")) and _is_one_number(draw)):
            continue
        for test in descendants(program, draw, _ON_THE_WAY_TO_A_TEST, _UNWRAPPING):
            for other in test.args if test.op in ORDERINGS else ():
                if all(each is not draw.result for each in ancestors(other)) and _is_probability(other):
                    yield draw, other


def _is_probability(value: Value) -> bool:
    first = value.origin.first if value.origin and value.op == ops.UNSTABLE else value
    if isinstance(number := constant(first), (int, float)):
        return 0 < number < 1 or (number == 1 and first is not value)
    return hints.named(value, _PROBABILITIES)


def _terms(value: Value) -> Iterator[Value]:
    return ancestors(value, lambda each: each.origin.args if each.origin and each.op in _ARITHMETIC else ())


def _is_one_number(draw: Call) -> bool:
    if draw.op in _OTHER_DRAWS or draw.rest or draw.open_keywords or draw.name.endswith("randint"):
        return False
    given = draw.args[draw.is_method :]
    if draw.is_method and draw.op != ops.SAMPLE and not _is_generator(draw.first):
        return False
    if draw.op == ops.SAMPLE:
        made = draw.first.arguments
        is_normal = made is not None and made.name.endswith(".Normal")
        return bool(made and is_normal and all(map(_is_one, given)) and all(map(_is_scalar, made.inputs)))
    sizes = [*(given if draw.op in _WITH_SIZES else given[2:]), *filter(None, [draw.keywords.get("size")])]
    if not all(map(_is_one, sizes)):
        return False
    named = [
        value
        for name, value in draw.keywords.items()
        if name in ("loc", "scale", "mean", "std", "low", "high")
    ]
    return bool(sizes) or all(map(_is_scalar, [*given[:2], *named]))


def _is_generator(value: Value) -> bool:
    made = value.origin
    return made is not None and made.name.startswith(("numpy.random.", "random."))


def _is_one(size: Value) -> bool:
    sizes = exact_items(size)
    return all(constant(each, 0) in (1, None) for each in ((size,) if sizes is None else sizes))


def _is_scalar(value: Value) -> bool:
    """A number, a tensor of one, or a setting. An action space's bounds are vectors."""
    return all(map(_may_be_in_a_scalar, ancestors(value, _scalar_parts)))


def _scalar_parts(value: Value) -> Iterable[Value]:
    if (items := exact_items(value)) is not None:
        return items
    made = value.origin
    passes = made and (
        made.op in _ARITHMETIC or made.op in (ops.EITHER, ops.POW, ops.SQRT) or made.name in _EXTREMES
    )
    return (
        (made.args[:1] if made.op in (ops.TO, ops.TENSOR, ops.CAST) else made.args) if made and passes else ()
    )


_EXTREMES = ("builtins.max", "builtins.min", "math.sqrt", "math.exp")


def _may_be_in_a_scalar(value: Value) -> bool:
    if (items := exact_items(value)) is not None:
        return len(items) == 1
    if isinstance(value, Const) or _scalar_parts(value) or value.op in (ops.ITEM, ops.UNSTABLE):
        return True
    shape = value.shape
    if shape and not shape.open:
        return all(each.size == 1 for each in shape.axes)
    if value.types:
        return value.types[0] in ("builtins.float", "builtins.int")
    made = value.origin
    if made and made.op == ops.GETITEM:
        index = constant(made.args[1])
        return isinstance(index, str) or (
            isinstance(index, int) and getattr(made.first, "name", "") in _SPACES
        )
    return value.name not in _SPACES if isinstance(value, Attribute) else isinstance(value, Argument)


def _output_way(value: Value) -> Iterator[Value]:
    def sources(each: Value) -> Iterable[Value]:
        made = each.origin
        if made and made.op == ops.GETITEM and constant(made.args[1]) == 0 and made.first.op != ops.GETITEM:
            return made.args[:1]
        return made.args if made and made.op in _OF_AN_OUTPUT else ()

    return ancestors(value, sources)


def _is_output(value: Value) -> bool:
    return any(each.op in _OUTPUTS for each in _output_way(value))


def _is_acted_on(program: Program, added: Call) -> bool:
    steps = program.shared(steps_of)
    return any(term is added.result for step in steps for term in ancestors(step.action))


def _is_chosen_unseen(value: Value) -> bool:
    return any(each.origin and each.origin.unseen for each in _output_way(value))


def _is_batch(program: Program, value: Value, added: Call) -> bool:
    """By its shape, or since it is of stored observations, and is not what the environment gets."""
    shape = value.shape
    if shape and shape.rank and shape.rank > 1 and shape.axes[0].is_batch and not shape.guessed:
        return shape.axes[0].size != 1
    is_of_a_step = Part.OBSERVATION in program.shared(Episodes).behind(value)
    return is_of_a_step and not _is_acted_on(program, added)


def _has_several_entries(program: Program, value: Value) -> bool:
    """Code that asks the environment for its width is meant for any, unless the project names narrow ones."""
    outputs = [each for each in _output_way(value) if each.op in _OUTPUTS]
    widths = [each.shape.axes[-1].size for each in outputs if each.shape and each.shape.axes]
    if any(isinstance(each, int) for each in widths):
        return 1 not in widths
    return not any(kind in each for each in program.shared(environment_ids) for kind in ONE_DIMENSIONAL)
