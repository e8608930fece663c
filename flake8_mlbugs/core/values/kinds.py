"""What an expression may stand for."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import tick

if TYPE_CHECKING:
    from flake8_mlbugs.core.flow.guards import Guard
    from flake8_mlbugs.core.run.interpreter import Interpreter
    from flake8_mlbugs.core.values.call import Call
    from flake8_mlbugs.core.values.definitions import Class
    from flake8_mlbugs.domain.tensors import Scale, Scaled, Shape

ANY = "?"
"""The type of a receiver that nothing is known about. Methods modelled for it are matched by name alone."""
TRUTHY = "<truthy>"
"""A base of the library classes whose instances are true, unless they hold items."""
MAPPING = "<mapping>"
"""A type of unknowns that are dicts of some kind: they have their known entries, and perhaps more."""
STRING = ("builtins.str",)
_MAX_WEIGHT = 400
ITEMS = "<items>"
"""Where a list, or an object that acts as one, keeps its Tuple. Keys in angle brackets are not attributes."""
OTHER_ENTRIES = "<other entries>"
"""Where a dict keeps what was stored under keys that are not constants."""


class Value:
    """Every fact defaults to unknown, so callers can ask any value."""

    types: tuple[str, ...] = ()
    """Canonical names of its library class and that class's bases."""
    names: tuple[str, ...] = ()
    """Variables, parameters and attributes that have held it: hints, never proof."""
    origin: Call | None = None
    """The call or operator that made it. Origins and their arguments form the value graph."""
    arguments: Call | None = None
    """For an Object: what its library class's constructor was given, directly or by `super().__init__`."""
    shape: Shape | None = None
    scales: tuple[Scaled, ...] = ()
    born = 0
    weight = 1
    """How many values it stands for, counted through nested tuples."""
    structure: tuple[Hashable, int] | None = None
    """Kept by `guards` once the value has been tested."""
    parts: Collection[Value] | None = None
    """Kept by the queries, once the run is over: all that a network holds."""
    volatile = False
    """Whether reading it must go through `Interpreter.current`."""

    @property
    def op(self) -> Op | None:
        return self.origin.op if self.origin else None

    @property
    def is_duck(self) -> bool:
        """Whether its class is unknown, so that its methods are judged by name."""
        return not self.types or ANY in self.types

    @property
    def scale(self) -> Scale | None:
        """Its scale on every path."""
        return self.scales[0].kind if self.scales and not self.scales[0].guards else None

    def options(self) -> tuple[Value, ...]:
        """The values that it may be: itself, unless it is a Choice."""
        return (self,)


class Const(Value):
    """A number, string, bool, None or Ellipsis."""

    def __init__(self, value: object, node: ast.AST | None = None) -> None:
        self.value = value
        self.node = node


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


class External(Value):
    """A name outside the project, such as `torch.nn.Linear`, in its canonical spelling."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.root = name.partition(".")[0]
        self.members: dict[str, External] = {}


def _weighed(items: tuple[Value, ...]) -> tuple[tuple[Value, ...], int]:
    """A sequence built from itself doubles each time, so past a limit its nested parts are forgotten."""
    weight = 1
    for item in items:
        weight += item.weight
    if weight <= _MAX_WEIGHT:
        return items, weight
    light = tuple(item if item.weight == 1 else _lightened(item) for item in items)
    return light, len(light) + 1


def _lightened(item: Value) -> Value:
    return Some((forgetting(item.items),)) if isinstance(item, Some) else forgetting((item,))


def forgetting(items: tuple[Value, ...]) -> Data:
    """An unknown in the place of items that a bound drops."""
    unknown = Data()
    unknown.forgotten = _flat(items)
    return unknown


class Tuple(Value):
    """An immutable sequence, or what a list held at one moment (then `source` is that list)."""

    types = ("builtins.tuple",)

    def __init__(self, items: tuple[Value, ...], source: Value | None = None) -> None:
        self.items, self.weight = _weighed(items)
        self.source = source

    @property
    def exact(self) -> bool:
        """Whether the length is known."""
        return Some not in map(type, self.items)

    def flattened(self) -> Iterator[Value]:
        """Every value that may be an item."""
        return iter(self.items if Some not in map(type, self.items) else _flat(self.items))


def _flat(items: tuple[Value, ...]) -> list[Value]:
    flat: list[Value] = []
    for item in items:
        if type(item) is Some:
            flat += _flat(item.items)
        else:
            flat.append(item)
    return flat


class Some(Value):
    """Within a Tuple, a run of items that is there if `guards` hold, or is repeated by a loop.

    Where `*`, a slice or an item assignment lost the items' number or order, that call is its origin.
    """

    def __init__(
        self, items: tuple[Value, ...], guards: tuple[Guard, ...] = (), origin: Call | None = None
    ) -> None:
        self.items, self.weight = _weighed(items)
        self.guards = guards
        if origin:
            self.origin = origin

    @property
    def repeated(self) -> bool:
        return not self.guards


class Entity(Value):
    """A value with identity and state. Write `vars` through `Interpreter.store`, so that branches undo it."""

    def __init__(self, origin: Call | None = None, types: tuple[str, ...] = ()) -> None:
        self.origin = origin
        self.types = types
        self.vars: dict[Hashable, Value] = {}
        self.born = tick()


class Data(Entity):
    """A tensor, frame or number, or anything unknown. An unknown is a stable symbol."""

    forgotten: Sequence[Value] = ()
    """What it took the place of in a long container. Unseen code that is given it can still reach those."""


class Argument(Data):
    """A parameter of a function whose caller is out of sight."""


class Attribute(Data):
    """An attribute that nothing in sight has set; called, it is a method of `owner`."""

    def __init__(self, origin: Call, owner: Value, name: str) -> None:
        Entity.__init__(self, origin)
        self.owner = owner
        self.name = name
        self.names = (name,)


Alternative = tuple[tuple["Guard", ...], Value]


class Choice(Data):
    """One of several values, each under its guards. Its own facts are those that all of them share."""

    volatile = True
    whole_under: tuple[Guard, ...] = ()
    """The guards that were last seen to rule out none of the alternatives."""

    def __init__(self, origin: Call, alternatives: tuple[Alternative, ...]) -> None:
        Entity.__init__(self, origin)
        self.alternatives = alternatives
        self._options = tuple([value for _, value in alternatives])
        self.holds_objects = not all(map(isinstance, self._options, repeat((Data, Const))))
        """Whether calls and attribute reads must be tried on each alternative."""

    def options(self) -> tuple[Value, ...]:
        return self._options

    def without_constants(self) -> list[Alternative]:
        """The alternatives that can be called or looked into, as opposed to a None that stands in for one."""
        return [(guards, each) for guards, each in self.alternatives if not isinstance(each, Const)]


class Flag(Data):
    """A yes or no that stays a symbol for the rules, though tests of it are settled."""

    truth: bool | None = None


class TooMany(Data):
    """One of more objects than a Choice may hold. They are the arguments of its origin."""


class TypeTest(Data):
    """An `isinstance` of a Choice, with the answer for those of its objects and tuples that settle it."""

    def __init__(self, origin: Call, answers: dict[Value, bool]) -> None:
        Entity.__init__(self, origin)
        self.answers = answers

    def rules_out(self, option: Value, choice: Choice, truth: bool) -> bool:
        tested = self.origin.first.origin if self.origin else None
        is_tested = tested and choice.origin and tested.node is choice.origin.node
        return bool(is_tested) and self.answers.get(option, truth) != truth


class Object(Entity):
    """An instance of a library class, or of the project's class `cls`."""

    cls: Class | None = None
    symbolic = False
    """Made by the analysis with unknown arguments; a subclass may stand in its place."""
    incomplete = False
    """Its constructor was not followed, so it may hold more than `vars` shows."""


