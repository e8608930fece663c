"""The JAX tables name what the installed libraries have, and say how it behaves."""

import inspect
import pkgutil

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.models import load_models
from flake8_mlbugs.models.jax.arrays import NEED_NUMBERS, REFUSE_LISTS
from flake8_mlbugs.models.jax.optimizers import STATEFUL, STATELESS

load_models()
LIBRARIES = ("jax.", "flax.", "optax.", "equinox.")
OWN = [
    (name, model)
    for name, models in registry.SHIPPED.functions.items()
    for model in models
    if name.startswith(LIBRARIES) and ".models.jax." in getattr(model.handler, "__module__", "")
]
MATRIX = jax.ShapeDtypeStruct((3, 3), jnp.float32)


def errors_of(function, first):
    """What the function raises while traced, for each number of arguments."""
    for rest in range(3):
        try:
            jax.eval_shape(lambda x, rest=rest: function(first(x), *[x] * rest), MATRIX)
            yield None
        except Exception as error:
            yield error


def test_every_function_and_class_exists():
    classes = [name for name in registry.SHIPPED.classes if name.startswith(LIBRARIES)]
    aliased = [name for name in registry.SHIPPED.aliases.values() if name.startswith(LIBRARIES)]
    assert len(OWN) > 200
    for name in {*dict(OWN), *classes, *aliased}:
        assert pkgutil.resolve_name(name) is not None


def test_parameters_are_where_the_tables_put_them():
    wrong = []
    for name, model in OWN:
        real = inspect.signature(pkgutil.resolve_name(name)).parameters
        if any(each.kind is each.VAR_KEYWORD for each in real.values()):
            continue
        for place, spellings in model.signature.values():
            if not set(spellings) & set(real if place is None else list(real)[place : place + 1]):
                wrong.append((name, spellings))
    assert wrong == []


@pytest.mark.filterwarnings("ignore")
def test_numpy_functions_refuse_tracers():
    refusals = jax.errors.TracerArrayConversionError | jax.errors.ConcretizationTypeError

    def refuses(name):
        errors = list(errors_of(pkgutil.resolve_name(f"numpy.{name}"), lambda x: x))
        return None not in errors and any(isinstance(each, refusals) for each in errors)

    assert [name for name in NEED_NUMBERS if not refuses(name)] == []
    assert next(errors_of(np.sum, lambda x: x)) is None


def test_jax_functions_refuse_lists():
    def refuses(name):
        errors = list(errors_of(pkgutil.resolve_name(f"jax.numpy.{name}"), lambda x: [x, x]))
        return None not in errors and any("list" in str(each) for each in errors)

    assert [name for name in REFUSE_LISTS if not refuses(name)] == []
    assert next(errors_of(jnp.stack, lambda x: [x, x])) is None


ARGUMENTS = {
    "optax.MultiSteps": (optax.sgd(0.1), 2),
    "optax.add_noise": (0.1, 0.5, 0),
    "optax.apply_every": (2,),
    "optax.noisy_sgd": (0.1, 0.1, 0.5, 0),
    "optax.scale_by_schedule": (optax.linear_schedule(1.0, 0.0, 4),),
    "optax.lbfgs": (0.1, 10, True, None),
}


def reads_its_state(name):
    """Whether the state is among what the updates are computed from. Nothing is compiled."""
    make = pkgutil.resolve_name(name)
    first = next(iter(inspect.signature(make).parameters.values()), None)
    needs_a_number = first and (first.default is first.empty or first.name == "learning_rate")
    transformation = make(*ARGUMENTS.get(name, (0.1,) if needs_a_number else ()))
    state = jax.eval_shape(transformation.init, MATRIX)
    trace = jax.make_jaxpr(lambda grads, state: transformation.update(grads, state, grads)[0])
    program = trace(MATRIX, state).jaxpr
    needed = set(map(id, program.outvars))
    for step in reversed(program.eqns):
        if not needed.isdisjoint(map(id, step.outvars)):
            needed.update(map(id, step.invars))
    return not needed.isdisjoint(map(id, program.invars[1:]))


def test_transformations_read_their_state_as_the_tables_say():
    assert [name for name in STATEFUL if not reads_its_state(name)] == []
    assert [
        name for name in (*STATELESS, "optax.sgd", "optax.scale_by_learning_rate") if reads_its_state(name)
    ] == []


def test_a_reference_is_mutable_under_jit():
    total = jax.new_ref(jnp.zeros(2))
    jax.jit(lambda x: total.__setitem__(0, x))(3.0)
    assert total[0] == 3


def test_a_draw_is_unrelated_to_draws_from_the_same_keys_subkeys():
    key = jax.random.key(0)
    rows = [jax.random.normal(each, (20_000,)) for each in (key, *jax.random.split(key))]
    assert np.abs(np.corrcoef(rows)[0, 1:]).max() < 0.03
