"""All the requests of a review, and an account of what they leave out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flake8_mlbugs.engine.reach import KINDS, Deed, Part, Piece, Run
from flake8_mlbugs.review.llm import prompt
from flake8_mlbugs.review.llm.context.configs import configs_for
from flake8_mlbugs.review.llm.context.drafts import Draft
from flake8_mlbugs.review.llm.context.listing import read_back, size_of
from flake8_mlbugs.review.llm.context.notes import Known, Notes, Place
from flake8_mlbugs.review.llm.context.packing import Packer
from flake8_mlbugs.review.llm.context.texts import Texts
from flake8_mlbugs.review.llm.limits import Limits, bytes_in
from flake8_mlbugs.review.llm.opinion import NotSent, Why

_NOTES_SHARE = 0.12
_MAX_NOTES_BYTES = 12_000


class Request(NamedTuple):
    """`files` are those whose code it is to review. `shown` has those too that it only draws on."""

    message: prompt.Message
    runs: tuple[str, ...]
    parts: tuple[str, ...]
    files: tuple[str, ...]
    shown: tuple[str, ...]
    proven: Mapping[Place, frozenset[Deed]]


class Plan(NamedTuple):
    requests: list[Request]
    not_sent: list[NotSent]
    texts: Texts


class Material(NamedTuple):
    """`configs` are the files that look like an experiment's settings."""

    runs: Sequence[Run]
    texts: Texts
    known: Known
    configs: Sequence[str] = ()
    objective: str = ""


def plan(material: Material, limits: Limits) -> Plan:
    texts = material.texts
    runs, other_configs = [], []
    for run in _worth_a_review(material.runs, material.known):
        chosen, others = configs_for(run, material.configs)
        other_configs += others
        runs.append(_with_configs(run, chosen, texts))
    files = list(dict.fromkeys(path for run in runs for path in _files_of(run, texts)))
    within_cap = set(files[: limits.max_files])
    opening = prompt.objective_section(texts.redacted(material.objective))
    room = limits.request_bytes - size_of(prompt.REVIEW + opening) - prompt.FRAMING_BYTES
    for_notes = min(int(room * _NOTES_SHARE), _MAX_NOTES_BYTES)
    packer = Packer(texts, room - for_notes)
    over_file_cap = []
    for run in runs:
        kept = {k: v for k, v in run.pieces.items() if run.path in within_cap and k.path in within_cap}
        over_file_cap += [each for each in run.pieces if each not in kept and each.path in files]
        packer.add(run._replace(pieces=kept))
    requests, over_size_cap = [], []
    reviewed: set[Piece] = set()
    left = bytes_in(limits.review_tokens)
    for draft in packer.finish():
        request = _request(draft, material.known, opening, for_notes, limits)
        if request.message.size <= left:
            left -= request.message.size
            requests.append(request)
            reviewed.update(draft.own)
        else:
            over_size_cap += draft.own
    over_size_cap += [each for each, original in packer.twins.items() if original not in reviewed]
    shown = {path for each in requests for path in each.shown}
    reached = {piece for run in runs for piece in run.pieces}
    left_out: dict[Why, Iterable[Piece]] = {
        Why.SIZE_CAP: over_size_cap,
        Why.FILE_CAP: (each for each in over_file_cap if each not in reviewed and not each.is_import),
        Why.COPY: (each for each, original in packer.twins.items() if original in reviewed),
        Why.UNREACHED: (
            each for run in runs for each in run.unreached if each.path in shown and each not in reached
        ),
    }
    not_sent = [
        *(each for why, pieces in left_out.items() for each in _by_file(pieces, why, shown)),
        *(
            NotSent(each.path, Why.LINE_TOO_LONG, (f"line {texts[each.path].numbers[each.first]}",))
            for each in packer.too_long
        ),
        *(NotSent(each, Why.UNREADABLE) for each in texts.unread),
        *(NotSent(each, Why.OTHER_CONFIG) for each in dict.fromkeys(other_configs) if each not in files),
    ]
    return Plan(requests, not_sent, texts)


def _worth_a_review(runs: Sequence[Run], known: Known) -> Iterator[Run]:
    """Scripts first: those that train and that nothing imports, those with bugs, then by kind.

    A function is a run only if no earlier run reaches it. Beside scripts it must train: an evaluation that
    none of them calls is dead code. Any other script counts if it names a file that a run names too,
    or may write a training run's data.
    """
    proper = [each for each in runs if each.kind != "script"]
    runs = [
        each
        for each in runs
        if each.kind != "script" or any(each.shares_a_file_with(run) or each.may_feed(run) for run in proper)
    ]
    buggy = {each.span.path for each in known.findings if each.severity != "info"}
    imported = {piece.path for run in runs for piece in run.pieces if piece.path != run.path}
    has_scripts = any(not run.roots and run.kind == "training" for run in runs)

    def rank(run: Run) -> tuple[object, ...]:
        size = -len(run.pieces) if run.roots else 0  # callers before what they call
        is_main = run.kind == "training" and run.path not in imported
        return bool(run.roots), not is_main, run.path not in buggy, KINDS.index(run.kind), size, run.path

    reached: set[Piece] = set()
    for run in sorted(runs, key=rank):
        is_dead = has_scripts and run.kind != "training"
        if not run.roots or not (is_dead or reached.issuperset(run.roots)):
            reached.update(run.pieces)
            yield run


def _with_configs(run: Run, paths: Sequence[str], texts: Texts) -> Run:
    readable = (each for each in map(texts.get, paths) if each and each.lines)
    configs = {Piece(each.path, 1, max(each.lines)): Part.LOOP for each in readable}
    return run._replace(pieces={**run.pieces, **configs}, key_pieces=(*run.key_pieces, *configs))


def _files_of(run: Run, texts: Texts) -> list[str]:
    order = list(Part)
    pieces = sorted(run.pieces, key=lambda each: order.index(run.pieces[each]))
    return [path for path in dict.fromkeys([run.path, *(each.path for each in pieces)]) if texts.get(path)]


def _request(draft: Draft, known: Known, opening: str, for_notes: int, limits: Limits) -> Request:
    code = draft.code()
    notes = Notes(draft, read_back(code), known)
    return Request(
        prompt.review(opening + notes.written(for_notes), code, limits.answer_tokens),
        tuple(dict.fromkeys(each.path for each in draft.runs)),
        tuple(each.value for each in draft.parts),
        tuple(dict.fromkeys(each.path for each in draft.own)),
        tuple(draft.rows),
        notes.proven(),
    )


def _by_file(pieces: Iterable[Piece], why: Why, shown: Collection[str]) -> list[NotSent]:
    """Of a file that is sent in part, the names of what is not."""
    names: dict[str, list[str]] = {}
    for piece in pieces:
        title = piece.title if piece.name else piece.owner.name if piece.owner else "statements"
        names.setdefault(piece.path, []).extend([title] if piece.path in shown else [])
    return [NotSent(path, why, tuple(dict.fromkeys(each))) for path, each in names.items()]
