"""What the numbers in a tensor mean."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.guards import Guard, is_consistent, opaque_guard

if TYPE_CHECKING:
    from flake8_mlbugs.core.values.call import Call
    from flake8_mlbugs.core.values.kinds import Alternative, Value
    from flake8_mlbugs.core.values.sites import Site

TEMPERATURE = frozenset({"t", "temp", "temperature", "tau"})
"""What people call the number that scores are divided by."""


class Scale(Enum):
    """The value is how messages name it."""

    LOGITS = "raw scores"
    SOFTMAX = "softmax"
    SIGMOID = "sigmoid"
    LOG_SOFTMAX = "log_softmax"
    LOG_SIGMOID = "log-sigmoid"
    RELU = "ReLU"
    TANH = "tanh"
    LABELS = "hard labels"
    PROBABILITIES = "probabilities"
    """Probabilities whose making is out of sight, as from `predict_proba`."""


class Scaled(NamedTuple):
    """A tensor has the scale `kind`, given to it by `at`, on the paths where `guards` hold."""

    kind: Scale
    at: Call
    guards: tuple[Guard, ...] = ()

    @staticmethod
    def join(alternatives: Sequence[Alternative]) -> tuple[Scaled, ...]:
        """One unguarded entry if all alternatives agree, else each under its guards."""
        kinds, first = {value.scale for _, value in alternatives}, alternatives[0][1].scales
        if (len(kinds) == 1 and None not in kinds) or all(value.scales == first for _, value in alternatives):
            return first
        routes: dict[Call, list[Scaled]] = {}
        for guards, value in alternatives:
            for each in value.scales:
                known = routes.setdefault(each.at, [])
                # Routes double with each `if`. No source is ever dropped, only further routes from it.
                if len(known) < limits.ALTERNATIVES:
                    known.append(Scaled(each.kind, each.at, (*each.guards, *(guards or (opaque_guard(),)))))
        return tuple(each for known in routes.values() for each in known)


def scale_reaching(value: Value, at: Site, *kinds: Scale) -> Scaled | None:
    """The value's scale, if it is one of `kinds` on every path to `at`, or on one that a setting chooses.

    If the use is itself chosen by some other setting, the two may be meant to go together.
    """
    for scaled in value.scales:
        if scaled.kind not in kinds or (scaled.guards and not is_consistent((*at.guards, *scaled.guards))):
            continue
        if scaled.guards and any(
            scaled.at.guards_within(each) for each in scaled.at.loops if not at.inside(each)
        ):
            continue  # "every layer but the last": which way the last iteration went is unknown
        taken = {guard.key for guard in at.guards}
        open_guards = [
            guard
            for guard in scaled.guards
            if guard.key not in taken and not survives_both_ways(value, scaled, guard)
        ]
        if scaled.guards and _is_left_by_every_case(scaled, at):
            continue
        settled = (guard for guard in scaled.guards if guard.key in taken)
        if not open_guards and all(guard.is_setting for guard in settled):
            return scaled
        shared = {guard.key for guard in (*scaled.guards, *scaled.at.guards)}
        use_is_chosen = any(
            guard.key not in shared and (guard.is_setting or _compares_one_of(guard, open_guards))
            for guard in at.guards
        )
        if not use_is_chosen and all(guard.is_setting for guard in open_guards):
            return scaled
    return None


def _compares_one_of(guard: Guard, settings: Sequence[Guard]) -> bool:
    """`classes <= 2` goes with `classes == 2`."""
    made = guard.value.origin
    return made is not None and any(each.value in made.args for each in settings)


def survives_both_ways(value: Value, scaled: Scaled, guard: Guard) -> bool:
    """Whether a test has no say in the scale, as one that only resizes the tensor."""
    return any(
        each.at is scaled.at and any(guard.contradicts(other) for other in each.guards)
        for each in value.scales
    )


def _is_left_by_every_case(scaled: Scaled, use: Site) -> bool:
    """An `if`/`elif` over a setting's values needs no `else`: what none of them replaces is never used."""
    own = {guard.key for guard in scaled.at.guards}
    missed = {
        (guard.key, guard.test)
        for guard in scaled.guards
        if isinstance(guard.test, str) and not guard.truth and guard.key not in own
    }
    if missed <= {(guard.key, guard.test) for guard in use.guards}:
        return False  # the use itself stands in such an `else`
    # Raw scores are the exception: "no activation" is a usual last case.
    return scaled.kind is not Scale.LOGITS and len({key for key, _ in missed}) < len(missed)


def scale_trail(scaled: Scaled, use: Site, note: str) -> list[tuple[Site, str]]:
    """Where the scale was given, then the calls that it came out of on its way to `use`."""
    steps = [(scaled.at.written_at, note)]
    if scaled.at.written_at is not scaled.at:
        steps.append((scaled.at, "applied here"))
    returned = scaled.at.invocations_apart_from(use)
    return [*steps, *((each.at, f"comes out of {each.function.name}() here") for each in returned[-3:])]
