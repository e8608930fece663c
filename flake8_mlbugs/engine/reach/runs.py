"""Finds the run that a file starts, and all that belongs to it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Object, Value
from flake8_mlbugs.core.values.sites import Entry, Invocation, Region, Site
from flake8_mlbugs.domain import events
from flake8_mlbugs.engine.coverage import reason_of
from flake8_mlbugs.engine.reach.code import ReachedCode, digests_of
from flake8_mlbugs.engine.reach.configs import choosing_configs, classes_named_in, default_config
from flake8_mlbugs.engine.reach.facts import facts_of
from flake8_mlbugs.engine.reach.parts import parts_of
from flake8_mlbugs.engine.reach.pieces import layout_of
from flake8_mlbugs.engine.reach.proofs import proofs_of
from flake8_mlbugs.engine.reach.records import Fact, Kind, Part, Piece, Run
from flake8_mlbugs.queries.activities import activities
from flake8_mlbugs.queries.gaps import unseen_behind
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.syntax import nodes_in
from flake8_mlbugs.source.testcases import tests_of

# Where the analysis saw no activity, the names of the calls tell what a script is for.
_TRAINS = frozenset(
    {"backward", "fit", "fit_generator", "train", "train_on_batch", "apply_gradients", "learn"}
)
_LOADS = frozenset(
    {"load_state_dict", "load_from_checkpoint", "from_pretrained", "load_model", "load_weights"}
)
_PREDICTS = frozenset({"generate", "predict", "predict_proba", "no_grad", "inference_mode", "eval"})
_SAVES = frozenset({"save", "savez", "dump", "to_csv", "to_json", "to_parquet", "save_to_disk", "flow"})
_FORMAT_SAVED_BY = {
    "to_csv": ".csv",
    "to_parquet": ".parquet",
    "to_feather": ".feather",
    "to_excel": ".xlsx",
    "savez": ".npz",
    "savez_compressed": ".npz",
}
_LEARNING_LIBRARIES = frozenset({"sklearn", "imblearn", "transformers", "datasets", "keras", "tensorflow"})
"""Those that prepare data for a model, where NumPy and pandas prepare it for anything."""
_PART_OF_EVENT: dict[Any, Part] = {
    **dict.fromkeys((events.Step, events.Backward, events.LossComputed, events.LossApplied), Part.LOOP),
    **dict.fromkeys((events.LoaderBuilt, events.RowsSplit, events.StepFitted, events.Resampled), Part.DATA),
    **dict.fromkeys((events.MetricComputed, events.Predicted), Part.EVALUATION),
}
_MAKES_BATCHES = ("__getitem__", "__iter__")
_FILE_NAME = re.compile(r"(?:[\w.-]*/)+[\w.-]+/?|[\w.-]+\.[a-zA-Z]\w{1,7}")
_COMMON_METHODS = frozenset(name for kind in (dict, list, str, set) for name in dir(kind))


def run_of(program: Program) -> Run | None:
    """The script that the file is; else its functions that train or evaluate and that it does not call.

    The analysis must have kept its assignments.
    """
    script = _Reach(program, _statements(program))
    if kind := script.kind_of_script():
        return script.as_run(kind, ())
    entries = {each.at.entry for each in program.shared(activities)}
    roots = [each.function for each in program.events(Entry) if each in entries and each.function]
    pieces = tuple(dict.fromkeys(filter(None, (_piece_at(each.at) for each in roots))))
    pieces = tuple(each for each in pieces if each in layout_of(program.module).nodes)
    reach = _Reach(program, pieces, with_body=False)
    if kind := reach.kind_seen():
        return reach.as_run(kind, pieces)
    return script.as_run("script", ()) if _does_something(program) else None


def whole_file(program: Program) -> Run:
    """Everything in the file, called or not, and what that reaches."""
    reach = _Reach(program, layout_of(program.module).nodes)
    return reach.as_run(reach.kind_seen() or "ML code", ())


def _statements(program: Program) -> Iterator[Piece]:
    """A decorated function is handed to its decorator, which may be what starts it."""
    tests = tests_of(program.module).definitions
    for piece, nodes in layout_of(program.module).nodes.items():
        is_command = any(map(_registers_a_command, getattr(nodes[0], "decorator_list", ())))
        if not piece.owner and (not piece.name or is_command) and nodes[0] not in tests:
            yield piece


def _does_something(program: Program) -> bool:
    """As opposed to a module that only defines things, and gives some of them other names."""
    nodes = layout_of(program.module).nodes
    return any(
        piece.name
        or isinstance(node, ast.For | ast.While | ast.With)
        or isinstance(getattr(node, "value", None), ast.Call)
        for piece in _statements(program)
        for node in statements_in(nodes[piece])
    )


def _registers_a_command(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return getattr(called, "attr", "") in ("command", "main", "automain", "cell", "local_entrypoint")


def _invocations_by_entry(program: Program) -> dict[Region, list[Invocation]]:
    found: dict[Region, list[Invocation]] = {}
    for each in program.invocations:
        found.setdefault(each.root, []).append(each)
    return found


def _piece_at(at: Site) -> Piece | None:
    return layout_of(at.module).at(at.line)


class _Reach:
    """Some pieces of the checked file, what they lead to, and the analysis' entries among that."""

    def __init__(self, program: Program, start: Iterable[Piece], *, with_body: bool = True) -> None:
        self._program = program
        self._code = ReachedCode(program.project)
        self._entries: set[Entry] = set()
        self._invocations: list[Invocation] = []
        for piece in start:
            self._code.add_piece(program.module, piece)
        # A function that only a library calls, as `mp.spawn` does, was run as an entry of its own.
        reached = [program.body] if with_body else []
        while True:
            for entry in reached:
                self._take_in(entry)
            self._code.close()
            reached = [
                each for each in program.events(Entry) if each not in self._entries and self._is_reached(each)
            ]
            if not reached:
                break
        sites = sorted(
            (each for each in program.all_calls() if each.entry in self._entries), key=lambda each: each.born
        )
        self._default_config = default_config(program.project, self._invocations)
        self._configs = list(dict.fromkeys([*self._default_config, *choosing_configs(sites)]))
        for name in dict.fromkeys(name for each in self._configs for name in classes_named_in(each)):
            self._code.add_definitions(name, is_method=False)
        self._code.close()

    def _is_reached(self, entry: Entry) -> bool:
        start = entry.function.at if entry.function else entry.caller.at if entry.caller else None
        return start is not None and _piece_at(start) in self._code.modules

    def _take_in(self, entry: Entry) -> None:
        self._entries.add(entry)
        invocations = self._program.shared(_invocations_by_entry).get(entry, [])
        self._invocations += invocations
        functions = [each.function for each in invocations]
        names = set()
        for unseen in self._program.events(Unseen, entry):
            if isinstance(unseen.callee, Function):
                functions.append(unseen.callee)
            elif (
                unseen.reason is Reason.CALL and unseen.at.is_method and _is_of_unknown_class(unseen.at.first)
            ):
                names.add(unseen.at.name)
        for function in dict.fromkeys(functions):
            self._code.add(function.at.module, function.node)
        self._code.close()
        for name in sorted(names - _COMMON_METHODS - self._program.models.driving_calls):
            if name.isidentifier():
                self._code.add_definitions(name, is_method=True)

    def kind_seen(self) -> Kind | None:
        kinds = {each.kind for each in self._program.shared(activities) if each.at.entry in self._entries}
        return "training" if kinds - {"evaluation", "batch loop"} else "evaluation" if kinds else None

    def kind_of_script(self) -> Kind | None:
        calls = self._code.calls
        if kind := self.kind_seen():
            return kind
        if not _does_something(self._program):
            return None
        if not calls.isdisjoint(_TRAINS):
            return "training"
        if not calls.isdisjoint(_LOADS) and not calls.isdisjoint(_PREDICTS):
            return "inference"
        if not calls.isdisjoint(_SAVES) and not _LEARNING_LIBRARIES.isdisjoint(self._program.libraries):
            return "data preparation"
        return None

    def as_run(self, kind: Kind, roots: tuple[Piece, ...]) -> Run:
        self._code.finish()
        program, modules = self._program, self._code.modules
        mentions = {
            piece: frozenset(
                name for each in digests_of(module, piece) for name in each.names | each.attributes
            )
            for piece, module in modules.items()
        }
        return Run(
            program.module.shown_path,
            kind,
            parts_of(mentions, self._parts_seen()),
            roots,
            tuple(each for each in dict.fromkeys(self._key_pieces()) if each and each in modules),
            mentions,
            tuple(self._unreached()),
            frozenset(self._file_names()),
            tuple(each.path for each in self._configs),
            frozenset(each.path for each in self._default_config),
            tuple(facts_of(program, self._entries)),
            tuple(dict.fromkeys(self._gaps())),
            tuple(dict.fromkeys(proofs_of(program, program.shared(activities), self._entries))),
            frozenset(suffix for call, suffix in _FORMAT_SAVED_BY.items() if call in self._code.calls),
        )

    def _sites(self, kind: Any) -> Iterator[Site]:
        return (each.at for each in self._program.events(kind) if each.at.entry in self._entries)

    def _parts_seen(self) -> dict[Piece, Part]:
        own = (each for each in self._code.modules if each.path == self._program.module.shown_path)
        parts = {each: Part.LOOP for each in own if not each.name and not each.owner}
        for each in self._program.shared(activities):
            if piece := _piece_at(each.at):
                parts.setdefault(piece, Part.EVALUATION if each.kind == "evaluation" else Part.LOOP)
        for kind, part in _PART_OF_EVENT.items():
            for piece in filter(None, map(_piece_at, self._sites(kind))):
                parts.setdefault(piece, part)
        return parts

    def _key_pieces(self) -> Iterator[Piece | None]:
        for kind in (events.LossComputed, events.LossApplied, events.Backward, events.Step):
            yield from map(_piece_at, self._sites(kind))
        forwards = {each.node for each in self._sites(events.Forward)}
        for each in self._invocations:
            if each.at.node in forwards or each.function.name in _MAKES_BATCHES:
                yield _piece_at(each.function.at)
        for loader in self._program.events(events.LoaderBuilt):
            collate = loader.at.keywords.get("collate_fn")
            if isinstance(collate, Function):
                yield _piece_at(collate.at)
        yield from (each for each in self._code.modules if each.name in _MAKES_BATCHES)

    def _unreached(self) -> Iterator[Piece]:
        reached = self._code.modules
        for module in dict.fromkeys(reached.values()):
            for piece in layout_of(module).nodes:
                if piece.name and piece not in reached and (not piece.owner or piece.owner in reached):
                    yield piece

    def _file_names(self) -> Iterator[str]:
        for piece, module in self._code.modules.items():
            layout = layout_of(module)
            for node in nodes_in(layout.nodes[piece] if piece not in layout.members else ()):
                if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                    if len(text) < 200 and _FILE_NAME.fullmatch(text):
                        yield text

    def _gaps(self) -> Iterator[Fact]:
        """Beside those that held a rule back, which the check reports: what hid a loss's inputs."""
        for loss in self._program.events(events.LossComputed):
            if loss.at.entry in self._entries:
                for role, value in (("prediction", loss.prediction), ("target", loss.target)):
                    by = unseen_behind(value, loss.at) if value else None
                    if by and by.reason not in (Reason.CALLER, Reason.CONFIG):
                        question = f"{reason_of(by)}. Is the {role} what {loss.label} expects?"
                        yield Fact(loss.at.module.shown_path, loss.at.line, question)


def _is_of_unknown_class(receiver: Value) -> bool:
    """As opposed to something that a library made, whose methods are the library's."""
    if isinstance(receiver, Attribute):
        owner = receiver.owner
        return bool(owner.cls) if isinstance(owner, Object) else _is_of_unknown_class(owner)
    made = receiver.origin
    is_unseen = bool(made and made.unseen and "." not in made.name)
    return not receiver.types and (isinstance(receiver, Argument) or is_unseen)
