"""Measures the dry run: whether it holds the known bugs, and how large it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from benchmarks.common import print_table
from benchmarks.llm.projects import Bug, Project
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.review.llm.context.listing import read_back, size_of

_SHOWN, _BY_COPY, _MISSING = "shown", "by a copy", "not sent"


def coverage(projects: Iterable[Project]) -> None:
    rows, missing = [], []
    total: Counter[str] = Counter()
    for project in projects:
        held = {bug: _how_held(bug, project) for bug in project.bugs}
        missing += [
            f"{project.name} {bug.path} {bug.line}: {bug.description}"
            for bug in held
            if held[bug] == _MISSING
        ]
        counts = Counter(held.values())
        counts.update(bugs=len(held), requests=len(project.plan.requests), bytes=_sent(project))
        total += counts
        rows.append((project.name, counts))
    columns = "bugs", _SHOWN, _BY_COPY, _MISSING, "requests", "bytes"
    table = [(name, *(f"{counts[each]:,}" for each in columns)) for name, counts in (*rows, ("all", total))]
    print_table(("Project", *columns), table)
    print(f"\nThe requests hold the faulty line of {1 - total[_MISSING] / total['bugs']:.1%} of the bugs.")
    print(*(f"not sent: {each}" for each in missing), sep="\n")


def _how_held(bug: Bug, project: Project) -> str:
    """Read from the requests' text. A line within `40-52 as a.py 10-22` is shown as the other file's."""
    for how, with_copies in ((_SHOWN, False), (_BY_COPY, True)):
        listings = (
            read_back(each.message.content, with_copies=with_copies) for each in project.plan.requests
        )
        if any(bug.line in each.get(bug.path, ()) for each in listings):
            return how
    return _MISSING


def size(projects: Iterable[Project]) -> None:
    rows = []
    total: Counter[str] = Counter()
    for project in projects:
        ml_files = [each.path for each in project.review.inventory.surveys if each.is_ml]
        lines = {
            (label, number): text.strip()
            for request in project.plan.requests
            for label, each in read_back(request.message.content, with_copies=False).items()
            for number, text in each.items()
            if label.endswith((".py", ".ipynb"))
        }
        counts = Counter(
            files=sum(size_of(read_document(each).source) for each in ml_files),
            requests=len(project.plan.requests),
            sent=_sent(project),
            bare=sum(
                size_of(text) + 1 for text in lines.values() if not text.startswith(("#", '"""', "'''"))
            ),
        )
        total += counts
        rows.append((project.name, counts))
    print_table(
        ("Project", "ML files, bytes", "Requests", "Dry run, bytes", "Share", "Its bare code"),
        (
            (
                name,
                f"{n['files']:,}",
                n["requests"],
                f"{n['sent']:,}",
                *(f"{n[k] / n['files']:.0%}" for k in ("sent", "bare")),
            )
            for name, n in (*rows, ("all", total))
        ),
    )
    print("\nBare code: each line once, with no number, indentation, comment, config, note or instruction.")


def _sent(project: Project) -> int:
    return sum(each.message.size for each in project.plan.requests)
