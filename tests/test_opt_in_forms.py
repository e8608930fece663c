"""A default rule may keep its less certain forms for those who ask."""

import pytest
from helpers import lint, write_project
from helpers.command import mlbugs
from helpers.fixtures import FIXTURES, Program

LOOP = """
import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

for x, y in DataLoader({}, 32):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(x), {}).backward()
    optimizer.step()
"""
FILES = {"certain.py": LOOP.format("ImageFolder(root)", "y"), "likely.py": LOOP.format("rows", "y")}
CERTAIN, LIKELY = ("certain.py", "warning"), ("likely.py", "info")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [CERTAIN]),
        ("--select=MLB06", [CERTAIN]),
        ("--select=MLB067", [CERTAIN, LIKELY]),
        ("--extend-select=training-never-shuffles", [CERTAIN, LIKELY]),
        ("--all-rules", [CERTAIN, LIKELY]),
        ("--ignore=MLB067", []),
    ],
)
def test_which_forms_a_selection_gives(tmp_path, options, expected):
    found = mlbugs(
        "check", "--output-format=json", *options.split(), cwd=write_project(tmp_path, FILES)
    ).json()
    own = [each for each in found if each["code"] == "MLB067"]
    assert [(each["filename"].rpartition("/")[2], each["severity"]) for each in own] == expected


def test_folders_whose_labels_are_not_learnt_are_not_certain():
    assert lint(LOOP.format("ImageFolder(root)", "x")) == []


@pytest.mark.parametrize(
    ("name", "is_certain"),
    [
        ("leakage/selection_on_test_rows/reported.py", True),
        ("leakage/selection_on_test_rows/epochs.py", True),
        ("leakage/selection_on_test_rows/trainer.py", True),
        ("leakage/selection_on_test_rows/leaks.py", False),
        ("data/training_never_shuffles/sorted_by_class.py", True),
        ("data/training_never_shuffles/forms.py", False),
    ],
)
def test_the_default_gives_just_the_certain_fixtures(name, is_certain):
    program = Program(FIXTURES / name)
    [source] = program.files().values()
    rows = [each.location.row for each in lint(source)]
    assert rows == [row for _, row, _ in program.expected() if is_certain]
