from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GRAD, AttributeSet, Forward, ModeSet, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import turn_gradients_off
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import GRADIENT_OPS, Modes, Usage, inputs_to
from flake8_mlbugs.queries.paths import Loop, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import gradients_off, is_weightless, overlap
from flake8_mlbugs.queries.values import ancestors, library_name, nested_in
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.mode._habits import turns_gradients_off_itself
from flake8_mlbugs.rules.mode._modes import use_of

_PLAIN_MANAGERS = ("builtins.", "contextlib.nullcontext", "tempfile.")


@rule("MLB042", Level.WARNING)
def evaluation_builds_graphs(program: Program) -> Iterator[Report]:
    """An evaluation loop records gradients that nothing uses.

    `eval()` does not turn autograd off. Each batch keeps every activation alive for a backward pass that
    never comes, so evaluation needs as much memory as training, and more if the outputs are collected.

    ## Example
    ```python
    import torch

    model.eval()
    hits = 0
    for x, y in test_loader:
        hits += (model(x).argmax(1) == y).sum().item()
    ```

    ## Fix
    ```python
    import torch

    model.eval()
    hits = 0
    with torch.no_grad():
        for x, y in test_loader:
            hits += (model(x).argmax(1) == y).sum().item()
    ```

    ## When to ignore
    When gradients are taken in code that the checker cannot see. Attacks, saliency maps and frozen models are
    not reported. A function whose callers are out of sight is reported only if it calls `eval()`, and either
    another such function in the file uses `no_grad`, or it is a method of the class that trains the model.
    """
    for forward in program.events(Forward):
        at = forward.at
        if not at.loops or GRAD in at.ambient:
            continue
        usage = program.shared(Usage)
        if usage.trains_in(at.loops[0]) or _in_unknown_block(at) or not usage.is_candidate(forward):
            continue
        if not _callers_leave_gradients_on(program, usage, forward) or _may_need_no_graph(program, forward):
            continue
        if (loop := _batch_loop(usage, forward)) is None:
            continue
        if not _is_evaluation(program, usage, forward) or _may_take_gradients(program, forward, loop):
            continue
        if is_weightless(forward.module):
            continue
        use = use_of(forward, loop.at)
        yield Report(
            use.at,
            f"{use.name} runs with gradients on in an evaluation loop ({program.where(loop.at)}), so each "
            "batch keeps a graph that nothing uses; wrap the loop in torch.no_grad()",
            [(loop.at, "no backward in this loop")],
            turn_gradients_off(program, loop),
            cause=loop.at,
        )


def _in_unknown_block(at: Site) -> bool:
    """A context manager out of sight may turn gradients off. Python's own, such as `open`, do not."""
    return any(not library_name(each.callee).startswith(_PLAIN_MANAGERS) for each in at.unseen_around)


def _batch_loop(usage: Usage, forward: Forward) -> Loop | None:
    """The innermost loop whose items go into the call, or that scores it on batches drawn by hand."""
    loops = forward.at.loops
    sources = set(ancestors(inputs_to(forward)))
    for loop in loops:
        items = set(nested_in(loop.item)) if loop.item else set()
        if forward.module not in items and not sources.isdisjoint(items) and not usage.trains_in(loop):
            return loop
    return usage.scoring_loop(forward)


def _callers_leave_gradients_on(program: Program, usage: Usage, forward: Forward) -> bool:
    """A caller or decorator out of sight may have turned gradients off, unless the same run also trains."""
    at = forward.at
    function = at.entry.function
    if function is None or usage.trains_in(at.entry):
        return True
    if program.calls(Op("torch.set_grad_enabled")):
        return False
    return function.name == "main" or turns_gradients_off_itself(program, forward)


def _is_evaluation(program: Program, usage: Usage, forward: Forward) -> bool:
    changes = program.shared(Modes).last_changes(forward)
    if any(isinstance(each, Unseen) for each in changes.events):
        return False
    switched = [each for each in changes.events if isinstance(each, ModeSet) and each.training is False]
    if switched and len(switched) == len(changes.events) and not changes.open:
        return True
    if roles.MODULE not in forward.module.types or usage.side(forward) is False:
        return False
    return bool(usage.side(forward)) or (
        any(each.module is forward.module and each.at.entry is forward.at.entry for each in usage.trained)
        and usage.scoring_loop(forward) is not None
    )


def _may_need_no_graph(program: Program, forward: Forward) -> bool:
    """Frozen weights record nothing, and neither did the volatile inputs of early PyTorch."""
    frozen = [each.owner for each in program.events(AttributeSet) if each.name == "requires_grad"]
    frozen += [each.first for each in program.calls(Op(".requires_grad_"))]
    if frozen and not any(overlap(each.module, forward.module) for each in program.shared(Usage).trained):
        return True
    return any("volatile" in each.keywords for each in program.calls(ops.IDENTITY)) or any(
        each.name == "volatile" for each in program.events(AttributeSet)
    )


def _may_take_gradients(program: Program, forward: Forward, loop: Loop) -> bool:
    result = forward.result
    if result is None or (result.origin and gradients_off(result.origin)):
        return True
    if any(each.inside(loop) for each in program.calls(*GRADIENT_OPS, Op(".requires_grad_"))):
        return True
    if any(each.name == "requires_grad" and each.at.inside(loop) for each in program.events(AttributeSet)):
        return True
    return any(
        each.at.inside(loop)
        and not {"backward", "step", "update", "optimize"}.isdisjoint(hints.words(each.at.name))
        and (each.at.name != "update" or not each.at.is_method or hints.named(each.at.first, hints.OPTIMIZER))
        for each in program.events(Unseen)
    )
