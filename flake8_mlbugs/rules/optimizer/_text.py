"""The user's own names for optimizers and scalers, as messages and fixes give them."""

from __future__ import annotations

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Step
from flake8_mlbugs.queries.syntax import name_of, quote, receiver_text


def spelled(step: Step) -> str:
    """The optimizer as it is written at its step; empty if it is not."""
    if step.at.op == ops.SCALER_STEP:
        return quote(step.at.node_of("optimizer"), "")
    return receiver_text(step.at, "")


def optimizer_text(step: Step) -> str:
    return spelled(step) or name_of(step.optimizer, "optimizer")
