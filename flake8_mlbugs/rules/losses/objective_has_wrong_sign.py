from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Backward, GradientsCleared, LossComputed, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale, gradient_owner
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    asks_for_gradient,
    comes_from_network,
    is_bernoulli_likelihood,
    is_overlap_score,
    picked_by_label,
    signed_core,
    switches,
    terms_of,
)
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import held_by, step_after
from flake8_mlbugs.queries.values import (
    Object,
    Value,
    ancestors,
    entries_of,
)
from flake8_mlbugs.rules.base import Report, rule

_ON_PURPOSE = frozenset(
    {"attack", "adv", "adversarial", "adversary", "unlearn", "unlearning", "forget", "ascent", "maximize"}
    | {"maximise", "pgd", "fgsm", "fisher", "orthogonal", "diversity", "repel"}
)


@rule("MLB026", Level.WARNING)
def objective_has_wrong_sign(program: Program) -> Iterator[Report]:
    """The whole objective is a minimised likelihood or similarity, or a negated standard loss.

    Optimizers minimise. With the sign the wrong way round the printed loss falls nicely, while the model
    is trained to be as wrong as it can.

    ## Example
    ```python
    import torch

    loss = torch.distributions.Normal(model(x), 1.0).log_prob(y).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    ```

    ## Fix
    ```python
    import torch

    loss = -torch.distributions.Normal(model(x), 1.0).log_prob(y).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    ```

    ## When to ignore
    When the model is meant to unlearn. Policy gradients, ELBOs, attacks on the input, adversarial games,
    `maximize=True` and one term of several are not reported.
    """
    backwards = program.events(Backward)
    is_only_objective = len({each.at.node for each in backwards}) == 1
    for backward in backwards:
        core, sign = signed_core(backward.loss)
        if not core.origin or not (problem := _problem(program, core, sign, is_only_objective)):
            continue
        step = step_after(program, backward)
        if not step or not _descends_on_weights(program, step, core) or _is_turned_by_hand(program, backward):
            continue
        if _is_cleared_unused(program, backward, step):
            continue
        names = [each.function.name for each in (*backward.at.invocations, *core.origin.invocations)]
        names += [name for each in terms_of(backward.loss) for name in each.names]
        if _ON_PURPOSE.isdisjoint(word for name in names for word in hints.words(name)):
            yield Report(
                core.origin,
                f"{problem} is minimised (backward on {program.where(backward.at)}), so training makes "
                "the model worse; flip the sign of the loss",
                [(backward.at, "minimised from here"), (step.at, "the optimizer descends")],
            )


def _is_cleared_unused(program: Program, backward: Backward, step: Step) -> bool:
    """The step has a clearing and a backward of its own, as after a pass that only measures gradients."""
    return any(
        backward.at.born < cleared.at.born < other.at.born < step.at.born
        for cleared in program.events(GradientsCleared, step.at.entry)
        for other in program.events(Backward, step.at.entry)
    )


def _is_turned_by_hand(program: Program, backward: Backward) -> bool:
    """The sign may come from the argument of `backward`, or from a change to the gradients."""
    if backward.at.first is backward.loss and (backward.at.args[1:] or "gradient" in backward.at.keywords):
        return True
    return any(gradient_owner(each.first) for each in program.calls(ops.NEG, ops.MUL))


def _problem(program: Program, core: Value, sign: int, is_only_objective: bool) -> str | None:
    call = core.origin
    assert call
    if sign < 0:
        losses = program.events(LossComputed, call.entry)
        loss = next((each for each in losses if each.result is core and each.target), None)
        return f"the negated {loss.label}" if loss and is_only_objective else None
    if call.op in (ops.SIMILARITY, ops.COSINE_SIMILARITY):
        return None if any(each.op == ops.NEG for each in call.args) else "a similarity"
    if is_only_objective and is_bernoulli_likelihood(call):
        return "a log-likelihood"
    if call.op == ops.LOG_PROB:
        is_own_sample = any(
            each.op in (ops.SAMPLE, ops.RSAMPLE, Op(".sample"), Op(".rsample"))
            for each in ancestors(call.args[-1])
        )
        return None if is_own_sample else "a log-likelihood"
    scores = picked_by_label(core)
    if scores and scores.scale is Scale.LOG_SOFTMAX:
        return "a log-likelihood"
    return "an overlap score" if is_overlap_score(call) else None


def _descends_on_weights(program: Program, step: Step, core: Value) -> bool:
    for optimizer in step.optimizer.options():
        if isinstance(optimizer, Object) and optimizer.arguments:
            if optimizer.arguments.const("maximize", False) is not False:
                return False
            if any("maximize" in entries_of(each) for each in ancestors(optimizer.arguments.first)):
                return False
    held = held_by(step.optimizer)
    if held is not None:
        return any(roles.TENSOR not in each.types for each in held)
    switched = {each.target for each in program.shared(switches)}
    on_input = any(each in switched or asks_for_gradient(each) for each in ancestors(core))
    return comes_from_network(core) and not on_input
