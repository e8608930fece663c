"""Which random draws moved a picture, and whether they moved its mask too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Const,
    Data,
    Dict,
    List,
    Tuple,
    Value,
    constant,
    contents_of,
    entries_of,
)
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import DRAWS, LoaderBuilt, LossComputed, SeedSet
from flake8_mlbugs.domain.keras_models import ELEMENT
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import Effect, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import forwards_behind
from flake8_mlbugs.queries.values.pictures.facts import Element, Order, Picture, Step
from flake8_mlbugs.queries.values.pictures.label_maps import LABEL_MAP_NAMES
from flake8_mlbugs.queries.values.pictures.steps import GENERATOR, OF_LAYERS, ROWS, steps_of
from flake8_mlbugs.queries.values.pictures.trace import histories, lineage

_MOVING = (*OF_LAYERS, *(Op(name) for name, row in ROWS.items() if row.moves))
_PARAMETERS = split("torchvision.transforms.{,v2.}Random{Crop,ResizedCrop,Rotation,Affine}.get_params")
_DRAWS = frozenset({*DRAWS, ops.TENSORFLOW_RANDOM, *map(Op, _PARAMETERS)})
_ARITHMETIC = {
    *(
        None,
        ops.LIST,
        ops.SLICE,
        ops.ITEM,
        ops.ROUND,
        ops.UNPACK,
        ops.GETITEM,
        ops.NOT,
        ops.AND,
        ops.OR,
        ops.NEG,
    ),
    *(*ARITHMETIC, *COMPARISONS, ops.EITHER, ops.TENSOR, Op("cv2.getRotationMatrix2D")),
}
"""How a draw becomes an angle, a corner or a condition. None is the `op` of a tuple."""
_RESTORING = tuple(
    map(
        Op,
        split("torch.{,random.}set_rng_state random.setstate numpy.random.set_state torch.random.fork_rng"),
    )
)
_RESEEDING: tuple[type[SeedSet] | Op, ...] = (SeedSet, *_RESTORING, Op(".set_random_seed"))
_SPATIAL_TARGETS = LABEL_MAP_NAMES | {"depth", "hr", "clean", "sharp", "density", "heatmap", "matte"}
_MASKS = frozenset({"mask", "masks", "seg", "segmentation"})
_UNLIKE_ORDERS = {
    *((each, Order.GREY) for each in (Order.RGB, Order.BGR, Order.AS_STORED)),
    (Order.RGB, Order.AS_STORED),
}
"""Two photographs are read alike. A mask is read as grey, or is the one that is not converted."""
_OTHER_DOMAIN = frozenset({"source", "src", "content", "style"})
_GEOMETRY_OPTIONS = ("_flip", "rotation_range", "shift_range", "zoom_range", "shear_range")
_FLOWS = (
    ops.DATASET_FLOW_FROM_DIRECTORY,
    Op("dataset_flow_from_dataframe"),
    Op(".flow"),
    Op(".flow_from_directory"),
)


class Move(NamedTuple):
    draw: Call
    step: Step


class MovedApart(NamedTuple):
    """`move` is of the mask if that has one of its own, and else of the image."""

    move: Move
    other: Move | None
    paired_at: Site


class _Pair(NamedTuple):
    image: Value
    mask: Value
    at: Site


def moved_apart(program: Program) -> Iterator[MovedApart]:
    yield from _generators_apart(program)
    is_drawn_by_hand = program.calls(*_DRAWS)
    calls = program.calls(
        *((*_MOVING, ops.GETITEM, ops.TENSORFLOW_RANDOM) if is_drawn_by_hand else OF_LAYERS)
    )
    moves = [move for call in calls if call.result for move in _own_moves(call.result)]
    for pair in _pairs(program, moves) if moves else ():
        of_image, of_mask = _moves_without(pair.image, pair.mask), _moves_without(pair.mask, pair.image)
        if not of_mask:
            of_image = [each for each in of_image if _has_a_mask_then(program, each, pair.mask)]
        apart = [*of_mask, *of_image]
        # A mask that alone is seen to move has an image that moves out of sight.
        if (
            of_image
            and not _are_seeded_alike(of_image, of_mask)
            and not _may_be_reseeded(program, apart, pair)
        ):
            if not _cuts_holes(program, pair.image, pair.mask):
                yield MovedApart(apart[0], of_image[0] if of_mask else None, pair.at)


def _own_moves(value: Value) -> list[Move]:
    """By a random transform, or by a function or a slice whose arguments or whose condition were drawn."""
    found = []
    for step in steps_of(value) or ():
        call = step.at
        if step.row.moves and (call.op == ops.AUGMENT or step.row.draws):
            found.append(Move(call, step))
            continue
        index = contents_of(call.args[-1]) if call.op == ops.GETITEM else []
        slices = [each for each in index if each.origin and each.op == ops.SLICE]
        causes = call.inputs[1:] if step.row.moves else slices
        if step.row.moves or any(each.origin and constant(each.origin.args[2]) == -1 for each in slices):
            causes = [*causes, *(each.value for each in call.guards)]
        since = next((each.born for each in call.invocations[::-1] if each.function.name == "__getitem__"), 0)
        drawn = (each.origin for each in ancestors(Tuple(tuple(causes)), _operands))
        found += [Move(each, step) for each in drawn if each and each.op in _DRAWS and each.born > since]
    return found


def _operands(value: Value) -> Iterable[Value]:
    return inputs_of(value) if value.op in _ARITHMETIC else ()


def _formula(value: Value) -> Iterable[Value]:
    """What a number was worked out from. The size of a picture does not tell how that was moved."""
    if value.op in (ops.SHAPE, ops.SIZE, ops.ATTRIBUTE, ops.LEN) or value.op in _DRAWS:
        return ()
    if value.origin and value.op == ops.MOVED_ALONG:
        return value.origin.args
    return inputs_of(value) if isinstance(value, Data | Tuple | List) else ()


def _moves_without(picture: Value, partner: Value) -> list[Move]:
    """The moves of a picture whose draws had no part in making its partner."""
    moves, joint = [], []
    for each in lineage(picture):
        if each.origin and each.op == ops.MOVED_ALONG:
            joint.append(each)
        if not any(call.origin and call.origin.born < each.born < call.born for call in joint):
            moves += _own_moves(each)
    shared = _influences(partner) if moves else set()
    return [each for each in moves[::-1] if each.draw not in shared]


def _has_a_mask_then(program: Program, move: Move, mask: Value) -> bool:
    """Where only some samples have one, those may be the test set, whose transform is told not to move."""
    reads = [each.read for each in histories(program, mask) if each.read]
    return not reads or any(set(each.guards) <= set(move.step.at.guards) for each in reads)


def _influences(value: Value) -> set[Call]:
    """The calls behind a value, and behind the conditions under which it was made."""
    found: set[Call] = set()

    def sources(each: Value) -> Iterable[Value]:
        call = each.origin
        if call is None or not isinstance(each, Data):
            return contents_of(each) if isinstance(each, Tuple | List | Dict) else call.inputs if call else ()
        found.add(call)
        if call.op == ops.MOVED_ALONG:
            led = lineage(call.keywords["leader"])
            found.update(step.origin for step in led if step.origin and step.born > call.born)
            return call.args
        if call.op in (ops.SHAPE, ops.SIZE, ops.LEN) or (call.op == ops.ATTRIBUTE and call.name == "size"):
            return ()
        return [*call.inputs, *(guard.value for guard in call.guards)]

    for _ in ancestors(value, sources):
        pass
    return found


def _pairs(program: Program, moves: list[Move]) -> Iterator[_Pair]:
    for loss in program.events(LossComputed):
        if loss.target and _is_a_picture(program, loss.target):
            for forward in forwards_behind(loss.prediction, differentiable=False):
                if forward.at.args[1:] and not _are_of_one_picture(loss.target, forward.at.args[1]):
                    yield _Pair(forward.at.args[1], loss.target, loss.at)
    for built in program.events(LoaderBuilt):
        yield from _pairs_in(program, built.sample, built.at) if built.sample else ()
    for call in program.calls(ops.DATASET_MAP):
        yield from _pairs_in(program, getattr(call.result, "vars", {}).get(ELEMENT, Value()), call)
    for invocation in dict.fromkeys(filter(None, (_outermost_with_parts(each.step.at) for each in moves))):
        yield from _pairs_in(program, invocation.result or Value(), invocation.at)
    yield from _side_by_side(program, moves)


def _outermost_with_parts(at: Site) -> Invocation | None:
    holders = (each for each in at.invocations[::-1] if each.result)
    return next((each for each in holders if each.result and _members(each.result.options()[0])), None)


def _members(sample: Value) -> list[Value]:
    parts = list(entries_of(sample).values()) if isinstance(sample, Dict) else contents_of(sample)
    return parts if isinstance(sample, Tuple | List | Dict) and len(parts) > 1 else []


def _pairs_in(program: Program, sample: Value, at: Site) -> Iterator[_Pair]:
    """The first picture of a sample, with each later one that is its mask."""
    for option in sample.options():
        members = _members(option)
        known = [each for each in members if _is_a_picture(program, each)]
        if len(members) == 2 and _are_parameters(program, *members):
            yield _Pair(members[0], members[1], at)
        else:
            yield from (
                _Pair(known[0], each, at) for each in known[1:] if _is_a_mask_of(program, each, known[0])
            )


def _side_by_side(program: Program, moves: list[Move]) -> Iterator[_Pair]:
    """One transform is called on an image, and then on its mask."""
    last: dict[object, Move] = {}
    joint = {each.node for each in program.calls(ops.MOVED_ALONG)}
    for move in (each for each in moves if each.draw.layer and each.draw.node not in joint):
        key = move.step.options, move.draw.context.region
        if (earlier := last.get(key)) and earlier.draw.result and move.draw.result:
            if _is_a_mask_of(program, move.draw.result, earlier.draw.result):
                yield _Pair(earlier.draw.result, move.draw.result, move.draw)
        last[key] = move


def _sources(program: Program, value: Value) -> set[Value]:
    return {each.source for each in histories(program, value)}


def _are_of_one_picture(one: Value, other: Value) -> bool:
    return any(
        not set(lineage(first, up_to=_is_picked)).isdisjoint(ancestors(second, _formula))
        for first, second in ((one, other), (other, one))
    )


def _is_picked(value: Value) -> bool:
    """Two items of one collection are two pictures."""
    is_item = value.origin and value.op == ops.GETITEM and not isinstance(value.origin.args[-1], Tuple)
    return bool(is_item) or value.op == ops.ELEMENT


def _is_a_picture(program: Program, value: Value) -> bool:
    if any(each.read for each in histories(program, value)):
        return True
    steps = [step for each in lineage(value) for step in steps_of(each) or ()]
    return any(
        each.at.op in OF_LAYERS or each.row.moves or "interpolation" in each.row.params for each in steps
    )


def _are_parameters(program: Program, image: Value, mask: Value) -> bool:
    """As in `def augment(image, mask)`, where nothing else tells what the second is."""
    sources = _sources(program, image) | _sources(program, mask)
    are_given = all(
        isinstance(each, Argument) or each.origin is None or each.op == ops.ATTRIBUTE for each in sources
    )
    return are_given and len(sources) == 2 and any(hints.named(each, _MASKS) for each in lineage(mask))


def _is_a_mask_of(program: Program, mask: Value, image: Value) -> bool:
    masks, images = histories(program, mask), histories(program, image)
    if _are_of_one_picture(mask, image) or any(map(_is_picked_at_random, masks + images)):
        return False
    if any(each.classes or (each.read and each.element is Element.WHOLE) for each in masks):
        return True
    orders = {(one.order, other.order) for one in images for other in masks if one.order and other.order}
    if orders and orders <= _UNLIKE_ORDERS:
        return True
    if _is_named(image, images, _OTHER_DOMAIN | _SPATIAL_TARGETS, by_path=False):
        return False
    by_path = not _is_named(image, images, _SPATIAL_TARGETS, by_path=True)
    return _is_named(mask, masks, _SPATIAL_TARGETS, by_path=by_path)


def _is_named(value: Value, found: list[Picture], words: frozenset[str], *, by_path: bool) -> bool:
    """By its own names, and perhaps by those of the parts of its file's path."""
    paths = Tuple(tuple(each.read.first for each in found if each.read and by_path))
    return any(hints.named(each, words) for each in (*lineage(value), *ancestors(paths, _formula)))


