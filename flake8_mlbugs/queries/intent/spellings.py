"""The words that a program uses."""

from __future__ import annotations

import ast
import re

from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.events import (
    Backward,
    Constructed,
    GradientsApplied,
    LoaderBuilt,
    ModelFitted,
    Step,
    Unseen,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import nodes_in

_HUMP = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+"
_NAME_FIELDS = ("id", "attr", "arg", "name", "module")
_MAX_KEY_CHARS = 60


def speaks_of(program: Program, pattern: str) -> bool:
    """Whether a name or key matches, in the checked file or in a module that takes part in its training.

    This is how advice that something is missing stays silent on forms that the analysis does not know.
    """
    return any(re.search(pattern, vocabulary(module)) for module in program.shared(_modules_in_view))


def names_any(program: Program, *words: str) -> bool:
    """As `speaks_of`, for a finding that rests on the user's own names, and so is a guess."""
    names = (name for module in program.shared(_modules_in_view) for name in vocabulary(module).split("\n"))
    return any(word in words for name in names for word in hints.words(name))


def vocabulary(module: SourceModule) -> str:
    """A line for each name and short string, as lower-case words: "clip grad norm". No comments or prose."""
    return module.memo(_read_vocabulary, module)


def _read_vocabulary(module: SourceModule) -> str:
    names: set[object] = set()
    prose: set[ast.AST] = set()
    for node in nodes_in((module.tree,)) if module.tree else ():
        if isinstance(node, ast.Expr):
            prose.add(node.value)  # a string that stands alone is a docstring
        elif isinstance(node, ast.alias):
            names.add(node.asname and node.name)  # an import counts where it is used
        elif not isinstance(node, ast.Constant):
            names.update(map(node.__dict__.get, _NAME_FIELDS))
        elif isinstance(node.value, str) and len(node.value) <= _MAX_KEY_CHARS and " " not in node.value:
            names.add(None if node in prose else node.value)
    return "\n".join(re.sub(_HUMP, " ", name).strip().lower() for name in names if isinstance(name, str))


def _modules_in_view(program: Program) -> set[SourceModule]:
    kinds = (Step, Backward, ModelFitted, GradientsApplied, LoaderBuilt, Unseen, Constructed)
    return {program.module, *(each.at.module for kind in kinds for each in program.events(kind))}
