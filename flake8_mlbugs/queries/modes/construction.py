"""When and how a module is put together: in its constructor, or on each call."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.core.flow.notes import Tested
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import Flag, Object, Value
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD, Applied, WeightsLoaded
from flake8_mlbugs.index.digests import digest_of
from flake8_mlbugs.queries.modes.evaluation import module_methods
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.statements import enclosing
from flake8_mlbugs.queries.training.networks import parts_of
from flake8_mlbugs.source.syntax import nodes_in

_RUN_ONCE = ("__init__", "__post_init__")
_ON_EACH_BATCH = ("forward", "__call__")


def running_method(at: Site) -> Invocation | None:
    """The module's method that a site runs in on each call of the network; None during construction."""
    if any(each.function.name in _RUN_ONCE for each in at.invocations):
        return None
    return next(iter(module_methods(at)), None)


def runs_on_each_batch(program: Program, at: Site) -> bool:
    """Whether a site is on the way from input to output of one of the checked file's own networks.

    A probe or a conversion is not. Another file's network is judged there, with all of its callers in mind.
    """
    methods = module_methods(at)
    if not methods or methods[0].function.at.module is not program.module:
        return False
    names = (each.function.name for each in methods)
    if FORWARD in at.ambient or any(each in _ON_EACH_BATCH or each.endswith("_step") for each in names):
        return True
    return _is_called_by_forward(methods[-1].function)


def _is_called_by_forward(method: Function) -> bool:
    """A base class's `forward` may call a method that only its subclasses fill in."""
    return any(
        method.name in digest_of(cls.at.module, node).calls
        for cls in (method.owner.lineage if method.owner else ())
        for node in cls.pending.get("forward", ())
    )


def built_within(method: Invocation, layer: Value) -> list[Value]:
    """The parts of a layer that a method made. A slice or a wrapper only regroups older ones."""
    return [each for each in parts_of(layer) if method.spans(each.born)]


def switches_before(at: Site) -> set[str]:
    """The parameters whose tests lead the running methods to a site. A constant argument leaves no guard."""
    found: set[str] = set()
    methods = module_methods(at)
    for site in at.route:
        if site.invocations and site.invocations[0] in methods:
            tested = nodes_in(list(_deciding_tests(site)))
            found |= {each.id for each in tested if isinstance(each, ast.Name)} & set(
                site.invocations[0].arguments
            )
    return found


def _deciding_tests(at: Site) -> Iterator[ast.expr]:
    """Those of the branches around a site, and of earlier branches that return."""
    for node in enclosing(at.module, at.node):
        if isinstance(node, (ast.If, ast.IfExp)):
            yield node.test
        if node is at.scope_node:
            for each in node.body if isinstance(node, ast.FunctionDef) else ():
                if isinstance(each, ast.If) and each.lineno < at.line and type(each.body[-1]) is ast.Return:
                    yield each.test
            return


def freshly_built(program: Program) -> list[tuple[Applied, Invocation]]:
    """Each layer that a method builds and calls at once, and that method. Use through `program.shared`."""
    found = []
    for applied in program.events(Applied):
        layer = applied.module
        if isinstance(layer, Object) and layer.origin and running_method(layer.origin):
            if method := next((each for each in module_methods(applied.at) if each.spans(layer.born)), None):
                found.append((applied, method))
    return found


def _sets_weights(program: Program, event: WeightsLoaded | Call, layer: Value) -> bool:
    if isinstance(event, WeightsLoaded):
        return event.module in parts_of(layer)
    # A constructor goes through its parameters to start them at random, and through its state to fill it.
    starts_them = event.op == ops.PARAMETERS and any(
        each.function.name == "__init__" for each in event.invocations[:1]
    )
    return not starts_them and event.first in parts_of(layer)


def _may_set_weights(program: Program, unseen: Unseen, layer: Value) -> bool:
    running = unseen.at.ambient.get(FORWARD)
    while running and running.module is not layer:
        running = running.outer
    if running or any(each.function.name == "__init__" for each in unseen.at.invocations):
        return False
    return unseen.reaches(layer)


SETTING_WEIGHTS = Effect((WeightsLoaded, ops.PARAMETERS, ops.STATE_DICT), _sets_weights, _may_set_weights)
"""Loading a layer's weights, or handing them out to be filled or trained."""


def calls_a_base(function: Function, before_line: float = float("inf")) -> bool:
    """Whether the text sets up the base class in any way, even one that the analysis does not follow."""
    return function.at.module.memo(_line_of_base_call, function.node) < before_line


def _line_of_base_call(function: ast.AST) -> float:
    first = float("inf")
    for node in nodes_in((function,)):
        match node:
            case (
                ast.Call(func=ast.Attribute(attr="__init__"))
                | ast.Attribute(attr="__dict__", ctx=ast.Store())
                | ast.Call(args=[ast.Attribute(attr="__dict__")])
            ):
                first = min(first, node.lineno)
    return first


def last_initialiser(cls: Class) -> tuple[Class, Function] | None:
    """The `__init__` of a module class where the chain of `super()` calls ends. An outline is none."""
    for each in cls.lineage:
        own = each.vars.get("__init__")
        if isinstance(own, Function) and isinstance(body := own.node.body, list) and not calls_a_base(own):
            if getattr(getattr(body[-1], "value", None), "value", None) is not ...:
                return (each, own) if roles.MODULE in each.instance_types else None
    return None


def _may_initialise(program: Program, unseen: Unseen, instance: Value) -> bool:
    is_cut_short = isinstance(instance, Object) and instance.incomplete and unseen.reason.is_limit
    return is_cut_short or ("init" in unseen.at.name and unseen.at.first is instance)


INITIALISING = Effect((), lambda *_: False, _may_initialise)
"""Running `nn.Module.__init__` out of sight. In sight, it gives the instance its `arguments`."""


def follows_a_settled_mode(program: Program, at: Site) -> bool:
    """Whether the running method has tested `self.training` in a run that knows the answer.

    Such a test leaves no guard, so nothing shows what the other mode would do here.
    """
    tests = (each for method in module_methods(at)[:1] for each in program.events(Tested, method))
    return any(
        isinstance(each.value, Flag) and each.value.truth is not None
        for each in tests
        if each.at.born < at.born and each.at.ambient.get(FORWARD) is at.ambient.get(FORWARD)
    )
