"""The benchmark's projects, their known bugs, and the requests that a review makes of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import read_rows
from benchmarks.sources import Source, Store
from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.review.audit.auditor import Review, audit
from flake8_mlbugs.review.audit.second_tier import Scope, plan_review
from flake8_mlbugs.review.llm.context.plans import Plan
from flake8_mlbugs.review.llm.limits import Limits

HERE = Path(__file__).resolve().parent


class Bug(NamedTuple):
    """A row of reviewed.tsv. `name` is "#" and its line there, and `line` is as a request numbers it."""

    name: str
    path: str
    line: str
    description: str


class Project(NamedTuple):
    """`name` is owner+name."""

    name: str
    folder: Path
    review: Review
    plan: Plan
    bugs: list[Bug]


def reviewed_sources() -> list[Source]:
    rows = read_rows(HERE / "reviewed.tsv")
    return list(dict.fromkeys(Source(row["repo"], row["commit"], "reviewed") for row in rows))


def projects(
    sources: Sequence[Source], store: Store, limits: Limits, only: Sequence[str] = ()
) -> Iterator[Project]:
    """The sources, reviewed one by one."""
    rows = list(enumerate(read_rows(HERE / "reviewed.tsv"), 2))
    for source in sources:
        name = source.name.replace("/", "+")
        if only and name not in only:
            continue
        folder = store.folder(source)
        configs = ConfigFinder(Overrides(isolated=True))
        review = audit(str(folder), configs, None, lambda results, _: results)
        plan = plan_review(Scope(review.inventory, review.findings, review.judged_in_part, configs), limits)
        bugs = [
            Bug(
                f"#{number}",
                row["path"],
                f"{row['cell']}:{row['line']}".removeprefix("-:"),
                row["description"],
            )
            for number, row in rows
            if (row["repo"], row["commit"]) == (source.name, source.revision)
        ]
        yield Project(name, folder, review, plan, bugs)
