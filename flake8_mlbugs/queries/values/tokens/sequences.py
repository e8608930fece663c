"""A sequence of token ids, and what joining, cutting, padding and masking do to one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Data,
    Value,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.identities import identity
from flake8_mlbugs.queries.values.tokens.counts import Count, exactly, some
from flake8_mlbugs.queries.values.tokens.tokenizers import is_ignored_label, is_pad, is_real_id


class Padding(NamedTuple):
    at: Call
    side: str | None
    tokenizer: Value | None = None
    filler: Value | None = None
    """The id that it was filled with, where no tokenizer did that."""
    axis: int | None = 1
    """Which axis of a batch has the tokens."""
    to_longest: bool = True
    is_ignored: bool = False
    """Whether the places may since have been marked to be left out of the loss."""
    side_chosen: Site | None = None


class Ignored(NamedTuple):
    """Some labels were set to -100."""

    at: Call
    is_prompt: bool = False
    """Whether they include the first ones, up to some place."""
    is_only_prompt: bool = False
    token: Value | None = None
    """The id that was looked for, if the places were found in that way."""
    tokenizer: Value | None = None
    """The one whose pad id a collator looked for."""


class Tokens(NamedTuple):
    """One sequence, or each of a batch. Anything unknown is a sequence of its own."""

    starts: Mapping[Hashable, Count]
    """For each sequence that it was made from, the place in this one of that one's first token."""
    length: Count
    pieces: tuple[Value, ...] = ()
    """What it holds, from left to right: what tokenizers gave, single tokens and unknowns."""
    filler: Value | None = None
    """If it is a run of one id: that id."""
    padding: Padding | None = None
    ignored: tuple[Ignored, ...] = ()
    shifts: tuple[Call, ...] = ()
    """The slices and rolls that moved it by one."""
    is_altered: bool = False
    """Some of its ids may have been replaced by others."""
    guards: tuple[Guard, ...] = ()

    def moved(self, by: Count, at: Call, *, is_shift: bool = False) -> Tokens:
        starts = {source: start + by for source, start in self.starts.items()}
        return self._replace(starts=starts, shifts=(*self.shifts, at) if is_shift else self.shifts)

    def cut(self, start: Count, stop: Count | None, at: Call) -> Tokens:
        is_shift = start.terms.get(None) == 1
        start = start + self.length if start.is_negative else start
        if stop is None or stop.is_negative:
            length = self.length + (stop or exactly(0)) - start
        else:
            length = some(("at most", (stop - start).key, self.length.key))
        return self.moved(-start, at, is_shift=is_shift)._replace(length=length)

    def picked(self, index: Count, at: Call) -> Tokens:
        """One row or one token. Two picks are in step only if their indices are the same."""
        return self if index.number == 0 else self.moved(some(("picked", index.key)), at)

    def ignoring(self, how: Ignored) -> Tokens:
        padding = self.padding
        if padding and (not how.is_only_prompt or padding.side == "left"):
            padding = padding._replace(is_ignored=True)
        return self._replace(padding=padding, ignored=(*self.ignored, how))

    def altered(self) -> Tokens:
        """Nothing is known any more of its padding or of what is ignored."""
        return self._replace(padding=None, ignored=(), is_altered=True, pieces=(Data(),))

    def padded(self, padding: Padding) -> Tokens:
        if padding.filler and not is_real_id(padding.filler):
            padding = padding._replace(is_ignored=True)
        older = self.padding
        return self._replace(padding=older if older and not older.is_ignored else padding)


def unknown(value: Value, source: Hashable = None) -> Tokens:
    source = identity(value) if source is None else source
    return Tokens({source: exactly(0)}, some(("length", source)), (value,))


def run_of(filler: Value, length: Count) -> Tokens:
    return Tokens({}, length, filler=filler)


def joined(parts: Sequence[Tokens], at: Call | None) -> Tokens:
    """One after another. A run at either end that fills up to some length is padding."""
    if len(parts) == 1:
        return parts[0]
    real = [place for place, each in enumerate(parts) if each.filler is None]
    # Where the text too looks like a run of one id, it is the part that does not fill up.
    real = real or [place for place, each in enumerate(parts) if not each.length.is_remainder][:1] or [0]
    starts: dict[Hashable, Count] = {}
    pieces: list[Value] = []
    ignored: list[Ignored] = []
    length, padding = exactly(0), None
    for place, part in enumerate(parts):
        for source, start in part.starts.items():
            is_repeated = source in starts and (starts[source] - start - length).number != 0
            starts[source] = some() if is_repeated else start + length
        length += part.length
        pieces += part.pieces
        ignored += part.ignored
        padding = padding or part.padding
        if part.filler is None or at is None:
            continue
        fills = part.length.is_remainder and not real[0] < place < real[-1]
        if fills or (place > real[-1] and is_pad(part.filler) and part.length.number is None):
            side = "right" if place > real[-1] else "left"
            is_ignored = not is_real_id(part.filler)
            padding = Padding(at, side, None, part.filler, to_longest=False, is_ignored=is_ignored)
        elif is_ignored_label(part.filler):
            ignored += [Ignored(at, True, True)] if place < real[-1] else []
        else:
            pieces.append(part.filler)
    return Tokens(
        starts,
        length,
        tuple(pieces),
        None,
        padding,
        tuple(ignored),
        tuple(dict.fromkeys(shift for each in parts for shift in each.shifts)),
        any(each.is_altered for each in parts),
        tuple(guard for each in parts for guard in each.guards),
    )


def lead(labels: Tokens, inputs: Tokens) -> int | None:
    """How many places the label at some position is ahead of the input at that position."""
    leads = {
        (start - labels.starts[source]).number
        for source, start in inputs.starts.items()
        if source in labels.starts
    }
    return leads.pop() if len(leads) == 1 else None
