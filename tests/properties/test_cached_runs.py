"""After random edits, renames, additions and deletions, cached findings and gaps equal cold ones."""

import os
import random

import pytest
from helpers.changing_projects import PROJECTS
from helpers.projects import write_project

from flake8_mlbugs import check_paths, explain_paths
from flake8_mlbugs.source import workspace

ROUNDS = 200 if os.environ.get("PROPERTY_EXHAUSTIVE") else 20
SETTINGS = {
    "pyproject.toml": [
        None,
        "",
        *(f"[tool.mlbugs]\n{each}\n" for each in ("ignore=['MLB001']", "preview=true")),
    ],
    "runs/pyproject.toml": [None, ""],
}


def change_something(root, versions, chance):
    name = chance.choice([*versions, *versions, *SETTINGS])
    path, text = root / name, chance.choice((versions | SETTINGS)[name])
    others = sorted(each for each in root.rglob(f"*{path.suffix}") if each != path)
    folders = sorted(each for each in root.iterdir() if each.is_dir() and each.name != ".git")
    if folders and chance.random() < 0.1:
        folder = chance.choice(folders)
        other = folder.with_name(folder.name[:-1] if folder.name.endswith("_") else f"{folder.name}_")
        if not other.exists():
            folder.rename(other)
    elif others and chance.random() < 0.15:
        path.parent.mkdir(parents=True, exist_ok=True)
        chance.choice(others).replace(path)
    elif text is None:
        path.unlink(missing_ok=True)
    else:
        write_project(root, {name: text})


@pytest.mark.parametrize("kind", PROJECTS)
def test_cached_runs_equal_cold_ones(tmp_path, monkeypatch, kind):
    versions, chance = PROJECTS[kind], random.Random(kind + os.environ.get("PROPERTY_SEED", ""))
    root = write_project(tmp_path / "project", {name: texts[-1] for name, texts in versions.items()})
    outcomes = set()
    for number in range(ROUNDS):
        # Half of the runs trust stamps, as if the last edit were long ago.
        monkeypatch.setattr(workspace, "_SETTLED_NS", chance.choice([0, 10**12]))
        run = explain_paths if number % 4 == 3 else check_paths
        # A run over a part leaves the other entries to grow older.
        paths = chance.choice([root, root, chance.choice(sorted(root.rglob("*.py")))])
        cold = run(paths)
        assert run(paths, cache=tmp_path / "cache") == cold, number
        outcomes.add(repr(cold))
        for _ in range(chance.choice([1, 2])):
            change_something(root, versions, chance)
    assert len(outcomes) > 3
