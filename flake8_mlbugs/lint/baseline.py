"""The baseline file: the findings that a team has accepted for now."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.config.selection import NOT_ANALYSED
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_bytes
from flake8_mlbugs.lint.marks import Mark

if TYPE_CHECKING:
    from flake8_mlbugs.lint.renames import Renames

VERSION = 1
_FIELDS = ("path", *Mark._fields)


class Baseline:
    """What a baseline in the folder `root` holds, by the real path of each file."""

    def __init__(self, root: str, marks: dict[str, list[Mark]], sketches: dict[str, str]) -> None:
        self.root = root
        self.marks = marks
        self.sketches = sketches
        """They tell a renamed file. Older baselines have none."""

    def accepted_in(self, path: str) -> list[Mark]:
        return acceptable(self.marks_in(os.path.realpath(path)))

    def marks_in(self, file: str) -> list[Mark]:
        """Its own, or those that it had under an earlier name."""
        if file not in self.marks and self._renames and self._renames.may_be_renamed(file):
            file = self.earlier_names.get(file, file)
        return self.marks.get(file, [])

    @cached_property
    def gone(self) -> list[str]:
        return [file for file in self.marks if not os.path.exists(file)]

    @cached_property
    def earlier_names(self) -> dict[str, str]:
        return self._renames.earlier_names(self.root, self.marks) if self._renames else {}

    @cached_property
    def _renames(self) -> Renames | None:
        if not self.gone:
            return None
        from flake8_mlbugs.lint.renames import Renames

        return Renames({file: self.marks[file] for file in self.gone}, self.sketches)


class Baselines:
    """Reads each baseline file once, so make one for each run."""

    def __init__(self) -> None:
        self._loaded: dict[str, Baseline] = {}

    def load(self, baseline: str) -> Baseline:
        if baseline not in self._loaded:
            self._loaded[baseline] = read_baseline(baseline)
        return self._loaded[baseline]


def acceptable(marks: Iterable[Mark]) -> list[Mark]:
    """All but those that say code was not analysed. To accept one is to accept any bug in that code."""
    return [mark for mark in marks if mark.code not in NOT_ANALYSED]


def read_baseline(path: str) -> Baseline:
    """Raises UsageError if the file is missing or is not a baseline that this version understands."""
    try:
        content = json.loads(read_bytes(path))
    except UnreadableError as error:
        hint = "" if os.path.exists(path) else "; make it with `mlbugs check --write-baseline`"
        raise UsageError(f"{path}: the baseline cannot be read: {error}{hint}") from None
    except UnicodeError:
        raise UsageError(f"{path}: the baseline is not valid UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: the baseline is not valid JSON: {error}") from None
    if not isinstance(content, dict) or type(content.get("version")) is not int:
        raise UsageError(f"{path}: not a baseline: there is no integer 'version'")
    if content["version"] != VERSION:
        raise UsageError(
            f"{path}: the baseline has version {content['version']}, and this release reads {VERSION};"
            " upgrade flake8-mlbugs"
        )
    if not isinstance(content.get("findings"), list):
        raise UsageError(f"{path}: not a baseline: there is no list of 'findings'")
    root = _root(path)

    def absolute(name: str) -> str:
        return os.path.normpath(os.path.join(root, name.replace("\\", "/")))

    marks = defaultdict(list)
    for number, entry in enumerate(content["findings"], 1):
        for field in _FIELDS:
            if not isinstance(entry, dict) or not isinstance(entry.get(field), str):
                raise UsageError(f"{path}: finding {number} of the baseline has no text under {field!r}")
        marks[absolute(entry["path"])].append(Mark(entry["code"], entry["scope"], entry["line"]))
    sketches = content.get("sketches", {})
    if not isinstance(sketches, dict) or not all(isinstance(each, str) for each in sketches.values()):
        raise UsageError(f"{path}: the 'sketches' of the baseline are not texts by path")
    return Baseline(root, dict(marks), {absolute(name): sketch for name, sketch in sketches.items()})


def render_baseline(path: str, marks: Mapping[str, Sequence[Mark]], sketches: Mapping[str, str]) -> bytes:
    """A baseline to store at `path`. One entry a line keeps diffs and merges small."""
    root = _root(path)
    rows = sorted((relative(file, root), *mark) for file, its_marks in marks.items() for mark in its_marks)
    entries = ",\n".join("    " + json.dumps(dict(zip(_FIELDS, row, strict=True))) for row in rows)
    members = [f'"version": {VERSION}', f'"findings": [\n{entries}\n  ]' if rows else '"findings": []']
    if by_name := {relative(file, root): sketch for file, sketch in sketches.items() if sketch}:
        members.append('"sketches": ' + json.dumps(by_name, indent=2, sort_keys=True).replace("\n", "\n  "))
    return ("{\n  " + ",\n  ".join(members) + "\n}\n").encode()


def _root(path: str) -> str:
    return os.path.realpath(os.path.dirname(os.path.abspath(path)))
