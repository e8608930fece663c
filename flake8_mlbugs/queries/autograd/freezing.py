"""Where `requires_grad` is switched on or off."""

from __future__ import annotations

from flake8_mlbugs.core.flow.guards import truth_of
from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GradientSwitched
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import parameter_owners


def switches(program: Program) -> list[GradientSwitched]:
    """By method or by assignment, in the order of the run. Use through `program.shared`."""
    assigned = [
        GradientSwitched(each.at, each.owner, truth_of(each.value))
        for each in program.events(AttributeSet)
        if each.name == "requires_grad" and roles.MODULE not in each.owner.types
    ]
    return sorted([*assigned, *program.events(GradientSwitched)], key=lambda each: each.at.born)


def switched_owners(switch: GradientSwitched) -> list[Value]:
    """The modules or single tensors that a switch touches."""
    target = switch.target
    if all(each.op == ops.PARAMETER for each in target.options()):
        return parameter_owners(target) or [target]
    return [target]
