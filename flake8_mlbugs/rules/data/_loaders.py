"""What the loader rules share."""

from __future__ import annotations

from flake8_mlbugs.analysis.evaluation import (
    Usage,
    comes_from_held_out,
    held_out_by_name,
    is_held_out,
    loaders_behind,
)
from flake8_mlbugs.analysis.events.loading import (
    LoaderBuilt,
)
from flake8_mlbugs.analysis.facts import Facts, name_of


def serves_evaluation(facts: Facts, built: LoaderBuilt) -> bool:
    """Whether a loader serves evaluation, and never training."""
    side = side_of_loader(built)
    if side is False:
        return False
    usage = facts.shared(Usage)
    if built.loader in usage.training_loaders:
        return False
    return side or (
        bool(usage.training_loaders)
        and any(each in usage.scored and built.loader in loaders_behind(each) for each in usage.candidates)
    )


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
