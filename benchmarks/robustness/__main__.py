"""Run every rule on the standard library, the pinned corpus and other folders; list MLB900 and MLB901.

Set PYTHON to try another interpreter.
Exit status: 0 with no internal error, 1 with one.
"""

from __future__ import annotations

import argparse
import platform
import sys
import sysconfig
import time
import tokenize
from collections import Counter
from pathlib import Path

from benchmarks.common import INTERNAL_ERROR, print_table
from benchmarks.sources import Store, add_store_options, packages_of
from flake8_mlbugs.collector import tune_own_process
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.workspace import Workspace

_EVERY_RULE = Settings(all_rules=True, preview=True)


def survey(name: str, files: list[Path]) -> tuple[str, int, int, int, int, str]:
    session = Session(Workspace(one_run=True), settings=_EVERY_RULE)
    counts: Counter[str] = Counter()
    slowest = 0.0, ""
    for path in files:
        start = time.process_time()
        try:
            with tokenize.open(path) as file:
                source = file.read()
            findings = session.check_source(source, str(path)).findings
        except (SyntaxError, ValueError, OSError):
            continue
        counts.update(files=1, lines=source.count("\n"))
        slowest = max(slowest, (time.process_time() - start, "/".join(path.parts[-3:])))
        for finding in findings:
            if finding.code in (INTERNAL_ERROR, "MLB901"):
                counts[finding.code] += 1
                print(f"{path}: {finding.code} {finding.message}", flush=True)
    return (
        name,
        counts["files"],
        counts["lines"],
        counts[INTERNAL_ERROR],
        counts["MLB901"],
        f"{slowest[0]:.1f} s, {slowest[1]}",
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        "scripts/benchmark robustness", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument(
        "--only-folders", action="store_true", help="skip the standard library and the corpus"
    )
    parser.add_argument(
        "--libraries", action="store_true", help="also the ten million lines of libraries.tsv"
    )
    add_store_options(parser)
    options = parser.parse_args()
    tune_own_process()
    groups = {str(folder): sorted(folder.rglob("*.py")) for folder in options.folders}
    for each in packages_of("libraries") if options.libraries else ():
        groups[each.name] = sorted(Store.of(options).folder(each).rglob("*.py"))
    if not options.only_folders:
        standard = Path(sysconfig.get_path("stdlib")).rglob("*.py")
        packages = [Store.of(options).folder(each) for each in packages_of("corpus")]
        groups["standard library"] = sorted(each for each in standard if "site-packages" not in each.parts)
        groups["corpus"] = sorted(each for folder in packages for each in folder.rglob("*.py"))
    rows = [survey(name, files) for name, files in groups.items()]
    columns = "Files", "Lines", "MLB900", "MLB901", "Slowest file"
    print_table((f"Python {platform.python_version()}", *columns), rows)
    return int(any(row[3] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
