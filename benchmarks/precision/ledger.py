"""The verdicts on findings in real code: one TSV file for each rule family. They are model-labelled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import fail, read_rows
from flake8_mlbugs.rules import all_rules

UNLABELLED = "?"
VERDICTS = ("true", "minor", "harmless", "false")
"""`minor` is right but of little weight. For `harmless`, the code shows that it does not matter."""


class Place(NamedTuple):
    """A finding. In a notebook, `line` is `cell:row`."""

    source: str
    revision: str
    path: str
    line: str
    code: str

    def order(self) -> tuple[object, ...]:
        return self.code, self.source, self.path, [int(number) for number in self.line.split(":")]


class Label(NamedTuple):
    verdict: str
    reason: str


Ledger = dict[Place, Label]
COLUMNS = (*Place._fields, *Label._fields)


def read_ledger(folder: Path) -> Ledger:
    ledger: Ledger = {}
    for file in sorted(folder.glob("*.tsv")):
        for number, row in enumerate(read_rows(file), 2):
            if tuple(row) != COLUMNS or not all(row.values()):
                fail(f"{file} line {number}: give {', '.join(COLUMNS)}, separated by tabs")
            if row["verdict"] not in (*VERDICTS, UNLABELLED):
                fail(f"{file} line {number}: the verdict must be {', '.join(VERDICTS)} or {UNLABELLED}")
            if not all(part.isdecimal() for part in row["line"].split(":")):
                fail(f"{file} line {number}: the line must be a number, or cell:row")
            place = Place(*(row[column] for column in Place._fields))
            if place in ledger:
                fail(f"{file} line {number}: this finding is listed twice")
            ledger[place] = Label(row["verdict"], row["reason"])
    return ledger


def write_ledger(folder: Path, ledger: Mapping[Place, Label]) -> None:
    family_of = {rule.code: rule.family for rule in all_rules()}
    lines: dict[str, list[str]] = defaultdict(list, {file.stem: [] for file in folder.glob("*.tsv")})
    for place in sorted(ledger, key=Place.order):
        if place.code not in family_of:
            fail(f"the ledger lists {place.code}, which is not a rule")
        lines[family_of[place.code]].append("\t".join((*place, *ledger[place])))
    folder.mkdir(parents=True, exist_ok=True)
    for family, rows in lines.items():
        text = "\n".join(["\t".join(COLUMNS), *rows, ""])
        (folder / f"{family}.tsv").write_text(text, encoding="utf-8", newline="\n")
