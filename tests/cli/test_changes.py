"""`mlbugs check --affected` and `--since`."""

import pytest
from helpers import write_project
from helpers.command import CORRECT, NEVER_CLEARED, SOFTMAX_PROJECT, mlbugs, notebook, reported
from helpers.projects import clean
from helpers.repositories import committed, edit, git

SOFTMAX, TRAIN = clean(SOFTMAX_PROJECT["net.py"]), clean(SOFTMAX_PROJECT["train.py"])
LOGITS = SOFTMAX.replace(".softmax(dim=1)", "")
IN_TRAIN, IN_OLD = ("train.py", "MLB020"), ("old.py", "MLB001")


@pytest.fixture
def root(tmp_path):
    return committed(tmp_path / "work", {"net.py": LOGITS, "train.py": TRAIN, "old.py": NEVER_CLEARED})


@pytest.mark.parametrize("paths", [["net.py"], []])
def test_a_dependent_is_checked_and_a_bystander_is_not(root, paths):
    edit(root, {"net.py": SOFTMAX, "broken.py": "import net\ndef ("})
    git(root, "add", "broken.py")
    git(root, "commit", "-m", "Break")
    assert reported("net.py", cwd=root) == []
    assert reported("--affected", *paths, cwd=root) == [IN_TRAIN]
    assert mlbugs("check", "--affected", "--show-files", *paths, cwd=root).out == "net.py\ntrain.py\n"


def test_dependents_are_found_without_git_from_any_folder_and_in_notebooks(tmp_path):
    files = {"lib/net.py": SOFTMAX, "runs/n.ipynb": notebook(TRAIN.replace("from net", "from lib.net"))}
    write_project(tmp_path, files)
    assert reported("--affected", "-j2", ".", cwd=tmp_path / "lib") == [("../runs/n.ipynb", "MLB020")]


@pytest.mark.parametrize("paths", [["net/__init__.py"], ["net"], ["notes.md"], []])
def test_a_deleted_file_uncovers_another(root, paths):
    committed(root, {"net.py": SOFTMAX, "net/__init__.py": LOGITS, "notes.md": ""})
    git(root, "rm", "net/__init__.py")
    assert IN_TRAIN in reported("--affected", *paths, cwd=root)


def test_a_missing_path_is_pointed_out(root):
    assert "nett.py does not exist" in mlbugs("check", "--affected", "nett.py", cwd=root).err


def test_an_excluded_file_affects_others_but_is_not_reported(root):
    committed(root, {"pyproject.toml": "[tool.mlbugs]\nexclude = ['net.py', 'copy.py']", "copy.py": TRAIN})
    edit(root, {"net.py": SOFTMAX + NEVER_CLEARED})
    assert reported("--affected", "--force-exclude", "net.py", cwd=root) == [IN_TRAIN]


def test_only_our_part_of_the_settings_affects_every_file(root):
    committed(root, {"pyproject.toml": "[tool.mlbugs]\nignore = ['MLB001']\n"})
    edit(root, {"pyproject.toml": "[tool.mlbugs]\nignore = ['MLB001']\n[tool.other]\n"})
    assert mlbugs("check", "--affected", "--show-files", cwd=root).out == ""
    edit(root, {"pyproject.toml": "[tool.mlbugs]\n"})
    assert reported("--affected", "pyproject.toml", cwd=root) == [IN_OLD]


IN_A_FUNCTION = "def main():\n" + "".join(f"    {line}\n" for line in NEVER_CLEARED.splitlines())


@pytest.mark.parametrize("options", [[], ["--affected"], ["-j2"]])
@pytest.mark.parametrize(
    ("files", "new"),
    [
        ({}, []),
        ({"old.py": "import os\n\n" + NEVER_CLEARED}, []),
        ({"old.py": NEVER_CLEARED.replace("\n", "\r\n").encode()}, []),
        ({"old.py": None, "runs/new name.py": "import os\n" + NEVER_CLEARED}, []),
        ({"old.py": "import torch\n", "train.py": TRAIN + NEVER_CLEARED}, []),
        ({"copy.py": NEVER_CLEARED}, [("copy.py", "MLB001")]),
        ({"old.py": NEVER_CLEARED + IN_A_FUNCTION}, [IN_OLD]),
        ({"net.py": SOFTMAX}, [IN_TRAIN]),
        ({"net/__init__.py": SOFTMAX}, [IN_TRAIN]),
        ({"net.py": SOFTMAX, "train.py": None, "run.py": TRAIN}, [("run.py", "MLB020")]),
    ],
)
def test_what_is_new_since_a_revision(root, files, new, options):
    edit(root, files)
    assert reported("--since=HEAD", *options, cwd=root) == new


def test_a_finding_that_rests_on_a_renamed_module_is_not_new(root):
    committed(root, {"net.py": SOFTMAX, "n.ipynb": notebook(NEVER_CLEARED)})
    edit(root, {"n.ipynb": notebook("import os", NEVER_CLEARED)})
    committed(root, {"net.py": None, "nets.py": SOFTMAX, "train.py": TRAIN.replace("from net", "from nets")})
    assert reported("--since=HEAD~1", cwd=root) == []
    assert reported("--since=HEAD~2", cwd=root) == [("n.ipynb", "MLB001"), IN_TRAIN]


def test_code_that_cannot_be_read_is_new_only_where_it_changed(root):
    committed(root, {"a.py": "def (", "b.py": "def ("})
    edit(root, {"b.py": "def (\n" + CORRECT})
    assert reported("--since=HEAD", cwd=root) == [("b.py", "MLB902")]


def test_only_new_findings_are_fixed(root):
    edit(root, {"copy.py": NEVER_CLEARED})
    assert mlbugs("check", "--since=HEAD", "--fix", "--unsafe-fixes", cwd=root).status == 0
    assert reported(cwd=root) == [IN_OLD]


def test_nothing_is_written(root):
    def state():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in root.rglob("*")
        }

    edit(root, {"net.py": SOFTMAX, "old.py": None, "train.py": TRAIN})
    before = state()
    assert reported("--affected", "--since=HEAD", cwd=root) == [IN_TRAIN]
    assert state() == before


def error(*arguments, cwd):
    result = mlbugs("check", *arguments, cwd=cwd)
    assert result.status == 2
    return result.err


@pytest.mark.parametrize("ref", ["nope", "", "--help", "HEAD:net.py"])
def test_a_bad_revision_is_an_error(root, ref):
    assert f"--since: git knows no commit {ref!r}" in error(f"--since={ref}", cwd=root)


def test_a_shallow_clone_is_named_as_the_cause(root, tmp_path):
    committed(root, {})
    git(tmp_path, "clone", "--depth=1", root.as_uri(), "shallow")
    assert "git fetch --unshallow" in error("--since=HEAD~1", cwd=tmp_path / "shallow")


def test_git_and_a_repository_are_needed(root, tmp_path, monkeypatch):
    assert "needs a git repository" in error("--since=HEAD", cwd=tmp_path)
    assert "--affected with no paths needs a git repository" in error("--affected", cwd=tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "git is not installed" in error("--since=HEAD", cwd=root)


@pytest.mark.parametrize("options", [["--affected", "-"], ["--since=HEAD", "--write-baseline=b.json"]])
def test_options_that_do_not_go_together(root, options):
    assert options[0].removesuffix("=HEAD") in error(*options, cwd=root)
