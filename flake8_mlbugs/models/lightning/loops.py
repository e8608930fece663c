"""The Trainer's loops: the hooks of a module and of the callbacks, in the order in which they run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.events import DeadEnd
from flake8_mlbugs.core.run.classes import is_reassigned
from flake8_mlbugs.core.run.names import unstable
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Const,
    Data,
    Dict,
    Entity,
    List,
    Object,
    Tuple,
    Value,
    exact_items,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FRAMEWORK,
    GRAD,
    Forward,
    GradientsCleared,
    ModeSet,
    Step,
)
from flake8_mlbugs.models.frameworks._shared import fresh_call, manage, train_on
from flake8_mlbugs.models.lightning.data_modules import ask_for_loader, note_purpose
from flake8_mlbugs.models.lightning.hooks import call_hook, has_unseen_base, hook_of
from flake8_mlbugs.models.lightning.optimizers import configured, is_automatic
from flake8_mlbugs.source.syntax import imports

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TRANSFERS = ("on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer")
_PARTS = {"validation": "val", "test": "test", "predict": "predict"}
FITTED = "<fitted>"
"""Marks a module whose fit has been run. Not journalled, as it holds for all entry points."""


class Run:
    """One call of `fit`, `validate`, `test` or `predict`. `call` may also be the ENTRY of a hook."""

    def __init__(
        self,
        vm: Interpreter,
        call: Call,
        module: Object,
        data: Value | None = None,
        callbacks: Sequence[Value] = (),
    ) -> None:
        self._vm = vm
        self._call = call
        self._module = module
        self._data = data
        self._callbacks = callbacks
        self._trainer = vm.attribute(module, "trainer", call.node)

    def fit(self, training: Value | None = None, validation: Value | None = None) -> None:
        vm, module, at = self._vm, self._module, self._place_of("training_step")
        module.vars[FITTED] = NONE
        with vm.ambient(**{FRAMEWORK: at}):
            self._set_up("fit")
            optimizers, _ = configured(vm, module, at, anew=True)
            self._notify("on_fit_start")
            batches = self._loader("train", training) or _unknown_loader()
            held_out = self._loader("val", validation)
            if held_out is None and not self._knows_the_data:
                held_out = _unknown_loader()
            self._forget_the_mode()
            self._notify("on_train_start")
            count = Data()
            count.names = ("max_epochs",)
            epochs = vm.invoke(vm.models.external("builtins.range"), [count], at)
            self._repeat(epochs, at, partial(self._epoch, batches, held_out, optimizers))
            self._notify("on_train_end")
            self._notify("on_fit_end")

    def evaluate(self, stage: str, given: Value | None = None) -> None:
        """`stage` is "validation", "test" or "predict"."""
        with self._vm.ambient(**{FRAMEWORK: self._call}):
            self._set_up("validate" if stage == "validation" else stage)
            # A loader that is passed by hand may be the training one, for a training score.
            self._evaluate(stage, given or self._loader(_PARTS[stage], None) or _unknown_loader())

    @property
    def _knows_the_data(self) -> bool:
        if self._data:
            return all(isinstance(each, Object) and not each.is_duck for each in self._data.options())
        return self._call.name == "fit"

    def _place_of(self, hook: str) -> Call:
        """What the Trainer does round a hook is shown at the hook, if that is in the file at hand."""
        vm, defined = self._vm, hook_of(self._vm, self._module, hook)
        at = fresh_call(vm, self._call, [self._module])
        if isinstance(defined, Function) and defined.at.module is vm.context.module:
            at.node = defined.node
        return at

    def _set_up(self, stage: str) -> None:
        self._tell_trainer(model=self._module, lightning_module=self._module)
        if self._data:
            self._tell_trainer(datamodule=self._data)
            call_hook(self._vm, self._data, "prepare_data", self._call)
        self._own("prepare_data")
        if self._data:
            call_hook(self._vm, self._data, "setup", self._call, Const(stage))
        self._notify("setup", Const(stage))
        self._own("configure_model")

    def _tell_trainer(self, **values: Value) -> None:
        if isinstance(self._trainer, Entity):
            for name, value in values.items():
                self._vm.store(self._trainer, name, value)

    def _advance(self, name: str, value: Value) -> None:
        """A counter of the Trainer that the module shows too."""
        self._tell_trainer(**{name: value})
        self._vm.store(self._module, name, value)

    def _loader(self, part: str, given: Value | None) -> Value | None:
        if given:
            note_purpose(self._vm, given, part, self._call)
            return given
        owners = (each for each in (self._data, self._module) if each)
        return next(filter(None, (ask_for_loader(self._vm, each, part, self._call) for each in owners)), None)

    def _own(self, hook: str, *args: Value) -> Value | None:
        return call_hook(self._vm, self._module, hook, self._place_of(hook), *args)

    def _notify(self, hook: str, *args: Value) -> None:
        for callback in self._callbacks:
            call_hook(self._vm, callback, hook, self._call, self._trainer, self._module, *args)
        self._own(hook, *args)

    def _repeat(self, iterable: Value, at: Call, body: Callable[[Value], object]) -> None:
        """A counter that one hook starts and another advances is not at its start on later rounds."""
        vm = self._vm
        for owner in (self._module, *self._callbacks):
            if isinstance(owner, Object) and owner.cls:
                for name, held in list(owner.vars.items()):
                    if isinstance(name, str) and isinstance(held, Const) and is_reassigned(owner.cls, name):
                        vm.store(owner, name, unstable(vm, held, at.node))
        vm.for_each(iterable, at.node, body)

    def _for_batches(self, loader: Value, hook: str, body: Callable[[Value, Value], object]) -> None:
        vm, at = self._vm, self._place_of(hook)
        manage(self._module, nested_in(loader))
        if any(isinstance(each, (Tuple, List, Dict)) for each in loader.options()):
            # Several loaders are read side by side in training, and one after another in evaluation.
            several = [each for each in nested_in(loader) if roles.LOADER in each.types]
            loader = vm.either(several, at) if several and hook != "training_step" else _unknown_loader()

        def run(item: Value) -> None:
            index, batch = exact_items(item) or (Data(), Data())
            # A hook that is the entry point has an argument that knows its annotation.
            for annotated in self._call.args[1:2] if self._call.name == hook else ():
                if not batch.types and (annotated.shape or annotated.types):
                    batch = annotated
            for name in _TRANSFERS:
                owner = self._data if self._data and hook_of(vm, self._data, name) else self._module
                batch = call_hook(vm, owner, name, at, batch) or batch
            body(batch, index)

        self._repeat(vm.invoke(vm.models.external("builtins.enumerate"), [loader], at), at, run)

    def _epoch(self, batches: Value, held_out: Value | None, optimizers: list[Value], epoch: Value) -> None:
        vm, module = self._vm, self._module
        self._advance("current_epoch", epoch)
        self._notify("on_train_epoch_start")
        self._own("on_epoch_start")
        self._for_batches(batches, "training_step", partial(self._train, optimizers))
        if held_out and not isinstance(held_out, Const):
            self._evaluate("validation", held_out)
        self._own("training_epoch_end")
        self._notify("on_train_epoch_end")
        self._own("on_epoch_end")
        if has_unseen_base(vm, module):
            # A base class that is out of sight may have hooks of its own.
            vm.escape(module, self._place_of("training_step"))
        self._forget_the_mode()

    def _train(self, optimizers: list[Value], batch: Value, index: Value) -> None:
        vm, module, at = self._vm, self._module, self._place_of("training_step")
        self._advance("global_step", Data())
        self._tell_trainer(is_last_batch=Data())
        self._notify("on_train_batch_start", batch, index)
        steps, passes = len(vm.notes[Step]), len(vm.notes[Forward])
        result = self._own("training_step", batch, index) or Data()
        if (combined := self._own("training_step_end", result)) and not isinstance(combined, Const):
            result = combined
        # A hook that has made the update itself returns None, so that the Trainer makes no other.
        is_done = isinstance(result, Const) and (
            len(vm.notes[Step]) > steps
            or _declines_to_train(hook_of(vm, module, "training_step"))
            or _only_collects(optimizers, vm.notes[Forward][passes:])
        )
        if not is_done and is_automatic(vm, module, at):
            for optimizer in optimizers:
                self._notify("on_before_zero_grad", optimizer)
                vm.emit(GradientsCleared(fresh_call(vm, at, [optimizer]), optimizer))
            self._notify("on_before_backward")
            train_on(vm, result, at)
            self._notify("on_after_backward")
            for optimizer in optimizers:
                self._notify("on_before_optimizer_step", optimizer)
                self._own("configure_gradient_clipping", optimizer)
                vm.emit(Step(fresh_call(vm, at, [optimizer]), optimizer, by_trainer=True))
        self._notify("on_train_batch_end", Data(), batch, index)

    def _evaluate(self, stage: str, loader: Value) -> None:
        vm, step = self._vm, f"{stage}_step"
        if not hook_of(vm, self._module, step):
            return

        def run(batch: Value, index: Value) -> None:
            self._notify(f"on_{stage}_batch_start", batch, index)
            result = self._own(step, batch, index) or Data()
            result = self._own(f"{step}_end", result) or result
            self._notify(f"on_{stage}_batch_end", result, batch, index)

        at, start = self._place_of(step), vm.tail
        with vm.ambient(**{FRAMEWORK: at, GRAD: at}):
            vm.emit(ModeSet(fresh_call(vm, at, [self._module]), self._module, False))
            self._notify(f"on_{stage}_start")
            self._notify(f"on_{stage}_epoch_start")
            self._for_batches(loader, step, run)
            self._own(f"{stage}_epoch_end")
            self._notify(f"on_{stage}_epoch_end")
            self._notify(f"on_{stage}_end")
        # Every part gets back the mode that it had, so what follows goes on from before the switch.
        vm.link(DeadEnd())
        vm.tail = start

    def _forget_the_mode(self) -> None:
        """Before 2.2 the Trainer called `train()` itself. Code that has the old import may rely on it."""
        vm, cls = self._vm, self._module.cls
        if cls and any(imports(each.at.module, "pytorch_lightning") for each in cls.lineage):
            if any(each.training is False and not _is_evaluating(each.at) for each in vm.notes[ModeSet]):
                vm.emit(ModeSet(self._place_of("training_step"), self._module, None))


def _declines_to_train(hook: Value | None) -> bool:
    """A written `return None` is the way to skip the update, where a missing `return` is a slip."""
    body = getattr(hook.node, "body", None) if isinstance(hook, Function) else None
    last = body[-1] if isinstance(body, list) else None
    return isinstance(last, ast.Return) and isinstance(last.value, ast.Constant) and last.value.value is None


def _only_collects(optimizers: list[Value], passes: Sequence[Forward]) -> bool:
    """A fit that gathers features: `configure_optimizers` has no body, or gradients are off."""
    if all(
        each.op == ops.CALL and each.origin and each.origin.name == "configure_optimizers"
        for each in optimizers
    ):
        return True
    return bool(passes) and all(GRAD in each.at.ambient for each in passes)


def _is_evaluating(at: Site) -> bool:
    return FRAMEWORK in at.ambient and at.ambient.get(GRAD) is at.ambient[FRAMEWORK]


def _unknown_loader() -> Value:
    return Data(None, (roles.LOADER,))
