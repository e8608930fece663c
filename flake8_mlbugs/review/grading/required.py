"""Whether a submission makes a call that its task names."""

from __future__ import annotations

import ast
from collections.abc import Container

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.kinds import ANY
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.models import load_models
from flake8_mlbugs.review.outline import INSTANCE, Outline
from flake8_mlbugs.source.imports import STANDARD_LIBRARY
from flake8_mlbugs.source.syntax import last_name
from flake8_mlbugs.source.triage import ML_LIBRARIES

_ROLES = {roles.OPTIMIZER: hints.OPTIMIZER, roles.SCHEDULER: hints.SCHEDULER}
"""Both have a `step`, so a task may need to tell them apart."""


class CallIndex:
    """The calls of one file, decorators included, but for those that are `left_out`."""

    def __init__(self, outline: Outline, left_out: Container[ast.AST] = ()) -> None:
        load_models()
        self._outline = outline
        self._packages = {each.name.partition(".")[0] for each in outline.imports()}
        decorators = [each for node in (*outline.functions, *outline.classes) for each in node.decorator_list]
        self._callees = [
            (callee, [_canonical(name) for name in outline.meanings(callee)])
            for callee in (*(call.func for call in outline.calls), *decorators)
            if callee not in left_out
        ]

    def has(self, wanted: str) -> bool:
        owner, dot, name = wanted.rpartition(".")
        if not dot:
            return any(
                last_name(callee) == name or any(each.endswith(f".{name}") for each in meanings)
                for callee, meanings in self._callees
            )
        root, dot, rest = wanted.partition(".")
        full = _canonical(registry.SHIPPED.customary_names.get(root, root) + dot + rest) if root else wanted
        if any(full in meanings for _, meanings in self._callees):
            return True
        if self._is_package(full.partition(".")[0]):
            owner = full.rpartition(".")[0]
            if not registry.SHIPPED.is_class(owner):
                return False
        return any(
            isinstance(callee, ast.Attribute) and callee.attr == name and self._may_be(callee.value, owner)
            for callee, _ in self._callees
        )

    def _is_package(self, name: str) -> bool:
        return name in ML_LIBRARIES or name in STANDARD_LIBRARY or name in self._packages

    def _may_be(self, receiver: ast.expr, owner: str) -> bool:
        """Whether an object may be of the class, or have the role, `owner`. Doubt favours the student."""
        meanings = self._outline.meanings(receiver)
        if meanings and not any(INSTANCE in each or registry.SHIPPED.is_class(each) for each in meanings):
            return False  # a module
        classes = [_canonical(each.removesuffix(INSTANCE)) for each in meanings if each.endswith(INSTANCE)]
        types = {base for each in classes for base in registry.SHIPPED.types_of(each)}
        if registry.SHIPPED.is_class(owner):
            return not types or ANY in types or any(f".{each}".endswith(f".{owner}") for each in types)
        wanted = _named_roles(owner)
        actual = (types & _ROLES.keys()) or _named_roles(last_name(receiver))
        return not (wanted and actual) or bool(wanted & actual)


def _named_roles(name: str) -> set[str]:
    return {role for role, words in _ROLES.items() if not words.isdisjoint(hints.words(name))}


def _canonical(name: str) -> str:
    return registry.SHIPPED.external(name).name
