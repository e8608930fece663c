"""`NamedTuple` and `dataclass` for the classes that a check loads. Type checkers see the standard ones.

Those compile source for each class and each annotation, which took a sixth of a short run. These compile
once for each number of fields.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Iterable
from functools import cache
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

__all__ = ["NamedTuple", "dataclass", "replace"]

_Record = TypeVar("_Record")
_new_tuple = tuple.__new__


def replace(record: _Record, /, **changes: Any) -> _Record:
    """A copy of a dataclass, with other values in some fields."""
    kind: Any = type(record)
    copy: _Record = kind(**{name: getattr(record, name) for name in kind.__match_args__} | changes)
    return copy


class _Tuple(tuple[Any, ...]):
    __slots__ = ()
    _fields: tuple[str, ...]

    @classmethod
    def _make(cls, values: Iterable[object]) -> Any:
        kind: Any = cls
        return kind(*values)

    def _replace(self, /, **changes: object) -> _Tuple:
        copy = _new_tuple(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"{type(self).__name__} has no field {', '.join(changes)}")
        return copy

    __replace__ = _replace

    def _asdict(self) -> dict[str, object]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[object, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return _shown(self)


class _TupleMaker(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        made: Any = type(name, (_Tuple,), {**body, "__slots__": ()})
        fields = made._fields = made.__match_args__ = tuple(made.__annotations__)  # type: ignore[misc]
        made._field_defaults = {each: body[each] for each in fields if each in body}
        blank = _blank_tuple(len(fields))
        code = blank.__new__.__code__.replace(co_varnames=("_cls", *fields))
        made.__new__ = staticmethod(_function(made, code, blank.__new__.__globals__, made._field_defaults))
        for each, place in zip(fields, blank._fields, strict=True):
            setattr(made, each, getattr(blank, place))
        return made


@cache
def _blank_tuple(size: int) -> Any:
    return namedtuple("Blank", [f"field{place}" for place in range(size)])


def _dataclass(*, frozen: bool = False, eq: bool = True, repr: bool = True) -> Callable[[Any], Any]:
    if eq != frozen:
        raise TypeError("a record is frozen and compared by its fields, or else is neither")

    def make(kind: Any) -> Any:
        own = [name for name, text in kind.__annotations__.items() if not str(text).startswith("ClassVar")]
        fields = tuple(dict.fromkeys([*getattr(kind, "__match_args__", ()), *own]))
        kind.__match_args__ = fields  # type: ignore[misc]
        code = _blank_initialiser(len(fields), frozen).replace(co_varnames=("self", *fields))
        defaults = {each: getattr(kind, each) for each in fields if hasattr(kind, each)}
        kind.__init__ = _function(
            kind, code if frozen else code.replace(co_names=fields), {"fields": fields}, defaults
        )
        for name in ("__dataclass_fields__", "__dataclass_params__"):
            setattr(kind, name, _Standard(kind, name, frozen))
        if frozen:
            kind.__eq__, kind.__hash__ = _is_equal, _hash
            kind.__setattr__ = kind.__delattr__ = _refuse_change
        if repr:
            kind.__repr__ = _shown
        return kind

    return make


@cache
def _blank_initialiser(size: int, frozen: bool) -> CodeType:
    names = [f"field{place}" for place in range(size)]
    listed = ", ".join(names)
    body = (
        f"vars(self).update(zip(fields, [{listed}]))"
        if frozen
        else "; ".join(f"self.{each} = {each}" for each in names)
    )
    made: dict[str, FunctionType] = {}
    exec(f"def __init__(self, {listed}): {body}", made)
    return made["__init__"].__code__


def _function(kind: Any, code: CodeType, names: dict[str, Any], defaults: dict[str, object]) -> FunctionType:
    fields = kind.__match_args__
    if tuple(defaults) != fields[len(fields) - len(defaults) :]:
        raise TypeError(f"in {kind.__name__}, a field with no default follows one that has a default")
    function = FunctionType(code, names, argdefs=tuple(defaults.values()))
    function.__qualname__ = kind.__name__
    return function


class _Standard:
    """What the `dataclasses` module reads off a class, so that `asdict` takes the API's results."""

    def __init__(self, kind: type, name: str, frozen: bool) -> None:
        self._kind, self._name, self._frozen = kind, name, frozen

    def __get__(self, instance: object, owner: type) -> object:
        return getattr(_standard_twin(self._kind, self._frozen), self._name)


@cache
def _standard_twin(kind: Any, frozen: bool) -> type:
    import dataclasses

    types = {name: text for base in kind.__mro__[-2::-1] for name, text in base.__annotations__.items()}
    fields = [(name, types[name], getattr(kind, name, dataclasses.MISSING)) for name in kind.__match_args__]
    return dataclasses.make_dataclass(kind.__name__, fields, frozen=frozen, eq=frozen)


def _is_equal(record: object, other: object) -> Any:
    return vars(record) == vars(other) if type(other) is type(record) else NotImplemented


def _hash(record: object) -> int:
    return hash(tuple(vars(record).values()))


def _refuse_change(record: object, name: str, value: object = None) -> NoReturn:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(f"cannot change field {name!r}")


def _shown(record: Any) -> str:
    fields = ", ".join(f"{name}={getattr(record, name)!r}" for name in record.__match_args__)
    return f"{type(record).__name__}({fields})"


if TYPE_CHECKING:
    from dataclasses import dataclass
    from typing import NamedTuple  # noqa: TID251
else:
    NamedTuple = _TupleMaker("NamedTuple", (), {})
    dataclass = _dataclass
