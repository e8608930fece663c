"""Calls that seed a global random generator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain.events import SeedSet

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_DRAWN_BY = {
    "torch.manual_seed torch.random.manual_seed torch.cuda.manual_seed{,_all}": "",
    "transformers.set_seed accelerate.utils.set_seed lightning.{,pytorch.}seed_everything": "",
    "timm.utils.{,random.}random_seed": "",
    "tensorflow.random.set_seed keras.utils.set_random_seed": "",
    "numpy.random.seed": "numpy.random.",
    "random.seed": "random.",
}


def _declare(names: str, drawn_by: str) -> None:
    @function(names, params="seed|a", first=True)
    def seed(vm: Interpreter, call: Call) -> None:
        given = call["seed"]
        if given and call.const("seed") is not None:
            vm.emit(SeedSet(call, given, drawn_by))


for _names, _drawn_by in _DRAWN_BY.items():
    _declare(_names, _drawn_by)
