"""What a module offers to be chosen by name."""

from __future__ import annotations

import ast

from flake8_mlbugs.index.digests import digest_of
from flake8_mlbugs.source.bindings import STAR
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule


def offered_by(project: Project, module: SourceModule) -> list[str]:
    """Its public classes and functions, less those that it uses as parts; and what a package takes in."""
    names: list[str] = []
    modules = [module]
    for each in modules:
        names += each.memo(_unused_definitions, each)
        for node in each.tree.body if each.tree and each.is_package else ():
            if not isinstance(node, ast.ImportFrom):
                continue
            source = project.find(each, node.module or "", node.level)
            if source and node.names[0].name != STAR:
                names += [alias.asname or alias.name for alias in node.names]
            elif source and source not in modules:
                modules.append(source)
    return [each for each in dict.fromkeys(names) if not each.startswith("_")]


def _unused_definitions(module: SourceModule) -> list[str]:
    body = module.tree.body if module.tree else []
    definitions = [each for each in body if isinstance(each, (ast.FunctionDef, ast.ClassDef))]
    # A function that calls a model to try it out does not make it a part. One that returns it does.
    users = [each for each in definitions if isinstance(each, ast.ClassDef) or _returns_a_value(each)]
    used = {name for each in users for name in digest_of(module, each).names if name != each.name}
    return [each.name for each in users if each.name not in used]


def _returns_a_value(function: ast.AST) -> bool:
    return any(isinstance(each, ast.Return) and each.value for each in ast.walk(function))
