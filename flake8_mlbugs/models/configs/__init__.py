"""Code that a config chooses. Any other setting stays an unknown, since users override it."""

from flake8_mlbugs.models.configs.alternatives import configured

__all__ = ["configured"]
