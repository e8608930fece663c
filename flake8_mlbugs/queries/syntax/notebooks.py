"""Tells notebooks from scripts, and where they show the value of an expression statement."""

from __future__ import annotations

from flake8_mlbugs.core.values.sites import Site

_EXPORTED_NOTEBOOK = ("# In[", "# %%", "#%%", "Colab", "#@tab")


def may_be_shown(at: Site) -> bool:
    """Whether the site starts a top-level statement of a notebook, or of a script exported from one."""
    return starts_top_level_statement(at) and in_notebook(at)


def starts_top_level_statement(at: Site) -> bool:
    offset = getattr(at.node, "col_offset", 0)
    return not offset or (at.line, offset) in at.module.cell_starts


def in_notebook(at: Site) -> bool:
    if at.module.cell_starts or at.module.path.endswith(".ipynb"):
        return True
    return any(mark in at.module.source for mark in _EXPORTED_NOTEBOOK)
