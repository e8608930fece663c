"""`setup.cfg`, and `setup.py` as far as it can be read without being run."""

from __future__ import annotations

import ast
import configparser
from collections import defaultdict
from collections.abc import Iterator

from flake8_mlbugs.files.document import parse
from flake8_mlbugs.review.audit.dependencies.entries import Doubt, Entry, Include
from flake8_mlbugs.review.audit.dependencies.pip_files import requirements_file

_KEYS = ("install_requires", "extras_require")
_COMPUTED = Doubt("its requirements are computed")


def setup_config(text: str) -> Iterator[Entry]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        raise ValueError("not a valid INI file") from None
    values = [parser.get("options", key, fallback="") for key in ("install_requires", "install-requires")]
    if parser.has_section("options.extras_require"):
        values += parser["options.extras_require"].values()
    for value in values:
        if value.strip().startswith("file:"):
            yield from (Include(path.strip()) for path in value.strip().removeprefix("file:").split(","))
        else:
            yield from requirements_file(value if "\n" in value else value.replace(";", "\n"))


def setup_script(text: str) -> Iterator[Entry]:
    try:
        tree = parse(text)
    except SyntaxError:
        tree = None
    if tree is None:
        raise ValueError("not valid Python")
    sources = _sources(tree)
    pending = [value for key in _KEYS for value in sources[key + "="]]
    if not pending and sources["**"]:
        yield _COMPUTED
    seen = set(pending)
    for node in pending:
        parts = _parts(node, sources)
        if isinstance(node, ast.Constant):
            yield from requirements_file(node.value if isinstance(node.value, str) else "")
        elif parts is None:
            yield from _files_read(node, sources) or [_COMPUTED]
        else:
            pending += [each for each in parts if each not in seen]
            seen.update(parts)


def _sources(tree: ast.Module) -> dict[str, list[ast.AST]]:
    """All that flows into each name. A keyword or key is "name=", and "**" is what `setup` unpacks."""
    found: dict[str, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[target, *_], value=value) | (
                ast.AugAssign(target=target, value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                if isinstance(target, ast.Subscript):
                    found[f"{getattr(target.slice, 'value', '')}="].append(value)
                    target = target.value
                found[getattr(target, "id", "")].append(value)
            case ast.Call(func=ast.Attribute(ast.Name(name), "append" | "extend" | "update" | "insert")):
                found[name] += node.args
            case ast.Call(func=ast.Name("setup") | ast.Attribute(attr="setup")):
                found["**"] += [each.value for each in node.keywords if each.arg is None]
            case ast.keyword(arg=str(name)):
                found[name + "="].append(node.value)
            case ast.Dict():
                for key, item in zip(node.keys, node.values, strict=True):
                    found[f"{getattr(key, 'value', '')}="].append(item)
            case (
                ast.FunctionDef(name=name)
                | ast.withitem(optional_vars=ast.Name(name))
                | ast.For(target=ast.Name(name))
            ):
                found[name].append(node)
    return found


def _parts(node: ast.AST, sources: dict[str, list[ast.AST]]) -> list[ast.AST] | None:
    """What a list of requirements is put together from; None if it is computed."""
    match node:
        case ast.List() | ast.Tuple() | ast.Set():
            return [*node.elts]
        case ast.Dict():
            return [*node.values]
        case ast.BinOp(op=ast.Add()) if not isinstance(node.left, ast.Constant):
            return [node.left, node.right]
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.Starred(value=whole) | ast.Subscript(value=whole):
            return [whole]
        case ast.Call(func=ast.Name("dict" | "list" | "sorted" | "set" | "tuple")):
            return [*node.args, *(each.value for each in node.keywords)]
        case ast.Name():
            return sources[node.id] or None
    return None


def _files_read(start: ast.AST, sources: dict[str, list[ast.AST]]) -> list[Entry]:
    """The requirements files that an expression names, by itself or through the names that it uses."""
    pending, names = [start], set()
    files: list[Entry] = []
    for each in pending:
        for node in ast.walk(each):
            if isinstance(node, ast.Name) and node.id not in names:
                names.add(node.id)
                pending += sources[node.id]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                if node.value.endswith((".txt", ".in")) and " " not in node.value:
                    files.append(Include(node.value))
    return files
