"""Plant one-line bugs in pinned projects, one at a time, and count those that the default rules find.

A bug is found when the edit adds one of its codes to the edited file, or to a file that reads it.
Nothing is written to the projects. Exit status: 0 when --min-recall holds, 1 when not, 2 on a failed run.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections import Counter
from functools import cache
from itertools import groupby
from pathlib import Path

from benchmarks.common import INTERNAL_ERROR, Row, fail, print_table, read_rows
from benchmarks.sources import Source, Store, add_store_options
from flake8_mlbugs.session import Session
from flake8_mlbugs.source.workspace import Workspace

TABLES = sorted(Path(__file__).resolve().parent.glob("*.tsv"))
MAY_RUN_A_MODEL = re.compile(rb"backward|\.eval\(\)|training_step|__main__|loss|jax")


def planted(source: bytes, row: Row) -> bytes:
    """`old` becomes `new` on the row's line. `*` stands for all of its code, and `$` for its end."""
    lines, place = source.splitlines(keepends=True), int(row["line"]) - 1
    code, old, new = b"".join(lines[place : place + 1]).rstrip(), row["old"].encode(), row["new"].encode()
    if not code or (old not in (b"*", b"$") and old not in code):
        fail(f"{row['repo']}: {row['path']} line {row['line']} is not what the table expects")
    indentation = code[: len(code) - len(code.lstrip())]
    edited = {b"*": indentation + new, b"$": code + new}.get(old) or code.replace(old, new, 1)
    lines[place] = edited + lines[place][len(code) :]
    return b"".join(lines)


class Project:
    """Each file is checked as it stands at most once, and again only after an edit to a file that it read."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._workspace = Workspace(one_run=True)
        self._session = Session(self._workspace)
        self._unedited = cache(self._check)

    def _check(self, path: Path) -> tuple[Counter[str], set[str]]:
        checked = self._session.check(str(path))
        codes = Counter(each.code for each in checked.findings)
        if INTERNAL_ERROR in codes:
            fail(f"internal error on {path}")
        return codes, set(checked.reads.files)

    def finds(self, row: Row) -> bool:
        edited = self._root / row["path"]
        if not edited.is_file():
            fail(f"{row['repo']} has no {row['path']}")
        text = planted(edited.read_bytes(), row).decode(errors="replace")

        def gains_a_code(path: Path) -> bool:
            before = self._unedited(path)[0]
            self._workspace.open(str(edited), text)
            after = self._check(path)[0]
            self._workspace.close(str(edited))
            return not (after - before).keys().isdisjoint(row["codes"].split(","))

        return gains_a_code(edited) or any(
            MAY_RUN_A_MODEL.search(each.read_bytes())
            and str(edited) in self._unedited(each)[1]
            and gains_a_code(each)
            for each in sorted(self._root.rglob("*.py"))
            if each != edited and each.is_file()
        )


def place_of(row: Row) -> str:
    return f"{row['repo']}/{row['path']}:{row['line']}"


def count_found(rows: list[Row], store: Store) -> int:
    found = 0
    for (repo, commit), bugs in groupby(rows, key=lambda row: (row["repo"], row["commit"])):
        project = Project(store.folder(Source(repo, commit, "planted")))
        for row in bugs:
            if project.finds(row):
                found += 1
            else:
                print(f"missed {row['codes']}: {place_of(row)} ({row['note']})", flush=True)
    return found


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark planted", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="only rows with this in repo/path:line")
    parser.add_argument("--table", type=Path, action="append", help="default: those of this benchmark")
    parser.add_argument("--min-recall", type=float, default=0.0, help="for each table, from 0 to 1")
    add_store_options(parser)
    options = parser.parse_args(arguments)
    results = []
    for table in options.table or TABLES:
        if not table.is_file():
            fail(f"no table at {table}")
        if rows := [
            row for row in read_rows(table) if any(part in place_of(row) for part in options.parts or [""])
        ]:
            results.append(
                (table.stem, count_found(rows, Store.of(options)._replace(with_configs=True)), len(rows))
            )
    if not results:
        fail("no row matches")
    print_table(["Projects", "Found", "Planted"], results)
    return 0 if all(found >= options.min_recall * total for _, found, total in results) else 1


if __name__ == "__main__":
    sys.exit(main())
