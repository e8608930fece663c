"""Which values are stand-ins of a running trace, and so have no numbers that Python could read."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ORDERINGS, ancestors
from flake8_mlbugs.core.values.kinds import Data, List, Tuple, Value, constant, contents_of
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Trace, Tracer, Tracing, traces_at
from flake8_mlbugs.domain.ops import Op

_ON_ALL_INPUTS = ARITHMETIC | JOINS | ORDERINGS | {ops.NEG, ops.INVERT, Op("builtins.sum"), ops.GRADIENT}
_PARTS = frozenset({ops.GETITEM, ops.UNPACK, ops.ELEMENT, ops.SETITEM, ops.DETACH, ops.LEAF})
_ARRAY_MEMBERS = frozenset(
    {"sum", "mean", "max", "min", "any", "all", "prod", "std", "var", "argmax", "argmin", "cumsum", "dot"}
    | {"reshape", "astype", "squeeze", "ravel", "flatten", "transpose", "clip", "round", "abs", "T", "real"}
)


class Traced(NamedTuple):
    """A value is computed from `source`, which is a stand-in of `trace`."""

    source: Value
    trace: Trace


def traced(value: Value, at: Site, kinds: Collection[Tracing]) -> Traced | None:
    """Why `value` is a stand-in at this site, under a trace of one of these kinds."""
    running = [each for each in traces_at(at) if each.kind in kinds]
    if not running:
        return None
    records = running[0].records

    def is_recorded(call: Call) -> bool:
        return bool(records and records(call))

    def sources(each: Value) -> Iterable[Value]:
        if isinstance(each, Tracer):
            return (each.source,)
        if isinstance(each, (Tuple, List)):
            return contents_of(each)
        call = each.origin
        if (
            not call
            or not isinstance(each, Data)
            or (call.op == ops.DETACH and Tracing.DIFFERENTIATED in kinds)
        ):
            return ()
        return call.inputs if is_recorded(call) else _computed_from(call)

    for each in ancestors(value, sources):
        if isinstance(each, Tracer) and each.trace in running:
            return Traced(each, each.trace)
        call = each.origin
        if call and isinstance(each, Data) and call.op not in (ops.TENSOR, ops.DETACH) and is_recorded(call):
            for trace in traces_at(call):
                if trace.kind is Tracing.RECORDED and trace in running:
                    return Traced(each, trace)
    return None


def _computed_from(call: Call) -> Iterable[Value]:
    """Sizes, dtypes and unknown attributes are static, so only what is listed passes a stand-in on."""
    if call.op in _ON_ALL_INPUTS or call.op == ops.AT_UPDATE:
        return call.args
    if call.op in (ops.EQ, ops.NE):
        return () if any(map(_is_never_an_array, call.args)) else call.args
    if call.op in _PARTS or call.op == ops.STACKED or call.name.rpartition(".")[2] in _ARRAY_MEMBERS:
        return call.args[:1]
    return ()


def may_be_container(value: Value) -> bool:
    """Whether a traced value may be a list, dict or None that only holds stand-ins."""
    while not value.types and value.origin and value.origin.args:
        if isinstance(value, Tracer) or value.op == ops.GRADIENT:
            return True
        if value.op in JOINS:
            return any(map(may_be_container, value.origin.args))
        if value.op not in _PARTS:
            return False
        value = value.origin.args[0]
    return isinstance(value, (Tuple, List))


def _is_never_an_array(value: Value) -> bool:
    return not isinstance(value, Data) and not isinstance(constant(value), (int, float))
