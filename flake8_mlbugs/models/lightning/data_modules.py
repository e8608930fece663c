"""Where Lightning gets its loaders: from the call, a data module or the module itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Value,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.events import (
    LoaderGiven,
)
from flake8_mlbugs.models.frameworks._shared import ENTRY, manage, run_hook
from flake8_mlbugs.models.lightning.hooks import DATA_MODULE, call_hook, hook_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_LOADER_HOOKS = tuple(registry.split("{train,val,test,predict}_dataloader"))
_HELD_OUT = {"val": "validation", "test": "test"}


def ask_for_loader(vm: Interpreter, owner: Value, part: str, at: Site) -> Value | None:
    """What `train_dataloader` or the like gives; None if there is no such hook."""
    loader = call_hook(vm, owner, f"{part}_dataloader", at)
    if loader:
        note_purpose(vm, loader, part, at)
    return loader


def note_purpose(vm: Interpreter, loader: Value, part: str, at: Site) -> None:
    if part != "predict":
        vm.emit(LoaderGiven(at, loader, _HELD_OUT.get(part)))


@method(DATA_MODULE, ENTRY)
def _loader_hook(vm: Interpreter, call: Call) -> Value | None:
    """All the loaders are made in one run, so that they can be compared."""
    owner = call.args[0]
    if not call.name.endswith("_dataloader") or not hook_of(vm, owner, call.name):
        return None
    vm.budget.begin(drives=True)
    call_hook(vm, owner, "prepare_data", call)
    call_hook(vm, owner, "setup", call)
    if call.name not in _LOADER_HOOKS:
        return run_hook(vm, call)
    for name in _LOADER_HOOKS:
        manage(owner, [ask_for_loader(vm, owner, name.partition("_")[0], call) or NONE])
    return NONE
