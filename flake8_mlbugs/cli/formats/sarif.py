"""SARIF 2.1.0, with the trail of evidence as related locations."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from flake8_mlbugs import __version__
from flake8_mlbugs.cli.formats.outcome import Outcome
from flake8_mlbugs.config.patterns import posix, repository_root
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import SEVERITIES, Diagnostic
from flake8_mlbugs.rules import rules_with
from flake8_mlbugs.rules.base import Rule

Json = dict[str, Any]

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_ROOT = "%SRCROOT%"


def write(outcome: Outcome, stream: TextIO) -> None:
    root = _source_root()
    codes = {one.code for one in outcome.diagnostics}
    rules = [_rule(rule) for rule in rules_with(codes)]
    run = {
        "tool": {"driver": {"name": "mlbugs", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": Path(root).as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(one, fingerprint, root) for one, fingerprint in outcome.fingerprinted(root)],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    stream.write(json.dumps(log, indent=2) + "\n")


def _source_root() -> str:
    """Code scanning reads paths from the top of the repository, wherever the command ran."""
    cwd = os.getcwd()
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or cwd)  # a checkout may lack .git
    return repository_root(cwd) or (workspace if Path(cwd).is_relative_to(workspace) else cwd)


def _rule(rule: Rule) -> Json:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.manual, "markdown": rule.manual},
        "defaultConfiguration": {"level": _LEVELS[SEVERITIES[rule.level]]},
    }


def _result(diagnostic: Diagnostic, fingerprint: str, root: str) -> Json:
    result = {
        "ruleId": diagnostic.code,
        "level": _LEVELS[diagnostic.severity],
        "message": _message(diagnostic.message, diagnostic.span),
        "locations": [_location(diagnostic.span, root)],
        "relatedLocations": [
            {"id": number, "message": _message(note.message, note.span), **_location(note.span, root)}
            for number, note in enumerate(diagnostic.evidence, 1)
        ],
        "partialFingerprints": {"mlbugs/v1": fingerprint},
    }
    # Rows of a cell are not rows of the notebook's JSON: a tool that applied such a fix would ruin the file.
    if diagnostic.fix and diagnostic.span.cell is None:
        replacements = [
            {"deletedRegion": _region(one.span), "insertedContent": {"text": one.content}}
            for one in diagnostic.fix.replacements
        ]
        change = {"artifactLocation": _artifact(diagnostic.span.path, root), "replacements": replacements}
        result["fixes"] = [{"description": _message(diagnostic.fix.message), "artifactChanges": [change]}]
    return result


def _message(text: str, span: Span | None = None) -> Json:
    """SARIF reads `{0}` as a placeholder and `[text](target)` as a link."""
    text = text.replace("{", "{{").replace("}", "}}")
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text if span is None or span.cell is None else f"cell {span.cell}: {text}"}


def _location(span: Span, root: str) -> Json:
    artifact = _artifact(span.path, root)
    location: Json = {"physicalLocation": {"artifactLocation": artifact, "region": _region(span)}}
    if span.cell is not None:
        location["properties"] = {"cell": span.cell}
    return location


def _artifact(path: str, root: str) -> Json:
    shown = path.removeprefix(os.path.join(root, ""))
    if os.path.isabs(shown):
        return {"uri": Path(path).as_uri()}
    return {"uri": quote(os.fsencode(posix(shown))), "uriBaseId": _ROOT}


def _region(span: Span) -> Json:
    return {
        "startLine": span.row,
        "startColumn": span.column,
        "endLine": span.end_row,
        "endColumn": span.end_column,
    }
