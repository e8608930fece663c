"""Changes of `trainable` that fall between two fits of a Keras model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import after, before
from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.kinds import Object, Value, constant
from flake8_mlbugs.domain.events import AttributeSet, Compiled, Trained
from flake8_mlbugs.domain.keras_models import holds, keras_parts, owner_of
from flake8_mlbugs.queries.paths.absence import since, until
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.keras_effects import COMPILING, concerns


class Refit(NamedTuple):
    """`change` gives `model` other weights to train between two fits."""

    change: AttributeSet
    model: Value
    first: Trained
    second: Trained


def refits(program: Program) -> Iterator[Refit]:
    """Those with no `compile` in sight between the fits."""
    fits = program.events(Trained)
    changes = [each for each in program.events(AttributeSet) if each.name == "trainable"] if fits else []
    for change in changes:
        if not change.at.loops and change.at.born < fits[0].at.born:
            continue
        for model in dict.fromkeys(each.model for each in program.events(Trained, change.at.entry)):
            if holds(model, owner_of(change.owner)) and (pair := _fits_around(change, model)):
                if _differs(change, changes, *pair) and not _serves_another_model(
                    program, change, model, pair[0]
                ):
                    yield Refit(change, model, *pair)


def never_compiled(program: Program, refit: Refit) -> bool:
    """Whether nothing out of sight can compile the model between the fits either."""
    change, ends = refit.change, partial(concerns, model=refit.model)
    # Both fits are in this run, so what its caller does cannot come between them.
    sides = (each._replace(region=change.at.entry) for each in (since(change.at, ends), until(change, ends)))
    return all(program.never(COMPILING, of=refit.model, between=each) for each in sides)


def _fits_around(change: AttributeSet, model: Value) -> tuple[Trained, Trained] | None:
    ends = partial(concerns, model=model)
    earlier, later = before(change.at, ends).events, after(change, ends).events
    fits = [each for each in earlier if isinstance(each, Trained)]
    if len(fits) < len(earlier):
        # A loop that is entered from a `compile` comes round again from its own fit.
        fits = [each for each in fits if each.at.born > change.at.born]
    following = [each for each in later if isinstance(each, Trained)]
    return (fits[0], following[0]) if fits and following and following == later else None


def _serves_another_model(program: Program, change: AttributeSet, model: Value, first: Trained) -> bool:
    """Whether the changed layers also belong to a model compiled since, as a GAN's discriminator does."""
    part, run = owner_of(change.owner), change.at.entry
    uses: list[Compiled | Trained] = [*program.events(Compiled, run), *program.events(Trained, run)]
    return any(
        each.model is not model and (holds(each.model, part) or each.model.is_duck)
        for each in uses
        if each.at.born > first.at.born or first.at.born > change.at.born
    )


def _differs(change: AttributeSet, changes: list[AttributeSet], first: Trained, second: Trained) -> bool:
    """Whether the flag is other than at the first fit, and stays so until the second."""
    part, flag = owner_of(change.owner), constant(change.value)
    related = [
        each
        for each in changes
        if each is not change and compatible(each.at.guards, second.at.guards)
        if holds(owner_of(each.owner), part) or holds(part, owner_of(each.owner))
    ]
    if any(
        each.owner is change.owner is part and change.at.born < each.at.born < second.at.born
        for each in related
    ):
        return False
    earlier = [constant(each.value) for each in related if each.at.born < min(first.at.born, change.at.born)]
    if not isinstance(flag, bool):
        return False in earlier[-1:]
    return (not flag) in (earlier[-2:] or _first_flags(part))


def _first_flags(part: Value) -> list[object]:
    """Nobody unfreezes what is not frozen, so a model that comes from out of sight may be either."""
    if not isinstance(part, Object) or part.incomplete:
        return [True, False]
    made = (each.arguments for each in keras_parts(part) if isinstance(each, Object) and each.arguments)
    return [constant(each.keywords.get("trainable"), True) for each in made]
