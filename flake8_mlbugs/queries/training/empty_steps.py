"""Steps that find no gradients."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import Event, before
from flake8_mlbugs.core.flow.guards import compatible, negated
from flake8_mlbugs.core.values.sites import Loop, Region, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, Backward, Forward, GradientsCleared, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import since
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.statements import parent_of
from flake8_mlbugs.queries.training.effects import FILLING
from flake8_mlbugs.queries.training.order import computes_a_loss
from flake8_mlbugs.queries.training.updates import HeldGradients


class EmptyStep(NamedTuple):
    cleared: Event
    wasted: Backward | None
    """The backward pass of the same iteration whose gradients were thrown away."""


def empty_steps(program: Program) -> dict[Step, EmptyStep]:
    """The steps that follow a clearing on every path, with no backward since. Use by `program.shared`."""
    steps = [each for each in program.events(Step) if program.events(GradientsCleared, each.at.entry)]
    return {step: empty for step in steps if not step.closure and (empty := _empty(program, step))}


def _empty(program: Program, step: Step) -> EmptyStep | None:
    gradients, optimizer = program.shared(HeldGradients), step.optimizer
    # In a training loop the first iteration is left aside, since what goes wrong on all others is a bug.
    loop = gradients.training_loop(step.at)
    loop = loop or next((each for each in step.at.loops if computes_a_loss(program, each, step)), None)
    region, proof = loop or step.at.entry, None
    for at in (step.at, *_on_each_branch(program, step, region)):
        interval = since(at, lambda each: gradients.wiped_by(each, optimizer), within=region)
        proof = proof or program.never(FILLING, of=optimizer, between=interval)
    if not proof or not proof.ends or (proof.open and not loop):
        return None
    if shares_its_gradients(program, step):
        return None
    cleared = proof.ends[0]
    earlier = before(
        cleared.at,
        lambda each: gradients.fed_by(each, optimizer) or gradients.stepped_by(each, optimizer),
        wrap=False,
    )
    wasted = [
        each
        for each in earlier.events
        if isinstance(each, Backward) and not _is_spent(gradients, each, cleared, step)
    ]
    return EmptyStep(cleared, wasted[0] if wasted and cleared.at.born < step.at.born else None)


def shares_its_gradients(program: Program, step: Step) -> bool:
    """Gradients that exist when the weights go into shared memory go along, and other processes fill them."""
    made = [each.at for each in program.events(AttributeSet, step.at.entry) if each.name == "grad"]
    return bool(made) and any(
        each.name.startswith("share_memory") and made[0].born < each.born < step.at.born
        for each in program.calls(ops.MOVE_MODULE, Op(".share_memory"), Op(".share_memory_"))
    )


def _on_each_branch(program: Program, step: Step, region: Region) -> Iterator[Site]:
    """A step that follows `if fp16: ... else: ...` needs a backward on both branches."""
    at = step.at
    scalings = (
        program.calls_in(region, ops.SCALER_SCALE, ops.SCALED_FOR_BLOCK) if isinstance(region, Loop) else []
    )
    for fork in (*(each.at for each in program.events(Backward, region)), *scalings):
        own = [each for each in fork.guards if each not in at.guards] if fork.born < at.born else []
        if len(own) == 1 and own[0].is_setting and compatible(fork.guards, at.guards):
            if fork in scalings or _is_directly_in_an_if_else(fork):
                yield from (at.under((*at.guards, *each)) for each in (own, negated(own)))


def _is_directly_in_an_if_else(at: Site) -> bool:
    """Its statement is directly in a branch of an `if` with a plain `else`."""
    if not at.guards:  # spares the index of the module's syntax
        return False
    fork = parent_of(at.module, parent_of(at.module, at.node) or at.node)
    return isinstance(fork, ast.If) and bool(fork.orelse) and not isinstance(fork.orelse[0], ast.If)


def _is_spent(gradients: HeldGradients, backward: Backward, cleared: Event, step: Step) -> bool:
    """Whether another optimizer has used it, and a new loss is computed for this one, as in a GAN."""
    last = before(cleared.at, lambda each: each is backward or isinstance(each, Step), wrap=False).events
    if backward in last:
        return False
    since = before(step.at, lambda each: isinstance(each, (Step, Forward)), wrap=False).events
    return any(isinstance(each, Forward) for each in since) or (
        not gradients.feeds(backward, step.optimizer) and bool(gradients.held(step.optimizer))
    )
