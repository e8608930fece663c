"""Fixes of Keras code."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ORDERINGS, nested_in
from flake8_mlbugs.core.values.kinds import Dict, List, Tuple, Value, constant, library_name
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TAPES, Compiled, LayerCalled, LossApplied, MetricUsed, Targets
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.fixes.runs import goes_out_of_sight
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax


def flip_from_logits(program: Program, loss: LossApplied) -> Fix | None:
    """Turn the flag round where it is spelled, unless the same loss may also serve other predictions."""
    written, scale = loss.call.written_at, loss.prediction.scale
    node = written.node
    if written.module is not program.module or not isinstance(node, ast.Call):
        return None
    uses = [each for each in program.events(LossApplied) if each.call.written_at.node is node]
    if any(each.prediction.scale is not scale for each in uses) or goes_out_of_sight(
        program, loss.call.layer
    ):
        return None
    if loss.from_logits:
        if scale is not (Scale.SIGMOID if loss.targets is Targets.BINARY else Scale.SOFTMAX):
            return None
    elif _outputs_are_read_as_probabilities(program, loss):
        return None
    flag = next((each.value for each in node.keywords if each.arg == "from_logits"), None)
    wanted = f"from_logits={not loss.from_logits}"
    if isinstance(flag, ast.Constant):
        return edits.make_fix(f"Pass `{wanted}`", edits.replace(written, flag, str(not loss.from_logits)))
    is_class = syntax.dotted(node.func).rpartition(".")[2] == loss.label and loss.call.layer
    if is_class and not node.args and not node.keywords:
        return edits.make_fix(f"Pass `{wanted}`", edits.add_argument(written, wanted))
    return None


def _outputs_are_read_as_probabilities(program: Program, loss: LossApplied) -> bool:
    """Then the model needs the activation: the flag would leave metrics and thresholds with logits."""
    metrics = [each.metric for each in program.events(MetricUsed)]
    for compiled in program.events(Compiled):
        if compiled.model is loss.compiled:
            given = [compiled.at[name] for name in ("metrics", "weighted_metrics")]
            metrics += [each for value in given if value for each in nested_in(value)]
    metrics = [each for each in metrics if not isinstance(each, (List, Tuple, Dict))]
    if not all(_takes_logits(each, loss.targets) for each in metrics):
        return True
    return loss.targets is Targets.BINARY and (
        bool(program.calls(ops.ROUND))
        or any(0.5 in map(constant, each.args) for each in program.calls(*ORDERINGS))
    )


def _takes_logits(metric: Value, targets: Targets) -> bool:
    """The greatest of several scores is the same on either scale, and a mean is given no prediction."""
    name = str(constant(metric, library_name(metric))).rpartition(".")[2].lower()
    is_ranking = name.endswith(("accuracy", "acc")) and targets is not Targets.BINARY and "binary" not in name
    return is_ranking or name == "mean"


def pass_training_flag(program: Program, at: Call, flag: bool) -> Fix | None:
    """Not on a line that runs both under a tape and without, nor for `call`, which may lack the parameter."""
    node = at.node
    if not isinstance(node, ast.Call) or len(node.args) != 1 or len(at.args) != 2:
        return None
    runs = [each.at for each in program.events(LayerCalled) if each.at.node is node]
    if len({bool(each.ambient.get(TAPES)) for each in runs}) > 1 or getattr(node.func, "attr", "") == "call":
        return None
    return edits.make_fix(f"Pass `training={flag}`", edits.set_argument(at, "training", str(flag)))


def call_reset_state(at: Call) -> Fix | None:
    """Safe: where both spellings exist they do the same."""
    return edits.make_fix("Call reset_state", edits.rename_callee(at, "reset_state"), safe=True)
