"""What library calls do. Importing a module here registers its models with the analysis."""

from __future__ import annotations

from functools import cache

from flake8_mlbugs.core.run.registry import SHIPPED, Models
from flake8_mlbugs.loading import import_all


@cache
def load_models() -> Models:
    """The shipped models."""
    import_all(__name__)
    return SHIPPED
