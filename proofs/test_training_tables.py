"""The tables of optimizers, schedulers and frameworks name what the installed libraries have."""

import inspect
import pkgutil

import pytest
from harness import require

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.models import load_models

load_models()
MODULES = (".frameworks.", ".lightning.", ".torch.optimizers", ".torch.schedulers", ".torch.mixed_precision")
ROOTS = ("torch.", "lightning.", "accelerate.", "transformers.")
CLASSES = (
    *("torch.optim.", "torch.amp.", "torch.autocast", "torch.cuda.amp."),
    *("lightning.", "accelerate.", "transformers.Trainer", "transformers.Seq2SeqTrainer"),
)
SHARED_HANDLERS = ("torch.amp.GradScaler", "torch.optim.lr_scheduler.LRScheduler")
"""One handler serves several of their methods, and only some of those take its parameter."""


def is_own(model):
    return any(part in getattr(model.handler, "__module__", "") for part in MODULES)


def tables():
    for name, models in registry.SHIPPED.functions.items():
        yield from ((name, model.signature) for model in models if is_own(model))
    for (owner, name), models in registry.SHIPPED.methods.items():
        if owner.startswith(ROOTS) and name.isidentifier() and not name.startswith("__"):
            signatures = [
                {} if owner in SHARED_HANDLERS else each.signature for each in models if is_own(each)
            ]
            yield from ((f"{owner}.{name}", each) for each in signatures)
    for name, model in registry.SHIPPED.classes.items():
        if name.startswith(CLASSES) and name != "torch.optim.Optimizer":
            yield name, model.signature


TABLES = list(tables())


@pytest.mark.parametrize(("name", "signature"), TABLES, ids=[name for name, _ in TABLES])
def test_name_exists_with_its_parameters_in_place(name, signature):
    require(name.partition(".")[0])
    owner, _, last = name.rpartition(".")
    # Not by the whole name: a function may shadow the module that defines it.
    member = getattr(pkgutil.resolve_name(owner), last)
    assert callable(member)
    for place, spellings in (each for spelling, each in signature.items() if spelling != "self"):
        real = list(inspect.signature(member).parameters)
        assert set(spellings) & set(real if place is None else real[place : place + 1]), (spellings, real)
