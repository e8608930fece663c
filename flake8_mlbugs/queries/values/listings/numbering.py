"""Class numbers that come from the order of a listing or a set."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.notes import Appended, Extended, ItemSet
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import (
    STRING,
    Attribute,
    Const,
    Data,
    Dict,
    List,
    Object,
    Tuple,
    Value,
    constant,
    contents_of,
)
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import WeightsLoaded
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.runs import first_run
from flake8_mlbugs.queries.values.listings.order import (
    LISTINGS,
    Listing,
    counted,
    listings_behind,
    lists_folders,
    picks,
)
from flake8_mlbugs.source.syntax import nodes_in

_ENUMERATE, _ZIP = Op("builtins.enumerate"), Op("builtins.zip")
_PICKING = frozenset(
    {ops.ITEM, ops.GETITEM, ops.UNPACK, ops.ELEMENT, ops.NUMPY, ops.TO, ops.TOLIST, ops.SQUEEZE}
)
_RANKING = frozenset({ops.ARGMAX, ops.MAX, ops.TOPK})
_SIMILARITIES = (ops.MATMUL, ops.DOT, ops.COSINE_SIMILARITY)
_RESCORING = frozenset({ops.SETITEM, ops.SOFTMAX, ops.EITHER, ops.CARRIED})
_WRAPPING = frozenset({ops.TENSOR, ops.ONE_HOT, ops.CAST, ops.ITEM, ops.EITHER})
_LOADERS = (
    ops.DATASET_FLOW_FROM_DIRECTORY,
    ops.DATASET_IMAGE_DATASET_FROM_DIRECTORY,
    Op("dataset_flow_from_dataframe"),
)
_WRITERS = (
    "{json,pickle,joblib,yaml,dill,cloudpickle}.dump yaml.safe_dump torch.save "
    "numpy.{save,savez,savetxt,savez_compressed} .{write,writelines,write_text,writerow,writerows} "
    ".to_csv .to_json builtins.print"
)
_AS_TEXT = frozenset(
    {ops.FORMAT, ops.ADD, ops.TENSOR, ops.TABLE, ops.ELEMENT, ops.EITHER, ops.GETITEM, ops.UNPACK, ops.COPY}
    | set(map(Op, split("{json,pickle}.dumps os.path.basename .split .encode")))
)
_KEEPERS = (
    "torch.{save,load,jit.save,onnx.export} {pickle,joblib}.{dump,load} keras.models.{save,load}_model "
    ".{save,save_weights,load_weights,save_pretrained,save_model,export} keras.callbacks.ModelCheckpoint "
    "lightning.Trainer transformers.Trainer numpy.{save,savez}"
)
"""What lets a model, or the numbered labels, outlive a run."""
_TEXTS = frozenset(
    split(
        "split rsplit strip rstrip lstrip lower upper read read_text readlines splitlines decode findall "
        "os.path.{basename,dirname,splitext,split,join} csv.{reader,DictReader} builtins.open "
        "nltk.{,tokenize.}word_tokenize re.{findall,split,sub}"
    )
)
_TEXT_NAMES = frozenset(
    {"word", "words", "chars", "text", "tags", "tokens", "vocab", "vocabulary", "names", "classes", "labels"}
    | {"categories", "intents", "genres", "species", "breeds", "label", "category", "intent", "genre", "tag"}
)


class Numbering(NamedTuple):
    listing: Listing
    at: Site
    is_looked_up: bool = False
    """A class that was numbered elsewhere gets its name from here."""


def unstable_numberings(program: Program) -> Iterator[Numbering]:
    """Less those whose order is saved, and those that only one run ever needs."""
    found = [
        Numbering(listing, at, is_looked_up)
        for at, collection, is_looked_up in _numberings(program)
        for listing in listings_behind(program, collection)[:1]
        if not listing.is_sorted and (not listing.is_set or _holds_text(listing))
    ]
    for each in found:
        alike = [
            other
            for other in found
            if other.listing.at.node is each.listing.at.node
            or not (other.listing.is_set or each.listing.is_set)
        ]
        is_made_twice = len({other.listing.key for other in alike}) > 1
        is_only_looked_up = all(other.is_looked_up for other in alike)
        if (
            is_made_twice
            or is_only_looked_up
            or not (_is_saved(program, each.listing) or _ends_with_the_run(program))
        ):
            yield each


def _numberings(program: Program) -> Iterator[tuple[Site, Value, bool]]:
    for call in program.calls(Op("builtins.dict"), Op("collections.OrderedDict")):
        pairs = call.first.origin
        if pairs and pairs.op == _ENUMERATE:
            yield pairs, pairs.first, False
        elif pairs and pairs.op == _ZIP and any(_counts(each) for each in pairs.args):
            yield from ((pairs, each, False) for each in pairs.args)
    for call in program.calls(Op(".index")):
        if call.result and listings_behind(program, call.first) and _is_kept(program, call.result, call):
            yield call, call.first, False
    for call in program.calls(*_LOADERS):
        yield from (
            (call, call.keywords[name], False) for name in ("classes", "class_names") if name in call.keywords
        )
    if not program.calls(_ENUMERATE, Op("builtins.set")) and not lists_folders(program):
        return
    for loop in program.events(Loop):
        if collection := _numbered_by(program, loop):
            yield loop.at, collection, False
    for pick in program.shared(picks):
        behind = list(ancestors(pick.place, lambda each: _first_of(each, _PICKING | _RANKING)))
        if any(each.op in _RANKING or each.op == ops.PREDICT for each in behind):
            if not _is_a_search(program, behind[-1], pick.owner):
                yield pick.at, pick.owner, True


def _first_of(value: Value, passing: frozenset[Op]) -> list[Value]:
    return value.origin.args[:1] if value.origin and value.op in passing else []


def _is_a_search(program: Program, scores: Value, items: Value) -> bool:
    """Similarities to what was made of the same listing come in its order, whatever that is."""
    listed = {each.at for each in listings_behind(program, items)}
    *_, similarity = ancestors(scores, lambda each: _first_of(each, _RESCORING))
    return similarity.op in _SIMILARITIES and any(
        listing.at in listed for each in ancestors(similarity) for listing in listings_behind(program, each)
    )


def _counts(value: Value) -> bool:
    return "builtins.range" in value.types or value.op == ops.ARANGE


def _numbered_by(program: Program, loop: Loop) -> Value | None:
    """What a loop goes through, if it gives each item its place for a number."""
    made = loop.iterable.origin if loop.iterable else None
    while made and made.name in ("tqdm.tqdm", "builtins.list") and made.first.origin:
        made = made.first.origin
    is_counting = made is not None and made.op in (_ENUMERATE, Op("builtins.range"))
    whole = (
        made.first
        if made and made.op == _ENUMERATE
        else counted(program, loop.item or Value()) or loop.iterable
    )
    if whole is None or not listings_behind(program, whole):
        return None
    if (
        made
        and made.name == "builtins.range"
        and not any(each.place is loop.item for each in program.shared(picks))
    ):
        return None
    opens_folders = bool(program.calls_in(loop, *LISTINGS, Op("os.walk")))
    if not isinstance(loop.at.node, ast.For):
        return whole if is_counting and _comprehension_numbers(loop.at.node, opens_folders) else None

    def is_its_number(value: Value) -> bool:
        by_hand = any(value is old and _adds_one(new, loop) for old, new in loop.replaced)
        return by_hand or counted(program, value) is whole

    for stored in program.events(ItemSet, loop):
        is_table = isinstance(stored.owner, Dict) and stored.at.loops[0] is loop
        if is_table and _is_a_name(stored.index) and any(map(is_its_number, _numbers_in(stored.value))):
            return whole
        size = stored.value.origin if stored.value.op == ops.LEN else None
        if is_table and size and size.first is stored.owner and stored.index is loop.item:
            return whole
        if is_table and _is_a_name(stored.value) and is_its_number(stored.index):
            return whole
    kept = [each.value for each in program.events(Appended, loop)]
    kept += [each.added for each in program.events(Extended, loop)]
    return (
        whole if opens_folders and any(is_its_number(n) for each in kept for n in _numbers_in(each)) else None
    )


def _comprehension_numbers(node: ast.AST, opens_folders: bool) -> bool:
    """`{name: i for i, name in ...}`, or the counter beside each file of each folder."""
    target = node.generators[0].target if isinstance(node, ast.DictComp | ast.ListComp) else None
    counter = target.elts[0] if isinstance(target, ast.Tuple) else target
    made = (
        [node.key, node.value]
        if isinstance(node, ast.DictComp)
        else [node.elt]
        if opens_folders and isinstance(node, ast.ListComp)
        else []
    )
    picked = {each.slice for each in nodes_in(made) if isinstance(each, ast.Subscript)}
    names = (each.id for each in nodes_in(made) if isinstance(each, ast.Name) and each not in picked)
    return isinstance(counter, ast.Name) and counter.id in names


def _adds_one(value: Value, loop: Loop) -> bool:
    call = value.origin
    return bool(call and call.op == ops.ADD and constant(call.args[-1]) == 1 and call.loops[:1] == [loop])


def _is_a_name(value: Value) -> bool:
    return isinstance(value, Data) and value.op != ops.COUNTER and _may_be_text(value) is not False


def _numbers_in(value: Value) -> Iterator[Value]:
    """What a label may be kept as: in a tuple, in a tensor, one-hot, or counted from 1."""

    def parts(each: Value) -> Iterable[Value]:
        call = each.origin
        if isinstance(each, Tuple | List | Dict):
            return contents_of(each)
        if call and call.op == ops.SETITEM and isinstance(call.args[-1], Const):
            return call.args[1:2]
        if call and call.op == ops.GETITEM and call.first.op == ops.EYE:
            return call.args[1:]
        is_shifted = call and call.op == ops.ADD and Const in map(type, call.args)
        return call.args if call and (call.op in _WRAPPING or is_shifted) else ()

    return ancestors(value, parts)


def _is_kept(program: Program, number: Value, at: Call) -> bool:
    """As a label is: in a list, a sample or a tensor."""
    if at.loops and isinstance(at.loops[0].at.node, ast.ListComp):
        return True
    kept = [each.value for each in program.events(Appended, at.loops[0])] if at.loops else []
    kept += [each.result for each in at.invocations if each.result]
    return any(number in _numbers_in(each) for each in kept)


def _whole(part: Value) -> list[Value]:
    call = part.origin
    if call is None or part.types or call.op not in (ops.ELEMENT, ops.GETITEM, ops.UNPACK):
        return []
    return contents_of(call.first)[:1] or [call.first]


def _may_be_text(value: Value) -> bool | None:
    """By how it was made, or what it is a part of."""
    *_, value = ancestors(value, _whole)
    call = value.origin
    if isinstance(value, Const):
        return isinstance(value.value, str)
    if value.types == STRING or (isinstance(value, Attribute) and value.name in ("name", "stem", "parts")):
        return True
    if call and (call.op in LISTINGS or (call.name in _TEXTS and call.op != ops.SPLIT)):
        return True
    is_number = value.op in (ops.ITEM, ops.COUNTER, ops.LEN, ops.LABEL, ops.ARGMAX, ops.CLASS_NUMBERS)
    return False if is_number or roles.TENSOR in value.types else None


def _holds_text(listing: Listing) -> bool:
    """Numbers are kept in the same order in every process."""
    members = contents_of(listing.value) or listing.at.args[:1]
    answers = {_may_be_text(each) for member in members for each in member.options()}
    if answers - {None}:
        return False not in answers
    return any(hints.named(each, _TEXT_NAMES) for each in (listing.value, *listing.at.args, *members))


def _is_saved(program: Program, listing: Listing) -> bool:
    tables = {
        each.owner
        for each in program.events(ItemSet)
        if isinstance(each.owner, Dict) and any(_goes_over(program, loop, listing) for loop in each.at.loops)
    }

    def parts(each: Value) -> Iterable[Value]:
        call = each.origin
        if isinstance(each, Tuple | Object) and roles.MODULE not in each.types:
            is_plain = call and (not isinstance(each, List) or call.op != ops.COMPREHENSION)
            return [*contents_of(each), *(call.inputs if call and is_plain else ())]
        return call.inputs if call and call.op in _AS_TEXT else ()

    writes = program.calls(*map(Op, split(_WRITERS)))
    writes = [each for each in writes if each.name != "builtins.print" or "file" in each.keywords]
    written = Tuple(tuple(given for call in writes for given in call.inputs))
    return any(each is listing.value or each in tables for each in ancestors(written, parts))


def _goes_over(program: Program, loop: Loop, listing: Listing) -> bool:
    return bool(
        loop.iterable and any(each.at is listing.at for each in listings_behind(program, loop.iterable))
    )


def _ends_with_the_run(program: Program) -> bool:
    """A whole program that trains a model, and neither saves nor loads one."""
    is_kept = program.calls(*map(Op, split(_KEEPERS))) or program.events(WeightsLoaded)
    return not is_kept and first_run(program) is not None
