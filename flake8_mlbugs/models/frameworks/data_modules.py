"""`LightningDataModule`: the Trainer calls `setup` before it asks for a loader."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Object, Some, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.models.frameworks._shared import ENTRY, run_hook

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@method("lightning.{,pytorch.}LightningDataModule", ENTRY)
def _loader_hook(vm: Interpreter, call: Call) -> Value | None:
    owner = call.args[0]
    if not call.name.endswith("_dataloader") or not isinstance(owner, Object) or not owner.cls:
        return None
    if find_member(vm, owner.cls.lineage, "setup"):
        for_any_stage = vm.new_call(call.node, ops.UNNAMED, [])
        for_any_stage.rest = (Some((Data(),)),)
        vm.call_method(owner, "setup", for_any_stage)
    return run_hook(vm, call) if vm.live else None
