"""Where a file trains a model, whatever the library."""

from __future__ import annotations

from typing import NamedTuple

from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.domain.events import (
    FRAMEWORK,
    GradientsApplied,
    LoaderBuilt,
    LossComputed,
    ModelFitted,
    RowsSplit,
    StateAdvanced,
    Step,
    Trained,
    TrainerRun,
    Unseen,
)
from flake8_mlbugs.queries.intent.spellings import speaks_of
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.source.syntax import imports

_TRAINERS = ("lightning.Trainer", "transformers.Trainer")
_UNSUPERVISED = (
    r"\b(?:env|gym|gymnasium|rewards?|discriminator|gan|diffusion|vae|autoencoder|contrastive|style)\b"
)


class Training(NamedTuple):
    """A place where a model learns. `at` is the nearest place to it in the checked file."""

    at: Site
    source: Site
    library: str
    """One of "torch", "keras", "jax" or "sklearn"; "trainer" for a framework's loop; "" if unknown."""

    @property
    def is_whole_run(self) -> bool:
        """Whether it is reached from the start of the program, so that what is missing is really missing."""
        start = self.source.entry.function
        return start is None or (start.name == "main" and start.owner is None)


def trainings(program: Program) -> list[Training]:
    """In the order of the run. Use through `program.shared`."""
    found: list[tuple[Site, str]] = [(each.at, "keras") for each in program.events(Trained)]
    found += [(each.at, "keras") for each in program.events(GradientsApplied) if each.at.loops]
    taken = {at.node for at, _ in found}
    found += [(each.at, "torch") for each in looped_steps(program) if each.at.node not in taken]
    found += [(each.at, "jax") for each in program.events(StateAdvanced) if each.at.loops]
    found += [
        (each.at, "" if each.model.is_duck else "sklearn")
        for each in program.events(ModelFitted)
        if each.at.node not in taken
    ]
    found += [
        (each.at, "sklearn")
        for each in program.events(RowsSplit)
        if each.internal and each.at.node not in taken
    ]
    started = {each.at.node: each.at for each in program.events(TrainerRun) if each.trains}
    started.update((each.at.node, each.at) for each in program.events(Unseen) if _starts_a_trainer(each))
    found += [(at, "trainer") for at in started.values()]
    found.sort(key=lambda each: each[0].born)
    return [Training(near, at, library) for at, library in found if (near := in_checked_file(program, at))]


def _starts_a_trainer(call: Unseen) -> bool:
    """By its class; for one that a config built, by its name in Lightning code."""
    if call.at.name not in ("fit", "train"):
        return False
    by_class = any(name in call.callee.types for name in _TRAINERS)
    if by_class or call.at.name == "train":
        return by_class
    return hints.named(call.callee, ("trainer",)) and any(
        imports(call.at.module, name) for name in ("lightning", "pytorch_lightning")
    )


def looped_steps(program: Program) -> list[Step]:
    """The optimizer steps of the user's own loops."""
    return [each for each in program.events(Step) if each.at.loops and not each.at.ambient.get(FRAMEWORK)]


def first_run(program: Program, *libraries: str) -> Training | None:
    """The first training of a whole program, with one of these libraries if any are named."""
    runs = (each for each in program.shared(trainings) if each.is_whole_run)
    return next((each for each in runs if not libraries or each.library in libraries), None)


def training_loaders(program: Program) -> list[LoaderBuilt]:
    """The loaders that feed a loop with a step, and the shuffling ones of a framework's training."""
    built = program.events(LoaderBuilt)
    if not built:
        return []
    loops = {loop for step in looped_steps(program) for loop in step.at.loops}
    stepped = {each for loop in loops if loop.iterable for each in ancestors(loop.iterable, _wrapped)}
    handed_over = any(each.library == "trainer" for each in program.shared(trainings))
    return [
        each
        for each in built
        if each.loader in stepped
        or any(call.function.name == "train_dataloader" for call in each.at.invocations)
        or (handed_over and each.at.const("shuffle") is True)
    ]


def _wrapped(value: Value) -> list[Value]:
    """Goes through `enumerate`, `tqdm` and the like, and stops at a loader."""
    return [] if roles.LOADER in value.types and isinstance(value, Object) else list(inputs_of(value))


def is_supervised(program: Program) -> bool:
    """Whether a model is fitted to labelled rows, as opposed to generating or acting."""
    labelled = (
        any(each.target for each in program.events(ModelFitted))
        or any(each.target for each in program.events(LossComputed))
        or any(each.resumes for each in program.events(ModelFitted))
    )
    return labelled and not speaks_of(program, _UNSUPERVISED)
