from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Backward, LossComputed, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale, gradient_owner
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import (
    PASSES_ON,
    REDUCTIONS,
    asks_for_gradient,
    comes_from_network,
    is_coefficient,
    switches,
    terms_of,
)
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import held_by, step_after
from flake8_mlbugs.queries.values import (
    Call,
    Object,
    Value,
    ancestors,
    ancestors_through,
    constant,
    entries_of,
    inputs_of,
    second_operand,
    unwrapped,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.losses._scales import RESHAPES, picked_by_label

_SAME_SIGN = PASSES_ON | REDUCTIONS | RESHAPES | {ops.STACK}
_TOTALS = RESHAPES | {ops.ADD, ops.SUB, ops.SUM, ops.POW, ops.SQUARE, ops.CLAMP}
_USUAL = frozenset({ops.CROSS_ENTROPY, ops.NLL_LOSS, ops.MSE_LOSS, ops.UNKNOWN_LOSS})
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
    for backward in program.events(Backward):
        if backward.loss.op in _USUAL:
            continue
        core, sign = _core(backward.loss)
        if core.origin is None or not (problem := _problem(program, core, sign)):
            continue
        if _is_turned_by_hand(program, backward):
            continue
        step = step_after(program, backward)
        if step and _descends_on_weights(program, step, core):
            names = [each.function.name for each in (*backward.at.invocations, *core.origin.invocations)]
            names += [name for each in terms_of(backward.loss) for name in each.names]
            if _ON_PURPOSE.isdisjoint(word for name in names for word in hints.words(name)):
                yield Report(
                    core.origin,
                    f"{problem} is minimised (backward on {program.where(backward.at)}), so training makes "
                    "the model worse; flip the sign of the loss",
                    [(backward.at, "minimised from here"), (step.at, "the optimizer descends")],
                )


def _is_turned_by_hand(program: Program, backward: Backward) -> bool:
    """The sign may come from the argument of `backward`, or from a change to the gradients."""
    if backward.at.first is backward.loss and (backward.at.args[1:] or "gradient" in backward.at.keywords):
        return True
    return any(gradient_owner(each.first) for each in program.calls(ops.NEG, ops.MUL))


def _core(loss: Value) -> tuple[Value, int]:
    """What is left of a loss without its averaging, constants and signs, and the sign that it has."""
    sign = 1
    while call := (loss := unwrapped(loss, _SAME_SIGN)).origin:
        numbers = [each for each in call.args if isinstance(constant(each), (int, float))]
        others = [each for each in call.args if each not in numbers]
        if call.op == ops.SCALER_SCALE:
            loss = call.inputs[-1]
        elif call.op == ops.NEG:
            loss, sign = call.first, -sign
        elif call.op == ops.DIV and others and is_coefficient(call.args[-1]):
            loss, sign = call.first, -sign if str(constant(call.args[-1])).startswith("-") else sign
        elif call.op in (ops.ADD, ops.SUB, ops.MUL) and len(numbers) == len(others) == 1:
            flips = (
                str(constant(numbers[0])).startswith("-")
                if call.op == ops.MUL
                else call.op == ops.SUB and call.first in numbers
            )
            loss, sign = others[0], -sign if flips else sign
        else:
            break
    return loss, sign


def _problem(program: Program, core: Value, sign: int) -> str | None:
    call = core.origin
    assert call
    is_only_objective = program.shared(_has_one_objective)
    if sign < 0:
        loss = next(
            (each for each in program.events(LossComputed) if each.result is core and each.target), None
        )
        return f"the negated {loss.label}" if loss and is_only_objective else None
    if call.op in (ops.SIMILARITY, ops.COSINE_SIMILARITY):
        return None if any(each.op == ops.NEG for each in call.args) else "a similarity"
    if is_only_objective and _is_bernoulli_likelihood(call):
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
    return "an overlap score" if _is_overlap_score(call) else None


def _has_one_objective(program: Program) -> bool:
    return len({each.at.node for each in program.events(Backward)}) == 1


def _is_bernoulli_likelihood(call: Call) -> bool:
    """`y * log(p) + (1 - y) * log(1 - p)`."""
    products = [each.origin.args for each in call.args if each.origin and each.op == ops.MUL]
    if call.op != ops.ADD or len(products) != 2:
        return False
    weights = [each for factors in products for each in factors if each.op not in (ops.LOG, ops.LOG_SIGMOID)]
    return len(weights) == 2 and any(
        rest.origin
        and rest.op == ops.SUB
        and constant(rest.origin.first) == 1
        and second_operand(rest.origin) is label
        for label, rest in (weights, weights[::-1])
        if not comes_from_network(label)
    )


def _is_overlap_score(call: Call) -> bool:
    """Dice or IoU: `sum(a * b)` over a total of both `a` and `b`, with or without smoothing."""
    if call.op != ops.DIV:
        return False
    sums = [
        each.origin.first
        for each in ancestors_through(call.first, (ops.ADD, ops.MUL))
        if each.origin and each.op == ops.SUM
    ]
    factors = (
        [unwrapped(each, RESHAPES) for each in sums[0].origin.args]
        if len(sums) == 1 and sums[0].origin and sums[0].op == ops.MUL
        else []
    )
    below = set(
        ancestors(
            second_operand(call),
            lambda each: inputs_of(each) if each.op in _TOTALS and each not in sums else (),
        )
    )
    return len(set(factors)) == 2 and below.issuperset(factors) and any(each.op == ops.SUM for each in below)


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