class List(Object):
    """A list, set or other collection; also what a generator yields."""

    def __init__(self, origin: Call | None, items: tuple[Value, ...], kind: str = "builtins.list") -> None:
        super().__init__(origin, (kind,))
        self.vars[ITEMS] = Tuple(items, self)


class Dict(Object):
    """A mapping. The entry for the constant `k` is `vars[(k,)]`."""

    has_keys_as_attributes = False

    def __init__(self, origin: Call | None) -> None:
        super().__init__(origin, ("builtins.dict",))


class Wrapper(Object):
    """A callable that a library made from `inner`: `partial`, `jit`, `no_grad()(f)`."""

    binds = True
    """Whether, held by a class, it becomes a method as a function does."""

    def __init__(self, origin: Call, inner: Value, invoke: Callable[[Interpreter, Call], Value]) -> None:
        super().__init__(origin, (origin.name,) if origin.name else ())
        self.inner = inner
        self.invoke = invoke


def sequence_of(value: Value | None) -> Tuple | None:
    """The present items of a tuple, list or list-like object."""
    if isinstance(value, Entity):
        value = value.vars.get(ITEMS)
    return value if type(value) is Tuple else None


def exact_items(value: Value | None) -> tuple[Value, ...] | None:
    """The items, if their number is known."""
    sequence = sequence_of(value)
    return sequence.items if sequence and sequence.exact else None


def entries_of(value: Value | None) -> dict[object, Value]:
    """The entries of a mapping that have constant keys."""
    if not isinstance(value, Entity):
        return {}
    return {key[0]: held for key, held in value.vars.items() if isinstance(key, tuple)}


def contents_of(value: Value) -> list[Value]:
    """What a container, choice or object holds directly."""
    if type(value) is Tuple:
        return list(value.flattened())
    if type(value) is Choice:
        return list(value.options())
    if not isinstance(value, Object):
        return []
    held: list[Value] = []
    for key, each in value.vars.items():
        if key == ITEMS:
            held += contents_of(each)
        elif type(each) is not Attribute or each.owner is not value:
            held.append(each)
    return held


def constant(value: Value | None, default: object = None) -> object:
    """The Python value of a Const; `default` for anything else."""
    return value.value if isinstance(value, Const) else default


def is_assigned(owner: Entity, name: str) -> bool:
    """Whether the program has set this attribute."""
    held = owner.vars.get(name)
    return held is not None and not is_placeholder(held, owner)


def is_placeholder(value: Value, owner: Value) -> bool:
    """Whether the value only stands for an attribute of `owner` that nothing in sight has set."""
    return type(value) is Attribute and value.owner is owner


def outermost_owner(value: Value) -> Value:
    """`model`, for an unknown `model.encoder.weight`."""
    while isinstance(value, Attribute):
        value = value.owner
    return value


def with_owners(value: Value) -> set[Value]:
    """A value, its options, and whatever they are unknown attributes of."""
    found = {value, *value.options()}
    for each in list(found):
        while isinstance(each, Attribute):
            found.add(each := each.owner)
    return found


def library_name(value: Value) -> str:
    """The name of a library's member, or of the call that made a value; empty if there is neither."""
    return value.name if isinstance(value, External) else value.origin.name if value.origin else ""
