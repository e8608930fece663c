"""The wording and the order that the text, Markdown and HTML reviews share."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from flake8_mlbugs.cli.formats.outcome import counted
from flake8_mlbugs.cli.reports import llm_notes
from flake8_mlbugs.cli.reports.explanation import gap_sentences, in_part, less_sure, title_of
from flake8_mlbugs.cli.reports.records import Record
from flake8_mlbugs.cli.reports.review_json import inventory_record
from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.review.audit.auditor import Review
from flake8_mlbugs.review.audit.checklist import IN_PLACE, MISSING, UNKNOWN, Practice
from flake8_mlbugs.review.audit.ranking import GROUPS, Topic, urgent
from flake8_mlbugs.review.llm.opinion import Remark

STATUSES = {IN_PLACE: "in place", MISSING: "missing", UNKNOWN: "could not tell"}
LEVELS = {"error": "error", "warning": "warning", "info": "advice"}
MODEL_HEADING = "Remarks by a language model, which may be wrong"


class View:
    def __init__(self, review: Review) -> None:
        self.review = review
        self.title = f"Review of {os.path.basename(review.inventory.root)}"
        self.first = urgent(review.topics)

    def path(self, path: str) -> str:
        return relative(path, self.review.inventory.root)

    def place(self, span: Span) -> str:
        cell = "" if span.cell is None else f"cell {span.cell}:"
        return f"{self.path(span.path)}:{cell}{span.row}"

    def places(self, topic: Topic) -> str:
        more = len(topic.findings) - 1
        return self.place(topic.findings[0].span) + (f" and {more} more" if more else "")

    def summary(self) -> str:
        review = self.review
        counts = Counter(
            "unchecked" if topic.group == "not-checked" else topic.severity
            for topic in review.topics
            for _ in topic.findings
        )
        text = (
            f"{counted(len(review.inventory.surveys), 'file')}: {counted(counts['error'], 'error')}, "
            f"{counted(counts['warning'], 'warning')}, {counted(counts['info'], 'piece')} of advice"
        )
        if review.accepted:
            text += f"; {len(review.accepted)} more in the baseline"
        if counts["unchecked"]:
            text += f"; {counted(counts['unchecked'], 'file or cell', 'files or cells')} not checked"
        if review.judged_in_part:
            text += f"; {in_part(review.judged_in_part)}"
        if review.in_preview:
            text += f"; {less_sure(review.in_preview)}"
        if not (llm := review.llm) or not llm.answered:
            return f"{text} (tier 1 only)"
        requests = counted(len(llm.exchanges), "request")
        return f"{text} (tier 2: {llm.answered} of {requests} answered, {llm_notes.tokens(llm.usage)})"

    def sections(self) -> Iterator[tuple[str, list[Topic]]]:
        """Every group of bugs comes before any advice."""
        found: dict[str, list[Topic]] = {}
        for topic in self.review.topics:
            kind = "Advice: " if topic.severity == "info" else "Bugs: "
            title = GROUPS[topic.group] if topic.group == "not-checked" else kind + GROUPS[topic.group]
            found.setdefault(title, []).append(topic)
        yield from found.items()

    def gaps(self) -> list[tuple[str, list[str]]]:
        """Each activity that was judged only in part, with the reasons."""
        return [
            (f"{self.place(each.span)}: {title_of(each, self.place)}", gap_sentences(each.gaps, self.place))
            for each in self.review.judged_in_part
        ]

    def detail(self, practice: Practice) -> str:
        return practice.detail or (self.place(practice.span) if practice.span else "")

    def inventory(self) -> dict[str, list[str]]:
        record = inventory_record(self.review.inventory, self.path)
        models: dict[str, list[str]] = {}
        for each in record["models"]:
            models.setdefault(each["file"], []).append(each["name"])
        rows = {
            "Frameworks": list(map(_framework, record["frameworks"])),
            "Models and layers": [f"{file}: {', '.join(names)}" for file, names in models.items()],
            "Training scripts": [each["file"] for each in record["training_scripts"]],
            "Other training code": [each["file"] for each in record["training_code"]],
            "Notebooks": record["notebooks"],
            "Configuration": [f"{each['file']} ({each['format']})" for each in record["configs"]],
            "Experiment trackers": [f"{each['name']} ({each['file']})" for each in record["trackers"]],
            "Could not be read": [f"{each['file']}: {each['reason']}" for each in record["unread"]],
        }
        optional = ("Other training code", "Could not be read")
        return {title: items for title, items in rows.items() if items or title not in optional}

    def model_notes(self, *, briefly: bool = False) -> list[str]:
        """Who answered, and what tier 2 left out."""
        if not (llm := self.review.llm):
            return []
        models = dict.fromkeys(each.model for each in llm.exchanges if each.model)
        notes = [f"Answered by {name}." for name in models]
        failed: dict[str, list[str]] = {}
        for path, each in llm.opinions.items():
            if each.error:
                failed.setdefault(each.error, []).append(self.path(path))
        notes += [f"Tier 1 only for {', '.join(paths)}: {error}" for error, paths in failed.items()]
        dropped = Counter(each.failed for exchange in llm.exchanges for each in exchange.dropped)
        notes += [f"Dropped {counted(count, 'remark')}: {why.value}." for why, count in dropped.items()]
        notes.append(llm_notes.cost(llm.usage) if llm.exchanges else "There is no ML file to send.")
        return notes + llm_notes.not_sent(llm.not_sent, self.path, briefly=briefly)

    def remarks(self) -> list[Remark]:
        """The gravest first."""
        opinions = self.review.llm.opinions.values() if self.review.llm else ()
        remarks = (remark for each in opinions for remark in each.remarks)
        return sorted(remarks, key=lambda each: list(LEVELS).index(each.severity))


def _framework(record: Record) -> str:
    files: dict[str, str] = {}
    for each in record["declared"]:
        files.setdefault(each["version"] or "any version", each["file"])
    versions = ", ".join(f"{version} in {file}" for version, file in files.items()) or "not declared"
    count = record["imported_in"]
    use = f"imported in {counted(count, 'file')}" if count else "not imported"
    return f"{record['name']}: {versions}; {use}"
