"""The hard re-exports, answered on astroid's trees: computed `__all__`, conditions and aliases."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from flake8_mlbugs.source.fence import Loader, Node, UnknownError, fenced
from flake8_mlbugs.source.snapshot import Snapshot

MAX_STEPS = 20_000
_COPIES = {"list", "tuple", "sorted", "set", "frozenset"}


def star_names(files: Snapshot, path: str, roots: Sequence[str]) -> frozenset[str] | None:
    """The names that `from <module at path> import *` may bind, or None if unknown."""
    try:
        with fenced(files, roots) as loader:
            return _Resolver(loader).star_names(loader.by_path(Path(os.path.abspath(path))))
    except Exception:  # astroid can raise anything on odd source, and unknown is always a safe answer
        return None


def find_definition(files: Snapshot, path: str, name: str, roots: Sequence[str]) -> tuple[str, str] | None:
    """The file and top-level name that `name` finally stands for in the module at `path`.

    None if that is unknown, depends on the run, lies outside the project, or is itself a module.
    """
    try:
        with fenced(files, roots) as loader:
            (target,) = _Resolver(loader).targets(loader.by_path(Path(os.path.abspath(path))), name)
    except Exception:  # as above
        return None
    return (target.module.file, target.name) if target.name else None


class _Target(NamedTuple):
    """A definition, or the module itself when there is no name."""

    module: Node
    name: str = ""


class _Resolver:
    """Answers one question. Raises UnknownError as soon as any part of the answer is out of view."""

    def __init__(self, loader: Loader) -> None:
        from astroid import nodes

        self._loader = loader
        self._nodes = nodes
        self._steps = 0
        self._open: set[tuple[object, ...]] = set()

    @contextmanager
    def _visiting(self, *question: object) -> Iterator[None]:
        self._steps += 1
        if question in self._open or self._steps > MAX_STEPS:
            raise UnknownError
        self._open.add(question)
        try:
            yield
        finally:
            self._open.remove(question)

    # What a name stands for

    def targets(self, module: Node, name: str, before: Node = None) -> set[_Target]:
        """All that `name` may be just before a statement, or once the module has run."""
        with self._visiting("targets", module, name, before):
            found: set[_Target] = set()
            for binding in reversed(self._bindings(module, name, before)):
                if binding.parent.scope() is not module:
                    raise UnknownError  # rebound through `global`
                runs = self._runs(binding, before)
                if runs is False or (bound := self._bound_by(binding, module, name)) is None:
                    continue
                found |= bound
                if runs:
                    return found
            if not found and module.package and before is None:
                return {_Target(module.import_module(name, relative_only=True))}
            return found

    def _bindings(self, module: Node, name: str, before: Node) -> list[Node]:
        bindings = [*module.locals.get(name, ()), *module.locals.get("*", ())]
        bindings.sort(key=_position)
        return [node for node in bindings if before is None or _position(node) < _position(before)]

    def _bound_by(self, binding: Node, module: Node, name: str) -> set[_Target] | None:
        """What a binding makes of `name`; None if it leaves the name alone."""
        nodes, statement = self._nodes, binding.statement()
        if isinstance(binding, nodes.ImportFrom):
            return self._imported(binding, name)
        if isinstance(binding, nodes.Import):
            return {_Target(binding.do_import_module(binding.real_name(name)))}
        if isinstance(binding, nodes.DelName):
            return set()
        if isinstance(statement, nodes.AnnAssign) and statement.value is None:
            return None
        if isinstance(statement, (nodes.Assign, nodes.AnnAssign)) and binding.parent is statement:
            if isinstance(statement.value, nodes.Const) and statement.value.value is None:
                if not self._runs(statement):
                    return None  # the placeholder of an optional import
            elif (aliased := self._aliased(statement.value)) is not None:
                return aliased
        return {_Target(module, name)}

    def _imported(self, statement: Node, name: str) -> set[_Target] | None:
        if statement.level and _is_absent(statement, self._loader):
            return None if isinstance(statement.parent, self._nodes.Try) else set()
        source, original = statement.do_import_module(), statement.real_name(name)
        if source is statement.root():  # `from . import submodule` in the package itself
            return self.targets(source, original, statement) or {
                _Target(source.import_module(original, relative_only=True))
            }
        if statement.names[0][0] == "*" and name not in self.star_names(source):
            return None
        if found := self.targets(source, original):
            return found
        raise UnknownError

    def _aliased(self, value: Node) -> set[_Target] | None:
        """What an expression merely refers to; None if it makes something new."""
        nodes = self._nodes
        if isinstance(value, nodes.Name):
            if found := self.targets(value.root(), value.name, value.statement()):
                return found
            raise UnknownError
        if isinstance(value, nodes.Attribute):
            owners = self._aliased(value.expr)
            if owners is None or any(owner.name for owner in owners):
                return None
            attributes = [self.targets(owner.module, value.attrname) for owner in owners]
            if not all(attributes):
                raise UnknownError
            return set().union(*attributes)
        if isinstance(value, nodes.IfExp):
            truth = self._truth(value.test)
            arms = [value.body, value.orelse] if truth is None else [value.body if truth else value.orelse]
            choices = [self._aliased(arm) for arm in arms]
            return None if None in choices else set().union(*filter(None, choices))
        return None

    def _runs(self, node: Node, given: Node = None) -> bool | None:
        """Whether importing the module runs `node`, once it has reached `given`; None if that depends."""
        nodes, certain = self._nodes, True
        child = node.statement()
        while not isinstance(parent := child.parent, nodes.Module):
            block = parent.child_sequence(child)
            if given is not None and any(each is given or each.parent_of(given) for each in block):
                break
            if isinstance(parent, nodes.If) and (truth := self._truth(parent.test)) is not None:
                if truth != (block is parent.body):
                    return False
            elif not isinstance(parent, nodes.With):
                certain = False
            child = parent
        return certain or None

    def _truth(self, test: Node) -> bool | None:
        if test.as_string() == "__name__ == '__main__'":
            return False
        truths = {bool(value) for value in self._constants(test) or ()}
        return truths.pop() if len(truths) == 1 else None

    def _constants(self, expression: Node) -> list[object] | None:
        from astroid.exceptions import AstroidError

        try:
            values = list(expression.infer())
        except AstroidError:
            return None
        if all(isinstance(value, self._nodes.Const) for value in values):
            return [value.value for value in values]
        return None

    # What a star import gives

    def star_names(self, module: Node) -> frozenset[str]:
        if "__all__" in module.locals:
            return self._strings_in(module, "__all__")
        with self._visiting("star", module):
            return frozenset(name for name in self._global_names(module) if not name.startswith("_"))

    def _global_names(self, module: Node) -> set[str]:
        names: set[str] = set()
        for name, bindings in module.locals.items():
            live = [binding for binding in bindings if self._runs(binding) is not False]
            if name == "*":
                names.update(*(self.star_names(star.do_import_module()) for star in live))
            elif live and not (isinstance(live[-1], self._nodes.DelName) and self._runs(live[-1])):
                names.add(name)
        return names

    def _strings_in(self, module: Node, name: str, before: Node = None) -> frozenset[str]:
        """Replay what the module does to a list of names. A change that may not run only adds."""
        nodes = self._nodes
        with self._visiting("strings", module, name, before):
            uses = [node for node in module.nodes_of_class(nodes.Name) if node.name == name]
            changes = [node for node in uses if _may_change(node.parent, node, nodes)]
            changes += module.locals.get(name, ())
            strings: frozenset[str] | None = None
            for node in sorted(changes, key=_position):
                if node.scope() is not module:
                    raise UnknownError
                if before is not None and _position(node) >= _position(before):
                    break
                if runs := self._runs(node, before):
                    strings = self._after_change(node, name, strings)
                elif runs is None:
                    strings = (strings or frozenset()) | self._after_change(node, name, strings)
            if strings is None:
                raise UnknownError
            return strings

    def _after_change(self, node: Node, name: str, strings: frozenset[str] | None) -> frozenset[str]:
        nodes, statement = self._nodes, node.statement()
        if isinstance(node, nodes.ImportFrom):
            return self._strings_in(node.do_import_module(), node.real_name(name))
        if isinstance(node, nodes.AssignName) and isinstance(node.parent, (nodes.Assign, nodes.AnnAssign)):
            return self._strings(statement.value)
        if strings is None:
            raise UnknownError
        if isinstance(node.parent, nodes.AugAssign) and statement.op == "+=":
            return strings | self._strings(statement.value)
        if isinstance(node.parent, nodes.Attribute) and isinstance(call := node.parent.parent, nodes.Call):
            match node.parent.attrname, call.args:
                case "extend", [more]:
                    return strings | self._strings(more)
                case ("append", [item]) | ("insert", [_, item]):
                    return strings | self._string(item)
                case "remove", [item]:
                    return strings - self._string(item)
                case "sort" | "reverse", _:
                    return strings
        raise UnknownError

    def _strings(self, value: Node) -> frozenset[str]:
        nodes = self._nodes
        match value:
            case nodes.List() | nodes.Tuple() | nodes.Set():
                return frozenset().union(
                    *(
                        self._strings(item.value) if isinstance(item, nodes.Starred) else self._string(item)
                        for item in value.elts
                    )
                )
            case nodes.BinOp(op="+" | "|"):
                return self._strings(value.left) | self._strings(value.right)
            case nodes.IfExp():
                return self._strings(value.body) | self._strings(value.orelse)
            case nodes.Name():
                return self._strings_in(value.root(), value.name, value.statement())
            case nodes.Attribute():
                return frozenset().union(
                    *(self._strings_in(module, value.attrname) for module in self._modules(value.expr))
                )
            case nodes.Call(func=nodes.Name(name=function), args=[items]) if function in _COPIES:
                return self._strings(items)
            case nodes.Call(func=nodes.Attribute(attrname="copy", expr=items), args=[]):
                return self._strings(items)
            case nodes.Call(func=nodes.Attribute(attrname="split", expr=nodes.Const(value=text)), args=[]):
                return frozenset(text.split())
        raise UnknownError

    def _modules(self, value: Node) -> list[Node]:
        module = value.root()
        if isinstance(value, self._nodes.Name) and module.package and value.name not in module.locals:
            # Importing from a submodule also binds it in its package.
            return [module.import_module(value.name, relative_only=True)]
        targets = self._aliased(value)
        if targets and not any(target.name for target in targets):
            return [target.module for target in targets]
        modules = list(value.infer())  # the variable of a loop over modules
        if all(isinstance(each, self._nodes.Module) for each in modules):
            return modules
        raise UnknownError

    def _string(self, item: Node) -> frozenset[str]:
        nodes = self._nodes
        if isinstance(item, nodes.Attribute) and item.attrname == "__name__":
            targets = self._aliased(item.expr)
            if targets and all(target.name for target in targets):
                return frozenset(target.name for target in targets)
        elif (values := self._constants(item)) and all(isinstance(value, str) for value in values):
            return frozenset(map(str, values))
        raise UnknownError


def _position(node: Node) -> tuple[int, int]:
    statement = node.statement()
    return statement.lineno, statement.col_offset


def _may_change(parent: Node, name: Node, nodes: Node) -> bool:
    """Whether this use of a list can change it: a method, a store, or a hand-over to unseen code."""
    if isinstance(parent, nodes.Attribute):
        return parent.attrname not in ("copy", "count", "index")
    if isinstance(parent, nodes.Subscript):
        return parent.value is name and parent.ctx.name != "Load"
    if isinstance(parent, nodes.Call):
        called = parent.func
        if isinstance(called, nodes.Attribute):
            return called.attrname not in ("extend", "join")
        return getattr(called, "name", None) not in (*_COPIES, "len", "print")
    return False


def _is_absent(statement: Node, loader: Loader) -> bool:
    """Whether a relative import names a module that exists in no form, not even compiled."""
    if not statement.modname:
        return False
    stem = Path(statement.root().file).parents[statement.level - 1].joinpath(*statement.modname.split("."))
    return not loader.has_any_form_of(stem)
