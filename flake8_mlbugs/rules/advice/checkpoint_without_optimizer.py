from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.training import looped_steps, never_saved
from flake8_mlbugs.queries.values import Value, entries_of
from flake8_mlbugs.rules.base import Report, rule

_PROGRESS = ("epoch", "step", "iter", "iteration")


@rule("MLB825", Level.OPT_IN)
def checkpoint_without_optimizer(program: Program) -> Iterator[Report]:
    """A checkpoint records its epoch, and not the optimizer's state.

    A run that resumes from it starts with empty momentum and Adam statistics, so the loss jumps and the
    result differs from that of an unbroken run.

    ## Example
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    torch.save({"epoch": epoch, "model": model.state_dict()}, path)
    ```

    ## Fix
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    torch.save({"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, path)
    ```

    ## When to ignore
    When the file is only for inference, and the epoch is a label.
    """
    saves, steps = program.calls(Op("torch.save")), looped_steps(program)
    if not saves or not steps or all(_is_stateless(each.optimizer) for each in steps):
        return
    for call in saves:
        entries = {str(key): value for key, value in entries_of(call.first).items()}
        words = {word for key in entries for word in hints.words(key)}
        weights = any(option.op == ops.STATE_DICT for each in entries.values() for option in each.options())
        if weights and not words.isdisjoint(_PROGRESS) and words.isdisjoint(hints.OPTIMIZER):
            if (at := in_checked_file(program, call)) and all(never_saved(program, each) for each in steps):
                yield Report(
                    at,
                    "this checkpoint records how far training got but not the optimizer's state, so a "
                    "resumed run loses its momentum; save optimizer.state_dict() too",
                    cause=call,
                )


def _is_stateless(optimizer: Value) -> bool:
    made = optimizer.arguments
    return made is not None and made.name == "torch.optim.SGD" and made.const("momentum", 0) == 0
