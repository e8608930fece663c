"""A run, with no syntax or value in it, so that a worker process can hand it back."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from pathlib import PurePosixPath
from typing import Literal, NamedTuple, get_args

Kind = Literal["training", "evaluation", "inference", "data preparation", "script", "ML code"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""Those that matter most come first. A "script" does none of the others. "ML code" is a file taken whole."""


class Part(Enum):
    """The structure of a run, in the order in which it is read."""

    LOOP = "loop"
    DATA = "data"
    MODEL = "model"
    EVALUATION = "evaluation"


class Piece(NamedTuple):
    """A statement at the top of a module or a class. In a notebook, rows count through its code."""

    path: str
    first: int
    last: int
    name: str = ""
    """Of a function or a class."""
    owner: Piece | None = None
    """For a member, the `class` line."""
    is_import: bool = False

    @property
    def rows(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def title(self) -> str:
        return f"{self.owner.name}.{self.name}" if self.owner else self.name


class Fact(NamedTuple):
    """What is known of one line. A lower `rank` is more worth telling."""

    path: str
    row: int
    text: str
    rank: int = 0
    ends_with: tuple[str, int] | None = None
    """The path and row of a place that completes the text."""


class Deed(Enum):
    """What a reader may think is missing from a run."""

    CLEARING = "gradients are cleared"
    BACKWARD = "backward runs"
    STEP = "the optimizer steps"
    SCHEDULING = "the scheduler steps"
    EVAL_MODE = "the network is in eval mode"
    NO_GRADIENTS = "gradients are off"


class Proof(NamedTuple):
    """Whether a deed was seen on every path through some rows. `holds` is false if that is not known."""

    deed: Deed
    path: str
    rows: range
    holds: bool


class Run(NamedTuple):
    path: str
    kind: Kind
    pieces: Mapping[Piece, Part]
    roots: tuple[Piece, ...] = ()
    """The functions that it starts from, whose caller is out of sight. Empty for a script."""
    key_pieces: tuple[Piece, ...] = ()
    """Where batches, the network, the loss and the update meet."""
    mentions: Mapping[Piece, frozenset[str]] = {}
    unreached: tuple[Piece, ...] = ()
    """The other functions and classes of its files."""
    file_names: frozenset[str] = frozenset()
    """Its texts that look like the path of a file."""
    configs: tuple[str, ...] = ()
    """The config files that the analysis read for it, those of the default config first."""
    default_config: frozenset[str] = frozenset()
    facts: tuple[Fact, ...] = ()
    gaps: tuple[Fact, ...] = ()
    proofs: tuple[Proof, ...] = ()
    saved_formats: frozenset[str] = frozenset()
    """The suffixes of the kinds of data file that it writes."""

    def shares_a_file_with(self, other: Run) -> bool:
        """Whether one may write what the other reads."""
        these, those = ({PurePosixPath(each).name for each in run.file_names} for run in (self, other))
        return not these.isdisjoint(those)

    def may_feed(self, other: Run) -> bool:
        """By format alone, since a data file is often renamed on its way to the training."""
        formats = (PurePosixPath(each).suffix.lower() for each in other.file_names)
        return other.kind == "training" and not self.saved_formats.isdisjoint(formats)
