"""What a network gives on a pass that a limit cut short, as told by a pass that was followed."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Attribute, Entity, Value, constant, exact_items
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Scaled
from flake8_mlbugs.queries.autograd.objectives import RESHAPES
from flake8_mlbugs.queries.program import Program

_SAME_SCORES = RESHAPES | {ops.REARRANGE, ops.INTERPOLATE}
_PARTS = (ops.GETITEM, ops.UNPACK)
_MAX_HOPS = 12


def scale_on_another_pass(program: Program, value: Value) -> Scaled | None:
    """The scale of a result of a call that was not followed, if its function always ends in that."""
    first, *others = (_scale_of_one(program, each) for each in value.options())
    return first if first and all(each and each.kind is first.kind for each in others) else None


def _scale_of_one(program: Program, value: Value) -> Scaled | None:
    keys: list[object] = []
    passes: list[Invocation] = []
    for _ in range(_MAX_HOPS):
        if value.scales:
            is_fixed = passes and value.scale and value.scales[0].at.inside(passes[-1])
            return value.scales[0] if is_fixed and _is_on_every_way(value.scales[0].at, passes) else None
        if keys and (part := _part(value, keys[-1])):
            value = part
            keys.pop()
            continue
        value = unwrapped(value, _SAME_SCORES)
        if (made := value.origin) is None:
            return None
        if isinstance(value, Attribute):
            keys.append(value.name)
            value = value.owner
        elif made.op in _PARTS:
            keys.append(constant(made.args[-1]))
            value = made.first
        elif (run := _followed_twin(program, value)) and run.result:
            passes.append(run)
            value = run.result
        else:
            return None
    return None


def _part(whole: Value, key: object) -> Value | None:
    if isinstance(key, int) and (items := exact_items(whole)) and -len(items) <= key < len(items):
        return items[key]
    if isinstance(key, str) and isinstance(whole, Entity) and not (whole.origin and whole.origin.unseen):
        return whole.vars.get((key,)) or whole.vars.get(key)
    return None


def _followed_twin(program: Program, result: Value) -> Invocation | None:
    unseen = result.origin.unseen if result.origin else None
    if not unseen or not unseen.reason.is_limit or not isinstance(unseen.callee, Function):
        return None
    runs = (each for each in program.invocations if each.function is unseen.callee)
    return next((each for each in runs if each.arguments.get("self") is unseen.at.first), None)


def _is_on_every_way(at: Site, passes: list[Invocation]) -> bool:
    """A mode or an argument may have settled a branch on the pass that was followed, so syntax decides."""
    sites = [each for each in at.route if each.inside(passes[-1])]
    functions = [each.function for each in (*passes, *(one.invocations[0] for one in sites))]
    return all(_has_one_way_out(each.node) for each in functions) and not any(
        _is_followed_by_a_branch(each) for each in sites
    )


def _has_one_way_out(function: ast.AST) -> bool:
    return sum(isinstance(each, ast.Return) for each in ast.walk(function)) <= 1


def _is_followed_by_a_branch(at: Site) -> bool:
    """Whether a branch holds the site, or comes after it in its function."""
    branches: Iterable[ast.AST] = ast.walk(at.invocations[0].function.node)
    return any(
        isinstance(each, (ast.If, ast.IfExp, ast.Match, ast.Try)) and (each.end_lineno or 0) >= at.line
        for each in branches
    )
