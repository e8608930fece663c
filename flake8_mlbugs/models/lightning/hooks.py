"""Lightning's classes, and how it calls one of the user's hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.values.kinds import (
    ANY,
    Data,
    Object,
    Some,
    Value,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.models.torch.modules import MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

LIGHTNING_MODULE = "lightning.LightningModule"
DATA_MODULE = "lightning.LightningDataModule"
CALLBACK = "lightning.Callback"
TRAINER = "lightning.Trainer"

registry.declare_class(LIGHTNING_MODULE, bases=MODULE)
registry.declare_class([DATA_MODULE, CALLBACK, TRAINER])
registry.alias("pytorch_lightning", "lightning.pytorch")
registry.alias("lightning.pytorch.{,core.,core.module.,core.lightning.}LightningModule", LIGHTNING_MODULE)
registry.alias("lightning.pytorch.{,core.,core.datamodule.}LightningDataModule", DATA_MODULE)
registry.alias("lightning.pytorch.{,callbacks.,callbacks.callback.,callbacks.base.}Callback", CALLBACK)
registry.alias("lightning.pytorch.{,trainer.,trainer.trainer.}Trainer", TRAINER)


def hook_of(vm: Interpreter, owner: Value, name: str) -> Value | None:
    """What the user's class, or one of those that `owner` may be of, defines under this name."""
    classes = (each.cls for each in owner.options() if isinstance(each, Object) and each.cls)
    return next(filter(None, (find_member(vm, cls.lineage, name) for cls in classes)), None)


def has_unseen_base(vm: Interpreter, owner: Object) -> bool:
    """`ABC` and the like add no hooks."""
    unknown = [each for each in owner.types if each != ANY and ANY in vm.models.types_of(each)]
    return owner.is_duck and not (unknown and all(map(vm.models.is_transparent, unknown)))


def call_hook(vm: Interpreter, owner: Value, name: str, at: Site, *args: Value) -> Value | None:
    """None if it is not defined. Parameters past `args` differ between versions, and are unknown."""
    if not hook_of(vm, owner, name):
        return None
    call = vm.new_call(at.node, ops.UNNAMED, list(args))
    call.rest = (Some((Data(),)),)
    return vm.call_method(owner, name, call)
