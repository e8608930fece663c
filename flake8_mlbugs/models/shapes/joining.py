"""Putting tensors together, and taking them apart."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import operation
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ITEMS, Const, Data, Tuple, exact_items, sequence_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.roles import TENSOR
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size, cannot_match, divided
from flake8_mlbugs.models.shapes.creation import list_length
from flake8_mlbugs.models.shapes.extents import is_number, size_of
from flake8_mlbugs.models.shapes.transfer import (
    NUMPY,
    TORCH,
    ClashError,
    infers,
    label,
    library_of,
    place_of,
    set_parts,
    shape_of,
    whole_number,
    whole_numbers,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MAX_PARTS = 16
_MAX_ITEMS = 4


def _members(call: Call) -> tuple[Tuple, list[Shape | None], Shape] | None:
    """The sequence, its items' shapes, and the one that says most."""
    sequence = sequence_of(call.first)
    shapes = [shape_of(each) for each in sequence.flattened()] if sequence else []
    # PyTorch lets an empty vector be joined to anything.
    known = [each for each in shapes if each and not (each.rank == 1 and each.axes[0].size == 0)]
    if not sequence or not known:
        return None
    return (
        sequence,
        [each if each in known else None for each in shapes],
        min(known, key=lambda each: (each.guessed, each.open)),
    )


def _agreed(
    call: Call, sequence: Tuple, shapes: list[Shape | None], best: Shape, free: int | None
) -> list[Axis]:
    """The axes that all must share. `free` counts from the end."""
    axes = list(best.axes)
    for shape in shapes:
        if shape is None or shape is best or shape.guessed:
            continue
        places = [n for n in range(-min(len(axes), len(shape.axes)), 0) if n != free]
        ranks = None is not shape.rank != best.rank is not None
        if sequence.exact and (ranks or any(cannot_match(axes[n].size, shape.axes[n].size) for n in places)):
            rule = (
                "be equal"
                if free is None
                else f"agree on every axis but {call.const('axis', 'the joined one')}"
            )
            raise ClashError(
                f"{label(call)} is given {{}} and {{}}, which must {rule}; check the axis and the sizes",
                best,
                shape,
            )
        for n in places if not ranks else ():
            if not isinstance(axes[n].size, int) and isinstance(shape.axes[n].size, int) and sequence.exact:
                axes[n] = shape.axes[n] if not axes[n].role else axes[n]
    return axes


@infers(ops.CAT)
def _cat(vm: Interpreter, call: Call) -> Shape | None:
    if not (members := _members(call)):
        return None
    sequence, shapes, best = members
    axis = call.const("axis", 0)
    if label(call) in ("hstack", "vstack"):
        if any(each is None or each.rank != best.rank for each in shapes) or not best.rank:
            return None
        if best.rank == 1 and label(call) == "vstack":
            return _stacked(call, members, 0)
        axis = int(label(call) == "hstack" and best.rank > 1)
    if (place := place_of(call, best, axis)) is None:
        return None
    place -= len(best.axes)
    axes = _agreed(call, sequence, shapes, best, place)
    parts = [
        each.axes[place]
        for each in shapes
        if each and len(each.axes) >= -place and each.guessed <= best.guessed
    ]
    total: Size | None = None
    if len(parts) == len(shapes) and list_length(sequence, call).size == len(shapes):
        total = sum(each.size for each in parts)
    role = axes[place].role if all(each.role is axes[place].role for each in parts) else None
    if role in (Role.ADDED, Role.KEPT) or (role is Role.BATCH and not sequence.exact):
        role = Role.ROWS if role is Role.BATCH else None
    axes[place] = parts[0] if len(shapes) == 1 and total is not None else Axis(total, role, call)
    return best.having(axes, call)


@infers(ops.STACK)
def _stack(vm: Interpreter, call: Call) -> Shape | None:
    members = _members(call)
    return _stacked(call, members, call.const("axis", 0)) if members else None


def _stacked(call: Call, members: tuple[Tuple, list[Shape | None], Shape], axis: object) -> Shape | None:
    sequence, shapes, best = members
    axes = _agreed(call, sequence, shapes, best, None)
    if best.open and axis == 0:
        return best.having(axes, call)
    if (place := place_of(call, best, axis, 1)) is None:
        return None
    return best.having([*axes[:place], list_length(sequence, call), *axes[place:]], call)


