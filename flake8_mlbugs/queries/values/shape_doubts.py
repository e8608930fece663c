"""Whether a clash of shapes is certain. It would crash at once, so code that is in use seldom has one."""

from __future__ import annotations

from collections.abc import Sequence

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Tuple
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.index.digests import outer_names
from flake8_mlbugs.queries.paths.shape_guards import may_be_avoided
from flake8_mlbugs.queries.program import Program


def is_sure_to_clash(program: Program, call: Call, shapes: Sequence[Shape]) -> bool:
    """Whether shapes that an operation refuses really get there. An empty vector is a placeholder."""
    if may_be_avoided(call) or any(
        each.sizes == (0,) or _is_for_another_branch(each, call) for each in shapes
    ):
        return False
    return not (_reads_a_shared_variable(call) or _may_have_been_rebuilt(program, call))


def _is_for_another_branch(shape: Shape, call: Call) -> bool:
    """Another file made the tensor whatever the setting or mode, and only one of them leads to the call."""
    sites = [at for each in shape.axes if (at := each.at or shape.at)]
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


def _may_have_been_rebuilt(program: Program, call: Call) -> bool:
    """Whether a call that a limit refused was given the layer, which it may have replaced."""
    layer = call.layer
    return layer is not None and any(
        each.reason.is_limit and layer.born < each.at.born < call.born and each.reaches(layer)
        for each in program.events(Unseen)
    )
