"""The numbers that half precision rounds away: large positions, and small changes to weights."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Const,
    Dict,
    Object,
    Value,
    constant,
    contents_of,
    entries_of,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import Prepared, Step, TrainerFed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.averages import Averaging, averagings, holders_of
from flake8_mlbugs.queries.training.networks import held_by, is_managed, parts_of
from flake8_mlbugs.queries.values.settings import shipped_values
from flake8_mlbugs.queries.values.users import descendants, users_of
from flake8_mlbugs.queries.values.widths.casts import Half, Widths

_ANGLES = (ops.SIN, ops.COS, ops.POLAR, Op("torch.polar"))
_POSITIONS = frozenset({"position", "positions", "pos"})
_CASTS = (ops.TO, ops.CAST)
_ARRANGING = (ops.UNSQUEEZE, ops.GETITEM, ops.RESHAPE, ops.EXPAND, ops.REPEAT, ops.ADD, *_CASTS)
_PRODUCTS = (ops.MUL, ops.OUTER, ops.EINSUM, ops.MATMUL, ops.DIV, ops.CAT, ops.TRANSPOSE)
_PLAIN_OPTIMIZERS = tuple(f"torch.optim.{name}" for name in ("Adam", "AdamW", "SGD", "RMSprop", "RAdam"))
_SMALL_RATE = {"bfloat16": 6e-5, "float16": 3e-5}
"""Half the gap between neighbouring numbers at 0.02 and at 0.07, which are ordinary weights."""
_SMALL_SHARE = {"bfloat16": 0.0101, "float16": 0.00101}
"""An average in half precision then stays put until the weights are a fifth or more away from it."""
_TRAINER_RATE = 5e-5
_OWN_PRECISION = (
    "deepspeed",
    "deepspeed_plugin",
    "fsdp",
    "fsdp_plugin",
    "peft_config",
    "optimizers",
    "strategy",
)


class Rounded(NamedTuple):
    """What is done at `at` is lost in the width `half`."""

    at: Site
    half: Half
    number: float | None


def rounded_positions(program: Program) -> Iterator[Rounded]:
    """Counts past the last whole number of their width; of unknown length, those that become angles."""
    for count in program.calls(ops.ARANGE):
        if not count.name.startswith("torch.") or len(count.args) > 2 or "step" in count.keywords:
            continue
        for call, half in _halved(program, count):
            end = constant(count.args[-1] if count.args else count.keywords.get("end"))
            length = end if isinstance(end, (int, float)) else None
            if length > half.whole_numbers + 1 if length else _becomes_angles(program, call):
                yield Rounded(call, half, length)
            break
    for cast in program.calls(*_CASTS) if program.calls(*_ANGLES) else ():
        given = unwrapped(cast.first, frozenset(_ARRANGING))
        if isinstance(given, Argument) and hints.named(given, _POSITIONS) and _becomes_angles(program, cast):
            if narrow := program.shared(Widths).after(cast):
                yield Rounded(cast, narrow, None)


def _becomes_angles(program: Program, count: Call) -> bool:
    through = (*_ARRANGING, *_PRODUCTS)
    onward = descendants(program, count, (*_ANGLES, *through), through)
    return any(each.op in _ANGLES for each in onward) and not _is_an_exponent(program, count)


def _halved(program: Program, count: Call) -> Iterator[tuple[Call, Half]]:
    widths = program.shared(Widths)
    if "dtype" in count.keywords and (half := widths.of_dtype(count.keywords["dtype"], count)):
        yield count, half
    for call in descendants(program, count, _ARRANGING, _ARRANGING):
        if call.op in _CASTS and (half := widths.after(call)):
            yield call, half


def _is_an_exponent(program: Program, count: Call) -> bool:
    """The other count of a rotary or sine embedding numbers its few frequencies."""
    scaled = users_of(program, count.result, (ops.MUL, ops.DIV))
    return any(users_of(program, each.result, (ops.EXP, ops.POW)) for each in scaled)


def rounded_averages(program: Program) -> Iterator[Rounded]:
    """Updates of a moving average that is itself in half precision."""
    for averaging in program.shared(averagings):
        if averaging.share is not None and averaging.share >= _SMALL_SHARE["bfloat16"]:
            continue
        half = _width_of_average(program, averaging)
        if half and (averaging.share is None or averaging.share < _SMALL_SHARE[half.name]):
            made = _holder_of(averaging).origin
            is_cast_later = made is None or half.at.born > made.born or made.op == ops.ATTRIBUTE
            yield Rounded(half.at if is_cast_later or made is None else made, half, averaging.share)


def _holder_of(averaging: Averaging) -> Value:
    """The module, the clone or the library's object that holds the average."""
    average = averaging.average
    if not averaging.by_hand:
        return average
    clones = (each for each in ancestors(average) if each.op in (ops.COPY, *_CASTS))
    return next(iter(holders_of(average)), None) or next(clones, average)


