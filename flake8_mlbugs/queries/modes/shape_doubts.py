"""Whether a clash of shapes is certain. It would crash at once, so code that is in use seldom has one."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from flake8_mlbugs.core.flow.notes import AttributeSet, ItemSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Attribute, Tuple, Value
from flake8_mlbugs.core.values.sites import Site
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


def is_sure_to_clash(program: Program, call: Call, shapes: Sequence[Shape]) -> bool:
    """Whether shapes that an operation refuses really get there."""
    if may_be_avoided(call) or _reads_a_shared_variable(call):
        return False
    for shape in shapes:
        if (
            _is_a_placeholder(shape)
            or _is_for_another_branch(shape, call)
            or _pairs_two_settings(shape, call)
        ):
            return False
    layer = call.layer
    return not layer or not any(
        layer.born < at.born < call.born and any(covers(each, layer) for each in owners)
        for at, owners in program.shared(_alterations)
    )


def _is_a_placeholder(shape: Shape) -> bool:
    """`zeros(1)` or `empty(0)` holds the place of what a hook, a later round or `out=` puts there."""
    return shape.sizes in ((0,), (1,)) and isinstance(shape.at, Call) and shape.at.op in CREATIONS


def _made_at(shape: Shape) -> list[Site]:
    return [at for each in shape.axes if (at := each.at or shape.at)]


def _pairs_two_settings(shape: Shape, call: Call) -> bool:
    """One setting chose the layer and another its input. Nothing shows that anyone runs the two together."""
    built = call.layer.origin if call.layer else None
    of_layer = {each.key for each in built.guards if each.is_setting} if built else set()
    of_input = {each.key for at in _made_at(shape) for each in at.guards if each.is_setting}
    return bool(of_layer - of_input and of_input - of_layer)


def _is_for_another_branch(shape: Shape, call: Call) -> bool:
    """Another file made the tensor whatever the setting or mode, and only one of them leads to the call."""
    sites = _made_at(shape)
    if not sites or any(each.module is call.module for each in sites):
        return False
    known = {guard.key for each in sites for guard in each.guards}
    return any(
        guard.key not in known and (guard.is_equality or guard.is_setting or guard.value.op == ops.TRAINING)
        for guard in call.guards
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
        (each.at, each.at.inputs) for each in program.events(Unseen) if each.reason.is_limit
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
