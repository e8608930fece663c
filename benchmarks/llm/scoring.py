"""Scores remarks and findings against reviewed.tsv, by their place and by a reader's labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from benchmarks.common import fail, print_table, read_rows
from benchmarks.llm.answers import FILES, RUNS, STANDS, TIER_1, Said
from benchmarks.llm.projects import Bug

NEAR = 3
"""How many lines from a known bug a remark may be, to count by its place."""
UNLABELLED, OTHER_BUG, MINOR, WRONG = "?", "other", "minor", "wrong"
_COLUMNS = ("project", "source", "path", "line", "fate", "near", "label", "message")
Bugs = Mapping[str, Sequence[Bug]]


def labelled(said: Sequence[Said], bugs: Bugs, table: Path) -> dict[Said, list[str]]:
    """The labels of `table`, which gets a row with "?" for whatever is new."""
    rows = read_rows(table) if table.exists() else []
    given = {
        tuple(row[each] for each in ("project", "source", "path", "line", "message")): row for row in rows
    }
    labels = {}
    for each in said:
        row = given.pop(each[:5], {})
        labels[each] = (row.get("label") or UNLABELLED).split()
        allowed = {UNLABELLED, OTHER_BUG, MINOR, WRONG, *(bug.name for bug in bugs[each.project])}
        if not allowed.issuperset(labels[each]):
            fail(f"{table}: {row['label']!r} is no label for a remark on {each.project}")
    lines: list[tuple[str, ...]] = [
        (*each[:4], each.fate, " ".join(_near(each, bugs)), " ".join(label), each.message)
        for each, label in labels.items()
    ]
    # Labels take work, so those of remarks that are gone are kept.
    lines += [tuple(row[each] for each in _COLUMNS) for row in given.values() if row["label"] != UNLABELLED]
    table.write_text("".join("\t".join(each) + "\n" for each in (_COLUMNS, *lines)), encoding="utf-8")
    return labels


def report(labels: Mapping[Said, list[str]], bugs: Bugs) -> None:
    def row(name: str, said: Iterable[Said]) -> tuple[object, ...]:
        said = list(said)
        by_place = {bug for each in said for bug in _near(each, bugs)}
        counts = [
            sum(label in labels[each] for each in said) for label in (OTHER_BUG, MINOR, WRONG, UNLABELLED)
        ]
        return name, len(said), len(by_place), len(_found(said, labels)), *counts

    def standing(*sources: str) -> list[Said]:
        return [each for each in labels if each.source in sources and each.fate == STANDS]

    fates = sorted({each.fate for each in labels if each.source == RUNS} - {STANDS})
    total = sum(map(len, bugs.values()))
    print_table(
        (
            "",
            "Remarks",
            f"Of {total} bugs: by place",
            "by label",
            "Other bugs",
            "Minor",
            "Wrong",
            "Unlabelled",
        ),
        [
            row("tier 1", standing(TIER_1)),
            row("one file a request", standing(FILES)),
            row("runs", standing(RUNS)),
            row("tier 1 and one file a request", standing(TIER_1, FILES)),
            row("tier 1 and runs", standing(TIER_1, RUNS)),
            *(
                row(f"runs, dropped: {fate}", (e for e in labels if (e.source, e.fate) == (RUNS, fate)))
                for fate in fates
            ),
        ],
    )
    if not any(UNLABELLED in each for each in labels.values()):
        found = _found(standing(TIER_1, RUNS), labels)
        for project, known in bugs.items():
            for bug in (each for each in known if each.name not in found):
                print(f"missed: {bug.name} {project} {bug.path} {bug.line}: {bug.description}")


def _found(said: Iterable[Said], labels: Mapping[Said, list[str]]) -> set[str]:
    return {label for each in said for label in labels[each] if label.startswith("#")}


def _near(said: Said, bugs: Bugs) -> list[str]:
    cell, _, row = said.line.rpartition(":")
    return [
        bug.name
        for bug in bugs[said.project]
        if bug.path == said.path and bug.line.rpartition(":")[0] == cell and row.isdecimal()
        if abs(int(bug.line.rpartition(":")[2]) - int(row)) <= NEAR
    ]
