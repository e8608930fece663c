"""Which saved state a load of weights gets, and whether its keys have a wrapper's prefix."""

from __future__ import annotations

import ast
import re
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, second_operand
from flake8_mlbugs.core.values.kinds import Attribute, Const, Object, Value, constant, entries_of
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import ItemSet, Prepared, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.settings import default_of
from flake8_mlbugs.queries.paths.absence import Effect, inside
from flake8_mlbugs.queries.training.checkpoints.holders import COMPILE, compilation_behind
from flake8_mlbugs.queries.training.checkpoints.saves import LOAD_STATE_DICT, Keys, Save, saves, states_in
from flake8_mlbugs.source.syntax import spells

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.users import applied_to

_WRAPPERS = frozenset(
    split(
        "torch.nn.DataParallel torch.nn.parallel.{DataParallel,DistributedDataParallel} "
        "torch.optim.swa_utils.AveragedModel"
    )
)
_READERS = frozenset(map(Op, split("torch.load safetensors.torch.load_file")))
_STRIP = Op("torch.nn.utils.consume_prefix_in_state_dict_if_present")
_PATHS = frozenset({ops.FORMAT, ops.ADD, ops.DIV, *map(Op, split("os.path.join pathlib.Path builtins.open"))})
_HOOKS = split(".{,_}register_{load_state_dict_pre,state_dict,state_dict_post}_hook(")
_LOOKS = frozenset({"get", "keys", "items", "values"})
_WRAPS = re.compile(r"DataParallel|\bDDP\b|\bcompile\(|AveragedModel")
_FILE_NAME = re.compile(r"\w[\w-]*\.\w[\w.]*$")


class Wrapping(NamedTuple):
    """`made` put `model` into a wrapper, whose state has `prefix` before each key."""

    made: Call
    model: Value
    prefix: str

    @property
    def label(self) -> str:
        return "torch.compile" if self.made.op == COMPILE else self.made.name.rpartition(".")[2]


class Mismatch(NamedTuple):
    load: Call
    state: Call
    wrapping: Wrapping


def wrapping_of(program: Program, method: Call) -> Wrapping | None:
    """The wrapper that a method is called on."""
    owner = method.first
    if made := compilation_behind(program, method):
        return Wrapping(made, _inner(owner), "_orig_mod.")
    if isinstance(owner, Object) and not _WRAPPERS.isdisjoint(owner.types) and owner.arguments:
        return Wrapping(owner.arguments, _inner(owner), "module.")
    return None


def _inner(model: Value) -> Value:
    is_wrapper = isinstance(model, Object) and not _WRAPPERS.isdisjoint(model.types)
    return model.vars.get("module", model) if is_wrapper and isinstance(model, Object) else model


def prefixed_loads(program: Program) -> Iterator[Mismatch]:
    """The loads into a plain model of a wrapper's state, whose keys nothing has changed."""
    loads = program.calls(LOAD_STATE_DICT)
    # One statement is run for each model that it may mean. If one is wrapped, it is meant for that case.
    wrapped = {(each.node, each.context.region) for each in loads if wrapping_of(program, each)}
    for load in loads:
        if (load.node, load.context.region) in wrapped or len(load.inputs) < 2:
            continue
        given = load.inputs[1]
        for source, state in _states_behind(program, load, given):
            wrapping = wrapping_of(source, state)
            if wrapping and _is_the_plain_network(load.first, wrapping.model):
                if _unwraps_if_need_be(state) or _may_fit(program, load, source):
                    break
                if program.never(_RENAMING, of=given, between=inside(load.entry, load)):
                    yield Mismatch(load, state, wrapping)
                break


def _unwraps_if_need_be(state: Call) -> bool:
    """`(net.module if ... else net).state_dict()`, whose test is taken to tell when there is a wrapper."""
    match state.node:
        case ast.Call(func=ast.Attribute(value=ast.IfExp(body=one, orelse=other))):
            return any(getattr(each, "attr", None) == "module" for each in (one, other))
    return False


def _may_fit(program: Program, load: Call, saving: Program) -> bool:
    """The keys are looked at first, a hook may rename them, or the model may have a `module` too."""
    model = load.first
    return (
        any(_tests_a_prefix(each.value) for each in load.guards)
        or any(spells(each.module, *_HOOKS) for each in (program, saving))
        or (isinstance(model, Object) and isinstance(model.vars.get("module"), Object))
        or any(
            each.at.born < load.born and model in each.value.options() for each in program.events(Prepared)
        )
    )


def _tests_a_prefix(test: Value) -> bool:
    return any(each.origin and each.origin.name == "startswith" for each in ancestors(test))


def _is_the_plain_network(loaded: Value, saved: Value) -> bool:
    """It is the very model inside the wrapper, or one that was built in sight and is of its class."""

    def kind(model: Value) -> object:
        return model.cls.node.name if isinstance(model, Object) and model.cls else model.types[:1]

    if loaded in saved.options():
        return True
    is_built = isinstance(loaded, Object) and roles.MODULE in loaded.types and not loaded.symbolic
    return is_built and any(
        kind(each) == kind(loaded) or not isinstance(each, Object) for each in saved.options()
    )


