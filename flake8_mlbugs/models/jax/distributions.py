"""Distributions and samplers of the JAX world that take logits, and so apply a softmax of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function("jax.random.categorical", params="key logits", first=True)
@function("distrax.{Categorical,OneHotCategorical,Softmax}", params="logits", first=True)
def _takes_logits(vm: Interpreter, call: Call) -> None:
    if (scores := call["logits"]) and scores.scale is Scale.SOFTMAX:
        label = f"{call.name.rpartition('.')[2]}(logits=)"
        vm.emit(LossComputed(call, label, Scale.LOGITS, scores, None, Data(), False))
