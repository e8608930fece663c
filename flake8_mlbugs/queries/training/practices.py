"""Good practices of training, each with the proof that a program goes without it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Data, Value, entries_of
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import (
    FORWARD,
    Compiled,
    Forward,
    GradientsClipped,
    ModelFitted,
    RowsSplit,
    Step,
)
from flake8_mlbugs.domain.keras_models import DATASET
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.intent.spellings import speaks_of
from flake8_mlbugs.queries.paths.absence import Effect, Interval, Never, anywhere, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.keras_effects import is_handed


class Practice(NamedTuple):
    """`spelled` matches the names under which code has it in a form that is not modelled."""

    spelled: str
    hidden_in: Callable[[Program, Unseen, Value], bool]
    kinds: tuple[type[Note] | Op, ...] = ()
    """The events or operations that are it, whatever they work on."""


def lacks(
    program: Program, practice: Practice, *, of: Value | None = None, between: Interval
) -> Never | None:
    """With no `of`, it is a practice of the whole process, which no caller can be handed."""
    if speaks_of(program, practice.spelled):
        return None
    effect = Effect(practice.kinds, lambda *_: True, practice.hidden_in, needs_no_argument=True)
    return program.never(effect, of=of or Data(), between=between)


def _went_into(program: Program, unseen: Unseen, value: Value) -> bool:
    """Whether the value was made from a result of the unseen code."""
    return any(each is unseen.at.result for each in ancestors(value))


def _surrounds_a_forward(program: Program, unseen: Unseen, _: Value) -> bool:
    return unseen in program.shared(_around_forwards)


def _around_forwards(program: Program) -> set[Unseen]:
    return {each for forward in program.events(Forward) for each in forward.at.unseen_around}


def _gets_a_trained_model(program: Program, unseen: Unseen, _: Value) -> bool:
    models = program.shared(_models_in_use)
    return any(born < unseen.at.born and is_handed(program, unseen, each) for each, born in models.items())


def _models_in_use(program: Program) -> dict[Value, int]:
    """Each with the time of its first use."""
    uses = [(each.model, each.at.born) for each in program.events(ModelFitted)]
    uses += [(each.module, each.at.born) for each in program.events(Forward)]
    return dict(reversed(uses))


def _gets_the_weights(program: Program, unseen: Unseen, layer: Value) -> bool:
    """Outside a forward pass; or it made the optimizer that a Keras model is compiled with."""
    if any(each.at["optimizer"] is unseen.at.result for each in program.events(Compiled) if unseen.at.result):
        return True
    return FORWARD not in unseen.at.ambient and is_handed(program, unseen, layer)


def _makes_a_stage(program: Program, unseen: Unseen, fed: Value) -> bool:
    return any(DATASET in each.types for each in unseen.at.inputs) and _went_into(program, unseen, fed)


def _transforms(program: Program, unseen: Unseen, dataset: Value) -> bool:
    """It made the dataset's transform, or wraps the dataset."""
    given = dataset.origin["transform"] if dataset.origin else None
    return bool(given and _went_into(program, unseen, given)) or is_handed(program, unseen, dataset)


MIXED_PRECISION = Practice(
    r"autocast|deepspeed|\b(?:amp|apex|half|double|b?float16|[bf][fp]16|grad scaler|mixed precision)\b",
    _surrounds_a_forward,
)
CLIPPING = Practice(
    r"clip (?:grad|by|norm|val)|grad\w* clip|clip(?:norm|value)|max grad norm|(?m:^clipping$)",
    _gets_the_weights,
    (GradientsClipped,),
)
VALIDATION = Practice(
    r"\b(?:val|valid\w*|valloader|valset|test\w*|hold ?out|held|k ?folds?|folds?|eval\w*|split|cv|oob|dev)\b",
    _gets_a_trained_model,
    (RowsSplit,),
)
CLASS_BALANCE = Practice(
    r"stratif|balanc|(?:class|pos|sample) weight|weighted|(?m:^weights?$)|focal|smote|imblearn|resampl"
    r"|\b(?:f1|fbeta|auc|auroc|roc|recall|precision|confusion|kappa|matthews)\b|classification report"
    # These are balanced.
    r"|mnist|cifar|imdb|iris|digits|wine|make (?:moons|blobs|circles)",
    _gets_a_trained_model,
)
AUGMENTATION = Practice(
    r"\baug|jitter|flip|albumentations|kornia|mix ?up|cut ?mix|cutout|(?:rotation|zoom|shift|shear) range"
    r"|random (?:\w+ )?(?:crop|rotat|zoom|affine|eras|translat|contrast|bright|perspective|apply|choice)",
    _transforms,
)
PREFETCHING = Practice("prefetch", _makes_a_stage, (ops.DATASET_PREFETCH,))
SESSION_CLEARING = Practice("clear session", is_handed)


def never_saved(program: Program, step: Step) -> Never | None:
    """Whether nothing takes the state of a step's optimizer. Unseen code may, once the batches are done."""

    def saves(_: Program, call: Call, optimizer: Value) -> bool:
        saved = (call.first, *entries_of(call.first).values())
        return any(
            each in (optimizer, *optimizer.options()) or hints.named(each, hints.OPTIMIZER) for each in saved
        )

    def may_save(_: Program, unseen: Unseen, optimizer: Value) -> bool:
        return unseen.at.born > step.at.loops[0].ended and optimizer in unseen.at.inputs

    effect = Effect((ops.STATE_DICT, Op(".state_dict"), Op("torch.save")), saves, may_save)
    return program.never(effect, of=step.optimizer, between=anywhere(step.at))


def never_thawed(program: Program, frozen: Value, run: Site) -> Never | None:
    """Whether no unseen code is handed frozen weights while a loop trains the rest."""
    effect = Effect(
        (), lambda *_: False, lambda _, unseen, value: bool(run.loops) and is_handed(program, unseen, value)
    )
    return program.never(effect, of=frozen, between=inside(run.loops[-1] if run.loops else run.entry, run))
