"""Fixes of schedulers and of training on several processes."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FSDP, GradientsClipped
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.fixes.runs import runs_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax


def step_without_argument(program: Program, step: Call) -> Fix | None:
    """Where no run of the line is that of another scheduler, which may need the metric."""
    node = step.node
    if not isinstance(node, ast.Call) or (step.invocations and len(runs_of(program, step)) > 1):
        return None
    written = [*node.args, *(each.value for each in node.keywords)]
    if len(written) != 1 or not syntax.dotted(written[0]) or step.first.types[0].startswith("timm."):
        return None
    return edits.make_fix(
        "Step with no argument", edits.replace(step, node, f"{edits.source_of(step, node.func)}()")
    )


def clip_through_the_wrapper(program: Program, clip: GradientsClipped) -> Fix | None:
    """For `clip_grad_norm_(model.parameters(), limit)`, where `model` is the FSDP wrapper on every run."""
    at, given = clip.at, clip.target.origin
    written, limit = at.node_of("parameters"), at.node_of("max_norm")
    if given is None or given.op != ops.PARAMETERS or FSDP not in given.first.types or len(at.inputs) != 2:
        return None
    if not isinstance(written, ast.Call) or not limit or len(runs_of(program, at)) > 1:
        return None
    model = syntax.dotted(getattr(written.func, "value", None))
    code = f"{model}.clip_grad_norm_({edits.source_of(at, limit)})"
    return (
        edits.make_fix(f"Call `{model}.clip_grad_norm_`", edits.replace(at, at.node, code)) if model else None
    )
