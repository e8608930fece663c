"""What shows that a run keeps checkpoints, and that it can go on from one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import NONE, Const
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TrainerRun
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.training.checkpoints.resumes import resumes
from flake8_mlbugs.queries.training.checkpoints.saves import keepings
from flake8_mlbugs.queries.training.runs import trainings

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_IN_MEMORY = (ops.STATE_DICT, ops.COPY, Op(".get_weights"))
_BACKUP = "keras.callbacks.BackupAndRestore"
_RESUMING = ("ckpt_path", "resume_from_checkpoint", "initial_epoch")


def checkpoints_written(program: Program) -> Iterator[Site]:
    """While training goes on: by the loop itself, a callback, or a trainer that is not told otherwise."""
    loops = {loop for each in program.shared(trainings) for loop in each.source.loops}
    for call in program.shared(keepings) if loops else ():
        if call.op not in _IN_MEMORY and not loops.isdisjoint(call.loops):
            yield call
    yield from _with_a_callback(program, "keras.callbacks.ModelCheckpoint", _BACKUP)
    for run in (each.at for each in program.events(TrainerRun) if each.trains):
        if (made := run.first.arguments) and _saves_by_itself(made):
            yield run


def _saves_by_itself(trainer: Call) -> bool:
    given = trainer["args"]
    settings = given.arguments if given else trainer
    switches = (("enable_checkpointing", True), ("barebones", False))
    if settings is None or any(settings.const(name, usual) is not usual for name, usual in switches):
        return False
    return settings.const("save_strategy", "steps") in ("steps", "epoch", "best")


def _with_a_callback(program: Program, *classes: str) -> Iterator[Call]:
    for fit in program.calls(ops.KERAS_FIT):
        if any(name in each.types for each in nested_in(fit["callbacks"] or NONE) for name in classes):
            yield fit


def resumes_offered(program: Program) -> Iterator[Site]:
    """The optimizer's state is restored in a run that trains, or a trainer is told where to go on from."""
    runs = {each.source.entry for each in program.shared(trainings)}
    yield from (each.at for each in resumes(program) if each.at.entry in runs)
    yield from _with_a_callback(program, _BACKUP)
    started = (each.at for each in program.events(TrainerRun) if each.trains)
    for call in (*started, *program.calls(ops.KERAS_FIT)):
        given = (call.keywords[name] for name in _RESUMING if name in call.keywords)
        if any(not isinstance(each, Const) or each.value for each in given):
            yield call
