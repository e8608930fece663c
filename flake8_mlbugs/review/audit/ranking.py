"""Groups findings, and orders them by the harm that they do."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.config.selection import TOOL_PREFIX
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.review.audit.harm import HARM_OF, HARMS, Harm
from flake8_mlbugs.rules import all_rules

GROUPS = {
    "architecture": "Architecture",
    "training-loop": "Training loop",
    "data-pipeline": "Data pipeline",
    "performance": "Performance",
    "reproducibility": "Reproducibility",
    "mlops": "MLOps",
    "not-checked": "Not checked",
}
_NUMBERS = {
    "architecture": (*range(10, 18), 28, 29, *range(43, 48), 202, 846),
    "data-pipeline": (*range(50, 69), 72, *range(80, 85), 206, 840, 841, 843),
    "performance": (34, 42, 105, 109, 208, *range(801, 808)),
    "reproducibility": (69, 104, 110, 820, 821, 822, 826),
    "mlops": (49, 823, 824, 825),
}
_FIRST_SCREEN = 5
_SEVERITIES = ("error", "warning", "info")


class Topic(NamedTuple):
    """All the findings of one rule, with what its manual page says."""

    code: str
    severity: str
    group: str
    harm: Harm
    summary: str
    why: str
    example: str
    findings: list[Diagnostic]


def group_of(code: str) -> str:
    if code.startswith(TOOL_PREFIX):
        return "not-checked"
    return next((group for group, numbers in _NUMBERS.items() if int(code[3:]) in numbers), "training-loop")


def fix_of(finding: Diagnostic) -> str:
    """A message ends in its fix."""
    _, separator, advice = finding.message.rpartition("; ")
    return (
        advice if separator else finding.fix.message if finding.fix else f"see `mlbugs rule {finding.code}`"
    )


def ranked_topics(findings: Sequence[Diagnostic]) -> list[Topic]:
    topics = []
    for rule in all_rules():
        if found := [each for each in findings if each.code == rule.code]:
            paragraphs = rule.manual.partition("\n## ")[0].split("\n\n")[1:]
            prose = next(
                (each for each in paragraphs if not each.startswith(("|", "- ", "```"))), rule.summary
            )
            why = " ".join(prose.split())
            example = re.search(r"^## Fix\n.*?```\w*\n(.*?)^```", rule.manual, re.MULTILINE | re.DOTALL)
            code = example[1] if example else ""
            found.sort(key=lambda each: _SEVERITIES.index(each.severity))
            group, harm = group_of(rule.code), HARM_OF[rule.code]
            topics.append(Topic(rule.code, found[0].severity, group, harm, rule.summary, why, code, found))
    return sorted(topics, key=_rank)


def _rank(topic: Topic) -> tuple[bool, int, int, int]:
    is_bug = topic.severity != "info" and topic.group != "not-checked"
    return not is_bug, HARMS.index(topic.harm), _SEVERITIES.index(topic.severity), -len(topic.findings)


def urgent(topics: Sequence[Topic]) -> list[Topic]:
    """The few things to do first."""
    return [each for each in topics if each.group != "not-checked"][:_FIRST_SCREEN]