operation(
    ops.PAD_SEQUENCE,
    functions="torch.nn.utils.rnn.pad_sequence",
    params="sequences batch_first",
    gives=TENSOR,
)


@infers(ops.PAD_SEQUENCE)
def _padded(vm: Interpreter, call: Call) -> Shape | None:
    """Only sequences of known rank tell the rank of the batch."""
    batch_first, members = call.const("batch_first", False), _members(call)
    if not isinstance(batch_first, bool) or not members or not members[2].rank:
        return None
    leading = [Axis(None, Role.BATCH, call), Axis(None, None, call)]
    return members[2].having([*leading[:: 1 if batch_first else -1], *members[2].axes[1:]], call)


def _cut(call: Call) -> tuple[Shape, int] | None:
    shape = shape_of(call.first)
    place = place_of(call, shape, call.const("axis", 0)) if shape else None
    return (shape, place) if shape and place is not None else None


def _give_parts(vm: Interpreter, call: Call, parts: list[Shape], count: Size | None = None) -> None:
    """With a `count`, that many of the one shape. A few parts become items, for `map` and loops."""
    set_parts(call, parts, repeated=count is not None)
    count = len(parts) if count is None else count
    if (
        not parts[0].guessed
        and isinstance(count, int)
        and 0 < count <= _MAX_ITEMS
        and isinstance(whole := call.result, Data)
    ):
        items = [vm.derive(vm.new_call(call.node, ops.UNPACK, [whole, Const(n)])) for n in range(count)]
        whole.vars[ITEMS] = Tuple(tuple(items))


def _resized(call: Call, shape: Shape, place: int, sizes: Iterable[Size | None]) -> list[Shape]:
    return [shape.spliced(place, [size], call) for size in sizes]


def _give_runs(vm: Interpreter, call: Call, shape: Shape, place: int, run: Size) -> None:
    """Parts of `run` entries each; the last has what is left."""
    whole = shape.axes[place].size
    if isinstance(whole, int) and isinstance(run, int) and run > 0 and whole > 0 and whole % run:
        if whole // run < _MAX_PARTS:
            _give_parts(vm, call, _resized(call, shape, place, [*[run] * (whole // run), whole % run]))
    elif run != 0 and whole // run * run == whole:
        _give_parts(vm, call, _resized(call, shape, place, [run]), whole // run)
    else:
        _give_uneven_parts(call, shape, place)


def _give_uneven_parts(call: Call, shape: Shape, place: int) -> None:
    set_parts(call, _resized(call, shape, place, [None]), repeated=True, uneven=True)


@infers(ops.CHUNK)
def _chunk(vm: Interpreter, call: Call) -> None:
    count = whole_number(call["chunks"])
    if count and count > 0 and (cut := _cut(call)):
        _give_runs(vm, call, *cut, (cut[0].axes[cut[1]].size + count - 1) // count)


@infers(ops.SPLIT)
def _split(vm: Interpreter, call: Call) -> None:
    sections, library = call["sections"], library_of(call)
    if not sections or not (cut := _cut(call)):
        return
    shape, place = cut
    whole = shape.axes[place].size
    if library == TORCH and (items := exact_items(sections)):
        numbers = whole_numbers(sections)
        if numbers and isinstance(whole, int) and sum(numbers) != whole:
            raise ClashError(
                f"split asks for {sum(numbers)} entries of the {whole} in {{}}; make them add up", shape
            )
        _give_parts(vm, call, _resized(call, shape, place, map(size_of, items)))
    elif library == TORCH and (is_number(sections) or divided(whole, size_of(sections))):
        _give_runs(vm, call, shape, place, size_of(sections))
    elif library == TORCH:
        _give_uneven_parts(call, shape, place)
    elif library == NUMPY and (count := whole_number(sections)):
        if isinstance(whole, int) and whole % count:
            raise ClashError(f"{{}} cannot be split into {count} equal parts; use array_split", shape)
        _give_parts(vm, call, _resized(call, shape, place, [whole // count]), count)


@infers(ops.UNBIND)
def _unbind(vm: Interpreter, call: Call) -> None:
    if cut := _cut(call):
        shape, place = cut
        part = shape.spliced(place, (), call)
        _give_parts(vm, call, [part], shape.axes[place].size)
