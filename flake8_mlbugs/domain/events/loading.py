"""Roles and notes about data sets, loaders, augmentation and seeds."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op

STREAM = "<stream>"
"""The role of a data set that is iterated, and cannot be shuffled by its loader."""
SAMPLE_TRANSFORM = "<sample-transform>"
"""The role of a library's image transform, or of a pipeline of them."""
EPOCH_SEEDED = "<epoch-seeded-sampler>"
"""The role of a sampler whose order depends only on its seed and on what `set_epoch` was told."""
_NUMPY = "rand randn randint random random_sample normal uniform choice permutation shuffle beta binomial"
_PYTHON = "random uniform randint randrange choice choices sample shuffle gauss getrandbits"
HOST_DRAWS = (
    *(Op(f"numpy.random.{name}") for name in _NUMPY.split()),
    *(Op(f"random.{name}") for name in _PYTHON.split()),
)
"""The `op`s that draw from NumPy's or Python's global generator."""
DRAWS = (ops.RANDOM, ops.RANDOM_LIKE, *HOST_DRAWS)


@dataclass(eq=False, repr=False)
class LoaderBuilt(Note):
    """`at` binds "dataset", "batch_size", "shuffle", "sampler", "batch_sampler" and "drop_last"."""

    at: Call
    loader: Object
    sample: Value | None
    """One item of a data set that holds library transforms."""


@dataclass(eq=False, repr=False)
class LoaderGiven(Note):
    """A framework got a loader to train on, or else as its "validation" or "test" data."""

    loader: Value
    held_out_as: str | None


@dataclass(eq=False, repr=False)
class BatchDrawn(Note):
    loader: Value


@dataclass(eq=False, repr=False)
class SeedSet(Note):
    """A global random generator was seeded. The names of its draws start with `drawn_by`."""

    at: Call
    seed: Value
    drawn_by: str
