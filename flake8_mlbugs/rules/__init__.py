"""The rules: one file each, found by discovery. A family is imported when it is first needed."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from flake8_mlbugs.loading import import_all, subpackages
from flake8_mlbugs.rules.base import REGISTERED, Rule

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


@cache
def rules_of(families: tuple[str, ...]) -> tuple[Rule, ...]:
    """In code order."""
    for family in families:
        import_all(f"{__name__}.{family}")
    return tuple(rule for _, rule in sorted(REGISTERED.items()) if rule.family in families)


def all_rules() -> tuple[Rule, ...]:
    return rules_of(_families())
