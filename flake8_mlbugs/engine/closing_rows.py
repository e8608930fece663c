"""The row of `[tool.mlbugs.models]` that would close a gap. It is a guess, for the user to make true."""

from __future__ import annotations

import json

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.sites import Region
from flake8_mlbugs.domain.arguments import arguments_of_kind
from flake8_mlbugs.domain.events import FRAMEWORK, Backward, GradientsCleared, Step
from flake8_mlbugs.queries.activities import Recognised
from flake8_mlbugs.queries.program import Program


def closing_row(program: Program, by: Unseen, owner: Recognised | None) -> str | None:
    """None where the code has no name, or a row of that name is there already and does not fit."""
    # A row would only blind the analysis to code that it can read, or to a loop that it knows.
    is_a_hook = by.reason is Reason.CALLER and owner is not None and FRAMEWORK in owner.at.ambient
    name = None if by.reason.is_limit or by.reason is Reason.BY_HAND or is_a_hook else program.row_name(by)
    if name is None or name in program.models.descriptions:
        return None
    if by.reason is Reason.CALLER:
        is_a_step = any(not each.at.loops for each in program.events(Step, by.at.entry))
        return f'"{name}" = {{ called = "{"each-batch" if is_a_step else "once"}" }}'
    hides_a_loop = owner and owner.hidden_by is by and owner.kind == "training loop"
    actions = _missing_from(program, by, owner.region) if owner and hides_a_loop else []
    return f'"{name}" = {{ does = {json.dumps(actions)} }}'


def _missing_from(program: Program, by: Unseen, loop: Region | None) -> list[str]:
    """The parts of a training step that are not in sight, as far as the call is given what they need."""
    actions = []
    if not program.events(Backward, loop):
        actions += [f"backward({kind})" for kind in ("loss", "model") if arguments_of_kind(kind, by.at)][:1]
    if arguments_of_kind("optimizer", by.at):
        actions.append("step(optimizer)")
        if not program.events(GradientsCleared, loop):
            actions.append("clear(optimizer)")
    return actions
