"""Keeps the user's text from acting as a control sequence."""

from __future__ import annotations

import re

# Control characters but tab, line separators, bidirectional overrides, lone surrogates and non-characters.
_UNPRINTABLE = r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would act on spelled out as an escape."""
    if not text.isprintable():
        text = re.sub(_UNPRINTABLE, lambda match: match[0].encode("unicode_escape").decode(), text)
    # GitHub Actions and Azure Pipelines obey these wherever they stand in a line.
    return text.replace("##[", r"#\x23[").replace("##vso[", r"#\x23vso[")
