"""Which global random generators a program seeds."""

from __future__ import annotations

from flake8_mlbugs.domain.events import Escape, SeedSet
from flake8_mlbugs.queries.program import Facts

_EVERY = frozenset({"torch", "keras", "numpy", "random"})
_ONE = {"torch": "torch", "tensorflow": "keras", "numpy": "numpy", "random": "random"}


def seeded_generators(facts: Facts) -> frozenset[str]:
    """Of "torch", "keras", "numpy" and "random". Unseen code that is handed a seed may seed them all."""
    for each in facts.events(Escape):
        if "seed" in each.at.name.lower() or "determinis" in each.at.name:
            if not each.at.is_method and each.at.name.partition(".")[0] not in _ONE:
                return _EVERY
    seeded = {_ONE.get(each.at.name.partition(".")[0]) for each in facts.events(SeedSet)}
    return _EVERY if None in seeded else frozenset(filter(None, seeded))
