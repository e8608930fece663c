"""What the mode rules share: whether the mode matters to a module, and how to name it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD, READY_MADE, Constructed, Forward
from flake8_mlbugs.queries.modes import module_methods, receiver_of
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote, receiver_text
from flake8_mlbugs.queries.training import covers, parts_of
from flake8_mlbugs.queries.values import Attribute, Call, Object, Value


class Layer(NamedTuple):
    """A layer that acts differently in the two modes."""

    at: Site
    label: str


def has_mode_dependent_layers(program: Program) -> bool:
    """Whether any dropout or batch norm is in sight. Use through `program.shared`."""
    return bool(program.calls(ops.DROPOUT)) or any(
        roles.DROPOUT in each.instance.types or roles.BATCH_NORM in each.instance.types
        for each in program.events(Constructed)
    )


def mode_dependent_layer(program: Program, forward: Forward, ignored: Sequence[Value] = ()) -> Layer | None:
    """A dropout or batch-norm layer of the called module, outside the parts that are `ignored`."""
    skipped = {part for each in ignored for part in parts_of(each)}
    parts = [each for each in parts_of(forward.module) if each not in skipped]
    for role, label in ((roles.DROPOUT, "dropout"), (roles.BATCH_NORM, "batch norm")):
        for part in parts:
            holder = _ready_made_owner(part) if role == roles.BATCH_NORM else part
            if role in holder.types and isinstance(holder, Object) and holder.origin and _is_active(holder):
                return Layer(holder.origin, label)
        if role == roles.DROPOUT and (call := _functional_dropout(program, forward)):
            return Layer(call, label)
    return None


def _ready_made_owner(part: Value) -> Value:
    """`resnet.layer1` and `resnet.children()` hold the batch norm of `resnet`."""
    return part.owner if isinstance(part, Attribute) and READY_MADE in part.owner.types else part


def _is_active(layer: Object) -> bool:
    made = layer.arguments
    return not made or (made.const("p") != 0 and made.const("track_running_stats") is not False)


def _functional_dropout(program: Program, forward: Forward) -> Call | None:
    for call in program.calls(ops.DROPOUT):
        running, training = call.ambient.get(FORWARD), call["training"]
        if running and running.root is forward and training and training.op == ops.TRAINING:
            if call.const("p") != 0:
                return call
    return None


def harm_text(program: Program, layer: Layer | None) -> str:
    return f"its {layer.label} ({program.where(layer.at)})" if layer else "any dropout or batch norm in it"


class Use(NamedTuple):
    """Where the user runs a whole network, and what it is called there."""

    at: Site
    module: Value
    name: str


def use_of(forward: Forward, since: Site) -> Use:
    """The call itself, or `model.predict(x)` if that was called after `since` and runs a part of `model`."""
    for method in reversed(module_methods(forward.at)):
        owner = receiver_of(method)
        if (
            method.at.born > since.born
            and isinstance(method.at.node, ast.Call)
            and covers(owner, forward.module)
        ):
            return Use(method.at, owner, receiver_text(method.at, name_of(owner, "model")))
    name = quote(getattr(forward.at.node, "func", None), name_of(forward.module, "model"))
    return Use(forward.at, forward.module, name.removesuffix(".forward").removesuffix(".generate"))
