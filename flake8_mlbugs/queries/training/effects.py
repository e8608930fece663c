"""What can be done to an optimizer's gradients, as effects whose absence can be proved."""

from __future__ import annotations

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.graph import operands_through
from flake8_mlbugs.core.values.kinds import Value, library_name
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import GradientsCleared, Step
from flake8_mlbugs.queries.paths.absence import Effect
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.updates import HeldGradients

_TESTS = (ops.AND, ops.OR, ops.NOT, ops.ANY, ops.ALL, ops.ITEM)


def _clears(program: Program, event: GradientsCleared | AttributeSet, target: Value) -> bool:
    gradients = program.shared(HeldGradients)
    if isinstance(event, AttributeSet):
        return gradients.hidden(event, target)
    return gradients.clears(event, target) is not False and not _skips_a_bad_batch(gradients, event)


def _skips_a_bad_batch(gradients: HeldGradients, cleared: GradientsCleared) -> bool:
    """`if torch.isnan(loss): zero_grad(); continue` does nothing for the batches that are trained on."""
    return any(
        any(
            library_name(each).endswith(("isnan", "isinf", "isfinite"))
            for each in operands_through(guard.value, _TESTS)
        )
        and not any(compatible((guard,), step.at.guards) for step in gradients.inside(cleared.at.entry, Step))
        for guard in cleared.at.guards
    )


def _touches_gradients(program: Program, unseen: Unseen, target: Value) -> bool:
    return program.shared(HeldGradients).hidden(unseen, target)


CLEARING = Effect((GradientsCleared, AttributeSet), _clears, _touches_gradients, each_round=True)
