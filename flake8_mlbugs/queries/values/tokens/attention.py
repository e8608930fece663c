"""The places that take a mask, and what they want it to mark."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, operands_through
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.causality import (
    ATTENTION_LAYERS,
    causal_flag,
    is_very_low,
    mask_parameters,
)
from flake8_mlbugs.queries.values.tokens.fields import CONVERSIONS, RESHAPES, key_of
from flake8_mlbugs.queries.values.tokens.masks import Mask, masks_of, may_mark_another_token
from flake8_mlbugs.queries.values.tokens.networks import passes
from flake8_mlbugs.queries.values.users import descendants

_ON_THE_WAY = (
    CONVERSIONS | RESHAPES | {ops.ADD, ops.MUL, ops.DIV, ops.MASKED_FILL, ops.OVERWRITE, ops.GETITEM}
)
_TO_ATTENTION = _ON_THE_WAY | {ops.SOFTMAX, *ATTENTION_LAYERS}


class MaskUse(NamedTuple):
    at: Call
    parameter: str
    mask: Mask
    hides: bool
    """Whether a true entry is kept from attention there."""

    @property
    def adds_floats(self) -> bool:
        """Told that it is causal, a layer may not read the mask at all."""
        is_unread = "padding" not in self.parameter and causal_flag(self.at) is True
        return self.at.op in ATTENTION_LAYERS and not is_unread


def mask_uses(program: Program) -> Iterator[MaskUse]:
    """One for each known mask that a place may be given."""
    for call, parameter, given, hides in _places(program):
        masks = [each for each in masks_of(program, given) if each and compatible(each.guards, call.guards)]
        for mask in masks:
            if not may_mark_another_token(mask) and not _is_sorted_out(mask, masks):
                yield MaskUse(call, parameter, mask, hides)


def _is_sorted_out(mask: Mask, masks: list[Mask]) -> bool:
    """Whether a test of the mask's type chooses between this form and another."""
    tested = (part for guard in mask.guards for part in operands_through(guard.value, COMPARISONS))
    return len(masks) > 1 and any(key_of(each) == "dtype" for each in tested)


def _places(program: Program) -> Iterator[tuple[Call, str, Value | None, bool]]:
    for call in program.calls(*ATTENTION_LAYERS):
        for name, given in mask_parameters(call).items():
            yield call, name, given, call.op != ops.SCALED_DOT_PRODUCT_ATTENTION
    for each in program.shared(passes):
        yield each.at, "attention_mask", each.at.keywords.get("attention_mask"), False
    for call in program.calls(ops.MASKED_FILL, ops.OVERWRITE):
        if "masked_fill" in call.name and len(call.inputs) == 3 and is_very_low(call.inputs[2]):
            if any(masks_of(program, call.inputs[1])) and _reaches_attention(program, call):
                yield call, "mask", call.inputs[1], True
    for call in program.calls(ops.WHERE):
        if len(call.args) == 3 and is_very_low(call.args[1]) != is_very_low(call.args[2]):
            if any(masks_of(program, call.first)) and _reaches_attention(program, call):
                yield call, "condition", call.first, is_very_low(call.args[1])


def _reaches_attention(program: Program, fill: Call) -> bool:
    return any(each.op not in _ON_THE_WAY for each in descendants(program, fill, _TO_ATTENTION, _ON_THE_WAY))
