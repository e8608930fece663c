"""Whether code that was not followed is the kind of code that does a thing.

The project's own code is looked up by name and read. Of a library's method, only the name can tell.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Data, Object, Tuple, Value, constant, with_owners
from flake8_mlbugs.core.values.sites import Entry
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.index.digests import Digest
from flake8_mlbugs.index.namesakes import Piece, code_leading_to, functions_named
from flake8_mlbugs.queries.program import Program

_MOST_READ = 600
"""How many pieces of code are read for one question. Past that, they may do anything."""
_MOST_CALLERS = 20
_RUNNING_OTHERS = frozenset(
    {"run", "call", "apply", "execute", "invoke", "dispatch", "trigger", "fire", "emit", "notify", "handle"}
    | {"on", "before", "after", "pre", "post", "begin", "start", "end", "finish", "finalize", "done", "do"}
    | {"hook", "hooks", "callback", "callbacks", "event", "fn", "func", "closure", "tick", "advance", "next"}
    | {"train", "training", "fit", "learn", "step", "loop", "epoch", "iteration", "trainer", "engine"}
)
"""The words of a method that may do anything."""
_PASSIVE = frozenset(
    {"ema", "metric", "metrics", "meter", "meters", "tracker", "stats", "logger", "writer", "timer"}
    | {"pbar", "tbar", "bar", "progress", "prof", "profiler", "buffer", "env", "envs", "tokenizer"}
    | {"avg", "swa"}
)
"""Objects that watch a training run or feed it."""
_WATCHING = frozenset({"update", "update_parameters", "step", "track", "watch"})
"""What such an object is asked to do with a network that it is handed."""


class Deed(NamedTuple):
    """Something that is done to a network or its optimizer."""

    spellings: frozenset[str]
    """The project's code does it by calling one of these, or as `_spellings_in` has it for gradients."""
    words: frozenset[str] = frozenset()
    """A library's method that does it has one of these in its name."""


class _Index:
    """Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._project = program.project
        self._graph = program.call_graph
        self._functions: dict[str, Iterator[Piece]] = {}
        self._spelled: dict[tuple[Piece, frozenset[str]], bool] = {}

    def functions(self, *names: str) -> Iterator[Piece]:
        """Most questions end at the first few, and a large project has hundreds."""
        for name in names:
            known = self._functions.get(name) or functions_named(self._project, name)
            self._functions[name], pieces = tee(known)
            yield from pieces

    def may_spell(self, pieces: Iterable[Piece], spellings: frozenset[str]) -> bool:
        return any(self._may_spell(each, spellings) for each in pieces)

    def _may_spell(self, piece: Piece, spellings: frozenset[str]) -> bool:
        if (piece, spellings) not in self._spelled:
            reachable = piece.reachable(self._graph, _MOST_READ)
            found = any(not spellings.isdisjoint(_spellings_in(each)) for each in reachable)
            self._spelled[piece, spellings] = found or reachable.is_unfinished
        return self._spelled[piece, spellings]


def _spellings_in(code: Digest) -> set[str]:
    """What it calls; "grad" if it handles a gradient, and "zero_grad" if it may clear one by hand."""
    if "grad" not in code.attributes:
        return code.calls
    clears = "grad" in code.writes or any(each.endswith(("zero_", "fill_")) for each in code.calls)
    return code.calls | ({"grad", "zero_grad"} if clears else {"grad"})


def is_ruled_out(program: Program, unseen: Unseen, deed: Deed, subject: Value) -> bool:
    """For a method that can get at the subject. A library's is trusted only if it is not handed that."""
    call = unseen.at
    if unseen.reason is not Reason.CALL or unseen.reaches_all or not call.is_method:
        return False
    if call.name in deed.spellings - {"step"}:
        return False
    if is_passive(unseen) and (call.name in _WATCHING or not _is_handed(unseen, subject)):
        return True
    index = program.shared(_Index)
    if hook := _hook_called_by_fabric(unseen):
        return not index.may_spell(index.functions(hook), deed.spellings)
    if call.name == "step" and hints.is_called_on(call, hints.SCHEDULER):
        # A library's schedule only sets the rate. The project's own may step in the optimizer's place.
        return not any(map(_passes_the_step_on, index.functions("step")))
    names = _names_of(call.first) if call.name == "__call__" else [call.name]
    if not _is_a_librarys(call.first) and any(index.functions(*names)):
        own = index.functions(*names)
        return call.name not in (*deed.spellings, "step") and not index.may_spell(own, deed.spellings)
    words = {word for name in names for word in hints.words(name)}
    return bool(words) and words.isdisjoint(deed.words | _RUNNING_OTHERS) and not _is_handed(unseen, subject)


