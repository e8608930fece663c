"""The cache saves work, and changes no output."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.command import COMMAND, CORRECT, NEVER_CLEARED, SOFTMAX_PROJECT, mlbugs, notebook, reported
from helpers.linting import run_flake8
from helpers.projects import write_project

from flake8_mlbugs import check_paths, explain_paths
from flake8_mlbugs.cache import product, words
from flake8_mlbugs.cache import workspace as cached_workspace
from flake8_mlbugs.cache.location import CACHE_DIR, NO_CACHE
from flake8_mlbugs.cache.store import Store
from flake8_mlbugs.config.rule_names import codes_by_name
from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.session import Session
from flake8_mlbugs.source import project_files, workspace

FILES = {
    **SOFTMAX_PROJECT,
    "loop.py": NEVER_CLEARED,
    "n.ipynb": notebook(NEVER_CLEARED, "def (", "%%bash\nls"),
}
SOFTMAX = ("train.py", "MLB020")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv(CACHE_DIR)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    return tmp_path / "xdg/flake8-mlbugs"


@pytest.fixture
def root(tmp_path):
    return write_project(tmp_path / "project", FILES)


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that were not served from the cache."""
    names, real = [], Session.check_source

    def check_source(self, source, path, *arguments, **options):
        names.append(os.path.basename(path))
        return real(self, source, path, *arguments, **options)

    monkeypatch.setattr(Session, "check_source", check_source)
    return names


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(workspace, "_SETTLED_NS", 0)


def entries(cache):
    return sorted(cache.rglob("*.mlb"))


def git(root, *arguments):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], cwd=root, check=True)


@pytest.mark.parametrize(
    "command", ["check", "check --output-format=sarif", "check --diff --unsafe-fixes", "check -v", "explain"]
)
def test_cached_output_is_that_of_a_cold_run(root, command):
    cold = mlbugs(*command.split(), "--no-cache", cwd=root)
    assert cold.status == 1
    assert [mlbugs(*command.split(), cwd=root) for _ in range(2)] == [cold, cold]


def test_only_what_depends_on_an_edit_is_analysed_again(root, analysed):
    assert SOFTMAX in reported(cwd=root)
    analysed.clear()
    (root / "loop.py").touch()
    assert SOFTMAX in reported(cwd=root)
    assert analysed == []
    (root / "net.py").write_text((root / "net.py").read_text().replace("softmax", "squeeze"))
    assert SOFTMAX not in reported(cwd=root)
    assert analysed == ["net.py", "train.py"]


def test_what_filters_findings_needs_no_analysis_and_is_never_stale(root, analysed):
    (root / "loop.py").write_text(NEVER_CLEARED.replace("step()", "step()  # noqa"))
    assert reported("loop.py", "train.py", cwd=root) == [SOFTMAX]
    analysed.clear()
    assert reported("loop.py", "--ignore-noqa", cwd=root) == [("loop.py", "MLB001")]
    assert reported("train.py", "--ignore=MLB020", cwd=root) == []
    assert mlbugs("check", "train.py", "--write-baseline=b.json", cwd=root).status == 0
    assert reported("train.py", "--baseline=b.json", cwd=root) == []
    assert reported(root / "train.py", cwd=root.parent) == [("project/train.py", "MLB020")]
    assert analysed == []


def test_settings_are_part_of_the_key(root):
    write_project(root, {"loop.py": f"import acme\n{NEVER_CLEARED}    acme.tidy(optimizer)\n"})
    assert reported("loop.py", cwd=root) == []
    assert reported("loop.py", "--extend-select=MLB903", cwd=root) == [("loop.py", "MLB903")]
    (root / "pyproject.toml").write_text('[tool.mlbugs.models]\n"acme.tidy" = { does = [] }\n')
    assert reported("loop.py", cwd=root) == [("loop.py", "MLB001")]


def test_rows_that_come_and_go_with_an_installed_package_are_noticed(root, tmp_path, monkeypatch):
    write_project(root, {"loop.py": f"import acme\n{NEVER_CLEARED}    acme.tidy(optimizer)\n"})
    assert reported("loop.py", cwd=root) == []
    rows = '[models]\n"acme.tidy" = { does = [] }\n'
    site = write_project(tmp_path / "site", {"acme/__init__.py": "", "acme/mlbugs.toml": rows})
    monkeypatch.syspath_prepend(site)
    assert reported("loop.py", cwd=root) == [("loop.py", "MLB001")]
    (site / "acme/mlbugs.toml").write_bytes(b"\xff")
    assert reported("loop.py", cwd=root) == [("loop.py", "MLB902")]
    (site / "acme/mlbugs.toml").unlink()
    assert reported("loop.py", cwd=root) == []


