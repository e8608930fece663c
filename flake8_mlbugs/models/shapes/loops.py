"""A loop body runs once, on the shapes of its first iteration. This forgets what later ones may change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.graph import inputs_of
from flake8_mlbugs.core.values.kinds import Data, Dict, List, Tuple, Value, contents_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Axis, Shape
from flake8_mlbugs.models.shapes.transfer import is_absent

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def forget_changing_shapes(
    vm: Interpreter, since: int, carried: Sequence[tuple[Value, Value]], results: Iterable[Value]
) -> None:
    """Widen the shapes made after the tick `since` that depend on a carried value whose shape changes.

    `carried` holds values before and after one iteration, and `results` all that outlives the iteration.
    """
    if changed := [pair for old, new in carried for pair in _pairs(old, new) if _changes(*pair)]:
        _widen(vm, since, changed, results)
    for old, new in carried:
        if old.op == ops.UNSTABLE and old.origin and is_absent(old.origin.first) and old in new.options():
            # It was None before the loop, so as a tensor it is what some iteration made it.
            if made := [each.shape for each in new.options() if each is not old]:
                old.shape = new.shape = Shape.join(made)


def _widen(
    vm: Interpreter, since: int, changed: Sequence[tuple[Value, Value]], results: Iterable[Value]
) -> None:
    shown = []
    for at, value in reversed(vm.assignments or ()):
        if at.born < since:
            break
        shown.append(value)
    # Sizes that were read off a tensor are plain numbers, whose uses the value graph does not show.
    measured = {each.args[0] for each in vm.calls.get(ops.SHAPE, ()) if each.born > since}
    made = _made_since(since, [*results, *shown, *measured])
    varying = {old for old, _ in changed}
    tainted = not measured.isdisjoint(varying)
    for value in made:
        if tainted or not varying.isdisjoint(_shaped_inputs(value)):
            varying.add(value)
            tainted = tainted or value in measured
    steady = _steady_axes([(old.shape, new.shape) for old, new in changed])
    for value in made:
        if value in varying and (shape := value.shape):
            axes = (
                [each if each in steady else Axis(None, None, each.at) for each in shape.axes]
                if steady
                else ()
            )
            value.shape = shape.having(axes, shape.at) if axes else None


def _pairs(old: Value, new: Value) -> Iterable[tuple[Value, Value]]:
    if isinstance(old, Tuple) and isinstance(new, Tuple):
        return zip(old.flattened(), new.flattened(), strict=False)
    return ((old, new),)


def _changes(old: Value, new: Value) -> bool:
    return old.shape is not None and old.shape != new.shape


def _shaped_inputs(value: Value) -> list[Value]:
    found: list[Value] = []
    for each in inputs_of(value):
        found += contents_of(each) if isinstance(each, (Tuple, List, Dict)) else (each,)
    return found


def _made_since(since: int, roots: list[Value]) -> list[Data]:
    """The data behind the roots that is younger than `since`, oldest first."""
    seen = set(roots)
    for value in roots:
        if isinstance(value, (Tuple, List, Dict)) or value.born > since:
            fresh = [each for each in inputs_of(value) if each not in seen]
            seen.update(fresh)
            roots += fresh
    return sorted(
        (each for each in seen if isinstance(each, Data) and each.born > since), key=lambda v: v.born
    )


def _steady_axes(changes: Sequence[tuple[Shape | None, Shape | None]]) -> set[Axis]:
    """The axes that an iteration hands on in the same place; none if a rank changes."""
    steady: set[Axis] = set()
    moved: set[Axis] = set()
    for old, new in changes:
        if not old or not new or (old.open, len(old.axes)) != (new.open, len(new.axes)):
            return set()
        for before, after in zip(old.axes, new.axes, strict=True):
            (steady if before is after else moved).add(before)
    return steady - moved


registry.SHIPPED.loop_wideners.append(forget_changing_shapes)
