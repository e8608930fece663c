"""Which reports that lie in another file are still in preview.

They rest on how the analysis drove that file, and on public code they are false far more often than others.
"""

from __future__ import annotations

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.settings import InUse
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.settings import Settings

_PROVED = frozenset(
    f"MLB{number:03}"
    for numbers in (
        (1, 2, 3, 4, 5, 8, 9, 70, 75),  # the order of a training step
        (10, 11, 13, 20, 21, 22, 23, 24, 30, 34),  # from a network to its loss
        (40, 41, 42, 44, 66, 68),  # modes and loaders
        (50, 52, 53, 54, 55, 57, 58, 85),  # leakage
        (209, 302, 304, 412),  # metrics, labels and best scores that a library's trainer keeps
    )
    for number in numbers
)
"""The rules that have found true bugs in the files that a script calls."""
_PROVED_IN_PART = frozenset({"MLB104"})
"""Those that need only one of the two further proofs. A factory's every candidate is not the script's bug."""


def is_in_preview(rule: Rule, report: Report, caller: Site, settings: Settings) -> bool:
    """`caller` is the call in the checked file that leads to the report."""
    if rule.code in _PROVED or settings.previews(rule.code):
        return False
    proofs = _has_two_sides(report), _is_surely_reached(report.at, caller)
    return not (any(proofs) if rule.code in _PROVED_IN_PART else all(proofs))


def _has_two_sides(report: Report) -> bool:
    return any(site.module is not report.at.module for site, _ in report.evidence)


def _is_surely_reached(at: Site, caller: Site) -> bool:
    """Every condition on the way is settled by a config, or changes from round to round."""
    return all(
        isinstance(guard.test, InUse) or any(loop.spans(guard.born) for loop in at.loops)
        for guard in at.guards[len(caller.guards) :]
    )
