from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import Forward
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import turn_gradients_off
from flake8_mlbugs.queries.modes import DIFFERENTIATING, Modes, Usage, batch_loop_of, records_a_graph, use_of
from flake8_mlbugs.queries.paths import inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB042", Level.WARNING, default_up_to=Extent.ELSEWHERE)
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
    When gradients are taken in code that the checker cannot see. Attacks, saliency maps, frozen models and
    previews of one batch are not reported. A function whose callers are out of sight is reported only if it
    calls `eval()`, and either another such function in the file uses `no_grad`, or it is a method of the
    class that trains the model.
    """
    usage = program.shared(Usage)
    for forward in usage.candidates:
        loop = batch_loop_of(usage, forward)
        if loop is None or not _is_evaluation(program, forward) or not records_a_graph(program, forward):
            continue
        if any(each in usage.trained for each in program.events(Forward, loop)):
            continue  # a later backward needs the graph of this loop
        if program.never(DIFFERENTIATING, of=forward.module, between=inside(loop, forward.at)):
            use = use_of(forward, loop.at)
            yield Report(
                use.at,
                f"{use.name} runs with gradients on in an evaluation loop ({program.where(loop.at)}), so "
                "each batch keeps a graph that nothing uses; wrap the loop in torch.no_grad()",
                [(loop.at, "no backward in this loop")],
                turn_gradients_off(program, loop),
                cause=loop.at,
            )


def _is_evaluation(program: Program, forward: Forward) -> bool:
    """It runs in eval mode, or reads held-out data, or scores a module that the same run trains."""
    usage, module = program.shared(Usage), forward.module
    if program.shared(Modes).plain_mode(forward) is False:
        return True
    if roles.MODULE not in module.types or usage.side(forward) is not None:
        return roles.MODULE in module.types and bool(usage.side(forward))
    calls = program.events(Forward, forward.at.entry)
    loop = usage.scoring_loop(forward)
    if loop is None or any(old in forward.at.inputs for old, _ in loop.replaced):
        return False  # a state that is handed on shows time steps, not batches
    return any(each.module is module and each in usage.trained for each in calls)
