"""`fold_in(key, i)` gives the very key that `split(key)[i]` does."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import KeyUsed, Use
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import Value, constant, identity, original
from flake8_mlbugs.rules.base import Report


def folded_onto_a_subkey(program: Program) -> Iterator[Report]:
    """A folded key and the subkey that equals it are both drawn from, or both split."""
    subkeys: dict[Hashable, list[tuple[int, KeyUsed]]] = {}
    for used in program.events(KeyUsed):
        part = original(used.key).origin
        if part and part.op in (ops.UNPACK, ops.GETITEM) and len(part.args) == 2:
            whole, place = part.first.origin, constant(part.args[1])
            if whole and whole.op == ops.KEY_SPLIT and isinstance(place, int) and place >= 0:
                subkeys.setdefault(identity(whole.first), []).append((place, used))
    for used in program.events(KeyUsed):
        folded = original(used.key).origin
        if not folded or folded.op != ops.KEY_FOLD_IN or len(folded.args) != 2 or used.how is Use.INIT:
            continue
        for place, other in subkeys.get(identity(folded.first), ()):
            if other.how is not used.how or not compatible(other.at.guards, used.at.guards):
                continue
            if _takes(original(folded.args[1]), place):
                yield Report(
                    folded,
                    f"folding {place} into {quote(folded.node_of('key'), 'the key')} gives subkey {place} of "
                    f"its split, which is {other.how.value} at {program.where(other.at)}, so the random "
                    "numbers repeat; fold into a subkey of its own",
                    [(other.at, f"the same key is {other.how.value} here")],
                    cause=folded,
                )
                break


def _takes(number: Value, place: int) -> bool:
    """Whether it is `place`, or counts up from zero."""
    made = number.origin
    counted = made.first.origin if made and made.op == ops.COUNTER and made.args else None
    if counted and counted.name == "builtins.range" and len(counted.args) == 1:
        end = constant(counted.first)
        return not isinstance(end, int) or place < end
    return constant(number) == place
