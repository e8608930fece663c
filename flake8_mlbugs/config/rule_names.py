"""The code of each rule, read from the text of its file. To import the rules is to import the analysis."""

from __future__ import annotations

import os
import re
from functools import cache

_RULES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "rules")
_DECLARATION = re.compile(rb'\n@(?:project_)?rule\(\s*"(MLB\d+)".*?\ndef (\w+)', re.DOTALL)


@cache
def codes_by_name() -> dict[str, str]:
    """In code order."""
    declared = []
    for folder, _, names in os.walk(_RULES):
        for name in names:
            if name.endswith(".py"):
                with open(os.path.join(folder, name), "rb") as file:
                    declared += _DECLARATION.findall(file.read())
    return {name.decode().replace("_", "-"): code.decode() for code, name in sorted(declared)}
