"""What annotations say of unknown arguments: `int`, `float`, and jaxtyping's shapes."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.kinds import TRUE, Data, External
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, names_a_batch
from flake8_mlbugs.models.shapes.extents import NUMBER, Extent

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_ARRAY_LIBRARIES = frozenset({"jaxtyping", "jax", "chex", "numpy", "torch", "tensorflow", "mlx"})


def _read(vm: Interpreter, node: ast.expr, value: Data) -> None:
    match node:
        case ast.Name(id="int" | "float"):
            value.vars[NUMBER] = TRUE
        case ast.Subscript(slice=ast.Tuple(elts=[array, ast.Constant(value=str(sizes))])):
            kind = vm.eval(node.value)
            if not isinstance(kind, External) or kind.root != "jaxtyping":
                return
            # Any other type may be an alias with axes of its own, which follow these.
            if isinstance(meant := vm.eval(array), External) and meant.root in _ARRAY_LIBRARIES:
                value.shape = _shape(vm, sizes.split(), vm.site(node))
                name = roles.JAX_ARRAY if meant.name == "jaxtyping.Array" else meant.name
                value.types = (name,) if name in roles.ARRAYS else ()


def _shape(vm: Interpreter, sizes: list[str], at: Site) -> Shape | None:
    start = max((n + 1 for n, each in enumerate(sizes) if "*" in each[:2] or each == "..."), default=0)
    axes = [_axis(vm, each.rpartition("=")[2], at) for each in sizes[start:]]
    return Shape(axes, start > 0, at) if axes or not start else None


def _axis(vm: Interpreter, name: str, at: Site) -> Axis:
    """One name is one axis throughout a signature."""
    if name.isdecimal():
        return Axis(int(name[:18]), None, at)
    if not name.isidentifier() or name.startswith("_"):
        return Axis(None, None, at)
    key = f"<annotated {at.entry.born} {name}>"
    held = vm.main.vars.get(key)
    if not isinstance(held, Extent):
        axis = Axis(None, Role.BATCH if names_a_batch(name) else None, at)
        held = axis.extent = vm.main.vars[key] = Extent(None, axis)
        held.names = (name,)
    return held.axis


registry.SHIPPED.annotation_readers.append(_read)
