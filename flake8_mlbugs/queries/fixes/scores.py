"""Fixes of what a score is computed from."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import ModelFitted
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.modes import Usage
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits


def keep_the_order(program: Program, source: Call, scored: Call) -> Fix | None:
    """Where the source trains nothing. With `subset=`, the shuffle also decides which rows it holds."""
    if source.invocations or source.module is not scored.module or source.op == ops.DATASET_SHUFFLE:
        return None
    if source["subset"] or source["sampler"] or source.result in program.shared(Usage).training_loaders:
        return None
    stages = program.calls(ops.DATASET_TAKE, ops.DATASET_SKIP)
    given = [each.features for each in program.events(ModelFitted)] + [each.first for each in stages]
    if any(each.origin is source for value in given for each in ancestors(value)):
        return None
    return edits.make_fix("Keep the order", edits.set_argument(source, "shuffle", "False"))


def take_second_column(read: Call, scored: Call) -> Fix | None:
    """Where the column is written in the metric's own call, so that nothing else uses it."""
    key = getattr(read.node, "slice", None)
    column = key.elts[-1] if isinstance(key, ast.Tuple) else None
    if not isinstance(column, ast.Constant) or scored.node_of("y_pred") is not read.node:
        return None
    return edits.make_fix("Take column 1", edits.replace(read, column, "1"))
