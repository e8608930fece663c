"""Lint the pinned sources with the default and preview rules, and compare the findings with the ledger.

Prints each finding added (+) or removed (-), then the precision of each rule.
The row `all` is that of the default findings.
Exit status: 0 when the ledger is current and fully labelled, 1 when not, 2 on a failed run.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import INTERNAL_ERROR, comma_separated, fail, print_table, run_linter
from benchmarks.precision.ledger import UNLABELLED, VERDICTS, Label, Ledger, Place, read_ledger, write_ledger
from benchmarks.sources import Source, Store, add_store_options, pinned_sources

TOOL_CODES = "MLB9"
PREVIEW = " (preview)"


def lint(source: Source, folder: Path, jobs: int) -> Iterator[tuple[Place, str, bool]]:
    """Each finding, with its message and whether it is in preview."""
    options = "--select=MLB", "--preview", "--output-format=json", f"-j{jobs}"
    for item in json.loads(run_linter("mlbugs", "check", *options, folder)):
        path = Path(item["filename"]).resolve().relative_to(folder).as_posix()
        line = ":".join(str(part) for part in (item["cell"], item["location"]["row"]) if part)
        place = Place(source.name, source.revision[:12], path, line, item["code"])
        yield place, item["message"], item["preview"]


def print_precision(ledger: Ledger, previews: set[Place]) -> None:
    tally: dict[str, Counter[str]] = defaultdict(Counter)
    for place in sorted(ledger, key=Place.order):
        tally[place.code + PREVIEW * (place in previews)][ledger[place].verdict] += 1
    tally["all"] = sum((count for code, count in tally.items() if not code.endswith(PREVIEW)), Counter())
    rows = []
    for code, count in tally.items():
        labelled = sum(count[each] for each in VERDICTS)
        precision = f"{(count['true'] + count['minor']) / labelled:.1%}" if labelled else "-"
        rows.append((code, *(count[each] for each in (*VERDICTS, UNLABELLED)), precision))
    print_table(("Rule", *map(str.title, VERDICTS), "Unlabelled", "Right"), rows)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/benchmark precision", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sources", nargs="*", help="names or groups (corpus, torch ...); default: all")
    parser.add_argument("--only", type=comma_separated, default=("MLB",), help="codes or prefixes")
    parser.add_argument(
        "--update",
        action="store_true",
        help=f"drop removed rows, and add new ones with the verdict {UNLABELLED}",
    )
    parser.add_argument("--ledger", type=Path, default=Path(__file__).resolve().parent / "ledger")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    add_store_options(parser)
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    sources = pinned_sources()
    if unknown := set(options.sources).difference(*((each.name, each.group) for each in sources)):
        fail(f"no pinned source or group has this name: {', '.join(sorted(unknown))}")
    sources = [
        each for each in sources if not options.sources or {each.name, each.group} & {*options.sources}
    ]
    ledger = read_ledger(options.ledger)
    current: Ledger = {}
    previews: set[Place] = set()
    changes = crashes = 0
    for source in sources:
        folder = Store.of(options).folder(source)
        linted = list(lint(source, folder, options.jobs))
        found = {place: message for place, message, _ in linted}
        previews.update(place for place, _, is_in_preview in linted if is_in_preview)
        for place, message in found.items():
            if place.code == INTERNAL_ERROR:
                crashes += 1
                print(f"! {folder / place.path} {message}")
            elif place.code.startswith(options.only) and not place.code.startswith(TOOL_CODES):
                if place not in ledger:
                    changes += 1
                    print(f"+ {folder / place.path}:{place.line} {place.code} {message}")
                current[place] = ledger.get(place, Label(UNLABELLED, " ".join(message.split())))
        for place in list(ledger):
            if place.source == source.name and place.code.startswith(options.only) and place not in found:
                changes += 1
                verdict, reason = ledger.pop(place)
                print(f"- {folder / place.path}:{place.line} {place.code} was {verdict}: {reason}")
    print_precision(current, previews)
    print(f"\n{len(current)} findings in {len(sources)} sources, {changes} added or removed")
    if crashes:
        fail(f"{crashes} internal errors; the ledger was not changed")
    if options.update:
        write_ledger(options.ledger, ledger | current)
    unlabelled = any(label.verdict == UNLABELLED for label in current.values())
    return 1 if unlabelled or (changes and not options.update) else 0


if __name__ == "__main__":
    sys.exit(main())
