"""Flax linen's module protocol: `setup`, `init` and `apply`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import truth_of
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.kinds import FALSE, Const, Data, Object, Tuple, Value, Wrapper, constant
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import StateCreated, Use
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.domain.streams import runs_without_noise, streams_read
from flake8_mlbugs.models.jax.keys import use_keys
from flake8_mlbugs.models.jax.layers import LINEN

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_OPTIONS = ("rngs", "method", "mutable", "capture_intermediates")

registry.operation(ops.KEY_FRESH, types=LINEN, methods="make_rng", params="self name", gives=JAX_ARRAY)
registry.operation(ops.FLAX_PARAMETER, types=LINEN, methods="param", params="self name", gives=JAX_ARRAY)


@method(LINEN, "__init__")
def _set_up(vm: Interpreter, call: Call) -> None:
    """Flax runs `setup` before the first use of a module, and nothing can tell that from at once."""
    module = call.args[0]
    if isinstance(module, Object) and module.cls and find_member(vm, module.cls.lineage, "setup"):
        vm.call_method(module, "setup", vm.new_call(call.node, ops.UNNAMED, []))


@method(LINEN, "init init_with_output", params="self rngs", op=ops.FLAX_INIT)
def _init(vm: Interpreter, call: Call) -> Value:
    use_keys(vm, call, call["rngs"], Use.INIT)
    vm.emit(StateCreated(call))
    return vm.derive(call, ())


@method(LINEN, "apply", params="self variables", op=ops.FLAX_APPLY)
def _apply(vm: Interpreter, call: Call) -> Value:
    module, options = call.args[0], call.keywords
    if "rngs" in options and not runs_without_noise(call):
        for key in dict.fromkeys(streams_read(options["rngs"])):
            use_keys(vm, call, key, Use.HANDED)
    inner = call.with_args(call.args[2:], {name: options[name] for name in options if name not in _OPTIONS})
    inner.previous = vm.tail
    chosen = options.get("method") or Const("__call__")
    if isinstance(name := constant(chosen), str):
        result = vm.call_method(module, name, inner)
    elif isinstance(chosen, Method):
        result = vm.call(chosen, inner)
    elif isinstance(chosen, (Function, Wrapper)):
        result = vm.call(Method(chosen, module), inner)
    else:
        return Data(call)
    mutable = options.get("mutable", FALSE)
    with_state = True if isinstance(mutable, (Object, Tuple)) else truth_of(mutable)
    if with_state is None or "capture_intermediates" in options:
        return Data(call)
    return Tuple((result, Data(call))) if with_state else result
