"""The `choices` and defaults of a module's options."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import nodes_in


def choices_in(module: SourceModule) -> dict[str, list[object] | None]:
    """For each option's attribute, what it may be set to; None if that is not written out."""
    found: dict[str, list[object] | None] = {}
    if "add_argument" not in module.source or module.tree is None:
        return found
    constants = {
        target.id: node.value
        for node in module.tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for node in module.memo(declarations_in, module):
        keywords = {each.arg: each.value for each in node.keywords}
        if name := destination_of(node):
            listed = None if "nargs" in keywords else _listed(keywords.get("choices"), constants)
            known = found.get(name, [])
            found[name] = None if listed is None or known is None else [*known, *listed]
    return found


def defaults_in(module: SourceModule) -> dict[str, list[object]]:
    """The literal defaults of its argparse options and of its classes' fields, by attribute."""
    found: dict[str, list[object]] = {}
    for node in ast.walk(module.tree) if module.tree else ():
        for name, default in _defaults_of(node):
            if name and isinstance(default, ast.Constant) and default.value is not None:
                found.setdefault(name, []).append(default.value)
    return found


def _defaults_of(node: ast.AST) -> Iterator[tuple[str | None, ast.expr | None]]:
    if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "add_argument":
        keywords = {each.arg: each.value for each in node.keywords}
        yield destination_of(node), keywords.get("default")
    for field in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(field, ast.AnnAssign):
            keywords = {each.arg: each.value for each in getattr(field.value, "keywords", ())}
            yield getattr(field.target, "id", None), keywords.get("default", field.value)


def declarations_in(module: SourceModule) -> list[ast.Call]:
    """The calls of `add_argument`."""
    nodes = nodes_in([module.tree]) if module.tree and "add_argument" in module.source else ()
    calls = (each for each in nodes if isinstance(each, ast.Call))
    return [each for each in calls if getattr(each.func, "attr", None) == "add_argument"]


def destination_of(call: ast.Call) -> str | None:
    """The attribute that an option sets."""
    if dest := next((each.value for each in call.keywords if each.arg == "dest"), None):
        return str(dest.value) if isinstance(dest, ast.Constant) else None
    flags = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
    first = next((each for each in flags if each.startswith("--")), flags[0] if flags else "")
    return first.lstrip("-").replace("-", "_")


def _listed(node: ast.expr | None, constants: dict[str, ast.expr]) -> list[object] | None:
    if isinstance(node, ast.Name):
        node = constants.get(node.id)
    if not isinstance(node, ast.List | ast.Tuple | ast.Set):
        return None
    values: list[object] = [each.value for each in node.elts if isinstance(each, ast.Constant)]
    return values if len(values) == len(node.elts) else None
