"""Proof that a clash of shapes happens. It would crash at once, so code that is in use seldom has one.

The proof is one run that meets every fact behind the shapes, and that nothing out of sight can have changed.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from itertools import pairwise

from flake8_mlbugs.core.flow.notes import AttributeSet, Dispatched, ItemSet
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import Attribute, Tuple, Value
from flake8_mlbugs.core.values.sites import TRIED, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.index.digests import outer_names
from flake8_mlbugs.queries.autograd.gradients import WEIGHTED_OPS
from flake8_mlbugs.queries.paths.shape_guards import may_be_avoided
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import CREATIONS, covers
from flake8_mlbugs.source.syntax import nodes_in

_HOOKS = (Op(".register_forward_hook"), Op(".register_forward_pre_hook"))


class _Derivation:
    """All that the shapes at a call were worked out from."""

    def __init__(self, call: Call, shapes: Sequence[Shape]) -> None:
        given = Tuple(tuple(call.inputs))
        self.call = call
        self.tensors = [each for each in ancestors(given, _shaped_inputs) if each.shape]
        self.shapes = [*shapes, *(each.shape for each in self.tensors if each.shape)]
        self.steps = [call, *(each.origin for each in self.tensors if each.origin)]
        self.layers = list(dict.fromkeys(each.layer for each in self.steps if each.layer))
        self.start = min(each.at.born for each in self.shapes)
        """When the oldest of the shapes became known."""
        unjoined = ancestors(given, lambda each: () if each.op == ops.EITHER else _shaped_inputs(each))
        self.needed = [call, *(each.origin for each in unjoined if each.shape and each.origin)]
        """The steps that have no alternative."""


def _shaped_inputs(value: Value) -> Iterable[Value]:
    return [each for given in inputs_of(value) for each in nested_in(given) if each.shape]


def is_sure_to_clash(program: Program, call: Call, shapes: Sequence[Shape]) -> bool:
    """Whether shapes that an operation refuses really get there."""
    if may_be_avoided(call) or _reads_a_shared_variable(call):
        return False
    derivation = _Derivation(call, shapes)
    return (
        all(_still_holds(derivation, each) for each in shapes)
        and _is_of_single_values(derivation)
        and _lies_on_one_path(derivation)
        and _is_meant_for_the_call(program, derivation)
        and _has_layers_as_built(program, derivation)
    )


def _still_holds(derivation: _Derivation, shape: Shape) -> bool:
    """A loop's body is run on the shapes of a first round, which are taken back if later rounds differ."""
    return shape.at is derivation.call or any(each.shape == shape for each in derivation.tensors)


def _is_of_single_values(derivation: _Derivation) -> bool:
    """No tensor or layer stands for several, as what a finished loop made does, or for one yet to come."""
    makings = [*derivation.steps, *(each.origin for each in derivation.layers if each.origin)]
    return not any(map(_is_a_placeholder, derivation.shapes)) and all(
        each.op not in (ops.CARRIED, ops.UNSTABLE)
        and TRIED not in each.ambient
        and all(map(derivation.call.inside, each.loops))
        for each in makings
    )


def _is_a_placeholder(shape: Shape) -> bool:
    """`zeros(1)` or `empty(0)` holds the place of what a hook, a later round or `out=` puts there."""
    return shape.sizes in ((0,), (1,)) and isinstance(shape.at, Call) and shape.at.op in CREATIONS


def _lies_on_one_path(derivation: _Derivation) -> bool:
    """The conditions of the steps are nested. If one setting chose a layer and another its input, nothing
    shows that anyone runs the two together.
    """
    built = [each.layer.origin for each in derivation.needed if each.layer and each.layer.origin]
    conditions = sorted(({guard.key for guard in at.guards} for at in (*derivation.needed, *built)), key=len)
    at_the_call = {guard.key for guard in derivation.call.guards}
    return all(fewer <= more for fewer, more in pairwise([*conditions, at_the_call]))


def _is_meant_for_the_call(program: Program, derivation: _Derivation) -> bool:
    """No code that was handed the tensors has chosen the way to the call. A branch of a function may be
    there for its other callers, and one of several networks for other data.
    """
    call, start = derivation.call, derivation.start
    handed = [each for each in call.invocations if each.born > start]
    if handed and call.guards_within(handed[-1]):
        return False
    route = {each.node for step in derivation.needed if step.op != ops.EITHER for each in step.route}
    return not any(
        start < each.at.born <= call.born and each.at.node in route for each in program.events(Dispatched)
    )


def _has_layers_as_built(program: Program, derivation: _Derivation) -> bool:
    return not any(
        layer.born < at.born < derivation.call.born and any(covers(each, layer) for each in owners)
        for at, owners in program.shared(_alterations)
        for layer in derivation.layers
    )


def _reads_a_shared_variable(call: Call) -> bool:
    """A hook or callback may have put another tensor in a `global` or `nonlocal` variable."""
    return any(
        each.shape
        and each.origin
        and (tree := each.origin.module.tree)
        and not set(each.names).isdisjoint(each.origin.module.memo(outer_names, tree))
        for each in ancestors(Tuple(tuple(call.inputs)))
    )


def _alterations(program: Program) -> list[tuple[Site, Sequence[Value]]]:
    """Where the layers of some modules may have been replaced, or made to give something else."""
    found: list[tuple[Site, Sequence[Value]]] = [
        (each.at, each.at.inputs)
        for each in program.events(Unseen)
        if each.reason.is_limit or each.reason is Reason.CALL
    ]
    found += [(each.at, [each.owner]) for each in program.events(AttributeSet) if each.name == "forward"]
    for entry in program.events(ItemSet):
        if isinstance(entry.owner, Attribute) and entry.owner.name == "_modules":
            found.append((entry.at, [entry.owner.owner]))
    for call in program.calls(Op("builtins.setattr")):
        if all(each.function.name != "__init__" for each in call.invocations[:1]):
            found.append((call, [call.first]))
    # What a hook returns reaches the layers that follow, so all of them are in doubt.
    layers = [each.layer for each in program.calls(*WEIGHTED_OPS) if each.layer]
    return found + [(each, layers) for each in program.calls(*_HOOKS) if _returns_something(each.inputs[-1])]


def _returns_something(hook: Value) -> bool:
    function = hook.function if isinstance(hook, Method) else hook
    return isinstance(function, Function) and any(
        isinstance(each, ast.Lambda) or (isinstance(each, ast.Return) and each.value)
        for each in nodes_in([function.node])
    )
