"""A review in Markdown, for a pull request or a wiki. The user's text is never markup."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flake8_mlbugs.cli.reports import llm_notes
from flake8_mlbugs.cli.reports.review_view import LEVELS, MODEL_HEADING, STATUSES, View
from flake8_mlbugs.escaping import printable

# `:` and `@` too, or GitHub would make links and mentions.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$!@]|:(?=//)|(?<=www)\.|^[-+]|(?<=^\d)[.)]")


def render(view: View) -> str:
    return "\n".join(_lines(view)) + "\n"


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _lines(view: View) -> Iterator[str]:
    yield from (f"# {_plain(view.title)}", "", view.summary())
    if view.first:
        yield from ("", "## Do these first", "")
    for number, topic in enumerate(view.first, 1):
        label = f"**{LEVELS[topic.severity]} {topic.code}**"
        yield f"{number}. {label} {_plain(view.places(topic))}: {_plain(topic.findings[0].message)}."
        yield f"   {topic.harm.reason}"
    yield from ("", "## Checklist", "", "| Practice | Status | Detail |", "|---|---|---|")
    for each in view.review.checklist:
        yield f"| {each.title} | {STATUSES[each.status]} | {_plain(view.detail(each))} |"
    for title, topics in view.sections():
        yield from ("", f"## {title}")
        for topic in topics:
            yield from (
                "",
                f"### {topic.code} ({LEVELS[topic.severity]}): {topic.summary}",
                "",
                topic.why,
                "",
            )
            yield from (
                f"- {_plain(view.place(each.span))}: {_plain(each.message)}" for each in topic.findings
            )
    if gaps := view.gaps():
        yield from ("", "## Judged only in part", "")
    for title, reasons in gaps:
        yield f"- {_plain(title)}"
        yield from (f"  - {_plain(each)}" for each in reasons)
    if view.review.llm:
        yield from ("", f"## {MODEL_HEADING}", "")
        for remark in view.remarks():
            words = f"{view.place(remark.span)}: {llm_notes.message_of(remark)} {remark.suggestion}"
            # An indented block has no closing fence that the code could hold.
            frame = (
                printable("".join(text for text, _ in line)) for line in llm_notes.frame_lines(remark, 6)
            )
            yield from (f"- **model** {_plain(words)}", "", *frame, "")
        yield from (f"- {_plain(note)}" for note in view.model_notes())
    yield from ("", "## Inventory")
    for title, items in view.inventory().items():
        yield from ("", f"### {title}", "")
        yield from [f"- {_plain(item)}" for item in items] or ["None found."]
