"""A review as JSON. Paths start at the reviewed folder."""

from __future__ import annotations

import json
from functools import partial

from flake8_mlbugs.cli.reports import llm_notes
from flake8_mlbugs.cli.reports.records import (
    Record,
    ShowPath,
    activity_record,
    finding_record,
    opinion_record,
    place_record,
)
from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.files.reading import is_notebook
from flake8_mlbugs.review.audit.auditor import Review
from flake8_mlbugs.review.audit.dependencies.entries import Role
from flake8_mlbugs.review.audit.inventory import Inventory
from flake8_mlbugs.review.audit.known_libraries import PACKAGES
from flake8_mlbugs.review.audit.ranking import fix_of, urgent
from flake8_mlbugs.review.audit.second_tier import SecondTier


def render(review: Review) -> str:
    show = partial(relative, root=review.inventory.root)
    llm = review.llm
    record = {
        "version": 1,
        "root": review.inventory.root,
        "tier": 2 if llm and llm.answered else 1,
        "first": [topic.code for topic in urgent(review.topics)],
        "in_baseline": len(review.accepted),
        "in_preview": review.in_preview,
        "findings": [
            {
                **finding_record(each, show),
                "group": topic.group,
                "harm": topic.harm.name,
                "why": topic.why,
                "fix": fix_of(each),
            }
            for topic in review.topics
            for each in topic.findings
        ],
        "judged_in_part": [activity_record(each, show) for each in review.judged_in_part],
        "checklist": [
            {"name": name, "title": title, "status": status, "detail": detail, **place_record(span, show)}
            for name, title, status, detail, span in review.checklist
        ],
        "inventory": inventory_record(review.inventory, show),
        "llm": llm and _llm_record(llm, show),
    }
    return json.dumps(record, indent=2) + "\n"


def _llm_record(llm: SecondTier, show: ShowPath) -> Record:
    return {
        "files": [{"file": show(path), **opinion_record(each, show)} for path, each in llm.opinions.items()],
        "over_cap": list(map(show, llm.over_cap)),
        "requests": [
            {
                "runs": list(map(show, each.request.runs)),
                "parts": each.request.parts,
                "files": list(map(show, each.request.files)),
                "bytes": each.request.message.size,
                "error": each.error,
            }
            for each in llm.exchanges
        ],
        "not_sent": [
            {"file": show(each.path), "reason": llm_notes.name_of(each.why), "names": each.names}
            for each in llm.not_sent
        ],
        "dropped": [
            {
                "file": show(each.path),
                "cited": each.line,
                "message": each.message,
                "check": llm_notes.name_of(each.failed),
                "detail": each.detail,
            }
            for exchange in llm.exchanges
            for each in exchange.dropped
        ],
        "usage": vars(llm.usage),
    }


def inventory_record(inventory: Inventory, show: ShowPath) -> Record:
    surveys, imported = inventory.surveys, inventory.imported()
    # A lock file also lists what the project's dependencies need.
    listed = {each.package for each in inventory.declared.dependencies if each.spec.role is Role.DECLARES}
    names = [*imported, *(name for name in PACKAGES if name not in imported and PACKAGES[name][0] in listed)]
    return {
        "files": len(surveys),
        "frameworks": [
            {
                "name": PACKAGES[name][0],
                "imported_in": len(imported.get(name, ())),
                "declared": [
                    {
                        "package": each.package,
                        "version": each.spec.version,
                        "pinned": bool(each.spec.pinned),
                        "file": show(each.span.path),
                    }
                    for each in inventory.declarations(name)
                ],
            }
            for name in names
        ],
        "models": [
            {"name": name, **place_record(span, show)}
            for each in surveys
            for name, span in each.models.items()
        ],
        "training_scripts": [place_record(each.training, show) for each in surveys if each.is_script],
        "training_code": [
            place_record(each.training, show) for each in surveys if each.training and not each.is_script
        ],
        "notebooks": [show(each.path) for each in surveys if is_notebook(each.path)],
        "configs": [
            {
                "file": show(each.path),
                "format": each.format,
                "sets_seed": bool(each.seed),
                "sets_hyperparameters": bool(each.hyperparameter),
            }
            for each in inventory.all_configs()
        ],
        "trackers": [
            {"name": name, **place_record(span, show)} for name, span in inventory.trackers().items()
        ],
        "unread": [{"file": show(path), "reason": reason} for path, reason in inventory.unread.items()],
    }
