"""Sections that say what to build: by `_target_`, by `class_path`, or by `target` and `params`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flake8_mlbugs.index.configs.lookup import Hit
from flake8_mlbugs.index.configs.reading import ABSENT, UNKNOWN, Table

_FEW = 6
"""Past this many variants, those that differ only in lesser settings are built as one."""


class Convention(NamedTuple):
    target: str
    arguments: str | None
    """The key that holds the arguments; None if they stand beside the target."""
    is_recursive: bool


HYDRA = Convention("_target_", None, True)
LIGHTNING = Convention("class_path", "init_args", True)
LATENT_DIFFUSION = Convention("target", "params", False)
CONVENTIONS = (HYDRA, LIGHTNING, LATENT_DIFFUSION)
_DECISIVE = frozenset({*(each.target for each in CONVENTIONS), "_partial_", "_recursive_"})


class Recipe(NamedTuple):
    """What several configs have in common. Where they differ, `data` holds UNKNOWN."""

    data: object
    hits: Sequence[Hit]


def recipes_of(hits: Iterable[Hit]) -> list[Recipe]:
    """One for each variant. Numbers never make a variant; flags and texts do, while the variants are few."""
    hits = list(hits)
    alike: dict[object, list[Hit]] = {}
    for kept in ((str, bool, type(None)), (bool, type(None)), ()):
        alike = {}
        for hit in hits:
            alike.setdefault(_outline(hit.value, kept), []).append(hit)
        if len(alike) <= _FEW:
            break
    return [Recipe(_shared([each.value for each in group]), group) for group in alike.values()]


def has_target(data: object, convention: Convention) -> bool:
    """Whether it, or any part of it, is something to build."""
    if isinstance(data, Table):
        return convention.target in data or any(has_target(each, convention) for each in data.values())
    return isinstance(data, list) and any(has_target(each, convention) for each in data)


def _outline(data: object, kept: tuple[type, ...]) -> object:
    if not isinstance(data, Table | list):
        return (data,) if isinstance(data, kept) else None
    parts = (
        (key, repr(each) if key in _DECISIVE else _outline(each, kept))
        for key, each in (data.items() if isinstance(data, Table) else enumerate(data))
    )
    return frozenset(each for each in parts if each[1] is not None) or None


def _shared(values: Sequence[object]) -> object:
    first = values[0]
    if len(tables := [each for each in values if isinstance(each, Table)]) == len(values):
        table = Table()
        for key in dict.fromkeys(key for each in tables for key in each):
            table.put(key, _shared([each.get(key, ABSENT) for each in tables]), tables[0].places.get(key))
        return table
    if len(lists := [each for each in values if isinstance(each, list)]) == len(values):
        if len(set(map(len, lists))) == 1:
            return [_shared(column) for column in zip(*lists, strict=True)]
    return first if all(each == first and type(each) is type(first) for each in values) else UNKNOWN
