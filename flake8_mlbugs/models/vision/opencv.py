"""The pictures of OpenCV, which have their channels last."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Tuple, Value, exact_items, library_name
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.models.shapes.extents import size_of
from flake8_mlbugs.models.shapes.transfer import infers, sure_shape

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SWAPS = ("cv2.COLOR_BGR2RGB", "cv2.COLOR_RGB2BGR")

registry.alias("cv2.cv2", "cv2")
for _name, _params in {
    "imread": "filename flags",
    "imdecode": "buf flags",
    "resize": "src dsize",
}.items():
    registry.operation(Op(f"cv2.{_name}"), functions=f"cv2.{_name}", params=_params, gives=roles.NDARRAY)


@registry.function("cv2.cvtColor", params="src code dst", op=Op("cv2.cvtColor"))
def _convert(vm: Interpreter, call: Call) -> Value:
    result = vm.derive(call, (roles.NDARRAY,))
    if isinstance(target := call["dst"], Data):
        vm.mutate(target, result)
    return result


@registry.method("cv2.VideoCapture", "read retrieve")
def _next_frame(vm: Interpreter, call: Call) -> Value:
    """Whether there is one, and the frame. That has no type, as it is None at the end of the video."""
    frame = vm.new_call(call.node, ops.VIDEO_FRAME, [call.first])
    return Tuple((Data(call), vm.derive(frame, ())))


@infers(Op("cv2.imread"))
def _read(vm: Interpreter, call: Call) -> Shape | None:
    flags = call["flags"]
    in_colour = flags is None or library_name(flags) == "cv2.IMREAD_COLOR"
    return Shape([None, None, 3], False, call) if in_colour else None


@infers(Op("cv2.resize"))
def _resized(vm: Interpreter, call: Call) -> Shape | None:
    """`dsize` is the width, then the height; with zeros there, factors give the size."""
    given, sides = sure_shape(call.first), exact_items(call["dsize"]) or ()
    if given is None or given.rank != 3 or given.axes[-1].size != 3:
        return None
    sizes = [size_of(each) for each in sides[::-1]]
    return Shape(
        [*(sizes if len(sizes) == 2 and 0 not in sizes else (None, None)), given.axes[-1]], False, call
    )


@infers(Op("cv2.cvtColor"))
def _recoloured(vm: Interpreter, call: Call) -> Shape | None:
    given, code = sure_shape(call.first), call["code"]
    return given if given and given.sizes[-1:] == (3,) and code and library_name(code) in _SWAPS else None
