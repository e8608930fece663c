"""The plugin as flake8 itself runs it."""

import subprocess
import sys

import pytest
from helpers import clean, run_flake8, write_project

from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS

SOFTMAX_TWICE = "import torch\nz = torch.nn.CrossEntropyLoss()(torch.randn(8, 3).softmax(1), y)\n"
TRAIN = """
    import torch
    from torch import nn
    from nets import Net

    model = Net()
    loss = nn.CrossEntropyLoss()(model(torch.randn(8, 4)), torch.zeros(8, dtype=torch.long))
    loss.backward()
"""
NET = clean("""
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(4, 3)

        def forward(self, x):
            return self.fc(x).softmax(dim=1)
""")
BRIEFLY = ["--isolated", "--select=MLB", "--format=%(path)s %(code)s"]
# Rules of the tests' own, so that the plugin's handling does not hang on which real rules are opt-in.
EXTRA_RULES = """
    from flake8_mlbugs.findings import Level
    from flake8_mlbugs.rules import all_rules, rules_of
    from flake8_mlbugs.rules.base import rule

    (real_check,) = (each.check for each in all_rules() if each.code == "MLB020")
    rules_of.cache_clear()
"""


def lines_of(done):
    assert done.stderr == ""
    assert done.returncode == bool(done.stdout)
    return sorted(line.removeprefix("./") for line in done.stdout.splitlines())


def report(root, *arguments, stdin=None):
    return lines_of(run_flake8(*BRIEFLY, *arguments, cwd=root, stdin=stdin))


def report_after(setup, root, *arguments, ending="sys.exit(main())"):
    """Run flake8 in a process that has first run `setup`."""
    program = f"import sys\nfrom flake8.main.cli import main\n{clean(setup)}\n{ending}"
    command = [sys.executable, "-c", program, *BRIEFLY, *arguments]
    return lines_of(subprocess.run(command, cwd=root, capture_output=True, text=True, check=False))


def test_a_message_names_the_other_file(tmp_path):
    root = write_project(tmp_path, {"train.py": TRAIN, "nets.py": NET})
    (line,) = lines_of(run_flake8("--isolated", "--select=MLB", cwd=root))
    assert line.startswith("train.py:6:8: MLB020 ")
    assert "nets.py line 9" in line


@pytest.mark.parametrize(
    ("arguments", "opted_in"),
    [
        ([], []),
        (["--ignore=MLB001"], []),
        (["--select=MLB,MLB09"], []),
        (["--extend-select=MLB099"], ["MLB099"]),
        (["--select=MLB,MLB89"], ["MLB899"]),
        (["--mlb-all"], ["MLB099", "MLB899"]),
    ],
    ids=str,
)
def test_opt_in_rules_run_only_when_asked_for(tmp_path, arguments, opted_in):
    setup = clean(EXTRA_RULES) + clean("""
        for code in ("MLB099", "MLB899"):
            rule(code, Level.OPT_IN)(real_check)
    """)
    found = report_after(setup, write_project(tmp_path, {"a.py": SOFTMAX_TWICE}), *arguments)
    assert "a.py MLB020" in found
    assert [line.split()[1] for line in found if line.endswith("99")] == opted_in


def test_an_internal_error_is_one_finding_and_the_other_rules_and_files_go_on(tmp_path):
    broken = "def broken(program): 1 / 0\nbroken.__module__ = real_check.__module__\n"
    setup = clean(EXTRA_RULES) + broken + 'rule("MLB099", Level.ERROR)(broken)'
    root = write_project(tmp_path, {"a.py": SOFTMAX_TWICE, "b.py": SOFTMAX_TWICE})
    assert report_after(setup, root, "-j1") == ["a.py MLB020", "a.py MLB900", "b.py MLB020", "b.py MLB900"]


def test_a_file_past_a_limit_gets_one_finding(tmp_path):
    root = write_project(tmp_path, {"a.py": SOFTMAX_TWICE, "huge.py": SOFTMAX_TWICE + "#" * MAX_SOURCE_CHARS})
    assert report(root, "-j1") == ["a.py MLB020", "huge.py MLB901"]


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ([], ["E999", "E902", "MLB901"]),
        (["--select=MLB020", "-j2"], ["E999", "E902", "MLB901"]),
        (["--select=F7", "--extend-select=MLB0"], ["E999", "E902", "MLB901"]),
        (["--extend-ignore=E999"], ["E902", "MLB901"]),
        (["--ignore=E"], ["MLB901"]),
        (["--per-file-ignores=broken.py:E9"], ["E902", "MLB901"]),
        (["--select=MLB020", "--extend-ignore=MLB901"], ["E999", "E902"]),
        (["--select=F7"], []),
    ],
    ids=str,
)
def test_selecting_our_rules_hides_no_file_that_was_not_analysed(tmp_path, arguments, codes):
    root = write_project(
        tmp_path, {"broken.py": "!pip install x", "huge.py": SOFTMAX_TWICE + "#" * MAX_SOURCE_CHARS}
    )
    assert [line.split()[1] for line in report(root, *arguments, "broken.py", "gone.py", "huge.py")] == codes


def test_stdin_is_checked_in_place_of_the_file_and_finds_its_neighbours(tmp_path):
    root = write_project(tmp_path, {"app/train.py": SOFTMAX_TWICE, "app/nets.py": NET})
    assert report(root, "--stdin-display-name=app/train.py", "-", stdin=clean(TRAIN)) == [
        "app/train.py MLB020"
    ]


@pytest.mark.parametrize("name", ["stdin", "unsaved/cells.ipynb"])
def test_stdin_needs_no_file(tmp_path, name):
    assert report(tmp_path, f"--stdin-display-name={name}", "-", stdin=SOFTMAX_TWICE) == [f"{name} MLB020"]


