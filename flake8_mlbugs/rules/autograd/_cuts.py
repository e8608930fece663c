"""Finds the losses, terms and optimizers that no gradient reaches, and the cut that is to blame."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    Backward,
    Forward,
    GradientsCleared,
    LossComputed,
    Step,
    WeightsLoaded,
)
from flake8_mlbugs.queries.autograd import (
    DIFFERENTIATING,
    PASSES_ON,
    REDUCTIONS,
    RESHAPES,
    WEIGHTED_OPS,
    Cause,
    Cut,
    Gradients,
    Link,
    Returned,
    cut_of,
    gets_gradient,
    is_a_loss,
    is_ground_truth,
    is_weighted,
    mixed_sums,
    returned_losses,
    summands,
    switches,
    terms_of,
    trained_by,
)
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import compatible, inside, until
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import (
    STEPPING,
    HeldGradients,
    covers,
    gradients_off,
    has_weights_to_learn,
    held_by,
    is_fully_known,
    may_update,
    overlap,
    parameter_owners,
    step_after,
)
from flake8_mlbugs.queries.values import (
    Argument,
    Attribute,
    Choice,
    Data,
    Tuple,
    Value,
    ancestors,
    applied_to,
    descendants,
    inputs_of,
    unwrapped,
)

_SAME_FEATURES = (
    RESHAPES
    | {ops.GETITEM, ops.UNPACK, ops.MEAN, ops.DETACH, ops.NUMPY, ops.TENSOR, ops.CAT}
    | {ops.RELU, ops.TANH, ops.ACTIVATION, ops.DROPOUT, ops.POOL, ops.ADAPTIVE_POOL}
)
_CONSTANTS = ("baseline", "offset", "const", "constant", "target")
_SAME_NUMBERS = RESHAPES | {ops.GETITEM, ops.UNPACK}
_WHOLE = "the loss", "no gradient reaches the parameters"
_TERM = "a term of the loss", "that term trains nothing"
_FEATURE_OPS = _SAME_FEATURES | WEIGHTED_OPS


class Severed(NamedTuple):
    """`cut` keeps the gradient of `backward` from where it should go."""

    backward: Backward | Returned
    cut: Cut
    what: str
    consequence: str


def severed(program: Program, cause: Cause) -> list[Severed]:
    return [each for each in program.shared(_all_severed) if each.cut.cause is cause]


def _all_severed(program: Program) -> list[Severed]:
    found: list[Severed] = []
    for backward in program.events(Backward):
        gradients = program.shared(Gradients)
        if cuts := gradients.cuts(backward.loss, _start_of_training(program, backward)):
            found += (
                [*_dead_terms(program, gradients, backward)]
                or [*_starved_modules(program, backward, cuts)]
                or [*_wasted_terms(program, gradients, backward)]
                or _detached_predictions(program, gradients, backward)
            )
            _hold_back_unknown_cuts(program, gradients, backward, cuts)
    for returned in returned_losses(program):
        gradients = program.shared(Gradients)
        dead = [*_dead_summands(program, gradients, returned)]
        # Beside a total for the log, the function may give back a sum in which the terms keep their graph.
        given = gradients.reached(returned.call.result or returned.loss) if dead else ()
        kept = {term for each in given if each.op == ops.ADD for term in terms_of(each)}
        dead = [each for each in dead if each.cut.source not in kept]
        found += dead or _dead_predictions(program, gradients, returned)
    blamed = {each.cut.at.node for each in found}
    return found + [
        Severed(use, cut, *_TERM) for use, cut in mixed_sums(program) if cut.at.node not in blamed
    ]


def _hold_back_unknown_cuts(
    program: Program, gradients: Gradients, backward: Backward, cuts: list[Cut]
) -> None:
    """A detached prediction or term may have been all that trains a network that is out of sight."""
    if gradients.link(backward.loss) is not Link.MAYBE:
        return
    losses = program.events(LossComputed, backward.at.entry)
    judged = {unwrapped(each.prediction, RESHAPES | PASSES_ON | {ops.GETITEM}) for each in losses}
    judged.update(terms_of(backward.loss))
    for cut in cuts:
        if cut.at.op == ops.DETACH and not judged.isdisjoint((cut.result, cut.source)):
            for each in ancestors(cut.source):
                if program.is_unknown(each, backward.at):
                    break


def _dead_predictions(program: Program, gradients: Gradients, returned: Returned) -> Iterator[Severed]:
    """The loss that a function gives back judges a network's detached output against labels or noise."""
    computed = program.events(LossComputed, returned.call)
    if not returned.is_alone or len({each.at.node for each in computed}) != 1:
        return
    for loss in computed:
        cut = cut_of(unwrapped(loss.prediction, RESHAPES))
        if not cut or cut.at.op != ops.DETACH or not loss.target or not is_ground_truth(loss):
            continue
        if loss.result in ancestors(returned.loss) and gradients.link(loss.target) is not Link.LIVE:
            outputs = (each.result for each in program.events(Forward, returned.call))
            is_output = unwrapped(cut.source, RESHAPES) in outputs or is_weighted(cut.source)
            if is_output and cut.source not in gradients.reached(returned.loss):
                yield Severed(returned, cut, *_WHOLE)


