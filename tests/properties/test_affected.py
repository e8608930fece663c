"""After a random edit of a random project, `--affected` checks each file whose findings changed."""

import os
import random

import pytest
from helpers.changing_projects import PROJECTS
from helpers.command import check_json, mlbugs
from helpers.repositories import committed, edit

EDITS = 25


def findings(root, *options):
    found = {}
    for each in check_json(*options, cwd=root):
        found.setdefault(os.path.relpath(each["filename"], root), []).append(each)
    return found


@pytest.mark.parametrize("kind", PROJECTS)
def test_no_dependent_is_missed(tmp_path, kind):
    versions, chance = PROJECTS[kind], random.Random(kind)
    files = {name: chance.choice(texts) for name, texts in versions.items()}
    before = findings(committed(tmp_path, files))
    elsewhere = 0
    for _ in range(EDITS):
        names = chance.sample(
            [name for name, texts in versions.items() if len(texts) > 1], chance.choice([1, 1, 2])
        )
        change = {
            name: chance.choice([each for each in versions[name] if each != files[name]]) for name in names
        }
        files |= change
        after = findings(edit(tmp_path, change))
        changed = {name for name, text in files.items() if text and before.get(name) != after.get(name)}
        checked = mlbugs("check", "--affected", "--show-files", *change, cwd=tmp_path).out.split()
        assert changed <= set(checked), change
        elsewhere += bool(changed - change.keys())
        gained = {name for name in after.keys() - before.keys() if name not in change}
        assert gained <= findings(tmp_path, "--since=HEAD").keys() <= changed | change.keys(), change
        before = after
        committed(tmp_path, {})
    assert elsewhere or kind in ("callers", "tables", "registries")
