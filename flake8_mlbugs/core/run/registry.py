"""Where library models plug in. The analysis reads these tables; `libraries` fills them."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call, Signature, signature
from flake8_mlbugs.core.values.kinds import ANY, Data, External, Value
from flake8_mlbugs.core.values.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Handler = Callable[["Interpreter", Call], "Value | None"]
"""Gives the call's result, or None to leave that to the next model and then to the default."""
Refiner = Callable[["Interpreter", Call, Data], None]
AnnotationReader = Callable[["Interpreter", ast.expr, Data], None]
LoopWidener = Callable[["Interpreter", int, Sequence[tuple[Value, Value]], Iterable[Value]], None]
Names = str | Iterable[str]
_Handler = TypeVar("_Handler", bound=Handler)
_Refiner = TypeVar("_Refiner", bound=Refiner)
_MAX_NAME_PARTS = 12


class Model(NamedTuple):
    """One thing known about a function or method."""

    handler: Handler | None
    """None for a plain operation, whose result the refiners of `op` describe."""
    signature: Signature
    op: Op
    types: tuple[str, ...] = ()


class ClassModel(NamedTuple):
    bases: tuple[str, ...]
    signature: Signature


FUNCTIONS: defaultdict[str, list[Model]] = defaultdict(list)
METHODS: defaultdict[tuple[str, str], list[Model]] = defaultdict(list)
ATTRIBUTES: defaultdict[tuple[str, str], list[Model]] = defaultdict(list)
REFINERS: defaultdict[Op, list[Refiner]] = defaultdict(list)
CLASSES: dict[str, ClassModel] = {}
FAMILIES: dict[str, str] = {}
ALIASES: dict[str, str] = {}
CUSTOMARY_NAMES: dict[str, str] = {}
"""What a name means when nothing binds it, as in a pasted fragment."""
TRANSPARENT: set[str] = set()
"""Libraries that do nothing to their arguments beyond what is modelled. Calls into others are escapes."""
INERT_METHODS: set[str] = set()
"""Methods of these names only declare things that no rule needs, so not even their arguments are run."""
DRIVING_CALLS: set[str] = set()
"""The last names of the calls that train, fit or evaluate. Code that reaches one is followed furthest."""
DRIVING_HOOKS: set[str] = set()
"""The names of the methods in which a library has the user's class train or evaluate."""
ANNOTATION_READERS: list[AnnotationReader] = []
"""Each may add facts to the unknown argument of an annotated parameter."""
LOOP_WIDENERS: list[LoopWidener] = []
"""Each forgets the facts that held only on a loop's first iteration."""
_externals: dict[str, External] = {}


def split(names: Names) -> list[str]:
    """Names are separated by spaces, and "a.{b,c}" stands for "a.b a.c". A lone "<role name>" is one."""
    if not isinstance(names, str):
        found: list[str] = []
        for each in names:
            found += split(each) if " " in each or "{" in each or not each else (each,)
        return found
    if "{" not in names:
        is_role = names[:1] == "<" and names[-1] == ">" and names.count("<") == 1
        return [names] if is_role else names.split()
    expanded = []
    for name in names.replace(", ", ",").split():
        head, brace, rest = name.partition("{")
        options, _, tail = rest.partition("}")
        expanded += split([head + each + tail for each in options.split(",")]) if brace else [name]
    return expanded


def _register(
    lists: Iterable[list[Model]], params: str, op: Op, first: bool
) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        model = Model(handler, signature(params), op)
        for models in lists:
            # Handlers come before plain operations, which always give a result.
            plain = next((n for n, each in enumerate(models) if each.handler is None), len(models))
            models.insert(0 if first else plain, model)
        return handler

    return register


def function(
    names: Names, *, params: str = "", op: Op = ops.UNNAMED, first: bool = False
) -> Callable[[_Handler], _Handler]:
    """Model library functions. `first` is for a handler that only observes, or takes a special case."""
    return _register([FUNCTIONS[name] for name in split(names)], params, op, first)


def method(
    types: Names, names: Names, *, params: str = "self", op: Op = ops.UNNAMED, first: bool = False
) -> Callable[[_Handler], _Handler]:
    """Model methods; the type ANY matches unknown receivers.

    Python's own protocols arrive as `__init__`, `__call__`, `__getitem__`, `__setitem__`, `__len__`,
    `__iter__` (give one item), `__unpack__` (given the count, give a Tuple), `__enter__` and `__exit__`.
    """
    return _register(
        [METHODS[owner, name] for owner in split(types) for name in split(names)], params, op, first
    )


