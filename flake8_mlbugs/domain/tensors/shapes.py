"""What is known of a tensor's axes."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Iterable, Sequence

from flake8_mlbugs.core.values.kinds import Argument, Attribute, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.hints import reads_as
from flake8_mlbugs.domain.tensors.sizes import (
    Size,
    differ,
    divided,
    size_text,
    sole_unknown,
    symbol,
    unknowns_in,
)

_BATCH_NAMES = frozenset({"bs", "bsz", "batch", "batchsize", "nbatch", "minibatch"})
ATTENTION_RANK = 4
"""Batch, heads, steps and width. Masks, rotations and caches do not add to that many axes."""


class Role(enum.Enum):
    """What an axis stands for."""

    BATCH = "batch"
    """Examples, a few at a time."""
    ROWS = "rows"
    """Examples: all of a data set, or those that a model scored."""
    TIME = "time"
    FEATURE = "feature"
    """The outputs of a layer or model: channels, hidden units, class scores."""
    ADDED = "added"
    """A 1 that `unsqueeze` or `None` put there."""
    KEPT = "kept"
    """A 1 that a reduction left."""


class Axis:
    """Operations pass on the axes that they leave alone, so an axis has an identity as well as a size."""

    __slots__ = ("at", "extent", "role", "size", "source")

    def __init__(self, size: Size | None = None, role: Role | None = None, at: Site | None = None) -> None:
        self.size: Size = symbol(self) if size is None else size
        self.role = role
        self.at = at
        """The operation that gave it its size."""
        self.extent: Value | None = None
        """What reading its size gives."""
        self.source: object = self
        """Shared by axes that are known to be the same one, or were sized by the same constant."""

    def as_role(self, role: Role | None) -> Axis:
        twin = Axis(self.size, role, self.at)
        twin.extent, twin.source = self.extent, self.source
        return twin

    @property
    def is_batch(self) -> bool:
        """By where it came from; failing that, by what its size is called."""
        if self.role:
            return self.role is Role.BATCH
        unknown = sole_unknown(self.size)
        return any(map(names_a_batch, (*_names(self), *_names(unknown))))

    @property
    def holds_batch(self) -> bool:
        """Whether it is the batch, or the batch with other axes folded into it."""
        if self.role or isinstance(self.size, int):
            return self.is_batch
        factors = (each for each in unknowns_in(self.size) if divided(self.size, symbol(each)))
        return self.is_batch or any(
            each.is_batch if isinstance(each, Axis) else any(map(names_a_batch, _names(each)))
            for each in factors
        )

    @property
    def counts_examples(self) -> bool:
        return self.role is Role.ROWS or self.is_batch

    def __str__(self) -> str:
        return text_of(self.size)


class _VaryingAxis(Axis):
    """Stands for axes of different sizes, such as those of a list's items: two uses may be two sizes."""

    __slots__ = ()


def names_a_batch(name: str) -> bool:
    """`B`, `bsz`, `train_batch_size`; not `n_batches`."""

    def say_batch(parts: tuple[str, ...]) -> bool:
        if parts[-1:] == ("size",):
            return len(parts) > 1 and parts[-2] in _BATCH_NAMES
        return (len(name) == 1 and parts == ("b",)) or "".join(parts) in _BATCH_NAMES

    return reads_as(name, say_batch)


def _names(unknown: Hashable) -> Sequence[str]:
    named = unknown.extent if isinstance(unknown, Axis) else unknown
    return (
        [each for each in named.names if each.isidentifier() and each != "_"]
        if isinstance(named, Value)
        else ()
    )


def _name(unknown: Hashable) -> str | None:
    if names := _names(unknown):
        return names[0]
    role = unknown.role if isinstance(unknown, Axis) else None
    return "B" if role is Role.BATCH else "N" if role is Role.ROWS else None


def text_of(size: Size) -> str:
    """A size in the user's own names."""
    return size_text(size, _name)


def cannot_match(one: Size, other: Size) -> bool:
    """Whether two sizes surely differ. An unknown that a loop changes may stand for several numbers."""
    if one == other or not differ(one, other):
        return False
    return all(isinstance(each, (Argument, Attribute)) or type(each) is Axis for each in unknowns_in(one))


class Shape:
    """Axes, given as such or as sizes (None if unknown). With `open` set, any number come before them."""

    __slots__ = ("at", "axes", "guessed", "open")

    def __init__(
        self, axes: Iterable[Axis | Size | None], open: bool, at: Site, guessed: bool = False
    ) -> None:
        self.axes = tuple([each if isinstance(each, Axis) else Axis(each, None, at) for each in axes])
        self.open = open
        self.at = at
        self.guessed = guessed
        """It holds only if unknowns are what they mostly are, as a factor that is a number. Never shown."""

    def dispose(self) -> None:
        """Once the run is over. An axis is its own source and the unknown in its own size: two cycles."""
        for axis in self.axes:
            axis.size, axis.source, axis.extent = 0, None, None

    @property
    def sizes(self) -> tuple[int | None, ...]:
        """The sizes that are surely known numbers."""
        return tuple(
            each.size if isinstance(each.size, int) and not self.guessed else None for each in self.axes
        )

    @property
    def rank(self) -> int | None:
        return None if self.open else len(self.axes)

    def having(self, axes: Iterable[Axis | Size | None], at: Site) -> Shape:
        """Other axes, known as surely as these."""
        return Shape(axes, self.open, at, self.guessed)

    def spliced(self, place: int, axes: Iterable[Axis | Size | None], at: Site, count: int = 1) -> Shape:
        """With `axes` in the stead of `count` axes from `place` on."""
        return self.having([*self.axes[:place], *axes, *self.axes[place + count :]], at)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Shape)
            and (self.open, self.guessed) == (other.open, other.guessed)
            and [each.size for each in self.axes] == [each.size for each in other.axes]
        )

    def __hash__(self) -> int:
        return len(self.axes)

    def __str__(self) -> str:
        return f"[{', '.join(['...'] * self.open + [str(each) for each in self.axes])}]"

    @staticmethod
    def join(shapes: Sequence[Shape | None]) -> Shape | None:
        """What all of the shapes have in common. A branch out of sight is guessed to keep four axes."""
        known = [each for each in shapes if each]
        is_partial = len(known) < len(shapes)
        if is_partial and {each.rank for each in known} != {ATTENTION_RANK}:
            return None
        first = known[0]
        if not is_partial and all(each is first for each in known):
            return first
        count = min(len(each.axes) for each in known)
        is_open = any(each.open or len(each.axes) > count for each in known)
        if is_open and not count:
            return None
        axes = [_join_axes([each.axes[place] for each in known]) for place in range(-count, 0)]
        return Shape(axes, is_open, first.at, is_partial or any(each.guessed for each in known))


def _join_axes(axes: Sequence[Axis]) -> Axis:
    first = axes[0]
    role = first.role if all(each.role is first.role for each in axes) else None
    if any(each.size != first.size for each in axes):
        return _VaryingAxis(None, role, first.at)
    return first if role is first.role else first.as_role(role)
