"""What the rules about building modules share."""

from __future__ import annotations

from flake8_mlbugs.domain.events import Applied
from flake8_mlbugs.queries.modes import module_methods
from flake8_mlbugs.queries.paths import Invocation, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import Object, Value

_RUN_ONCE = ("__init__", "__post_init__")


def running_method(at: Site) -> Invocation | None:
    """The module's method that a site runs in on each call of the network; None during construction."""
    if any(each.function.name in _RUN_ONCE for each in at.invocations):
        return None
    methods = module_methods(at)
    return methods[0] if methods else None


def freshly_built(program: Program) -> list[tuple[Applied, Invocation]]:
    """Each layer that a method builds and calls at once, and that method. Use through `program.shared`."""
    found = []
    for applied in program.events(Applied):
        layer = applied.module
        builders = layer.origin.invocations if layer.origin else ()
        # Most layers come from a constructor, which is the cheapest thing to rule out.
        if not builders or builders[0].function.name in _RUN_ONCE or not isinstance(layer, Object):
            continue
        method = next((each for each in module_methods(applied.at) if each.spans(layer.born)), None)
        if method and layer.origin and running_method(layer.origin):
            found.append((applied, method))
    return found


def label_of(layer: Value) -> str:
    """The class as the user wrote it."""
    made = layer.origin
    return quote(getattr(made.node, "func", None), made.name.rpartition(".")[2]) if made else "a layer"
