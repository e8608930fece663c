"""Where library models plug in. The `models` package fills the shipped tables; a session may have more."""

from __future__ import annotations

import ast
import importlib
import sys
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call, Signature, signature
from flake8_mlbugs.core.values.kinds import ANY, Data, External, Value
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.source.imports import STANDARD_LIBRARY

if TYPE_CHECKING:
    from flake8_mlbugs.core.flow.guards import Guard
    from flake8_mlbugs.core.run.interpreter import Interpreter
    from flake8_mlbugs.core.values.definitions import Class
    from flake8_mlbugs.core.values.kinds import Object

Handler = Callable[["Interpreter", Call], "Value | None"]
"""Gives the call's result, or None to leave that to the next model and then to the default."""
Refiner = Callable[["Interpreter", Call, Data], None]
AnnotationReader = Callable[["Interpreter", ast.expr, Data], None]
LoopWidener = Callable[["Interpreter", int, Sequence[tuple[Value, Value]], Iterable[Value]], None]
InstanceMaker = Callable[["Interpreter", "Class", "Object"], Iterable[Callable[[], Value]]]
Names = str | Iterable[str]
_Handler = TypeVar("_Handler", bound=Handler)
_Refiner = TypeVar("_Refiner", bound=Refiner)
_Result = TypeVar("_Result")
_MAX_NAME_PARTS = 12
_FRAMES_TO_IMPORT = 200
_WIDE_LIBRARIES = frozenset({"builtins", "numpy", "torch"})
_FIRST, _HANDLER, _PLAIN = range(3)
"""The order in which models are tried. A plain operation always gives a result."""


class Model(NamedTuple):
    """One thing known about a function or method."""

    handler: Handler | None
    """None for a plain operation, whose result the refiners of `op` describe."""
    signature: Signature
    op: Op
    types: tuple[str, ...]
    turn: tuple[int, str]
    """Its kind and the module that declares it. These order a name's models, whichever is loaded first."""


class Description(NamedTuple):
    """A row of the user's, or of an installed package, made ready to run."""

    name: str
    like: str = ""
    handler: Callable[[Interpreter, Call, Value], Value | None] | None = None
    """Stands in for a call of the callee that it is given last. None leaves the call as it would be."""
    caller: Callable[[Interpreter, Call, Callable[[], object]], None] | None = None
    """Stands in for the caller of a function, and is given the way to run it."""
    is_idle: bool = False
    """It does nothing, also as a decorator, a context manager or an iterator."""


class ClassModel(NamedTuple):
    bases: tuple[str, ...]
    signature: Signature

    def redeclared(self, later: ClassModel) -> ClassModel:
        return ClassModel(self.bases + later.bases, later.signature or self.signature)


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


def topic_of(name: str) -> str:
    """What a run must meet before the models of a name or type are needed: "keras", or "torch.hub"."""
    root, _, rest = name.partition(".")
    return f"{root}.{rest.partition('.')[0]}" if rest and root in _WIDE_LIBRARIES else root


def topic_of_member(owner: str, name: str) -> str:
    """As `topic_of`. That of a method or attribute of unknown receivers is its own name: ".fit"."""
    return f".{name}" if owner == ANY else topic_of(owner)


def _insert(models: list[Model], model: Model) -> None:
    """Of the handlers that ask to be first, the last to be declared is."""
    if not models:
        models.append(model)
    elif model.turn[0] == _FIRST:
        models.insert(sum(each.turn[0] == _FIRST and each.turn > model.turn for each in models), model)
    else:
        models.insert(sum(each.turn <= model.turn for each in models), model)


