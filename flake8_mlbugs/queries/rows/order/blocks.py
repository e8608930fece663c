"""Labels whose rows lie class by class, one block after the other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Choice,
    Const,
    Data,
    Dict,
    Some,
    Tuple,
    Value,
    constant,
    contents_of,
    exact_items,
    library_name,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Appended, ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths import iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling
from flake8_mlbugs.queries.rows.order.cells import (
    Cells,
    column_names,
    keeps_order,
    lineage,
    row_key,
    source_of,
)

_JOINS = (ops.CAT, ops.CONCAT, Op("numpy.append"), Op(".append"))
_SORTED_SETS = tuple(f"sklearn.datasets.load_{name}" for name in ("iris", "wine"))
"""These come with their rows sorted by class."""
_NUMBERS_A_CLASS = frozenset({Op(".index"), ops.ITEM, ops.GETITEM, ops.ONE_HOT})


def joined_class_by_class(program: Program, labels: Value) -> Site | None:
    """Where the rows were put in the order of their classes, if nothing has mixed them since."""
    cells = Cells(labels)
    while True:
        for step in lineage(cells):
            if (sequence := sequence_of(step.value)) is not None:
                return _listed(program, sequence, step.column, cells.made)
            made = step.made
            if made and made.op == Op(".sort_values") and step.column:
                by = column_names(made["by"] or (made.args[1] if made.args[1:] else None))
                return made if by[:1] == [step.column] else None
            if made and library_name(made.first) == "numpy.r_" and (parts := exact_items(made.args[1])):
                return _of_one_class_each(made, parts, None)
            if made and made.op == ops.REPEAT:  # `np.repeat([0, 1, 2], n)`
                listed = sequence_of(made.first)
                return made if made.first.op == ops.ARANGE or (listed and _are_runs(listed)) else None
            if not keeps_order(step):
                return None
            if made and made.op in _JOINS:
                return _joined(program, made, step.column)
            cells = step
        if (plain := _before_encoding(cells)) is None:
            return _loaded_sorted(cells)
        cells = plain


def _before_encoding(cells: Cells) -> Cells | None:
    made = cells.made
    if made and made.op == ops.TRANSFORM and roles.ENCODER in made.first.types:
        return Cells(made.args[1], cells.column)
    is_code = made and made.op in (ops.ONE_HOT, ops.DUMMIES, Op(".map"), Op(".replace"))
    return Cells(made.first, cells.column) if made and is_code else None


def _loaded_sorted(cells: Cells) -> Site | None:
    value, made = cells.value, cells.made
    is_target = cells.column == "target" or (made and made.op == ops.UNPACK and constant(made.args[1]) == 1)
    if isinstance(value, Attribute):
        is_target, made = value.name == "target", value.owner.origin
    elif made and made.op == ops.UNPACK:
        made = made.first.origin
    return made if is_target and made and made.name in _SORTED_SETS else None


def validation_tails(program: Program) -> Iterator[tuple[Call, Value]]:
    """Each `fit` with a `validation_split`, and its labels. The keyword shows the model to be Keras's."""
    for fit in program.events(ModelFitted):
        share = fit.at["validation_split"]
        if fit.target and not fit.validation and share and share.born < fit.at.born and constant(share, 1):
            yield fit.at, fit.target


def _joined(program: Program, join: Call, column: str | None) -> Site | None:
    sequence = Tuple(tuple(join.args[:2])) if join.op.endswith("append") else sequence_of(join.first)
    if sequence is None or join.const("axis", 0) != 0:
        return None
    if not sequence.exact:
        return _listed(program, sequence, column, join)
    return _of_one_class_each(join, sequence.items, column)


def _of_one_class_each(join: Call, parts: Sequence[Value], column: str | None) -> Site | None:
    classes = [_class_of(Cells(each, column)) for each in parts]
    return join if None not in classes and len(set(classes)) == len(classes) > 1 else None


def _class_of(part: Cells) -> object:
    """A key for the one class that a block of labels holds; None if it may hold several."""
    for step in lineage(part):
        made = step.made
        rows = row_key(made) if made and made.op == ops.GETITEM else None
        test = rows.origin if rows and rows.op == ops.EQ else None
        if test and step.column and any(each.column == step.column for each in lineage(Cells(test.first))):
            return spelling(test.args[1])
        if test and made and test.first is made.first:  # `y[y == 1]`
            return spelling(test.args[1])
    last = step.value
    if isinstance(last, Const):
        return spelling(last)
    if (sequence := sequence_of(last)) is not None:
        keys = {spelling(each) for each in sequence.flattened()}
        return (
            keys.pop()
            if len(keys) == 1 and all(isinstance(each, Const) for each in sequence.flattened())
            else None
        )
    return _filled_with(made) if made else None


def _filled_with(made: Call) -> object:
    if made.op in (ops.MUL, ops.ADD) and len(made.args) == 2:
        block, number = made.args if isinstance(made.args[1], Const) else made.args[::-1]
        inner = _class_of(Cells(block)) if isinstance(number, Const) else None
        return inner and (made.op, inner, spelling(number))
    if made.op == ops.REPEAT and isinstance(made.first, Const):
        return spelling(made.first)
    kind = made.name.rpartition(".")[2].removesuffix("_like") if made.op in (ops.NEW, ops.NEW_LIKE) else ""
    if kind == "full":
        return spelling(made.args[1] if made.args[1:] else made["fill_value"] or Data())
    return {"zeros": (0,), "ones": (1,)}.get(kind)


