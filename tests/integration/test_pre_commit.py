"""The hook in .pre-commit-hooks.yaml, installed and run by the real pre-commit."""

import os
import re
import subprocess
import sys

import pytest
from helpers import write_project
from helpers.checkout import snapshot
from helpers.command import BUG_ROW, NEVER_CLEARED, SOFTMAX_PROJECT, notebook
from helpers.repositories import committed, edit, git


@pytest.fixture(scope="module")
def hooks(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("hooks") / "checkout")


@pytest.fixture
def environment(tmp_path):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return inherited | {"PRE_COMMIT_HOME": str(tmp_path / "home")}


def test_try_repo_checks_scripts_and_notebooks_and_honours_excludes(tmp_path, hooks, environment):
    files = {"loop.py": NEVER_CLEARED, "old/loop.py": NEVER_CLEARED, "n.ipynb": notebook(NEVER_CLEARED)}
    root = write_project(tmp_path / "user", {**files, "pyproject.toml": "[tool.ruff]\nexclude = ['old']"})
    for arguments in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    run = subprocess.run(
        [sys.executable, "-m", "pre_commit", "try-repo", hooks, "mlbugs", "--all-files"],
        cwd=root,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1, run.stdout + run.stderr
    assert f"--> loop.py:{BUG_ROW}:5" in run.stdout
    assert f"--> n.ipynb:cell 1:{BUG_ROW}:5" in run.stdout
    assert "Found 2 problems." in run.stdout


HYDRA_APP = """
    import hydra, torch

    @hydra.main(config_path="conf", config_name="config")
    def main(cfg):
        torch.nn.CrossEntropyLoss()(hydra.utils.instantiate(cfg.model)(x), y)

    main()
"""


def test_a_commit_fails_on_what_it_causes_in_files_that_it_does_not_touch(tmp_path, hooks, environment):
    softmax = SOFTMAX_PROJECT["net.py"]
    logits = softmax.replace(".softmax(dim=1)", "")
    revision = git(hooks, "rev-parse", "HEAD").stdout.strip()
    config = f"repos:\n- repo: {hooks}\n  rev: {revision}\n  hooks:\n  - id: mlbugs\n"
    files = {**SOFTMAX_PROJECT, "net.py": logits, "soft.py": softmax, "old.py": NEVER_CLEARED}
    files |= {"app.py": HYDRA_APP, "conf/config.yaml": "model:\n  _target_: plain.Net\n", "plain.py": logits}
    root = committed(tmp_path / "user", {**files, ".pre-commit-config.yaml": config})
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=root, env=environment, check=True)

    def refused_for(change):
        git(edit(root, change), "add", "--", *change)
        run = git(root, "commit", "-m", "Change", check=False, env=environment)
        named = re.findall(r"^ *--> (\S+?):", run.stderr, re.MULTILINE)[:1]
        assert bool(run.returncode) == bool(named), run.stderr
        git(root, "reset", "--hard")
        return named

    assert refused_for({"net.py": softmax}) == ["train.py"]
    assert refused_for({"conf/config.yaml": "model:\n  _target_: soft.Net\n"}) == ["app.py"]
    edit(root, {"scratch.py": NEVER_CLEARED + "from net import Net\nNet()\n"})
    assert refused_for({"README.md": "Hello"}) == []
    assert refused_for({"net.py": softmax, "net/__init__.py": logits}) == []
    assert refused_for({"net/__init__.py": None}) == ["train.py"]