def test_standard_input_and_the_disk_do_not_mix(root, settled):
    for _ in range(2):
        assert reported("loop.py", cwd=root) == [("loop.py", "MLB001")]
        assert reported("--stdin-filename=loop.py", cwd=root, stdin=CORRECT.encode()) == []


def test_fixes_apply_to_cached_findings(root):
    assert reported("loop.py", cwd=root)
    assert "1 fixed" in mlbugs("check", "loop.py", "--fix", "--unsafe-fixes", cwd=root).out
    assert "zero_grad" in (root / "loop.py").read_text()
    assert reported("loop.py", cwd=root) == []


def test_comments_are_added_for_cached_findings_that_have_no_fix(root):
    assert reported("train.py", cwd=root) == [SOFTMAX]
    mlbugs("check", "train.py", "--add-noqa", cwd=root)
    assert reported("train.py", cwd=root) == []


def test_since_and_affected_use_the_cache(root, analysed):
    soft = (root / "net.py").read_text()
    (root / "net.py").write_text(soft.replace("softmax", "squeeze"))
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(root, *arguments)
    (root / "net.py").write_text(soft)
    for is_warm in (False, True):
        analysed.clear()
        assert reported("--since=HEAD", cwd=root) == reported("--affected", cwd=root) == [SOFTMAX]
        assert ("loop.py", "MLB001") in reported(cwd=root)
        assert bool(analysed) != is_warm


def test_settled_stamps_spare_reading_and_still_notice_an_edit(root, settled, monkeypatch):
    assert SOFTMAX in reported(cwd=root)
    with monkeypatch.context() as patch:
        patch.setattr(cached_workspace, "read_bytes", None)
        patch.setattr(Session, "load", None)
        assert ("project/train.py", "MLB020") in reported(root, cwd=root.parent)
        assert SOFTMAX in reported(cwd=root)
    net = root / "net.py"
    before = net.stat()
    net.write_text(net.read_text().replace("softmax", "squeeze"))
    os.utime(net, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert net.stat().st_size == before.st_size
    assert SOFTMAX not in reported(cwd=root)


def test_a_search_reads_only_changed_files_and_finds_what_a_cold_one_does(root, cache, settled, monkeypatch):
    write_project(root, {"a/x.py": "\ufeffNETS = größe = a.b", "a/y.py": "NETS_2 = a . b", "z.py": ""})
    read, real = [], words.searched_text
    monkeypatch.setattr(words, "searched_text", lambda path: read.append(Path(path).name) or real(path))

    def holding(files):
        asked = ("NETS", "größe", "a.b", "ß")
        return [[Path(each).name for each in files.holding(word.encode())] for word in asked]

    assert holding(words.IndexedFiles(str(root), Store(str(cache)), "")) == [["x.py"]] * 3 + [[]]
    read.clear()
    (root / "a/y.py").write_text("NETS")
    for scans in (40, 0):
        monkeypatch.setattr(project_files, "_SCANS_BEFORE_INDEXING", scans)
        for files in (
            words.IndexedFiles(str(root), Store(str(cache)), ""),
            project_files.ProjectFiles(str(root)),
        ):
            assert holding(files) == [["x.py", "y.py"], ["x.py"], ["x.py"], []]
    assert read == ["y.py"]


def test_the_doors_share_entries_and_a_warm_run_loads_no_analysis(root, cache):
    (root / "pyproject.toml").write_text('[tool.mlbugs]\nignore = ["MLB042"]\n')
    assert SOFTMAX in reported(cwd=root)
    for arguments in (["flake8_mlbugs", "check"], ["flake8", "--select=MLB", "-j1"]):
        command = [sys.executable, "-X", "importtime", "-m", *arguments]
        run = subprocess.run(command, cwd=root, capture_output=True, text=True)
        assert "MLB020" in run.stdout
        assert "flake8_mlbugs.session" in run.stderr
        assert "flake8_mlbugs.core" not in run.stderr


def test_flake8_fills_the_cache_that_its_command_line_names(root, cache, tmp_path, analysed):
    (root / ".flake8").write_text("[flake8]\nmlb-cache-dir = shipped\nmlb-no-cache = true\n")
    write_project(root, {"plain.py": "x = 1\n"})
    assert run_flake8("plain.py", cwd=root).returncode == 0
    assert not cache.exists()
    (root / ".flake8").write_text("[flake8]\nmlb-cache-dir = shipped\n")
    assert run_flake8("plain.py", cwd=root).returncode == 0
    assert entries(cache)
    assert not (root / "shipped").exists()
    assert "train.py:5" in run_flake8("train.py", f"--mlb-cache-dir={tmp_path}/named", cwd=root).stdout
    assert reported("train.py", f"--cache-dir={tmp_path}/named", cwd=root) == [SOFTMAX]
    assert analysed == []


def test_other_code_has_other_entries(tmp_path, cache, monkeypatch, settled):
    def key(folder, text):
        monkeypatch.setattr(product, "PACKAGE", str(write_project(tmp_path / folder, {"rules/a.py": text})))
        return product.product_key.__wrapped__(str(cache))

    first = key("one", "x = 1")
    assert key("reinstalled", "x = 1") == first != key("one", "x = 22")
    monkeypatch.setattr(sys, "version", "3.99")
    assert key("one", "x = 1") != first


def test_an_internal_error_is_not_kept(root, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Session, "_check_project", None)
        assert reported("loop.py", cwd=root) == [("loop.py", "MLB900")]
    assert reported("loop.py", cwd=root) == [("loop.py", "MLB001")]


def test_nothing_is_written_unless_wanted(root, cache, tmp_path, monkeypatch, analysed):
    cold = check_paths(root), explain_paths(root)
    mlbugs("check", "--no-cache", f"--cache-dir={cache}", cwd=root)
    with monkeypatch.context() as patch:
        patch.setenv(NO_CACHE, "1")
        mlbugs("check", cwd=root)
    assert not cache.exists()
    for choice, folder in ((True, cache), (tmp_path / "own", tmp_path / "own")):
        assert check_paths(root, cache=choice) == cold[0]
        analysed.clear()
        assert (check_paths(root, cache=choice), explain_paths(root, cache=choice)) == cold
        assert entries(folder)
        assert analysed == []


@pytest.mark.parametrize("through_a_link", [False, True])
def test_a_cache_inside_the_project_is_used_only_if_named(
    root, tmp_path, monkeypatch, analysed, through_a_link
):
    write_project(root, {"sub/pyproject.toml": "", "sub/loop.py": NEVER_CLEARED})
    reported("sub/loop.py", "--cache-dir=.cache/flake8-mlbugs", cwd=root)
    (tmp_path / "link").symlink_to(root / ".cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "link" if through_a_link else root / ".cache"))
    analysed.clear()
    reported("sub/loop.py", "--cache-dir=.cache/flake8-mlbugs", cwd=root)
    assert analysed == []
    reported("loop.py", cwd=root / "sub")
    assert analysed == ["loop.py"]


def test_settings_cannot_name_the_folder(root, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    reported("loop.py", cwd=root)
    assert entries(tmp_path / "home/.cache/flake8-mlbugs")
    (root / "pyproject.toml").write_text('[tool.mlbugs]\ncache-dir = "here"\n')
    assert "unknown key 'cache-dir'" in mlbugs("check", cwd=root).err


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"MLB020", b"MLB021")]
)
def test_a_corrupt_cache_is_rebuilt(root, cache, analysed, spoil):
    cold = mlbugs("check", cwd=root)
    for each in entries(cache):
        each.write_bytes(spoil(each.read_bytes()))
    assert mlbugs("check", cwd=root) == cold
    analysed.clear()
    assert mlbugs("check", cwd=root) == cold
    assert analysed == []