def _width_of_average(program: Program, averaging: Averaging) -> Half | None:
    widths, average = program.shared(Widths), averaging.average
    if averaging.by_hand:
        held = contents_of(average) if isinstance(average, Dict) else []
        return widths.of_tensor(held[0] if held else average, averaging.at)
    casts = [each for each in program.calls(Op(".to"), ops.MOVE_MODULE) if each.first is average]
    if casts and (half := widths.after(casts[-1])):
        return half
    # It starts as a copy of the model's weights.
    made = average.arguments
    is_recast = any("dtype" in each.keywords for each in casts)
    return widths.of_tensor(made.first, made) if made and not is_recast else None


def rounded_updates(program: Program) -> Iterator[Rounded]:
    """Trainings at a small rate in which the weights in half precision are the only copy."""
    for optimizer, step in {each.optimizer: each for each in program.events(Step)}.items():
        made = optimizer.arguments
        if made and _is_plain(optimizer) and _keeps_no_copy(program, optimizer) and not _has_own_rates(made):
            found = (
                _too_small(program, each, made["lr"], made, step.at) for each in held_by(optimizer) or ()
            )
            yield from islice(filter(None, found), 1)
    for fed in program.events(TrainerFed):
        trainer = fed.at.first.arguments
        settings = given.arguments if trainer and (given := trainer["args"]) else None
        if fed.trains and trainer and settings and _is_left_as_it_is(trainer) and _is_left_as_it_is(settings):
            rate = settings["learning_rate"] or Const(_TRAINER_RATE)
            if str(settings.const("optim", "adamw_torch")).startswith("adamw_torch"):
                yield from filter(None, [_too_small(program, fed.model, rate, settings, fed.at)])


def _is_plain(optimizer: Value) -> bool:
    return isinstance(optimizer, Object) and not optimizer.cls and optimizer.types[0] in _PLAIN_OPTIMIZERS


def _has_own_rates(made: Call) -> bool:
    groups = sequence_of(made["params"])
    return any("lr" in entries_of(each) for each in groups.flattened()) if groups else False


def _keeps_no_copy(program: Program, optimizer: Value) -> bool:
    """DeepSpeed, apex and Accelerate's FSDP keep the weights in float32 beside the model's."""
    prepared = [each for each in program.events(Prepared) if optimizer in each.value.options()]
    if not prepared:
        return not is_managed(optimizer)
    return all(each.settings and _is_left_as_it_is(each.settings) for each in prepared)


def _is_left_as_it_is(made: Call) -> bool:
    return all(made.const(name) is None for name in _OWN_PRECISION)


def _too_small(program: Program, module: Value, given: Value | None, made: Call, at: Site) -> Rounded | None:
    half = program.shared(Widths).of_module(module, at) if roles.TENSOR not in module.types else None
    # PEFT keeps its adapters in float32, and they are all that it trains.
    if half is None or any("peft.PeftModel" in each.types for each in parts_of(module)):
        return None
    rates = [each for each in shipped_values(program, given, made) if isinstance(each, float)]
    is_small = rates and max(rates) <= _SMALL_RATE[half.name]
    return Rounded(made, half, max(rates)) if is_small and compatible(half.at.guards, made.guards) else None
