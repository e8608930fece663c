"""What a `Trainer` does to the batches and the loss of the user's code."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    ancestors,
)
from flake8_mlbugs.core.values.kinds import (
    Object,
    Value,
    entries_of,
    is_assigned,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    OwnLoss,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.settings import configured_values, shipped_values
from flake8_mlbugs.queries.values.tokens.families import Kind
from flake8_mlbugs.queries.values.tokens.fields import key_of
from flake8_mlbugs.queries.values.tokens.networks import network_of
from flake8_mlbugs.queries.values.tokens.padders import REBUILDER
from flake8_mlbugs.queries.values.tokens.reading import tokens_of
from flake8_mlbugs.queries.values.tokens.sequences import Ignored
from flake8_mlbugs.source.syntax import called_name, is_read, nodes_in, spells

_COUNT = "num_items_in_batch"
_OPT_OUTS = ("model_accepts_loss_kwargs", "accepts_loss_kwargs", "loss_is_scaled_for_ga")
_STEPS = "gradient_accumulation_steps"
_DEPENDENCY_FILES = ("requirements.txt", "pyproject.toml", "setup.py")
_PIN = re.compile(r"""^[^#\n]*?(?<![\w-])transformers(?:\[.*?\])? *== *(\d+)\.(\d+)""", re.MULTILINE)
_MAKES_SETTINGS = re.compile(r"(TrainingArguments|SFTConfig)\(")


class Accumulation(NamedTuple):
    at: Site | None
    """The `TrainingArguments`, if they are made in sight."""
    steps: int | None


def prompts_unmasked(program: Program) -> Iterator[tuple[Call, Ignored]]:
    """Each collator that throws away labels in which a prompt was masked, and where that was done."""
    for call in program.calls(ops.COLLATE):
        labels, made = entries_of(call.result).get("labels"), call.first.arguments
        replaced = labels.origin.keywords.get("replaces") if labels and labels.origin else None
        if replaced and made and REBUILDER in call.first.types and not getattr(call.first, "cls", None):
            for tokens in tokens_of(program, replaced):
                yield from ((made, each) for each in tokens.ignored if each.is_prompt)


def ignores_the_item_count(loss: OwnLoss) -> bool:
    """Whether the hook takes the count, by name or in `**kwargs`, and never reads it."""
    node = loss.hook.node
    named = [each.arg for each in (*node.args.args, *node.args.kwonlyargs) if each.arg == _COUNT]
    taken = named or ([node.args.kwarg.arg] if node.args.kwarg else [])
    return bool(taken) and not is_read(node, taken[0])


def leaves_the_loss_unscaled(program: Program, loss: OwnLoss) -> bool:
    """Whether the trainer takes the hook's result for one that was divided by the count of all the labels."""
    trainer, made = loss.trainer, loss.trainer.arguments
    if trainer.cls is None or trainer.incomplete or (made and "compute_loss_func" in made.keywords):
        return False
    if any(name.startswith("trl.") for name in trainer.types) and "trl.SFTTrainer" not in trainer.types:
        return False
    modules = {program.module, *(each.at.module for each in trainer.cls.lineage)}
    if any(spells(module, *_OPT_OUTS) for module in modules) or _scales_by_itself(loss):
        return False
    return (
        _has_labels(loss)
        and _takes_any_keyword(program, loss)
        and not _is_pinned_earlier(program, loss.model)
    )


def _is_pinned_earlier(program: Program, model: Value) -> bool:
    """Than the version in which this kind of model takes the count."""
    network, project = network_of(program, model), program.project
    since = (5, 0) if network and network.kind is not Kind.CAUSAL else (4, 46)
    files = (project.files.read(os.path.join(project.root, name)) for name in _DEPENDENCY_FILES)
    pins = [_PIN.search(each.source) for each in files if each]
    return any(each and (int(each[1]), int(each[2])) < since for each in pins)


def _scales_by_itself(loss: OwnLoss) -> bool:
    for cls in loss.trainer.cls.lineage if loss.trainer.cls else ():
        for name in ("training_step", "get_batch_samples"):
            if name in cls.pending and name not in map(called_name, nodes_in(cls.pending[name])):
                return True
    return any(getattr(node, "attr", "").endswith(_STEPS) for node in nodes_in([loss.hook.node]))


def _has_labels(loss: OwnLoss) -> bool:
    return "labels" in entries_of(loss.batch) or any(
        _shows_labels(each, loss.batch) for each in ancestors(loss.result)
    )


def _shows_labels(value: Value, batch: Value) -> bool:
    """It is the labels, or the loss that a model computes from the whole batch."""
    made = value.origin
    if value.op == ops.FORWARD:
        return roles.TENSOR in value.types and not value.scales
    if made and key_of(value) == "loss":
        return made.first.origin is not None and made.first.origin.keywords.get("**") is batch
    return key_of(value) == "labels" or value.op == Op(".compute_loss")


def _takes_any_keyword(program: Program, loss: OwnLoss) -> bool:
    """A model that is out of sight is taken for Hugging Face's if its outputs are read as theirs are."""
    model = loss.model
    while isinstance(model, Object) and not model.cls and is_assigned(model, "module"):
        model = model.vars["module"]
    for cls in model.cls.lineage if isinstance(model, Object) and model.cls else ():
        for node in cls.pending.get("forward", ()):
            return isinstance(node, ast.FunctionDef) and node.args.kwarg is not None
    if isinstance(model, Object):
        return network_of(program, model) is not None
    return any(key_of(each) in ("logits", "loss") for each in ancestors(loss.result))


def accumulation_of(program: Program, trainer: Object) -> Accumulation | None:
    """None if it is known to make one step of each batch, or if another file's check decides that."""
    made = trainer.arguments
    settings = made["args"] if made else None
    if settings and (given := settings.arguments) and (_STEPS in given.keywords or not given.open_keywords):
        steps = shipped_values(program, given.keywords.get(_STEPS), given)
        return _most(given, steps) if _STEPS in given.keywords else None
    if (
        trainer.cls is None
        or trainer.cls.at.module is not program.module
        or not (settings or trainer.symbolic)
    ):
        return None
    # The number is left to whoever runs it.
    users = program.project.modules_holding(trainer.cls.node.name) if trainer.symbolic else []
    if any(_MAKES_SETTINGS.search(each.source) for each in users):
        return None
    return _most(None, configured_values(program, (_STEPS,), [trainer.cls.at]))


def _most(at: Site | None, steps: list[object]) -> Accumulation | None:
    most = max((each for each in steps if isinstance(each, int)), default=None)
    return None if most == 1 else Accumulation(at, most)
