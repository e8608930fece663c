"""Which model is meant to be a copy of which: target networks, weight averages, reference models."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors
from flake8_mlbugs.core.values.kinds import Attribute, Dict, List, Object, Tuple, Value, contents_of
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, keras_models, ops, roles
from flake8_mlbugs.domain.events import (
    AttributeSet,
    Augmented,
    Backward,
    ChangedInPlace,
    Constructed,
    Forward,
    ItemSet,
    ModelFitted,
    Predicted,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.evaluation import Usage
from flake8_mlbugs.queries.syntax.handles import argument_for, assigned_to, without_moves
from flake8_mlbugs.queries.syntax.statements import dotted, enclosing
from flake8_mlbugs.queries.training.checkpoints.holders import variables_set
from flake8_mlbugs.queries.training.checkpoints.saves import LOAD_STATE_DICT, states_in
from flake8_mlbugs.queries.training.networks import forwards_behind, has_weights
from flake8_mlbugs.source.syntax import nodes_in

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

COMPANIONS = frozenset({"target", "targ", "ema", "ref", "reference", "teacher", "old", "frozen", "momentum"})
"""What a model is called that must not follow each step of the trained one."""
BUFFERS = (Op(".buffers"), Op(".named_buffers"))
_LISTINGS = frozenset({ops.PARAMETERS, ops.STATE_DICT, Op(".get_weights"), *BUFFERS})
_KERAS_LISTINGS = frozenset(split("{,trainable_}{weights,variables}"))
_PICKS = JOINS | {
    *(
        ops.PARAMETER,
        ops.DATA,
        ops.DETACH,
        ops.TO,
        ops.CAST,
        ops.GETITEM,
        ops.ELEMENT,
        ops.UNPACK,
        ops.TOLIST,
    ),
    *(Op(".items"), Op(".values")),
}
_IN_PLACE = tuple(map(Op, split("torch._foreach_{lerp_,add_,copy_} .assign .assign_add .assign_sub")))
_ADAPTER_SWITCHES = tuple(map(Op, split(".disable_adapter{,s,_layers} .set_adapter")))
_MIXES = ARITHMETIC | {Op("torch.lerp"), Op(".lerp"), ops.OVERWRITE, ops.COPY}


class Listing(NamedTuple):
    """One call that goes through the tensors of a model."""

    at: Call
    model: Value


class Sync(NamedTuple):
    """The weights of `source` are written into those of `target`, as they are or mixed with its own."""

    at: Site
    target: Value
    source: Value
    parameters: Call | None = None
    """The call that lists or loads the parameters, if it is only those and not the whole state."""
    is_exact: bool = True
    """It copies, where an average mixes."""


def _listings(value: Value, *, computed: bool, copied: bool = False) -> list[Listing]:
    """Those whose tensor the value is; or, with `computed`, from whose tensors it is worked out."""

    def sources(each: Value) -> Sequence[Value]:
        made = each.origin
        if isinstance(each, (Tuple, List, Dict)):
            return contents_of(each)
        if made is None or _listing(each):
            return ()
        if made.op in JOINS or (computed and made.op in _MIXES and (copied or made.op != ops.COPY)):
            return made.inputs
        is_view = made.op in _PICKS or (isinstance(each, Attribute) and each.name == "data")
        is_itself = made.name.endswith("_") or (
            made.op in ARITHMETIC and isinstance(made.node, ast.AugAssign)
        )
        return made.args[:1] if is_view or is_itself else ()

    return [found for each in ancestors(value, sources) if (found := _listing(each))]


def _listing(value: Value) -> Listing | None:
    is_keras = isinstance(value, Attribute) and value.name in _KERAS_LISTINGS
    if value.origin and (
        value.op in _LISTINGS or (is_keras and keras_models.MODEL in value.origin.first.types)
    ):
        return Listing(value.origin, value.origin.first)
    return None


def _writes(program: Program) -> Iterator[tuple[Site, Value, Sequence[Value]]]:
    """Where a tensor is overwritten, the tensor, and what goes into it."""
    for change in program.events(ChangedInPlace):
        yield change.at, change.target, change.at.inputs[1:]
    for call in (*program.calls(*_IN_PLACE), *(each.at for each in program.events(Augmented))):
        yield call, call.first, call.inputs[1:]
    for store in program.events(AttributeSet):
        if store.name == "data":
            yield store.at, store.owner, [store.value]
    for item in program.events(ItemSet):
        yield item.at, item.owner, [item.value]


def syncs(program: Program) -> list[Sync]:
    """Use through `program.shared`."""
    found = []
    for call in program.calls(LOAD_STATE_DICT, Op(".set_weights")):
        given = call.inputs[-1]
        states = [given.origin] if given.origin and given.op == Op(".get_weights") else states_in(given)
        # One that was taken earlier is a snapshot, and may have been changed since.
        found += [Sync(call, call.first, each.first) for each in states if each.node in nodes_in([call.node])]
    for call in program.calls(LOAD_STATE_DICT):
        # Averages that are kept in a dict. A model with buffers takes them only with `strict=False`.
        kept = _listings(call.inputs[1], computed=True, copied=True) if call.const("strict") is False else []
        if kept and all(each.at.op == ops.PARAMETERS for each in kept):
            foreign = (each for each in kept if each.model is not call.first)
            found += [Sync(call, call.first, each.model, call, is_exact=False) for each in foreign][:1]
    if len(program.calls(*_LISTINGS)) < 2 and not program.calls(*_IN_PLACE):
        return found
    for at, tensor, operands in _writes(program):
        targets = _listings(tensor, computed=False) if at.invocations or at.loops else []
        for target in targets:
            # A tensor that may be from either of two listings is not copied from one to the other.
            sources = [
                each for each in _listings(Tuple(tuple(operands)), computed=True) if each not in targets
            ]
            # Beside another model's tensors, a second listing of its own is only the old value.
            others = [each for each in sources if each.model is not target.model]
            together = [each for each in sources if each.at.invocations == target.at.invocations]
            for source in others or together:
                listed = next((each.at for each in (target, source) if each.at.op == ops.PARAMETERS), None)
                is_copy = (
                    not isinstance(at, Call) or "copy" in at.name or at.op in (ops.SETITEM, Op(".assign"))
                )
                is_exact = is_copy and bool(_listings(Tuple(tuple(operands)), computed=False))
                found.append(Sync(at, target.model, source.model, listed, is_exact))
    return found


def share_all_weights(one: Value, other: Value) -> bool:
    """One model, or two shells round the same layers, as a shallow copy is."""

    def layers(model: Value) -> set[Value]:
        held = contents_of(model) if isinstance(model, Object) else ()
        return {each for each in held if roles.MODULE in each.types and has_weights(each)}

    copies = ((each.origin, twin) for each, twin in ((one, other), (other, one)))
    if any(made and made.name == "copy.copy" and made.first is twin for made, twin in copies):
        return True
    return one is other or (bool(layers(one)) and layers(one) == layers(other))


def syncs_with_itself(program: Program) -> Iterator[Sync]:
    """Less those statements that work on two models under another setting."""
    every = program.shared(syncs)
    idle = [each for each in every if share_all_weights(each.target, each.source)]
    useful = {tuple(site.node for site in each.at.route) for each in every if idle and each not in idle}
    for sync in (each for each in idle if tuple(site.node for site in each.at.route) not in useful):
        # What a finished loop built stands for one model of each round.
        made = sync.source.origin
        is_one_of_many = made is not None and not all(map(sync.at.inside, made.loops))
        if not is_one_of_many or aliases_of(program, sync.source, sync.at):
            yield sync


def where_paired(sync: Sync) -> Site:
    """The call that hands a helper the same model twice; else the update itself."""
    twice = (each for each in sync.at.invocations if list(each.arguments.values()).count(sync.source) > 1)
    return [sync.at, *(each.at for each in twice)][-1]


class Alias(NamedTuple):
    """`at` is the target of an assignment that only gives `model` a second name."""

    at: Site
    source: ast.AST
    name: str


def _is_a_companion(name: str) -> bool:
    return not COMPANIONS.isdisjoint(hints.words(name))


def _shallow_copies(program: Program) -> list[Call]:
    copies = (each for each in program.calls(ops.COPY) if each.name == "copy.copy")
    return [each for each in copies if each.result and hints.named(each.result, COMPANIONS)]


def aliases_of(program: Program, model: Value, seen_from: Site) -> list[Alias]:
    """The assignments that name a model for a copy of it. They are sought on the way to a site."""
    names = {each for each in model.names[1:] if _is_a_companion(each)}
    found = [
        Alias(call, call.node.args[0], call.result.names[0])
        for call in _shallow_copies(program)
        if call.first is model and call.result and isinstance(call.node, ast.Call) and call.node.args
    ]
    if not names or _is_a_companion(model.names[0]):
        return found
    targets = [each.at for each in program.events(AttributeSet) if each.value is model and each.name in names]
    for site in seen_from.route:
        targets += [
            site.on(each) for each in site.module.memo(variables_set, site.scope_node) if each.id in names
        ]
    for at in targets:
        source = without_moves(assigned_to(at))
        if source and dotted(source).rpartition(".")[2] in model.names:
            found.append(Alias(at, source, dotted(at.node)))
    return found


def _is_run_as_a_companion(run: Note) -> bool:
    """By what the model is called where it is run, or where it is handed to the helper that runs it."""
    spelled = dotted(getattr(run.at.node, "func", None)).split(".")
    is_method = isinstance(run, (Predicted, ModelFitted)) or spelled[-1] == "forward"
    at: Site | None = run.at
    name = ".".join(spelled[:-1] if is_method else spelled)
    while at and not _is_a_companion(name.rpartition(".")[2]):
        at = argument_for(at, name)
        name = dotted(at.node) if at else ""
    return at is not None


def aliased_teachers(program: Program) -> Iterator[tuple[Alias, Site]]:
    """A second name of a trained model, and the call under that name which gives the model its targets."""
    if program.calls(*_ADAPTER_SWITCHES):
        return
    forwards, predictions = program.events(Forward), program.events(Predicted)
    models = dict.fromkeys([*(each.module for each in forwards), *(each.model for each in predictions)])
    yield from _given_to_trainers(program)
    copied = {each.first for each in _shallow_copies(program)}
    for model in [each for each in models if each in copied or any(map(_is_a_companion, each.names[1:]))]:
        trained = program.shared(Usage).trained
        lessons: list[Note] = [each for each in forwards if each in trained and each.module is model]
        lessons += [each for each in program.events(ModelFitted) if each.model is model and each.resumes]
        lesson = next((each for each in lessons if not _is_run_as_a_companion(each)), None)
        if lesson is None:
            continue
        losses = Tuple(tuple(each.loss for each in program.events(Backward)))
        runs: list[tuple[Note, Value]] = [
            (each, each.module)
            for each in forwards_behind(losses, differentiable=False)
            if each not in trained
        ]
        runs += [(each, each.model) for each in predictions if each.at.loops]
        for alias in aliases_of(program, model, lesson.at):
            name = alias.name.rpartition(".")[2]
            uses = [(run, used) for run, used in runs if _is_run_as_a_companion(run) and name in used.names]
            if uses and not _is_on_purpose(alias, lesson.at):
                yield alias, uses[0][0].at


def _given_to_trainers(program: Program) -> Iterator[tuple[Alias, Site]]:
    for built in program.events(Constructed):
        made = built.instance.arguments if built.instance.types[0].startswith("trl.") else None
        reference = made and (made.keywords.get("ref_model") or made.keywords.get("teacher_model"))
        if made and reference and reference is made["model"] and roles.MODULE in reference.types:
            written = made.node_of("ref_model") or made.node_of("teacher_model") or made.node
            aliases = aliases_of(program, reference, made)
            yield (aliases[0] if aliases else Alias(made.on(written), written, "the reference model")), made


def _is_on_purpose(alias: Alias, lesson: Site) -> bool:
    """A setting asks for it, or it comes when the training is over."""
    at = alias.at
    if isinstance(at.node, (ast.Attribute, ast.Call)):
        is_optional = any(each.is_setting and each not in lesson.guards for each in at.guards)
        is_late = at.entry is lesson.entry and lesson.loops and at.born > lesson.loops[-1].ended
        return is_optional or bool(is_late)
    around = list(enclosing(at.module, at.node))
    loops = [each.at.node for each in lesson.loops if each.at.module is at.module]
    if any(each in around for each in loops):
        return False
    is_optional = any(isinstance(each, ast.If) and not _holds_one_of(each, lesson) for each in around)
    return is_optional or any(
        each.line < at.line for each in lesson.route if each.scope_node is at.scope_node
    )


def _holds_one_of(branch: ast.AST, site: Site) -> bool:
    return any(branch in enclosing(each.module, each.node) for each in site.route)
