"""Fixes of JAX code."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.notes import ItemSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS
from flake8_mlbugs.core.values.kinds import Data, List, Tuple, contents_of
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TRACE
from flake8_mlbugs.domain.roles import NDARRAY
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax
from flake8_mlbugs.source.syntax import quote

_AUGMENTED = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}


def _copied(call: Call) -> ast.AST | None:
    if call.op == ops.AT_UPDATE:
        match call.node:
            case ast.Call(func=ast.Attribute(value=ast.Subscript(value=ast.Attribute(value=array)))):
                return array
        return None
    receiver = getattr(getattr(call.node, "func", None), "value", None)
    return receiver if call.is_method else call.node_of("params") or call.node_of("model")


def copied_text(call: Call) -> str:
    """What a functional update makes a copy of, as it is written: `x`, for `x.at[0].set(1)`."""
    return quote(_copied(call), "the original")


def assign_copy(call: Call) -> Fix | None:
    subject = _copied(call)
    name = syntax.dotted(subject)
    if isinstance(subject, ast.Attribute):
        works = bool(name) and TRACE not in call.ambient and _is_plain_field(call, subject)
    else:
        works = bool(name) and _may_rebind(call, name)
    return edits.make_fix(f"Assign the result to {name}", edits.assign_result(call, name)) if works else None


def _may_rebind(at: Site, name: str) -> bool:
    return syntax.may_assign(at, name) and syntax.is_seen_later(at, name)


def _is_plain_field(at: Site, field: ast.Attribute) -> bool:
    """Named tuples, Flax and Equinox modules and most of JAX's dataclasses are frozen."""
    cls = next((each for each in syntax.enclosing(at.module, field) if isinstance(each, ast.ClassDef)), None)
    return syntax.dotted(field.value) == "self" and cls is not None and not (cls.bases or cls.decorator_list)


def update_with_at(program: Program, note: ItemSet) -> Fix | None:
    """A helper may be given NumPy arrays too, or be meant to change its caller's array."""
    at = note.at
    target, statement = at.node, edits.own_line_statement(at)
    if not isinstance(target, ast.Subscript) or not isinstance(target.value, ast.Name):
        return None
    if isinstance(statement, ast.Assign) and statement.targets == [target]:
        verb = "set"
    elif isinstance(statement, ast.AugAssign) and type(statement.op) in _AUGMENTED:
        verb = _AUGMENTED[type(statement.op)]
    else:
        return None
    name = target.value.id
    owners = [each.owner for each in program.events(ItemSet) if each.at.node is target]
    if not _may_rebind(at, name) or any(
        not isinstance(each, Data) or NDARRAY in each.types for each in owners
    ):
        return None
    # `.at[]` takes no Python sequences, and no mask that is only known when compiled code runs.
    is_traced_mask = TRACE in at.ambient and note.index.op in COMPARISONS
    if isinstance(note.value, (List, Tuple)) or isinstance(note.index, List) or is_traced_mask:
        return None
    index, value = edits.source_of(at, target.slice), edits.source_of(at, statement.value)
    return edits.make_fix(
        "Use .at[]", edits.replace(at, statement, f"{name} = {name}.at[{index}].{verb}({value})")
    )


def make_array(call: Call) -> Fix | None:
    """Not for the leaves of a tree, which differ in shape, nor for a generator."""
    node = call.node
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute) or not node.args:
        return None
    library, sequence = syntax.dotted(node.func.value), call.first
    if syntax.imported_as(call, library) != "jax.numpy" or isinstance(node.args[0], ast.Starred):
        return None
    if sequence.types[:1] not in (("builtins.list",), ("builtins.tuple",)):
        return None
    if len({each.shape.sizes for each in contents_of(sequence) if each.shape}) > 1:
        return None
    return edits.make_fix("Make it an array", edits.wrap(call, node.args[0], f"{library}.array"))
