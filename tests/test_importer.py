"""The command's own importer never runs stale or broken bytecode."""

import os
import shutil
import subprocess
import sys

from helpers.fixtures import REPOSITORY

SHOW = """
from flake8_mlbugs import importer
importer.install()
from flake8_mlbugs import sample
print(sample.VALUE, type(sample.__loader__).__name__, sample.where.__code__.co_filename == sample.__file__)
"""


def test_it_notices_edits_moves_and_broken_bytecode(tmp_path):
    package = tmp_path / "first" / "flake8_mlbugs"
    package.mkdir(parents=True)
    for name in ("__init__.py", "importer.py"):
        shutil.copy(REPOSITORY / "flake8_mlbugs" / name, package)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

    def shown(package):
        command = [sys.executable, "-c", SHOW]
        return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()

    for value in ("1", "22"):
        (package / "sample.py").write_text(f"VALUE = {value}\ndef where(): ...\n")
        assert shown(package) == shown(package) == [value, "_Loader", "True"]
    moved = package.parent.rename(tmp_path / "second") / package.name
    assert shown(moved) == ["22", "_Loader", "True"]
    [bytecode] = moved.glob("__pycache__/sample.*.pyc")
    bytecode.write_bytes(b"")
    assert shown(moved) == ["22", "_Loader", "True"]
