"""The project's own modules, classes and functions, as values."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.core.values.sites import Site, tick

if TYPE_CHECKING:
    from flake8_mlbugs.source.modules import SourceModule

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Scope(Value):
    """A table of variables."""

    pending: Mapping[str, Sequence[ast.stmt]] = {}
    """For a class or imported module: the statements to run when a name is first asked for."""
    outer_names: Mapping[str, Scope] = {}
    """Names declared `global` or `nonlocal`."""

    def __init__(self, parent: Scope | None, module: Module) -> None:
        self.parent = parent
        self.module = module
        self.vars: dict[Hashable, Value] = {}
        self.born = tick()


class LazyScope(Scope):
    """A scope whose statements run only when a name that they bind is needed."""

    def __init__(self, parent: Scope | None, module: Module) -> None:
        super().__init__(parent, module)
        self.started: set[str | ast.stmt] = set()
        self.history: dict[tuple[str, ast.stmt], Value] = {}
        """For names that several statements bind: the value after each."""


class Module(LazyScope):
    """A project module. Only the checked one is run from top to bottom."""

    def __init__(self, source: SourceModule) -> None:
        super().__init__(None, self)
        self.source = source
        self.star_imports: list[ast.ImportFrom] = []


class Class(LazyScope):
    """A project class."""

    def __init__(self, at: Site, node: ast.ClassDef, parent: Scope, bases: Sequence[Value]) -> None:
        super().__init__(parent, parent.module)
        self.at = at
        self.node = node
        self.names = (node.name,)
        inherited = [each for base in bases if isinstance(base, Class) for each in base.lineage]
        # Keeping the last of each repeat puts a shared base after all of its subclasses.
        self.lineage: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        self.instance_types: tuple[str, ...] = ()
        self.decorators: list[Value] = []
        self.first_instance: Object | None = None


class Function(Value):
    """A project function or lambda, with the scope that it closes over."""

    kind = "function"
    """Or what its decorator made it: "static", "class", "property", "contextmanager" and so on."""
    decorators: tuple[Value, ...] = ()
    unseen_decorators: tuple[Value, ...] = ()
    """Those whose result is out of sight. They are taken to pass the arguments on as they are."""
    setter: Function | None = None
    """For a property."""

    def __init__(self, at: Site, node: FunctionNode, closure: Scope) -> None:
        self.at = at
        self.node = node
        self.owner = closure if isinstance(closure, Class) else None
        self.closure = closure
        self.name = "<lambda>" if isinstance(node, ast.Lambda) else node.name
        self.names = (self.name,)
        self.defaults: dict[str, Value] = {}
        self.decorated: Value = self
        self.born = at.born

    @property
    def positional_parameters(self) -> list[ast.arg]:
        return self.node.args.posonlyargs + self.node.args.args

    @property
    def default_nodes(self) -> list[ast.expr | None]:
        """The default of each positional, then each keyword-only parameter; None where there is none."""
        spec = self.node.args
        required = len(spec.posonlyargs) + len(spec.args) - len(spec.defaults)
        return [*[None] * required, *spec.defaults, *spec.kw_defaults]


class Method(Value):
    """A callable bound to its first argument."""

    def __init__(self, function: Value, receiver: Value) -> None:
        self.function = function
        self.receiver = receiver
        self.names = function.names


class Super(Value):
    """What `super()` gives: `receiver`, seen from the classes after `cls`."""

    def __init__(self, cls: Class, receiver: Value) -> None:
        self.cls = cls
        self.receiver = receiver
