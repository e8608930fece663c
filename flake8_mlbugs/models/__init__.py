"""What library calls do. Importing a module here registers its models with the analysis."""

from __future__ import annotations

from functools import cache

from flake8_mlbugs.loading import import_all


@cache
def load_models() -> None:
    import_all(__name__)
