"""Fixes of how networks are built, switched and saved."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.events import Event
from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, Method
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Invocation, Loop, Site
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import FORWARD, Backward, Forward, ModeSet
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.modes.evaluation import Usage
from flake8_mlbugs.queries.modes.switches import is_loading
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax
from flake8_mlbugs.queries.training.networks import covers, overlap
from flake8_mlbugs.source.syntax import spells

_STEP_NEEDS_AN_ARGUMENT = ("LBFGS", "ReduceLROnPlateau", "GradScaler")


def switch_mode(
    program: Program, at: Site, module: Value, name: str, loop: Loop | None, *, training: bool
) -> Fix | None:
    """Call `train` or `eval` above `loop` if the name is bound by then, else just before the use."""
    code = f"{name}.{'train' if training else 'eval'}()"
    called = syntax.dotted(getattr(at.node, "func", None))
    if not f"{called}.".startswith(f"{name}.") or name.rpartition(".")[2] not in (*module.names, "self"):
        return None
    if not _suits_other_calls(program, at, module, training):
        return None
    edit = None
    if loop and loop.at.invocations == at.invocations and module.born < loop.born:
        is_each_round = not at.guards_within(loop)
        last = getattr(loop.at.node, "end_lineno", at.line)
        if is_each_round and not syntax.is_bound_within(at, name, loop.at.line, last):
            edit = edits.insert_above_loop(loop.at, code)
    if not edit and (statement := syntax.statement_seeing(at, name.partition(".")[0])):
        edit = edits.insert_line(statement, code)
    return edits.make_fix(f"Call {code}", edit)


def switches_back(program: Program, at: Site, cause: Event) -> bool:
    """Whether adding `eval()` is the whole repair, because any later training calls `train()`."""
    usage = program.shared(Usage)
    loop = next(filter(usage.trains_in, at.loops), None)
    if loop is None:
        return not any(each.born > at.born and each.entry is at.entry for each in usage.updates)
    return isinstance(cause, ModeSet) and cause.at.inside(loop)


def _suits_other_calls(program: Program, at: Site, module: Value, training: bool) -> bool:
    """The same line may serve training and evaluation, and what follows may rely on the old mode."""
    trained = program.shared(Usage).trained
    forwards = program.events(Forward)
    same_line = [each for each in forwards if any(step.node is at.node for step in each.at.route)]
    if any((each in trained) != training for each in same_line):
        return False
    switches = program.events(ModeSet, at.entry)
    if training and any(
        each.training is False
        and each.at.born < at.born
        and each.module is not module
        and covers(module, each.module)
        and not is_loading(each)
        for each in switches
    ):
        return False  # it would undo the freezing of a part
    back = min(
        (each.at.born for each in switches if each.at.born > at.born and overlap(each.module, module)),
        default=float("inf"),
    )
    return not any(
        at.born < each.at.born < back
        and each.at.entry is at.entry
        and each.module is module
        and (each in trained) != training
        and (not training or each.at.loops[:1] != at.loops[:1])
        for each in forwards
    )


def pass_the_mode(call: Call, method: Invocation) -> Fix | None:
    if call.invocations[0] is not method or "self" not in method.arguments:
        return None
    if not call.name.startswith("torch.nn.functional."):
        return None
    return edits.make_fix(
        "Pass training=self.training", edits.set_argument(call, "training", "self.training")
    )


def call_library_method(program: Program, at: Site, owner: Value, name: str) -> Fix | None:
    """Where the call needs no argument. `cuda()` would move the model away from its inputs."""
    if name == "step":
        is_known = not owner.is_duck and not any(
            each.endswith(_STEP_NEEDS_AN_ARGUMENT) for each in owner.types
        )
        is_optimizer = owner.is_duck and not spells(at.module, *_STEP_NEEDS_AN_ARGUMENT, "scaler")
        works = is_known or (is_optimizer and bool(program.events(Backward)))
    elif name == "backward":
        is_vector = bool(owner.shape and owner.shape.axes)
        works = not is_vector and sum(each.loss is owner for each in program.events(Backward)) == 1
    else:
        works = name != "cuda"
    return _called(at) if works else None


def call_own_method(at: Site, method: Method) -> Fix | None:
    function = method.function
    if not isinstance(function, Function):
        return None
    parameters = [*function.positional_parameters[1:], *function.node.args.kwonlyargs]
    return _called(at) if all(each.arg in function.defaults for each in parameters) else None


def _called(at: Site) -> Fix | None:
    return edits.make_fix("Call it", edits.replace(at, at.node, f"{edits.source_of(at, at.node)}()"))


def call_super_init(cls: Class, initialiser: Function) -> Fix | None:
    """For a class straight below a library's `Module`, whose constructor takes no arguments."""
    node, bases = initialiser.node, [syntax.dotted(each) for each in cls.node.bases]
    if isinstance(node, ast.Lambda) or len(cls.lineage) != 1 or len(bases) != 1:
        return None
    body = node.body[ast.get_docstring(node) is not None :]
    if not body or not bases[0].endswith("Module"):
        return None
    edit = edits.insert_line(initialiser.at.on(body[0]), "super().__init__()")
    return edits.make_fix("Call super().__init__()", edit)


def copy_state(call: Call) -> Fix | None:
    return _deep_copy(call, call.node)


def copy_model(program: Program, at: Site, source: ast.AST | None) -> Fix | None:
    """`deepcopy` raises for a module that holds a computed tensor, as weight norm and cached outputs are."""
    caches = any(
        FORWARD in each.at.ambient and roles.MODULE in each.owner.types
        for each in program.events(AttributeSet)
    )
    if source is None or caches or spells(at.module, "weight_norm", "spectral_norm", "prune"):
        return None
    return _deep_copy(at, source)


def _deep_copy(at: Site, node: ast.AST) -> Fix | None:
    function = syntax.spelling_of(at, "copy.deepcopy")
    return edits.make_fix("Keep a deep copy", edits.wrap(at, node, function)) if function else None
