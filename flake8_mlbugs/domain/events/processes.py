"""Notes about training on several processes, and about the workers of a loader."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Entry

DDP = Op("torch.nn.parallel.DistributedDataParallel")
FSDP = Op("torch.distributed.fsdp.FullyShardedDataParallel")
"""Each is the type of the wrapper, and the `op` of its constructor."""
GENERATORS = (
    *(Op(f"numpy.random.{name}") for name in ("default_rng", "Generator", "RandomState")),
    *(Op("random.Random"), Op("torch.Generator")),
)
"""The `op`s that make a random generator with a state of its own."""


@dataclass(eq=False, repr=False)
class Prepared(Note):
    """A framework was given a model, optimizer, loader or scheduler to run on several processes.

    What comes back is the same value to the analysis, so this note is all that tells before from after.
    """

    at: Call
    value: Value
    by_accelerate: bool
    """Otherwise by Fabric, which keeps a loader's own sharding and steps a scheduler only when told."""

    @property
    def settings(self) -> Call | None:
        """What the framework was built with, if that is in sight."""
        return self.at.first.arguments


@dataclass(eq=False, repr=False)
class Unwrapped(Note):
    """`at` gives the module that is inside a framework's wrappers."""

    at: Call
    module: Value


@dataclass(eq=False, repr=False)
class Relayed(Note):
    """A wrapper was called, and passed the call on to its module."""

    at: Call
    wrapper: Value


@dataclass(eq=False, repr=False)
class ReadByWorkers(Note):
    """Several processes each read a copy of a data set. `run` is what one of them does to get `item`."""

    at: Call
    dataset: Object
    workers: Value
    run: Entry
    item: Value
