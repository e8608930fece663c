"""Gymnasium's environments and Stable-Baselines3's buffers. They take arrays, and touch no network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Data, Object, Value, constant, exact_items
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.models.readers import only_reads

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_ENVIRONMENT = "gymnasium.Env"
_BOX = "gymnasium.spaces.Box"
_BUFFERS = "stable_baselines3.common.buffers.{,Dict}{Replay,Rollout}Buffer"
_REPLAY = "stable_baselines3.common.buffers.ReplayBuffer"
_SAMPLES = "stable_baselines3.common.type_aliases.ReplayBufferSamples"

registry.alias("gym", "gymnasium")
registry.SHIPPED.transparent.add("gymnasium")
registry.declare_class(_BOX, params="low high shape")
registry.declare_class(_BUFFERS, params="buffer_size observation_space action_space")

method(_BUFFERS, "add extend reset size compute_returns_and_advantage")(only_reads)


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
        field = samples.vars[name] = Data(vm.new_call(call.node, ops.NEW, [Const(name)]), (roles.TENSOR,))
        field.shape = None if sizes is None else Shape([batch, *sizes], False, call)
    return samples


def _observation_sizes(buffer: Value) -> list[int | None] | None:
    space = buffer.arguments["observation_space"] if buffer.arguments else None
    sizes = (
        exact_items(space.arguments["shape"]) if space and space.arguments and _BOX in space.types else None
    )
    return [size if isinstance(size := constant(each), int) else None for each in sizes] if sizes else None
