from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    WEIGHTED,
    Appended,
    Applied,
    AttributeSet,
    Dispatched,
    Forward,
    ItemSet,
    Step,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.modes import (
    SETTING_WEIGHTS,
    built_within,
    freshly_built,
    module_methods,
    running_method,
    runs_on_each_batch,
)
from flake8_mlbugs.queries.paths import Invocation, Site, inside, is_under_a_shape_test
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import covers, has_weights_to_learn, may_update, overlap, parts_of
from flake8_mlbugs.queries.values import Object, Value
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.mode._wording import label_of

_REGISTERING = (Op(".add_module"), Op(".register_module"), Op(".register_parameter"))


@rule("MLB045", Level.ERROR)
def layer_built_in_forward(program: Program) -> Iterator[Report]:
    """A layer with parameters is built inside `forward`.

    It gets new random weights on every call. The optimizer does not hold them and the checkpoint does not
    save them, so the layer never learns and the output differs from call to call.

    ## Example
    ```python
    class Net(nn.Module):
        def forward(self, x):
            return nn.Linear(8, 2)(x)
    ```

    ## Fix
    ```python
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(8, 2)

        def forward(self, x):
            return self.head(x)
    ```

    ## When to ignore
    For a random projection that is meant to change. A layer whose weights are then assigned or loaded, and
    one that is built once before the optimizer is, are not reported. Nor is a slice or a wrapper of layers
    that the module already has.
    """
    reported: list[Value] = []
    for applied, method in program.shared(freshly_built):
        layer = applied.module
        if not layer.origin or layer.op == ops.COPY or any(covers(each, layer) for each in reported):
            continue
        reported.append(layer)
        if not _has_new_weights(layer, method) or _has_assigned_weights(layer):
            continue
        if not program.never(SETTING_WEIGHTS, of=layer, between=inside(applied.at.entry, applied.at)):
            continue
        name, where = label_of(layer), method.function.name
        kept = _kept_for_later_calls(program, layer, method)
        if kept is None:
            if not runs_on_each_batch(program, applied.at) or _is_only_offered_by_a_factory(
                program, applied, method
            ):
                continue
            yield Report(
                layer.origin,
                f"{name} is built inside {where}, so it has new weights on every call and never "
                "learns; build it in __init__",
                [(applied.at, "it is applied here")],
                cause=(method.function.node, name) if getattr(layer, "cls", None) else None,
            )
        elif not is_under_a_shape_test(layer.origin) and (step := _misses_it(program, kept)):
            yield Report(
                layer.origin,
                f"{name} is built inside {where}, after the optimizer has collected the parameters, so it "
                "never learns; build it in __init__",
                [(step.optimizer.origin or step.at, "the optimizer is built here")],
            )
    yield from _fresh_parameters(program)


def _fresh_parameters(program: Program) -> Iterator[Report]:
    for call in program.calls(ops.NEW_PARAMETER):
        method, parameter = running_method(call), call.result
        if method and method.function.name == "forward" and parameter and call.first.op == ops.RANDOM:
            if has_weights_to_learn(parameter) and not _kept_for_later_calls(program, parameter, method):
                yield Report(
                    call,
                    f"{label_of(parameter)} is built inside forward, so it has new random values on every "
                    "call and never learns; build it in __init__",
                )


def _has_new_weights(layer: Value, method: Invocation) -> bool:
    leaves = (
        each for each in built_within(method, layer) if WEIGHTED in each.types or each.op == ops.NEW_PARAMETER
    )
    return has_weights_to_learn(layer) and any(map(has_weights_to_learn, leaves))


def _is_only_offered_by_a_factory(program: Program, applied: Applied, method: Invocation) -> bool:
    """A general factory offers it beside layers with no weights, and nothing shows that it is asked for."""
    made = applied.module.origin
    assert made
    if not any(
        each.function.owner is None and made.guards_within(each) for each in made.invocations_within(method)
    ):
        return False
    menus = (each.choice.options() for each in program.events(Dispatched))
    return any(applied.module in each and not all(map(has_weights_to_learn, each)) for each in menus)


def _has_assigned_weights(layer: Value) -> bool:
    parts = [layer] if getattr(layer, "cls", None) else parts_of(layer)
    return any(isinstance(each, Object) and not each.cls and "weight" in each.vars for each in parts)


def _kept_for_later_calls(program: Program, layer: Value, method: Invocation) -> Site | None:
    """Where it is stored on the module, if that happens on some calls only, or in a set-up method."""
    run = method.root
    writes: list[AttributeSet | ItemSet | Appended]
    writes = [
        *program.events(AttributeSet, run),
        *program.events(ItemSet, run),
        *program.events(Appended, run),
    ]
    stores = [each.at for each in writes if roles.MODULE in each.owner.types and covers(each.value, layer)]
    stores += [each for each in program.calls(*_REGISTERING) if layer in each.inputs]
    is_forward = any(each.function.name == "forward" for each in (method, *module_methods(method.at)))
    return next((each for each in stores if each.guards_within(method) or not is_forward), None)


def _misses_it(program: Program, kept: Site) -> Step | None:
    """A step by an optimizer that was built for the model before the model's first call."""
    forward = kept.ambient.get(FORWARD)
    if forward is None:
        return None
    model = forward.root.module
    first_call = min(each.at.born for each in program.events(Forward) if overlap(each.module, model))
    steps = [each for each in program.events(Step, kept.entry) if may_update(each.optimizer, model)]
    return steps[0] if steps and all(each.optimizer.born < first_call for each in steps) else None
