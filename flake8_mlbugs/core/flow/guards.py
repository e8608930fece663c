"""Conditions that a path has taken, so that the same test goes the same way twice."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.definitions import Class, Function, Method, Module
from flake8_mlbugs.core.values.effort import spend
from flake8_mlbugs.core.values.graph import COMPARISONS
from flake8_mlbugs.core.values.kinds import (
    TRUTHY,
    Attribute,
    Choice,
    Const,
    Data,
    External,
    Flag,
    Object,
    Some,
    Tuple,
    Value,
    Wrapper,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import tick

_IS_TRUE = object()
PURE_OPS = frozenset(
    COMPARISONS
    | {ops.IS, ops.IS_NOT, ops.IN, ops.NOT_IN, ops.NOT, ops.AND, ops.OR}
    | {ops.ADD, ops.SUB, ops.MUL, ops.MOD, ops.FLOORDIV, ops.LEN, ops.ISINSTANCE, ops.HASATTR, ops.GETITEM}
)
_DEFINITIONS = frozenset({Function, Class, Method, Module})
_MAX_DEPTH = 4
_SHORT = 16
"""A list of guards that is quicker to search than to index."""
_SETTING_OPS = (None, ops.ATTRIBUTE, ops.GETITEM, Op(".get"), Op(".lower"))


class OneOf(frozenset[object]):
    """As a guard's test: the value equals one of these."""


class Guard:
    """`value` is truthy, or equals the constant `test`; or, with `truth` false, it is or does not."""

    __slots__ = ("born", "key", "test", "truth", "value")

    def __init__(self, value: Value, key: Hashable, born: int, test: object, truth: bool) -> None:
        self.value = value
        self.key = key
        self.born = born
        """The age of the youngest thing tested: a guard born in a loop may differ on the next iteration."""
        self.test = test
        self.truth = truth

    @property
    def is_equality(self) -> bool:
        return self.test is not _IS_TRUE

    @property
    def is_setting(self) -> bool:
        """Whether it tests a configuration value, as opposed to something computed."""
        value = self.value
        if value.origin and value.op in (ops.IN, ops.NOT_IN):
            value = value.origin.args[isinstance(value.origin.args[0], Const)]  # or `"net" in args.arch`
        if type(value) is External:  # `FLAGS.mode`
            return True
        return isinstance(value, Data) and bool(value.names or value.origin) and value.op in _SETTING_OPS

    def admits(self, candidate: object) -> bool:
        """Whether it holds if the tested value is the constant `candidate`."""
        if isinstance(self.test, OneOf):
            return (candidate in self.test) == self.truth
        return (candidate == self.test if self.is_equality else bool(candidate)) == self.truth

    def contradicts(self, other: Guard) -> bool:
        if self.key != other.key:
            return False
        if self.test == other.test:
            return self.truth != other.truth
        if isinstance(self.test, OneOf) and isinstance(other.test, OneOf):
            held, rest = (self, other) if self.truth else (other, self)
            return held.truth and isinstance(held.test, OneOf) and not any(map(rest.admits, held.test))
        if self.is_equality and other.is_equality:
            return self.truth and other.truth
        equal, truthy = (self, other) if self.is_equality else (other, self)
        return equal.truth and bool(equal.test) != truthy.truth


def opaque_guard() -> Guard:
    """A condition that says nothing about any other."""
    value = Data()
    return Guard(value, value, tick(), _IS_TRUE, True)


def compatible(these: Iterable[Guard], those: Sequence[Guard]) -> bool:
    """Whether one run can satisfy both."""
    if len(those) > _SHORT:
        spend(len(those))
        by_key: dict[Hashable, list[Guard]] = {}
        for guard in set(these).difference(those):
            by_key.setdefault(guard.key, []).append(guard)
        return not (
            by_key and any(each.contradicts(old) for old in those for each in by_key.get(old.key, ()))
        )
    if those:
        for guard in these:
            key = guard.key
            for other in those:
                if other.key == key and other is not guard and guard.contradicts(other):
                    return False
    return True


def is_consistent(guards: Iterable[Guard]) -> bool:
    """Whether one run can satisfy them all. `compatible` takes that for granted of each side."""
    by_key: dict[Hashable, list[Guard]] = {}
    for guard in guards:
        earlier = by_key.setdefault(guard.key, [])
        if any(map(guard.contradicts, earlier)):
            return False
        earlier.append(guard)
    return True


