"""MLB904: the rules that a comment silences to no purpose, and the edits that take them out."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from flake8_mlbugs.config.model import Config
from flake8_mlbugs.config.selection import NOT_ANALYSED, PREFIX, TOOL_PREFIX, UNUSED_SUPPRESSION
from flake8_mlbugs.findings import Edit, Finding, Fix, Level, Location
from flake8_mlbugs.lint.suppression import Suppression, Suppressions, Written
from flake8_mlbugs.session import Checked
from flake8_mlbugs.source.testcases import find_tests


def unused_suppressions(
    checked: Checked, source: str, tree: ast.Module | None, path: str, config: Config
) -> Iterator[Finding]:
    """`checked` holds the findings of every rule that ran, whether or not they are reported."""
    if checked.skipped.test_files or any(one.code in NOT_ANALYSED for one in checked.findings):
        return
    comments = Suppressions(source)
    used = {pair for finding in checked.findings for pair in comments.against(finding)}
    suspects = [one for one in comments.all if _suspect_rules(one, used)]
    if not suspects:
        return
    from flake8_mlbugs.rules import all_rules

    judged, lines = _judged_codes(checked, path, config), source.split("\n")
    tests = find_tests(tree, path).definitions if tree and checked.skipped.tests else ()
    for one in suspects:
        if any(_overlaps(one, test) for test in tests):
            continue
        unused = []
        for position in _suspect_rules(one, used):
            codes = {
                each.code for each in all_rules() if one.names(one.rules[position], each.code, each.name)
            }
            if codes and codes <= judged:
                unused.append(position)
        if unused:
            yield _finding(one, unused, lines, path)


def _suspect_rules(one: Suppression, used: set[tuple[Suppression, str]]) -> list[int]:
    """The positions in its list of those that may be ours, and that silence nothing or are repeats."""
    return [
        position
        for position, rule in enumerate(one.rules if one.written else ())
        if (rule.startswith(PREFIX) or rule.islower())
        and ((one, rule) not in used or rule in one.rules[:position])
    ]


def _judged_codes(checked: Checked, path: str, config: Config) -> set[str]:
    """The rules whose silence shows that there is nothing to silence."""
    from flake8_mlbugs.rules import all_rules

    if any(not gap.held_back for gap in checked.gaps):
        return set()
    settings = config.settings
    ran = [
        rule
        for rule in all_rules()
        if rule.runs_under(settings) and (not rule.opt_in_forms or settings.opts_into(rule.code))
    ]
    on = [rule for rule in ran if config.reports(rule.code, rule.level, path)]
    is_alone = all(rule.code.startswith(TOOL_PREFIX) for rule in on)
    held_back = {code for gap in checked.gaps for code in gap.held_back}
    return {rule.code for rule in (ran if is_alone else on)} - held_back - {UNUSED_SUPPRESSION}


def _overlaps(one: Suppression, test: ast.AST) -> bool:
    return isinstance(test, ast.stmt) and one.first <= (test.end_lineno or 0) and test.lineno <= one.last


def _finding(one: Suppression, unused: Sequence[int], lines: Sequence[str], path: str) -> Finding:
    kept = [rule for position, rule in enumerate(one.rules) if position not in unused]
    named = ", ".join(dict.fromkeys(one.rules[position] for position in unused))
    if kept:
        problem = "is named twice in" if named in kept else "silences nothing in"
        message, remedy = f"{named} {problem} this comment; take it out", f"Take {named} out of the comment"
        edits = [
            Edit(at.row, at.list_start + 1, at.row, at.list_end + 1, ", ".join(kept)) for at in one.written
        ]
    else:
        message, remedy = f"this suppression of {named} silences nothing; remove it", "Remove the comment"
        edits = [_removal(at, lines[at.row - 1]) for at in one.written]
    at = one.written[0]
    location = Location(path, at.row, at.start + 1, at.row, at.end + 1)
    fix = Fix(remedy, tuple(edits), safe=True)
    return Finding(UNUSED_SUPPRESSION, "unused-suppression", message, Level.OPT_IN, location, fix=fix)


def _removal(at: Written, line: str) -> Edit:
    """What follows a further `#` stays: it may be another tool's directive."""
    before, after = line[: at.start].rstrip(), line[at.end :].lstrip()
    if after:
        return Edit(at.row, at.start + 1, at.row, len(line) - len(after) + 1, "")
    if before:
        return Edit(at.row, len(before) + 1, at.row, len(line) + 1, "")
    return Edit(at.row, 1, at.row + 1, 1, "")
