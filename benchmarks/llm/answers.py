"""A folder of requests, and of the answers to them.

    runs/PROJECT/NAME.txt       the requests of a review
    checks/PROJECT/NAME.N.txt   the request that tries to refute remark N of the answer to NAME
    files/PROJECT/N-PATH.txt    for comparison, requests for one file each; PATH is percent-encoded

Each answer lies beside its request, with the suffix .json. It is checked against the saved text,
so answers stay valid when the analysis changes.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from benchmarks.llm.projects import Project
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.review.llm.answer import Answer, Refutation, Reply, parse_answer
from flake8_mlbugs.review.llm.checks.vetting import Vetted, tidy, vetted
from flake8_mlbugs.review.llm.context.texts import number_of
from flake8_mlbugs.review.llm.limits import Limits
from flake8_mlbugs.review.llm.opinion import ModelError
from flake8_mlbugs.review.llm.prompt import Message
from flake8_mlbugs.review.llm.sending import Sender
from flake8_mlbugs.review.places import span_of_row

RUNS, CHECKS, FILES, TIER_1 = "runs", "checks", "files", "tier 1"
STANDS = "stands"
_Reply = TypeVar("_Reply", bound=Reply)


class _FileRemark(Reply):
    line: int
    topic: str
    severity: str
    message: str
    suggestion: str


class _FileAnswer(Reply):
    remarks: list[_FileRemark]
    critique: str
    objective_met: bool


_SCHEMAS: dict[str, type[Reply]] = {RUNS: Answer, CHECKS: Refutation, FILES: _FileAnswer}


class Said(NamedTuple):
    """A remark or a finding. Its `fate` is STANDS, or the check that it failed."""

    project: str
    source: str
    path: str
    line: str
    message: str
    fate: str = STANDS


def unanswered(root: Path, kind: str) -> list[Path]:
    return [each for each in sorted(root.glob(f"{kind}/*/*.txt")) if _answer(each, _SCHEMAS[kind]) is None]


def ask(root: Path, kind: str, sender: Sender, limits: Limits) -> None:
    """Has an endpoint answer the requests of one kind that have no answer yet."""
    paths = unanswered(root, kind)
    messages = []
    for path in paths:
        text = _text(path)
        instructions = text[: text.index("\n\n{" if kind == FILES else "\n\n## ")]
        messages.append(
            Message(instructions, text[len(instructions) + 2 :], _SCHEMAS[kind], limits.answer_tokens)
        )
    for index, outcome in sender.send(messages):
        if outcome.reply:
            paths[index].with_suffix(".json").write_text(
                outcome.reply.model_dump_json(indent=1), encoding="utf-8"
            )
        else:
            print(f"{paths[index]}: {outcome.error}", file=sys.stderr)


def write_checks(root: Path, project: Project) -> int:
    """Gives their number. The answer to a check whose text has changed is removed."""
    wanted = {path: each.challenge.text for path, each in _vetted(root, project) if each.challenge}
    folder = root / CHECKS / project.name
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.glob("*.txt"):
        if wanted.get(path) != _text(path):
            path.with_suffix(".json").unlink(missing_ok=True)
            path.unlink()
    for path, text in wanted.items():
        path.write_bytes(text.encode())
    return len(wanted)


def said_of(root: Path, project: Project) -> Iterator[Said]:
    for each in project.review.findings:
        if each.severity != "info" and not each.code.startswith("MLB9"):
            path = Path(each.span.path).relative_to(project.folder).as_posix()
            yield Said(project.name, TIER_1, path, number_of(each.span), tidy(f"{each.code} {each.message}"))
    for check, remark in _vetted(root, project):
        if remark.challenge and (refutation := _answer(check, Refutation)):
            remark.hear(refutation)
        path, line = remark.place or (tidy(remark.claim.file), tidy(remark.claim.line))
        fate = remark.failed.name.lower() if remark.failed else STANDS
        yield Said(project.name, RUNS, path, line, tidy(remark.claim.message), fate)
    for request in sorted((root / FILES / project.name).glob("*.txt")):
        if answer := _answer(request, _FileAnswer):
            path = unquote(request.stem.partition("-")[2])
            document = read_document(str(project.folder / path))
            for one in answer.remarks:
                span = span_of_row(one.line, document)
                line, fate = (number_of(span), STANDS) if span else (str(one.line), "no such line")
                yield Said(project.name, FILES, path, line, tidy(one.message), fate)


def _vetted(root: Path, project: Project) -> Iterator[tuple[Path, Vetted]]:
    """Each remark, with the path of its check."""
    proven = {place: deeds for each in project.plan.requests for place, deeds in each.proven.items()}
    for request in sorted((root / RUNS / project.name).glob("*.txt")):
        if answer := _answer(request, Answer):
            for number, each in enumerate(vetted(answer, _text(request), proven, Limits().answer_tokens), 1):
                yield root / CHECKS / project.name / f"{request.stem}.{number:02}.txt", each


def _answer(request: Path, schema: type[_Reply]) -> _Reply | None:
    try:
        return parse_answer(request.with_suffix(".json").read_text(encoding="utf-8-sig"), schema)
    except FileNotFoundError:
        return None
    except (ModelError, UnicodeDecodeError) as error:
        print(f"{request.with_suffix('.json')}: {error}", file=sys.stderr)
        return None


def _text(path: Path) -> str:
    return path.read_bytes().decode()
