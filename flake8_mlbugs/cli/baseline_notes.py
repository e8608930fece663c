"""Tells the user when a baseline has fallen behind the code."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from flake8_mlbugs.cli.formats.outcome import counted, shown_path
from flake8_mlbugs.lint.baseline import Baselines
from flake8_mlbugs.lint.job import Job, Result

MAX_NAMED_FILES = 3


def baseline_notes(
    jobs: Sequence[Job], results: Sequence[Result], folders: Sequence[str], baselines: Baselines
) -> Iterator[str]:
    """Entries of a deleted file count only if it lay in one of the `folders` that were searched."""
    searched = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
    for path in dict.fromkeys(job.config.baseline for job in jobs if job.config.baseline):
        baseline = baselines.load(path)
        own = [result for job, result in zip(jobs, results, strict=True) if job.config.baseline == path]
        stale = Counter({result.path: result.stale for result in own if result.stale})
        renamed = []
        if gone := [file for file in baseline.gone if file.startswith(searched)]:
            heirs = {old: new for new, old in baseline.earlier_names.items()}
            stale.update({file: len(baseline.marks[file]) for file in gone if file not in heirs})
            renamed = [f"{shown_path(old)} is now {shown_path(heirs[old])}" for old in gone if old in heirs]
        name = shown_path(path)
        command = f"`mlbugs check --write-baseline {shlex.quote(name)}`"
        if stale:
            entries = counted(stale.total(), "stale entry", "stale entries")
            files = _listed(sorted(map(shown_path, stale)))
            yield f"{name} has {entries}, for findings that are gone ({files}); update it with {command}"
        if renamed:
            files = counted(len(renamed), "renamed file")
            yield f"{name} names {files} ({_listed(renamed)}); update it with {command}"


def _listed(items: Sequence[str]) -> str:
    more = len(items) - MAX_NAMED_FILES
    return ", ".join(items[:MAX_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")
