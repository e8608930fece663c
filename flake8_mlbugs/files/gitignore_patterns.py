"""The lines of an ignore file, with git's meaning. Like git, this compares bytes: see `as_git_sees`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from flake8_mlbugs.config.globs import ANY_CHARACTER, STAR, character_class, glob_regex

_Test = Callable[[str], object]
_TOKEN = re.compile(
    r"\[(?:[!^]|(?![!^]))(?:\]|(?!\]))(?:\[:\w+:\]|\\.|(?!\[:\w+:\])[^\]\\])*\]|\\.|.", re.DOTALL
)
_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
# Each pair of characters is a range.
_NAMED_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\n\r\r  ",
    "upper": "AZ",
    "xdigit": "09AFaf",
}


class IgnorePattern(NamedTuple):
    """One line. It speaks of the paths that it names, not of what is inside them."""

    steps: tuple[_Test | None, ...]
    """A test for each name in the path; None stands for any number of folders."""
    anchored: bool
    folders_only: bool
    negated: bool

    def matches(self, names: Sequence[str], *, is_folder: bool) -> bool:
        """Whether it names the path that leads through `names` from the ignore file's folder."""
        if self.folders_only and not is_folder:
            return False
        names = names if self.anchored else names[-1:]
        reached = [0]
        for step in self.steps:
            if step is None:
                reached = list(range(reached[0], len(names) + 1))
            elif not (reached := [at + 1 for at in reached if at < len(names) and step(names[at])]):
                return False
        return reached[-1] == len(names)


def as_git_sees(name: str) -> str:
    """`name` with a character for each of its bytes."""
    return os.fsencode(name).decode("latin-1")


def parse_ignore_file(data: bytes) -> list[IgnorePattern]:
    patterns = []
    for line in data.removeprefix(b"\xef\xbb\xbf").decode("latin-1").split("\n"):
        if not line.startswith("#"):
            with suppress(ValueError):  # git, too, passes over a malformed pattern
                patterns.append(_parse(line.removesuffix("\r")))
    return patterns


def _parse(line: str) -> IgnorePattern:
    negated = line.startswith("!")
    tokens = _TOKEN.findall(line[negated:])
    while tokens[-1:] == [" "]:
        tokens.pop()
    if folders_only := tokens[-1:] == ["/"]:
        tokens.pop()
    if not tokens or "[" in tokens or "\\" in tokens:
        raise ValueError(line)
    anchored = any("/" in token for token in tokens)
    names: list[list[str]] = [[]]
    for token in tokens[tokens[0] == "/" :]:
        if token in ("/", "\\/"):
            names.append([])
        else:
            names[-1].append(token)
    steps = [None if len(name) > 1 and set(name) == {"*"} else _test(name) for name in names]
    if steps[-1] is None:  # `logs/**` is what is in the folder, without the folder
        steps.append(_test(["*"]))
    return IgnorePattern(tuple(steps), anchored, folders_only, negated)


def _test(tokens: Sequence[str]) -> _Test:
    name = "".join(tokens)
    if not any(special in name for special in "*?[\\"):
        return name.__eq__  # most lines, and far cheaper than compiling
    return glob_regex(map(_piece, tokens)).fullmatch


def _piece(token: str) -> str:
    if token[0] != "[":
        return {"*": STAR, "?": ANY_CHARACTER}.get(token) or re.escape(token[-1])
    negated = token[1] in "!^"
    return character_class(_ranges(token[1 + negated : -1]), negated=negated)


def _ranges(members: str) -> Iterator[tuple[str, str]]:
    for name, first, last in _MEMBER.findall(members):
        if not name:
            yield first, max(first, last)  # of a range that runs backwards, the first character is left
        elif name in _NAMED_CLASSES:
            yield from zip(_NAMED_CLASSES[name][::2], _NAMED_CLASSES[name][1::2], strict=True)
        else:
            raise ValueError(name)
