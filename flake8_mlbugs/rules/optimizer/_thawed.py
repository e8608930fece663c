"""Layers that are unfrozen after the optimizer was built without them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain.events import GradientSwitched, ParametersGiven, Step, Unseen
from flake8_mlbugs.queries.autograd import switched_owners, switches
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients, overlap
from flake8_mlbugs.queries.values import List, Value, nested_in


def thawed_too_late(program: Program) -> Iterator[tuple[GradientSwitched, ParametersGiven]]:
    """Where the last optimizer to be built is the only one that steps, and gets no more parameters."""
    gradients, every = program.shared(HeldGradients), program.shared(switches)
    for thaw in every:
        at = thaw.at
        if thaw.on is not True or not (givings := gradients.inside(at.entry, ParametersGiven)):
            continue
        given = givings[-1]
        optimizer, owners = given.optimizer, switched_owners(thaw)
        steps = [each for each in gradients.inside(at.entry, Step) if each.at.born > given.at.born]
        if (
            given.at.born > at.born
            or given.at.loops
            or given.at.name != "__init__"
            or any(each.optimizer is not optimizer for each in steps)
        ):
            continue
        goes_on = any(
            (each.at.born > at.born or any(map(each.at.inside, at.loops)))
            and compatible(each.at.guards, at.guards)
            for each in steps
        )
        frozen = [
            owner
            for each in every
            if each.on is False and each.at.born < given.at.born and compatible(each.at.guards, at.guards)
            for owner in switched_owners(each)
            if any(overlap(owner, other) for other in owners)
        ]
        if not goes_on or not frozen:
            continue
        is_left_out = _keeps_only_trainable(given.parameters) or all(
            gradients.shares(optimizer, each) is False for each in frozen
        )
        if is_left_out and not any(each.reaches(optimizer) for each in gradients.inside(at.entry, Unseen)):
            yield thaw, given


def _keeps_only_trainable(parameters: Value) -> bool:
    """Whether they come from a `filter` or comprehension that tests `requires_grad`."""
    return any(
        isinstance(node, ast.Attribute) and node.attr == "requires_grad"
        for each in nested_in(parameters)
        if isinstance(each, List) and each.origin
        for node in ast.walk(each.origin.node)
    )
