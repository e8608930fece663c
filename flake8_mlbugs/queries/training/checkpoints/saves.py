"""Where weights are written out or set aside, and what such a checkpoint holds."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, nested_in, unwrapped
from flake8_mlbugs.core.values.kinds import OTHER_ENTRIES, Choice, Dict, Value, entries_of
from flake8_mlbugs.domain import hints, keras_models, ops, roles
from flake8_mlbugs.domain.events import Unseen
from flake8_mlbugs.domain.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

Keys = tuple[object, ...]
"""The way through the nested dicts of a checkpoint."""

LOAD_STATE_DICT = Op(".load_state_dict")
_COPIES = frozenset({ops.COPY, ops.CARRIED})
_WRITERS = tuple(
    map(Op, split("torch.save safetensors.torch.save_{file,model} {joblib,pickle,dill}.dump xm.save"))
)
_SAVING_METHODS = tuple(map(Op, split(".save_{pretrained,model,state,weights,checkpoint} .get_weights")))
_FILE_COPIES = tuple(map(Op, split("shutil.{copy,copy2,copyfile}")))
_MODELS = frozenset({roles.MODULE, keras_models.MODEL, roles.ESTIMATOR})


class Save(NamedTuple):
    """One object is written to one file."""

    at: Call
    content: Value
    path: Value | None

    def states(self) -> Iterator[tuple[Keys, Call]]:
        """Each call of `state_dict` whose result is in the file as it was given."""
        return _states(self.content, ())


def _states(value: Value, keys: Keys) -> Iterator[tuple[Keys, Call]]:
    for each in ancestors(value, _alternatives):
        if each.origin and each.op in (ops.STATE_DICT, Op(".state_dict")):
            yield keys, each.origin
        elif isinstance(each, Dict) and len(keys) < 3:
            for key, held in entries_of(each).items():
                yield from _states(held, (*keys, key))


def _alternatives(value: Value) -> Sequence[Value]:
    """What has the same keys as the value."""
    if isinstance(value, Choice):
        return value.options()
    if isinstance(value, Dict):
        entry = value.vars.get(OTHER_ENTRIES) if value.origin and _keeps_the_keys(value.origin.node) else None
        views = (each.origin for each in ancestors(entry) if each.op == Op(".items")) if entry else ()
        return [each.first for each in views if each][:1]
    source = unwrapped(value, _COPIES)
    return () if source is value else (source,)


def _keeps_the_keys(node: ast.AST) -> bool:
    """`{key: tensor.cpu() for key, tensor in state.items()}`."""
    match node:
        case ast.DictComp(
            key=ast.Name(id=key), generators=[ast.comprehension(target=ast.Tuple(elts=[first, _]))]
        ):
            return getattr(first, "id", None) == key
    return False


def states_in(value: Value) -> list[Call]:
    """The calls of `state_dict` whose result the value is, or is a copy of."""
    return [state for keys, state in _states(value, ()) if not keys]


def saves(program: Program) -> list[Save]:
    """Use through `program.shared`."""
    found = []
    for call in program.calls(*_WRITERS, Op(".save")):
        given = call.inputs[call.is_method :]
        if call.is_method and "accelerate.Accelerator" not in call.first.types:
            continue
        if given:
            found.append(Save(call, given[0], given[1] if len(given) > 1 else None))
    return found


def is_a_model(value: Value) -> bool:
    if not _MODELS.isdisjoint(value.types):
        return True
    return value.is_duck and (
        roles.LEARNT_MODULE in getattr(value, "vars", ()) or hints.named(value, hints.MODEL)
    )


def keepings(program: Program) -> list[Call]:
    """The calls that save a model, copy it, or take its state. Use through `program.shared`."""

    def holds_a_model(value: Value) -> bool:
        return any(is_a_model(each) or each.op == ops.STATE_DICT for each in nested_in(value))

    found = program.calls(ops.STATE_DICT, *_SAVING_METHODS, *_FILE_COPIES)
    found += [each.at for each in program.shared(saves) if holds_a_model(each.content)]
    found += [each for each in program.calls(ops.COPY, Op(".save")) if is_a_model(each.first)]
    for unseen in program.events(Unseen):
        call = unseen.at
        if "save" in call.name.lower() and "save" in hints.words(call.name.rpartition(".")[2]):
            is_agent = call.is_method and hints.named(call.first, hints.DRIVER)
            if is_agent or "checkpoint" in call.name or any(map(holds_a_model, call.inputs)):
                found.append(call)
    return found
