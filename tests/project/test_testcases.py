"""Tests are skipped; the training code beside them is not."""

import ast

import pytest
from helpers import codes, lint, write_project
from helpers.command import NEVER_CLEARED, mlbugs

from flake8_mlbugs.source.testcases import find_tests

FIT = """
import torch

def fit(model, loader):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x, y in loader:
        torch.nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
"""
BUG = "torch.nn.functional.cross_entropy(torch.randn(8, 3).softmax(1), y)"
BUGGY_TEST = f"def test_loss():\n    assert {BUG}\n"
TESTS = [
    "def test_a(): assert f()",
    "async def test_a(model): torch.testing.assert_close(model(x), y)",
    "import pytest\ndef test_a(): f()",
    "import pytest\ndef test_a(): f()\nif __name__ == '__main__': test_a()",
    "from pytest import fixture as given\n@given(scope='module')\ndef model(): return 1",
    "from unittest import TestCase as Case\nclass Sums(Case): pass",
    "class Sums(tf.test.TestCase): pass\ntf.test.main()",
    "class TestSums:\n    def test_a(self): assert f()",
    "class Sums(BaseTest):\n    def testSum(self): self.assertEqual(a, b)",
    "if has_gpu:\n    def test_a(): assert f()",
]


@pytest.mark.parametrize("source", TESTS)
def test_a_test_is_found_and_hides_nothing_beside_it(source):
    tests = find_tests(ast.parse(source), "a.py")
    assert (len(tests.definitions), tests.fill_the_file) == (1, True)
    assert codes(lint(FIT + source, name="test_a.py")) == ["MLB001"]
    assert codes(lint(NEVER_CLEARED + source)) == ["MLB001"]


@pytest.mark.parametrize(
    "source",
    [
        "from unittest import TestLoader\ndef test_model(model): model.eval()",
        "import pytest\ndef test(model, loader): assert model",
        "def test_model(model):\n    # assert that pytest is happy\n    print('assert')",
        "def test_model(model):\n    assert model\n    return accuracy",
        "def test_model(model): assert model\ndef main(): test_model(net)",
        "def testing_loop(model): assert model",
        "class TestModel(LightningModule):\n    def test_step(self, batch): assert batch",
        "class Tester:\n    def test_all(self): assert self",
        "class TestRun:\n    def __init__(self): pass\n    def test_all(self): assert self",
        "class TestRun:\n    def test_all(self): assert self\nTestRun().test_all()",
    ],
)
def test_evaluation_code_is_no_test(source):
    assert not find_tests(ast.parse(source), "test_model.py").definitions


@pytest.mark.parametrize("test", [BUGGY_TEST, f"if gpu:\n    def test_loss(): assert {BUG}"])
def test_a_bug_in_a_test_is_reported_only_on_request(test):
    assert codes(lint(FIT + test)) == ["MLB001"]
    assert codes(lint(FIT + test, check_tests=True)) == ["MLB001", "MLB020"]


def test_what_only_tests_use_is_a_helper_in_a_file_named_for_tests():
    source = FIT + "def test_fit():\n    fit(model, loader)\n    assert model\n"
    assert codes(lint(source, name="homework.py")) == ["MLB001"]
    assert codes(lint(source, name="test_fit.py")) == []
    assert codes(lint(source + "def main(): fit(a, b)", name="test_fit.py")) == ["MLB001"]


def test_the_summary_counts_what_was_skipped(tmp_path):
    mixed = f"import torch\nnet = torch.nn.Linear(2, 2)\n{BUGGY_TEST}"
    write_project(tmp_path, {"a.py": f"import torch\n{BUGGY_TEST}", "b.py": mixed, "c.py": mixed})
    assert mlbugs("check", cwd=tmp_path).out.splitlines() == [
        "All checks passed!",
        "Skipped 1 test file and 2 test functions or classes; `--check-tests` checks tests too.",
    ]
    assert "Skipped" not in mlbugs("check", "--check-tests", cwd=tmp_path).out