def _states_behind(program: Program, load: Call, given: Value) -> Iterator[tuple[Program, Call]]:
    """Each with the program that takes it."""
    for state in states_in(given):
        if compatible(state.guards, load.guards):
            yield program, state
    keys: Keys = ()
    while (read := given.origin) and read.op in (ops.GETITEM, Op(".get")):
        keys, given = (constant(second_operand(read)), *keys), read.first
    if not (read and read.op in _READERS and read.inputs):
        return
    path = read.inputs[0]
    own = [each for each in program.shared(saves) if _is_read_by(program, each, read, load, keys)]
    found = [(program, each) for each in own] or [
        each for option in path.options() for each in _saves_elsewhere(program, read, option)
    ]
    states = [
        (source, state)
        for source, save in found
        for place, state in save.states()
        if place == keys and (state.entry is not load.entry or compatible(state.guards, load.guards))
    ]
    # Where one statement writes the file in the right form, it is not known which of them is read.
    right = {state.node for _, state in states} - {
        state.node for run, state in states if wrapping_of(run, state)
    }
    if not right:
        yield from states


def _is_read_by(program: Program, save: Save, read: Call, load: Call, keys: Keys) -> bool:
    if save.path and any(
        _is_the_same_file(save.path, each) for each in (read.inputs[0], *read.inputs[0].options())
    ):
        return True
    # A run that resumes reads what it saves: several entries of that dict, from a file that is not named.
    is_own = any(
        place == keys and load.first in _inner(state.first).options() for place, state in save.states()
    )
    if not is_own or _file_name(read.inputs[0]) or save.at.born < load.born:
        return False
    taken = {constant(second_operand(each)) for each in applied_to(program, read.result, ops.GETITEM)}
    is_whole = len(taken) > 1 and taken <= set(entries_of(save.content))
    return is_whole or any(hints.named(each, ("resume",)) for each in read.inputs[0].options())


def _is_the_same_file(one: Value, other: Value) -> bool:
    name = _file_name(one)
    return _spelling(one) == _spelling(other) or (name is not None and name == _file_name(other))


def _spelling(path: Value, depth: int = 0) -> Hashable:
    """Equal for two paths that are put together in the same way from the same things."""
    made = path.origin
    if isinstance(path, Const):
        return path.value
    if made and made.op in _PATHS and made.args and depth < limits.DEPTH:
        return made.op, *(_spelling(each, depth + 1) for each in made.args)
    return (path.owner.names[:1], path.name) if isinstance(path, Attribute) else path


def _file_name(path: Value) -> str | None:
    """The last part of a path, if all of it is written out."""
    joins = (ops.DIV, Op("os.path.join"), Op("pathlib.Path"), Op("builtins.str"))
    for each in ancestors(path, lambda it: it.origin.args[-1:] if it.origin and it.op in _PATHS else ()):
        if isinstance(text := constant(each, default_of(each)), str):
            is_whole = each is path or "/" in text or path.op in joins
            name = text.replace("\\", "/").rpartition("/")[2]
            return name if is_whole and _FILE_NAME.match(name) else None
    return None


def _saves_elsewhere(program: Program, read: Call, path: Value) -> Iterator[tuple[Program, Save]]:
    """Those of the project's other scripts that write a file of this name."""
    name = _file_name(path)
    if name is None:
        return
    others = program.project.modules_holding("torch")
    # The name may be a constant of a module that both files import.
    constants = re.compile(rf"^(\w+)\b.*=.*{re.escape(name)}", re.MULTILINE)
    holders = (
        program.project.modules_holding(re.split(r"\W", name)[0]) if name not in program.module.source else []
    )
    words = [name, *(word for each in holders for word in constants.findall(each.source))]
    writers = [
        each for each in others if "save" in each.source and any(word in each.source for word in words)
    ]
    if not any(_WRAPS.search(each.source) for each in writers):
        return
    if len(writers) > limits.SCRIPTS:
        program.stop_at(read, Reason.SCRIPTS)
        return
    for module in writers:
        other = program.of_another(module)
        found = (each for each in other.shared(saves) if each.path and _file_name(each.path) == name)
        yield from ((other, each) for each in found)


def _renames(program: Program, event: Note | Call, state: Value) -> bool:
    changed = event.owner if isinstance(event, ItemSet) else event.first if isinstance(event, Call) else None
    return changed is state


def _may_rename(program: Program, unseen: Unseen, state: Value) -> bool:
    call = unseen.at
    is_given = state in call.inputs or unseen.holdings.holds(call.inputs[call.is_method :], state)
    return is_given and not (call.is_method and call.first is state and call.name in _LOOKS)


_RENAMING = Effect((ItemSet, _STRIP, Op(".pop")), _renames, _may_rename)