@pytest.mark.parametrize(("encoding", "text"), [("utf-8", "é損失🙂"), ("utf-8-sig", "é"), ("latin-1", "éé")])
def test_columns_count_characters(tmp_path, encoding, text):
    line = f"z = '{text}', torch.nn.CrossEntropyLoss()(torch.randn(8, 3).softmax(1), y)"
    source = f"# coding: {encoding.removesuffix('-sig')}\r\nimport torch\r\n\f\r\n{line}\r\n"
    root = write_project(tmp_path, {"a.py": source.encode(encoding)})
    assert report(root, "--format=%(row)d:%(col)d") == [f"4:{line.index('torch') + 1}"]


def test_noqa_silences_its_own_code_only(tmp_path):
    files = {f"{code}.py": f"{SOFTMAX_TWICE.strip()}  # noqa: {code}\n" for code in ("MLB020", "MLB021")}
    assert report(write_project(tmp_path, files)) == ["MLB021.py MLB020"]


TEST_FILES = {
    "checks.py": """
        import pytest
        import torch

        def test_sum():
            assert torch.nn.CrossEntropyLoss()(torch.randn(8, 3).softmax(1), y)
    """,
    "suite.py": """
        import unittest
        import torch

        class Sums(unittest.TestCase):
            def test_sum(self):
                self.assertTrue(torch.nn.CrossEntropyLoss()(torch.randn(8, 3).softmax(1), y))
    """,
    "tests/test.py": SOFTMAX_TWICE,
    "test_model.py": """
        import torch

        def test(model):
            print(torch.nn.CrossEntropyLoss()(torch.randn(8, 3).softmax(1), y))

        test(None)
    """,
}


def test_test_files_are_told_by_content_not_by_path(tmp_path):
    assert report(write_project(tmp_path, TEST_FILES)) == ["test_model.py MLB020", "tests/test.py MLB020"]


def test_spawned_workers_get_the_options(tmp_path):
    root = write_project(tmp_path, TEST_FILES)
    setup = "import multiprocessing\nmultiprocessing.set_start_method('spawn')"
    found = report_after(setup, root, "-j2", "--mlb-check-tests")
    assert found == sorted(f"{name} MLB020" for name in TEST_FILES)


def test_options_are_read_from_the_config_file(tmp_path):
    config = "[flake8]\nselect = MLB\nmlb-check-tests = true\nformat = %(code)s"
    root = write_project(tmp_path, {**TEST_FILES, "setup.cfg": config})
    assert lines_of(run_flake8("suite.py", cwd=root)) == ["MLB020"]


@pytest.mark.parametrize(
    "broken",
    [
        b"class Net(:",
        b"x = '\xff'",
        b"\0",
        b"# coding: nonsense",
        b"from nets import Net",
        b"Net = " + b"1+" * 5000 + b"1",
    ],
    ids=["syntax", "bytes", "null", "coding", "self-import", "deep"],
)
def test_a_broken_imported_module_is_no_error_in_the_importer(tmp_path, broken):
    root = write_project(tmp_path, {"train.py": clean(TRAIN) + SOFTMAX_TWICE, "nets.py": broken})
    assert report(root, "--select=MLB,E9", "train.py") == ["train.py MLB020"]


def test_a_process_that_outlives_a_run_sees_edits_and_new_files(tmp_path):
    root = write_project(tmp_path, {"train.py": TRAIN})
    ending = clean(f"""
        import pathlib
        nets = pathlib.Path("nets.py")
        for run, source in enumerate([None, {NET!r}, {NET.replace("softmax", "flatten")!r}, {NET!r}]):
            if source:
                nets.write_text(source)
            main([*sys.argv[1:], f"--format=run {{run}} %(code)s", "train.py"])
        sys.exit(1)
    """)
    assert report_after("", root, ending=ending) == ["run 1 MLB020", "run 3 MLB020"]


def test_linting_runs_none_of_the_project(tmp_path):
    """This `__all__` takes astroid, whose own import hook for `gi` would run the project's package."""
    trap = "open(__file__ + '.ran', 'w').close()\n"
    files = {
        "train.py": clean(TRAIN),
        "nets/__init__.py": "import gi\nfrom gi.repository import Gtk\nfrom .api import *",
        "nets/api.py": "from gi.repository import Gio\nfrom .impl import Net\n__all__ = sorted(['Net'])",
        "nets/impl.py": NET,
        "gi/__init__.py": "",
    }
    root = write_project(tmp_path, {name: trap + source for name, source in files.items()})
    before = sorted(root.rglob("*"))
    ending = "status = main()\nassert 'astroid' in sys.modules\nsys.exit(status)"
    assert report_after("", root, "-j1", ending=ending) == ["train.py MLB020"]
    assert sorted(root.rglob("*")) == before


def test_plain_imports_load_neither_astroid_nor_an_ml_library(tmp_path):
    root = write_project(tmp_path, {"train.py": TRAIN, "nets.py": NET})
    ending = "status = main()\nassert not {'astroid', 'torch', 'numpy'} & set(sys.modules)\nsys.exit(status)"
    assert report_after("", root, "-j1", ending=ending) == ["train.py MLB020"]


def test_rule_families_that_cannot_apply_are_not_imported(tmp_path):
    root = write_project(tmp_path, {"train.py": TRAIN, "nets.py": NET})
    unused = {f"flake8_mlbugs.rules.{family}" for family in ("advice", "jax", "keras")}
    ending = f"status = main()\nassert not {unused} & set(sys.modules)\nsys.exit(status)"
    assert report_after("", root, "-j1", ending=ending) == ["train.py MLB020"]
