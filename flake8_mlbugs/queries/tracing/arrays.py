"""Which values are JAX arrays, and code that is ready for their stand-ins."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.values.graph import operands_through
from flake8_mlbugs.core.values.kinds import Value, library_name
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import Trace, Tracing
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.domain.tracers import traced
from flake8_mlbugs.queries.syntax.mentions import is_enclosed
from flake8_mlbugs.queries.syntax.statements import enclosing
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import called_name, nodes_in

ABSTRACT = (Tracing.RECORDED, Tracing.BATCHED)
"""The traces whose stand-ins have no numbers at all. Under `grad` alone, Python can still test them."""
_ASKS_ABOUT_TRACERS = frozenset({"tracer", "tracing", "traced", "concrete", "jit", "jitted", "isscalar"})
_GIVE_LISTS = ("split", "meshgrid", "_arrays", "gradient", "_1d", "_2d", "_3d", "unstack")
_X64_SWITCHES = frozenset({"jax_enable_x64", "JAX_ENABLE_X64", "enable_x64"})


def is_jax_array(value: Value) -> bool:
    if value.origin and value.op in ARITHMETIC and traced(value, value.origin, tuple(Tracing)):
        return True
    module, _, name = value.origin.name.rpartition(".") if value.origin else ("", "", "")
    return (JAX_ARRAY in value.types or module in ("jax.numpy", "jax.nn")) and not name.endswith(_GIVE_LISTS)


def expects_tracers(at: Site, trace: Trace) -> bool:
    """Whether the code checks for tracers, or catches the error, before it gets here."""
    for guard in at.guards[len(trace.at.guards) :]:
        for each in operands_through(guard.value, (ops.NOT, ops.AND, ops.OR, ops.EITHER)):
            if each.op == ops.ISINSTANCE or not _ASKS_ABOUT_TRACERS.isdisjoint(
                hints.words(library_name(each))
            ):
                return True
    route = [at, *(each.at for each in at.invocations_within(trace))]
    return any(is_enclosed(each, ast.Try) or _is_beside_a_type_test(each) for each in route)


def _is_beside_a_type_test(at: Site) -> bool:
    """`isinstance(x, list) and not x` stops before its second operand if `x` is an array."""
    around = (each for each in (at.node, *enclosing(at.module, at.node)) if isinstance(each, ast.BoolOp))
    names = (called_name(node) for each in around for node in nodes_in(each.values[:-1]))
    return any(
        name in ("isinstance", "type") or not _ASKS_ABOUT_TRACERS.isdisjoint(hints.words(name))
        for name in names
    )


def enables_x64(module: SourceModule) -> bool:
    """Whether the module's code names the setting, variable or context manager of 64-bit mode."""
    return module.memo(_names_x64, module.tree)


def _names_x64(tree: ast.AST | None) -> bool:
    nodes = nodes_in([tree] if tree else ())
    spelled = (getattr(node, field, None) for node in nodes for field in ("id", "attr", "value"))
    return any(isinstance(each, str) and each in _X64_SWITCHES for each in spelled)
