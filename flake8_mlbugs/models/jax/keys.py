"""`jax.random`: how keys are made, and what uses one up."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Dict, Object, Value, contents_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import KeyUsed, Use
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.models.shapes.creation import sized

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SHAPE_FIRST = "normal uniform bits cauchy exponential gumbel laplace logistic maxwell rademacher randint"
_OTHER_SAMPLERS = (
    "ball bernoulli beta binomial categorical chisquare choice dirichlet double_sided_maxwell f gamma "
    "generalized_normal geometric loggamma lognormal multinomial multivariate_normal orthogonal pareto "
    "permutation poisson rayleigh t triangular truncated_normal wald weibull_min"
)

_INITIALISER = "<initialiser>"

registry.alias("flax.{linen,nnx}.initializers", "jax.nn.initializers")
registry.operation(ops.KEY_FROM_SEED, functions="jax.random.{PRNGKey,key}", params="seed", gives=JAX_ARRAY)
registry.operation(ops.KEY_FRESH, functions="jax.random.clone", params="key", gives=JAX_ARRAY)


def use_keys(vm: Interpreter, call: Call, given: Value | None, how: Use) -> None:
    """Use up a key, or each key of a dict of named streams."""
    for key in dict.fromkeys(contents_of(given) if isinstance(given, Dict) else [given]):
        if isinstance(key, Data):
            vm.emit(KeyUsed(call, key, how))


@function("jax.random.fold_in", params="key data", op=ops.KEY_FOLD_IN)
def _fold_in(vm: Interpreter, call: Call) -> Value:
    """Keys are told apart by the two arguments, so these are put in their places."""
    call.args, call.keywords = [call["key"] or Data(), call["data"] or Data()], {}
    return vm.derive(call, (JAX_ARRAY,))


@function("jax.random.split", params="key num", op=ops.KEY_SPLIT)
def _split(vm: Interpreter, call: Call) -> Value:
    use_keys(vm, call, call["key"], Use.SPLIT)
    return vm.derive(call, (JAX_ARRAY,))


@function([f"jax.random.{name}" for name in _SHAPE_FIRST.split()], params="key shape")
@function([f"jax.random.{name}" for name in _OTHER_SAMPLERS.split()], params="key")
def _draw(vm: Interpreter, call: Call) -> Value:
    use_keys(vm, call, call["key"], Use.DRAW)
    result = vm.derive(call, (JAX_ARRAY,))
    if "shape" in call.signature and not call.is_method:
        result.shape = sized(call, "shape", 1, spread=False)
    return result


@function("jax.nn.initializers.{normal,uniform,truncated_normal,orthogonal,variance_scaling}")
@function("jax.nn.initializers.{glorot,xavier,he,kaiming,lecun}_{normal,uniform}")
def _initialiser(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_INITIALISER,))


@method(_INITIALISER, "__call__", params="self key shape")
def _initialise(vm: Interpreter, call: Call) -> Value | None:
    return _draw(vm, call)
