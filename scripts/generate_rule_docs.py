"""Write docs/rules/ from the rules' docstrings (a page for each code, and an index), and both tables."""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from flake8_mlbugs.findings import Level
from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.rules.base import Rule

COMMAND = "python scripts/generate_rule_docs.py"
NOTICE = f"<!-- Generated from the rules' docstrings by `{COMMAND}`. -->\n"
INTRODUCTION = """\
# Rules

| Level | Meaning | Runs |
|---|---|---|
| error | The result is wrong, or the run will fail | by default |
| warning | Very likely wrong, or wasteful | by default |
| opt-in | Advice, or right too seldom to be a default | when its code is selected, or with `--mlb-all` |

A selected prefix that starts with `MLB8` also turns on the advice rules under it.
A rule in [preview](../configuration.md#preview) runs only when its code is selected, or with `--preview`.
"""
TITLES = {"jax": "JAX", "tensorflow": "TensorFlow", "tool": "The tool itself"}


def page(rule: Rule) -> str:
    state = f"Opt-in: select `{rule.code}` to run it." if rule.level is Level.OPT_IN else "On by default."
    if rule.opt_in_forms:
        state = f"Its certain forms are on by default: select `{rule.code}` for the rest."
    if rule.preview:
        switches = "`--preview --mlb-all`" if rule.level is Level.OPT_IN else "`--preview`"
        state = f"In preview: select `{rule.code}`, or pass {switches}, to run it."
    state = f"{state} {rule.stage}".rstrip()
    level = "" if rule.level is Level.OPT_IN else f"Level: {rule.level.value}. "
    heading = f"{NOTICE}# {rule.code} {rule.name}"
    return f"{heading}\n\n{level}{state} [All rules](README.md)\n\n{rule.manual}\n"


def index(rules: Sequence[Rule]) -> str:
    lines = [NOTICE + INTRODUCTION]
    for family in dict.fromkeys(rule.family for rule in rules):
        title = TITLES.get(family, family.replace("_", " ").capitalize())
        lines += [f"## {title}", "", "| Code | Name | Level | Finds |", "|---|---|---|---|"]
        for rule in rules:
            if rule.family == family:
                summary = rule.summary.replace("|", "\\|")
                level = rule.level.value + " (preview)" * rule.preview
                lines.append(f"| [{rule.code}]({rule.code}.md) | {rule.name} | {level} | {summary} |")
        lines.append("")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if a page is stale")
    parser.add_argument("--output", type=Path, default=Path(__file__).resolve().parents[1] / "docs/rules")
    options = parser.parse_args()
    folder: Path = options.output
    wanted = {"README.md": index(all_rules()), **{f"{rule.code}.md": page(rule) for rule in all_rules()}}
    paths = [*folder.glob("MLB*.md"), *folder.glob("README.md")]
    present = {path.name: path.read_text(encoding="utf-8") for path in paths}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if options.check:
        if stale:
            print(f"Stale in {folder}: {', '.join(stale)}. Run `{COMMAND}`.")
        return 1 if stale else 0
    folder.mkdir(parents=True, exist_ok=True)
    for name in stale:
        if name in wanted:
            (folder / name).write_text(wanted[name], encoding="utf-8", newline="\n")
        else:
            (folder / name).unlink()
    if folder == parser.get_default("output"):
        for script in ("generate_model_table.py", "generate_rule_table.py"):
            subprocess.run([sys.executable, Path(__file__).with_name(script)], check=True)
    print(f"{len(stale)} pages changed in {folder}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
