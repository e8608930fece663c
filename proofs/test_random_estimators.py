"""Each estimator that MLB821 reports draws from the global generator unless it is given a seed."""

import importlib
import inspect

import pytest

from flake8_mlbugs.queries.training.seeds import RANDOM_ESTIMATORS


@pytest.mark.parametrize("name", sorted(RANDOM_ESTIMATORS))
def test_random_state_is_none_by_default(name):
    module, _, cls = name.rpartition(".")
    assert (
        inspect.signature(getattr(importlib.import_module(module), cls)).parameters["random_state"].default
        is None
    )
