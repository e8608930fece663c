"""einops: `rearrange`, `reduce`, `repeat`, `einsum`, and the PyTorch layers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value, constant, sequence_of
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, cancelled, names_a_batch, product
from flake8_mlbugs.models.shapes.extents import axis_from
from flake8_mlbugs.models.shapes.products import contracted
from flake8_mlbugs.models.shapes.transfer import ClashError, infers, label, sure_shape
from flake8_mlbugs.models.torch.layers import as_operation
from flake8_mlbugs.models.torch.modules import APPLY, MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Groups = list[list[str]]
_GAP = ["..."]
_LAYERS = "einops.layers.torch.{Rearrange,Reduce}"

registry.alias("einops.einops", "einops")
registry.operation(ops.REARRANGE, functions="einops.{rearrange,repeat,reduce}", params="tensor pattern")
registry.operation(ops.NAMED_EINSUM, functions="einops.einsum")
registry.declare_class(_LAYERS, bases=MODULE, params="pattern")


@registry.method(_LAYERS, APPLY)
def _layer(vm: Interpreter, call: Call) -> Value:
    return vm.derive(as_operation(vm, call, ops.REARRANGE, "input"), (roles.TENSOR,))


def _groups(side: str) -> Groups:
    return [
        each.strip("()").split()
        for each in re.findall(r"\([^()]*\)|[^\s()]+", side.replace("(...)", "(... 1)"))
    ]


@infers(ops.REARRANGE)
def _rearrange(vm: Interpreter, call: Call) -> Shape | None:
    pattern = call.const("pattern")
    if not isinstance(pattern, str) or pattern.count("->") != 1:
        return None
    inputs, outputs = map(_groups, pattern.split("->"))
    named = {name: axis_from(value, call) for name, value in call.keywords.items()}
    shape = None if sequence_of(call.first) else sure_shape(call.first)
    gap = _read(call, inputs, shape, named) if shape else None

    def axes_of(name: str) -> list[Axis]:
        if name == "...":
            return gap if gap is not None else [Axis(None, None, call)]
        if name.isdecimal():
            return [Axis(int(name[:18]), Role.ADDED if name == "1" else None, call)]
        return [named.setdefault(name, Axis(None, Role.BATCH if names_a_batch(name) else None, call))]

    axes: list[Axis] = []
    for group in outputs:
        parts = [axis for name in group for axis in axes_of(name)]
        if group == _GAP:
            axes = [] if gap is None else [*axes, *parts]
        elif len(parts) == 1:
            axes += parts
        else:
            axes.append(
                Axis(cancelled(product(each.size for each in parts)), None if parts else Role.ADDED, call)
            )
    is_open = gap is None and _GAP in outputs
    return Shape(axes, is_open, call) if axes or not is_open else None


def _read(call: Call, groups: Groups, shape: Shape, named: dict[str, Axis]) -> list[Axis] | None:
    """Give the names of the left side their axes. Returns those that `...` stands for, if known."""
    gap = groups.index(_GAP) if _GAP in groups else None
    count = len(groups) - (gap is not None)
    if not shape.open and (len(shape.axes) < count or (gap is None and len(shape.axes) > count)):
        raise ClashError(
            f"the pattern of {label(call)} names {count} axes of {{}}; name each axis once", shape
        )
    tail = groups if gap is None else groups[gap + 1 :]
    pairs = [*zip(tail[::-1], shape.axes[::-1], strict=False)]
    pairs += zip(groups[:gap], shape.axes, strict=False) if gap and not shape.open else ()
    for group, axis in pairs:
        free = [name for name in group if name not in named and not name.isdecimal()]
        given = product(
            named[name].size if name in named else int(name[:18]) for name in group if name not in free
        )
        if isinstance(axis.size, int) and isinstance(given, int) and given:
            if axis.size % given if free else axis.size != given:
                raise ClashError(
                    f"the pattern of {label(call)} cannot make {given} out of the {axis} in {{}}; correct "
                    "the sizes",
                    shape,
                )
        if len(free) == 1 and given != 0:
            named[free[0]] = axis if given == 1 else Axis(axis.size // given, None, call)
    return None if gap is None or shape.open else list(shape.axes[gap : len(shape.axes) - len(tail)])


@infers(ops.NAMED_EINSUM)
def _einsum(vm: Interpreter, call: Call) -> Shape | None:
    pattern = constant(call.args[-1]) if call.args and not call.rest else None
    if not isinstance(pattern, str) or "->" not in pattern:
        return None
    inputs, _, output = pattern.replace("...", ".").partition("->")
    terms = [term.split() for term in inputs.split(",")]
    return contracted(call, terms, output.split(), [sure_shape(each) for each in call.args[:-1]])
