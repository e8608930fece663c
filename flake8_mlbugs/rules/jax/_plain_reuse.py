"""The forms of key reuse that are reported by default. The others are often meant, or change nothing."""

from __future__ import annotations

from flake8_mlbugs.domain.events import KeyUsed, Use
from flake8_mlbugs.queries.paths import Loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.tracing import KeyUse, trains
from flake8_mlbugs.queries.values import Data, identity, original
from flake8_mlbugs.rules.jax._common_numbers import has_a_written_seed


def is_plain_pair(program: Program, first: KeyUse, second: KeyUse) -> bool:
    """Two uses of one kind give the same bits. Unlike ones matter only to initial weights and training."""
    draws = first.how is second.how is Use.DRAW
    if first.at.node is second.at.node:
        # One call is reached twice: a replay, or a loop over things of which only some take the key.
        return len(first.at.guards) == len(second.at.guards) and first.how is not Use.SPLIT
    if draws:
        return not _resample_two_arrays(first, second) and not _are_examples(program, first, second)
    if has_a_written_seed(first):
        return False
    return first.how is second.how or Use.INIT in (first.how, second.how) or _is_in_training(program, first)


def is_plain_repeat(program: Program, use: KeyUse, loop: Loop) -> bool:
    """What runs now and then, or on a written seed, mostly shares its key so that it can be compared."""
    if use.how is Use.DRAW:
        return True
    return not use.at.guards_within(loop) and (trains(program, loop) or not has_a_written_seed(use))


def _resample_two_arrays(first: KeyUse, second: KeyUse) -> bool:
    """One key picks the same rows of each, which keeps them paired."""
    if not first.at.name == second.at.name == "jax.random.choice":
        return False
    one, other = (each.at["a"] or next(iter(each.at.args[1:]), None) for each in (first, second))
    return isinstance(one, Data) and isinstance(other, Data) and identity(one) != identity(other)


def _are_examples(program: Program, first: KeyUse, second: KeyUse) -> bool:
    """Both are inputs of one `init`, which reads only their shapes."""
    inits = (each.at for each in program.events(KeyUsed) if each.how is Use.INIT)
    return any({first.at.result, second.at.result} <= {*map(original, each.inputs)} for each in inits)


def _is_in_training(program: Program, use: KeyUse) -> bool:
    return any(trains(program, each) for each in (*use.at.loops, *use.at.invocations))
