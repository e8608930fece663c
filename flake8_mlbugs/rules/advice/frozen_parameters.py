from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import AttributeSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import switched_owners, switches
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import CREATIONS, never_thawed, overlap, trainings
from flake8_mlbugs.queries.values import constant
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB846", Level.OPT_IN, yields_to=["MLB036", "MLB207"])
def frozen_parameters(program: Program) -> Iterator[Report]:
    """These parameters stay frozen during training: check that they should.

    A frozen layer raises no error and keeps its first weights. That is the point of transfer learning, and
    a silent loss of accuracy if the freeze was meant to end or to cover less.

    ## Example
    ```python
    for p in model.encoder.parameters():
        p.requires_grad = False
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    for p in model.encoder.parameters():
        p.requires_grad = True
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    Once you have checked. This is a list, not a fault.
    """
    runs = program.shared(trainings)
    if not runs:
        return
    settings = [(each.at, switched_owners(each), each.on) for each in program.shared(switches)]
    settings += [
        (each.at, [each.owner], flag if isinstance(flag := constant(each.value), bool) else None)
        for each in program.events(AttributeSet)
        if each.name == "trainable"
    ]
    for at, owners, on in settings:
        run = next(
            (each for each in runs if each.source.born > at.born and each.source.entry is at.entry), None
        )
        if on is not False or not run or any(at.inside(loop) for loop in run.source.loops):
            continue
        thaws = [
            other
            for other, parts, now in settings
            if now is not False and other.born > at.born and any(overlap(a, b) for a in owners for b in parts)
        ]
        if any(each.born > run.source.born or set(each.loops) & set(run.source.loops) for each in thaws):
            continue
        if at.module is not program.module or any(each.op in CREATIONS for each in owners):
            continue
        if all(never_thawed(program, each, run.source) for each in owners):
            some = "some parameters" if at.loops and at.guards_within(at.loops[0]) else "the parameters"
            but = f", except those thawed at {program.where(thaws[0])}" if thaws else ""
            yield Report(
                at,
                f"{some} that {name_of(owners[0], 'this module')} holds here stay frozen during training "
                f"({program.where(run.at)}){but}; check that they are not meant to learn",
                [(run.at, "the training")],
            )
