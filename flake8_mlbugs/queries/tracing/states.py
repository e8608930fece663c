"""Keys, parameters and optimizer states are immutable: only their holder can move on, to another one."""

from __future__ import annotations

from flake8_mlbugs.core.flow.events import Event
from flake8_mlbugs.core.flow.notes import AttributeSet, ItemSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Const, Object, Tuple, Value, contents_of
from flake8_mlbugs.core.values.sites import Loop
from flake8_mlbugs.domain.callables import callee_of
from flake8_mlbugs.domain.identities import determinants, identity, original
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.index.digests import digest_of
from flake8_mlbugs.queries.paths.absence import Effect, since
from flake8_mlbugs.queries.program import Program


def _holders(program: Program) -> dict[Value, list[Value]]:
    holders: dict[Value, list[Value]] = {}
    stores: list[AttributeSet | ItemSet] = [*program.events(AttributeSet), *program.events(ItemSet)]
    for store in stores:
        holders.setdefault(original(store.value), []).append(store.owner)
    return holders


def _may_replace(program: Program, unseen: Unseen, value: Value) -> bool:
    """Having the value is not enough: it takes the object or the variable that holds it."""
    given, parts = unseen.at.inputs, list(determinants(value))
    if unseen.reaches_all:
        return True
    if identity(value) in map(identity, given):
        return False
    holders = [each for each in parts[1:] if not isinstance(each, Const) and JAX_ARRAY not in each.types]
    holders += [each for part in parts for each in program.shared(_holders).get(part, ())]
    if any(map(unseen.reaches, holders)):
        return True
    if not unseen.reaches(parts[0]):
        return False
    functions = [each.function for each in map(callee_of, (unseen.callee, *given)) if each]
    return any(
        not digest_of(each.at.module, each.node).outer.isdisjoint(parts[0].names) for each in functions
    ) or any(
        isinstance(each, Object) and each.names and parts[0] in ancestors(each, contents_of) for each in given
    )


REPLACING = Effect((), lambda program, event, value: False, _may_replace)
"""Putting another value where this one is held. Where code in sight does so, readers get the other."""

KEEPING = Effect((), lambda program, event, value: False)
"""Storing a value for later, out of sight."""


def goes_on_with(loop: Loop, result: Value | None) -> bool:
    """Whether the next iteration builds on the result, as epochs do and repeated runs do not."""
    return any(each is result for each in ancestors(Tuple(tuple(new for _, new in loop.replaced))))


def meets_too(program: Program, first: Event, second: Event, value: Value) -> bool:
    """Whether a later event still finds the value that an earlier one used. What came before is no matter."""
    between = since(second.at, lambda each: each is first or each.at.born < first.at.born, wrap=False)
    return program.never(REPLACING, of=value, between=between._replace(region=second.at.entry)) is not None


def meets_again(program: Program, event: Event, value: Value, loop: Loop) -> bool:
    """Whether the event's next iteration still finds a value that the loop itself never moves on from."""
    proof = program.never(
        REPLACING, of=value, between=since(event.at, lambda each: each is event, within=loop)
    )
    return proof is not None and bool(proof.ends)
