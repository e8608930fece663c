"""Fixes of the training loop and of what feeds it."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Sequence

from flake8_mlbugs.core.flow.events import Event
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Value, constant
from flake8_mlbugs.core.values.sites import Loop, Region, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward, GradientsClipped, GradientsRead, Step
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Edit, Fix
from flake8_mlbugs.queries.fixes.runs import goes_out_of_sight, runs_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax
from flake8_mlbugs.queries.training.updates import HeldGradients

_TAKE_SIZES = (
    ops.RESHAPE,
    ops.UNFLATTEN,
    ops.EXPAND,
    ops.REPEAT,
    ops.NEW,
    ops.NEW_SIZED,
    ops.RANDOM,
    ops.ARANGE,
    ops.EYE,
)


def _receiver(call: Site) -> str:
    return syntax.dotted(getattr(getattr(call.node, "func", None), "value", None))


def _optimizer(step: Step) -> str:
    """As it is written at its step, if it can be written again with no side effect."""
    node = step.at.node
    if step.at.op == ops.SCALER_STEP:
        written = step.at.node_of("optimizer")
    else:
        written = getattr(getattr(node, "func", None), "value", None)
    if isinstance(written, ast.Subscript) and isinstance(written.slice, (ast.Name, ast.Constant)):
        return ast.unparse(written) if syntax.dotted(written.value) else ""
    return syntax.dotted(written)


def clear_gradients(program: Program, step: Step, backward: Event) -> Fix | None:
    """After the step if nothing wants the gradients then, else just before the backward pass."""
    name = _optimizer(step)
    if not name or step.closure:
        return None
    code = f"{name}.zero_grad()"
    if _gradients_end_with(program, step, backward):
        edit = edits.insert_line(step.at, code, after=True)
    else:
        edit = _before_backward(program, step, backward, name, code)
    return edits.make_fix(f"Insert `{code}`", edit)


def _gradient_uses(program: Program) -> list[Event]:
    return [*program.events(GradientsRead), *program.events(GradientsClipped)]


def _gradients_end_with(program: Program, step: Step, backward: Event) -> bool:
    uses = program.shared(_gradient_uses)
    early = {each.at.node for each in uses if backward.at.born < each.at.born < step.at.born}
    late = {each.at.node for each in uses if not backward.at.born < each.at.born < step.at.born}
    spelled = syntax.attributes_named(program.module, "grad")
    if late or not early.issuperset(spelled):
        return False
    gradients = program.shared(HeldGradients)
    held = set(gradients.held(step.optimizer) or ())
    if any(goes_out_of_sight(program, each, step.at) for each in held):
        return False
    following = program.events(Backward)
    place = bisect_left(following, step.at.born, key=lambda each: each.at.born)
    end = following[place].at.born if place < len(following) else float("inf")
    # A second optimizer of the same parameters has yet to apply these gradients.
    return not any(
        step.at.born < each.at.born < end
        and compatible(each.at.guards, step.at.guards)
        and not held.isdisjoint(gradients.held(each.optimizer) or ())
        for each in gradients.inside(_span_of(step), Step)
    )


def _span_of(step: Step) -> Region:
    return step.at.loops[0] if step.at.loops else step.at.entry


def _before_backward(program: Program, step: Step, backward: Event, name: str, code: str) -> Edit | None:
    """Where one backward pass goes with each step, so that nothing is being accumulated."""
    at, span, gradients = backward.at, _span_of(step), program.shared(HeldGradients)
    if list(gradients.inside(span, Backward)) != [backward] or not _go_together(at, step.at, name):
        return None
    return edits.insert_line(at, code)


def _go_together(first: Site, second: Site, name: str) -> bool:
    """Whether `second` follows each run of `first` in one function, and `name` means the same at both."""
    return (
        first.born < second.born
        and first.context.region is second.context.region
        and first.guards == second.guards
        and "[" not in name
        and not syntax.is_bound_within(second, name, first.line, second.line)
    )


def unscale_before(program: Program, clip: GradientsClipped, steps: Sequence[Step]) -> Fix | None:
    """`unscale_` raises if it runs twice between updates, so the clip must come once with each step."""
    if len(steps) != 1 or steps[0].at.op != ops.SCALER_STEP:
        return None
    step, span, gradients = steps[0], _span_of(steps[0]), program.shared(HeldGradients)
    scaler, optimizer = _receiver(step.at), _optimizer(step)
    if not all(name and _go_together(clip.at, step.at, name) for name in (scaler, optimizer)):
        return None
    clips = [each for each in gradients.inside(span, GradientsClipped) if each.at.node is clip.at.node]
    if len(clips) != 1 or len(gradients.inside(span, Step)) != 1:
        return None
    if any(clip.at.born < each.at.born < step.at.born for each in gradients.inside(span, Backward)):
        return None
    code = f"{scaler}.unscale_({optimizer})"
    return edits.make_fix(f"Insert `{code}`", edits.insert_line(clip.at, code))


def update_scaler(program: Program, step: Step, loop: Loop) -> Fix | None:
    """The update comes once, after the steps of all optimizers."""
    steps = program.shared(HeldGradients).inside(loop, Step)
    scaler = _receiver(step.at)
    if (
        not scaler
        or step.at.loops[0] is not loop
        or sum(each.at.op == ops.SCALER_STEP for each in steps) != 1
    ):
        return None
    code = f"{scaler}.update()"
    return edits.make_fix(f"Insert `{code}`", edits.insert_line(step.at, code, after=True))


def keep_as_list(program: Program, iterator: Value, first_use: Site) -> Fix | None:
    """A list has no `next`, and is filled at once, before any later change to what a filter tests."""
    made = iterator.origin
    if made is None or made.module is not program.module or syntax.bindings_of(made, "list"):
        return None
    for each in syntax.reads_of(program.module, "next"):
        given = getattr(syntax.parent_of(program.module, each), "args", None)
        if given and syntax.dotted(given[0]).rpartition(".")[2] in iterator.names:
            return None
    switches = [each.at for each in program.events(AttributeSet) if each.name == "requires_grad"]
    switches += program.calls(Op(".requires_grad_"))
    if iterator.op != ops.PARAMETERS and any(made.born < each.born < first_use.born for each in switches):
        return None
    return edits.make_fix("Wrap it in `list`", edits.wrap(made, made.node, "list"))


def keep_last_batch(program: Program, made: Call) -> Fix | None:
    """Code that builds tensors of the batch size would raise on a smaller batch."""
    size = made["batch_size"]
    number = constant(size)
    for call in program.calls(*_TAKE_SIZES):
        given = (each for argument in call.inputs for each in nested_in(argument))
        if any(each is size or (number is not None and constant(each) == number) for each in given):
            return None
    if len(runs_of(program, made)) > 1 or made["drop_last"] is None:
        return None
    return edits.make_fix("Keep the last batch", edits.set_argument(made, "drop_last", "False"))


def shuffle(made: Call) -> Fix | None:
    """A data set of unknown class may be an iterable one, for which `shuffle=True` raises."""
    if made.invocations or made["shuffle"] is None or any(each.is_duck for each in made.first.options()):
        return None
    return edits.make_fix("Shuffle", edits.set_argument(made, "shuffle", "True"))
