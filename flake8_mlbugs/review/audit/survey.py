"""What one script or notebook adds to the inventory."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from flake8_mlbugs.analysis import estimators, hints, roles
from flake8_mlbugs.analysis.call import Call
from flake8_mlbugs.analysis.definitions import Class
from flake8_mlbugs.analysis.events.fitting import ModelFitted, Predicted, RowsSplit
from flake8_mlbugs.analysis.events.keras import LayerCalled
from flake8_mlbugs.analysis.events.loading import SeedSet
from flake8_mlbugs.analysis.events.modules import READY_MADE
from flake8_mlbugs.analysis.events.training import AUTOCAST, Forward, GradientsClipped
from flake8_mlbugs.analysis.facts import Facts, in_checked_file
from flake8_mlbugs.analysis.notes import Constructed
from flake8_mlbugs.analysis.sites import Site
from flake8_mlbugs.analysis.values import Object, Value, constant
from flake8_mlbugs.checker import open_project
from flake8_mlbugs.files.document import Document, Span
from flake8_mlbugs.project import triage
from flake8_mlbugs.project.testcases import is_named_for_tests, tests_of
from flake8_mlbugs.review.analysing import facts_of
from flake8_mlbugs.review.audit.configs import ConfigFile, is_hyperparameter, is_seed
from flake8_mlbugs.review.audit.known_libraries import PACKAGES, tracker_in
from flake8_mlbugs.review.outline import Outline, last_name
from flake8_mlbugs.review.places import span_of
from flake8_mlbugs.rules.advice._project import Save
from flake8_mlbugs.rules.advice._training import trainings
from flake8_mlbugs.rules.advice._vocabulary import vocabulary
from flake8_mlbugs.settings import Settings

_NETWORKS = frozenset(
    {roles.MODULE, "keras.layers.Layer", "flax.linen.Module", "flax.nnx.Module", "equinox.Module"}
)
_MODEL_WORD = re.compile(
    r"model|net|clf|classifier|regressor|estimator|pipe|forest|search|saver|manager|checkpoint|ckpt|weights"
    r"|state_dict|generator|encoder|agent|booster",
    re.IGNORECASE,
)
_SAVE_METHODS = ("save_weights", "save_pretrained", "save_model", "save_checkpoint", "ModelCheckpoint")
_TRACKER_HINT = re.compile(
    r"tensor ?board|wandb|mlflow|(?:add|write) scalars?|log metrics?|(?:summary|metric) writer"
    r"|report to|training arguments"
)
_SAVE_HINT = re.compile(r"checkpoint|ckpt|\bsave (?:model|state|weights|network)|onnx|log model|orbax")


@dataclass
class Survey:
    """`practices` holds the first place where each item of the checklist is seen."""

    path: str
    has_tests: bool = False
    is_ml: bool = False
    imports: dict[str, Span] = field(default_factory=dict)
    models: dict[str, Span] = field(default_factory=dict)
    training: Span | None = None
    is_script: bool = False
    trackers: dict[str, Span] = field(default_factory=dict)
    may_track: bool = False
    saves: list[Save] = field(default_factory=list)
    may_save: bool = False
    options: ConfigFile | None = None
    practices: dict[str, Span] = field(default_factory=dict)


def survey(document: Document, settings: Settings) -> Survey:
    found = Survey(document.path)
    project = document.tree and open_project(document.source, document.path, settings, document.tree)
    if not project or not document.tree:
        return Survey(document.path, may_track=True, may_save=True)  # it may hold anything
    tests = tests_of(project.checked)
    found.has_tests = bool(tests.definitions)
    if tests.fill_the_file or (found.has_tests and is_named_for_tests(document.path)):
        return found
    found.is_ml = triage.shows_ml(project)
    try:
        _read_outline(found, Outline(document.tree), document)
    except RecursionError:
        return found
    words = vocabulary(project.checked)
    found.may_track = bool(_TRACKER_HINT.search(words))
    found.may_save |= not found.saves and bool(_SAVE_HINT.search(words))
    if found.is_ml and (facts := facts_of(document, settings)):
        _read_facts(found, facts, document)
    return found


def _read_outline(found: Survey, outline: Outline, document: Document) -> None:
    # An import at the top level comes first: it shows that the library is not optional.
    for name, node in sorted(outline.imports(), key=lambda each: getattr(each.node, "col_offset", 0) > 0):
        if (root := name.partition(".")[0]) in PACKAGES and root not in found.imports:
            found.imports[root] = span_of(node, document)
    options: dict[str, ast.Call] = {}
    kind = ""
    for call in outline.calls:
        meanings, name = outline.meanings(call.func), last_name(call.func)
        for tracker in filter(None, map(tracker_in, meanings)):
            found.trackers.setdefault(tracker, span_of(call, document))
        if save := _save(call, name, meanings, document):
            found.saves.append(save)
        elif name in ("save", "dump") and not any(
            each.startswith(("numpy.", "json.", "yaml.")) for each in meanings
        ):
            found.may_save = True
        if name == "add_argument" or name.startswith("DEFINE_") or "click.option" in meanings:
            kind = {"add_argument": "argparse", "option": "click"}.get(name, "absl flags")
            for each in call.args[:2] if name in ("add_argument", "option") else call.args[:1]:
                options.setdefault(str(getattr(each, "value", "")), call)
    seed = next((call for flag, call in options.items() if is_seed(flag)), None)
    tuned = next((call for flag, call in options.items() if is_hyperparameter(flag)), None)
    if seed or tuned:
        seed_at, tuned_at = (span_of(each, document) if each else None for each in (seed, tuned))
        found.options = ConfigFile(document.path, kind, seed_at, tuned_at)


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


def _read_facts(found: Survey, facts: Facts, document: Document) -> None:
    for each in facts.definitions:
        if isinstance(each, Class) and not _NETWORKS.isdisjoint(each.instance_types):
            if not each.node.name.endswith("Loss"):
                found.models.setdefault(each.node.name, span_of(each.node, document))
    for made in facts.events(Constructed):
        if made.at.module is facts.module and _is_library_model(made.instance):
            found.models.setdefault(_model_name(made.at), span_of(made.at.node, document))
    runs = facts.shared(trainings)
    if run := next((each for each in runs if each.is_whole_run), None) or next(iter(runs), None):
        found.training, found.is_script = span_of(run.at.node, document), run.is_whole_run
    # These frameworks log and save checkpoints unless they are told not to.
    managed = any(each.library == "trainer" for each in runs)
    found.may_track |= managed
    found.may_save |= managed
    seeded: list[Site] = [each.at for each in facts.events(SeedSet)]
    seeded += [each.at for each in facts.events(Constructed) if _is_seeded(each.at.keywords)]
    seeded += [each for each in facts.calls("train_test_split") if _is_seeded(each.keywords)]
    evidence: dict[str, list[Site]] = {
        "seeds": seeded + list(facts.calls("key_from_seed")),
        "validation": [each.at for each in facts.events(RowsSplit)]
        + [each.at for each in facts.events(ModelFitted) if each.validation]
        + _evaluations(facts),
        "mixed-precision": [
            cast.at for each in facts.events(Forward) if (cast := each.at.ambient.get(AUTOCAST))
        ],
        "gradient-clipping": [each.at for each in facts.events(GradientsClipped)],
    }
    for practice, sites in evidence.items():
        if at := next(filter(None, (in_checked_file(facts, each) for each in sites)), None):
            found.practices[practice] = span_of(at.node, document)


def _evaluations(facts: Facts) -> list[Site]:
    """Where a model is run on rows that are called validation or test data."""
    runs = [each.at for kind in (Forward, LayerCalled) for each in facts.events(kind)]
    loops = [loop for at in runs for loop in at.loops if loop.iterable]
    found = [loop.at for loop in loops if loop.iterable and _is_held_out(loop.iterable)]
    return found + [each.at for each in facts.events(Predicted) if _is_held_out(each.features)]


def _is_held_out(rows: Value) -> bool:
    """Also through `enumerate` or `tqdm`."""
    wrapped = rows.origin.args[:1] if rows.origin and not rows.names else []
    return any(hints.named(each, hints.EVALUATION) for each in (rows, *wrapped))


def _model_name(made: Call) -> str:
    """Its class; for a Keras model that is put together from layers, also the function that does so."""
    name = made.name.removesuffix(".from_pretrained").rpartition(".")[2]
    if (
        name == "from_pretrained"
        and isinstance(made.node, ast.Call)
        and isinstance(made.node.func, ast.Attribute)
    ):
        return last_name(made.node.func.value)
    builder = made.running_function
    if name not in ("Model", "Sequential"):
        return name
    return f"keras.{name} in {builder.name}()" if builder else f"keras.{name}"


def _is_seeded(keywords: Mapping[str, Value]) -> bool:
    return "random_state" in keywords and constant(keywords["random_state"], True) is not None


def _is_library_model(instance: Object) -> bool:
    types = instance.types
    if (
        instance.cls
        or estimators.SEARCH in types
        or (instance.origin and instance.origin.name.endswith("load_model"))
    ):
        return False
    return estimators.ESTIMATOR in types or READY_MADE in types or "keras.Model" in types
