from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import restore_scheduler
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import checkpoints
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB410", Level.WARNING)
def resume_forgets_scheduler(program: Program) -> Iterator[Report]:
    """A resume restores the optimizer and not the scheduler.

    The run goes on from its last epoch, while the schedule starts again: warm-up is repeated, and each decay
    comes late or never. Accelerate's `load_state` restores only a scheduler that was prepared or registered.

    ## Example
    ```python
    import torch

    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [30, 60])
    checkpoint = torch.load("last.pt")
    optimizer.load_state_dict(checkpoint["optimizer"])
    for epoch in range(checkpoint["epoch"] + 1, 90):
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
        scheduler.step()
    ```

    ## Fix
    Save `scheduler.state_dict()` too, and load it.

    ```python
    import torch

    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [30, 60])
    checkpoint = torch.load("last.pt")
    optimizer.load_state_dict(checkpoint["optimizer"])
    scheduler.load_state_dict(checkpoint["scheduler"])
    for epoch in range(checkpoint["epoch"] + 1, 90):
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
        scheduler.step()
    ```

    ## When to ignore
    When the resumed run is meant to have a new schedule. These are not reported: a scheduler that is told its
    position (`last_epoch=`, `step(epoch)`, steps that catch up), one that is sized by the epochs that are
    left, `ExponentialLR`, which needs only the last rate, and a run that counts from 0 again.
    """
    for resume in checkpoints.resumes(program):
        for made in checkpoints.forgotten_schedulers(program, resume):
            name = name_of(made.scheduler, "scheduler")
            trail = [(made.at, "the schedule starts here")]
            saved = checkpoints.where_saved(program, made.scheduler)
            if resume.at.op == checkpoints.LOAD_STATE:
                repair = "pass it to prepare() or register_for_checkpointing()"
            elif saved:
                repair = f"load the checkpoint's {saved[1]!r} into it"
                trail.append((saved[0].at, "its state is saved here"))
            else:
                repair = f"save and load {name}.state_dict() too"
            harm = "its learning-rate schedule starts again"
            if checkpoints.is_a_plateau(made):
                harm = "it forgets its best score and how long it has waited"
            yield Report(
                resume.at,
                f"this resume restores the optimizer but not {name}, so {harm}; {repair}",
                trail,
                restore_scheduler(resume.at, made.at, saved[1]) if saved else None,
            )
