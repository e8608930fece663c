"""Headless Neovim, set up with the very lines of docs/editors.md, on the demo project."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.fixtures import REPOSITORY

pytestmark = pytest.mark.skipif(shutil.which("nvim") is None, reason="no Neovim is installed")


def test_a_session(tmp_path):
    project = shutil.copytree(REPOSITORY / "examples/demo", tmp_path / "demo")
    (project / "pyproject.toml").touch()
    [set_up] = re.findall(r"```lua\n(.*?)```", (REPOSITORY / "docs/editors.md").read_text(), re.DOTALL)
    (tmp_path / "init.lua").write_text(set_up)
    homes = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("CONFIG", "DATA", "STATE", "CACHE")}
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        ["nvim", "--headless", "-u", tmp_path / "init.lua", "-l", Path(__file__).with_name("neovim.lua")],
        cwd=project,
        env={**os.environ, **homes, "PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)

    assert seen["opened"] == ["MLB001", "MLB020", "MLB040"]
    assert "model.py:12" in seen["trail"]
    assert seen["underlined"] == "self.optimizer.step()"
    assert "probabilities, from softmax (churn/model.py line 12)" in seen["hover"]
    assert seen["hints"] == [": [B]"]
    assert seen["half_typed"] == seen["opened"]
    assert seen["model_edited"] == ["MLB001", "MLB040"]
    assert seen["offered"][0].endswith("(changes results)")
    assert seen["fixed"] == ["MLB040"]
    assert "            self.optimizer.zero_grad()" in seen["lines"]
    assert seen["ignored"] == []
    assert seen["exit"] == 0
