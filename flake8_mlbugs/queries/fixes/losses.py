"""Fixes of what a loss or a threshold is given."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.autograd.gradients import comes_from_network
from flake8_mlbugs.queries.fixes.runs import goes_out_of_sight, runs_agree, scale_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax

HAVE_LOG_SOFTMAX = (
    *("torch", "torch.nn.functional", "jax.nn", "scipy.special"),
    *("tensorflow.nn", "tensorflow.math", "keras.ops"),
)
"""The modules whose `log_softmax` takes what their `softmax` does."""


def take_logits(program: Program, loss: LossComputed, better: str) -> Fix | None:
    """Swap the loss where it is spelled, unless the same object may also serve other predictions."""
    written = loss.at.written_at
    uses = [each for each in program.events(LossComputed) if each.at.written_at.node is written.node]
    called = syntax.dotted(getattr(written.node, "func", None))
    if written.module is not program.module or not called.endswith(f".{loss.label}"):
        return None
    if any(each.prediction.scale is not Scale.LOGITS for each in uses):
        return None
    if goes_out_of_sight(program, loss.at.layer):
        return None
    return edits.make_fix(f"Use `{better}`", edits.rename_callee(written, better))


def fuse_log_softmax(program: Program, log: Call, inner: Call) -> Fix | None:
    node = inner.node
    if log.module is not program.module or inner.op != ops.SOFTMAX or inner.layer or len(log.inputs) != 1:
        return None
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return None
    if log.node_of("input") is not node or not _has_log_softmax(inner, node.func):
        return None
    if log.name.startswith("numpy.") and not inner.name.startswith("scipy."):
        return None  # the logarithm also makes it a NumPy array
    source, callee = edits.source_of(log, node), edits.source_of(log, node.func)
    if not source.startswith(callee):
        return None
    fused = f"{callee.removesuffix('softmax')}log_softmax{source.removeprefix(callee)}"
    return edits.make_fix("Use `log_softmax`", edits.replace(log, log.node, fused))


def _has_log_softmax(softmax: Call, func: ast.Attribute) -> bool:
    if softmax.is_method:
        return roles.TENSOR in softmax.first.types or type(softmax.const("dim")) is int
    # By the import, since the analysis gives one name to the spellings of several modules.
    return (
        func.attr == "softmax" and syntax.imported_as(softmax, syntax.dotted(func.value)) in HAVE_LOG_SOFTMAX
    )


def swap_prediction_and_target(program: Program, loss: LossComputed) -> Fix | None:
    at, node = loss.at, loss.at.node
    if at.module is not program.module or not isinstance(node, ast.Call) or len(node.args) < 2:
        return None
    if loss.expects is Scale.LOG_SOFTMAX and loss.target and loss.target.scale not in (None, loss.expects):
        return None  # the output needs a log_softmax as well
    runs = [each for each in program.events(LossComputed) if each.at.node is node]
    if len(at.args) != len(node.args) or len({comes_from_network(each.prediction) for each in runs}) > 1:
        return None
    return edits.make_fix("Swap the arguments", *edits.swap(at, *node.args[:2]))


def compare_with_zero(program: Program, call: Call) -> Fix | None:
    """A helper may be given probabilities as well."""
    node = call.node
    if not isinstance(node, ast.Compare) or len(node.ops) != 1 or not runs_agree(program, call, scale_of):
        return None
    half = next((each for each in (node.left, *node.comparators) if isinstance(each, ast.Constant)), None)
    return edits.make_fix("Compare with 0", edits.replace(call, half, "0"))
