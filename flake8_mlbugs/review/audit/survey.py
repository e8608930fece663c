"""What one script or notebook adds to the inventory."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field

from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.kinds import Object
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import READY_MADE
from flake8_mlbugs.files.document import Document, Span
from flake8_mlbugs.queries.intent import vocabulary
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.training import trainings
from flake8_mlbugs.review.analysing import analysed
from flake8_mlbugs.review.audit.configs import ConfigFile
from flake8_mlbugs.review.audit.dependencies.declarations import Placed
from flake8_mlbugs.review.audit.dependencies.in_code import installs_of
from flake8_mlbugs.review.audit.known_libraries import PACKAGES
from flake8_mlbugs.review.audit.options import assigns_seed, command_line_options
from flake8_mlbugs.review.audit.practices import practices_seen
from flake8_mlbugs.review.audit.records import Records, records_of
from flake8_mlbugs.review.outline import Outline
from flake8_mlbugs.review.places import span_of
from flake8_mlbugs.session import Session
from flake8_mlbugs.source import triage
from flake8_mlbugs.source.syntax import last_name
from flake8_mlbugs.source.testcases import is_named_for_tests, tests_of

_NETWORKS = frozenset(
    {roles.MODULE, "keras.layers.Layer", "flax.linen.Module", "flax.nnx.Module", "equinox.Module"}
)
_TRACKER_HINT = re.compile(
    r"tensor ?board|wandb|mlflow|(?:add|write) scalars?|log metrics?|(?:summary|metric) writer"
    r"|report to|training arguments"
)
_SAVE_HINT = re.compile(r"checkpoint|ckpt|\bsave (?:model|state|weights|network)|onnx|log model|orbax")
_LOADS_SETTINGS = re.compile(r"yaml|hydra|omega ?conf|toml|config|\bcfg\b|params|settings|lightning cli")
_ASSERTS = re.compile(r"assert|\braises\b|\bexpect|\bcheck_")


@dataclass
class Survey:
    """`practices` holds the first place where the run shows each item of the checklist."""

    path: str
    has_tests: bool = False
    is_test: bool = False
    is_ml: bool = False
    imports: dict[str, Span] = field(default_factory=dict)
    models: dict[str, Span] = field(default_factory=dict)
    training: Span | None = None
    is_script: bool = False
    trains_a_network: bool = False
    may_track: bool = False
    may_save: bool = False
    options: ConfigFile | None = None
    practices: dict[str, Span] = field(default_factory=dict)
    records: Records = field(default_factory=Records)
    names_read: set[str] = field(default_factory=set)
    installs: list[Placed] = field(default_factory=list)
    assigns_seed: bool = False
    loads_settings: bool = False
    asserts: bool = False


def survey(document: Document, session: Session) -> Survey:
    found = Survey(document.path)
    project = document.tree and session.project(document.source, document.path, document.tree)
    if not project or not document.tree:
        return Survey(document.path, may_track=True, may_save=True)  # it may hold anything
    tests = tests_of(project.checked)
    found.has_tests = bool(tests.definitions)
    found.asserts = found.has_tests and bool(_ASSERTS.search(document.source))
    if tests.fill_the_file or (found.has_tests and is_named_for_tests(document.path)):
        found.is_test = True
        return found
    signs = {each: triage.look_for_ml(each) for each in project.programs()}
    found.is_ml = triage.ML.PRESENT in signs.values()
    try:
        _read_outline(found, Outline(document.tree), document)
    except RecursionError:
        return found
    words = vocabulary(project.checked)
    found.loads_settings = bool(_LOADS_SETTINGS.search(words))
    found.assigns_seed = "seed" in words and any(map(assigns_seed, ast.walk(document.tree)))
    found.may_track = bool(_TRACKER_HINT.search(words))
    found.may_save = found.records.dumps or (not found.records.saves and bool(_SAVE_HINT.search(words)))
    for program in analysed([each for each in signs if signs[each] is not triage.ML.ABSENT], session):
        found.is_ml |= not triage.ML_LIBRARIES.isdisjoint(program.libraries)
        if found.is_ml:
            _read_facts(found, program, document)
    return found


def _read_outline(found: Survey, outline: Outline, document: Document) -> None:
    # An import at the top level comes first: it shows that the library is not optional.
    for name, node in sorted(outline.imports(), key=lambda each: getattr(each.node, "col_offset", 0) > 0):
        if (root := name.partition(".")[0]) in PACKAGES and root not in found.imports:
            found.imports[root] = span_of(node, document)
    found.installs = list(installs_of(document, outline.calls))
    found.names_read = {last_name(each) for each in outline.reads}
    found.names_read.update(each.name.rpartition(".")[2] for each in outline.imports())
    found.options = command_line_options(outline, document)
    found.records = records_of(outline, document)


def _read_facts(found: Survey, program: Program, document: Document) -> None:
    for each in program.definitions:
        if isinstance(each, Class) and not _NETWORKS.isdisjoint(each.instance_types):
            if not each.node.name.endswith("Loss"):
                found.models.setdefault(each.node.name, span_of(each.node, document))
    for made in program.events(Constructed):
        if made.at.module is program.module and _is_library_model(made.instance):
            found.models.setdefault(_model_name(made.at), span_of(made.at.node, document))
    runs = program.shared(trainings)
    if run := next((each for each in runs if each.is_whole_run), None) or next(iter(runs), None):
        if not found.training or (run.is_whole_run and not found.is_script):
            found.training, found.is_script = span_of(run.at.node, document), run.is_whole_run
    found.trains_a_network |= any(each.library not in ("sklearn", "") for each in runs)
    # These frameworks log and save checkpoints unless they are told not to.
    managed = any(each.library == "trainer" for each in runs)
    found.may_track |= managed
    found.may_save |= managed
    for practice, sites in practices_seen(program).items():
        if at := next(filter(None, (in_checked_file(program, each) for each in sites)), None):
            found.practices.setdefault(practice, span_of(at.node, document))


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


def _is_library_model(instance: Object) -> bool:
    types = instance.types
    if (
        instance.cls
        or roles.SEARCH in types
        or (instance.origin and instance.origin.name.endswith("load_model"))
    ):
        return False
    return roles.ESTIMATOR in types or READY_MADE in types or "keras.Model" in types
