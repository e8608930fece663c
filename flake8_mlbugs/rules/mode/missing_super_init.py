from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet, Constructed, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import call_super_init
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import nodes_in, quote
from flake8_mlbugs.queries.values import Class, Function, Object, Value
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB046", Level.ERROR, raises=["AttributeError"])
def missing_super_init(program: Program) -> Iterator[Report]:
    """A module's `__init__` does not call `super().__init__()` before it stores its layers.

    That call creates the tables of parameters, submodules and hooks. Without them, assigning a layer or
    calling the module raises `AttributeError`.

    ## Example
    ```python
    class Net(nn.Module):
        def __init__(self):
            self.head = nn.Linear(8, 2)
    ```

    ## Fix
    ```python
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(8, 2)
    ```

    ## When to ignore
    For a base class that relies on subclasses in other files to make the call first.
    """
    for built in program.events(Constructed):
        instance = built.instance
        if instance.cls and instance.arguments is None and roles.MODULE in instance.types:
            if not instance.incomplete:
                yield from _never_called(program, instance, instance.cls)
    for store in program.events(AttributeSet):
        made = store.owner.arguments
        if made is None or made.born < store.at.born or roles.MODULE not in store.owner.types:
            continue
        running = store.at.invocations
        if running and _needs_the_tables(store.value) and made.inside(running[0]):
            if not _calls_a_base(running[0].function.node, store.at.line):
                yield Report(
                    store.at,
                    f"{quote(store.at.node, store.name)} is assigned before super().__init__() "
                    f"({program.where(made)}), which raises AttributeError; move that call to the top",
                    cause=made,
                )


def _needs_the_tables(value: Value) -> bool:
    return (isinstance(value, Object) and roles.MODULE in value.types) or value.op == ops.NEW_PARAMETER


def _calls_a_base(function: ast.AST, before_line: float = float("inf")) -> bool:
    """Whether the text sets up the base class in any way, even one that the analysis does not follow."""
    for node in nodes_in((function,)):
        match node:
            case (
                ast.Call(func=ast.Attribute(attr="__init__"))
                | ast.Attribute(attr="__dict__", ctx=ast.Store())
                | ast.Call(args=[ast.Attribute(attr="__dict__")])
            ) if node.lineno < before_line:
                return True
    return False


def _never_called(program: Program, instance: Object, cls: Class) -> Iterator[Report]:
    for each in cls.lineage:
        initialiser = each.vars.get("__init__")
        if not isinstance(initialiser, Function) or isinstance(node := initialiser.node, ast.Lambda):
            continue
        if _calls_a_base(node) or _is_placeholder(node):
            continue
        seen = not any(
            escape.at.first is instance
            for escape in program.events(Unseen)
            if escape.at.invocations
            and escape.at.invocations[0].function is initialiser
            and "init" in escape.at.name
        )
        if roles.MODULE in each.instance_types and seen and not initialiser.unseen_decorators:
            yield Report(
                initialiser.at,
                f"{each.node.name}.__init__ never calls super().__init__(), so storing a layer or calling "
                "the module raises AttributeError; add that call at the top",
                fix=call_super_init(each, initialiser),
            )
        return


def _is_placeholder(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return isinstance(last := node.body[-1], ast.Expr) and getattr(last.value, "value", None) is ...
