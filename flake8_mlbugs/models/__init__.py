"""What library calls do. Importing a module here registers its models with the analysis."""

from __future__ import annotations

from functools import cache

from flake8_mlbugs.core.run.registry import SHIPPED, Models
from flake8_mlbugs.loading import import_all
from flake8_mlbugs.models.table import ROWS


@cache
def models_on_demand() -> Models:
    """The shipped models. A module that the table lists is imported once a run meets one of its topics."""
    listed = set()
    for name, topics, callees in ROWS:
        listed.add(module := f"{__name__}.{name}")
        SHIPPED.awaited_callees.update(callees.split())
        for topic in topics:
            SHIPPED.awaited.setdefault(topic, []).append(module)
    import_all(__name__, but=listed)
    return SHIPPED


def load_models() -> Models:
    """The same with every module imported, for those who go through the tables."""
    models_on_demand().load_awaited()
    return SHIPPED
