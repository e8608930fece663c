"""Which listings and sets decide the order of a collection."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.notes import Appended, Extended, ItemPicked
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Attribute, Choice, Const, List, Tuple, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.calls import callee_text

_WALK = Op("os.walk")
LISTINGS = tuple(
    map(
        Op,
        split(
            "os.{listdir,scandir} glob.{glob,iglob} tensorflow.io.gfile.{glob,listdir} "
            "imutils.paths.list_images .glob .rglob .iterdir"
        ),
    )
)
_SORTED = frozenset(split("builtins.sorted numpy.{sort,unique} natsort.{natsorted,os_sorted}"))
_PASSING_NAMES = frozenset(
    split("builtins.{list,enumerate,reversed,iter} tqdm.tqdm rich.progress.track fnmatch.filter copy")
)
_PASSING_OPS = frozenset(
    {ops.TENSOR, ops.TOLIST, ops.CAST, ops.DIV, ops.STACK, ops.RESHAPE, ops.UNSQUEEZE, ops.COPY, ops.TABLE}
    | {ops.PERMUTE, ops.TRANSPOSE, ops.ONE_HOT, ops.CARRIED}
)
_SET_OPERATIONS = frozenset(
    {ops.BITOR, ops.BITAND, ops.SUB, *map(Op, split(".{union,intersection,difference}"))}
)
_SORT = Op(".sort")
_SHUFFLES = (Op("random.shuffle"), Op("numpy.random.shuffle"))
_MAX_DEPTH = 24


class Listing(NamedTuple):
    """A call that lists a folder, or makes a set."""

    at: Call
    value: Value
    is_sorted: bool = False
    is_set: bool = False

    @property
    def label(self) -> str:
        return "a set" if self.is_set else f"`{callee_text(self.at, self.at.name)}`"

    @property
    def key(self) -> Hashable:
        """Equal for two listings of one folder, which come in the same order."""
        return self.at if self.is_set else tuple(_spelling(each, 0) for each in self.at.inputs)


class Pick(NamedTuple):
    at: Site
    owner: Value
    place: Value


def _spelling(value: Value, depth: int) -> Hashable:
    call = value.origin
    if isinstance(value, Const):
        return (value.value,)
    if (
        call is None
        or depth > _MAX_DEPTH // 4
        or isinstance(value, Attribute | List)
        or call.op == ops.ELEMENT
    ):
        return value
    return (call.op, *(_spelling(each, depth + 1) for each in call.inputs)) if call.inputs else value


def lists_folders(program: Program) -> bool:
    return bool(program.calls(_WALK, *LISTINGS))


def listings_behind(program: Program, value: Value) -> list[Listing]:
    """Those whose order a collection has. Empty if that is not known."""
    return program.shared(_Orders).of(value, 0)


def preferring_sorted(found: list[Listing]) -> list[Listing]:
    """Sorting on any branch shows that the order was thought of."""
    in_order = {each.at for each in found if each.is_sorted}
    return [each for each in found if each.is_sorted or each.at not in in_order]


def picks(program: Program) -> list[Pick]:
    """Each `owner[place]` whose place is worked out at run time. Use through `program.shared`."""
    found = [Pick(each.at, each.owner, each.index) for each in program.events(ItemPicked)]
    for call in program.calls(ops.GETITEM):
        if len(call.args) == 2 and not isinstance(call.args[1], Tuple) and call.args[1].op != ops.SLICE:
            found.append(Pick(call, *call.args))
    found = [each for each in found if not isinstance(each.place, Const) or _is_asked_for(each)]
    return sorted(found, key=lambda each: each.at.born)


def _is_asked_for(pick: Pick) -> bool:
    """`dataset[0]` stands for every sample."""
    running = pick.at.invocations[:1]
    return any(
        each.function.name == "__getitem__" and pick.place in each.arguments.values() for each in running
    )


def counted(program: Program, number: Value) -> Value | None:
    """The collection whose places a counter goes through: by `enumerate`, or by `range(len(...))`."""
    made = number.origin
    if made is None or made.op != ops.COUNTER:
        return None
    if not made.args:
        calls = program.calls(Op("builtins.enumerate"))
        return next(
            (each.first for each in calls[::-1] if each.node is made.node and each.born < made.born), None
        )
    counter = made.first.origin
    if counter and counter.name == "builtins.range":
        length = counter.args[-1].origin if 0 < len(counter.args) < 3 else None
        return length.first if length and length.op == ops.LEN else None
    return counter.first if counter else None


class _Orders:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Value, list[Listing]] = {}
        self._additions: dict[Value, list[tuple[Site, Value | None]]] = {}
        for event in program.events(Appended):
            self._additions.setdefault(event.owner, []).append((event.at, None))
        for more in program.events(Extended):
            self._additions.setdefault(more.owner, []).append((more.at, more.added))
        hidden = [each.at for each in program.events(Unseen) if _may_sort(each)]
        self._reordered = {
            _list_of(each.first): each for each in (*hidden, *program.calls(*_SHUFFLES, _SORT))
        }

    def of(self, value: Value, depth: int) -> list[Listing]:
        value = _list_of(value)
        if value not in self._known:
            self._known[value] = []
            found = list(dict.fromkeys(self._trace(value, depth + 1))) if depth < _MAX_DEPTH else []
            found = preferring_sorted(found)
            self._known[value] = self._after_reordering(value, found) if found else []
        return self._known[value]

    def _after_reordering(self, value: Value, found: list[Listing]) -> list[Listing]:
        call = self._reordered.get(value)
        if call is None:
            return found
        if call.op == _SORT:
            return [each._replace(is_sorted=True) for each in found]
        self._program.hold_back(found[0].at, call.unseen)
        return []

    def _trace(self, value: Value, depth: int) -> Iterator[Listing]:
        call = value.origin
        if isinstance(value, Choice):
            yield from (each for option in value.options() for each in self.of(option, depth))
        elif call is None:
            return
        elif call.op in LISTINGS:
            yield Listing(call, value)
        elif walk := _walk_behind(call):
            yield Listing(walk, value)
        elif call.name in _SORTED:
            yield from (each._replace(is_sorted=True) for each in self.of(call.first, depth))
        elif call.name == "builtins.set" or ("builtins.set" in value.types and isinstance(value, List)):
            yield Listing(call, value, is_set=True)
        elif call.op in _SET_OPERATIONS:
            yield from (each for each in self.of(call.first, depth) if each.is_set and not each.is_sorted)
        else:
            yield from (each for source in self._sources(value, call) for each in self.of(source, depth))

    def _sources(self, value: Value, call: Call) -> Iterable[Value]:
        found: list[Value] = []
        if call.name in ("builtins.map", "builtins.filter"):
            found += call.args[1:]
        elif call.op in (ops.COMPREHENSION, ops.LIST) or (call.op == ops.ADD and not value.types[1:]):
            found += call.args
        elif call.name in _PASSING_NAMES or call.op in _PASSING_OPS:
            found += call.args[:1]
        elif call.op == ops.GETITEM and call.args[1].op == ops.SLICE:
            found.append(call.first)
        elif call.op == ops.SETITEM and call.first.op == ops.NEW:
            found += filter(None, [counted(self._program, call.args[1])])
        for at, added in self._additions.get(value, ()):
            found += [each.iterable for each in at.loops if each.iterable and each.born > value.born]
            found += filter(None, [added])
        return found


def _list_of(value: Value) -> Value:
    """The list itself, for what it held at one moment."""
    return value.source or value if isinstance(value, Tuple) else value


def _walk_behind(call: Call) -> Call | None:
    """For the folders or the files of one step of `os.walk`."""
    if call.op not in (ops.UNPACK, ops.GETITEM) or constant(call.args[-1]) not in (1, 2, -1):
        return None
    step = call.first.origin
    walk = step.first.origin if step and step.op == ops.ELEMENT else None
    return walk if walk and walk.op == _WALK else None


def _may_sort(unseen: Unseen) -> bool:
    """Unseen code that sorts in place is called for that alone, so nothing keeps its result."""
    call = unseen.at
    return bool(call.args and call.result and not call.result.names) and not call.is_method
