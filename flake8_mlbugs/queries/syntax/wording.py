"""The user's own words for a value, for messages."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.source.syntax import quote


def receiver_text(call: Site, fallback: str) -> str:
    """`self.opt`, for the call `self.opt.step()`."""
    node = call.node
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return quote(node.func.value, fallback)
    return fallback
