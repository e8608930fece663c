from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    FRAMEWORK,
    Applied,
    AttributeSet,
    Backward,
    Constructed,
    Forward,
    ModeSet,
    Step,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import switch_mode
from flake8_mlbugs.queries.modes import Modes, Usage
from flake8_mlbugs.queries.paths import Reach, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import covers, gradients_off, is_fully_known, may_update, trained_forwards
from flake8_mlbugs.queries.values import constant
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.mode._habits import left_evaluating, left_for_the_next_call
from flake8_mlbugs.rules.mode._modes import (
    Layer,
    harm_text,
    has_mode_dependent_layers,
    mode_dependent_layer,
    use_of,
)


@rule("MLB041", Level.ERROR)
def training_in_eval_mode(program: Program) -> Iterator[Report]:
    """A model is trained while it is in eval mode.

    Most often a validation pass calls `eval()` and nothing switches back, so only the first epoch trains as
    intended. From then on dropout is off and batch norm keeps its old statistics.

    ## Example
    ```python
    model.train()
    for epoch in range(10):
        for x, y in train_loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
        model.eval()
        print(model(x_val).mean())
    ```

    ## Fix
    ```python
    for epoch in range(10):
        model.train()
        for x, y in train_loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
        model.eval()
        print(model(x_val).mean())
    ```

    ## When to ignore
    When dropout is meant to be off during fine-tuning. Teachers, EMA copies and single layers that are put in
    eval mode are not reported.
    """
    if not any(each.training is False for each in program.events(ModeSet)):
        return
    for backward, forwards in program.shared(trained_forwards).items():
        for forward in forwards:
            if backward.by_framework and FRAMEWORK in forward.at.ambient:
                continue
            if program.shared(Modes).plain_mode(forward):
                continue
            if not program.shared(has_mode_dependent_layers) and is_fully_known(forward.module):
                continue
            changes = program.shared(Modes).last_changes(forward)
            habit = left_evaluating(program, forward) or left_for_the_next_call(program, forward)
            switch = habit or _eval_left_on(program, forward, backward, changes)
            part = None if switch else _loaded_part(program, forward, changes)
            switch = switch or part
            if switch is None or not _is_updated(program, forward, backward, forwards):
                continue
            layer = Layer(part.at, "dropout") if part else mode_dependent_layer(program, forward)
            if habit or switch in changes.next_iteration or _evaluates_between(program, switch, forward):
                if layer is None and is_fully_known(forward.module):
                    continue
            elif not (layer and layer.label == "dropout") or _may_be_frozen(program, switch, changes):
                continue
            since = switch.at if switch.at.born < forward.at.born and not habit else None
            use = use_of(forward, since or next((each.at for each in forward.at.loops), forward.at))
            how = "from_pretrained leaves it so" if "pretrained" in switch.at.name else "set"
            loop = next((each for each in use.at.loops[:1] if not switch.at.inside(each)), None)
            subject = f"a part of {use.name}" if part else use.name
            yield Report(
                use.at,
                f"{subject} is trained in eval mode ({how} at {program.where(switch.at)}), so "
                f"{harm_text(program, layer)} does not act as in training; "
                f"call {use.name}.train() before these steps",
                [
                    (switch.at, "eval mode is set here"),
                    *([(layer.at, f"the {layer.label}")] if layer else []),
                ],
                switch_mode(program, *use, loop, training=True),
                cause=(switch.at.node, forward.at.entry),
            )


def _eval_left_on(program: Program, forward: Forward, backward: Backward, changes: Reach) -> ModeSet | None:
    """An `eval()` that reaches the call, with nothing between them that may have been meant to undo it."""
    others = [each for each in changes.events if getattr(each, "training", None) is not False]
    for event in changes.events:
        if (
            not isinstance(event, ModeSet)
            or event.training is not False
            or not program.shared(Modes).switches_all_of(event, forward.module)
        ):
            continue
        loop = next((loop for loop in forward.at.loops if event.at.inside(loop)), None)
        if event in changes.next_iteration and loop:
            undone = any(each.at.inside(loop) for each in others)
        else:
            undone = not compatible(event.at.guards, backward.at.guards) or any(
                each.at.born > event.at.born or not compatible(each.at.guards, event.at.guards)
                for each in others
            )
        if not undone:
            return event
    return None


def _loaded_part(program: Program, forward: Forward, changes: Reach) -> ModeSet | None:
    """A part that `from_pretrained` left in eval mode: building a module round it does not switch it."""
    if changes.open or not all(isinstance(each, Constructed) for each in changes.events):
        return None
    if program.calls(Op(".requires_grad_")):
        return None
    switches = [
        each
        for each in program.events(ModeSet)
        if each.at.born < forward.at.born and program.shared(Modes).may_set(each, forward.module)
    ]
    if not all("pretrained" in each.at.name for each in switches):
        return None
    return next(
        (
            switch
            for switch in switches
            if roles.DROPOUT in switch.module.types
            and covers(forward.module, switch.module)
            and any(may_update(each.optimizer, switch.module) for each in program.events(Step))
            and any(
                each.module is switch.module and FORWARD in each.at.ambient and not gradients_off(each.at)
                for each in program.events(Applied)
            )
        ),
        None,
    )


def _is_updated(program: Program, forward: Forward, backward: Backward, in_same_loss: list[Forward]) -> bool:
    """Whether the steps that use this backward's gradients change the module."""
    start = backward.at
    end = next((each.at.born for each in program.events(Backward) if each.at.born > start.born), float("inf"))
    verdicts = {
        may_update(each.optimizer, forward.module)
        for each in program.events(Step)
        if start.born < each.at.born < end and each.at.entry is start.entry
    }
    if True in verdicts or None not in verdicts:
        return True in verdicts
    return all(each.module is forward.module for each in in_same_loss) or any(
        each.training and each.module is forward.module for each in program.events(ModeSet)
    )


def _evaluates_between(program: Program, switch: ModeSet, forward: Forward) -> bool:
    return any(
        switch.at.born < each.at.born < forward.at.born and each.module is forward.module
        for each in program.shared(Usage).candidates
    )


def _may_be_frozen(program: Program, switch: ModeSet, changes: Reach) -> bool:
    """An `eval()` that no evaluation follows is deliberate if it is optional, or goes with frozen weights."""
    if "pretrained" not in switch.at.name and len(changes.events) > 1 + len(changes.next_iteration):
        return True
    return any(
        each.name == "requires_grad" and constant(each.value) is not True and each.at.entry is switch.at.entry
        for each in program.events(AttributeSet)
    )
