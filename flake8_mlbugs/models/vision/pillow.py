"""Pillow's images, whose methods are not those of arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import PILLOW_IMAGE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

for _name in registry.split("PIL.Image.{open,fromarray} PIL.ImageOps.{mirror,flip,exif_transpose,grayscale}"):
    registry.operation(Op(_name), functions=_name, gives=PILLOW_IMAGE)
for _name in registry.split("convert resize rotate crop transpose copy"):
    registry.operation(Op(f".{_name}"), types=PILLOW_IMAGE, methods=_name, gives=PILLOW_IMAGE)


@registry.method(PILLOW_IMAGE, "__enter__")
def _entered(vm: Interpreter, call: Call) -> Value:
    return call.first
