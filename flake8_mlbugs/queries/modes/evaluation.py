"""Tells evaluation from training: by where the data comes from, and by what is done with the results."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property

from flake8_mlbugs.core.flow.notes import Discarded, ItemSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in, new_ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import Choice, Const, Data, Object, Tuple, Value, constant
from flake8_mlbugs.core.values.sites import Invocation, Loop, Region, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    DRAWS,
    FORWARD,
    Backward,
    ChangedInPlace,
    Forward,
    LossComputed,
    MetricComputed,
    Step,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import (
    MEASURES,
    forwards_behind,
    gradients_off,
    new_forwards_behind,
    trained_forwards,
)

_AMBIGUOUS = frozenset({"val", "valid", "dev", "eval", "tr"})
"""Alone, these are as often "value", "valid" or "device"."""
_NOT_DATA = frozenset(
    {"size", "len", "lens", "length", "lengths", "num", "n", "ratio", "frac", "fraction", "steps", "interval"}
    | {"freq", "every", "min", "max", "fill", "pad", "mode", "is", "do", "transform", "transforms", "bs"}
)
_EVALUATING = hints.EVALUATION | {"predict", "inference", "infer", "accuracy"}
_SPLIT_PARAMETERS = ("split", "mode", "phase", "subset", "image_set", "partition", "flag")
_FIRST_INPUT_ONLY = frozenset({ops.TO, ops.CAST, ops.RESHAPE, ops.MOVE_MODULE, ops.AUGMENT})
_DISTANCES = (ops.POW, ops.SQUARE, ops.ABS, ops.NORM)
_PICKS = frozenset({ops.GETITEM})
_FRESH = frozenset({ops.ELEMENT, ops.BATCH, *DRAWS})
GRADIENT_OPS = (Op("torch.autograd.grad"),)


def held_out_by_name(name: str) -> bool | None:
    """True for `val_loader`, False for `train_loader`, None for a name that says neither or both."""
    return _side_of(hints.words(name))


def _side_of(words: Sequence[str]) -> bool | None:
    held_out, training = not hints.EVALUATION.isdisjoint(words), not hints.TRAINING.isdisjoint(words)
    return held_out if held_out != training else None


def is_held_out(value: Value) -> bool | None:
    """Whether data is for evaluation: by its first name that tells, else by the split that it loads."""
    if not value.names and not isinstance(value, Object):
        return None
    for name in value.names:
        side, is_vague = _side_of_data(name)
        if side is not None and (not is_vague or _is_collection(value)):
            return side
    return (
        _loads_held_out_split(value) if isinstance(value, Object) and roles.DATASET in value.types else None
    )


@hints.remembered
def _side_of_data(name: str) -> tuple[bool | None, bool]:
    """What a name says, and whether it says so only of a collection."""
    words = hints.words(name)
    is_vague = (len(words) == 1 and words[0] in _AMBIGUOUS) or words[:2] == ("valid", "mask")
    return _side_of(words) if _NOT_DATA.isdisjoint(words) else None, is_vague


def _is_collection(value: Value) -> bool:
    return roles.LOADER in value.types or roles.DATASET in value.types or value.op == ops.GETITEM


def _loads_held_out_split(dataset: Object) -> bool | None:
    made = dataset.origin
    if made is None:
        return None
    for flag in ("train", "is_train", "training"):
        if isinstance(training := constant(made[flag]), bool):
            return not training
    for parameter in _SPLIT_PARAMETERS:
        if isinstance(split := constant(made[parameter]), str):
            return _side_of(hints.spelled(split))
    return None


def _data_inputs(value: Value) -> Iterable[Value]:
    if roles.MODULE in value.types:
        return ()
    if made := value.origin:
        if made.op in MEASURES:
            return ()
        if made.op in _FIRST_INPUT_ONLY:
            return made.args[:1]
        if made.op == ops.BATCH:
            return made.args[::-1]
        if type(value) is Data:
            return made.inputs
    if isinstance(value, Object) and roles.LOADER in value.types and value.arguments:
        return [value.arguments.first]
    return inputs_of(value)


def comes_from_held_out(value: Value, silent: set[Value] | None = None) -> bool | None:
    """What the nearest source that is known as training or evaluation data says.

    `silent` collects the values that have no such source, which later walks then spare.
    """
    seen, queue = {value}, [value]
    for each in queue:
        if (silent and each in silent) or roles.MODULE in each.types:
            continue
        if (each.names or isinstance(each, Object)) and (side := is_held_out(each)) is not None:
            return side
        for source in _data_inputs(each):
            if source not in seen:
                seen.add(source)
                queue.append(source)
    if silent is not None:
        silent |= seen
    return None


def inputs_to(forward: Forward) -> Tuple:
    return Tuple(tuple(forward.at.inputs[1:]))


def module_methods(at: Site) -> list[Invocation]:
    """The running methods of the project's modules, innermost first."""
    return [
        each for each in at.invocations if each.function.owner and roles.MODULE in receiver_of(each).types
    ]


