"""Which good practices are in place, which are missing, and which could not be told."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.review.audit.inventory import Inventory

IN_PLACE, MISSING, UNKNOWN = "in-place", "missing", "unknown"


class Practice(NamedTuple):
    """`span` is where it was seen, or the first place where it is missing."""

    name: str
    title: str
    status: str
    detail: str
    span: Span | None


_PRACTICES = (
    ("seeds", "Seeds are set", ("MLB820", "MLB821")),
    ("validation", "Rows are held out", ("MLB840",)),
    ("hyperparameters", "Hyperparameters are configurable", ("MLB822",)),
    ("tracking", "Experiments are tracked", ("MLB823",)),
    ("saving", "Models are saved", ("MLB824",)),
    ("dependencies", "ML dependencies are declared and pinned", ("MLB826",)),
    ("tests", "There are automated tests", ()),
    ("mixed-precision", "Mixed precision is used", ("MLB803",)),
    ("gradient-clipping", "Gradients are clipped", ("MLB842",)),
)
_ONLY_WHERE_RELEVANT = ("mixed-precision", "gradient-clipping")


def checklist(inventory: Inventory, findings: Sequence[Diagnostic]) -> Iterator[Practice]:
    """A finding makes a practice missing, and evidence puts it in place. With neither it is unknown."""
    seen = _evidence(inventory)
    for name, title, codes in _PRACTICES:
        against = [each for each in findings if each.code in codes]
        if against:
            files = len({each.span.path for each in against})
            detail = f"see {' and '.join(sorted({each.code for each in against}))}"
            detail += f" in {files} files" if files > 1 else ""
            yield Practice(
                name, title, MISSING, detail + ("; done in part" if name in seen else ""), against[0].span
            )
        elif name in seen:
            yield Practice(name, title, IN_PLACE, "", seen[name])
        elif name == "tests":
            yield Practice(name, title, MISSING, "no pytest or unittest file was found", None)
        elif name not in _ONLY_WHERE_RELEVANT:
            yield Practice(name, title, UNKNOWN, "", None)


def _evidence(inventory: Inventory) -> dict[str, Span]:
    facts, configs = inventory.facts(), inventory.all_configs()
    seen: dict[str, Span] = {}
    for survey in sorted(inventory.surveys, key=lambda each: not each.training):
        seen = survey.practices | seen
    pinned = all(each.pinned or each.optional for each in facts.libraries)
    more: dict[str, Sequence[Span | None]] = {
        "seeds": [each.seed for each in configs],
        "hyperparameters": [each.hyperparameter for each in configs],
        "tracking": list(inventory.trackers().values()),
        "saving": [each.place for each in facts.saves],
        "dependencies": [each.declared for each in facts.libraries if pinned and each.pinned],
        "tests": [Span(each.path, None, 1, 1, 1, 1) for each in inventory.surveys if each.has_tests],
    }
    for name, spans in more.items():
        if span := next(filter(None, spans), None):
            seen.setdefault(name, span)
    return seen
