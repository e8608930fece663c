"""The user's own name for an optimizer, as messages give it."""

from __future__ import annotations

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Step
from flake8_mlbugs.queries.syntax import name_of, quote, receiver_text


def optimizer_text(step: Step) -> str:
    """As it is written at its step, else by its first name."""
    name = name_of(step.optimizer, "optimizer")
    return (
        quote(step.at.node_of("optimizer"), name)
        if step.at.op == ops.SCALER_STEP
        else receiver_text(step.at, name)
    )
