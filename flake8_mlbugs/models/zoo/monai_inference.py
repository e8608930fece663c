"""MONAI's inferers, which run a network on parts of a volume and leave its mode alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function(
    "monai.inferers.{,utils.}sliding_window_inference", params="inputs roi_size sw_batch_size predictor"
)
def _by_windows(vm: Interpreter, call: Call) -> Value | None:
    predictor = call["predictor"]
    if predictor is None or call.open_keywords:
        return None
    # A window has other sizes than the volume, and so has what is made of it.
    window = Data(call.with_args([call.first]))
    return Data(call.with_args([vm.invoke(predictor, [window], call)]))
