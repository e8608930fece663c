"""`range`, `enumerate`, `zip`, progress bars and the like.

Over sequences that are known item by item they give a List, so that loops can be unrolled. Otherwise they
give an Object whose origin holds the iterables.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import bounded
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Const,
    Data,
    List,
    Object,
    Some,
    Tuple,
    Value,
    constant,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_PASSING = "builtins.{iter,reversed} itertools.{cycle,islice} tqdm.tqdm rich.progress.track"

registry.alias("tqdm.{auto,notebook,autonotebook,std}", "tqdm")
registry.alias("tqdm.tqdm_notebook", "tqdm.tqdm")
registry.alias("tqdm.{trange,tnrange}", "builtins.range")
registry.SHIPPED.customary_names["tqdm"] = "tqdm.tqdm"


def _lazy(call: Call) -> Object:
    return Object(call, (call.name,))


def _made_by(call: Call) -> Call:
    origin = call.args[0].origin
    assert origin
    return origin


@function("builtins.range")
def _range(vm: Interpreter, call: Call) -> Value:
    return _lazy(call)


@method("builtins.range", "__iter__", op=ops.COUNTER)
def _counter(vm: Interpreter, call: Call) -> Value:
    return Data(call, ("builtins.int",))


@function(_PASSING, params="iterable|sequence")
def _passing(vm: Interpreter, call: Call) -> Value:
    items = exact_items(call.first)
    if items and call.name in ("builtins.reversed", "tqdm.tqdm"):
        return List(call, items[::-1] if call.name == "builtins.reversed" else items)
    return _lazy(call)


@method(_PASSING, "__iter__ __next__ next")
def _passed_item(vm: Interpreter, call: Call) -> Value:
    return vm.element(_made_by(call).first, call)


@method("tqdm.tqdm", "__enter__")
def _entered_bar(vm: Interpreter, call: Call) -> Value:
    return call.args[0]


@function("builtins.next")
def _next(vm: Interpreter, call: Call) -> Value:
    return vm.element(call.first, call)


@function("builtins.enumerate", params="iterable start")
def _enumerate(vm: Interpreter, call: Call) -> Value:
    sequence, start = sequence_of(call.first), call.const("start", 0)
    if not sequence or not sequence.items:
        return _lazy(call)
    return List(call, _numbered(call, sequence.items, start if isinstance(start, int) else None))


def _numbered(call: Call, items: tuple[Value, ...], number: int | None) -> tuple[Value, ...]:
    pairs: list[Value] = []
    for item in items:
        if isinstance(item, Some):
            number = None
            pairs.append(Some(_numbered(call, item.items, None), item.guards))
        else:
            counter = Data(Call(call.node, call.context, call.previous, ops.COUNTER, []), ("builtins.int",))
            pairs.append(Tuple((counter if number is None else Const(number), item)))
            number = None if number is None else number + 1
    return tuple(pairs)


@method("builtins.enumerate", "__iter__ __next__ next")
def _enumerated_item(vm: Interpreter, call: Call) -> Value:
    counter = Data(vm.new_call(call.node, ops.COUNTER, [call.args[0]]), ("builtins.int",))
    return Tuple((counter, vm.element(_made_by(call).first, call)))


@function("builtins.zip")
def _zip(vm: Interpreter, call: Call) -> Value | None:
    if call.rest:
        return _transposed(call)
    columns = [items for each in call.args if (items := exact_items(each))]
    if columns and len(columns) == len(call.args):
        return List(call, tuple(map(Tuple, zip(*columns, strict=False))))
    if columns and all(_length_of(each) == len(columns[0]) for each in call.args):
        rows = (
            [vm.item(each, Const(place), call.node) for each in call.args] for place in range(len(columns[0]))
        )
        return List(call, tuple(Tuple(tuple(row)) for row in rows))
    if len(call.args) == 2 and columns and all(isinstance(constant(each), str) for each in columns[0]):
        # Names beside what has no known length: each name gets a part of its own.
        names, parts = call.args
        if exact_items(names) and isinstance(parts, Data) and not sequence_of(parts):
            return List(call, tuple(_named_part(vm, call, *each) for each in enumerate(columns[0])))
    return _lazy(call)


def _length_of(sequence: Value) -> int | None:
    """The one length that it has on every branch."""
    lengths = {len(exact_items(each) or ()) for each in sequence.options()}
    return lengths.pop() if len(lengths) == 1 else None


def _transposed(call: Call) -> Value | None:
    """`zip(*rows)`, where any number of rows have the same length."""
    rows = [exact_items(each) or () for each in Tuple((*call.args, *call.rest)).flattened()]
    if not rows or not rows[0] or any(len(each) != len(rows[0]) for each in rows):
        return None
    return List(call, tuple(Tuple((Some(column),)) for column in zip(*rows, strict=True)))


def _named_part(vm: Interpreter, call: Call, place: int, name: Value) -> Tuple:
    return Tuple((name, vm.item(call.args[1], Const(place), call.node)))


@function("itertools.{product,zip_longest}")
def _product(vm: Interpreter, call: Call) -> Value | None:
    return None if call.rest or call.keywords else _lazy(call)


@method("builtins.zip itertools.{product,zip_longest}", "__iter__ __next__ next")
def _zipped_item(vm: Interpreter, call: Call) -> Value:
    return Tuple(tuple(vm.element(each, call) for each in _made_by(call).args))


@function("builtins.filter")
def _filter(vm: Interpreter, call: Call) -> Value | None:
    if len(call.args) != 2:
        return None
    return List(call, (Some((vm.element(call.args[1], call),)),), "builtins.filter")


@function("builtins.map")
def _map(vm: Interpreter, call: Call) -> Value | None:
    if len(call.args) != 2 or call.rest:
        return None
    convert, iterable = call.args
    result = List(call, (), "builtins.map")
    vm.for_each(iterable, call.node, lambda item: vm.append(result, [vm.invoke(convert, [item], call)]))
    return result


@function("itertools.chain")
def _chain(vm: Interpreter, call: Call) -> Value:
    items = [item for each in call.args for item in vm.items(each, call)]
    items += [Some((vm.element(each, call),)) for each in Tuple(call.rest).flattened()]
    return List(call, tuple(items), "itertools.chain")


@function("itertools.chain.from_iterable")
def _chain_each(vm: Interpreter, call: Call) -> Value:
    def opened(part: Value) -> tuple[Value, ...]:
        if isinstance(part, Some):
            return (Some(tuple(item for each in part.items for item in opened(each)), part.guards),)
        return vm.items(part, call)

    parts = vm.items(call.first, call)
    return List(
        call, bounded(Tuple(tuple(item for each in parts for item in opened(each)))).items, "itertools.chain"
    )


@function("random.{sample,choices}", params="population")
def _some_records(vm: Interpreter, call: Call) -> Value | None:
    """Rows that are drawn from a list keep their fields apart."""
    rows = sequence_of(call.first)
    held = list(rows.flattened()) if rows else []
    records = tuple(each for each in held if isinstance(each, (Tuple, Object)))
    # A ring buffer holds places with None, and `pop` leaves a bare unknown.
    if records and all(each in records or each.origin is None for each in held):
        return List(call, (Some(records),))
    return None