def attribute(types: Names, names: Names, *, op: Op = ops.UNNAMED) -> Callable[[_Handler], _Handler]:
    """Model attribute reads. The handler's call has the owner as its one argument."""
    return _register(
        [ATTRIBUTES[owner, name] for owner in split(types) for name in split(names)], "self", op, False
    )


def operation(
    op: Op,
    *,
    functions: Names = (),
    types: Names = (),
    methods: Names = (),
    params: str = "",
    gives: str = "",
) -> None:
    """Declare functions and methods to be the neutral operation `op`.

    The result has the type `gives`; by default that of the first argument that is data of a known type.
    """
    if not functions and not methods:
        return
    model = Model(None, signature(params), op, (gives,) if gives else ())
    for name in split(functions):
        FUNCTIONS[name].append(model)
    for name in split(methods):
        for owner in split(types):
            METHODS[owner, name].append(model)


def refine(*refined: Op) -> Callable[[_Refiner], _Refiner]:
    """Add facts (shape, scale) to the results of operations, or emit events for them. All refiners run."""

    def register(refiner: _Refiner) -> _Refiner:
        for op in refined:
            REFINERS[op].append(refiner)
        return refiner

    return register


def declare_class(names: Names, *, bases: Names = (), params: str = "") -> None:
    """Declare library classes. Declaring one again adds bases, and replaces the parameters if given."""
    model = ClassModel(tuple(split(bases)), signature(params))
    for name in split(names):
        known = CLASSES.get(name)
        CLASSES[name] = (
            ClassModel(known.bases + model.bases, model.signature or known.signature) if known else model
        )


def declare_family(modules: Names, base: str) -> None:
    """Every undeclared class directly in these library modules derives from `base`."""
    FAMILIES.update(dict.fromkeys(split(modules), base))


def alias(names: Names, canonical: str) -> None:
    """Other spellings of a library module or member. What is below them follows."""
    ALIASES.update(dict.fromkeys(split(names), canonical))


@cache
def external(dotted: str) -> External:
    """The one value for a dotted name outside the project."""
    root, *parts = dotted.split(".")
    value = _intern(root)
    for part in parts:
        value = member(value, part)
    return value


def member(owner: External, name: str) -> External:
    found = owner.members.get(name)
    if found is None:
        too_long = owner.name.count(".") >= _MAX_NAME_PARTS
        found = owner.members[name] = owner if too_long else _intern(f"{owner.name}.{name}")
    return found


def _intern(name: str) -> External:
    name = ALIASES.get(name, name)
    return _externals.get(name) or _externals.setdefault(name, External(name))


def is_modelled(name: str) -> bool:
    """Whether the tables know this name, or something below it."""
    return name in ALIASES or name in _modelled_names()


@cache
def _modelled_names() -> frozenset[str]:
    names = {*FUNCTIONS, *CLASSES, *FAMILIES}
    return frozenset(name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1))


@cache
def is_class(name: str) -> bool:
    """Undeclared names are judged by their spelling."""
    last = name.rpartition(".")[2]
    return name in CLASSES or last[:1].isupper()


@cache
def types_of(name: str) -> tuple[str, ...]:
    """A library class and its bases. A class that no table knows ends in ANY."""
    known = CLASSES.get(name)
    family = FAMILIES.get(name.rpartition(".")[0])
    bases = known.bases if known and known.bases else (family,) if family and family != name else ()
    if not known and not bases and name.partition(".")[0] not in TRANSPARENT:
        return name, ANY
    inherited = [each for base in bases for each in types_of(base) if each != ANY]
    return name, *reversed(dict.fromkeys(reversed(inherited)))


@cache
def constructor_signature(types: tuple[str, ...]) -> Signature:
    return next(
        (CLASSES[name].signature for name in types if name in CLASSES and CLASSES[name].signature), {}
    )


@cache
def methods_for(types: tuple[str, ...], name: str) -> tuple[Model, ...]:
    return _for_types(METHODS, types, name)


@cache
def attributes_for(types: tuple[str, ...], name: str) -> tuple[Model, ...]:
    return _for_types(ATTRIBUTES, types, name)


def _for_types(
    table: dict[tuple[str, str], list[Model]], types: tuple[str, ...], name: str
) -> tuple[Model, ...]:
    found = [model for owner in types or (ANY,) for model in table.get((owner, name), ())]
    return tuple({id(model): model for model in found}.values())
