"""`mlbugs rule`: the manual pages."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from flake8_mlbugs.cli.terminal import wants_colour
from flake8_mlbugs.config.selection import suggestion
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.rules.base import Rule


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="a code such as MLB001, or a rule's name")
    parser.add_argument("--all", action="store_true", help="print every page")
    parser.add_argument("--list", action="store_true", help="print one line for each rule")
    parser.add_argument("--output-format", choices=("text", "json"), default="text", help="default: text")


def run(arguments: Namespace) -> int:
    if (arguments.rule is not None) + arguments.all + arguments.list != 1:
        raise UsageError("give one of: a rule's code or name, --all, --list")
    rules = all_rules() if arguments.rule is None else (_find(arguments.rule),)
    if arguments.output_format == "json":
        import json

        described = [_describe(rule) for rule in rules]
        print(json.dumps(described if arguments.rule is None else described[0], indent=2))
    elif arguments.list:
        width = max(len(rule.name) for rule in rules)
        for rule in rules:
            summary = "(preview) " * rule.preview + rule.summary
            print(f"{rule.code}  {rule.level.value:7}  {rule.name:{width}}  {summary}")
    else:
        _print_markdown("\n\n".join(map(_page, rules)))
    return 0


def _find(wanted: str) -> Rule:
    rules = {key: rule for rule in all_rules() for key in (rule.code, rule.name)}
    if found := rules.get(wanted.upper()) or rules.get(wanted.lower().replace("_", "-")):
        return found
    raise UsageError(f"unknown rule {wanted!r}{suggestion(wanted, rules) or '; see `mlbugs rule --list`'}")


def _page(rule: Rule) -> str:
    stage = f". In preview: select `{rule.code}`, or pass `--preview`, to run it." if rule.preview else ""
    stage += f". {rule.stage}" if rule.stage else ""
    return f"# {rule.name} ({rule.code})\n\nLevel: {rule.level.value}{stage}\n\n{rule.manual}"


def _describe(rule: Rule) -> dict[str, str | bool]:
    return {
        "name": rule.name,
        "code": rule.code,
        "level": rule.level.value,
        "preview": rule.preview,
        "summary": rule.summary,
        "explanation": rule.manual,
    }


def _print_markdown(text: str) -> None:
    if not wants_colour(sys.stdout):
        print(text)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console(force_terminal=True)
    with console.capture() as capture:
        console.print(Markdown(text, code_theme="ansi_dark"))
    sys.stdout.write(capture.get())
