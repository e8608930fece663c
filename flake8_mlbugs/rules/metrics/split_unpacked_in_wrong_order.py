from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import ModelFitted, RowsSplit, Unpacked
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import reorder_split
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import HELD_OUT, Side, side_named
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.values import Call, Value
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB060", Level.ERROR)
def split_unpacked_in_wrong_order(program: Program) -> Iterator[Report]:
    """The results of scikit-learn's `train_test_split` are unpacked in the wrong order.

    It returns the training part and then the test part of each array. Unpacked as pairs of features and
    labels, the labels are really test features. With equal sizes nothing raises. The project's own function
    of that name is not reported.

    ## Example
    ```python
    from sklearn.model_selection import train_test_split

    X_train, y_train, X_test, y_test = train_test_split(X, y, test_size=0.5)
    ```

    ## Fix
    ```python
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5)
    ```

    ## When to ignore
    When the names mean something other than the two sides.
    """
    splits = {each.at for each in program.events(RowsSplit) if each.label == "train_test_split"}
    for note in program.events(Unpacked) if splits else ():
        call, targets = _split_behind(note.parts), getattr(note.at.node, "elts", [])
        if call is None or call not in splits or len(targets) != 2 * len(call.args):
            continue
        names = [getattr(each, "id", None) or quote(each, "") for each in targets]
        sides = [side_named((name,)) for name in names]
        held_out = [None if side is None else side in HELD_OUT for side in sides]
        misnamed = _is_in_pairs(sides) or _sides_disagree(held_out) or _is_reversed(held_out, call)
        if misnamed or _fits_features_on_features(program, note):
            yield Report(
                note.at,
                f"train_test_split returns the training and the test part of each array in turn, so "
                f"{names[1] or 'the second name'} gets the test part of "
                f"{name_of(call.first, 'the first array')}; unpack as X_train, X_test, y_train, y_test",
                fix=reorder_split(note) if _is_in_pairs(sides) else None,
            )


def _split_behind(parts: list[Value]) -> Call | None:
    """The call whose results these are, in the order that it gave them."""
    made = [part.origin for part in parts if part.origin and part.op == ops.PART]
    in_order = len(made) == len(parts) and sorted(made, key=lambda each: each.born) == made
    return made[0].args[1].origin if made and in_order else None


def _is_in_pairs(sides: list[Side | None]) -> bool:
    """Features and labels of one side, then those of the other."""
    return len(sides) == 4 and sides[0] is sides[1] is not sides[2] is sides[3] and sides[2] in HELD_OUT


def _sides_disagree(held_out: list[bool | None]) -> bool:
    return any({True, False} <= set(held_out[start::2]) for start in (0, 1))


def _is_reversed(held_out: list[bool | None], call: Call) -> bool:
    """Test before train, where the sizes do not show that the larger part is meant for testing."""
    size = call.const("test_size", 0.25)
    small = isinstance(size, float) and size < 0.5 and call["train_size"] is None
    return held_out[:2] == [True, False] and small


def _fits_features_on_features(program: Program, note: Unpacked) -> bool:
    return len(note.parts) > 2 and any(
        [fit.features, fit.target] == note.parts[:2] for fit in program.events(ModelFitted)
    )
