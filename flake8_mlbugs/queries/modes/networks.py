"""The network behind a call: what the user calls it, and whether its mode matters."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Attribute, Const, Object, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD, FRAMEWORK, READY_MADE, Forward
from flake8_mlbugs.domain.hints import name_of
from flake8_mlbugs.queries.modes.evaluation import module_methods, receiver_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.wording import receiver_text
from flake8_mlbugs.queries.training.networks import covers, parts_of
from flake8_mlbugs.source.syntax import quote

_MODE_DEPENDENT = frozenset({roles.DROPOUT, roles.BATCH_NORM, roles.INSTANCE_NORM})


class Layer(NamedTuple):
    """A layer that acts differently in the two modes."""

    at: Site
    label: str


def mode_dependent_layer(program: Program, forward: Forward, ignored: Sequence[Value] = ()) -> Layer | None:
    """A dropout or batch-norm layer of the called module, outside the parts that are `ignored`."""
    skipped = {part for each in ignored for part in parts_of(each)}
    parts = [
        each
        for each in parts_of(forward.module)
        if (isinstance(each, Attribute) or not _MODE_DEPENDENT.isdisjoint(each.types))
        and each not in skipped
        and not _may_be_absent(each, forward)
    ]
    if at := _active(parts, roles.DROPOUT) or program.shared(_functional_dropouts).get(forward):
        return Layer(at, "dropout")
    # `resnet.layer1` and `resnet.children()` hold the batch norm of `resnet`.
    holders = [
        each.owner if isinstance(each, Attribute) and READY_MADE in each.owner.types else each
        for each in parts
    ]
    if at := _active(holders, roles.BATCH_NORM):
        return Layer(at, "batch norm")
    tracking = [
        each for each in parts if each.arguments and each.arguments.const("track_running_stats") is True
    ]
    return Layer(at, "instance norm") if (at := _active(tracking, roles.INSTANCE_NORM)) else None


def _may_be_absent(part: Value, forward: Forward) -> bool:
    """It is built only if an unknown has a certain type, or it acts only if three unknowns agree."""
    if not isinstance(part, Object) or not part.origin:
        return False
    # The call of one of several candidates stands under that one's guards, but the calls round it do not.
    around = [forward.at, *(each.at for each in forward.at.invocations if each.born > part.born)]
    own = [each for each in part.origin.guards if each.truth and any(each not in at.guards for at in around)]
    rate = part.arguments["p"] if part.arguments and roles.DROPOUT in part.types else None
    unknowns = len(own) + (rate is not None and not isinstance(rate, Const))
    return unknowns > 2 or any(each.value.op == ops.ISINSTANCE for each in own)


def _active(parts: list[Value], role: str) -> Call | None:
    for part in parts:
        if role in part.types and isinstance(part, Object) and part.origin:
            made = part.arguments
            if not made or (made.const("p") != 0 and made.const("track_running_stats") is not False):
                return part.origin
    return None


def _functional_dropouts(program: Program) -> dict[Forward, Call]:
    return {
        running.root: call
        for call in program.calls(ops.DROPOUT)[::-1]
        if (running := call.ambient.get(FORWARD)) and (training := call["training"])
        if training.op == ops.TRAINING and call.const("p") != 0
    }


class Use(NamedTuple):
    """Where the user runs a whole network, and what it is called there."""

    at: Site
    module: Value
    name: str


def is_the_frameworks(at: Site) -> bool:
    """Whether a call or a loop is not in the user's text: a framework makes it to run a hook."""
    hook: Site | None = at.ambient.get(FRAMEWORK)
    return hook is not None and hook.node is at.node


def use_of(forward: Forward, since: Site) -> Use:
    """The call itself, or `model.predict(x)` if that was called after `since` and runs a part of `model`."""
    for method in reversed(module_methods(forward.at)):
        owner = receiver_of(method)
        if (
            method.at.born > since.born
            and isinstance(method.at.node, ast.Call)
            and not is_the_frameworks(method.at)
            and not (method.at.entry.is_excerpt and method.at.module is not forward.at.module)
            and covers(owner, forward.module)
        ):
            return Use(method.at, owner, receiver_text(method.at, name_of(owner, "model")))
    if forward.at.unseen and forward.at.name not in ("__call__", *forward.module.names):
        name = name_of(forward.module, "model")
        name = name if forward.module in forward.at.inputs[1:] else receiver_text(forward.at, name)
        return Use(forward.at, forward.module, name.removesuffix(".module"))
    name = quote(getattr(forward.at.node, "func", None), name_of(forward.module, "model"))
    return Use(forward.at, forward.module, name.removesuffix(".forward").removesuffix(".generate"))
