"""Which good practices are in place, which are missing, and which could not be told."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.review.audit.inventory import Inventory
from flake8_mlbugs.review.audit.practices import SEEDS, SEEDS_FROM_SETTINGS
from flake8_mlbugs.review.audit.survey import Survey
from flake8_mlbugs.rules.advice._project import Standing

IN_PLACE, MISSING, UNKNOWN = "in-place", "missing", "unknown"


class Practice(NamedTuple):
    """`span` is where it was seen, or the first place where it is missing or in doubt."""

    name: str
    title: str
    status: str
    detail: str
    span: Span | None


class _Verdict(NamedTuple):
    status: str = UNKNOWN
    detail: str = ""
    span: Span | None = None


def checklist(
    inventory: Inventory, findings: Sequence[Diagnostic], unjudged: Collection[str]
) -> Iterator[Practice]:
    """A finding makes a practice missing, and evidence puts it in place. With neither it is unknown.

    `unjudged` has the codes whose silence shows nothing: turned off, held back, or excused by a config file.
    """
    trains_a_network = any(each.trains_a_network for each in inventory.surveys)
    for name, title, codes, judge in _PRACTICES:
        verdict = judge(inventory)
        if against := [each for each in findings if each.code in codes.split()]:
            files = len({each.span.path for each in against})
            detail = f"see {' and '.join(sorted({each.code for each in against}))}"
            detail += f" in {files} files" if files > 1 else ""
            detail += "; done in part" if verdict.status == IN_PLACE else ""
            verdict = _Verdict(MISSING, detail, against[0].span)
        elif name in _NEEDS_ITS_RULES and verdict.status == IN_PLACE and set(codes.split()) & set(unjudged):
            verdict = _Verdict(UNKNOWN, _NEEDS_ITS_RULES[name], verdict.span)
        is_idle = name in _ONLY_WHERE_RELEVANT or (name in _FOR_NETWORKS and not trains_a_network)
        if verdict.status != UNKNOWN or not is_idle:
            yield Practice(name, title, *verdict)


def _seen_at(span: Span | None) -> _Verdict:
    return _Verdict(IN_PLACE, "", span) if span else _Verdict()


def _doubt(inventory: Inventory, reason: str, span: Span) -> _Verdict:
    return _Verdict(UNKNOWN, f"{relative(span.path, inventory.root)}: {reason}", span)


def _trainers(inventory: Inventory) -> list[Survey]:
    scripts = [each for each in inventory.surveys if each.is_script]
    return scripts or [each for each in inventory.surveys if each.training]


def _in_every_training(inventory: Inventory, *practices: str) -> _Verdict:
    trainers = _trainers(inventory)
    spans = [next(filter(None, map(each.practices.get, practices)), None) for each in trainers]
    lacking = [each.training for each, span in zip(trainers, spans, strict=True) if not span]
    if lacking and len(lacking) < len(trainers):
        detail = f"seen in {len(trainers) - len(lacking)} of {len(trainers)} files that train"
        return _Verdict(UNKNOWN, detail, lacking[0])
    return _seen_at(spans[0] if spans else None)


def _in_any_training(practice: str, inventory: Inventory) -> _Verdict:
    return _seen_at(next(filter(None, (each.practices.get(practice) for each in _trainers(inventory))), None))


def _seeds(inventory: Inventory) -> _Verdict:
    """A seed that the code takes from its settings is only as good as they are."""
    if (literal := _in_every_training(inventory, SEEDS)).status == IN_PLACE:
        return literal
    settings = inventory.all_configs()
    if unset := next((each.unset_seed for each in settings if each.unset_seed), None):
        return _doubt(inventory, "the seed has no value", unset)
    if any(each.seed for each in settings) or any(each.assigns_seed for each in inventory.surveys):
        return _in_every_training(inventory, SEEDS, SEEDS_FROM_SETTINGS)
    return literal


def _hyperparameters(inventory: Inventory) -> _Verdict:
    settings = [each.options for each in inventory.surveys if each.options]
    if any(each.loads_settings for each in inventory.surveys):
        settings = inventory.config_files + settings
    return _seen_at(next((each.hyperparameter for each in settings if each.hyperparameter), None))


def _called(practice: str, inventory: Inventory) -> _Verdict:
    """Not in a function that nothing names."""
    used = {None}.union(*(each.names_read for each in inventory.surveys))
    surveys = sorted(inventory.surveys, key=lambda each: not each.training)
    calls = (call for each in surveys for call in each.records.sightings.get(practice, ()))
    return _seen_at(next((span for span, function in calls if function in used), None))


def _dependencies(inventory: Inventory) -> _Verdict:
    libraries = inventory.libraries
    if other := next((each for each in libraries if each.standing is Standing.UNKNOWN), None):
        path = relative(other.place.path, inventory.root)
        return _Verdict(UNKNOWN, f"{other.package}; {path}: {other.reason}", other.place)
    pinned = libraries and all(each.standing is Standing.PINNED for each in libraries)
    return _seen_at(libraries[0].place if pinned else None)


def _tests(inventory: Inventory) -> _Verdict:
    if tests := [each for each in inventory.surveys if each.has_tests]:
        checking = next((each for each in tests if each.asserts), None)
        span = Span((checking or tests[0]).path, None, 1, 1, 1, 1)
        return _seen_at(span) if checking else _doubt(inventory, "its tests assert nothing", span)
    if any(os.path.isdir(os.path.join(inventory.root, name)) for name in ("test", "tests")):
        return _Verdict(UNKNOWN, "no test was seen in the folder of tests")
    return _Verdict(MISSING, "no pytest or unittest file was found")


_PRACTICES: tuple[tuple[str, str, str, Callable[[Inventory], _Verdict]], ...] = (
    ("seeds", "Seeds are set", "MLB820 MLB821", _seeds),
    (
        "validation",
        "Rows are held out",
        "MLB840 MLB051 MLB052 MLB055 MLB059 MLB080 MLB206",
        lambda inventory: _in_every_training(inventory, "validation"),
    ),
    ("hyperparameters", "Hyperparameters are configurable", "MLB822", _hyperparameters),
    ("tracking", "Experiments are tracked", "MLB823", partial(_called, "tracking")),
    ("saving", "Models are saved", "MLB824", partial(_called, "saving")),
    (
        "checkpoints",
        "Checkpoints are kept during training",
        "MLB049 MLB412 MLB413",
        partial(_in_any_training, "checkpoints"),
    ),
    ("resuming", "Training can resume", "MLB410 MLB411 MLB825", partial(_in_any_training, "resuming")),
    ("dependencies", "ML dependencies are declared and pinned", "MLB826", _dependencies),
    ("tests", "There are automated tests", "", _tests),
    ("mixed-precision", "Mixed precision is used", "MLB803", partial(_in_any_training, "mixed-precision")),
    (
        "gradient-clipping",
        "Gradients are clipped",
        "MLB842 MLB005",
        partial(_in_any_training, "gradient-clipping"),
    ),
)
_ONLY_WHERE_RELEVANT = ("mixed-precision", "gradient-clipping")
_FOR_NETWORKS = ("checkpoints", "resuming")
_NEEDS_ITS_RULES = {
    "seeds": "a seed is set, and some code may go without one",
    "hyperparameters": "some are settings, and others may be written into the code",
}
"""One sighting does not show these for the whole project."""
