"""Built-in functions, and the parts of the standard library that values pass through."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import DATACLASS, RECORD
from flake8_mlbugs.core.run.operators import filled, folded
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Method, Super
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import (
    ITEMS,
    NONE,
    STRING,
    Choice,
    Const,
    Data,
    Dict,
    External,
    List,
    Object,
    Some,
    TooMany,
    Tuple,
    Value,
    Wrapper,
    constant,
    contents_of,
    is_placeholder,
)
from flake8_mlbugs.core.values.sites import tick
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.python.introspection import has_attribute

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MAX_COPIED_OBJECTS = 400

registry.SHIPPED.transparent.update(
    ["tqdm", "matplotlib", "seaborn", "PIL", "cv2", "yaml", "wandb", "typing_extensions"]
)
registry.declare_class(["builtins.object", RECORD, DATACLASS])
registry.declare_class("pydantic.BaseModel", bases=DATACLASS)
registry.alias("builtins.xrange six.moves.{range,xrange}", "builtins.range")
registry.SHIPPED.inert_methods.add("add_argument")
registry.alias("builtins.raw_input", "builtins.input")


@function("builtins.super")
def _super(vm: Interpreter, call: Call) -> Value | None:
    running = vm.frame.function
    cls = call.args[0] if call.args and isinstance(call.args[0], Class) else running and running.owner
    receiver = call.args[1] if len(call.args) > 1 else vm.frame.receiver
    return Super(cls, receiver) if cls and receiver else None


@function("builtins.{exit,quit} sys.exit os._exit")
def _exit(vm: Interpreter, call: Call) -> Value:
    vm.stop()
    return NONE


@function("builtins.getattr")
def _getattr(vm: Interpreter, call: Call) -> Value | None:
    name = constant(call.args[1]) if len(call.args) > 1 else None
    if isinstance(name, str):
        if len(call.args) == 3 and has_attribute(vm, call.args[0], name, call) is False:
            return call.args[2]
        return vm.attribute(call.args[0], name, call.node)
    if (
        len(call.args) > 1
        and isinstance(module := call.args[0], External)
        and module.name in vm.models.families
    ):
        # `getattr(torch.optim, name)` is some member of that family.
        return vm.models.member(module, "Unnamed")
    return None


@function("builtins.setattr")
def _setattr(vm: Interpreter, call: Call) -> Value | None:
    if len(call.args) != 3:
        return None
    owner, name, value = call.args
    spelled = constant(name)
    vm.set_attribute(owner, spelled if isinstance(spelled, str) else f"attribute {tick()}", value, call.node)
    return NONE


@function("builtins.{int,float}", op=ops.ITEM)
def _number(vm: Interpreter, call: Call) -> Value:
    value = constant(call.first)
    if isinstance(value, (int, float)) and abs(value) < 2**63:
        return Const(int(value) if call.name == "builtins.int" else float(value))
    return vm.derive(call, (call.name,))


@function("builtins.bool", op=ops.BOOL)
def _bool(vm: Interpreter, call: Call) -> Value:
    return Const(bool(call.first.value)) if isinstance(call.first, Const) else vm.derive(call, ())


@function("builtins.{str,repr,format}", op=ops.FORMAT)
@method("builtins.str", "format join", op=ops.FORMAT)
def _text(vm: Interpreter, call: Call) -> Value:
    value = constant(call.first)
    if call.name == "builtins.str" and isinstance(value, (str, int)):
        return folded(str(value))
    if call.name == "format" and isinstance(value, str) and len(call.inputs) == len(call.args) == 2:
        if isinstance(part := call.args[1], Const) and isinstance(text := filled(value, "{}", part), Const):
            return text
    return vm.derive(call, STRING)


@method("builtins.str", "lower upper strip startswith endswith")
def _string_method(vm: Interpreter, call: Call) -> Value | None:
    texts = [each.value for each in call.args if isinstance(each, Const) and isinstance(each.value, str)]
    wanted = 2 if call.name.endswith("with") else 1
    return Const(getattr(str, call.name)(*texts)) if len(texts) == len(call.args) == wanted else None


@function("builtins.sum", params="iterable start", op=ops.ADD)
def _sum(vm: Interpreter, call: Call) -> Value:
    """Python's `sum` is a chain of additions; one addition of all the terms stands for it."""
    items = vm.items(call.first, call)
    made = call.first.origin
    if made and any(clause.ifs for clause in getattr(made.node, "generators", ())):
        items = tuple(_if_chosen(vm, each, call) for each in items)
    terms = list(Tuple(items).flattened()) or [Data()]
    total = vm.new_call(call.node, Op("builtins.sum"), [*terms, *call.args[1:]])
    total.name = call.name
    return vm.derive(total)


def _if_chosen(vm: Interpreter, item: Value, at: Call) -> Value:
    """A term that an unsettled filter may leave out."""
    if isinstance(item, Some) and item.guards:
        return Some(tuple(vm.either([each, Const(0)], at) for each in Tuple(item.items).flattened()))
    return item


registry.operation(ops.ABS, functions="builtins.abs", params="input")
registry.operation(ops.ROUND, functions="builtins.round", params="input")


