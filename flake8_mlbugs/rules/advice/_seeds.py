"""Which global random generators a program seeds."""

from __future__ import annotations

from flake8_mlbugs.domain.events import SeedSet, Unseen
from flake8_mlbugs.queries.program import Program

_EVERY = frozenset({"torch", "keras", "numpy", "random"})
_ONE = {"torch": "torch", "tensorflow": "keras", "numpy": "numpy", "random": "random"}


def seeded_generators(program: Program) -> frozenset[str]:
    """Of "torch", "keras", "numpy" and "random". Unseen code that is handed a seed may seed them all."""
    for each in program.events(Unseen):
        if "seed" in each.at.name.lower() or "determinis" in each.at.name:
            if not each.at.is_method and each.at.name.partition(".")[0] not in _ONE:
                return _EVERY
    seeded = {_ONE.get(each.at.name.partition(".")[0]) for each in program.events(SeedSet)}
    return _EVERY if None in seeded else frozenset(filter(None, seeded))