def receiver_of(method: Invocation) -> Value:
    return next(iter(method.arguments.values()), Value())


def in_evaluating_function(at: Site) -> bool:
    """Whether the innermost running function whose name speaks of training or evaluating says the latter."""
    for each in at.invocations:
        words = set(hints.words(each.function.name))
        if words & (_EVALUATING | hints.TRAINING):
            return words.isdisjoint(hints.TRAINING)
    return False


def _guides_a_pass(backward: Site) -> bool:
    """A network that is called under `no_grad` may take gradients inside, as guided sampling does."""
    forward = backward.ambient.get(FORWARD)
    while forward and forward.outer:
        forward = forward.outer
    return bool(forward and gradients_off(forward.at))


def _steers_a_pass(comparison: Call) -> bool:
    """`if index == 0` inside a network compares none of its results."""
    return FORWARD in comparison.ambient and any(isinstance(each, Const) for each in comparison.args)


class Usage:
    """What becomes of the results of network calls. Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._sides: dict[Forward, bool | None] = {}
        self._sideless: set[Value] = set()
        self._last_gradients: dict[Region | None, dict[Forward, int]] = {}
        self.updates: list[Site] = [each.at for each in (*program.events(Backward), *program.events(Step))]
        """Where training happens."""
        self.trained = {each for forwards in program.shared(trained_forwards).values() for each in forwards}
        """The calls that gradients flow into."""
        self.trained_modules = {each.module for each in self.trained}
        self._times = sorted([each.born for each in self.updates])

    @cached_property
    def scored(self) -> set[Forward]:
        """The calls whose results are compared with something."""
        program = self._program
        compared = [each.prediction for each in program.events(LossComputed)]
        compared += [each.prediction for each in program.events(MetricComputed)]
        compared += [
            side for each in program.calls(ops.EQ, ops.NE) if not _steers_a_pass(each) for side in each.args
        ]
        # An error that is written by hand: `(y - p) ** 2`, `abs(y - p)`.
        compared += [each.first for each in program.calls(*_DISTANCES) if each.first.op == ops.SUB]
        return set(forwards_behind(Tuple(tuple(compared)), differentiable=False))

    @cached_property
    def candidates(self) -> list[Forward]:
        return list(filter(self.is_candidate, self._program.events(Forward)))

    def is_candidate(self, forward: Forward) -> bool:
        """Whether a whole network is called outside its training, and the result is kept."""
        return (
            forward not in self.trained
            and all(each.function.name not in ("forward", "__init__") for each in module_methods(forward.at))
            and forward.result not in self._dropped
            and forward.at.node not in self._dropped
            and not self._is_differentiated(forward)
        )

    @cached_property
    def _dropped(self) -> set[object]:
        """Values and their expressions: a call of one of several networks drops the result of each."""
        return {part for each in self._program.events(Discarded) for part in (each.value, each.at.node)}

    def _is_differentiated(self, forward: Forward) -> bool:
        """Whether the result goes into a differentiated value, if only as its target."""
        run = forward.at.entry
        scope = run if run.function else None
        if scope not in self._last_gradients:
            self._last_gradients[scope] = self._last_gradients_in(scope)
        return self._last_gradients[scope].get(forward, 0) > forward.at.born

    def _last_gradients_in(self, run: Region | None) -> dict[Forward, int]:
        """For each call, when a value that it goes into is last differentiated."""
        backwards = (each for each in self._program.events(Backward, run) if not _guides_a_pass(each.at))
        taken = [(each.at.born, each.loss) for each in backwards]
        taken += [(each.born, each.first) for each in self._program.calls(*GRADIENT_OPS)]
        writes = self._writes_through_views
        last: dict[Forward, int] = {}
        behind: set[Value] = set()
        walked: set[Value] = set()
        for born, loss in sorted(taken, key=lambda each: -each[0]):
            # What `rows[t][0] = x` or `rows[t].copy_(x)` has put into the tensors behind it counts too.
            new = set(new_ancestors([loss], behind)) if writes else ()
            written = (given for whole, at in writes if whole in new for given in at.inputs[1:])
            for each in new_forwards_behind([loss, *written], walked):
                last.setdefault(each, born)
        return last

    @cached_property
    def _writes_through_views(self) -> list[tuple[Value, Call]]:
        writes = [(each.target, each.at) for each in self._program.events(ChangedInPlace)]
        writes += [
            (each.owner, each.at) for each in self._program.events(ItemSet) if isinstance(each.at, Call)
        ]
        return [(unwrapped(part, _PICKS), at) for part, at in writes if part.op in _PICKS]

    @cached_property
    def training_loaders(self) -> set[Value]:
        behind = new_ancestors(map(inputs_to, self.trained), set(), _short_of_loaders)
        return {each for each in behind if roles.LOADER in each.types}

    def side(self, forward: Forward) -> bool | None:
        """True if the call reads held-out data, False if it reads training data."""
        if forward not in self._sides:
            self._sides[forward] = comes_from_held_out(inputs_to(forward), self._sideless)
        return self._sides[forward]

    def scoring_loop(self, forward: Forward) -> Loop | None:
        """The loop that feeds the call new data on each round, compares its results, and trains nothing."""
        for loop in forward.at.loops:
            if self.trains_in(loop):
                break
            if reads_new_data(forward, loop):
                return loop if forward in self.scored else None
        return None

    def trains_in(self, region: Region) -> bool:
        place = bisect_right(self._times, region.born)
        return place < len(self._times) and region.spans(self._times[place])

    def trains_between(self, earlier: Site, later: Site) -> bool:
        return bisect_right(self._times, earlier.born) < bisect_left(self._times, later.born)


def reads_new_data(forward: Forward, loop: Loop) -> bool:
    """Whether the call's inputs come from the loop's item, or from a batch that is drawn on each round."""
    items = set(nested_in(loop.item)) if loop.item else set()

    def sources(value: Value) -> Iterable[Value]:
        return () if isinstance(value, Data) and value.born < loop.born else inputs_of(value)

    return forward.module not in items and any(
        each in items or (each.op in _FRESH and each.born > loop.born)
        for each in ancestors(inputs_to(forward), sources)
    )


def loaders_behind(forward: Forward) -> list[Value]:
    """The loaders whose batches go into a call."""
    return [each for each in ancestors(inputs_to(forward), _short_of_loaders) if roles.LOADER in each.types]


def _short_of_loaders(value: Value) -> Iterable[Value]:
    return () if roles.LOADER in value.types and not isinstance(value, Choice) else _data_inputs(value)


def reads_held_out_data(forward: Forward) -> bool:
    return comes_from_held_out(inputs_to(forward)) is True
