"""Asks a model about a submission: its file, and what that reaches of the modules beside it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache

from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.engine.reach import Part, Piece, Run
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.discovery import found_among
from flake8_mlbugs.files.document import Document
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.explanations import Activity
from flake8_mlbugs.review.audit.configs import FORMATS, is_named_like_config
from flake8_mlbugs.review.llm import prompt
from flake8_mlbugs.review.llm.consulting import consult, critique_of
from flake8_mlbugs.review.llm.context.fence import FencedWorkspace, reached_from, sendable
from flake8_mlbugs.review.llm.context.notes import Known
from flake8_mlbugs.review.llm.context.plans import Material, Plan, Request, plan
from flake8_mlbugs.review.llm.context.texts import Texts
from flake8_mlbugs.review.llm.endpoint import Endpoint
from flake8_mlbugs.review.llm.limits import Limits
from flake8_mlbugs.review.llm.opinion import Opinion, Why
from flake8_mlbugs.review.llm.sending import Sender, Usage
from flake8_mlbugs.settings import Settings

_TOO_LONG = (Why.LINE_TOO_LONG, Why.SIZE_CAP)


class Consultant:
    """With no endpoint it only collects `requests`, and the reasons for what is `not_sent`."""

    def __init__(self, endpoint: Endpoint | None, limits: Limits) -> None:
        self._sender = Sender(endpoint, limits.jobs) if endpoint else None
        self._limits = limits
        self.requests: list[Request] = []
        self.not_sent: list[tuple[str, str]] = []

    @property
    def is_dry(self) -> bool:
        return self._sender is None

    @property
    def usage(self) -> Usage | None:
        return self._sender.usage if self._sender and self._sender.usage.requests else None

    def opinion(
        self,
        documents: Sequence[Document],
        objective: str,
        settings: Settings,
        findings: Sequence[Diagnostic],
        judged_in_part: Sequence[Activity],
        faults: Sequence[str],
    ) -> Opinion | None:
        """The submitted file comes first. None in a dry run."""
        path = documents[0].path
        planned = self._plan(documents, objective, settings, Known(findings, judged_in_part, faults))
        withheld = tuple(each.path for each in documents if each.path not in planned.texts.allowed)
        # A model that saw half of the code would misjudge the objective.
        if len(planned.requests) != 1 or any(each.why in _TOO_LONG for each in planned.not_sent):
            error = f"the code is over the limit of {self._limits.context:,} tokens (--llm-context); not sent"
            self.not_sent.append((path, error))
            return Opinion(error=error) if self._sender else None
        if not self._sender:
            self.requests += planned.requests
            self.not_sent += [(each, Why.WITHHELD.value) for each in withheld]
            return None
        [exchange] = consult(planned, self._sender, self._limits)
        if exchange.answer is None:
            return Opinion(error=exchange.error)
        return Opinion(
            model=exchange.model,
            objective_met=exchange.answer.objective_met if objective.strip() else None,
            critique=critique_of(exchange.answer),
            remarks=tuple(exchange.remarks),
            dropped=len(exchange.dropped),
            withheld=withheld,
        )

    def _plan(self, documents: Sequence[Document], objective: str, settings: Settings, known: Known) -> Plan:
        submitted, root = documents[0], os.path.dirname(documents[0].path)
        graded = {each.path for each in documents}

        @cache
        def allows(path: str) -> bool:
            # The course's own modules are not the student's work.
            is_wanted = path in graded or path.lower().endswith(tuple(FORMATS))
            return path == submitted.path or (is_wanted and _may_be_sent(path, root))

        run = _as_one(submitted, reached_from(submitted, FencedWorkspace(allows), settings, whole=True).runs)
        named = (os.path.normpath(os.path.join(root, each)) for each in sorted(run.file_names))
        configs = [
            each for each in named if each not in graded and is_named_like_config(os.path.relpath(each, root))
        ]
        configs = list(filter(allows, configs))
        allowed = filter(allows, {*graded, *run.configs, *configs})
        # Comments could argue with the model.
        texts = Texts(root, allowed, with_prose=False, loaded=documents)
        planned = plan(Material([run], texts, known, configs, objective), self._limits)
        if not texts[submitted.path].lines:  # it still needs a verdict
            opening = prompt.objective_section(texts.redacted(objective))
            message, paths = prompt.review(opening, "", self._limits.answer_tokens), (submitted.path,)
            planned.requests.append(Request(message, paths, (), paths, paths, {}))
        return planned


def _may_be_sent(path: str, root: str) -> bool:
    if not path.startswith(os.path.join(root, "")):
        return False
    target = os.path.join(root, os.path.relpath(os.path.realpath(path), os.path.realpath(root)))
    try:
        found = found_among({path, os.path.normpath(target)}, root, ConfigFinder(Overrides()))
    except UsageError:  # broken settings may have been meant to exclude it
        return False
    return path in sendable(found, root)


def _as_one(submitted: Document, runs: Sequence[Run]) -> Run:
    """Every line of the submitted file, and all that any of its programs reaches."""
    whole = Piece(submitted.path, 1, submitted.source.count("\n") + 1)
    first = runs[0] if runs else Run(submitted.path, "ML code", {})
    others = {
        piece: part for run in runs for piece, part in run.pieces.items() if piece.path != submitted.path
    }
    return first._replace(pieces={whole: Part.LOOP, **others}, unreached=())
