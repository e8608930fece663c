"""Every name in the registry exists in the installed library, with its parameters in the assumed order."""

import inspect
import pkgutil
from functools import cache

import pytest
from harness import require

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.models import load_models

load_models()

OTHER_VERSIONS = (
    "keras.backend.",
    "keras.optimizers.experimental",
    "tensorflow.compat.v1.layers.",
    "transformers.AdamW",
    "transformers.TF",
    "transformers.optimization.AdamW",
    "typing.override",
)
"""How the names start that only older or newer versions have."""
ABSENT = {
    *registry.split("tensorflow.{ceil,log,log1p}"),  # TensorFlow 1
    "sklearn.impute.IterativeImputer",  # appears once it is enabled
    *registry.split("albumentations.{Cutout,Flip,RandomBrightness,RandomContrast}"),  # Albumentations 1
    "gymnasium.vector.make",  # Gym, and Gymnasium 0
    *registry.split("transformers.BloomTokenizerFast{,.from_pretrained}"),  # Transformers 4
    *registry.split("trl.{CPO,GKD,ORPO}{Config,Trainer} trl.DataCollatorForCompletionOnlyLM"),  # TRL 0
}
BORROWED_SIGNATURES = {
    "torch.optim.Optimizer",  # that of its subclasses
}
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
NAMES = sorted(
    name
    for name in {
        *registry.SHIPPED.functions,
        *registry.SHIPPED.classes,
        *registry.SHIPPED.families,
        *registry.SHIPPED.aliases.values(),
    }
    if name.partition(".")[0].isidentifier() and not name.startswith(OTHER_VERSIONS) and name not in ABSENT
)
LIBRARIES = sorted({name.partition(".")[0] for name in NAMES})


@cache
def resolved(name):
    """None if the library has no such name."""
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ImportError):
        return None


def names_in(library, names):
    require(library)
    return [name for name in names if name.partition(".")[0] == library]


def misplaced(signature, real):
    """The parameters that the real callable has at another position, or under another keyword."""
    try:
        parameters = inspect.signature(real).parameters.values()
    except (TypeError, ValueError):
        return []
    positions = [each for each in parameters if each.kind in POSITIONAL]
    names = [each.name for each in positions]
    faults = []
    for place, spellings in dict.fromkeys(signature.values()):
        there = positions[place] if place is not None and place < len(positions) else None
        if place is None or (there and there.name in spellings):
            continue
        # Nobody passes the leading data argument by keyword, so its name is free.
        renamed = there and place > 0 and there.kind is there.POSITIONAL_OR_KEYWORD
        if renamed or set(spellings) & set(names):
            faults.append(f"{'|'.join(spellings)} is not at {place} in {names}")
    return faults


@pytest.mark.parametrize("library", LIBRARIES)
def test_names_exist(library):
    assert [name for name in names_in(library, NAMES) if resolved(name) is None] == []


@pytest.mark.parametrize("library", LIBRARIES)
def test_parameters_are_in_order(library):
    wrong = []
    for name in names_in(library, NAMES):
        signatures = [model.signature for model in registry.SHIPPED.functions.get(name, ())]
        if name in registry.SHIPPED.classes:
            signatures.append(registry.SHIPPED.classes[name].signature)
        if name not in BORROWED_SIGNATURES and (real := resolved(name)):
            wrong += [f"{name}: {fault}" for each in signatures for fault in misplaced(each, real)]
    assert wrong == []


@pytest.mark.parametrize(("assumed", "faults"), [("a b c", 0), ("b a c", 2), ("a other c", 1)])
def test_a_wrong_signature_is_noticed(assumed, faults):
    assert len(misplaced(registry.signature(assumed), lambda a, b, c: None)) == faults