def _detached_predictions(program: Program, gradients: Gradients, backward: Backward) -> Iterator[Severed]:
    """A term judges a network's detached output against what no network has made with gradients on."""
    terms = set(
        ancestors(backward.loss, lambda each: summands(unwrapped(each, REDUCTIONS)) or summands(each))
    )
    terms |= {unwrapped(each, REDUCTIONS) for each in terms}
    losses = program.events(LossComputed, backward.at.entry)
    pairs = [(each.prediction, each.target) for each in losses if each.result in terms]
    # A criterion of unknown class may hold a critic, but not one that is given labels.
    unknown = (each.args for each in program.calls(ops.UNKNOWN_LOSS) if each.result in terms)
    pairs += [(args[0], args[1]) for args in unknown if len(args) == 2 and hints.named(args[1], hints.LABELS)]
    for prediction, target in pairs:
        options = [unwrapped(each, _SAME_NUMBERS) for each in unwrapped(prediction, _SAME_NUMBERS).options()]
        # One `detach()` is run for each network that a registry may give.
        cut = cut_of(options[0]) if len({each.origin and each.origin.node for each in options}) == 1 else None
        if not cut or cut.at.op != ops.DETACH or not target or gradients_off(cut.at):
            continue
        output = unwrapped(cut.source, _SAME_NUMBERS | {ops.ATTRIBUTE})
        made = unwrapped(next(iter(output.options())), _SAME_NUMBERS | {ops.ATTRIBUTE}).origin
        forward = made.ambient.get(FORWARD) if made and not gradients_off(made) else None
        if made and made.op == ops.EITHER and not forward and not gradients_off(made):
            # The call may be of so many networks that their results were merged.
            passes = (each for each in program.events(Forward, made.entry) if each.at.node is made.node)
            forward = next((each for each in passes if each.at.invocations == made.invocations), None)
        if forward and FORWARD not in cut.at.ambient and _is_plain_data(gradients, target, forward.root):
            is_all = not any(map(is_weighted, gradients.reached(backward.loss)))
            yield Severed(backward, cut, *(_WHOLE if is_all else _TERM))


def _is_plain_data(gradients: Gradients, target: Value, forward: Forward) -> bool:
    """What the network's inputs come from is data, and so is what a noise schedule makes of it."""
    if gradients.link(target) is Link.LIVE:
        return False
    given = set(ancestors(Tuple(tuple(forward.at.inputs[1:]))))
    for each in gradients.reached(target):
        made = each.origin
        if each in given or gradients.link(each) is Link.NONE or hints.named(each, hints.SCHEDULER):
            continue
        if isinstance(each, (Argument, Attribute)) and given.isdisjoint(inputs_of(each)):
            return False  # a caller may have computed it, or it may be a weight
        if made and (made.layer or (made.unseen and made.loops == forward.at.loops)):
            # A method that is given no data is a tensor's own, as `labels.type(dtype)` is.
            is_given_data = any(isinstance(value, Data) for value in made.inputs[1:])
            if not made.is_method or (is_given_data and not hints.named(made.first, hints.SCHEDULER)):
                return False
    return True


def _start_of_training(program: Program, backward: Backward) -> int:
    """What comes before the training loop and before any network has run only prepares the data."""
    loops, forwards = backward.at.loops, program.events(Forward)
    return min(loops[-1].born, forwards[0].at.born) if loops and forwards else 0


