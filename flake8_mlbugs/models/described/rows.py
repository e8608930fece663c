"""Adds rows to the models."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache, partial

from flake8_mlbugs.core.run.registry import Description, Models
from flake8_mlbugs.domain import roles
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.model_rows import Row, nearest
from flake8_mlbugs.models.described.actions import CALLERS, stand_in


@lru_cache(maxsize=32)
def with_rows(models: Models, rows: tuple[Row, ...]) -> Models:
    """Where `models` has a row of the same name, that one stays."""
    return models.extended(partial(_add, rows)) if rows else models


def _add(rows: Iterable[Row], models: Models) -> None:
    for row in rows:
        if row.name in models.descriptions:
            continue
        acts = row.does is not None or bool(row.returns)
        models.descriptions[row.name] = Description(
            row.name,
            row.like,
            handler=partial(stand_in, row) if acts else None,
            caller=CALLERS.get(row.called),
            is_idle=row.does == () and not row.returns,
        )
        last = row.name.rpartition(".")[2]
        if row.does:
            models.driving_calls.add(last)
        if row.called:
            models.driving_hooks.add(last)


def check_likenesses(models: Models, rows: Iterable[Row], where: str) -> None:
    """Raises UsageError for a `like` that says nothing. It would only lose findings, unnoticed."""
    for row in rows:
        if row.like and not _is_known(models, models.external(row.like).name):
            hint = nearest(
                row.like, [name for name in (*models.classes, *models.functions) if "<" not in name]
            )
            raise UsageError(f'{where} "{row.name}": nothing is known of {row.like!r}{hint}')


def _is_known(models: Models, name: str) -> bool:
    in_a_family = name.rpartition(".")[0] in models.families and models.is_class(name)
    return models.is_modelled(name) or (in_a_family and roles.OPAQUE not in models.types_of(name))
