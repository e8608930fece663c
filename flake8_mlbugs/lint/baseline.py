"""The baseline file: the findings that a team has accepted for now."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.config.selection import NOT_ANALYSED
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_bytes
from flake8_mlbugs.lint.marks import Mark

VERSION = 1
_FIELDS = ("path", *Mark._fields)

Baseline = dict[str, list[Mark]]
"""Marks by the real path of their file."""


class Baselines:
    """Reads each baseline file once, so make one for each run."""

    def __init__(self) -> None:
        self._loaded: dict[str, Baseline] = {}

    def load(self, baseline: str) -> Baseline:
        if baseline not in self._loaded:
            self._loaded[baseline] = read_baseline(baseline)
        return self._loaded[baseline]

    def known(self, baseline: str, path: str) -> list[Mark]:
        """The marks that the file `baseline` accepts in the file `path`."""
        return acceptable(self.load(baseline).get(os.path.realpath(path), []))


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
    marks = defaultdict(list)
    for number, entry in enumerate(content["findings"], 1):
        for field in _FIELDS:
            if not isinstance(entry, dict) or not isinstance(entry.get(field), str):
                raise UsageError(f"{path}: finding {number} of the baseline has no text under {field!r}")
        file = os.path.normpath(os.path.join(root, entry["path"].replace("\\", "/")))
        marks[file].append(Mark(entry["code"], entry["scope"], entry["line"]))
    return dict(marks)


def render_baseline(path: str, previous: Baseline, checked: Mapping[str, Sequence[Mark]]) -> bytes:
    """A baseline to store at `path`. Files that exist but were not `checked` keep their `previous` marks."""
    marks: dict[str, Sequence[Mark]] = {file: old for file, old in previous.items() if os.path.exists(file)}
    marks.update((os.path.realpath(file), new) for file, new in checked.items())
    root = _root(path)
    rows = sorted((relative(file, root), *mark) for file, its_marks in marks.items() for mark in its_marks)
    # One finding a line keeps diffs and merges small.
    entries = ",\n".join("    " + json.dumps(dict(zip(_FIELDS, row, strict=True))) for row in rows)
    findings = f"[\n{entries}\n  ]" if rows else "[]"
    return f'{{\n  "version": {VERSION},\n  "findings": {findings}\n}}\n'.encode()


def _root(path: str) -> str:
    return os.path.realpath(os.path.dirname(os.path.abspath(path)))