def _is_picked_at_random(picture: Picture) -> bool:
    """As the second of two unpaired domains is, and the holes for inpainting."""
    return any(each.op in _DRAWS for each in ancestors(picture.source, _formula))


def _cuts_holes(program: Program, image: Value, mask: Value) -> bool:
    """For inpainting, any mask will do."""

    def is_made_of(value: Value, picture: Value) -> bool:
        return not _sources(program, picture).isdisjoint(ancestors(value, _formula))

    return any(
        len(call.args) == 2
        and any(
            is_made_of(one, image) and is_made_of(other, mask) for one, other in (call.args, call.args[::-1])
        )
        for call in program.calls(ops.MUL)
        if call.born > max(image.born, mask.born)
        and not forwards_behind(Tuple(tuple(call.args)), differentiable=False)
    )


def _are_seeded_alike(of_image: list[Move], of_mask: list[Move]) -> bool:
    """Two layers or operations of TensorFlow with one seed draw alike. One layer, called twice, does not."""
    if (
        not of_image
        or not of_mask
        or {each.step.options for each in of_image} & {each.step.options for each in of_mask}
    ):
        return False
    return all(
        constant(each.step.option("seed") or Const(None), True) is not None for each in of_image + of_mask
    )


def _may_be_reseeded(program: Program, moves: list[Move], pair: _Pair) -> bool:
    first = min((each.draw for each in moves), key=lambda each: each.born)
    last = max(each.draw.born for each in moves)
    sample = _outermost_with_parts(first)
    moments = (first.born, last, *((sample.born, sample.ended) if sample else (pair.mask.born,)))

    def is_between(_: Program, unseen: Unseen, __: Value) -> bool:
        return first.born < unseen.at.born < last and not unseen.at.is_method

    effect = Effect(
        _RESEEDING,
        lambda _, done, __: min(moments) < getattr(done, "at", done).born < max(moments),
        is_between,
    )
    return not program.never(effect, of=Data(), between=inside(first.entry, first))


def _generators_apart(program: Program) -> Iterator[MovedApart]:
    """Keras's generators of images and of masks need one seed."""
    for pair in program.calls(Op("builtins.zip")) if program.calls(*_FLOWS) else ():
        flows = [each.origin for each in pair.args if each.origin and each.op in _FLOWS]
        if len(flows) == len(pair.args) == 2 and all(GENERATOR in each.first.types for each in flows):
            seeds = [constant(each["seed"] or Const(None), each["seed"]) for each in flows]
            differ = None in seeds or (
                seeds[0] != seeds[1] and not any(isinstance(each, Value) for each in seeds)
            )
            are_bare = all(each.op == Op(".flow") or each.const("class_mode", "") is None for each in flows)
            if differ and are_bare and any(map(_moves_at_random, flows)):
                image, mask = (Move(each, Step(each, each, ROWS[ops.IDENTITY])) for each in flows)
                yield MovedApart(mask, image, pair)


def _moves_at_random(flow: Call) -> bool:
    made = flow.first.arguments
    return (
        any(name.endswith(_GEOMETRY_OPTIONS) and made.const(name) for name in made.keywords)
        if made
        else False
    )
