"""Pairs each file with its settings and its part of the baseline."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.lint.baseline import Baselines
from flake8_mlbugs.lint.job import Job


def plan_jobs(files: Iterable[str], configs: ConfigFinder, baselines: Baselines | None = None) -> list[Job]:
    """A job for each absolute path. Raises UsageError for bad settings or a bad baseline."""
    baselines = baselines or Baselines()
    jobs = []
    for path in files:
        config = configs.for_file(path)
        known = baselines.load(config.baseline).accepted_in(path) if config.baseline else ()
        jobs.append(Job(path, config, known))
    return jobs
