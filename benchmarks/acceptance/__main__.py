"""Score the installed flake8-mlbugs through its public commands.

    cases     [--only MLB00,MLB01]   bug/fixed twins and correct programs
    fixes     [--only ...]           real bugs, before and after their fix
    labelled  [--set NAME]           public labelled sets

Misses are listed first, the figures last.
Exit status: 0 when the --min/--max thresholds hold, 1 when not, 2 on a failed run.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import INTERNAL_ERROR, Row, comma_separated, fail, read_rows, run_linter
from benchmarks.sources import Store, add_store_options

HERE = Path(__file__).resolve().parent
MARK = re.compile(r"\s*# expect: (\S+)")
MAX_SIBLINGS = 30


class Finding(NamedTuple):
    line: int
    code: str


def lint(files: Iterable[Path], named: Iterable[str] = ()) -> dict[Path, list[Finding]]:
    """Run the default rules, plus the opt-in ones among `named`."""
    select = ",".join(["MLB", *sorted(set(named))])
    paths = sorted(set(files))
    found: dict[Path, list[Finding]] = defaultdict(list)
    if scripts := [p for p in paths if p.suffix == ".py"]:
        out = run_linter(
            "flake8",
            "--require-plugins=flake8-mlbugs",
            f"--select={select}",
            "--format=%(path)s\t%(row)d\t%(code)s",
            *scripts,
        )
        for path, row, code in (line.split("\t") for line in out.splitlines()):
            found[Path(path).resolve()].append(Finding(int(row), code))
    notebooks = [p for p in paths if p.suffix == ".ipynb"]
    if notebooks:
        out = run_linter("mlbugs", "check", f"--select={select}", "--output-format=json", *notebooks)
        for item in json.loads(out):
            found[Path(item["filename"]).resolve()].append(Finding(item["location"]["row"], item["code"]))
    if crashed := [p for p, items in found.items() if any(f.code == INTERNAL_ERROR for f in items)]:
        fail(f"internal error on {len(crashed)} files, first {crashed[0]}")
    return found


def wanted(codes: Iterable[str], only: tuple[str, ...]) -> bool:
    return any(code.startswith(only) for code in codes)


def score_cases(args: argparse.Namespace) -> tuple[int, int, int]:
    """A marked bug is found when its code is reported anywhere in its program."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        programs = sorted(
            [*args.data.glob("cases/*/bug"), *args.data.glob("cases/*/fixed"), *args.data.glob("correct/*")]
        )
        files: dict[Path, list[Path]] = defaultdict(list)
        marks: dict[Path, list[list[str]]] = defaultdict(list)
        for number, program in enumerate(programs):
            (root / str(number) / ".git").mkdir(parents=True)
            for source in (*program.rglob("*.py"), *program.rglob("*.yaml")):
                text = source.read_text(encoding="utf-8")
                marks[program] += [codes.split("|") for codes in MARK.findall(text)]
                copy = root / str(number) / source.relative_to(program)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(MARK.sub("", text), encoding="utf-8")
                files[program] += [copy] if copy.suffix == ".py" else []
        marked = {code for each in marks.values() for codes in each for code in codes}
        named = lint((f for p in programs if marks[p] for f in files[p]), marked)
        default = lint(f for p in programs for f in files[p])
    hits = total = alarms = 0
    for program in programs:
        label = program.relative_to(args.data)
        reported = {finding.code for file in files[program] for finding in named[file]}
        for codes in marks[program]:
            if wanted(codes, args.only):
                total += 1
                hits += not reported.isdisjoint(codes)
                if reported.isdisjoint(codes):
                    print(f"missed {'|'.join(codes)}: {label}")
        expected = {code for codes in marks[program] for code in codes}
        for file in files[program]:
            for finding in default[file]:
                if finding.code not in expected and wanted([finding.code], args.only):
                    alarms += 1
                    print(f"false alarm {finding.code}: {label}/{file.name} line {finding.line}")
    print(f"cases: found {hits}/{total}, false alarms {alarms} in {len(programs)} programs")
    return hits, total, alarms