def guards_for(value: Value, truth: bool, depth: int = 0) -> tuple[Guard, ...]:
    """What is learnt when `value` is tested and comes out as `truth`."""
    call = value.origin
    if call and depth < _MAX_DEPTH:
        op, args = call.op, call.args
        if op in (ops.NOT, ops.BOOL) and args:
            return guards_for(args[0], truth == (op == ops.BOOL), depth + 1)
        if op == (ops.AND if truth else ops.OR):
            parts = [guard for each in args for guard in guards_for(each, truth, depth + 1)]
            return (*parts, _guard(value, _IS_TRUE, truth))
        if op in (ops.EQ, ops.IS, ops.NE, ops.IS_NOT) and len(args) == 2:
            subject, other = args if isinstance(args[1], Const) else args[::-1]
            if isinstance(other, Const):
                holds = truth == (op in (ops.EQ, ops.IS))
                if isinstance(other.value, bool):
                    return guards_for(subject, holds == other.value, depth + 1)
                return _with_implied(_guard(subject, other.value, holds))
        if op == (ops.NOT_IN if truth else ops.IN) and (items := exact_items(args[1])):
            parts = [_guard(args[0], each.value, False) for each in items if isinstance(each, Const)]
            return (*parts, _guard(value, _IS_TRUE, truth))
    return _with_implied(_guard(value, _IS_TRUE, truth))


def negated(guards: Sequence[Guard]) -> tuple[Guard, ...]:
    """What is known where `guards` do not all hold."""
    if len(guards) != 1:
        return (opaque_guard(),)
    only = guards[0]
    return (Guard(only.value, only.key, only.born, only.test, not only.truth),)


def equals_guard(value: Value, test: object) -> Guard:
    return _guard(value, test, True)


def _guard(value: Value, test: object, truth: bool) -> Guard:
    structure = value.structure
    if structure is None:
        structure = _structure(value, 0)
        if isinstance(value, Data):
            value.structure = structure
    return Guard(value, *structure, test, truth)


def _structure(value: Value, depth: int) -> tuple[Hashable, int]:
    """A key that is equal for two spellings of one test, and the age of its youngest part."""
    if isinstance(value, Const):
        return (value.value,), 0
    if type(value) is Attribute or not (value.origin or depth):
        return value, value.born
    call = value.origin
    if depth < _MAX_DEPTH:
        pure = call is not None and call.op in PURE_OPS
        if parts := (call.args if call and pure else exact_items(value) if depth else None):
            keys, ages = zip(*[_structure(each, depth + 1) for each in parts], strict=True)
            return (value.op, *keys), max(ages)
    return value, value.born


def truth_of(value: Value) -> bool | None:
    """Whether a value is truthy, from the value alone."""
    if isinstance(value, Const):
        return bool(value.value)
    if type(value) is Choice:
        truths = set(map(truth_of, value.options()))
        return truths.pop() if len(truths) == 1 else None
    if type(value) is External:
        # What type checkers are shown is the plain form of what a package loads lazily.
        return True if value.name == "typing.TYPE_CHECKING" else None
    if type(value) is Tuple and value.exact:
        return bool(value.items)
    if type(value) is Flag:
        return value.truth
    if isinstance(value, Object):
        return True if _is_truthy(value) else None
    return True if type(value) in _DEFINITIONS else None


def _is_truthy(instance: Object) -> bool:
    lineage = instance.cls.lineage if instance.cls else ()
    if any("__len__" in each.pending or "__bool__" in each.pending for each in lineage):
        return False
    if TRUTHY in instance.types:
        held = sequence_of(instance)
        return held is None or any(type(each) is not Some for each in held.items)
    return type(instance) is Wrapper or instance.types == ("builtins.object",)


def may_pass(value: Value, guard: Guard) -> bool:
    """Whether one alternative of the value that a guard tests can satisfy it."""
    if not guard.is_equality:
        return truth_of(value) in (None, guard.truth)
    if isinstance(value, Const):
        return (value.value == guard.test) == guard.truth
    return not (guard.test is None and guard.truth and type(value) is not Data)


def _with_implied(guard: Guard) -> tuple[Guard, ...]:
    """`if self.shortcut:` also says that the branch which made a shortcut was taken."""
    choice = guard.value
    if type(choice) is not Choice:
        return (guard,)
    passing = [guards for guards, each in choice.alternatives if may_pass(each, guard)]
    if not 0 < len(passing) < len(choice.alternatives):
        return (guard,)
    return (*(each for each in passing[0] if all(each in other for other in passing)), guard)