def _listed(program: Program, sequence: Tuple, column: str | None, at: Site | None) -> Site | None:
    owner = sequence.source
    if _is_rearranged(program, owner):
        return None
    if owner and (added := [each for each in program.events(Appended) if each.owner is owner]):
        return _appended(program, owner, added, column)
    values = list(sequence.flattened())
    if all(isinstance(each, Const) for each in values):
        # A list that is written out is the user's to read.
        is_built = not sequence.exact or (owner is not None and owner.op == ops.ADD)
        return ((owner and owner.origin) or at) if is_built and _are_runs(sequence) else None
    if owner and len(values) == 1 and (block := values[0].origin) and block.name == "numpy.full":
        loops = _loops_filling(owner, block)
        return _in_blocks(values, [loops]) if loops else None
    # `labels += [k] * n` in a loop over the classes.
    run = sequence.items[0]
    if not owner or len(values) != 1 or not isinstance(run, Some) or not isinstance(run.items[0], Some):
        return None
    outer = _loops_filling(owner, values[0].origin)[:1] if values[0].origin and run.items[0].repeated else []
    return outer[0].at if outer and _is_class_of_round(values[0], outer[0]) else None


def _are_runs(labels: Tuple) -> bool:
    """`[0] * n + [1] * m` is, and `[0, 1] * n` is not."""
    parts = [frozenset(map(spelling, Tuple((each,)).flattened())) for each in labels.items]
    runs = [each for each, _ in groupby(parts)]
    return all(len(each) == 1 for each in runs) and len(set(runs)) == len(runs) > 1


def _is_rearranged(program: Program, owner: Value | None) -> bool:
    shuffled = (each.first.source for each in program.calls(ops.SHUFFLE) if isinstance(each.first, Tuple))
    moved = (each.first for each in program.calls(Op(".sort"), Op(".insert")))
    return owner is not None and owner in (*shuffled, *moved)


def _loops_filling(owner: Value, at: Site) -> list[Loop]:
    """Those around a site that began after a list was made, outermost first."""
    return [loop for loop in reversed(at.loops) if not loop.spans(owner.born)]


def _appended(program: Program, owner: Value, added: Sequence[Appended], column: str | None) -> Site | None:
    nests = [_loops_filling(owner, each.at) for each in added]
    if not all(nests):
        return None
    if len(added) == len(nests[0]) == 1 and (pairs := sequence_of(iterated(nests[0][0]))):
        return _copied(program, pairs.source, added[0].value)
    labels = [source_of(Cells(each.value, column)).value if column else each.value for each in added]
    return _in_blocks(labels, nests)


def _in_blocks(labels: list[Value], nests: list[list[Loop]]) -> Site | None:
    """Each class has a loop of its own, or a round of the outer loop."""
    outer = [each[0] for each in nests]
    if len(set(outer)) == len(outer) > 1:
        keys = list(map(_fixed_class, labels))
        return outer[0].at if None not in keys and len(set(keys)) == len(keys) else None
    if len(set(outer)) > 1 or len(set(map(spelling, labels))) > 1:
        return None
    label, made = labels[0], labels[0].origin
    if made and made.name == "numpy.full" and made.args[1:]:
        label = made.args[1]
    elif not all(len(each) > 1 for each in nests):
        return None
    return outer[0].at if _is_class_of_round(label, outer[0]) else None


def _fixed_class(label: Value) -> object:
    """A key for a constant, a constant one-hot row, or `classes.index("cat")`."""
    made = label.origin
    key = made.args[-1] if made and made.op == Op(".index") else label
    return spelling(key) if all(isinstance(each, Const) for each in exact_items(key) or (key,)) else None


def _is_class_of_round(label: Value, loop: Loop) -> bool:
    """Whether the label is the loop's counter or item, or a number for it, so each round has its own."""
    if isinstance(label, Choice):  # `0 if folder == "cats" else 1`, or `CODES[folder]`
        return {guard.value for guards, _ in label.alternatives for guard in guards} == {loop.item}
    while (made := label.origin) and made.args and made.op in _NUMBERS_A_CLASS:
        if made.op == ops.GETITEM and not isinstance(made.first, Dict):
            return False
        label = made.args[-1] if made.op in (ops.GETITEM, Op(".index")) else made.first
    items = [loop.item, *contents_of(loop.item)[:1]] if loop.item else []
    return label in items and label.op in (ops.COUNTER, ops.ELEMENT)


def _copied(program: Program, samples: Value | None, label: Value) -> Site | None:
    """`for image, label in samples: labels.append(label)` keeps the order of the samples."""
    if samples is None or _is_rearranged(program, samples):
        return None
    added = [each for each in program.events(Appended) if each.owner is samples]
    options = set(map(spelling, label.options()))
    labels = [part for each in added for part in contents_of(each.value) if spelling(part) in options]
    nests = [_loops_filling(samples, each.at) for each in added]
    return _in_blocks(labels, nests) if added and len(labels) == len(added) and all(nests) else None
