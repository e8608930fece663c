"""What joining tables and arrays does to rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Const, Tuple, Value, constant, exact_items, sequence_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.rows.marks import Mark, Touch, merged, placed
from flake8_mlbugs.queries.rows.operations import UNCHANGED, transfer, union, unseen
from flake8_mlbugs.queries.rows.trace import Trace

if TYPE_CHECKING:
    from flake8_mlbugs.queries.rows.tracer import Tracer

_SAME_VALUES = UNCHANGED | {ops.CLAMP}
_AUGMENTING = frozenset(
    (
        *(ops.ADD, ops.MUL, ops.REORDER, Op(".flip"), Op(".fliplr"), Op(".roll"), Op(".rot90")),
        *(Op("numpy.fliplr"), Op("numpy.flipud"), Op("numpy.rot90"), Op("torch.fliplr")),
        *(Op("torch.flipud"), Op("torch.rot90"), Op("scipy.ndimage.rotate"), Op("scipy.ndimage.shift")),
    )
)


@transfer(Op(".merge"), Op(".join"))
def _merge(tracer: Tracer, call: Call) -> Trace:
    return _side_by_side(tracer.inputs(call)[:2])._replace(order=None)


def _side_by_side(parts: Sequence[Trace]) -> Trace:
    main = next((each for each in parts if each.rows and not each.statistics), Trace())
    history = merged(*(merged(each.history, each.statistics) for each in parts))
    marks = (
        *(each for each in history if each.columns),
        *placed(each for each in history if not each.columns),
    )
    return main._replace(history=marks, solid=True, columns=main.columns if main.tabular else None)


@transfer(
    *(
        *(ops.CAT, ops.CONCAT, ops.STACK, Op("numpy.column_stack"), Op("numpy.append")),
        *(Op("scipy.sparse.hstack"), Op("scipy.sparse.vstack"), Op(".append")),
    )
)
def _stacked(tracer: Tracer, call: Call) -> Trace:
    sequence = sequence_of(call.first)
    values = call.args[:2] if call.op.endswith("append") else list(sequence.flattened()) if sequence else []
    parts = [tracer.trace(each) for each in values]
    axis = call.const("axis", 0) if "axis" in call.signature or len(call.args) < 3 else constant(call.args[2])
    if parts and (call.name.endswith(("hstack", "column_stack")) or axis in (1, -1, "columns")):
        return _side_by_side(parts)
    if not parts or (sequence and not sequence.exact and not call.op.endswith("append")):
        collected = tracer.trace(call.first)._replace(columns=None)
        if call.op == ops.STACK or collected.touched(Touch.COPIED) or not has_variants(values):
            return collected
        return union(parts, call).marked(Mark(Touch.COPIED, call, "augmentation"))
    if axis not in (0, "index", "rows") or call.op == ops.STACK:
        return unseen(call, parts)
    result = union(parts, call)
    if has_variants(values):
        return result.marked(Mark(Touch.COPIED, call, "augmentation"))
    again = [each.rows for each in parts if each.rows and each.rows.mask and each.rows.mask.op == ops.EQ]
    if any(rows.parent is each.rows for rows in again for each in parts):
        return result.marked(Mark(Touch.COPIED, call, "the repetition of some rows"))
    return result


def has_variants(values: Sequence[Value]) -> bool:
    """Whether one of the values is another with noise, flipped or rotated."""
    originals = {unwrapped(each, _SAME_VALUES) for each in values}
    return any(each.origin and _varies(each.origin, originals) for each in originals)


def _varies(made: Call, originals: set[Value]) -> bool:
    if originals.isdisjoint(unwrapped(each, _SAME_VALUES) for each in made.args):
        return False
    if made.op == ops.GETITEM:
        axes = exact_items(made.args[1]) or ()
        return any(
            each.origin and each.op == ops.SLICE and constant(each.origin.args[2]) == -1 for each in axes
        )
    moved = made.op in (ops.ADD, ops.MUL) and any(isinstance(each, (Const, Tuple)) for each in made.args)
    return made.op in _AUGMENTING and not moved
