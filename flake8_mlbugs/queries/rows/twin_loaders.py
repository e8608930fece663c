"""Loaders for validation or testing that read the very rows of a training loader."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, External, Object, Value, constant, outermost_owner
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import STREAM, AttributeSet, LoaderBuilt, LoaderGiven
from flake8_mlbugs.queries.modes.evaluation import Usage
from flake8_mlbugs.queries.paths.absence import Effect, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.row_sets import HELD_OUT, Side, side_named

_TRAINING_SPLIT = {"train": True, "split": "train"}
_TRANSFORMS = ("transform", "transforms", "target_transform")
_SAME_ROWS = ("download", *_TRANSFORMS)


class TwinLoader(NamedTuple):
    """`at` is the call to change, and `side` is "validation" or "test"."""

    at: Site
    loader: Value
    side: str
    training: Call


def twin_loaders(program: Program) -> Iterator[TwinLoader]:
    whole = [each for each in program.events(LoaderBuilt) if _reads_every_row(each.at)]
    given = program.events(LoaderGiven)
    if not given and len(whole) < 2:
        return
    trained = {option for each in given if not each.held_out_as for option in each.loader.options()}
    sides = {each.loader: each.held_out_as for each in given}
    # Gradients in a test step, as for attacks or calibration, make no training loader of its loader.
    trained |= {each for each in program.shared(Usage).training_loaders if not sides.get(each)}
    training = [each for each in whole if each.loader in trained or _side(each) is Side.TRAINING]
    for held_out in whole:
        stated, named = sides.get(held_out.loader), _side(held_out)
        side = stated or (named.value if named and named in HELD_OUT else None)
        if not side or (not stated and held_out.loader in trained):
            continue
        for other in training:
            if _go_together(held_out, other) and (at := _repeats_rows(held_out, other, bool(stated))):
                if all(_is_left_as_built(program, each) for each in (held_out, other)):
                    yield TwinLoader(at, held_out.loader, side, other.at)
                break


def _side(built: LoaderBuilt) -> Side | None:
    return side_named(built.loader.names)


def _reads_every_row(made: Call) -> bool:
    """Settings that are spread from a mapping go to both loaders alike, so they hold no sampler."""
    picks = (*made.args[3:5], made.keywords.get("sampler"), made.keywords.get("batch_sampler"))
    return all(each is None or isinstance(each, Const) for each in picks) and not made.rest


def _go_together(held_out: LoaderBuilt, training: LoaderBuilt) -> bool:
    """A held-out loader with a condition of its own is a fallback, or is there to overfit on purpose."""
    one, other = held_out.at, training.at
    conditions = {(each.key, each.test, each.truth) for each in other.guards}
    return (
        one.entry is other.entry
        and compatible(one.guards, other.guards)
        and all((each.key, each.test, each.truth) in conditions for each in one.guards)
        and _is_same(one.keywords.get("collate_fn"), other.keywords.get("collate_fn"))
    )


def _repeats_rows(held_out: LoaderBuilt, training: LoaderBuilt, is_stated: bool) -> Site | None:
    data, other = held_out.at.first, training.at.first
    if data is not other:
        return data.origin if _load_one_split(data, other) else _factory_call(data, other)
    if not is_stated or STREAM in data.types:
        return None
    # The user's own data set may make its samples up, unless it is one of several parts.
    is_stored = isinstance(data, Object) and roles.DATASET in data.types and not data.cls
    sides = {side_named((name,)) for name in data.names} - {None}
    return held_out.at if is_stored or sides == {Side.TRAINING} else None


def _load_one_split(data: Value, other: Value) -> bool:
    """Two calls of one callee that ask for the training split, and differ only in their transforms."""
    one, two = data.origin, other.origin
    if one is None or two is None or one.name != two.name or one.op != two.op or one.op == ops.EITHER:
        return False
    if one.open_keywords or two.open_keywords or one.rest or two.rest or one.node is two.node:
        return False
    if one.unseen and two.unseen and one.unseen.callee is not two.unseen.callee:
        return False
    return _ask_for_training_rows(_settings(one), _settings(two))


def _factory_call(data: Value, other: Value) -> Site | None:
    """The second of two like calls of the project's own function, whichever one a setting has chosen."""
    asked: Site | None = None
    twins = [call for each in other.options() if (call := _making_call(each, data.options()[0]))]
    for option in data.options():
        call = _making_call(option, other.options()[0])
        if call is None or not any(
            each.function is call.function
            and each.at.node is not call.at.node
            and _ask_for_training_rows(_picking(call.arguments), _picking(each.arguments))
            for each in twins
        ):
            return None
        asked = call.at
    return asked


def _making_call(data: Value, other: Value) -> Invocation | None:
    """The outermost call that made `data` and not `other`, if it gave `data` back."""
    if not isinstance(data, Object) or not (data.origin and other.origin):
        return None
    calls = data.origin.invocations_apart_from(other.origin)
    return calls[-1] if calls and data in (calls[-1].result or data).options() else None


def _picking(arguments: Mapping[str, Value]) -> dict[object, Value]:
    return {key: value for key, value in arguments.items() if key not in _SAME_ROWS}


def _ask_for_training_rows(first: dict[object, Value], second: dict[object, Value]) -> bool:
    return (
        any(constant(first.get(name)) == wanted for name, wanted in _TRAINING_SPLIT.items())
        and first.keys() == second.keys()
        and all(_is_same(first[key], second[key]) for key in first)
    )


def _settings(made: Call) -> dict[object, Value]:
    """The arguments that pick rows. torchvision's data sets load the training split by default."""
    names = {place: name for name, (place, _) in made.signature.items()}
    given: dict[object, Value] = {
        name: Const(default) for name, default in _TRAINING_SPLIT.items() if name in made.signature
    }
    given.update((names.get(place, place), value) for place, value in enumerate(made.args))
    given.update(made.keywords.items())
    return {key: value for key, value in given.items() if key not in _SAME_ROWS}


def _is_same(one: Value | None, other: Value | None) -> bool:
    if isinstance(one, Const) and isinstance(other, Const):
        return constant(one) == constant(other)
    return one is other


def _is_changed(program: Program, event: AttributeSet, data: Value) -> bool:
    is_later = data.origin is None or not any(
        each.at.node is data.origin.node for each in event.at.invocations
    )
    return outermost_owner(event.owner) is data and event.name not in _TRANSFORMS and is_later


def _is_left_as_built(program: Program, built: LoaderBuilt) -> bool:
    """`val_set.data = val_set.data[picked]` splits by hand."""

    def may_narrow(program: Program, unseen: Unseen, data: Value) -> bool:
        """A library's `Subset` leaves the data set as it is, and so does what is handed its loader."""
        if isinstance(unseen.callee, External) and isinstance(unseen.at.result, Object):
            return False
        return data in unseen.at.inputs or (unseen.at.born < built.at.born and unseen.reaches(data))

    narrowing = Effect((AttributeSet,), _is_changed, may_narrow)
    return bool(program.never(narrowing, of=built.at.first, between=inside(built.at.entry, built.at)))
