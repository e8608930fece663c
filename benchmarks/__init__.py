"""Measurements of accuracy and speed. Run them with scripts/benchmark."""

import os

# No run reads or writes the user's cache. One that measures the cache names a folder, which overrules this.
if "PYTEST_VERSION" not in os.environ:  # the tests have a cache of their own
    os.environ["MLBUGS_NO_CACHE"] = "1"
