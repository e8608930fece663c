"""A newer result that nothing uses, and the older one of its kind that is used in its place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import estimators, ops
from flake8_mlbugs.queries.values.use.fates import Dropped, Fates, Trail

_SIZES = frozenset({"shape", "len", "type", "dtype", "dtypes", "ndim"})
DATA = Trail(glances=_SIZES | {"isnull", "isna", "duplicated"})


class Twin(NamedTuple):
    """`dropped` holds the newer one, which `label` describes. At `used`, `older` stands in for it."""

    label: str
    dropped: Dropped
    older: Value
    used: Site
    is_misspelt: bool = False
    """The line to change is the one that drops the newer one."""


def follows(later: Site, earlier: Site) -> bool:
    is_later = later.born > earlier.born and later.entry is earlier.entry
    return is_later and compatible(later.guards, earlier.guards)


def named(fates: Fates, at: Site) -> Dropped | None:
    """A result that has a name was meant for something."""
    dropped = fates.of(at)
    return dropped if dropped and dropped.name.strip("_") else None


def made_from(value: Value) -> Iterator[Value]:
    """Not behind a prediction, which is another kind of thing than its rows."""
    return ancestors(value, lambda each: () if each.op == ops.PREDICT else inputs_of(each))


def kind_of(model: Value) -> str:
    last = estimators.final_estimator(model)
    return last.types[0] if isinstance(last, Object) and last.types else ""
