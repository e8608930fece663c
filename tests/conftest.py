import logging
import os
import tempfile

import pytest

from flake8_mlbugs.cache.location import CACHE_DIR, NO_CACHE


def pytest_configure(config):
    """The tests, and the processes that they start, have a cache of their own: never the user's."""
    folder = tempfile.TemporaryDirectory(prefix="mlbugs-test-cache-")
    config.add_cleanup(folder.cleanup)
    os.environ.update({CACHE_DIR: folder.name, NO_CACHE: "0"})


@pytest.fixture(autouse=True)
def quiet_log():
    """`mlbugs -v` turns the log on for the rest of its process."""
    yield
    log = logging.getLogger("flake8_mlbugs")
    log.handlers.clear()
    log.setLevel(logging.NOTSET)
