"""Reads sequences of token ids off the value graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import product

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import (
    COMPARISONS,
    ORDERINGS,
    operands_through,
    second_operand,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Some,
    Tuple,
    Value,
    constant,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    Unseen,
)
from flake8_mlbugs.domain.identities import identity
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.counts import Count, count_of, exactly, some
from flake8_mlbugs.queries.values.tokens.fields import (
    CONVERSIONS,
    RESHAPES,
    bounds_of,
    indices_of,
    is_slice,
    key_of,
    sources_of,
    swaps_first_axes,
    takes_all,
    whole_of,
)
from flake8_mlbugs.queries.values.tokens.masks import mask_of
from flake8_mlbugs.queries.values.tokens.padders import collated, encoded, unless_alone
from flake8_mlbugs.queries.values.tokens.sequences import Ignored, Padding, Tokens, joined, run_of, unknown
from flake8_mlbugs.queries.values.tokens.tokenizers import is_ignored_label, specials
from flake8_mlbugs.queries.values.users import applied_to

_MAX_READINGS = 8
_SAME = CONVERSIONS | RESHAPES | {ops.BATCH, ops.ELEMENT, ops.STACK}
_VIEWS = frozenset({ops.ELEMENT, ops.GETITEM})
_GROWING = (Op(".append"), Op(".extend"), Op(".insert"))
_LOGIC = frozenset({ops.AND, ops.OR, ops.NOT, ops.BITAND, ops.BITOR})
_TESTS = COMPARISONS | {ops.INVERT, ops.BITAND, ops.BITOR}


def tokens_of(program: Program, value: Value) -> list[Tokens]:
    """What a value is as a sequence of ids, on each path. Never empty."""
    return program.shared(Reader).read(value)


class Reader:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Value, list[Tokens]] = {}
        self._depth = 0
        self._lent = {
            each
            for event in program.events(Unseen)
            for each in event.at.inputs[event.at.is_method :]
            if _may_write(event)
        }
        self._written_in_rows: dict[Value, list[Call]] = {}
        for call in program.calls(ops.SETITEM, ops.OVERWRITE):
            whole = call.first
            while whole.origin and whole.op in _VIEWS and not key_of(whole) and not sources_of(whole):
                whole = whole.origin.first
                self._written_in_rows.setdefault(whole, []).append(call)
            if call.op == ops.OVERWRITE and isinstance(whole, Choice | Argument | Attribute):
                self._written_in_rows.setdefault(whole, []).append(call)

    def read(self, value: Value) -> list[Tokens]:
        if value not in self._known:
            self._known[value] = [unknown(value)]
            if self._depth < limits.CHAIN:
                self._depth += 1
                found = self._made(value)
                self._depth -= 1
                if 0 < len(found) <= _MAX_READINGS:
                    self._known[value] = found
                self._known[value] = [self._changed_since(value, each) for each in self._known[value]]
        return self._known[value]

    def count(self, value: Value) -> Count:
        return count_of(value, self._length)

    def _length(self, value: Value) -> Count:
        found = self.read(value)
        return found[0].length if len({each.length.key for each in found}) == 1 else some(("length", value))

    def _changed_since(self, value: Value, tokens: Tokens) -> Tokens:
        """What is done through a view of it, or by a method of a list, makes no new value."""
        for call in self._written_in_rows.get(value, ()):
            tokens = self._written(tokens, call)
        for call in applied_to(self._program, value, *_GROWING):
            added = tokens._replace(pieces=(*tokens.pieces, call.inputs[-1]), length=some(), padding=None)
            tokens = added.moved(some(), call) if call.name == "insert" else added
        return tokens.altered() if value in self._lent else tokens

    def _made(self, value: Value) -> list[Tokens]:
        made = value.origin
        if isinstance(value, Some):
            return self._run(value)
        if items := sequence_of(value):
            source = items.source or value
            return self._joined([self._item(each) for each in items.items], source.origin)
        if isinstance(value, Choice):
            return self._either(value)
        if made is None or not made.args:
            return []
        if made.op in (ops.TOKENIZE, ops.CHAT_TEMPLATE):
            return [encoded(self._program, made)]
        if key_of(value) or sources_of(value):
            return self._field(value, made)
        if made.op in (ops.NEW, ops.NEW_LIKE, ops.NEW_SIZED):
            return self._blank(made)
        if made.op == ops.WHERE:
            return self._where(made)
        if made.op == ops.CAT and (items := sequence_of(made.first)):
            return self._joined([self.read(each) for each in items.items], made)
        if made.op in (ops.ADD, ops.MUL):
            return self._arithmetic(made)
        step = _same if made.op in _SAME else _STEPS.get(made.op)
        found = [step(self, each, made) for each in self.read(made.first)] if step else []
        return [each for each in found if each] if all(found) else []

    def _item(self, item: Value) -> list[Tokens]:
        is_one = isinstance(item, Const | Attribute) or specials(item)
        return [run_of(item, exactly(1))] if is_one else self.read(item)

    def _joined(self, parts: list[list[Tokens]], at: Call | None) -> list[Tokens]:
        found = []
        for number, each in enumerate(product(*parts)):
            if number > _MAX_READINGS**2:
                return []
            guards = [guard for part in each for guard in part.guards]
            if each and compatible(guards, guards):
                found.append(joined(each, at))
        return found

    def _run(self, run: Some) -> list[Tokens]:
        made = run.origin
        if made and made.op == ops.MUL:
            count = next((each for each in made.args if not sequence_of(each)), Data())
            return [run_of(run.items[0], self.count(count))] if len(run.items) == 1 else []
        if made:
            step = _STEPS[made.op]
            return [each for whole in self.read(made.first) if (each := step(self, whole, made))]
        found = self._joined([self._item(each) for each in run.items], None)
        is_counted = not run.guards and all(each.filler is None for each in found)
        return found if is_counted else [each._replace(length=some(run)) for each in found]

    def _either(self, choice: Choice) -> list[Tokens]:
        """`-100 if token == pad else token` is one token, which may be ignored."""
        present = [each for each in choice.alternatives if constant(each[1], UNKNOWN) is not None]
        hidden = [guards for guards, each in present if is_ignored_label(each)]
        found = [
            tokens if hidden else tokens._replace(guards=tokens.guards + guards)
            for guards, each in present
            if not is_ignored_label(each)
            for tokens in self.read(each)
        ]
        if hidden and choice.origin:
            how = self._ignored(choice.origin, hidden[0][-1].value if hidden[0] else Data())
            return [each.ignoring(how) for each in found]
        return found

    def _field(self, value: Value, read: Call) -> list[Tokens]:
        whole, key = whole_of(value), key_of(value)
        maker, sources = whole.origin, sources_of(value)
        if maker and maker.op in (ops.TOKENIZE, ops.CHAT_TEMPLATE) and "source" not in read.keywords:
            if key == "input_ids" or (key == "labels" and "text_target" in maker.keywords):
                return [encoded(self._program, maker, is_target=key == "labels")]
        if not sources:
            return [unknown(value, (identity(whole), key))]
        found = [tokens for each in sources for tokens in self.read(each)]
        batch = value if read.op == ops.ELEMENT else whole
        if maker and maker.op == ops.COLLATE and read.first is whole:
            found = [collated(self._program, each, maker, key) for each in found]
        return [each.altered() if whole in self._lent else unless_alone(each, batch) for each in found]

    def _blank(self, made: Call) -> list[Tokens]:
        if "full" in made.name:
            filler = made.keywords.get("fill_value") or made.args[-1]
        else:
            filler = Const(0) if "zeros" in made.name else Const(1) if "ones" in made.name else Data()
        sizes = (
            exact_items(made.args[made.op == ops.NEW_SIZED])
            if len(made.args) > (made.op == ops.NEW_SIZED)
            else None
        )
        return [run_of(filler, self.count(sizes[-1]) if sizes else some())]

    def _arithmetic(self, made: Call) -> list[Tokens]:
        """`+` joins what may be lists. `ones(n) * pad` is a run."""
        left, right = self.read(made.first), self.read(second_operand(made))
        if made.op == ops.MUL:
            return [
                run_of(by, each.length)
                for ones, by in ((left, second_operand(made)), (right, made.first))
                for each in ones
                if constant(each.filler) == 1
            ]
        are_lists = all(
            set(roles.ARRAYS).isdisjoint(each.types) and not isinstance(each, Const) for each in made.args
        )
        return self._joined([left, right], made) if are_lists else []

    def _where(self, made: Call) -> list[Tokens]:
        if len(made.args) != 3:
            return []
        test, *arms = made.args
        kept = [each for each in arms if not self._is_ignored(each)]
        return (
            [each.ignoring(self._ignored(made, test)) for each in self.read(kept[0])]
            if len(kept) == 1
            else []
        )

    def _is_ignored(self, value: Value) -> bool:
        return is_ignored_label(value) or all(is_ignored_label(each.filler) for each in self.read(value))

    def _ignored(self, at: Call, places: Value) -> Ignored:
        """Which labels an index, a mask or a test picks."""
        last = indices_of(places)[-1]
        if is_slice(last):
            start, stop, _ = bounds_of(last)
            is_head = constant(start, UNKNOWN) in (None, 0) and constant(stop, UNKNOWN) is not None
            is_prompt = is_head and not self.count(stop).is_remainder
            return Ignored(at, is_prompt, is_prompt)
        if last.op == ops.COUNTER and (counted := last.origin and last.origin.first.origin):
            is_prompt = counted.name == "builtins.range" and len(counted.args) == 1
            return Ignored(at, is_prompt, is_prompt)
        terms = [each for each in operands_through(last, _LOGIC) if each.op not in _LOGIC]
        heads = [each for each in terms if self._compares_with_a_prompt(each)]
        tokens = [mask.token for each in terms if (mask := mask_of(self._program, each))]
        is_narrowed = len(terms) > 1 and last.op in (ops.AND, ops.BITAND) and not heads
        token = None if is_narrowed else next(filter(None, tokens), None)
        return Ignored(at, is_prompt=bool(heads), token=token)

    def _compares_with_a_prompt(self, test: Value) -> bool:
        """Such as `position < len(prompt_ids)`."""
        if test.op not in ORDERINGS or not test.origin:
            return False
        sides = [unwrapped(each, _SAME | {ops.GETITEM}) for each in test.origin.args]
        has_position = any(each.op in (ops.COUNTER, ops.ARANGE) for each in sides)
        lengths = [each.origin.first for each in sides if each.origin and each.op == ops.LEN]
        return has_position and bool(lengths)

    def _written(self, tokens: Tokens, call: Call) -> Tokens:
        if call.op == ops.OVERWRITE and call.name != "masked_fill_":
            return tokens.altered()
        places, written = [*call.inputs, Data(), Data()][1:3]
        if self._is_ignored(written):
            return tokens.ignoring(self._ignored(call, places))
        last = indices_of(places)[-1]
        found = self.read(written)
        if is_slice(last) and [constant(each) for each in bounds_of(last)] == [None, -1, None]:
            # `labels[:, :-1] = ids[:, 1:]` leaves only the last place as it was.
            if len(found) == 1 and found[0].starts.keys() == tokens.starts.keys():
                return found[0]
        if tokens.filler is None or not is_slice(last) or len(found) > 1:
            return tokens.altered()
        # Sequences are copied into a batch that was filled with the pad id.
        start, stop, _ = bounds_of(last)
        if constant(start, UNKNOWN) in (None, 0) and constant(stop, UNKNOWN) is not None:
            return found[0].padded(Padding(call, "right", filler=tokens.filler))
        if constant(stop, UNKNOWN) is None and self.count(start).is_remainder:
            return found[0].padded(Padding(call, "left", filler=tokens.filler))
        return tokens.altered()._replace(filler=None)

    def indexed(self, tokens: Tokens, indices: Iterable[Value], at: Call) -> Tokens | None:
        for index in indices:
            if takes_all(index):
                continue
            if is_slice(index):
                start, stop, step = (
                    None if constant(each, UNKNOWN) is None else self.count(each) for each in bounds_of(index)
                )
                if step is not None:
                    return None
                tokens = tokens.cut(start or exactly(0), stop, at)
                takes_rows = start is not None and not isinstance(at.args[1], Tuple)
                if stop and stop.number is None and not stop.is_negative and not takes_rows:
                    # It may end before its padding starts.
                    tokens = tokens._replace(padding=None)
            elif unwrapped(index, CONVERSIONS | RESHAPES).op in _TESTS or mask_of(self._program, index):
                return None
            elif any(
                each.op == ops.ARANGE
                for each in operands_through(index, {ops.ADD, ops.GETITEM, ops.UNSQUEEZE})
            ):
                tokens = tokens.cut(self.count(index), some(), at)
            else:
                tokens = tokens.picked(self.count(index), at)
        return tokens

    def _sliced(self, tokens: Tokens, call: Call) -> Tokens | None:
        return self.indexed(tokens, indices_of(call.args[1]), call)

    def _rolled(self, tokens: Tokens, call: Call) -> Tokens | None:
        by = call.keywords.get("shifts") or call.keywords.get("shift") or second_operand(call)
        return tokens.moved(self.count(by), call, is_shift=True) if call.name.endswith("roll") else None

    def _widened(self, tokens: Tokens, call: Call) -> Tokens | None:
        widths = exact_items(call["pad"]) or ()
        if len(widths) != 2:
            return None
        filler = call.keywords.get("value") or call.keywords.get("constant_values") or Const(0)
        before, after = ([run_of(filler, self.count(each))] if constant(each) != 0 else [] for each in widths)
        return joined([*before, tokens, *after], call) if len(call.args) < 3 else None


def _may_write(unseen: Unseen) -> bool:
    """A helper of the project that was not followed may mask what it is given in place."""
    return unseen.at.op == ops.CALL


def _same(_: Reader, tokens: Tokens, call: Call) -> Tokens:
    return unless_alone(tokens, call.result) if call.op == ops.BATCH and call.result else tokens


def _transposed(_: Reader, tokens: Tokens, call: Call) -> Tokens:
    padding = tokens.padding
    if padding is None or padding.axis is None:
        return tokens
    return tokens._replace(
        padding=padding._replace(axis=1 - padding.axis if swaps_first_axes(call) else None)
    )


def _pad_sequence(_: Reader, tokens: Tokens, call: Call) -> Tokens:
    side = call.const("padding_side", "right")
    filler = call.keywords.get("padding_value") or (call.args[2] if call.args[2:] else Const(0))
    axis = {True: 1, False: 0}.get(call.const("batch_first", False))  # type: ignore[call-overload]
    return tokens.padded(Padding(call, side if isinstance(side, str) else None, None, filler, axis))


_STEPS: dict[Op, Callable[[Reader, Tokens, Call], Tokens | None]] = {
    ops.GETITEM: Reader._sliced,
    ops.SETITEM: Reader._written,
    ops.MASKED_FILL: Reader._written,
    ops.OVERWRITE: Reader._written,
    ops.REORDER: Reader._rolled,
    ops.PAD: Reader._widened,
    ops.TRANSPOSE: _transposed,
    ops.PERMUTE: _transposed,
    ops.PAD_SEQUENCE: _pad_sequence,
}
