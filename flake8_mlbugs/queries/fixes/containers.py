"""Turns a plain list or dict of layers into one of PyTorch's, which can do less than Python's."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.notes import Appended, AttributeSet, ItemSet
from flake8_mlbugs.core.values.kinds import Dict, Object, Value, contents_of, entries_of
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax
from flake8_mlbugs.source.modules import SourceModule

_METHODS = frozenset({"append", "extend", "keys", "values", "items", "update"})
_READERS = frozenset({"len", "enumerate", "zip", "reversed", "list", "tuple", "iter", "print"})
MODULE_ATTRIBUTES = frozenset(
    {"apply", "bfloat16", "buffers", "children", "clear", "compile", "cpu", "cuda", "double", "eval", "float"}
    | {"forward", "half", "ipu", "items", "keys", "modules", "mtia", "parameters", "pop", "to", "train"}
    | {"training", "type", "update", "values", "xpu", "copy", "fromkeys", "get", "popitem", "setdefault"}
)
"""The one-word names that the two dict classes have already, and so refuse as keys."""


def register_container(program: Program, store: AttributeSet, owner: Object, holder: str) -> Fix | None:
    """`holder` is the class: `ModuleList`, `ParameterDict` and so on."""
    at, container = store.at, store.value
    statement = edits.own_line_statement(at)
    bases = [syntax.dotted(each) for each in owner.cls.node.bases] if owner.cls else []
    prefix = next((each.removesuffix("Module") for each in bases if each.endswith("nn.Module")), None)
    if prefix is None or not isinstance(statement, ast.Assign) or statement.targets != [at.node]:
        return None
    if owner.arguments is None or owner.arguments.born > at.born:
        return None  # `super().__init__()` has not run yet
    if not _fits(container, holder) or _is_filled_by_another_name(program, store):
        return None
    uses = [each for each in syntax.attributes_named(at.module, store.name) if each is not at.node]
    if not all(_is_supported(at.module, each) for each in uses if _may_be_of(owner, at.module, each)):
        return None
    return edits.make_fix(f"Use {prefix}{holder}", edits.wrap(at, statement.value, f"{prefix}{holder}"))


def _may_be_of(owner: Object, module: SourceModule, use: ast.Attribute) -> bool:
    """`self.layers` in an unrelated class is another attribute."""
    cls = next((each for each in syntax.enclosing(module, use) if isinstance(each, ast.ClassDef)), None)
    if cls is None or syntax.dotted(use.value) != "self" or owner.cls is None:
        return True
    is_below_library = all(syntax.dotted(each).endswith("nn.Module") for each in cls.bases)
    return not is_below_library or any(each.node is cls for each in owner.cls.lineage)


def _fits(container: Value, holder: str) -> bool:
    members = [each for held in contents_of(container) for each in held.options()]
    if holder.startswith("Module"):
        alike = all(roles.MODULE in each.types for each in members)
    else:
        alike = all(each.op == ops.NEW_PARAMETER for each in members)
    if not isinstance(container, Dict):
        return alike
    keys = entries_of(container)
    return (
        alike
        and len(keys) == len(container.vars)
        and all(
            isinstance(key, str) and key and "." not in key and key not in MODULE_ATTRIBUTES for key in keys
        )
    )


def _is_filled_by_another_name(program: Program, store: AttributeSet) -> bool:
    """PyTorch's container is a copy, and would miss what the plain one is given later."""
    additions: list[Appended | ItemSet] = [*program.events(Appended), *program.events(ItemSet)]
    return any(
        each.owner is store.value
        and each.at.born > store.at.born
        and f".{store.name}" not in ast.unparse(each.at.node)
        for each in additions
    )


def _is_supported(module: SourceModule, use: ast.Attribute | ast.Subscript) -> bool:
    if not isinstance(use.ctx, ast.Load):
        return False  # a module refuses a plain list under the name of a submodule
    match parent := syntax.parent_of(module, use):
        case ast.Subscript(value=value, slice=index) if value is use:
            return not isinstance(index, ast.Slice) or _is_supported(module, parent)
        case ast.Attribute(attr=name):
            return name in _METHODS
        case ast.Call(func=ast.Name(id=name)):
            return name in _READERS
        case ast.Assign(targets=targets):
            return all(isinstance(each, ast.Tuple) for each in targets)
        case ast.Compare(ops=[ast.In() | ast.NotIn()]):
            return parent.left is not use
    return isinstance(parent, (ast.For, ast.comprehension, ast.Starred, ast.If))
