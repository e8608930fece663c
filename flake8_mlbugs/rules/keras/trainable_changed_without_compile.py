from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import AttributeSet, Compiled, Trained, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Event, after, before, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import receiver_text
from flake8_mlbugs.queries.training import holds, keras_parts, owner_of
from flake8_mlbugs.queries.values import Object, Value, constant
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB207", Level.ERROR)
def trainable_changed_without_compile(program: Program) -> Iterator[Report]:
    """`trainable` changes between two calls of `fit`, and the model is not compiled again.

    The first `fit` fixes the weights that the training step updates. Without a new `compile`, layers that
    were unfrozen stay as they are, and the fine-tuning stage trains only the head again.

    ## Example
    ```python
    import keras

    base = keras.applications.ResNet50(include_top=False, pooling="avg")
    base.trainable = False
    model = keras.Sequential([base, keras.layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse")
    model.fit(x, y)
    base.trainable = True
    model.fit(x, y)
    ```

    ## Fix
    ```python
    import keras

    base = keras.applications.ResNet50(include_top=False, pooling="avg")
    base.trainable = False
    model = keras.Sequential([base, keras.layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse")
    model.fit(x, y)
    base.trainable = True
    model.compile(optimizer=keras.optimizers.Adam(1e-5), loss="mse")
    model.fit(x, y)
    ```

    ## When to ignore
    When the change is meant for another model that shares the layers. A GAN that freezes its discriminator
    for the combined model is not reported.
    """
    models = dict.fromkeys(each.model for each in program.events(Trained))
    changes = [each for each in program.events(AttributeSet) if each.name == "trainable"] if models else []
    for change in changes:
        if not change.at.loops and change.at.born < program.events(Trained)[0].at.born:
            continue
        for model in models:
            if holds(model, owner_of(change.owner)) and (fits := _fits_around(change, model)):
                if _differs(change, changes, *fits) and not _serves_another_model(
                    program, change, model, fits[0]
                ):
                    name = receiver_text(fits[1].at, "the model")
                    yield Report(
                        change.at,
                        f"trainable changes after {name} was fitted ({program.where(fits[0].at)}), so the "
                        f"next fit ({program.where(fits[1].at)}) still updates "
                        "the old weights; compile again "
                        "first",
                        [(fits[0].at, "fixes the trained weights"), (fits[1].at, "ignores the change")],
                        cause=fits[1],
                    )


def _fits_around(change: AttributeSet, model: Value) -> tuple[Trained, Trained] | None:
    """The fits before and after a change, if no path between them has a compile."""

    def concerns(event: Event) -> bool:
        if isinstance(event, (Trained, Compiled)):
            return event.model is model or not set(event.model.options()).isdisjoint(model.options())
        return isinstance(event, Unseen) and event.reaches(model) and not _is_harmless(event, model)

    earlier = [each for each in before(change.at, concerns).events if not isinstance(each, Unseen)]
    later = after(change, concerns).events
    if not later or not all(isinstance(each, Trained) for each in later):
        return None
    in_loop = [each for each in earlier if isinstance(each, Trained) and each.at.born > change.at.born]
    fitted = in_loop or (earlier if all(isinstance(each, Trained) for each in earlier) else [])
    first, second = fitted[0] if fitted else None, later[0]
    return (first, second) if isinstance(first, Trained) and isinstance(second, Trained) else None


def _is_harmless(escape: Unseen, model: Value) -> bool:
    return escape.callee is model and escape.at.is_method


def _serves_another_model(program: Program, change: AttributeSet, model: Value, first: Trained) -> bool:
    """Whether the changed layers also belong to a model compiled since, as a GAN's discriminator does."""
    part = owner_of(change.owner)
    uses: list[Compiled | Trained] = [*program.events(Compiled), *program.events(Trained)]
    return any(
        each.model is not model and (holds(each.model, part) or each.model.is_duck)
        for each in uses
        if each.at.entry is change.at.entry
        and (each.at.born > first.at.born or first.at.born > change.at.born)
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
