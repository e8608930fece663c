from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet, Constructed
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import call_super_init
from flake8_mlbugs.queries.modes import INITIALISING, calls_a_base, last_initialiser
from flake8_mlbugs.queries.paths import TRIED, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import Class, Object
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB046", Level.ERROR, raises=["AttributeError"])
def missing_super_init(program: Program) -> Iterator[Report]:
    """A module's `__init__` does not call `super().__init__()` before it stores its layers.

    That call creates the tables of parameters, submodules and hooks. Without them, assigning a layer or
    calling the module raises `AttributeError`.

    ## Example
    ```python
    class Net(nn.Module):
        def __init__(self):
            self.head = nn.Linear(8, 2)
    ```

    ## Fix
    ```python
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(8, 2)
    ```

    ## When to ignore
    For a base class that relies on subclasses in other files to make the call first.
    """
    for built in program.events(Constructed):
        instance = built.instance
        if instance.cls and instance.arguments is None and (last := last_initialiser(instance.cls)):
            cls, initialiser = last
            proof = program.never(INITIALISING, of=instance, between=inside(built.at.entry, built.at))
            if proof and not initialiser.unseen_decorators and _needs_the_tables(instance, cls):
                yield Report(
                    initialiser.at,
                    f"{cls.node.name}.__init__ never calls super().__init__(), so storing a layer or calling "
                    "the module raises AttributeError; add that call at the top",
                    fix=call_super_init(cls, initialiser),
                )
    for store in program.events(AttributeSet):
        made, value, running = store.owner.arguments, store.value, store.at.invocations
        if made is None or made.born < store.at.born or roles.MODULE not in store.owner.types:
            continue
        if TRIED in store.at.ambient and value.born < store.owner.born:
            continue
        if (isinstance(value, Object) and roles.MODULE in value.types) or value.op == ops.NEW_PARAMETER:
            if running and made.inside(running[0]) and not calls_a_base(running[0].function, store.at.line):
                yield Report(
                    store.at,
                    f"{quote(store.at.node, store.name)} is assigned before super().__init__() "
                    f"({program.where(made)}), which raises AttributeError; move that call to the top",
                    [(made, "the base is set up here")],
                    cause=made,
                )


def _needs_the_tables(instance: Object, cls: Class) -> bool:
    """It holds a layer, or is written to be called: a stand-in that only inherits `forward` is not."""
    lineage = instance.cls.lineage if instance.cls else ()
    is_run = not any("__call__" in each.pending for each in lineage) and any(
        "forward" in each.pending for each in lineage if cls in each.lineage
    )
    # A class's own `__setattr__` need not use the tables.
    stored = () if any("__setattr__" in each.pending for each in lineage) else instance.vars.values()
    return is_run or any(roles.MODULE in each.types or each.op == ops.NEW_PARAMETER for each in stored)
