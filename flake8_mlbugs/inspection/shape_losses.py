"""Which values of unknown shape are worth showing, and where a shape was lost."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, JOINS, ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Const, Data, External, Tuple, Value, constant
from flake8_mlbugs.domain import ops
from flake8_mlbugs.findings import Location
from flake8_mlbugs.models.shapes.extents import NUMBER, is_number
from flake8_mlbugs.models.torch.modules import is_module
from flake8_mlbugs.source.syntax import quote

_GIVE_NO_TENSOR = frozenset(
    {ops.IS, ops.IS_NOT, ops.IN, ops.NOT_IN, ops.NOT, ops.BOOL, ops.HASATTR, ops.ISINSTANCE, ops.FORMAT}
    | {ops.SHAPE, ops.SIZE, ops.LEN}
)
_PLAIN_FROM_PLAIN = (
    COMPARISONS
    | JOINS
    | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.FLOORDIV, ops.MOD, ops.POW, ops.NEG, ops.ABS, ops.ROUND}
    | {ops.AND, ops.OR, ops.UNSTABLE}
)
_PICKS = (ops.GETITEM, ops.ELEMENT, ops.UNPACK)
_PLAIN_MEMBERS = frozenset(
    split(
        "device dtype ndim training numel nelement element_size dim lower upper strip lstrip rstrip replace "
        "format startswith endswith itemsize nbytes param_groups"
    )
)
_MAX_DEPTH = 12


class Reason(NamedTuple):
    location: Location | None
    text: str


def may_be_tensor(value: Value) -> bool:
    if not isinstance(value, Data):
        return False
    return value.shape is not None or not (_is_plain(value, 0, _compared(value)) or is_module(value))


def _is_an_extreme(made: Call) -> bool:
    return made.name in ("builtins.min", "builtins.max") and len(made.args) > 1


def _compared(value: Value) -> dict[Value, bool]:
    """The unknowns of a formula that it also compares with a number, as in `count - min(count, 8)`."""
    terms = ancestors(
        value, lambda each: inputs_of(each) if each.op in _PLAIN_FROM_PLAIN and not each.types else ()
    )
    extremes = (
        each for each in terms if each.origin and _is_an_extreme(each.origin) and _is_plain(each, 0, {})
    )
    return {given: True for each in extremes for given in inputs_of(each) if isinstance(given, Argument)}


def _is_plain(value: Value, depth: int, known: dict[Value, bool]) -> bool:
    """Whether it is a number, a string, a setting or the like."""
    if value not in known:
        known[value] = False
        known[value] = depth < _MAX_DEPTH and _is_made_plain(value, depth, known)
    return known[value]


def _is_made_plain(value: Value, depth: int, known: dict[Value, bool]) -> bool:
    if isinstance(value, (Const, External)) or is_number(value) or _is_a_config(value):
        return True
    if isinstance(value, Tuple):
        return all(_is_plain(each, depth + 1, known) for each in value.flattened())
    if not isinstance(value, Data) or value.shape:
        return False
    if value.types:
        return value.types[0].startswith(("builtins.", "<shape>", "<transformers-activation>"))
    made = value.origin
    if made is None:
        return False
    if made.op in _GIVE_NO_TENSOR or made.name in _PLAIN_MEMBERS:
        return True
    if isinstance(value, Attribute) or made.op in _PICKS or made.name == "get":
        sources = made.args[:1]
        if sources and made.name == "get" and made.is_method:
            # A setting is of the kind of its default.
            defaults = [each for each in made.args[2:] if constant(each) is not None]
            sources = defaults or sources
    elif _is_an_extreme(made):
        # Python compares numbers; tensors have functions of their own.
        return any(_is_plain(each, depth + 1, known) for each in made.args)
    elif made.op in _PLAIN_FROM_PLAIN or made.name == "builtins.sum":
        # A variable that was None may have become anything.
        sources = [each for each in made.args if made.op != ops.UNSTABLE or constant(each) is not None]
    else:
        return False
    return bool(sources) and all(_is_plain(each, depth + 1, known) for each in sources)


def _is_a_config(value: Value) -> bool:
    """An unknown that a layer's size was read from, and that no tensor was read from."""
    if not isinstance(value, (Argument, Attribute)) or value.shape or is_module(value):
        return False
    fields = [each for each in value.vars.values() if isinstance(each, Attribute)]
    return any(NUMBER in each.vars for each in fields) and not any(each.shape for each in fields)


def why_unknown(vm: Interpreter, value: Value, path: str) -> Reason:
    """The nearest cause behind a value whose shape is not wholly known."""
    trail = list(ancestors(value, _unknown_inputs))
    for each in trail:
        if each.origin and (text := _cause(vm, each, each.origin)):
            return _at(vm, each.origin, text, path)
    for each in trail:
        if isinstance(each, Argument) and not each.shape and each.names:
            return Reason(None, f"the shape of `{each.names[0]}` is not given")
    made = [each.origin for each in trail if each.origin]
    if not made:
        return Reason(None, "it comes from code that is out of sight")
    if joined := next((each for each in made if each.op in JOINS and _inputs_differ(each)), None):
        ways = "iterations" if joined.op == ops.CARRIED else "branches"
        return _at(vm, joined, f"its shape differs between {ways}", path)
    first = min(made, key=lambda each: each.born)
    return _at(vm, first, f"the sizes of {_quoted(first)} cannot be worked out", path)


def _is_wholly_known(value: Value) -> bool:
    shape = value.shape
    return shape is not None and not shape.open and not shape.guessed and "?" not in map(str, shape.axes)


def _unknown_inputs(value: Value) -> Iterator[Value]:
    for given in inputs_of(value) if value.op != ops.ATTRIBUTE else ():
        yield from (each for each in nested_in(given) if may_be_tensor(each) and not _is_wholly_known(each))


def _inputs_differ(join: Call) -> bool:
    return len({each.shape for each in join.args if each.shape}) > 1


def _cause(vm: Interpreter, value: Value, made: Call) -> str | None:
    if value.shape or made.op in JOINS:
        return None
    if made.unseen and made.unseen.reason.is_limit:
        return f"{_quoted(made)} was not followed, at {made.unseen.reason.value}"
    if isinstance(value, Attribute):
        return f"the shape of {_quoted(made)} is not known"
    if made.unseen or (made.op not in vm.models.refiners and isinstance(made.node, ast.Call)):
        return f"what {_quoted(made)} gives is not modelled"
    return None


def _quoted(at: Call) -> str:
    node = at.node
    if isinstance(node, ast.Call):
        return f"`{quote(node.func, 'a call')}(...)`"
    return f"`{quote(node, 'an operation')}`"


def _at(vm: Interpreter, at: Call, text: str, path: str) -> Reason:
    is_here = at.module is vm.project.checked
    return Reason(Location(path if is_here else str(at.module.path), *at.module.span(at.node)), text)
