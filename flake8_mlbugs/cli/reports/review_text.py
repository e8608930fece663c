"""A review for a terminal. Long lists are cut; the other formats have them whole."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import wrap

from flake8_mlbugs.cli.formats.concise import STYLES
from flake8_mlbugs.cli.reports import llm_notes
from flake8_mlbugs.cli.reports.review_view import LEVELS, MODEL_HEADING, STATUSES, View
from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.review.audit.ranking import Topic

WIDTH = 100
MAX_ADVICE_PLACES = 3
MAX_INVENTORY_ITEMS = 8
_STATUS_STYLES = {"in-place": "green", "missing": "yellow", "unknown": "dim"}


def lines(view: View) -> Iterator[Line]:
    yield [(view.title, "bold")]
    yield [(view.summary(), "")]
    if view.first:
        yield from _heading("Do these first")
    for number, topic in enumerate(view.first, 1):
        yield [(f"  {number}. ", ""), *_label(topic), (view.places(topic), "bold")]
        yield from _wrapped(topic.findings[0].message, 5)
        yield from _wrapped(topic.harm.reason, 5, style="dim")
    yield from _heading("Checklist")
    for each in view.review.checklist:
        detail = f" ({text})" if (text := view.detail(each)) else ""
        yield [(f"  {STATUSES[each.status]:16}", _STATUS_STYLES[each.status]), (each.title + detail, "")]
    for title, topics in view.sections():
        yield from _heading(title)
        for topic in topics:
            yield from _topic(topic, view)
    if gaps := view.gaps():
        yield from _heading("Judged only in part")
    for title, reasons in gaps[:MAX_INVENTORY_ITEMS]:
        yield [(f"  {title}", "bold")]
        yield from (line for each in reasons[:MAX_ADVICE_PLACES] for line in _wrapped(each, 4, hanging=2))
        yield from _more(len(reasons) - MAX_ADVICE_PLACES)
    yield from _more(len(gaps) - MAX_INVENTORY_ITEMS)
    if view.review.llm:
        yield from _heading(MODEL_HEADING)
        for remark in view.remarks():
            yield [("  [model] ", "magenta"), (view.place(remark.span), "bold")]
            yield from (*_wrapped(llm_notes.message_of(remark), 6), *_wrapped(remark.suggestion, 6))
            yield from llm_notes.frame_lines(remark, 6)
        yield from (line for note in view.model_notes(briefly=True) for line in _wrapped(note, 2))
    yield from _heading("Inventory")
    for title, items in view.inventory().items():
        yield [(f"  {title}", "bold"), (f" ({len(items)})" if items else ": none found", "")]
        yield from (line for item in items[:MAX_INVENTORY_ITEMS] for line in _wrapped(item, 4, hanging=2))
        yield from _more(len(items) - MAX_INVENTORY_ITEMS)


def _topic(topic: Topic, view: View) -> Iterator[Line]:
    yield [("  ", ""), *_label(topic), (topic.summary, "")]
    yield from _wrapped(f"Why: {topic.why}", 4, style="dim")
    is_bug = topic.severity != "info" and topic.group != "not-checked"
    shown = topic.findings if is_bug else topic.findings[:MAX_ADVICE_PLACES]
    for each in shown:
        yield [(f"    {view.place(each.span)}", "bold")]
        yield from _wrapped(each.message, 6)
    yield from _more(len(topic.findings) - len(shown))


def _label(topic: Topic) -> Line:
    return [(f"{LEVELS[topic.severity]} {topic.code} ", STYLES[topic.findings[0].severity])]


def _heading(title: str) -> list[Line]:
    return [[], [(title, "bold underline")]]


def _wrapped(text: str, indent: int, *, hanging: int = 0, style: str = "") -> list[Line]:
    first, rest = " " * indent, " " * (indent + hanging)
    parts = wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [[(part, style)] for part in parts]


def _more(count: int) -> list[Line]:
    return [[(f"    and {count} more, which the other output formats list", "dim")]] if count > 0 else []
