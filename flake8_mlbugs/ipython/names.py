"""The variables that tie a cell to the others, from its syntax alone."""

from __future__ import annotations

import ast
from typing import NamedTuple

from flake8_mlbugs.files.document import parse
from flake8_mlbugs.files.ipython import translate
from flake8_mlbugs.files.lexing import with_plain_newlines
from flake8_mlbugs.files.magics import Body

ANY_NAME = "*"
"""What a cell changes if any other may depend on it: by a star import, a written file or `sys.path`."""
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Names(NamedTuple):
    """They only choose the cells to analyse together, so they can be rough."""

    reads: set[str]
    """Before the cell has bound them."""
    reads_later: set[str]
    """In its functions, whenever those are called."""
    binds: set[str]
    changes: set[str]
    """By a method, or by storing an item or an attribute."""
    imports: set[str]
    defines: set[str]


def names_in(text: str) -> Names | None:
    """None for a cell with no Python. Raises SyntaxError."""
    source, _, magic = translate(with_plain_newlines(text))
    if magic.body is Body.OTHER:
        return None
    names = Names(set(), set(), set(), set(), set(), set())
    if (tree := parse(source)) is None:
        raise SyntaxError("the cell is too long or too deep")
    if magic.body is Body.PROGRAM:
        return names._replace(changes={ANY_NAME})
    statements = [each for each in tree.body if not isinstance(each, ast.Pass)]  # a magic leaves one
    for statement in statements:
        _add(statement, names)
    if "sys" in names.changes:
        names.changes.add(ANY_NAME)
    return names if statements else None


def _add(statement: ast.stmt, names: Names) -> None:
    loaded, stored, changed, imported, local = (set[str]() for _ in range(5))
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, context):
                (stored if isinstance(context, ast.Store) else loaded).add(name)
            case ast.AugAssign(ast.Name(name)):
                loaded.add(name)
            case ast.arg(name):
                local.add(name)
            case ast.alias(name, other):
                (names.changes if name == ANY_NAME else imported).add(other or name.partition(".")[0])
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                stored.add(name)
            case (
                ast.Call(ast.Attribute(owner))
                | ast.Attribute(owner, _, ast.Store())
                | ast.Subscript(owner, _, ast.Store())
            ):
                while isinstance(owner, ast.Attribute | ast.Subscript):
                    owner = owner.value
                if isinstance(owner, ast.Name):
                    changed.add(owner.id)
    loaded -= local
    if isinstance(statement, _DEFINITIONS):
        loaded -= stored | imported
        names.reads_later.update(loaded)
        names.defines.add(statement.name)
        stored, changed, imported = {statement.name}, set(), set()
    elif isinstance(statement, ast.For):
        loaded -= {each.id for each in ast.walk(statement.target) if isinstance(each, ast.Name)}
    names.reads.update(loaded - names.binds)
    names.binds.update(stored, imported)
    names.changes.update(changed)
    names.imports.update(imported)
