"""Tells when a syntax error is likely to mean that the code is newer than the Python that reads it."""

from __future__ import annotations

import re
import sys

# What the rejected line looks like, and the version that first accepts it.
_SIGNS = (
    (r"^\s*except\s*\*", (3, 11)),
    (r"[\w\]]\[(?:[^\[\]]*,)?\s*\*\w|\*\w+\s*:\s*\*\w", (3, 11)),
    (r"^\s*type\s+\w+\s*[=\[]", (3, 12)),
    (r"^\s*(?:class|def|async\s+def)\s+\w+\s*\[", (3, 12)),
    # An f-string's field that holds its own quote, a backslash, a comment or a line break.
    (
        r"""(?i)\b(?:r?f|fr)(["'])(?:(?!\1).)*\{[^{}]*(?:\1[^{}]*\1[^{}]*\}|[\\#][^{}]*\}|\{\s*$|(?<=\{)\s*$)""",
        (3, 12),
    ),
    (r"^\s*(?:class|def|async\s+def|type)\s+\w+\s*\[[^\]]*=", (3, 13)),
    (r"""(?i)(?<![\w'"\\%])(?:r?t|tr)["'][^"']*\{""", (3, 14)),
    (r"^\s*except\s*\*?\s*[\w.]+(?:\s*,\s*(?:\w+\.)*[A-Z]\w*)+\s*:", (3, 14)),
    (r"^\s*lazy\s+(?:import|from)\s", (3, 15)),
)
_MAX_LINE_CHARS = 500


def version_advice(line: str) -> str:
    """The end of the message about a syntax error in `line`; empty if a newer Python would not help."""
    running = sys.version_info[:2]
    needed = max(
        (version for sign, version in _SIGNS if re.search(sign, line[:_MAX_LINE_CHARS])), default=running
    )
    if needed <= running:
        return ""
    return (
        f"; this looks like Python {needed[0]}.{needed[1]}, and mlbugs ran under {running[0]}.{running[1]}:"
        " install it in the newer one"
    )
