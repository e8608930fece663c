"""Lists, tuples and dicts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.notes import Appended
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.run.subscripts import entry, get_item, lacks_key, set_entry, update_entries
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    OTHER_ENTRIES,
    Argument,
    Const,
    Data,
    Dict,
    Entity,
    List,
    Object,
    Some,
    Tuple,
    Value,
    constant,
    entries_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

LIST_LIKE = "<list-like>"
DICT_LIKE = "<dict-like>"
"""Bases for library containers that keep their items as a list or dict does."""
_LISTS = ("builtins.list", "builtins.set", LIST_LIKE)
_DICTS = ("builtins.dict", DICT_LIKE)

# What these give has no fixed order.
registry.SHIPPED.noted_calls.update(registry.split("set listdir scandir walk glob iglob rglob iterdir"))
registry.declare_class("builtins.{list,dict,tuple,str}")
registry.declare_class(
    "typing.TypedDict typing_extensions.TypedDict collections.OrderedDict", bases="builtins.dict"
)


@function("builtins.{list,tuple,set,sorted} collections.deque")
def _collect(vm: Interpreter, call: Call) -> Value:
    source = call.first
    if isinstance(source, Data) and source.types and not sequence_of(source):
        # The rows of an array or frame stay one value, so that what is known of them is kept.
        call.op = ops.TOLIST
        return vm.derive(call, ())
    items = vm.items(source, call) if call.args else ()
    if call.name in ("builtins.set", "builtins.sorted") and items:
        items = (Some(tuple(Tuple(items).flattened())),)
    return Tuple(items) if call.name == "builtins.tuple" else List(call, items)


@function("builtins.len", op=ops.LEN)
def _len(vm: Interpreter, call: Call) -> Value:
    value = call.first
    items = exact_items(value)
    if items is not None and (isinstance(value, Tuple) or _is_settled(vm, value, call)):
        return Const(len(items))
    return vm.derive(call, ())


def _is_settled(vm: Interpreter, container: Value, call: Call) -> bool:
    """A list from before the present loop or entry point may have grown since."""
    items = exact_items(container) or ()
    if not items:  # `gpus = []` for a missing argument, and no list that a helper may have filled
        made = container.origin
        is_new = made is not None and made.op == ops.LIST and made.context.region is call.context.region
        return is_new and not any(each.at.born > container.born for each in vm.notes.get(Unseen, ())[-1:])
    if all(isinstance(each, Object) for each in items):
        return True
    return next(iter(call.loops), call.entry).born < container.born


@method(_LISTS, "append add appendleft")
def _append(vm: Interpreter, call: Call) -> Value | None:
    owner = call.args[0]
    if len(call.args) != 2 or not isinstance(owner, Entity):
        return None
    vm.emit(Appended(call, owner, call.args[1]))
    if owner.op == ops.TOLIST and not sequence_of(owner):
        vm.append(owner, vm.items(owner, call))  # it did not start empty
    vm.append(owner, call.args[1:])
    return owner if LIST_LIKE in owner.types else NONE


@method(_LISTS, "extend update")
def _extend(vm: Interpreter, call: Call) -> Value | None:
    owner = call.args[0]
    if len(call.args) != 2 or not isinstance(owner, Entity):
        return None
    vm.extend(owner, call.args[1], call)
    return owner if LIST_LIKE in owner.types else NONE


@method(_LISTS, "insert pop popleft remove discard clear reverse sort")
def _rearrange(vm: Interpreter, call: Call) -> Value | None:
    owner, *args = call.args
    sequence = sequence_of(owner)
    if not sequence or not isinstance(owner, Entity):
        return None
    items, place = list(sequence.items), constant(args[0]) if args else -1
    result = (
        vm.item(owner, args[0] if args else Const(-1), call.node) if call.name.startswith("pop") else NONE
    )
    placed = isinstance(place, int) and sequence.exact and -len(items) <= place < len(items)
    if call.name == "clear":
        items = []
    elif call.name == "reverse" and sequence.exact:
        items.reverse()
    elif call.name == "pop" and placed and isinstance(place, int):
        del items[place]
    elif call.name == "insert" and isinstance(place, int) and (sequence.exact or place == 0):
        items[place:place] = args[1:]
    else:
        items = [Some((*sequence.flattened(), *args[1:], Data()))]
    vm.set_items(owner, items)
    return result


@method(_LISTS, "__delitem__")
def _delete_item(vm: Interpreter, call: Call) -> Value | None:
    call.name = "pop"
    return _rearrange(vm, call)


@method("builtins.list", "copy")
def _copy_list(vm: Interpreter, call: Call) -> Value:
    return List(call, vm.items(call.args[0], call))


@function("builtins.dict collections.{OrderedDict,defaultdict}")
def _dict(vm: Interpreter, call: Call) -> Value:
    result = Dict(call)
    if call.name == "collections.defaultdict":
        if call.args:
            set_entry(vm, result, Data(), vm.invoke(call.args[0], [], call), call.node)
    else:
        fill(vm, result, call.args[0] if call.args else None, call)
    return result


def fill(vm: Interpreter, owner: Entity, source: Value | None, call: Call) -> None:
    """`owner.update(source, **keywords)`, where `source` is a mapping or a sequence of pairs."""
    if source and (sequence := sequence_of(source)):
        for item in sequence.items:
            for pair in Tuple((item,)).flattened():
                key, value = both if len(both := exact_items(pair) or ()) == 2 else (Data(), Data())
                set_entry(vm, owner, Data() if isinstance(item, Some) else key, value, call.node)
    elif source:
        update_entries(vm, owner, source, call.node)
    for name, value in call.keywords.items():
        if name == "**":
            update_entries(vm, owner, value, call.node)
        else:
            set_entry(vm, owner, Const(name), value, call.node)


@method("builtins.dict", "__init__")
@method(_DICTS, "update")
def _update(vm: Interpreter, call: Call) -> Value:
    if isinstance(owner := call.args[0], Entity):
        fill(vm, owner, call.args[1] if len(call.args) > 1 else None, call)
    return NONE


@method("builtins.dict", "copy")
def _copy_dict(vm: Interpreter, call: Call) -> Value:
    result = Dict(call)
    update_entries(vm, result, call.args[0], call.node)
    return result


@method(ANY, "get")
def _get_from_a_parameter(vm: Interpreter, call: Call) -> Value | None:
    """`parts.get("optimizer")` is `parts["optimizer"]`, and so the same unknown each time."""
    match call.args:
        case [Argument(types=()) as owner, Const(value=str(name)) as key] if name.isidentifier():
            return None if call.keywords else get_item(vm, owner, key, call.node)
    return None


@method(_DICTS, "get pop setdefault", params="self key default")
def _get(vm: Interpreter, call: Call) -> Value | None:
    owner, key, default = call.args[0], call["key"], call["default"]
    if not isinstance(owner, Entity) or key is None:
        return None
    found = entry(vm, owner, key, call.node)
    if call.name == "setdefault" and default and not found:
        set_entry(vm, owner, key, default, call.node)
    if found and isinstance(key, Const) and (key.value,) in owner.vars:
        return vm.current(found)
    if not found and isinstance(key, Const) and lacks_key(owner, key):
        return default or NONE
    # Unseen code may have filled a dict that looks empty, so the default is never certain.
    known = [each for each in (found, default) if each and not isinstance(each, Const)]
    return vm.either(known if found else [*known, Data(call)], call)


@method(_DICTS, "items values keys")
def _view(vm: Interpreter, call: Call) -> Value:
    owner = call.args[0]

    def shown(key: Value, value: Value) -> Value:
        return Tuple((key, value)) if call.name == "items" else value if call.name == "values" else key

    items = [shown(Const(key), value) for key, value in entries_of(owner).items()]
    others = owner.vars.get(OTHER_ENTRIES) if isinstance(owner, Entity) else None
    if others or not items:
        items.append(Some((shown(Data(), others or Data(call)),)))
    return List(call, tuple(items))
