from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    Gradients,
    Link,
    assigns_literal,
    is_module,
    is_new_layer,
    is_weighted,
    owner_text,
    reads_own_attribute,
    switched_owners,
    switches,
)
from flake8_mlbugs.queries.fixes import call_requires_grad
from flake8_mlbugs.queries.paths import truth_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import covers
from flake8_mlbugs.queries.values import Object, constant
from flake8_mlbugs.rules.base import Report, rule

_FLAG = re.compile(r"re[qg]uire[sd]?_?grad(s|ient)?_?", re.IGNORECASE)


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
        made, on_module = note.owner.origin, is_module(note.owner)
        owner, is_flag = owner_text(note.at, "module"), note.name == "requires_grad"
        through_data = is_flag and owner.endswith(".data") and bool(made and is_weighted(made.first))
        if through_data:
            problem = ".data gives a new tensor each time"
        elif is_flag and on_module:
            problem = "a module has no requires_grad flag"
        elif isinstance(constant(note.value), bool) and _is_typo(note.name):
            problem = f"{note.name} is not the requires_grad flag"
        else:
            continue
        if through_data or not (_is_own_flag(note) or _is_so_anyway(program, note)):
            call = f"{owner.removesuffix('.data')}.requires_grad_({constant(note.value, '...')})"
            fix = None if through_data else call_requires_grad(program, note, on_module)
            yield Report(note.at, f"{problem}, so this assignment changes no parameter; call {call}", fix=fix)


def _is_typo(name: str) -> bool:
    """Another form of the words, or one letter lost, added or moved."""
    written, meant = Counter(name), Counter("requires_grad")
    is_slip = (written - meant).total() + (meant - written).total() <= 1
    return name != "requires_grad" and bool(is_slip or _FLAG.fullmatch(name))


def _is_own_flag(note: AttributeSet) -> bool:
    """Whether the user's class keeps a setting of this name, or reads it."""
    owner = note.owner
    if not isinstance(owner, Object) or not owner.cls:
        return False
    is_inside = any(each.arguments.get("self") is owner for each in note.at.invocations)
    is_setting = roles.MODULE not in owner.types or (is_inside and not assigns_literal(note.at))
    return is_setting or reads_own_attribute(owner.cls, note.name)


def _is_so_anyway(program: Program, note: AttributeSet) -> bool:
    wanted = truth_of(note.value)
    made = note.owner.origin
    if wanted and made and made.op == ops.NEW_PARAMETER and made.const("requires_grad", True) is True:
        if not any(each.on is not True for each in program.shared(switches)):
            return True
    if wanted and is_new_layer(program, note.owner, note.at):
        return True
    if wanted is False and roles.TENSOR in note.owner.types:
        if program.shared(Gradients).link(note.owner) is Link.NONE:
            return True
    return any(
        switch.on is wanted and switch.at is not note.at and covers(owner, note.owner)
        for switch in program.shared(switches)
        for owner in switched_owners(switch)
    )
