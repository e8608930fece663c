"""Gymnasium's environments and Stable-Baselines3's buffers. They take arrays, and touch no network."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.notes import Appended
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.kinds import FALSE, Const, Data, Object, Tuple, Value, constant, exact_items
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.models.readers import only_reads
from flake8_mlbugs.source.bindings import targets_of
from flake8_mlbugs.source.syntax import nodes_in

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_ENVIRONMENT = "gymnasium.Env"
_BOX = "gymnasium.spaces.Box"
_BUFFERS = "stable_baselines3.common.buffers.{,Dict}{Replay,Rollout}Buffer"
_REPLAY = "stable_baselines3.common.buffers.ReplayBuffer"
_INSIDE = "inside an environment"
_UNTRUNCATED = "<results of a step with no time limit>"
_FIELDS = {"obs": "observations", "next_obs": "next_observations", "reward": "rewards", "done": "dones"}
_SAMPLES = "stable_baselines3.common.type_aliases.ReplayBufferSamples"

registry.alias("gym", "gymnasium")
registry.SHIPPED.transparent.add("gymnasium")
registry.declare_class(_BOX, params="low high shape")
registry.declare_class(_BUFFERS, params="buffer_size observation_space action_space")

method(_BUFFERS, "add extend reset size compute_returns_and_advantage")(only_reads)


@method(_ENVIRONMENT, "<step> <reset>")
def _own_environment(vm: Interpreter, call: Call) -> Value | None:
    """The project's own environment is run, and gives results as any other does, each one of its kind."""
    environment, name = call.args[0], call.name.strip("<>")
    if _INSIDE in vm.context.ambient:
        return None
    with vm.ambient(**{_INSIDE: call}):
        vm.call_method(environment, name, call.with_args(call.args[1:]))
    call.name, call.op = name, ops.Op(f".{name}")
    own = vm.attribute(environment, name, call.node)
    is_unlimited = (
        isinstance(own, Method) and isinstance(own.function, Function) and _has_no_time_limit(own.function)
    )
    return vm.derive(call, (_UNTRUNCATED,) if is_unlimited else ())


def _has_no_time_limit(step: Function) -> bool:
    """No comparison sets its fourth result. That goes by syntax: a run sees only an episode's first step."""
    nodes = list(nodes_in([step.node]))
    results = [getattr(each.value, "elts", []) for each in nodes if isinstance(each, ast.Return)]
    if not results or any(len(each) != 5 for each in results):
        return False
    flags = [each[3] for each in results]
    names = {each.id for each in flags if isinstance(each, ast.Name)}
    for each in nodes:
        if any(getattr(target, "id", None) in names for target in targets_of(each)):
            flags.append(getattr(each, "value", each))
    counted = [each for each in nodes if isinstance(each, ast.If) and _compares(each.test)]
    after_a_count = set(nodes_in(counted))
    literals = [each for each in flags if getattr(each, "id", None) not in names]
    return all(
        isinstance(each, ast.Constant) and not (each.value and each in after_a_count) for each in literals
    )


def _compares(test: ast.expr) -> bool:
    return any(isinstance(each, ast.Compare) for each in nodes_in([test]))


@method(_UNTRUNCATED, "__unpack__")
def _untruncated(vm: Interpreter, call: Call) -> Value | None:
    if constant(call.args[1]) != 5:
        return None
    parts = [Data(vm.new_call(call.node, ops.UNPACK, [call.args[0], Const(place)])) for place in range(5)]
    return Tuple((*parts[:3], FALSE, parts[4]))


@method(_REPLAY, "add", params="self obs next_obs action reward done", first=True)
def _store(vm: Interpreter, call: Call) -> None:
    for name, field in _FIELDS.items():
        if isinstance(buffer := call.args[0], Object) and (given := call[name]):
            vm.emit(Appended(call, _column(buffer, field), given))


def _column(buffer: Object, field: str) -> Value:
    """Stands for all that is stored under one field."""
    return buffer.vars.setdefault(f"<{field}>", Data())


@function("gymnasium.{make,make_vec} gymnasium.vector.make")
def _make(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_ENVIRONMENT,))


@method(_REPLAY, "sample", params="self batch_size")
def _sample(vm: Interpreter, call: Call) -> Value:
    """Rewards and ends of episodes come as columns."""
    size = call.const("batch_size")
    batch = Axis(size if isinstance(size, int) else None, Role.BATCH, call)
    observed = _observation_sizes(call.args[0])
    samples = Object(call, (_SAMPLES,))
    fields = {"observations": observed, "next_observations": observed, "rewards": [1], "dones": [1]}
    for name, sizes in {**fields, "actions": [None]}.items():
        stored = _column(buffer, name) if isinstance(buffer := call.args[0], Object) else Data()
        field = samples.vars[name] = Data(vm.new_call(call.node, ops.TENSOR, [stored]), (roles.TENSOR,))
        field.shape = None if sizes is None else Shape([batch, *sizes], False, call)
    return samples


def _observation_sizes(buffer: Value) -> list[int | None] | None:
    space = buffer.arguments["observation_space"] if buffer.arguments else None
    sizes = (
        exact_items(space.arguments["shape"]) if space and space.arguments and _BOX in space.types else None
    )
    return [size if isinstance(size := constant(each), int) else None for each in sizes] if sizes else None
