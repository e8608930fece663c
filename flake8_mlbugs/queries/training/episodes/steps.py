"""The steps of environments, and which of their results a value carries."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Const,
    Data,
    External,
    Object,
    Tuple,
    Value,
    constant,
    contents_of,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD, Appended, ItemSet, Unpacked
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import nodes_in

STEP, RESET = Op(".step"), Op(".reset")
_MAKERS = tuple(map(Op, split("gymnasium.{make,make_vec} gymnasium.vector.make")))
_ID = re.compile(r"[\w/]+-v\d")
_MERGES = frozenset(
    {
        ops.OR,
        ops.BITOR,
        ops.ADD,
        ops.MAXIMUM,
        ops.AND,
        ops.BITAND,
        ops.MUL,
        Op("builtins.max"),
        Op("builtins.any"),
    }
)
SAME_NUMBERS = frozenset(
    {ops.TENSOR, ops.CAST, ops.TO, ops.COPY, ops.DETACH, ops.DATA, ops.NUMPY, ops.TOLIST, ops.IDENTITY}
    | {ops.RESHAPE, ops.RESHAPE_AS, ops.FLATTEN, ops.SQUEEZE, ops.UNSQUEEZE, ops.CARRIED, ops.TRACER}
    | set(map(Op, split("{numpy,jax.numpy}.{float32,float64,uint8,int32,bool_} torch.{Bool,Byte,Int}Tensor")))
)
"""Their result is their first argument in another form."""
_PICKS = frozenset(
    {ops.GETITEM, ops.UNPACK, ops.ELEMENT, ops.ITEM, ops.BOOL, ops.NOT, ops.INVERT, ops.STACK, ops.CAT}
    | {ops.TRANSPOSE, ops.ATTRIBUTE, ops.CLAMP, ops.SIGN, ops.BATCH}
    | set(map(Op, split("random.{sample,choice,choices} {numpy,torch,jax.numpy}.logical_not")))
)
_GATHERS = frozenset({ops.EITHER, Op("builtins.zip"), Op("builtins.map")})


class Part(Enum):
    OBSERVATION = auto()
    REWARD = auto()
    TERMINATED = auto()
    TRUNCATED = auto()
    ENDED = auto()
    """Terminated or truncated."""
    DONE = auto()
    """The one flag of the older API."""
    INFO = auto()


FLAGS = frozenset({Part.TERMINATED, Part.TRUNCATED, Part.ENDED, Part.DONE})
_PARTS = {
    4: (Part.OBSERVATION, Part.REWARD, Part.DONE, Part.INFO),
    5: (Part.OBSERVATION, Part.REWARD, Part.TERMINATED, Part.TRUNCATED, Part.INFO),
}


class EnvironmentStep(NamedTuple):
    """`env.step(action)`, unpacked."""

    at: Call
    action: Value
    parts: list[Value]


def steps_of(program: Program) -> list[EnvironmentStep]:
    """Wrappers hide an environment's class, but only its `step` has one argument and so many results."""
    results = {each.result: each for each in program.calls(STEP) if len(each.inputs) == 2}
    return [
        EnvironmentStep(call, call.inputs[1], each.parts)
        for each in (program.events(Unpacked) if results else ())
        for value in each.value.options()
        if (call := results.get(value)) and len(each.parts) in _PARTS
    ]


def environment_ids(program: Program) -> list[str]:
    """What `make` is given; where that is no constant, the ids that the file or else its project spells."""
    given = [constant(each.first) for each in program.calls(*_MAKERS)]
    if given and all(isinstance(each, str) for each in given):
        return list(map(str, given))
    module = program.module
    others = (each for word in ("gym", "gymnasium") for each in program.project.modules_holding(word))
    return module.memo(_ids_in, module) or [name for each in others for name in each.memo(_ids_in, each)]


def _ids_in(module: SourceModule) -> list[str]:
    nodes = nodes_in([module.tree]) if module.tree and "-v" in module.source else ()
    texts = (each.value for each in nodes if isinstance(each, ast.Constant))
    return [each for each in texts if isinstance(each, str) and _ID.fullmatch(each)]


def is_each_environment(program: Program, kinds: str) -> bool:
    """Whether the program has environments, and the id of each matches a pattern."""
    ids = program.shared(environment_ids)
    return bool(ids) and all(re.search(kinds, each) for each in ids)


def sets_a_time_limit(program: Program) -> bool:
    wrapped = program.calls(Op("gymnasium.wrappers.TimeLimit"))
    return bool(wrapped) or any("max_episode_steps" in each.keywords for each in program.calls(*_MAKERS))


