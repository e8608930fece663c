"""The tables for pandas, scikit-learn and their kin agree with the installed libraries."""

import inspect
import pkgutil

import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles
from flake8_mlbugs.models import load_models
from flake8_mlbugs.models.pandas.frames import OWN_METHODS, SHARED_METHODS

load_models()
ROOTS = ("sklearn.", "imblearn.", "category_encoders.", "xgboost.", "lightgbm.", "pandas.")
METHODS_OF = {
    roles.STEP: "fit_transform",
    roles.ESTIMATOR: "fit",
    roles.SAMPLER: "fit_resample",
}


def assert_positions(function, signature):
    """Each parameter that is bound by position has one of its spellings there, or is keyword-only."""
    parameters = inspect.signature(function).parameters
    positional = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    for place, spellings in signature.values():
        if place is not None and place < len(positional):
            assert positional[place] in spellings, f"{function.__qualname__}: {positional[place]} at {place}"


@pytest.mark.parametrize("name", [name for name in registry.SHIPPED.classes if name.startswith(ROOTS)])
def test_class_has_its_role(name):
    real, types = pkgutil.resolve_name(name), registry.SHIPPED.types_of(name)
    for role, method in METHODS_OF.items():
        assert role not in types or hasattr(real, method)
    if roles.CLASSIFIER in types:
        required = [
            each for each in inspect.signature(real).parameters.values() if each.default is each.empty
        ]
        assert hasattr(real, "predict") if required else is_classifier(real())
    assert_positions(real, registry.SHIPPED.constructor_signature(types))


@pytest.mark.parametrize("name", [name for name in registry.SHIPPED.functions if name.startswith(ROOTS)])
def test_function_takes_its_parameters(name):
    for model in registry.SHIPPED.functions[name]:
        assert_positions(pkgutil.resolve_name(name), model.signature)


@pytest.mark.parametrize("name", registry.split([*OWN_METHODS, *SHARED_METHODS]))
def test_frame_method_takes_its_parameters(name):
    assert_positions(getattr(pd.DataFrame, name), registry.SHIPPED.methods[roles.TABLE, name][0].signature)
