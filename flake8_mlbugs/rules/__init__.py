"""The rules: one file each, found by discovery. Each is imported once a run meets one of its ingredients."""

from __future__ import annotations

import importlib
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from flake8_mlbugs.findings import Level
from flake8_mlbugs.loading import import_all, modules_of, subpackages
from flake8_mlbugs.rules.base import REGISTERED, Rule
from flake8_mlbugs.rules.table import ROWS

_ANYTHING = "*"
_NEEDS_LIBRARY = {
    "checkpoints": (
        *("torch", "lightning", "pytorch_", "accelerate", "transformers", "trl", "peft", "diffusers", "timm"),
        *("tensorflow", "keras", "tf_", "jax", "flax", "hydra", "sklearn", "xgboost", "lightgbm"),
    ),
    "jax": ("jax", "flax", "optax", "equinox", "haiku", "chex", "numpyro"),
    "keras": ("tensorflow", "keras", "tf_", "torchmetrics"),
    "language": ("torch", "transformers", "trl"),
    "processes": ("torch", "accelerate", "lightning", "pytorch_lightning", "transformers", "trl"),
    "scores": ("sklearn", "pandas", "torch", "keras", "tensorflow", "tf_", "lightning", "pytorch_lightning"),
}
"""These families run only on code that imports a package whose name starts so."""


@cache
def _families() -> tuple[str, ...]:
    return tuple(subpackages(__name__))


def families_for(libraries: Collection[str]) -> tuple[str, ...]:
    """The families that can have something to say about code that imports these packages."""
    return tuple(
        family
        for family in _families()
        if family not in _NEEDS_LIBRARY or any(each.startswith(_NEEDS_LIBRARY[family]) for each in libraries)
    )


class Listed(NamedTuple):
    """What is known of a rule before its module is imported."""

    code: str
    module: str
    """Below this package, as in "losses.sigmoid_twice"."""
    level: Level
    preview: bool
    ingredients: frozenset[str]
    """The events and operations, without any of which it has nothing to say."""

    @property
    def family(self) -> str:
        return self.module.partition(".")[0]

    def has_work(self, met: Collection[str]) -> bool:
        return _ANYTHING in self.ingredients or not self.ingredients.isdisjoint(met)

    def load(self) -> Rule:
        if self.code not in REGISTERED:
            importlib.import_module(f"{__name__}.{self.module}")
        return REGISTERED[self.code]


@cache
def _table() -> dict[str, Listed]:
    rows = (line.split("|") for line in ROWS.splitlines())
    return {
        module: Listed(code, module, Level(level), preview == "preview", frozenset(ingredients))
        for code, module, level, preview, *ingredients in rows
    }


@cache
def rules_of(families: tuple[str, ...]) -> tuple[Listed, ...]:
    """In code order. A rule that the table lacks as yet is imported, and always runs."""
    modules = {f"{family}.{name}" for family in families for name in modules_of(__name__, family)}
    listed = {each.code: each for each in _table().values() if each.module in modules}
    for module in sorted(modules - _table().keys()):
        if "._" not in module:
            importlib.import_module(f"{__name__}.{module}")
    for code, rule in REGISTERED.items():
        if code not in listed and rule.family in families:
            listed[code] = Listed(code, rule.family, rule.level, rule.preview, frozenset([_ANYTHING]))
    return tuple(listed[code] for code in sorted(listed))


def rules_with(codes: Collection[str]) -> list[Rule]:
    """In code order. No other is imported."""
    return [each.load() for each in rules_of(_families()) if each.code in codes]


def all_rules() -> tuple[Rule, ...]:
    """In code order."""
    _import_every_rule()
    return tuple(rule for _, rule in sorted(REGISTERED.items()))


@cache
def _import_every_rule() -> None:
    import_all(__name__)
