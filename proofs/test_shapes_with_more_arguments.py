"""Each function in the shape tables, called in every way that a search of its parameters finds to work.

JAX, TensorFlow and Keras are slow to call, so only some of their functions are tried, and none of PyTorch's
layers. Set ALL_FUNCTIONS to try everything.
"""

import importlib
import os

import pytest
from argument_search import working_calls
from helpers.shapes import listing_of
from test_shapes_against_the_libraries import agrees

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles
from flake8_mlbugs.models import load_models

EVERYTHING = bool(os.environ.get("ALL_FUNCTIONS"))
LIBRARIES = {
    "numpy": ("import numpy, numpy as xp; whole = int", roles.NDARRAY, ""),
    "scipy": ("import scipy.special, numpy as xp; whole = int", None, ""),
    "torch": ("import torch, torch as xp; whole = torch.long", roles.TENSOR, ""),
    "jax": (
        "import jax, jax.scipy.special, jax.numpy as xp; whole = int",
        roles.JAX_ARRAY,
        "numpy.zeros_like numpy.repeat nn.elu nn.softmax nn.logsumexp",
    ),
    "tensorflow": ("import tensorflow, tensorflow as xp; whole = 'int32'", None, "constant math.reduce_std"),
    "keras": ("import keras, numpy as xp; whole = int", None, "ops.one_hot ops.max ops.argmax"),
}


def modelled(library, array_type):
    load_models()
    ops = {
        op
        for op, found in registry.SHIPPED.refiners.items()
        if any(".shapes." in f.__module__ for f in found)
    }
    names = [
        name for name, models in registry.SHIPPED.functions.items() if any(each.op in ops for each in models)
    ]
    methods = [
        f"xp.ones((2, 3)).{name}"
        for (owner, name), models in registry.SHIPPED.methods.items()
        if owner == array_type and any(each.op in ops for each in models)
    ]
    return [name for name in (*names, *ops) if name.startswith(f"{library}.")] + methods


def exists(name, namespace):
    try:
        return callable(eval(name, namespace))
    except AttributeError:
        return False


def wrong_shapes(header, calls):
    """The calls whose inferred shape is wrong, and the number that have one."""
    listing, real = listing_of("\n".join([header, *(f"x = {each}" for each in calls)])), list(calls.items())
    wrong = [(*real[each.location.row - 2], "MLB012") for each in listing.clashes]
    inferred = [(*real[each.location.row - 2], each.shapes[0]) for each in listing.assignments]
    # A size that has only a name, such as `B`, claims no number.
    known = [
        (call, actual, tuple(each if isinstance(each, int) or each == "..." else None for each in shape))
        for call, actual, shape in inferred
        if shape is not None
    ]
    return wrong + [each for each in known if not agrees(each[2], each[1], 0)], len(known)


def check(header, callees, inputs=("",), **options):
    namespace, wrong, known, tried = {}, [], 0, 0
    exec(header, namespace)
    for callee in (each for each in sorted(set(callees)) if exists(each, namespace)):
        for then in inputs:
            calls = working_calls(callee, namespace, then, **options)
            mistakes, count = wrong_shapes(header, calls)
            wrong, known, tried = wrong + mistakes[:2], known + count, tried + len(calls)
    assert wrong == []
    assert known > 0.2 * tried


@pytest.mark.parametrize("library", LIBRARIES)
def test_no_argument_makes_an_inferred_shape_wrong(library):
    header, array_type, some = LIBRARIES[library]
    chosen = [f"{library}.{name}" for name in some.split()]
    options = {"run": importlib.import_module("jax").eval_shape} if library == "jax" else {}
    check(header, modelled(library, array_type) if EVERYTHING or not chosen else chosen, **options)


@pytest.mark.skipif(not EVERYTHING, reason="a long search")
def test_no_setting_of_a_layer_makes_an_inferred_shape_wrong():
    load_models()
    layers = [
        name
        for name in registry.SHIPPED.classes
        if name.rpartition(".")[0] == "torch.nn" and roles.MODULE in registry.SHIPPED.types_of(name)
        if "Transformer" not in name
    ]
    check(LIBRARIES["torch"][0], layers, ("(xp.ones((3, 2, 6)))", "(xp.ones((3, 2, 6, 2)))"))