@pytest.mark.parametrize(("call", "error"), [("makedirs", errno.EROFS), ("replace", errno.ENOSPC)])
def test_a_read_only_or_full_disk_changes_nothing(root, cache, monkeypatch, call, error):
    def refuse(*arguments, **options):
        raise OSError(error, os.strerror(error))

    monkeypatch.setattr(os, call, refuse)
    assert mlbugs("check", cwd=root) == mlbugs("check", "--no-cache", cwd=root)
    assert not list(cache.rglob("*.mlb*"))


def test_runs_that_write_at_once_agree(root, analysed):
    runs = [subprocess.Popen([*COMMAND, "check", f"-j{n}"], cwd=root, stdout=subprocess.PIPE) for n in (1, 2)]
    assert [each.communicate()[0] for each in runs] == [mlbugs("check", cwd=root).raw] * 2
    assert analysed == []


def test_the_size_is_bounded_and_old_entries_go_first(cache):
    limit = 400_000
    for number in range(150):
        store = Store(str(cache), limit)
        store.put(str(number), b"x" * 8000)
        assert sum(each.stat().st_size for each in entries(cache)) <= limit
    assert store.get("149") == b"x" * 8000
    assert store.get("0") is None
    assert len(entries(cache)) > 30


def test_clean_removes_entries_and_nothing_else(root, cache):
    before = sorted(root.iterdir())
    for options, folder in (([], cache), (["--cache-dir=."], root)):
        mlbugs("check", *options, cwd=root)
        count = len(entries(folder))
        assert mlbugs("clean", *options, cwd=root).out == f"Removed {count} entries from {folder}.\n"
        assert mlbugs("clean", *options, cwd=root).out.startswith("Removed 0 ")
    assert sorted(root.iterdir()) == before
    assert "expected the name of a folder" in mlbugs("clean", "--cache-dir=loop.py", cwd=root).err


def test_selectors_know_every_rule_without_importing_it():
    assert list(codes_by_name().items()) == [(rule.name, rule.code) for rule in all_rules()]
