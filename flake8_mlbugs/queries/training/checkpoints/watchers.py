"""Library objects that watch a score and act on it: checkpoints, early stops and plateau schedulers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.call import signature as parameters
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import NONE, Const, Value, constant, entries_of
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import Compiled, Constructed, SchedulerStep
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.settings import default_of, setting_of
from flake8_mlbugs.index.configs.catalog import Config, catalog_of
from flake8_mlbugs.index.configs.lookup import Hit, at_keys
from flake8_mlbugs.index.configs.reading import Place, Table
from flake8_mlbugs.queries.values.directions import (
    Direction,
    direction_of,
    named_direction,
    spelled_direction,
)
from flake8_mlbugs.source.syntax import quote

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_PLATEAU = "torch.optim.lr_scheduler.ReduceLROnPlateau"
_KERAS = {
    "keras.callbacks.EarlyStopping": "monitor min_delta patience verbose mode",
    "keras.callbacks.ModelCheckpoint": "filepath monitor verbose save_best_only save_weights_only mode",
    "keras.callbacks.ReduceLROnPlateau": "monitor factor patience verbose mode",
}
_HIGH_TO_KERAS_2 = {
    "EarlyStopping": ("acc", "auc"),
    "ModelCheckpoint": ("acc", "fmeasure"),
    "ReduceLROnPlateau": ("acc",),
}
_LIGHTNING = {
    "EarlyStopping": "monitor min_delta patience verbose mode",
    "ModelCheckpoint": "dirpath filename monitor verbose save_last save_top_k",
}
_LIGHTNING_NAMES = {
    f"lightning.pytorch.callbacks.{module}{name}": name
    for name, own in (("EarlyStopping", "early_stopping."), ("ModelCheckpoint", "model_checkpoint."))
    for module in ("", own)
}
_HUGGING_FACE = "transformers.TrainingArguments"
_COMMAND_LINES = tuple(map(Op, split("lightning.pytorch.{,utilities.}cli.LightningCLI")))
_MODES = {"max": True, "min": False}


class Watch(NamedTuple):
    """`made` builds something that takes the highest, or the lowest, of a score for the best."""

    made: Call
    label: str
    score: str
    direction: Direction | None
    wants_high: bool
    parameter: str = "mode"
    is_default: bool = False
    """The user did not say which."""
    place: Place | None = None
    """Where a config says so."""

    @property
    def at(self) -> Site:
        """The argument that says which way, else the one that names the score, else the call."""
        written = map(self.made.node_of, (self.parameter, "monitor", "metric_for_best_model"))
        return self.made.on(next(filter(None, written), self.made.node))


def watches(program: Program) -> Iterator[Watch]:
    for built in program.events(Constructed):
        types, made = built.instance.types, built.instance.arguments
        if made is None or built.instance.cls:
            continue
        if types[0] in _KERAS:
            yield from _of_keras(program, _bound(made, _KERAS[types[0]]), types[0].rpartition(".")[2])
        elif label := _LIGHTNING_NAMES.get(types[0]):
            yield from _of_lightning(program, _bound(made, _LIGHTNING[label]), label)
        elif types[0] == _PLATEAU:
            yield from _of_plateau(program, _bound(made, "optimizer mode"), built.instance)
        elif _HUGGING_FACE in types:
            yield from _of_trainer(program, made)
    for command in program.calls(*_COMMAND_LINES)[:1]:
        yield from _of_command_line(program, command)


def _bound(made: Call, params: str) -> Call:
    call = made.with_args(made.args)
    call.signature, call.name = parameters(params), made.name
    return call


def _pairs(
    program: Program, made: Call, score: str, mode: str
) -> Iterator[tuple[object, object, Place | None]]:
    """The two arguments as they are written, or as each config sets them. One that is left out is None."""
    columns = [_values(program, made, each) for each in (score, mode)]
    if all(None in each for each in columns):
        yield columns[0][None][0], columns[1][None][0], None
        return
    for config in dict.fromkeys(each for column in columns for each in column if each):
        name, how = (each.get(config) or each.get(None) for each in columns)
        if name and how:
            yield name[0], how[0], how[1] or name[1]


def _values(program: Program, made: Call, parameter: str) -> dict[Config | None, tuple[object, Place | None]]:
    """By config. Under None is what holds whatever the config."""
    given = made[parameter] if parameter else None
    if given is None or isinstance(given, Const):
        return {None: (constant(given), None)}
    if made.open_keywords and parameter not in made.keywords and not given.origin:
        sections = _hits(program, made.keywords.get("**"))
        tables = ((each, each.value) for each in sections if isinstance(each.value, Table))
        return {
            hit.config: (table.get(parameter), table.places.get(parameter, hit.place))
            for hit, table in tables
        }
    found: dict[Config | None, tuple[object, Place | None]] = {
        each.config: (each.value, each.place) for each in _hits(program, given)
    }
    default = None if found else default_of(given)
    return found if default is None else {None: (default, None)}


def _hits(program: Program, value: Value | None) -> list[Hit]:
    setting = setting_of(value) if value else None
    return setting.look_up(program.project).hits if setting and setting.keys else []


def _of_keras(program: Program, made: Call, label: str) -> Iterator[Watch]:
    if label == "ModelCheckpoint" and made.const("save_best_only", False) is not True:
        return
    for monitor, mode, place in _pairs(program, made, "monitor", "mode"):
        name = monitor or "val_loss"
        if not isinstance(name, str):
            continue
        is_own = name.removeprefix("val_") in program.shared(_own_metrics)
        high = named_direction(name) if is_own else spelled_direction(name)
        direction = None if high is None else Direction(high)
        if isinstance(mode, str) and mode in _MODES:
            yield Watch(made, label, name, direction, _MODES[mode], place=place)
        elif mode in (None, "auto") and not any(word in name for word in _HIGH_TO_KERAS_2[label]):
            # Keras 3 knows which way its own metrics go. With a function it errs as Keras 2 does, or raises.
            if is_own or _is_keras_2(program, made):
                yield Watch(made, label, name, direction, False, is_default=True, place=place)


def _is_keras_2(program: Program, made: Call) -> bool:
    """By what Keras 3 no longer has."""
    if "tf_keras" in program.libraries or str(made.const("filepath")).endswith(".hdf5"):
        return True
    return any(each.name == "fit_generator" for each in program.calls(ops.KERAS_FIT))


def _own_metrics(program: Program) -> set[str]:
    given = (each.at["metrics"] or NONE for each in program.events(Compiled))
    return {each.name for listed in given for each in nested_in(listed) if isinstance(each, Function)}


def _of_lightning(program: Program, made: Call, label: str) -> Iterator[Watch]:
    if label == "ModelCheckpoint" and made.const("save_top_k", 1) in (-1, 0):
        return
    for monitor, mode, place in _pairs(program, made, "monitor", "mode"):
        yield from _of_logged(program, made, label, monitor, mode, place)


def _of_logged(
    program: Program, made: Call, label: str, monitor: object, mode: object, place: Place | None
) -> Iterator[Watch]:
    if isinstance(monitor, str) and mode in (None, "min", "max"):
        direction = _direction_under(program, monitor, program.shared(_logged).get(monitor, []))
        yield Watch(made, label, monitor, direction, mode == "max", is_default=mode is None, place=place)


def _logged(program: Program) -> dict[object, list[Value]]:
    """What a Lightning module logs under each name."""
    found: dict[object, list[Value]] = {}
    for call in program.calls(Op(".log"), Op(".log_dict")):
        if call.name == "log" and (value := call["value"]):
            found.setdefault(call.const("name"), []).append(value)
        for name, value in entries_of(call["dictionary"]).items():
            found.setdefault(name, []).append(value)
    return found


def _direction_under(program: Program, name: str, values: list[Value]) -> Direction | None:
    """That of the values which are given a name, if they agree; else what the name says."""
    known = [each for value in values if (each := direction_of(program, value))]
    named = named_direction(name)
    computed = [each for each in known if each.at]
    said = {each.is_better_high for each in computed or known} | (set() if computed else {named} - {None})
    return (computed[0] if computed else Direction(bool(said.pop()))) if len(said) == 1 else None


def _of_plateau(program: Program, made: Call, scheduler: Value) -> Iterator[Watch]:
    label = "ReduceLROnPlateau"
    steps = [each for each in program.events(SchedulerStep) if each.scheduler is scheduler]
    for _, mode, place in _pairs(program, made, "", "mode"):
        for step in steps if mode in (None, "min", "max") else ():
            if score := step.argument:
                name = quote(step.at.node_of("epoch"), hints.name_of(score, "score"))
                yield Watch(
                    made,
                    label,
                    name,
                    direction_of(program, score),
                    mode == "max",
                    "mode",
                    mode is None,
                    place,
                )
        for monitor in _monitored_by_lightning(made, scheduler):
            yield from _of_logged(program, made, label, monitor, mode, place)


def _monitored_by_lightning(made: Call, scheduler: Value) -> Iterator[object]:
    for hook in made.invocations:
        if hook.function.name == "configure_optimizers" and hook.result:
            for each in map(entries_of, nested_in(hook.result)):
                if scheduler in nested_in(each.get("scheduler") or each.get("lr_scheduler") or NONE):
                    yield constant(each.get("monitor"))


def _of_trainer(program: Program, made: Call) -> Iterator[Watch]:
    parameter = "greater_is_better"
    for metric, high, place in _pairs(program, made, "metric_for_best_model", parameter):
        name = metric or ("loss" if made.const("load_best_model_at_end") is True else None)
        if not isinstance(name, str) or not isinstance(high, bool | None):
            continue
        key = name.removeprefix("eval_")
        direction = (
            Direction(False) if key == "loss" else _direction_under(program, key, _reported(program, key))
        )
        wants_high = not name.endswith("loss") if high is None else high
        yield Watch(made, "the Trainer", name, direction, wants_high, parameter, high is None, place)


def _reported(program: Program, key: str) -> list[Value]:
    """What `compute_metrics` gives under a key."""
    functions = {each.at["compute_metrics"] for each in program.events(Constructed)}
    runs: set[Invocation] = {
        running
        for call in program.calls(ops.METRIC, ops.MEAN, Op(".compute"))
        for running in call.invocations
        if running.function in functions
    }
    return [value for each in runs if (value := entries_of(each.result).get(key))]


def _of_command_line(program: Program, command: Call) -> Iterator[Watch]:
    """`LightningCLI` builds the callbacks that a config lists."""
    for config in catalog_of(program.project).configs:
        for keys, table in config.tables if config.may_mention("monitor") else ():
            path = str(table.get("class_path")).replace("pytorch_lightning", "lightning.pytorch")
            label = _LIGHTNING_NAMES.get(path) or (path if path in _LIGHTNING else None)
            for hit in at_keys([config], (*keys, "init_args")).hits if label else ():
                given = hit.value
                if label and isinstance(given, Table) and given.get("save_top_k") not in (-1, 0):
                    place = given.places.get("mode") or given.places.get("monitor") or hit.place
                    yield from _of_logged(
                        program, command, label, given.get("monitor"), given.get("mode"), place
                    )
