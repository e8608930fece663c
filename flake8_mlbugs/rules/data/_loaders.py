"""What the loader rules share."""

from __future__ import annotations

import ast

from flake8_mlbugs.domain.events import BatchDrawn, LoaderBuilt, OuterSet, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes import (
    Usage,
    comes_from_held_out,
    held_out_by_name,
    is_held_out,
    loaders_behind,
)
from flake8_mlbugs.queries.paths import iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import is_read, name_of, own_line_statement
from flake8_mlbugs.queries.training import gradients_off
from flake8_mlbugs.queries.values import Object

_PARTS = frozenset({"torch.utils.data.Subset", "torch.utils.data.SubsetRandomSampler"})


def serves_evaluation(program: Program, built: LoaderBuilt) -> bool:
    """Whether a loader serves evaluation, and never training."""
    usage, side = program.shared(Usage), side_of_loader(built)
    if side is False and not may_be_held_back(built):
        return False
    if built.loader in usage.training_loaders or _is_left_over(program, built):
        return False
    if side:
        return True
    passes = [
        each for each in usage.candidates if each in usage.scored and built.loader in loaders_behind(each)
    ]
    if usage.training_loaders or side is False:
        return bool(passes and usage.training_loaders)
    # Nothing is trained in sight, so it takes a whole pass without gradients, and no unseen reader.
    loops = [usage.scoring_loop(each) for each in passes if gradients_off(each.at)]
    return any(loop and iterated(loop) is built.loader for loop in loops) and not any(
        each.reaches(built.loader) for each in program.events(Unseen)
    )


def may_be_held_back(built: LoaderBuilt) -> bool:
    """A part of a library's training split may be a validation set, unless a name says that it is not."""
    data = built.at.first
    part = data if data.op == Op("torch.utils.data.Subset") else built.at["sampler"]
    if not isinstance(part, Object) or _PARTS.isdisjoint(part.types):
        return False
    return all(held_out_by_name(name) is not False for name in (*part.names, *built.loader.names))


def _is_left_over(program: Program, built: LoaderBuilt) -> bool:
    """A function reads another loader that it builds, and never mentions this one again."""
    at = built.at
    if not at.invocations or not any(
        each.at.inside(at.invocations[0]) for each in program.events(BatchDrawn)
    ):
        return False
    match own_line_statement(at):
        case ast.Assign(targets=[ast.Name(id=name)]):
            return not is_read(at.scope_node, name) and all(
                each.name != name for each in program.events(OuterSet)
            )
    return False


def side_of_loader(built: LoaderBuilt) -> bool | None:
    """True for held-out data: by the name of the loader, of a `val_dataloader` method, or of the data."""
    side = comes_from_held_out(built.loader)
    for each in built.at.invocations[:1]:
        if "loader" in each.function.name.lower() and is_held_out(built.loader) is None:
            named = held_out_by_name(each.function.name)
            side = side if named is None else named
    return side


def loader_text(built: LoaderBuilt) -> str:
    return name_of(built.loader, "this loader")


def is_left_out(built: LoaderBuilt, parameter: str) -> bool:
    return built.at.const(parameter) is None
