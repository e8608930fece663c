from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import FRAMEWORK, AttributeSet, Backward, Forward, ModeSet, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import switch_mode
from flake8_mlbugs.queries.modes import (
    Layer,
    Mode,
    Modes,
    Since,
    Usage,
    is_loading,
    is_the_frameworks,
    mode_dependent_layer,
    mode_of,
    training_passes,
    use_of,
)
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import is_fully_known, is_weightless, may_update
from flake8_mlbugs.queries.values import TooMany, constant
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.mode._wording import harm_text, proviso


@rule("MLB041", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def training_in_eval_mode(program: Program) -> Iterator[Report]:
    """A model is trained while it is in eval mode.

    Most often a validation pass calls `eval()` and nothing switches back, so only the first epoch trains as
    intended. From then on dropout is off and batch norm keeps its old statistics.

    Lightning does not call `train()` since 2.2, so an `eval()` in a hook or callback stays in force. Code
    that imports `pytorch_lightning` may be written for an older version, and is given the benefit of that.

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

    Where the callers are out of sight, a function that trains one epoch with no `train()` gets a warning if
    the file's evaluating function calls `eval()` itself.
    """
    for backward, forwards in program.shared(training_passes).items():
        if not forwards:
            _hold_back_unseen_pass(program, backward)
        for forward in forwards:
            at = forward.at
            # Only a framework's loop that is run in full shows what it does to the mode.
            is_driven = any(is_the_frameworks(each.at) for each in backward.at.loops)
            if backward.by_framework and FRAMEWORK in at.ambient and not is_driven:
                continue
            layer = mode_dependent_layer(program, forward)
            if (layer is None and is_fully_known(forward.module)) or not _is_updated(
                program, forward, backward
            ):
                continue
            if (mode := mode_of(program, forward, training=False)) is None:
                continue
            if _wraps_only_the_backward(program, forward, backward, mode):
                continue
            switch, is_part = mode.cause.at, mode.since is Since.PART_LOADED
            layer = Layer(switch, "dropout") if is_part else layer
            is_left_over = mode.since in (Since.LAST_ROUND, Since.LAST_CALL)
            if not is_left_over and (
                not compatible(switch.guards, backward.at.guards)
                or _is_deliberate(program, forward, mode, layer)
            ):
                continue
            if is_driven:
                yield Report(
                    switch,
                    "this leaves the model in eval mode and the trainer does not switch it back, so "
                    f"{harm_text(program, layer)} does not act as in training; call train() on it afterwards",
                    [(at, "it is trained here"), *([(layer.at, f"the {layer.label}")] if layer else [])],
                )
                continue
            use = use_of(
                forward,
                [*(each.at for each in at.loops), at][0] if is_left_over else switch,
            )
            how = "from_pretrained leaves it so" if is_loading(mode.cause) else "set"
            loop = next((each for each in use.at.loops[:1] if not switch.inside(each)), None)
            subject = f"a part of {use.name}" if is_part else use.name
            trail = [(switch, "eval mode is set here")]
            yield Report(
                use.at,
                f"{subject} is trained in eval mode ({how} at {program.where(switch)}), "
                f"so {harm_text(program, layer)} does not act as in training; "
                f"call {use.name}.train() before these steps{proviso(mode)}",
                [*trail, (layer.at, f"the {layer.label}")] if layer else trail,
                switch_mode(program, *use, loop, training=True),
                cause=(switch.node, at.entry),
                level=Level.WARNING if mode.since is Since.LAST_CALL else None,
            )


def _hold_back_unseen_pass(program: Program, backward: Backward) -> None:
    """With no forward pass in sight, the loss may come from any network that was left in eval mode."""
    earlier = (each for each in program.events(ModeSet, backward.at.entry) if each.at.born < backward.at.born)
    for switch in {each.module: each for each in earlier}.values():
        if switch.training is False:
            program.is_unknown(switch.module, backward.at)


def _wraps_only_the_backward(program: Program, forward: Forward, backward: Backward, mode: Mode) -> bool:
    """`train()`, `backward()`, `eval()` in each step keeps dropout off on purpose, and checkpointing on."""
    loops = backward.at.loops
    if not loops or mode.cause.at.loops != loops:
        return False
    switches = program.events(ModeSet, loops[0])
    return any(each.training and forward.at.born < each.at.born < backward.at.born for each in switches)


def _is_updated(program: Program, forward: Forward, backward: Backward) -> bool:
    """Whether the steps that use this backward's gradients change the module."""
    start, module = backward.at, forward.module
    later = (each.at.born for each in program.events(Backward, start.entry) if each.at.born > start.born)
    end = next(later, float("inf"))
    steps = [each for each in program.events(Step, start.entry) if start.born < each.at.born < end]
    if any(type(each.optimizer) is TooMany for each in steps):
        return False
    found = [(step.at.node, may_update(each, module)) for step in steps for each in step.optimizer.options()]
    # An optimizer that some setting wraps out of sight is for the same network as the plain one.
    known = {node for node, verdict in found if verdict is not None}
    verdicts = {verdict for node, verdict in found if verdict is not None or node not in known}
    if True in verdicts or None not in verdicts:
        return True in verdicts
    # What the same call runs on another branch is no second network.
    at = forward.at
    is_alone = all(
        each.module is module or (each.at.node is at.node and not compatible(each.at.guards, at.guards))
        for each in program.shared(training_passes)[backward]
        if each is forward or not is_weightless(each.module)
    )
    # A frozen network would be in eval mode on the first round too.
    last = program.shared(Modes).last_set(forward)
    switches = {each for each in last.events if isinstance(each, ModeSet)}
    if is_alone or (switches and switches <= last.next_iteration):
        return True
    return any(each.training and each.module is module for each in program.events(ModeSet))


def _is_deliberate(program: Program, forward: Forward, mode: Mode, layer: Layer | None) -> bool:
    """An `eval()` with no evaluation after it may freeze batch norm or weights, or be optional."""
    switch, run = mode.cause, forward.at.entry
    if layer is None and is_loading(switch):
        return True  # many pretrained models have no layer that minds the mode
    between = (
        each for each in program.events(Forward, run) if switch.at.born < each.at.born < forward.at.born
    )
    if any(each.module is forward.module and program.shared(Usage).is_candidate(each) for each in between):
        return False
    if program.shared(Usage).side(forward):
        return True  # adaptation to the test data, which starts from eval mode
    last = program.shared(Modes).last_set(forward)
    is_optional = not is_loading(switch) and len(last.events) > 1 + len(last.next_iteration)
    if is_optional or layer is None or layer.label != "dropout":
        return True
    if mode.since is Since.PART_LOADED and isinstance(switch, ModeSet):
        is_held = any(may_update(each.optimizer, switch.module) for each in program.events(Step, run))
        if not is_held or program.calls(Op(".requires_grad_")):
            return True
    stores = program.events(AttributeSet, switch.at.entry)
    return any(each.name == "requires_grad" and constant(each.value) is not True for each in stores)
