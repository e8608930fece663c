from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    Gradients,
    Link,
    is_submodule,
    is_weighted,
    switched_owners,
    switches,
)
from flake8_mlbugs.queries.fixes import call_requires_grad
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import truth_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import own_line_statement, quote
from flake8_mlbugs.queries.training import covers
from flake8_mlbugs.queries.values import Attribute, Choice, Object, Value, constant, unwrapped
from flake8_mlbugs.rules.base import Report, rule

_TYPOS = frozenset(
    {
        "require_grad",
        "require_grads",
        "requires_grads",
        "required_grad",
        "requires_gradient",
        "requires_grad_",
    }
    | {"require_gradient", "requiresGrad", "requiresgrad", "requireGrad", "reguires_grad", "requries_grad"}
    | {"requres_grad", "requirs_grad", "requieres_grad", "require_grad_"}
)
_PICKS = frozenset({ops.ELEMENT, ops.GETITEM})
_SUBMODULES = hints.MODEL | {
    "fc",
    "features",
    "layer",
    "layers",
    "conv",
    "bn",
    "head",
    "blocks",
    "embeddings",
    "pooler",
}


@rule("MLB037", Level.ERROR)
def ineffective_requires_grad(program: Program) -> Iterator[Report]:
    """`requires_grad` is assigned on a module, or is misspelled, so nothing is frozen or unfrozen.

    Only tensors have this flag. On a module, or under another spelling, the assignment makes a new attribute
    that nothing reads, and the parameters go on as before.

    ## Example
    ```python
    from torch import nn

    embedding = nn.Embedding(1000, 64)
    embedding.requires_grad = False
    ```

    ## Fix
    ```python
    from torch import nn

    embedding = nn.Embedding(1000, 64)
    embedding.requires_grad_(False)
    ```

    ## When to ignore
    When your own code reads the attribute as a flag.
    """
    for note in program.events(AttributeSet):
        if not note.name.startswith("re"):
            continue
        if note.name == "requires_grad" and _is_module(note.owner) and not _is_own_flag(note):
            problem = "a module has no requires_grad flag"
        elif note.name == "requires_grad" and _is_through_data(note):
            problem = ".data gives a new tensor each time"
        elif isinstance(constant(note.value), bool) and _is_typo(note.name) and not _is_own_flag(note):
            problem = f"{note.name} is not the requires_grad flag"
        else:
            continue
        if not _is_through_data(note) and _is_so_anyway(program, note):
            continue
        node = note.at.node
        owner = quote(node.value if isinstance(node, ast.Attribute) else None, "module")
        call = f"{owner.removesuffix('.data')}.requires_grad_({constant(note.value, '...')})"
        yield Report(
            note.at,
            f"{problem}, so this assignment changes no parameter; call {call}",
            fix=None if _is_through_data(note) else call_requires_grad(program, note, _is_module(note.owner)),
        )


def _is_typo(name: str) -> bool:
    if name in _TYPOS:
        return True
    if name == "requires_grad" or abs(len(name) - len("requires_grad")) > 1:
        return False
    written, meant = Counter(name), Counter("requires_grad")
    return (written - meant).total() + (meant - written).total() <= 1


def _is_through_data(note: AttributeSet) -> bool:
    made = note.owner.origin
    is_weight = made and made.name == "data" and is_weighted(made.first)
    return bool(made and is_weight and made.node is getattr(note.at.node, "value", None))


def _is_module(value: Value) -> bool:
    if roles.MODULE in value.types or is_submodule(value):
        return True
    if isinstance(value, Choice):
        return all(map(_is_module, value.options()))
    if value.origin and value.op in (ops.ELEMENT, ops.GETITEM):
        # One layer of a container such as `encoder.layer[:4]`.
        return isinstance(unwrapped(value, _PICKS), Attribute) and _is_module(value.origin.first)
    if not isinstance(value, Attribute):
        return False
    owner = value.owner
    is_library_model = isinstance(owner, Object) and not owner.cls and roles.MODULE in owner.types
    words = hints.words(value.name)
    return (
        bool(words)
        and words[-1] in _SUBMODULES
        and (is_library_model or (_is_module(owner) and isinstance(owner, Attribute)))
    )


def _is_own_flag(note: AttributeSet) -> bool:
    """Whether the user's class keeps a setting of this name, or reads it."""
    owner = note.owner
    if not isinstance(owner, Object) or not owner.cls:
        return False
    if roles.MODULE not in owner.types:
        return True
    statement = own_line_statement(note.at)
    is_literal = isinstance(getattr(statement, "value", None), ast.Constant)
    is_inside = any(each.arguments.get("self") is owner for each in note.at.invocations)
    return (is_inside and not is_literal) or any(
        isinstance(node, ast.Attribute)
        and node.attr == note.name
        and isinstance(node.ctx, ast.Load)
        and getattr(node.value, "id", None) == "self"
        for cls in owner.cls.lineage
        for node in ast.walk(cls.node)
    )


def _is_so_anyway(program: Program, note: AttributeSet) -> bool:
    wanted = truth_of(note.value)
    if (
        wanted is False
        and roles.TENSOR in note.owner.types
        and program.shared(Gradients).link(note.owner) is Link.NONE
    ):
        return True
    return any(
        switch.on is wanted and switch.at is not note.at and covers(owner, note.owner)
        for switch in program.shared(switches)
        for owner in switched_owners(switch)
    )
