"""Fixes for what is restored from a checkpoint, and for what decides to take one."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax.mentions import assignment_of
from flake8_mlbugs.queries.syntax.statements import dotted


def restore_scheduler(load: Call, made: Call, key: object) -> Fix | None:
    """The scheduler must exist by then, on every path, under a name that the load can see."""
    statement = assignment_of(made)
    state = load.node.args[0] if isinstance(load.node, ast.Call) and load.node.args else None
    if (
        not statement
        or not isinstance(state, ast.Subscript)
        or not dotted(state.value)
        or not isinstance(key, str)
    ):
        return None
    is_there = (
        made.born < load.born
        and made.invocations == load.invocations
        and set(made.guards) <= set(load.guards)
    )
    if not is_there or not (name := dotted(statement.targets[0])):
        return None
    code = f"{name}.load_state_dict({dotted(state.value)}[{key!r}])"
    return edits.make_fix("Restore the scheduler", edits.insert_line(load, code, after=True))


def watch_the_other_way(made: Call, parameter: str, code: str) -> Fix | None:
    """Not in a helper, whose other callers may watch other scores, nor in a call that a config fills."""
    is_written_out = isinstance(made.node, ast.Call) and len(made.node.args) + len(made.node.keywords) == len(
        made.inputs
    )
    monitor = made.node_of("monitor") or made.node_of("metric_for_best_model")
    if not is_written_out or (made.invocations and not isinstance(monitor, ast.Constant)):
        return None
    return edits.make_fix("Watch the other way", edits.set_argument(made, parameter, code))
