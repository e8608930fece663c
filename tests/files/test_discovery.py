"""Which files a run takes in."""

import subprocess

import pytest
from helpers import write_project
from helpers.command import NEVER_CLEARED, mlbugs, reported


def listed(root, *arguments):
    run = mlbugs("check", "--show-files", *arguments, cwd=root)
    assert run.status == 0, run.err
    return run.out.splitlines()


def tree(root, names, **contents):
    return write_project(root, dict.fromkeys(names.split(), "") | contents)


def test_scripts_and_notebooks_outside_environments_and_caches(tmp_path):
    skipped = (
        "a.txt a.pyi .#a.py ._a.py .venv/a.py env/pyvenv.cfg env/lib/a.py base/conda-meta/history base/a.py "
        ".ipynb_checkpoints/a.ipynb node_modules/a.py lib/site-packages/a.py"
    )
    root = tree(tmp_path, f"a.py .hidden/b.py envs/c.ipynb {skipped}")
    assert listed(root) == [".hidden/b.py", "a.py", "envs/c.ipynb"]
    assert listed(root, "a.txt", ".venv", "env/lib") == [".venv/a.py", "a.txt", "env/lib/a.py"]


def test_gitignore_means_what_it_means_to_git(tmp_path):
    names = "a.py x_gen.py keep_gen.py top.py sub/top.py sub/y_gen.py sub/local.py out/a.py out/keep.py "
    root = tree(tmp_path, names + "sub/out/a.py mine.py data/a.py data/keep/a.py deep/er/tmp/a.py")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    patterns = (
        "\ufeff*_gen.py\r\n!keep_gen.py\n/top.py\nout/\n!out/keep.py\n!\nx\\\ndata/*\n!data/keep\n**/er/tmp\n"
    )
    (root / ".gitignore").write_bytes(patterns.encode())
    (root / "sub/.gitignore").write_text("local.py\n!y_gen.py\n")
    (root / ".git/info").mkdir(exist_ok=True)
    (root / ".git/info/exclude").write_text("mine.py\n")
    by_git = ["git", "-c", "core.excludesFile=", "ls-files", "--others", "--exclude-standard", "*.py"]
    expected = subprocess.run(by_git, cwd=root, capture_output=True, text=True, check=True).stdout.split()
    assert listed(root) == expected == ["a.py", "data/keep/a.py", "keep_gen.py", "sub/top.py", "sub/y_gen.py"]
    assert listed(root / "sub") == ["top.py", "y_gen.py"]
    assert listed(root, "out", "top.py") == ["out/a.py", "out/keep.py", "top.py"]
    assert len(listed(root, "--no-respect-gitignore")) == 14


def git(root, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgSign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def test_an_allow_list_hides_only_what_it_does_not_name(tmp_path):
    root = tree(tmp_path, "a.py n.ipynb src/b.py src/deep/c.py", **{".gitignore": "*\n!*/\n!*.py\n"})
    assert listed(root) == ["a.py", "src/b.py", "src/deep/c.py"]
    assert listed(root / "src") == ["b.py", "deep/c.py"]


def test_a_tracked_file_is_checked_though_a_pattern_names_it(tmp_path, monkeypatch):
    root = tree(tmp_path, "a.py src/models/net.py src/models/scratch.py", **{".gitignore": "models/"})
    git(root, "init")
    git(root, "add", "--force", "src/models/net.py")
    git(root, "config", "core.fsmonitor", "touch ran;")
    monkeypatch.setenv("GIT_DIR", "elsewhere")
    assert listed(root) == ["a.py", "src/models/net.py"]
    assert not (root / "ran").exists()
    monkeypatch.setenv("PATH", "")
    assert listed(root) == ["a.py"]


def test_a_worktree_shares_the_excludes_of_its_repository(tmp_path):
    root = tree(tmp_path / "main", "a.py")
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    git(root, "worktree", "add", "../other")
    write_project(root, {".git/info/exclude": "mine.py"})
    (tmp_path / "other/mine.py").touch()
    assert listed(tmp_path / "other") == ["a.py"]


def test_a_package_named_like_a_build_folder_is_checked(tmp_path):
    root = tree(tmp_path, "dist/a.py pkg/dist/__init__.py pkg/dist/launch.py")
    package = ["pkg/dist/__init__.py", "pkg/dist/launch.py"]
    assert listed(root) == listed(root, "--force-exclude", "dist/a.py", *package) == package


def test_a_nested_repository_has_its_own_ignores(tmp_path):
    root = tree(tmp_path, "a.py inner/.git/HEAD inner/a.py", **{".gitignore": "a.py"})
    assert listed(root) == ["inner/a.py"]


@pytest.mark.parametrize(
    ("pattern", "excluded"),
    [
        ("old", "old/a.py src/old/b.py"),
        ("old/", "old/a.py"),
        ("./src/old", "src/old/b.py"),
        ("[^a].py", "src/old/b.py"),
        ("b\\.py", "src/old/b.py"),
        ("?" + "*?" * 60 + "x", ""),
        ("*.ipynb", "src/n.ipynb"),
        ("src/*.py", "src/a.py src/old/b.py"),
        ("**/a.py", "a.py old/a.py src/a.py"),
        ("src/**/*.{py,ipynb}", "src/a.py src/n.ipynb src/old/b.py"),
        ("b.py,*.ipynb", "src/n.ipynb src/old/b.py"),
    ],
)
def test_exclude_patterns(tmp_path, pattern, excluded):
    names = "a.py old/a.py src/a.py src/n.ipynb src/old/b.py"
    root = tree(tmp_path / "odd [name]", names)
    assert listed(root, "--exclude", pattern) == [
        name for name in names.split() if name not in excluded.split()
    ]


def test_a_named_file_is_excluded_only_by_force(tmp_path):
    table = {"pyproject.toml": "[tool.mlbugs]\nexclude = ['old']"}
    root = tree(tmp_path / "old/dist", "a.py old/b.py .venv/c.py", **table)
    named = [".venv/c.py", "a.py", "old/b.py"]
    assert listed(root, *named) == named
    assert listed(root, "--force-exclude", *named) == listed(root, "--force-exclude") == ["a.py"]
    assert listed(root, "--force-exclude", "--stdin-filename", "old/b.py") == []


def test_symlink_loops_end_and_each_file_is_checked_once(tmp_path):
    root = write_project(tmp_path, {"src/train.py": NEVER_CLEARED})
    (root / "src/up").symlink_to("..")
    (root / "src/here.py").symlink_to(".")
    (root / "alias.py").symlink_to("src/train.py")
    (root / "self.py").symlink_to("self.py")
    assert reported(cwd=root) == [("self.py", "MLB902"), ("src/train.py", "MLB001")]
