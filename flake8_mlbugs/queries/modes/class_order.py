"""Training data that is read in the same order in every epoch, and whether that order is by class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, nested_in, second_operand
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Const,
    Data,
    List,
    Object,
    Some,
    Tuple,
    Value,
    constant,
    contents_of,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    STREAM,
    Appended,
    Backward,
    LoaderBuilt,
    LossComputed,
    ModelFitted,
    Unseen,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.evaluation import Usage
from flake8_mlbugs.queries.paths.absence import Effect, anywhere
from flake8_mlbugs.queries.paths.loop_kinds import is_batch_loop, is_counted, iterated
from flake8_mlbugs.queries.training.pipelines import upstream
from flake8_mlbugs.source.syntax import mentions

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_FOLDERS = frozenset(split("torchvision.datasets.{Image,Dataset}Folder"))
_KERAS_FOLDERS = (
    ops.DATASET_FLOW_FROM_DIRECTORY,
    *(Op(f"dataset_{kind}_dataset_from_directory") for kind in ("image", "text", "audio")),
)
_SORTED_TABLES = frozenset(split("sklearn.datasets.load_{iris,wine}"))
_SORTED_ON_THE_HUB = frozenset(split("{,stanfordnlp/}imdb {,cornell-movie-review-data/}rotten_tomatoes"))
_LISTS_FILES = frozenset(split("os.{listdir,scandir} glob.{,i}glob glob rglob iterdir"))
_CLASS_WORDS = hints.LABELS | {"class", "classes", "cls", "category", "categories", "y"}
_SAME_ORDER = frozenset(
    {
        *(
            ops.TENSOR,
            ops.CAST,
            ops.TO,
            ops.NUMPY,
            ops.TOLIST,
            ops.COPY,
            ops.RESHAPE,
            ops.UNSQUEEZE,
            ops.ONE_HOT,
        ),
        *(ops.CARRIED, ops.COLUMN, ops.HUB_MAP, ops.HUB_CONVERT, ops.HUB_SPLIT),
        *map(Op, split(".{values,reset_index,to_numpy} keras.utils.to_categorical")),
    }
)
_MIXING = (
    *(ops.SHUFFLE, ops.HUB_REORDER, ops.DATASET_SHUFFLE),
    *map(Op, split("{numpy.random,random}.shuffle numpy.random.{permutation,choice} random.sample")),
    *map(Op, split("torch.randperm .{shuffle,permutation,sample} sklearn.utils.shuffle")),
)
_LOOK_UPS = frozenset({ops.GETITEM, ops.EITHER, ops.EQ, ops.ADD, ops.SUB, ops.ITEM})
_LOOK_UP_NAMES = frozenset(split("index get int float str basename split lower"))
_RANDOM_NAMES = ("random", "randint", "choice", "shuffle", "randperm", "permutation")


class FixedOrder(NamedTuple):
    """`at` feeds `data` to training in the order that it has."""

    at: Site
    subject: str
    repair: str
    data: Value


def keeps_its_order(built: LoaderBuilt) -> bool:
    made = built.at
    if any(STREAM in each.types for each in made.first.options()) or made.const("batch_sampler") is not None:
        return False
    sampler = made["sampler"]
    if sampler is None or made.const("sampler") is None:
        return made.const("shuffle") in (None, False)
    is_unshuffled = sampler.arguments is not None and sampler.arguments.const("shuffle") is False
    return is_unshuffled or "torch.utils.data.SequentialSampler" in sampler.types


def unshuffled_fits(program: Program) -> Iterator[FixedOrder]:
    """Keras shuffles arrays unless it is told not to, and never shuffles a `tf.data` pipeline."""
    for fit in (each for each in program.events(ModelFitted) if each.at.op == ops.KERAS_FIT):
        last = fit.features.origin
        if fit.target and fit.at.const("shuffle") is False:
            yield FixedOrder(fit.at, "this fit", "drop shuffle=False", fit.target)
        elif last and last.op.startswith("dataset_"):
            stages = [last, *upstream(last)]
            source = stages[-1]
            if any(each.op == ops.DATASET_SHUFFLE for each in stages) or source.result is None:
                continue
            if source.op in _KERAS_FOLDERS and source.const("shuffle") is False:
                yield FixedOrder(source, "this data set", "pass shuffle=True", source.result)
            elif source.name.endswith("from_tensor_slices"):
                yield FixedOrder(source, "this data set", "add shuffle() before batch()", source.first)


def unshuffled_slices(program: Program) -> Iterator[FixedOrder]:
    """Batches that are cut by hand, as in `y[start : start + size]`, from the same array in every epoch."""
    for loss in program.events(LossComputed):
        loops = loss.at.loops
        if loss.target is None or len(loops) < 2 or not (is_counted(loops[0]) and is_batch_loop(loops[0])):
            continue
        cuts = (each.origin for each in ancestors(loss.target, _same_order) if each.op == ops.GETITEM)
        for cut in (each for each in cuts if each and second_operand(each).op == ops.SLICE):
            is_old = cut.first.born < loops[1].born and program.shared(Usage).trains_in(loops[0])
            if is_old and cut.inside(loops[0]) and not program.calls(*_MIXING):
                yield FixedOrder(loops[0].at, "this loop", "permute the rows in each epoch", cut.first)


def _same_order(value: Value) -> Sequence[Value]:
    """What has its rows in the same order as the value."""
    made = value.origin
    if isinstance(value, Tuple) and value.source is None:
        return value.items
    if isinstance(value, Attribute):
        return [value.owner] if value.name in ("values", "target") else ()
    if isinstance(value, Object) and roles.DATASET in value.types:
        return _parts_in_order(value)
    if made is None:
        return ()
    is_a_part = made.op == ops.UNPACK or (
        made.op == ops.GETITEM and isinstance(constant(second_operand(made)), str)
    )
    return made.args[:1] if made.op in _SAME_ORDER or is_a_part else ()


def _parts_in_order(dataset: Object) -> Sequence[Value]:
    made = dataset.arguments
    if dataset.cls:
        is_random = any(mentions(each.node, *_RANDOM_NAMES) for each in dataset.cls.lineage)
        return () if is_random else contents_of(dataset)
    if made is None:
        return ()
    if "torch.utils.data.TensorDataset" in dataset.types:
        return made.args[1:]
    if "torch.utils.data.ConcatDataset" in dataset.types:
        return contents_of(made.first)
    is_a_range = "torch.utils.data.Subset" in dataset.types and (made["indices"] or made.first).op == Op(
        "builtins.range"
    )
    return [made.first] if is_a_range else ()


def sorted_by_class(program: Program, data: Value, at: Site) -> Site | None:
    """What puts all the rows of one class together, if nothing mixes them afterwards."""
    sources = list(ancestors(data, _same_order))
    cause = next(filter(None, (_sorts(program, each) for each in sources)), None)
    if cause is None:
        return None

    def mixes(_: Program, call: Call, __: Value) -> bool:
        return any(each in sources for given in call.inputs for each in ancestors(given, _owners))

    def may_mix(_: Program, unseen: Unseen, __: Value) -> bool:
        return unseen.at.born < at.born and not unseen.at.is_method and data in unseen.at.inputs

    return (
        cause
        if program.never(Effect(_MIXING, mixes, may_mix), of=data, between=anywhere(at, with_caller=False))
        else None
    )


def _owners(value: Value) -> Sequence[Value]:
    if isinstance(value, Tuple) and value.source:
        return [value.source]
    return [value.owner] if isinstance(value, Attribute) else ()


def _sorts(program: Program, value: Value) -> Site | None:
    made = value.origin
    if isinstance(value, Object) and not _FOLDERS.isdisjoint(value.types):
        is_random = value.cls and not _parts_in_order(value)
        return made if not is_random and _learns_its_labels(program, value) else None
    if isinstance(value, (List, Tuple)):
        listed = value.source if isinstance(value, Tuple) and value.source else value
        return (listed.origin if _is_runs_of_labels(value) else None) or _folder_by_folder(program, listed)
    if made is None:
        return None
    if made.op in _KERAS_FOLDERS:
        is_by_folder = made.const("labels", "inferred") == "inferred"
        has_labels = made.const("label_mode", "int") and made.const("class_mode", "") not in (None, "input")
        return made if is_by_folder and has_labels else None
    if made.op == ops.HUB_LOAD:
        return made if constant(made.first) in _SORTED_ON_THE_HUB else None
    if made.name == "sort_values":
        column = constant(made.keywords.get("by") or second_operand(made))
        return (
            made
            if isinstance(column, str) and not _CLASS_WORDS.isdisjoint(hints.words(column)) and column != "y"
            else None
        )
    if made.op in (ops.CAT, ops.CONCAT) and (parts := contents_of(made.first)):
        fills = {
            each.origin.name
            for part in parts
            for each in ancestors(part, _same_order)
            if each.origin and each.op == ops.NEW
        }
        is_filled = all(any(each.op == ops.NEW for each in ancestors(part, _same_order)) for part in parts)
        return made if is_filled and len(fills) > 1 else None
    return made if made.name in _SORTED_TABLES else None


def _learns_its_labels(program: Program, folders: Value) -> bool:
    """Plain pictures are often read with `ImageFolder` too, from a single folder."""
    losses = Tuple(tuple(each.loss for each in program.events(Backward)))
    return any(
        each.op == ops.LABEL and each.origin and each.origin.first is folders for each in ancestors(losses)
    )


def _is_runs_of_labels(labels: Value) -> bool:
    """`[0] * n + [1] * m`."""
    listed = sequence_of(labels)
    items = list(listed.flattened()) if listed else []
    if not listed or any(type(constant(each)) is not int for each in items):
        return False
    if any(isinstance(run, Some) and len(run.items) > 1 for run in listed.items):
        return False
    runs = [number for number, _ in groupby(map(constant, items))]
    return 1 < len(runs) == len(set(runs)) and (not listed.exact or len(items) > 2 * len(runs))


def _folder_by_folder(program: Program, rows: Value) -> Site | None:
    """A list that gets the same label for each file of a folder, folder after folder."""
    for added in program.events(Appended):
        loop = added.at.loops[0] if added.owner is rows and added.at.loops else None
        listing = iterated(loop) if loop else None
        if (
            not loop
            or not listing
            or not any(each.origin and each.origin.name in _LISTS_FILES for each in ancestors(listing))
        ):
            continue
        for each in nested_in(added.value):
            # What the loop reads from a file, or gets from unseen code, may differ for each file.
            is_fixed = isinstance(each, Const) or not any(
                part.born > loop.born and type(part) is Data and not _is_a_look_up(part)
                for part in ancestors(each)
            )
            is_a_label = hints.named(each, _CLASS_WORDS) or (
                each is added.value and hints.named(rows, _CLASS_WORDS)
            )
            if (
                is_fixed
                and is_a_label
                and not isinstance(each, Tuple)
                and (len(added.at.loops) > 1 or isinstance(each, Const))
            ):
                return added.at
    return None


def _is_a_look_up(value: Value) -> bool:
    made = value.origin
    return made is not None and (
        made.op in _SAME_ORDER or made.op in _LOOK_UPS or made.name.rpartition(".")[2] in _LOOK_UP_NAMES
    )