def _dead_terms(program: Program, gradients: Gradients, backward: Backward) -> Iterator[Severed]:
    loss = backward.loss
    if gradients.link(loss) is Link.NONE:
        for cut in gradients.cuts(loss)[:1]:
            yield Severed(backward, cut, *_WHOLE)
        return
    for guards, option in loss.alternatives if isinstance(loss, Choice) else ():
        if any(each.is_setting for each in guards) and compatible(guards, backward.at.guards):
            for cut in gradients.cuts(option)[:1] if gradients.link(option) is Link.NONE else ():
                if cut.cause is Cause.DETACHED and gradients.link(cut.source) is Link.LIVE:
                    yield Severed(backward, cut, *_WHOLE)
    yield from _dead_summands(program, gradients, backward)


def _dead_summands(
    program: Program, gradients: Gradients, backward: Backward | Returned
) -> Iterator[Severed]:
    loss = backward.loss

    def open_summands(value: Value) -> list[Value]:
        if gradients.link(value) is Link.NONE:
            return []
        if not isinstance(value, Choice):
            return [] if value.op == ops.EITHER else summands(value)
        # Unguarded alternatives stand for an unknown index; a branch with no gradient is a fallback.
        return [
            each for guards, each in value.alternatives if guards and gradients.link(each) is not Link.NONE
        ]

    terms = list(ancestors(loss, open_summands))
    live = [each for each in terms if gradients.link(each) is not Link.NONE and not open_summands(each)]
    if any(each.origin and each.op == ops.DETACH and each.origin.first in live for each in terms):
        return  # straight-through: `hard + soft - soft.detach()`
    for term in terms:
        if isinstance(term, Choice) and not all(guards for guards, _ in term.alternatives):
            if len({each.origin and each.origin.node for each in term.options()}) > 1:
                continue
        if gradients.link(term) is Link.NONE and (cuts := gradients.cuts(term)):
            cut = cuts[0]
            # Used elsewhere too, the cut value is a target or a weight, or the source is trained after all.
            is_reused = cut.result in ancestors(Tuple(tuple(live)))
            is_counted = any(each in live for each in gradients.reached(cut.source))
            is_counted = is_counted or _had_its_pass(program, cut)
            is_sure = (
                isinstance(backward, Backward) and gradients.link(cut.source, ignoring_mode=True) is Link.LIVE
            )
            is_sure = is_sure or _stands_beside_losses(program, term, cut, live)
            if is_sure and not is_reused and not is_counted and _is_loss_term(program, term, cut):
                yield Severed(backward, cut, *_TERM)


def _had_its_pass(program: Program, cut: Cut) -> bool:
    """A term that has had a backward of its own joins the total only to be logged."""
    earlier = (each for each in program.events(Backward, cut.at.entry) if each.at.born < cut.at.born)
    source = unwrapped(cut.source, PASSES_ON)
    return any(source in terms_of(each.loss) for each in earlier)


def _stands_beside_losses(program: Program, term: Value, cut: Cut, live: list[Value]) -> bool:
    """A loss that is detached as a whole and added to others trains nothing, whatever made it."""
    if cut.at.op not in (ops.DETACH, ops.ITEM, ops.DATA) or cut.result not in terms_of(term):
        return False
    # What a running total held before is no other loss.
    others = (
        each
        for whole in live
        for each in whole.options()
        if each.op not in (ops.UNSTABLE, ops.CARRIED, ops.EITHER)
    )
    return _cuts_a_loss(program, cut) and any(is_a_loss(program, each) for each in others)


def _cuts_a_loss(program: Program, cut: Cut) -> bool:
    return is_a_loss(program, cut.source) or hints.named(cut.result, hints.LOSS)


def _is_loss_term(program: Program, term: Value, cut: Cut) -> bool:
    """As opposed to a baseline or an offset."""
    losses = {each.result for each in program.events(LossComputed, cut.at.entry)}
    parts = list(ancestors(term, lambda each: () if is_weighted(each) else inputs_of(each)))
    if hints.named(term, _CONSTANTS) or hints.named(cut.result, _CONSTANTS):
        return False
    if cut.cause is Cause.MODE and not any(each.op == ops.PARAMETER for each in parts):
        return any(each in losses for each in parts)
    return (cut.cause is Cause.DETACHED and _cuts_a_loss(program, cut)) or any(
        each in losses or each.op in (*REDUCTIONS, ops.UNKNOWN_LOSS) or "norm" in (each.op or "")
        for each in parts
    )


