from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, GradientSwitched, ParametersGiven
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import register_container
from flake8_mlbugs.queries.modes import is_a_network, outermost_built, unregistered_members
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.training import CREATIONS, has_weights_to_learn, held_by, parts_of
from flake8_mlbugs.queries.values import (
    Call,
    Dict,
    External,
    List,
    Object,
    Tuple,
    Value,
    ancestors,
    entries_of,
    exact_items,
    inputs_of,
)
from flake8_mlbugs.rules.base import Extent, Report, rule

_COPYING_METHODS = ("to", "cuda", "half", "double", "bfloat16")
_ARITHMETIC = (ops.MUL, ops.DIV, ops.ADD, ops.SUB)
_VIEWS = (ops.RESHAPE, ops.UNSQUEEZE, ops.SQUEEZE, ops.TRANSPOSE, ops.EXPAND, ops.REPEAT)


@rule("MLB044", Level.ERROR, default_up_to=Extent.FUNCTION)
def unregistered_parameters(program: Program) -> Iterator[Report]:
    """A module holds layers or parameters that PyTorch does not register.

    Only modules and parameters that are assigned directly count. Those in a plain list, tuple or dict, and
    the plain tensor that `nn.Parameter(...).to(device)` returns, are missing from `parameters()` and
    `state_dict()`: they are never trained, saved or moved with the model.

    ## Example
    ```python
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = [nn.Linear(8, 8) for _ in range(3)]
    ```

    ## Fix
    ```python
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([nn.Linear(8, 8) for _ in range(3)])
    ```

    ## When to ignore
    When the layers are hidden on purpose, as a frozen teacher may be. Layers that are also registered, that
    belong to another model, or that stand alone in their container are not reported. Layers whose class is
    out of sight count only if the module calls them, and they are deep copies or go by a name like `blocks`.
    A library's whole network counts only if it is called.
    A move is reported only if the parameter's data is seen to be made on the CPU.
    """
    stores = [each for each in program.events(AttributeSet) if is_a_network(each.owner)]
    assigned = {each.value for each in stores}
    for store in stores:
        owner = store.owner
        if not isinstance(owner, Object) or not (owner.cls or outermost_built(store, owner).cls):
            continue
        if type(store.value) in (List, Tuple, Dict):
            yield from _plain_container(program, store, owner)
        elif (made := store.value.origin) and made.args and made.args[0].op == ops.NEW_PARAMETER:
            if (
                has_weights_to_learn(made.first)
                and made.first not in assigned
                and _is_loose(store, made.first)
            ):
                yield from _converted_parameter(store, made)


def _is_loose(store: AttributeSet, parameter: Value) -> bool:
    """It was made by the method that stores its result, and no network holds it in another way."""
    made = parameter.origin
    is_new = made is not None and all(map(made.inside, store.at.invocations[:1]))
    return is_new and parameter not in parts_of(store.owner)


def _plain_container(program: Program, store: AttributeSet, owner: Object) -> Iterator[Report]:
    container = store.value
    if _hides_one(container) or not (lost := unregistered_members(program, store, owner)):
        return
    if all(_is_kept_apart(program, each) for each in lost):
        return
    kind = "dict" if isinstance(container, Dict) else "tuple" if isinstance(container, Tuple) else "list"
    what = "Parameter" if lost[0].op == ops.NEW_PARAMETER else "Module"
    members = "layers" if what == "Module" else "parameters"
    holder = f"{what}{'Dict' if kind == 'dict' else 'List'}"
    yield Report(
        store.at,
        f"{quote(store.at.node, store.name)} is a plain {kind}, so its {members} "
        f"are never trained, saved or moved with the model; use nn.{holder}",
        [(lost[0].origin, "not registered")] if lost[0].origin else [],
        register_container(program, store, owner, holder),
    )


def _is_kept_apart(program: Program, member: Value) -> bool:
    """A frozen teacher, or a network that is given to an optimizer by itself."""
    frozen = (each.target for each in program.events(GradientSwitched) if each.on is False)
    given = (
        source.origin.first if source.origin and source.op == ops.PARAMETERS else source
        for each in program.events(ParametersGiven)
        for source in held_by(each.optimizer) or ancestors(each.parameters, _short_of_networks)
    )
    return any(member in each.options() for each in (*frozen, *given))


def _short_of_networks(value: Value) -> Iterable[Value]:
    return () if value.op == ops.PARAMETERS or is_a_network(value) else inputs_of(value)


def _hides_one(container: Value) -> bool:
    """A container of one item is the usual way to keep a module out of the tables on purpose."""
    if isinstance(container, Dict):
        return len(container.vars) == len(entries_of(container)) == 1
    return len(exact_items(container) or ()) == 1


def _only_moves(made: Call) -> bool:
    """`cuda()`, or a `to()` with no dtype, returns the parameter itself if that is on the device already."""
    return made.name in ("to", "cuda") and not any(
        isinstance(each, External) and each.root == "torch" for each in made.inputs[1:]
    )


def _starts_on_cpu(parameter: Value) -> bool:
    def sources(value: Value) -> Iterable[Value]:
        made = value.origin
        is_placed = made and ("device" in made.keywords or (made.op == ops.TO and _only_moves(made)))
        # The data of an earlier parameter has gone wherever its module was moved.
        is_taken_over = value.op == ops.NEW_PARAMETER and value is not parameter
        return () if is_placed or is_taken_over or value.op in CREATIONS else inputs_of(value)

    return any(
        each.origin and each.op in CREATIONS and "device" not in each.origin.keywords
        for each in ancestors(parameter, sources)
    )


def _converted_parameter(store: AttributeSet, made: Call) -> Iterator[Report]:
    name = quote(store.at.node, store.name)
    if made.is_method and made.name in _COPYING_METHODS:
        if _only_moves(made) and not _starts_on_cpu(made.first):
            return
        cause = f".{made.name}() turns the parameter into a plain tensor whenever it has to copy it"
    elif made.op in (*_ARITHMETIC, *_VIEWS):
        cause = "an operation on the parameter gives a plain tensor"
    else:
        return
    yield Report(
        store.at,
        f"{cause}, so {name} is not registered and never trained; make nn.Parameter(...) the outermost call",
        [(made, "the result is not a Parameter")],
    )