class Episodes:
    """Reads the parts of steps off the value graph. A buffer holds all that is ever stored in it."""

    def __init__(self, program: Program) -> None:
        self.steps = program.shared(steps_of)
        self.parts: dict[Value, Part] = {}
        self.stores: dict[Value, list[tuple[Site, Value]]] = defaultdict(list)
        for step in self.steps:
            known = zip(step.parts, _PARTS[len(step.parts)], strict=True)
            self.parts.update({value: part for value, part in known if not isinstance(value, Const)})
        stores: list[Appended | ItemSet] = [*program.events(Appended), *program.events(ItemSet)]
        for each in stores:
            self.stores[each.owner].append((each.at, each.value))
        self.merges: list[Call] = []
        self.carried, self.behind = cache(self._carried), cache(self._behind)
        for call in program.calls(*_MERGES) if self.steps else ():
            if FORWARD not in call.ambient and call.result and self._merges(call):
                self.parts[call.result] = Part.ENDED
                self.merges.append(call)
                self.carried.cache_clear()

    def _merges(self, call: Call) -> bool:
        """`a or b`, also as `(1 - a) * (1 - b)`, and with further reasons to stop."""
        carried = [self.carried(each) for each in call.args if not isinstance(each, Const)]
        if call.op not in (ops.OR, ops.BITOR, ops.AND, ops.BITAND) and not all(
            c and c <= FLAGS for c in carried
        ):
            return False
        if call.op in (ops.AND, ops.BITAND) and not all(map(_is_negation, call.args)):
            return False
        both = set().union(*carried) if len(carried) > 1 else set()
        return Part.ENDED in both or {Part.TERMINATED, Part.TRUNCATED} <= both

    def _carried(self, value: Value) -> set[Part]:
        """The parts that a value is, stored, stacked, cast, negated or scaled."""
        return {self.parts[each] for each in self.carriers(value) if each in self.parts}

    def carriers(self, value: Value) -> Iterator[Value]:
        return ancestors(value, self._carried_from)

    def _behind(self, value: Value) -> set[Part]:
        """The parts that a value is computed from in any way."""
        return {self.parts[each] for each in self.sources(value) if each in self.parts}

    def sources(self, value: Value) -> Iterator[Value]:
        return ancestors(value, self._computed_from)

    def _computed_from(self, value: Value) -> Iterable[Value]:
        if value in self.parts or value.op in (STEP, RESET) or _is_machinery(value):
            return ()
        return [*inputs_of(value), *self._held(value)]

    def _carried_from(self, value: Value) -> Iterable[Value]:
        made = value.origin
        if value in self.parts or _is_machinery(value):
            return ()
        if made is None or (isinstance(value, Object) and made.op not in SAME_NUMBERS):
            return [*contents_of(value), *self._held(value)]
        if made.op in SAME_NUMBERS or made.op in _PICKS:
            given = [made.first]
        elif made.op in _GATHERS:
            given = made.inputs
        elif made.op == ops.SETITEM:
            given = [made.args[0], made.args[2]]
        elif made.op in (ops.SUB, ops.MUL, ops.DIV, ops.EQ, ops.NE, ops.IS, ops.IS_NOT):
            given = [each for each in made.args if not isinstance(each, Const)]
            given = given if len(given) == 1 else []
        else:
            given = []
        return [*given, *self._held(value)]

    def _held(self, value: Value) -> list[Value]:
        """What is stored in it at any time, and what picks it."""
        held = [each for _, each in self.stores.get(value, ())]
        if isinstance(value, Tuple) and value.source and not value.items:
            held.append(value.source)
        return held + tests_of(value)


def tests_of(value: Value) -> list[Value]:
    """The tests that pick a constant, as in `0 if done else 1`."""
    if not (isinstance(value, Choice) and any(map(_is_fixed, value.options()))):
        return []
    return [guard.value for guards, _ in value.alternatives for guard in guards[-1:]]


def _is_fixed(value: Value) -> bool:
    return isinstance(value, Const) or value.op in (ops.NEW, ops.NEW_LIKE)


def _is_negation(value: Value) -> bool:
    return value.op in (ops.NOT, ops.INVERT)


def _is_machinery(value: Value) -> bool:
    """A network, an agent or an environment, as opposed to data or a record of it."""
    if isinstance(value, Data) or not isinstance(value, Object):
        return isinstance(value, External)
    return roles.MODULE in value.types or roles.OPTIMIZER in value.types