def _starved_modules(program: Program, backward: Backward, cuts: list[Cut]) -> Iterator[Severed]:
    """Modules that the next optimizer step is for, and that every backward reaches only through a cut."""
    if not (step := step_after(program, backward)):
        return
    held = _surely_held(step.optimizer)
    training = inside(step.at.loops[-1] if step.at.loops else step.at.entry, step.at)
    for module in (*held, *_cut_off_parts(program, cuts, held)):
        for cut in () if gets_gradient(program, module, whole=module in held) else cuts:
            users = trained_by(program.shared(Gradients), cut.source, ignoring_mode=cut.cause is Cause.MODE)
            is_to_blame = any((overlap if module in held else covers)(module, each) for each in users)
            if is_to_blame and program.never(DIFFERENTIATING, of=module, between=training):
                name = name_of(module, "the model")
                yield Severed(backward, cut, "the loss", f"{name} is in the optimizer but gets no gradient")
                return


def _surely_held(optimizer: Value) -> list[Value]:
    """The modules that it holds whichever optimizer it is, and whichever parameters it was given."""
    given = [each.arguments["params"] for each in optimizer.options() if each.arguments]
    cases = [parameter_owners(each) or [] for one in given if one for each in one.options()]
    return [
        each
        for each in held_by(optimizer) or ()
        if roles.MODULE in each.types and all(any(overlap(each, one) for one in case) for case in cases)
    ]


def _wasted_terms(program: Program, gradients: Gradients, backward: Backward) -> Iterator[Severed]:
    """Terms that are cut from the network that is stepped, and reach only a critic that never uses them."""
    step = step_after(program, backward)
    if not step or not (held := held_by(step.optimizer)):
        return

    @cache
    def is_held(module: Value) -> bool:
        return any(overlap(module, each) for each in held)

    if len({each.optimizer for each in program.events(Step, backward.at.entry)}) < 2:
        return  # a critic has an optimizer of its own
    for term in ancestors(backward.loss, summands):
        if summands(term) or any(map(is_held, trained_by(gradients, term))):
            continue
        if not (critics := set(trained_by(gradients, term))):
            continue
        if any(each.origin and each.origin.unseen for each in gradients.reached(term)):
            continue
        for cut in gradients.cuts(term)[:1]:
            is_meant = cut.cause is Cause.DETACHED and any(map(is_held, trained_by(gradients, cut.source)))
            if is_meant and all(_is_cleared_unused(program, backward, each) for each in critics):
                yield Severed(backward, cut, *_TERM)


def _is_cleared_unused(program: Program, backward: Backward, module: Value) -> bool:
    """Whether the module's own optimizer drops the gradients of `backward` before it next steps."""
    steps = program.events(Step, backward.at.entry)
    optimizers = {each.optimizer for each in steps if may_update(each.optimizer, module) is not False}
    if len(optimizers) != 1:
        return False
    (optimizer,), gradients = optimizers, program.shared(HeldGradients)

    def clears(event: object) -> bool:
        return isinstance(event, GradientsCleared) and gradients.clears(event, optimizer) is True

    loop = next(iter(backward.at.loops), None)
    proof = program.never(STEPPING, of=optimizer, between=until(backward, clears, within=loop))
    return bool(proof and proof.ends)


def _cut_off_parts(program: Program, cuts: list[Cut], held: list[Value]) -> Iterator[Value]:
    """Submodules of a trained model whose output is detached on its way into the next layer.

    Only those that start at random count: with weights from elsewhere, or flags of their own, they may be
    meant to stay fixed.
    """
    if bool(program.events(WeightsLoaded)) or program.shared(switches):
        return
    for cut in cuts:
        forward = cut.at.ambient.get(FORWARD)
        # Under a guard of its own, a setting such as `fix_embeddings` asks for the cut.
        if cut.cause is not Cause.DETACHED or not forward or cut.at.guards != forward.at.guards:
            continue
        made = unwrapped(cut.source, _SAME_FEATURES).origin
        inner = made.ambient.get(FORWARD) if made else None
        while inner and inner.outer is not forward:
            inner = inner.outer
        if not inner or (part := inner.module).op == ops.COPY or applied_to(program, part, ops.PARAMETERS):
            continue
        if any(
            each.op in WEIGHTED_OPS for each in descendants(program, cut.at, _FEATURE_OPS, _SAME_FEATURES)
        ):
            if (
                any(covers(each, part) for each in held)
                and is_fully_known(part)
                and has_weights_to_learn(part)
            ):
                yield part
