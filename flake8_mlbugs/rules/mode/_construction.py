"""What the rules about building modules share."""

from __future__ import annotations

from flake8_mlbugs.analysis.evaluation import (
    module_methods,
)
from flake8_mlbugs.analysis.events.modules import (
    Applied,
)
from flake8_mlbugs.analysis.facts import Facts, quote
from flake8_mlbugs.analysis.sites import Invocation, Site
from flake8_mlbugs.analysis.values import (
    Object,
    Value,
)

_RUN_ONCE = ("__init__", "__post_init__")


def running_method(at: Site) -> Invocation | None:
    """The module's method that a site runs in on each call of the network; None during construction."""
    if any(each.function.name in _RUN_ONCE for each in at.invocations):
        return None
    methods = module_methods(at)
    return methods[0] if methods else None


def built_during_the_call(applied: Applied) -> Invocation | None:
    """The running method that both built the layer and calls it."""
    layer = applied.module
    # Most layers come from a constructor, which is the cheapest thing to rule out.
    if not isinstance(layer, Object) or layer.origin is None or not running_method(layer.origin):
        return None
    return next((each for each in module_methods(applied.at) if each.spans(layer.born)), None)


def freshly_built(facts: Facts) -> list[tuple[Applied, Invocation]]:
    """Layers that a module's method builds and calls at once. Use through `facts.shared`."""
    return [(each, method) for each in facts.events(Applied) if (method := built_during_the_call(each))]


def label_of(layer: Value) -> str:
    """The class as the user wrote it."""
    made = layer.origin
    return quote(getattr(made.node, "func", None), made.name.rpartition(".")[2]) if made else "a layer"
