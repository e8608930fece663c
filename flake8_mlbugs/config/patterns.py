"""File patterns with Ruff's meaning: a glob that matches the file's name, or its path from a root."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.config.globs import ANY_CHARACTER, STAR, character_class, glob_regex
from flake8_mlbugs.errors import UsageError

MAX_ALTERNATIVES = 1000
_TOKEN = re.compile(r"\[(?:[!^].|[^!^])[^\]]*\]|\\.|(?<![^/{,])\*\*/|.", re.DOTALL)
_Glob = tuple[str, ...]


class Pattern(NamedTuple):
    """One of the user's patterns, with an expression for each of its alternatives."""

    names: tuple[re.Pattern[str], ...]
    paths: tuple[re.Pattern[str], ...]

    def matches(self, path: str) -> bool:
        """Whether the pattern names the absolute `path` itself."""
        path = posix(path)
        name = path.rpartition("/")[2]
        return any(one.fullmatch(name) for one in self.names) or any(
            one.fullmatch(path) for one in self.paths
        )

    def covers(self, path: str, root: str) -> bool:
        """Whether the pattern names `path`, or a folder between it and `root`."""
        return any(self.matches(step) for step in steps_up(path, root))


def compile_pattern(text: str, root: str) -> Pattern:
    """`text` as a pattern anchored at the absolute folder `root`. Raises UsageError if it is malformed."""
    glob = posix(text)
    literal_root = re.sub(r"[*?\[\]{}\\]", r"[\g<0>]", posix(root))
    try:
        names = _alternatives(glob) if "/" not in glob else []
        paths = _alternatives(posix(os.path.normpath(os.path.join(literal_root, glob))))
    except ValueError as error:
        raise UsageError(f"{root}: pattern {text!r} has {error}") from None
    return Pattern(tuple(map(glob_regex, names)), tuple(map(glob_regex, paths)))


def compile_patterns(texts: Iterable[str], root: str) -> tuple[Pattern, ...]:
    return tuple(compile_pattern(text, root) for text in texts)


def split_patterns(text: str) -> list[str]:
    """The patterns of a comma-separated list. A comma between braces belongs to its pattern."""
    return [part.strip() for part in re.split(r",(?![^{}]*\})", text) if part.strip()]


def steps_up(path: str, root: str = "") -> Iterator[str]:
    """`path`, then each folder above it, stopping short of `root`."""
    while path != root:
        yield path
        if (parent := os.path.dirname(path)) == path:
            return
        path = parent


def repository_root(folder: str) -> str | None:
    """The top of the git checkout that the absolute `folder` lies in."""
    return next((step for step in steps_up(folder) if os.path.exists(os.path.join(step, ".git"))), None)


def posix(path: str) -> str:
    return path.replace(os.sep, "/")


def relative(path: str, root: str) -> str:
    """`path` as seen from `root`, with forward slashes."""
    try:
        return posix(os.path.relpath(path, root))
    except ValueError:  # another drive
        return posix(path)


def _alternatives(text: str) -> list[_Glob]:
    """`text` with each `{a,b}` and `**/` spelled out. Raises ValueError with what is wrong."""
    globs: list[_Glob] = [()]
    # For each open brace: what comes before it, and the choices so far.
    braces: list[tuple[list[_Glob], list[_Glob]]] = []
    for token in _TOKEN.findall(text):
        if token == "{":
            braces.append((globs, []))
            globs = [()]
        elif token == "," and braces:
            braces[-1][1].extend(globs)
            globs = [()]
        elif token == "}":
            if not braces:
                raise ValueError("a '}' with no '{'; write [}] for the character")
            before, choices = braces.pop()
            # Ruff passes over an empty choice.
            globs = _followed_by(before, [one for one in choices + globs if one] or [()])
        else:
            globs = _followed_by(globs, [(), (STAR, "/")] if token == "**/" else [(_piece(token),)])
    if braces:
        raise ValueError("a '{' with no '}'; write [{] for the character")
    return globs


def _followed_by(heads: list[_Glob], tails: list[_Glob]) -> list[_Glob]:
    if len(heads) * len(tails) > MAX_ALTERNATIVES:
        raise ValueError(f"more than {MAX_ALTERNATIVES} alternatives")
    return [head + tail for head in heads for tail in tails]


def _piece(token: str) -> str:
    if token == "[":
        raise ValueError("a '[' with no ']'; write [[] for the character")
    if token == "\\":
        raise ValueError("a backslash at its end")
    if token[0] != "[":
        return {"*": STAR, "?": ANY_CHARACTER}.get(token) or re.escape(token[-1])
    negated = token[1] in "!^"
    members = re.findall(r"(.)(?:-(.))*", token[1 + negated : -1], re.DOTALL)
    ranges = [(first, last or first) for first, last in members]
    if any(first > last for first, last in ranges):
        raise ValueError("a range that runs backwards")
    return character_class(ranges, negated=negated)