def _hook_called_by_fabric(unseen: Unseen) -> str | None:
    """`fabric.call("name")` runs the method of that name of each callback, and nothing else."""
    call = unseen.at
    if call.name != "call" or len(call.args) < 2 or not isinstance(name := constant(call.args[1]), str):
        return None
    return name if roles.FABRIC in call.first.types else None


def is_passive(unseen: Unseen) -> bool:
    """By its name, the receiver only watches the training or feeds it."""
    names = _names_of(unseen.at.first) if unseen.at.is_method else ()
    return any(_PASSIVE.intersection(hints.words(each)[-1:]) for each in names)


def _passes_the_step_on(method: Piece) -> bool:
    used = method.digest.attributes
    return "step" in method.digest.calls and any(hints.OPTIMIZER.intersection(hints.spelled(e)) for e in used)


def _is_handed(unseen: Unseen, subject: Value) -> bool:
    """Whether the subject is among the arguments, or inside one that is in sight."""
    given = list(nested_in(Tuple(tuple(unseen.at.inputs[unseen.at.is_method :]))))
    for made in [each.origin for each in given if _is_a_librarys(each) and each.origin]:
        given += nested_in(Tuple(tuple(made.inputs)))
    holders = [each for each in given if not isinstance(each, Data) and not _is_a_librarys(each)]
    return not with_owners(subject).isdisjoint(given) or unseen.holdings.holds(holders, subject)


def _names_of(value: Value) -> list[str]:
    """A value with no name goes by that of its container, or of its getter."""
    while not value.names and value.origin and value.op in (ops.GETITEM, ops.ELEMENT):
        value = value.origin.first
    made = value.origin
    if not value.names and made and made.is_method and len(made.inputs) == 1:
        return [made.name]  # `model.get_encoder()(x)`
    return [each for each in value.names if each.isidentifier()]


def _is_a_librarys(value: Value) -> bool:
    return isinstance(value, Object) and value.cls is None and "module" not in value.vars


def project_method_does(program: Program, unseen: Unseen, deed: Deed) -> bool | None:
    """Whether one of the project's functions by the called method's name may do it; None if it has none."""
    index = program.shared(_Index)
    if hook := _hook_called_by_fabric(unseen):
        return index.may_spell(index.functions(hook), deed.spellings)
    if _is_a_librarys(unseen.at.first) or not any(index.functions(unseen.at.name)):
        return None
    return index.may_spell(index.functions(unseen.at.name), deed.spellings)


def callers_leave_it(program: Program, entry: Entry, deed: Deed) -> bool:
    """Whether the project calls the entry's function, and no code that may do so does the deed.

    Not for a method, whose name alone does not show that a call is one of it.
    """
    function = entry.function
    if function is None or function.owner or function.unseen_decorators:
        return False
    leading = code_leading_to(program.project, Piece(function.at.module, function.node, None))
    users = list(islice(leading, _MOST_CALLERS + 1))
    return 0 < len(users) <= _MOST_CALLERS and not program.shared(_Index).may_spell(users, deed.spellings)
