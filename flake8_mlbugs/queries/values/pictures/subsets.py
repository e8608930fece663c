"""Subsets of one data set, and the transform that they share."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.notes import AttributeSet, Constructed
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Attribute, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import SAMPLE_TRANSFORM, BatchDrawn, LoaderBuilt
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.syntax import nodes_in

_SUBSET = Op("torch.utils.data.Subset")
_RANDOM_SPLIT = Op("torch.utils.data.random_split")
_ATTRIBUTES = frozenset(
    {"transform", "transforms", "augment", "augmentation", "augmentations", "aug", "tfms"}
)


class SharedTransform(NamedTuple):
    at: Site
    name: str
    subset: Value
    other: Value


class _Change(NamedTuple):
    store: AttributeSet
    subset: Value
    at: Site


def shared_transforms(program: Program) -> Iterator[SharedTransform]:
    """The changes, made through one subset, that another subset is then read with."""
    if not program.calls(_RANDOM_SPLIT, _SUBSET):
        return
    changes = [
        change
        for each in program.events(AttributeSet)
        if _is_a_transform(each)
        for change in _through(program, each)
    ]
    for change in changes:
        parent = _parent(change.subset)
        if hidden := _changed_out_of_sight(program, change):
            program.hold_back(change.at, hidden)
            continue
        rivals = [
            each
            for each in changes
            if each.store.name == change.store.name and _parent(each.subset) is parent
        ]
        for other in _subsets(program):
            if _parent(other) is not parent or other is change.subset or not _is_used(program, other, rivals):
                continue
            is_wanted = any(each.subset is other and _are_alike(each, change) for each in rivals)
            if not is_wanted and any(_last(rivals, at) is change for at in _reads(program, other)):
                yield SharedTransform(change.at, change.store.name, change.subset, other)
                break


def unread_transforms(program: Program) -> Iterator[AttributeSet]:
    """Those that are set on a plain subset, unless a data set of the project's wraps it and may read them."""
    if not program.calls(_RANDOM_SPLIT, _SUBSET):
        return
    wrappers = [
        each
        for each in program.events(Constructed)
        if each.instance.cls and roles.DATASET in each.instance.types
    ]
    wrapped = {given for each in wrappers for given in each.at.inputs}
    for store in program.events(AttributeSet):
        parent = _parent(store.owner)
        if parent and _is_a_transform(store) and store.owner not in wrapped:
            if getattr(parent, "vars", {}).get(store.name) is not store.value:
                yield store


def _is_a_transform(store: AttributeSet) -> bool:
    return any(SAMPLE_TRANSFORM in each.types for each in store.value.options()) or bool(
        _ATTRIBUTES.intersection(hints.spelled(store.name))
    )


def _changed_out_of_sight(program: Program, change: _Change) -> Unseen | None:
    """A later call on the data set that a limit cut short may set another transform."""
    later = (each for each in program.limits_met if each.at.born > change.store.at.born)
    return next((each for each in later if change.store.owner in each.at.inputs), None)


def _through(program: Program, store: AttributeSet) -> Iterator[_Change]:
    """The subset whose `dataset` is read in the assignment, or in a call that leads to it."""
    owner = store.owner
    if _parent(owner):
        return  # a subset of a subset, and no data set
    if isinstance(owner, Attribute) and owner.name == "dataset" and _parent(owner.owner):
        yield _Change(store, owner.owner, store.at)
        return
    for read in program.calls(ops.ATTRIBUTE)[::-1]:
        if (
            read.result is owner
            and read.name == "dataset"
            and isinstance(read.node, ast.Attribute)  # a loader reads it too, and only to fetch samples
            and read.born < store.at.born
            and _parent(read.first)
        ):
            if at := next(
                (
                    each
                    for each in store.at.route
                    if isinstance(each.node, ast.expr) and read.node in nodes_in([each.node])
                ),
                None,
            ):
                yield _Change(store, read.first, at)
                return


def _split_behind(subset: Value) -> Call | None:
    """For a part of a `random_split` whose lengths are not in sight."""
    made = subset.origin.first.origin if subset.origin and subset.op in (ops.UNPACK, ops.GETITEM) else None
    return made if made and made.name == _RANDOM_SPLIT else None


def _parent(subset: Value) -> Value | None:
    """None for a copy too, which has a data set of its own."""
    made = subset.origin if subset.op == _SUBSET else _split_behind(subset)
    return made.first if made else None


def _subsets(program: Program) -> list[Value]:
    calls = program.calls(_SUBSET, ops.UNPACK)
    return [each.result for each in calls if each.result and _parent(each.result)]


def _are_alike(one: _Change, other: _Change) -> bool:
    first, second = one.store.value, other.store.value
    return first is second or constant(first, first) == constant(second, second)


def _loaders(program: Program, subset: Value) -> list[LoaderBuilt]:
    return [each for each in program.events(LoaderBuilt) if subset in each.at.first.options()]


def _is_used(program: Program, subset: Value, changes: list[_Change]) -> bool:
    """As opposed to the parts that are dropped where two data sets are split alike."""
    made = subset.origin
    kept = [each.result for each in made.invocations if each.result] if made else []
    kept += [each.value for each in program.events(AttributeSet) if each.value is subset]
    kept += [each.subset for each in changes]
    kept += [given for each in program.events(Unseen) for given in each.at.inputs]
    return bool(_loaders(program, subset)) or any(subset in nested_in(each) for each in kept)


def _reads(program: Program, subset: Value) -> list[Site | None]:
    """Where its batches are drawn. None stands for a reader that is out of sight, and comes last."""
    loaders = {each.loader for each in _loaders(program, subset)}
    return [
        each.at for each in program.events(BatchDrawn) if not loaders.isdisjoint(each.loader.options())
    ] or [None]


def _last(changes: list[_Change], at: Site | None) -> _Change | None:
    """The change in force at a place, on the later rounds of its loops."""
    if at is None:
        return changes[-1]
    possible = [each for each in changes if compatible(each.at.guards, at.guards)]
    earlier = [each for each in possible if each.at.born < at.born]
    for loop in at.loops:
        if within := [each for each in possible if each.at.inside(loop)]:
            return ([each for each in within if each in earlier] or within)[-1]
    return earlier[-1] if earlier else None
