"""What a `Trainer` does to the batches and the loss of the user's code."""

from __future__ import annotations

import ast
from collections.abc import Iterator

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
from flake8_mlbugs.queries.values.tokens.fields import key_of
from flake8_mlbugs.queries.values.tokens.networks import network_of
from flake8_mlbugs.queries.values.tokens.padders import REBUILDER
from flake8_mlbugs.queries.values.tokens.reading import tokens_of
from flake8_mlbugs.queries.values.tokens.sequences import Ignored
from flake8_mlbugs.queries.values.tokens.settings import configured_values, shipped_values
from flake8_mlbugs.source.syntax import is_read, nodes_in, spells

_COUNT = "num_items_in_batch"
_OPT_OUTS = ("model_accepts_loss_kwargs", "accepts_loss_kwargs", "loss_is_scaled_for_ga")
_STEPS = "gradient_accumulation_steps"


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
    if made is None or trainer.cls is None or "compute_loss_func" in made.keywords:
        return False
    if any(name.startswith("trl.") for name in trainer.types) and "trl.SFTTrainer" not in trainer.types:
        return False
    modules = {program.module, *(each.at.module for each in trainer.cls.lineage)}
    if any(spells(module, *_OPT_OUTS) for module in modules) or _scales_by_itself(loss):
        return False
    return _has_labels(loss) and _takes_any_keyword(program, loss.model)


def _scales_by_itself(loss: OwnLoss) -> bool:
    lineage = loss.trainer.cls.lineage if loss.trainer.cls else ()
    if any(name in each.pending for each in lineage for name in ("training_step", "get_batch_samples")):
        return True
    return any(getattr(node, "attr", "").endswith(_STEPS) for node in nodes_in([loss.hook.node]))


def _has_labels(loss: OwnLoss) -> bool:
    return "labels" in entries_of(loss.batch) or any(map(_shows_labels, ancestors(loss.result)))


def _shows_labels(value: Value) -> bool:
    """It is the labels, or the loss that a ready-made model computes from them."""
    if value.op == ops.FORWARD:
        return roles.TENSOR in value.types and not value.scales
    return key_of(value) == "labels" or value.op == Op(".compute_loss")


def _takes_any_keyword(program: Program, model: Value) -> bool:
    while isinstance(model, Object) and not model.cls and is_assigned(model, "module"):
        model = model.vars["module"]
    for cls in model.cls.lineage if isinstance(model, Object) and model.cls else ():
        for node in cls.pending.get("forward", ()):
            return isinstance(node, ast.FunctionDef) and node.args.kwarg is not None
    return network_of(program, model) is not None


def accumulation_of(program: Program, trainer: Object) -> tuple[Site, int] | None:
    """Where it gets its `TrainingArguments`, and a number of steps above 1 that the project gives them."""
    settings = trainer.arguments["args"] if trainer.arguments else None
    made = settings and (settings.arguments or trainer.arguments)
    if not settings or not isinstance(made, Call):
        return None
    if settings.arguments and (_STEPS in made.keywords or not made.open_keywords):
        steps = shipped_values(program, made.keywords.get(_STEPS), made)
    else:
        steps = configured_values(program, (_STEPS,), made.route)
    return next(((made, each) for each in steps if isinstance(each, int) and each > 1), None)
