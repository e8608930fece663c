"""`random_split` as a split of rows. The subsets that it gives are modelled with the datasets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain.events import RowsSplit

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function("torch.utils.data.random_split", params="dataset lengths generator", first=True)
def _random_split(vm: Interpreter, call: Call) -> None:
    vm.emit(RowsSplit(call, "random_split", (call.first,), shuffled=True))