class Models:
    """What is known of libraries, and the answers worked out from that. Once asked, it takes no more rows.

    The exception is a module that is `awaited`. Its rows are in the tables from the first time that a method
    here is asked about one of its topics, as it has been for every `External` and every type of `types_of`.
    """

    def __init__(self) -> None:
        self.functions: defaultdict[str, list[Model]] = defaultdict(list)
        self.methods: defaultdict[tuple[str, str], list[Model]] = defaultdict(list)
        self.attributes: defaultdict[tuple[str, str], list[Model]] = defaultdict(list)
        self.refiners: defaultdict[Op, list[Refiner]] = defaultdict(list)
        self.classes: dict[str, ClassModel] = {}
        self.class_declarations: defaultdict[str, list[tuple[str, ClassModel]]] = defaultdict(list)
        """In the order of the modules that make them."""
        self.families: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self.customary_names: dict[str, str] = {}
        """What a name means when nothing binds it, as in a pasted fragment."""
        self.transparent: set[str] = set()
        """Libraries that do nothing to their arguments beyond what is modelled. Calls into others escape."""
        self.learning: set[str] = set()
        """Libraries whose use shows that a function has to do with ML. NumPy's does not."""
        self.inert_methods: set[str] = set()
        """Methods that only declare things that no rule needs, so not even their arguments are run."""
        self.watched_methods: set[str] = set()
        """Where the user's class defines one of these, the library's model of "<name>" is tried first."""
        self.driving_calls: set[str] = set()
        """The last names of calls that train, fit or evaluate. Code that reaches one is run furthest."""
        self.updating_calls: set[str] = set()
        """Those of them that compute or apply gradients. For such code, callers are sought in other files."""
        self.noted_calls: set[str] = set()
        """The last names of calls of the standard library for which a function is worth running."""
        self.driving_hooks: set[str] = set()
        """The names of the methods in which a library has the user's class train or evaluate."""
        self.networks: set[str] = set()
        """The types of networks and their blocks."""
        self.annotation_readers: list[AnnotationReader] = []
        """Each may add facts to the unknown argument of an annotated parameter."""
        self.instance_makers: list[InstanceMaker] = []
        """Given a class and its instance with unknown arguments, each offers to build better-known ones."""
        self.instance_conditions: list[Callable[[Interpreter, Class], Iterable[Guard]]] = []
        """Each says what holds whenever the project builds a class."""
        self.gives_only_data: list[Callable[[Call], bool]] = []
        """Each may tell that the result of an unseen call keeps nothing of what the call was given."""
        self.loop_wideners: list[LoopWidener] = []
        """Each forgets the facts that held only on a loop's first iteration."""
        self.descriptions: dict[str, Description] = {}
        """By the row's name. They come before every other model, and before the project's own code."""
        self.package_readers: list[Callable[[Interpreter, str], None]] = []
        """Each is told when a run first imports a package from outside the project."""
        self.awaited: dict[str, list[str]] = {}
        """By topic, the modules that may not have been imported yet."""
        self.awaited_callees: set[str] = set()
        """The last names of their functions and methods."""
        self._start_caches()

    def _start_caches(self) -> None:
        self._externals: dict[str, External] = {}
        self._derived: dict[object, Any] = {}
        self.external = cache(self._external)
        self.is_class = cache(self._is_class)
        self.types_of = cache(self._types_of)
        self.constructor_signature = cache(self._constructor_signature)
        self.methods_for = cache(self._methods_for)
        self.attributes_for = cache(self._attributes_for)
        self.is_transparent = cache(self._is_transparent)

    def extended(self, add_rows: Callable[[Models], object]) -> Models:
        """Other models: these rows, and those that `add_rows` gives them. These stay as they are."""
        self.load_awaited()
        other = Models()
        for name, table in vars(self).items():
            if isinstance(table, defaultdict):
                getattr(other, name).update({key: list(rows) for key, rows in table.items()})
            elif isinstance(table, dict | set | list) and not name.startswith("_"):
                setattr(other, name, table.copy())
        add_rows(other)
        other._start_caches()
        return other

    def load_awaited(self) -> None:
        for topic in list(self.awaited):
            self._meet(topic)

    def _meet(self, topic: str) -> None:
        if topic not in self.awaited:
            return
        # A run may be near the end of its stack, and half a module must not be registered.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _FRAMES_TO_IMPORT)
        try:
            for module in self.awaited[topic]:
                importlib.import_module(module)
        finally:
            sys.setrecursionlimit(limit)
        del self.awaited[topic]
        self._derived.pop(_modelled_names, None)

    def share_externals(self, other: Models) -> None:
        """So that a run may go on with these models, and its values keep their identity."""
        self._externals = other._externals

    def derived(self, compute: Callable[[Models], _Result]) -> _Result:
        """`compute(self)`, worked out once."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        result: _Result = self._derived[compute]
        return result

    def _declarer(self) -> str:
        """The module that is being imported. Rows that extend the shipped ones come after them all."""
        if self is not SHIPPED:
            return "~"
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        return str(frame.f_globals["__name__"])

    def _register(
        self, lists: Iterable[list[Model]], params: str, op: Op, first: bool
    ) -> Callable[[_Handler], _Handler]:
        def register(handler: _Handler) -> _Handler:
            turn = _FIRST if first else _HANDLER, self._declarer()
            model = Model(handler, signature(params), op, (), turn)
            for models in lists:
                _insert(models, model)
            return handler

        return register

    def function(
        self, names: Names, *, params: str = "", op: Op = ops.UNNAMED, first: bool = False
    ) -> Callable[[_Handler], _Handler]:
        """Model library functions. `first` is for a handler that only observes, or takes a special case."""
        return self._register([self.functions[name] for name in split(names)], params, op, first)

    def method(
        self, types: Names, names: Names, *, params: str = "self", op: Op = ops.UNNAMED, first: bool = False
    ) -> Callable[[_Handler], _Handler]:
        """Model methods; the type ANY matches unknown receivers.

        Python's own protocols arrive as `__init__`, `__call__`, `__getitem__`, `__setitem__`, `__len__`,
        `__iter__` (give one item), `__unpack__` (given the count, give a Tuple), `__enter__` and `__exit__`.
        """
        return self._register(
            [self.methods[owner, name] for owner in split(types) for name in split(names)], params, op, first
        )

    def attribute(
        self, types: Names, names: Names, *, op: Op = ops.UNNAMED, first: bool = False
    ) -> Callable[[_Handler], _Handler]:
        """Model attribute reads. The handler's call has the owner as its one argument."""
        return self._register(
            [self.attributes[owner, name] for owner in split(types) for name in split(names)],
            "self",
            op,
            first,
        )

    def operation(
        self,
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
        model = Model(None, signature(params), op, (gives,) if gives else (), (_PLAIN, self._declarer()))
        for name in split(functions):
            _insert(self.functions[name], model)
        for name in split(methods):
            for owner in split(types):
                _insert(self.methods[owner, name], model)

    def refine(self, *refined: Op) -> Callable[[_Refiner], _Refiner]:
        """Add facts (shape, scale) to operations' results, or emit events for them. All refiners run."""

        def register(refiner: _Refiner) -> _Refiner:
            for op in refined:
                self.refiners[op].append(refiner)
            return refiner

        return register

    def declare_class(self, names: Names, *, bases: Names = (), params: str = "") -> None:
        """Declare library classes. Declaring one again adds bases, and replaces the parameters if given."""
        declared = self._declarer(), ClassModel(tuple(split(bases)), signature(params))
        for name in split(names):
            earlier = self.class_declarations[name]
            insort(earlier, declared, key=itemgetter(0))
            self.classes[name] = reduce(ClassModel.redeclared, map(itemgetter(1), earlier))

    def declare_family(self, modules: Names, base: str) -> None:
        """Every undeclared class directly in these library modules derives from `base`."""
        self.families.update(dict.fromkeys(split(modules), base))

    def alias(self, names: Names, canonical: str) -> None:
        """Other spellings of a library module or member. What is below them follows."""
        self.aliases.update(dict.fromkeys(split(names), canonical))

    def _external(self, dotted: str) -> External:
        """The one value for a dotted name outside the project."""
        root, *parts = dotted.split(".")
        value = self._intern(root)
        for part in parts:
            value = self.member(value, part)
        return value

    def member(self, owner: External, name: str) -> External:
        found = owner.members.get(name)
        if found is None:
            too_long = owner.name.count(".") >= _MAX_NAME_PARTS
            found = owner.members[name] = owner if too_long else self._intern(f"{owner.name}.{name}")
        return found

    def _intern(self, name: str) -> External:
        self._meet(topic_of(name))
        name = self.aliases.get(name, name)
        self._meet(topic_of(name))
        return self._externals.get(name) or self._externals.setdefault(name, External(name))

    def is_modelled(self, name: str) -> bool:
        """Whether the tables know this name, or something below it."""
        self._meet(topic_of(name))
        return name in self.aliases or name in self.derived(_modelled_names)

    def has_callee(self, name: str) -> bool:
        """Whether the tables have a function or class of just this name."""
        self._meet(topic_of(name))
        return name in self.functions or name in self.classes

    def has_method(self, owner: str, name: str) -> bool:
        self._meet(topic_of_member(owner, name))
        return bool(self.methods.get((owner, name)))

    def _is_class(self, name: str) -> bool:
        """Undeclared names are judged by their spelling."""
        self._meet(topic_of(name))
        last = name.rpartition(".")[2]
        return name in self.classes or last[:1].isupper()

    def _types_of(self, name: str) -> tuple[str, ...]:
        """A library class and its bases. A class that no table knows ends in ANY."""
        self._meet(topic_of(name))
        known = self.classes.get(name)
        family = self.families.get(name.rpartition(".")[0])
        bases = known.bases if known and known.bases else (family,) if family and family != name else ()
        if not known and not bases and name.partition(".")[0] not in self.transparent:
            return name, ANY
        inherited = [each for base in bases for each in self.types_of(base) if each != ANY]
        return name, *reversed(dict.fromkeys(reversed(inherited)))

    def _constructor_signature(self, types: tuple[str, ...]) -> Signature:
        for name in types:
            self._meet(topic_of(name))
        return next(
            (
                self.classes[name].signature
                for name in types
                if name in self.classes and self.classes[name].signature
            ),
            {},
        )

    def _methods_for(self, types: tuple[str, ...], name: str) -> tuple[Model, ...]:
        return self._for_types(self.methods, types, name)

    def _attributes_for(self, types: tuple[str, ...], name: str) -> tuple[Model, ...]:
        return self._for_types(self.attributes, types, name)

    def _for_types(
        self, table: dict[tuple[str, str], list[Model]], types: tuple[str, ...], name: str
    ) -> tuple[Model, ...]:
        for owner in types or (ANY,):
            self._meet(topic_of_member(owner, name))
        found = [model for owner in types or (ANY,) for model in table.get((owner, name), ())]
        return tuple({id(model): model for model in found}.values())

    def _is_transparent(self, name: str) -> bool:
        self._meet(topic_of(name))
        root = name.partition(".")[0]
        return root in self.transparent or root in STANDARD_LIBRARY or root.startswith("<")


def _modelled_names(models: Models) -> frozenset[str]:
    names = {*models.functions, *models.classes, *models.families}
    return frozenset(name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1))


SHIPPED = Models()
"""For the `models` package to fill as it is imported. Whatever runs a file asks `vm.models` instead."""
function = SHIPPED.function
method = SHIPPED.method
attribute = SHIPPED.attribute
operation = SHIPPED.operation
refine = SHIPPED.refine
declare_class = SHIPPED.declare_class
declare_family = SHIPPED.declare_family
alias = SHIPPED.alias
