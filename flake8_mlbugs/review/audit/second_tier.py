"""Chooses the files that a review sends to a model, and collects its opinions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.review.audit.inventory import Inventory
from flake8_mlbugs.review.llm.cache import AnswerCache
from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.opinion import Opinion
from flake8_mlbugs.review.places import line_label

DEFAULT_MAX_FILES = 20


class SecondTier(NamedTuple):
    """`over_cap` are the ML files that were left out."""

    opinions: dict[str, Opinion]
    over_cap: list[str]

    @property
    def answered(self) -> int:
        return sum(each.error is None for each in self.opinions.values())


def ask_model(
    inventory: Inventory, findings: Sequence[Diagnostic], endpoint: Endpoint, cap: int, *, use_cache: bool
) -> SecondTier:
    from flake8_mlbugs.review.llm.consulting import Consultant

    buggy = {each.span.path for each in findings if each.severity != "info"}
    candidates = [
        each for each in inventory.surveys if each.is_ml and _may_be_sent(each.path, inventory.root)
    ]
    candidates.sort(key=lambda each: (each.path not in buggy, not each.training, not each.models))
    paths = [each.path for each in candidates]
    consultant = Consultant(endpoint, AnswerCache() if use_cache else None)
    opinions = {}
    for path in paths[:cap]:
        known = [
            f"{line_label(each.span)}: {each.code} {each.message}"
            for each in findings
            if each.span.path == path
        ]
        try:
            opinions[path] = consultant.opinion(read_document(path), "", known)
        except UnreadableError as error:
            opinions[path] = Opinion(error=f"the file cannot be read: {error}")
    return SecondTier(opinions, paths[cap:])


def _may_be_sent(path: str, root: str) -> bool:
    """Nothing hidden or outside the project, by its name or by where it leads: ".." starts with a dot too."""
    routes = os.path.relpath(path, root), os.path.relpath(os.path.realpath(path), os.path.realpath(root))
    return not any(step.startswith(".") for route in routes for step in route.split(os.sep))