def files_around(row: Row, tree: Path) -> list[Path]:
    """The buggy file, its second place to report and, for a cross-file bug, its neighbours."""
    path = tree / row["path"]
    files = {path, *(tree / at.rpartition(":")[0] for at in row["also_at"].split(",") if at != "-")}
    if row["scope"] == "project":
        files.update(sorted(path.parent.glob("*.py"))[:MAX_SIBLINGS])
    return [file for file in files if file.exists()]


def score_fixes(args: argparse.Namespace) -> tuple[int, int, int]:
    """A real bug is found when its code is reported at the bug and the fix clears a report."""
    rows = [r for r in read_rows(args.data / "real-fixes.tsv") if wanted(r["codes"].split(","), args.only)]
    trees = [
        (
            Store.of(args).checkout(r["repo"], r["fix_commit"] + "^"),
            Store.of(args).checkout(r["repo"], r["fix_commit"]),
        )
        for r in rows
    ]
    found = lint(
        (f for row, pair in zip(rows, trees, strict=True) for tree in pair for f in files_around(row, tree)),
        (code for row in rows for code in row["codes"].split(",")),
    )
    hits: Counter[str] = Counter()
    for row, (buggy, fixed) in zip(rows, trees, strict=True):
        codes = row["codes"].split(",")
        before, after = (
            [
                (str(file.relative_to(tree)), f.line)
                for file in files_around(row, tree)
                for f in found[file]
                if f.code in codes
            ]
            for tree in (buggy, fixed)
        )
        span = range(int(row["first_line"]), int(row["last_line"]) + 1)
        at_bug = (
            row["scope"] != "function"
            or row["last_line"] == "0"
            or any(
                (path == row["path"] and line in span) or f"{path}:{line}" in row["also_at"].split(",")
                for path, line in before
            )
        )
        if at_bug and len(after) < len(before):
            hits[row["scope"]] += 1
        else:
            why = "not cleared by the fix" if before and at_bug else "missed"
            print(f"{why} {row['codes']}: {buggy / row['path']} line {row['first_line']} ({row['note']})")
    totals = Counter(row["scope"] for row in rows)
    by_scope = ", ".join(f"{scope} {hits[scope]}/{count}" for scope, count in sorted(totals.items()))
    print(f"real fixes: found {hits.total()}/{len(rows)} ({by_scope})")
    return hits.total(), len(rows), 0


def score_labelled(args: argparse.Namespace) -> tuple[int, int, int]:
    """Labels are per file: a report of one of the row's codes anywhere in it says 'bug'."""
    rows = [
        r
        for r in read_rows(args.data / "labelled.tsv")
        if r["set"].startswith(args.set) and wanted(r["codes"].split(","), args.only)
    ]
    files = [Store.of(args).checkout(r["repo"], r["commit"]) / r["path"] for r in rows]
    found = lint(files, (code for row in rows for code in row["codes"].split(",")))
    tally: dict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for row, file in zip(rows, files, strict=True):
        flagged = any(finding.code in row["codes"].split(",") for finding in found[file])
        tally[row["set"]][row["verdict"], flagged] += 1
        if flagged != (row["verdict"] == "bug"):
            print(f"{'false alarm' if flagged else 'missed'} {row['codes']}: {file}")
    print(
        "; ".join(
            f"{name}: found {t['bug', True]}/{t['bug', True] + t['bug', False]}, "
            f"false {t['clean', True]}/{t['clean', True] + t['clean', False]}"
            for name, t in sorted(tally.items())
        )
    )
    both = sum(tally.values(), Counter())
    return both["bug", True], both["bug", True] + both["bug", False], both["clean", True]


def main() -> int:
    scorers = {"cases": score_cases, "fixes": score_fixes, "labelled": score_labelled}
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark acceptance",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("what", choices=scorers)
    parser.add_argument(
        "--data", type=HERE.joinpath, default=HERE, help="a set, such as `projects`; default: the classic one"
    )
    add_store_options(parser, local=False)
    parser.add_argument("--only", type=comma_separated, default=("MLB",))
    parser.add_argument("--set", type=comma_separated, default=("",))
    parser.add_argument("--min-recall", type=float, default=0.0)
    parser.add_argument("--max-false", type=int, default=sys.maxsize)
    args = parser.parse_args()
    hits, total, alarms = scorers[args.what](args)
    return 0 if total and hits >= args.min_recall * total and alarms <= args.max_false else 1


if __name__ == "__main__":
    sys.exit(main())
