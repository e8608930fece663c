"""The calls by which a file keeps something of a run: its model, or its metrics."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field

from flake8_mlbugs.files.document import Document, Span
from flake8_mlbugs.review.audit.known_libraries import tracker_in
from flake8_mlbugs.review.outline import Outline
from flake8_mlbugs.review.places import span_of
from flake8_mlbugs.rules.advice._project import Save
from flake8_mlbugs.source.syntax import last_name

_MODEL_WORD = re.compile(
    r"model|net|clf|classifier|regressor|estimator|pipe|forest|search|saver|manager|checkpoint|ckpt|weights"
    r"|state_dict|generator|encoder|agent|booster",
    re.IGNORECASE,
)
_SAVE_METHODS = ("save_weights", "save_pretrained", "save_model", "save_checkpoint", "ModelCheckpoint")
_NOT_A_MODEL = re.compile(
    r"tokeni[sz]er|processor|config|scaler|label|vocab|features|embeddings|preds|predictions|outputs|history",
    re.IGNORECASE,
)
_RECORDS_A_RUN = re.compile(
    r"^(?:init|log(?!in)|autolog|add_scalar|track|Live$|Run$|Visdom$)"
    r"|(?:Logger|Callback|[Ww]riter|Board|Experiment)$"
)

Sighting = tuple[Span, str | None]
"""A call, and the module-level function that must be called for it to run."""


@dataclass
class Records:
    """`sightings` has the calls that surely do the "saving" of a model or the "tracking" of a run."""

    trackers: dict[str, Span] = field(default_factory=dict)
    saves: list[Save] = field(default_factory=list)
    dumps: bool = False
    """Something else is saved, which may be a model."""
    sightings: dict[str, list[Sighting]] = field(default_factory=dict)


def records_of(outline: Outline, document: Document) -> Records:
    found = Records()
    plain = [each for each in outline.functions if not each.col_offset and not each.decorator_list]

    def note(practice: str, call: ast.Call) -> None:
        around = (each.name for each in plain if each.lineno <= call.lineno <= (each.end_lineno or 0))
        function = next((name for name in around if name != "main"), None)
        found.sightings.setdefault(practice, []).append((span_of(call, document), function))

    disabled = {
        each
        for call in outline.calls
        if _is_disabled(call)
        for each in map(tracker_in, outline.meanings(call.func))
    }
    for call in outline.calls:
        meanings, name = outline.meanings(call.func), last_name(call.func)
        for meaning in meanings:
            if tracker := tracker_in(meaning):
                found.trackers.setdefault(tracker, span_of(call, document))
                if tracker not in disabled and _RECORDS_A_RUN.search(meaning.rpartition(".")[2]):
                    note("tracking", call)
        if save := _save(call, name, meanings, document):
            found.saves.append(save)
            if _saves_a_model(call, name, meanings):
                note("saving", call)
        elif name in ("save", "dump"):
            found.dumps |= not any(each.startswith(("numpy.", "json.", "yaml.")) for each in meanings)
    return found


def _is_disabled(call: ast.Call) -> bool:
    return any(
        each.arg == "mode" and getattr(each.value, "value", None) == "disabled" for each in call.keywords
    )


def _saves_a_model(call: ast.Call, name: str, meanings: tuple[str, ...]) -> bool:
    """As opposed to a tensor, a tokenizer or a scaler, which the same calls write."""
    if name == "ModelCheckpoint":
        return True
    is_function = any(each.endswith(("torch.save", "pickle.dump", "joblib.dump")) for each in meanings)
    saved = ast.unparse(call.args[0] if is_function and call.args else call.func)
    return "state_dict" in saved or (
        not _NOT_A_MODEL.search(saved) and (not is_function or bool(_MODEL_WORD.search(saved)))
    )


def _save(call: ast.Call, name: str, meanings: tuple[str, ...], document: Document) -> Save | None:
    """A call that writes a model, by its name and by what its object is called."""
    path: ast.expr | None = None
    if name in ("save", "dump") and any(
        each.startswith(("torch.", "pickle.")) or "joblib" in each for each in meanings
    ):
        if not call.args or (name == "dump" and not _MODEL_WORD.search(ast.unparse(call))):
            return None
        path = call.args[1] if len(call.args) > 1 else None
    elif name in _SAVE_METHODS or (
        name == "save"
        and isinstance(call.func, ast.Attribute)
        and _MODEL_WORD.search(last_name(call.func.value))
    ):
        path = next(iter(call.args), None) or next(
            (each.value for each in call.keywords if each.arg == "filepath"), None
        )
    else:
        return None
    if isinstance(path, ast.Call) and last_name(path.func) == "open" and path.args:
        path = path.args[0]
    literal = path.value if isinstance(path, ast.Constant) and isinstance(path.value, str) else None
    return Save(span_of(call, document), literal if literal and "{" not in literal else None)
