"""Registries. The statements that fill one are run when it is first asked, in whatever module they are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run.imports import module_value
from flake8_mlbugs.core.run.lazy import run_at_import_time
from flake8_mlbugs.core.run.registry import SHIPPED, Models, Names, method, split
from flake8_mlbugs.core.run.subscripts import entry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import (
    NONE,
    OTHER_ENTRIES,
    Const,
    Data,
    Dict,
    Entity,
    External,
    Tuple,
    Value,
    Wrapper,
    constant,
    entries_of,
    exact_items,
)
from flake8_mlbugs.index.registrations import Registration, registrations, ways_into
from flake8_mlbugs.models.choosing.names import Named, possible_names
from flake8_mlbugs.models.configs.alternatives import is_config_known

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_Action = Callable[["Interpreter", Dict, Call, bool], "Value | None"]
_TABLE = "<registry's table>"
_WAYS = "<ways into the table>"


def _ways_into(table: Entity) -> Sequence[str]:
    """Empty unless other modules may fill it: it was made at import time, and holds nothing but code."""
    if named := exact_items(table.vars.get(_WAYS)):
        return [str(constant(each)) for each in named]
    if table.origin is None or table.origin.entry.caller or OTHER_ENTRIES in table.vars:
        return ()
    if not all(map(_may_be_registered, entries_of(table).values())):
        return ()
    top = table.origin.route[-1]
    return ways_into(top.module, top.line)


def _may_be_registered(value: Value) -> bool:
    return isinstance(value, (Class, Function, Wrapper, External))


def _run(vm: Interpreter, found: Iterable[Registration]) -> None:
    for each in found:
        module = module_value(vm, each.module)
        # The checked file runs its own statements, all but the decorators of other modules.
        if module is not vm.main or (each.decorated and each.decorated in module.vars):
            run_at_import_time(vm, module, [each.statement])


def _look_up(
    vm: Interpreter, table: Entity, key: Value, call: Call, *, is_open: bool = False
) -> Value | None:
    """None if the registrations say nothing. An open table also has entries of a library's own."""
    ways = _ways_into(table)
    if not ways or not (isinstance(key, Const) or any(registrations(vm.project, ways))):
        return None
    names: list[Named] = possible_names(vm, key, call)
    if names:
        if missing := [name for _, name in names if (name,) not in table.vars]:
            _run(vm, registrations(vm.project, ways, missing))
        chosen = [(guards, table.vars.get((name,))) for guards, name in names]
        if any(each for _, each in chosen):
            return join([(guards, each or Data(call)) for guards, each in chosen if each or is_open], call)
    if is_open or isinstance(key, Const) or is_config_known(vm):
        return None
    found = list(islice(registrations(vm.project, ways), limits.CANDIDATES + 1))
    if len(found) > limits.CANDIDATES:
        return vm.escape(table, call.with_args([key]), Reason.ALTERNATIVES)
    _run(vm, found)
    return entry(vm, table, key, call.node)


@method("builtins.dict", "__getitem__ get", first=True)
def _from_dict(vm: Interpreter, call: Call) -> Value | None:
    table, key = call.args[0], call.args[1] if len(call.args) > 1 else NONE
    if not isinstance(table, Entity):
        return None
    if isinstance(key, Const) and (not isinstance(key.value, str) or (key.value,) in table.vars):
        return None
    return _look_up(vm, table, key, call)


def declare_registry(models: Models, name: str, *, add: Names, get: Names = (), build: Names = ()) -> None:
    """A library's class of registries, one registry, or a module that acts as one, by its methods' names.

    `add` enters a class or function, as a decorator or a call. `get` gives the entry for a key, and `build`
    calls it too: the key is then its first argument, or that argument's "type".
    """
    adders = [each.rpartition(".")[2] for each in split(add)]
    for names, action in ((add, _add), (get, _get), (build, _build)):
        for each in split(names):
            models.function(f"{name}.{each}", first=True)(partial(_on_object, action, name, adders))
            models.method(name, each, first=True)(partial(_on_instance, action))


def _on_instance(action: _Action, vm: Interpreter, call: Call) -> Value | None:
    registry = call.args[0]
    if not isinstance(registry, Entity) or registry.origin is None:
        return None
    table = registry.vars.setdefault(_TABLE, Dict(registry.origin))
    assert isinstance(table, Dict)
    return action(vm, table, call.with_args(call.args[1:]), False)


def _on_object(action: _Action, name: str, adders: list[str], vm: Interpreter, call: Call) -> Value | None:
    table = vm.main.vars.setdefault(f"<{name}>", Dict(None))
    assert isinstance(table, Dict)
    last = name.rpartition(".")[2]
    table.vars[_WAYS] = Tuple(tuple(map(Const, [last] if last.isupper() else adders)))
    return action(vm, table, call, True)


def _add(vm: Interpreter, table: Dict, call: Call, is_open: bool) -> Value:
    def enter(vm: Interpreter, made: Call) -> Value:
        code = next((each for each in made.inputs if isinstance(each, (Class, Function))), None)
        if code:
            keys = [
                each.value for each in call.inputs if isinstance(each, Const) and isinstance(each.value, str)
            ]
            table.vars.update({(key,): code for key in keys or code.names[:1]})
        return code or made.first

    is_given = any(isinstance(each, (Class, Function)) for each in call.inputs)
    return enter(vm, call) if is_given else Wrapper(call, NONE, enter)


def _get(vm: Interpreter, table: Dict, call: Call, is_open: bool) -> Value | None:
    return _look_up(vm, table, call.inputs[0], call, is_open=is_open) if call.inputs else None


def _build(vm: Interpreter, table: Dict, call: Call, is_open: bool) -> Value | None:
    if not call.args:
        return None
    described = call.args[0]
    is_named = isinstance(described, Const) or bool(possible_names(vm, described, call))
    key = described if is_named else vm.item(described, Const("type"), call.node)
    if (code := _look_up(vm, table, key, call, is_open=True)) is None:
        return None
    if is_named:
        return vm.call(code, call.with_args(call.args[1:]))
    given = entries_of(described).items()
    made = call.with_args(
        [], {name: each for name, each in given if isinstance(name, str) and name != "type"}
    )
    made.open_keywords = True
    return vm.call(code, made)


for _name in split(
    "{mmengine,mmengine.registry,mmcv.utils}.Registry "
    "{mmengine,mmdet,mmdet3d,mmseg,mmpretrain,mmpose,mmaction,mmagic,mmocr}.registry.MODELS"
):
    declare_registry(SHIPPED, _name, add="register_module", get="get", build="build")
for _name in split(
    "{fvcore.common.registry,detectron2.utils.registry,basicsr.utils.registry,dassl.utils}.Registry "
    "basicsr.utils.registry.{ARCH,LOSS,MODEL}_REGISTRY detectron2.modeling.{BACKBONE,META_ARCH}_REGISTRY"
):
    declare_registry(SHIPPED, _name, add="register", get="get")
declare_registry(SHIPPED, "timm", add="models.register_model", build="create_model")
SHIPPED.alias("timm.models.{registry,_registry}.register_model", "timm.models.register_model")
