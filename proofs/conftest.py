import importlib
import importlib.util
import os
import sys
from unittest import mock

import pytest

# Some of Hugging Face's libraries report their use, even on local files.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
# Albumentations asks PyPI for its newest version when it is imported.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
# A proof that runs the command leaves the user's cache alone.
os.environ["MLBUGS_NO_CACHE"] = "1"


def pytest_configure():
    """Import torchvision without its compiled operators, which do not load beside another build of torch.

    No proof uses them. It goes first because Lightning and Transformers import it when it is installed.
    """
    if importlib.util.find_spec("torchvision"):
        with mock.patch("torch.library.register_fake", lambda *_, **__: lambda function: function):
            importlib.import_module("torchvision")


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """Its settings, and the loader that it last saw, are those of the process."""
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)
        state.GradientState._reset_state()