@function("builtins.{min,max}")
def _extreme(vm: Interpreter, call: Call) -> Value | None:
    numbers = [
        each.value for each in call.args if isinstance(each, Const) and isinstance(each.value, (int, float))
    ]
    if len(numbers) == len(call.args) > 1 and not call.keywords:
        return Const(min(numbers) if call.name == "builtins.min" else max(numbers))
    return None


@function("functools.partial")
def _partial(vm: Interpreter, made: Call) -> Value | None:
    if not made.args:
        return None
    inner, *given = made.args

    def invoke(vm: Interpreter, call: Call) -> Value:
        combined = call.with_args([*given, *call.args], {**made.keywords, **call.keywords})
        combined.open_keywords |= made.open_keywords or bool(made.rest)
        return vm.call(inner, combined)

    wrapper = Wrapper(made, inner, invoke)
    wrapper.binds = False
    return wrapper


@function("types.MethodType")
def _bound_method(vm: Interpreter, call: Call) -> Value | None:
    return Method(*call.args) if len(call.args) == 2 else None


@function("builtins.staticmethod")
def _static(vm: Interpreter, made: Call) -> Value:
    wrapper = Wrapper(made, made.first, lambda vm, call: vm.call(made.first, call))
    wrapper.binds = False
    return wrapper


@function("functools.{wraps,lru_cache}")
def _transparent_decorator(vm: Interpreter, made: Call) -> Value:
    if made.name == "functools.lru_cache" and made.args and not isinstance(made.args[0], (Const, Data)):
        return made.args[0]
    return Wrapper(made, NONE, lambda vm, call: call.first)


@function("functools.cache typing.{final,overload,override} typing_extensions.override")
def _identity(vm: Interpreter, call: Call) -> Value:
    return call.first


@function("typing.cast")
def _cast(vm: Interpreter, call: Call) -> Value | None:
    return call.args[1] if len(call.args) == 2 else None


@function("argparse.Namespace types.SimpleNamespace")
def _namespace(vm: Interpreter, call: Call) -> Value:
    """Plain values stay symbols, as with any configuration; objects keep their identity."""
    result = Data(call)
    result.vars.update((name, value) for name, value in call.keywords.items() if not isinstance(value, Const))
    return result


@function("copy.{copy,deepcopy}", op=ops.COPY)
def _copy(vm: Interpreter, call: Call) -> Value:
    original = call.first
    if isinstance(original, Data):
        return vm.derive(call)
    deep = call.name == "copy.deepcopy"
    result = copied(original, _copied_states(vm, call) if deep else {}, deep=deep)
    if isinstance(result, Object):
        result.origin, result.names = call, ()
    return result


def _may_be_a_module(value: Data) -> bool:
    """On some branch, and also after it was moved or copied."""
    return any(
        roles.MODULE in each.types or (isinstance(each, Data) and roles.LEARNT_MODULE in each.vars)
        for each in ancestors(value, _same_module)
    )


def _same_module(value: Value) -> Sequence[Value]:
    if isinstance(value, Choice):
        return value.options()
    if isinstance(value, TooMany) and value.origin:
        return value.origin.args
    return value.origin.args[:1] if value.origin and value.op in (ops.TO, ops.COPY) else ()


def _copied_states(vm: Interpreter, call: Call) -> dict[Value, Value]:
    """A state inside a checkpoint gets tensors of its own. Other unknowns stay the symbols that they are."""
    held = ancestors(
        call.first, lambda each: contents_of(each) if isinstance(each, (Dict, List, Tuple)) else ()
    )
    copies: dict[Value, Value] = {}
    for state in (each for each in held if each.op == ops.STATE_DICT and isinstance(each, Data)):
        inner = call.with_args([state])
        inner.name, inner.op = call.name, call.op
        copies[state] = vm.derive(inner)
    return copies


def _copied_module(module: Data, copies: dict[Value, Value]) -> Data:
    """One that is out of sight, or one of several."""
    twin = Data(module.origin)
    if isinstance(module, Choice) and module.origin:
        copies[module] = twin  # an alternative may hold the choice itself
        options = tuple((guards, copied(each, copies)) for guards, each in module.alternatives)
        twin = Choice(module.origin, options)
    twin.types, twin.names = module.types, module.names
    twin.vars[roles.LEARNT_MODULE] = NONE
    copies[module] = twin
    return twin


def copied(value: Value, copies: dict[Value, Value], *, deep: bool = True) -> Value:
    """A value with identities of its own."""
    if value in copies:
        return copies[value]
    if isinstance(value, (Tuple, Some)):
        twin = copy.copy(value)
        twin.items = tuple(copied(each, copies) for each in value.items) if deep else value.items
        return twin
    if isinstance(value, Data) and _may_be_a_module(value):
        return _copied_module(value, copies)
    if not isinstance(value, Object):
        return value
    is_too_many = len(copies) >= _MAX_COPIED_OBJECTS
    if is_too_many and isinstance(value, (List, Dict)):
        return copies.setdefault(value, Data())  # with no contents, it would pass for empty
    clone = copies[value] = copy.copy(value)
    clone.born, clone.vars = tick(), {}
    if is_too_many:
        clone.incomplete = True
        return clone
    for key, held in value.vars.items():
        if not is_placeholder(held, value):
            clone.vars[key] = copied(held, copies, deep=deep) if deep or key == ITEMS else held
    return clone
