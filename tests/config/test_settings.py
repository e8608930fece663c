"""`[tool.mlbugs]`: what each key does, where the table is found, and its errors."""

import textwrap

import pytest
from helpers import run_flake8, write_project
from helpers.command import NEVER_CLEARED, SOFTMAX_PROJECT, mlbugs, reported
from helpers.fixtures import REPOSITORY

from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.config.selection import Layer, is_enabled
from flake8_mlbugs.config.table import KEYS
from flake8_mlbugs.findings import Level
from flake8_mlbugs.rules import all_rules

LOOP, OLD, TRAIN = ("loop.py", "MLB001"), ("old/loop.py", "MLB001"), ("train.py", "MLB020")
FORCED = "force-exclude = true\nexclude = ['old']"
FIRST_NAME = all_rules()[0].name


def project(root, pyproject, **files):
    programs = {"loop.py": NEVER_CLEARED, "old/loop.py": NEVER_CLEARED, **SOFTMAX_PROJECT}
    return write_project(root, {**programs, "pyproject.toml": pyproject, **files})


def by_flake8(root, *options):
    run = run_flake8("--select=MLB", "--format=%(path)s %(code)s", "-j1", *options, cwd=root)
    return [tuple(line.removeprefix("./").split()) for line in run.stdout.splitlines()]


@pytest.mark.parametrize(
    ("table", "arguments", "expected"),
    [
        ("select = ['MLB02']", [], [TRAIN]),
        (f"ignore = ['{FIRST_NAME}']", [], [TRAIN]),
        ("ignore = ['MLB001']", ["--select=MLB00"], [LOOP, OLD]),
        ("ignore = ['MLB001']", ["--isolated"], [LOOP, OLD, TRAIN]),
        ("select = ['MLB020']", ["--extend-select=MLB001"], [LOOP, OLD, TRAIN]),
        ("per-file-ignores = {'old/*' = ['MLB001']}", [], [LOOP, TRAIN]),
        ("per-file-ignores = {'old' = ['ALL']}", ["--select=MLB001"], [LOOP]),
        ("per-file-ignores = {'loop.py' = ['MLB0']}", [], [TRAIN]),
        ("per-file-ignores = {'!old/**' = ['MLB']}", [], [OLD]),
        ("exclude = ['old']", [], [LOOP, TRAIN]),
        ("exclude = ['old']", ["--exclude=train.py"], [LOOP, OLD]),
        ("exclude = ['old']", ["--extend-exclude=train.py"], [LOOP]),
        ("exclude = ['old']\nforce-exclude = true", ["old/loop.py"], []),
        ("unsafe-fixes = true", ["--fix", "--select=MLB001"], []),
        ("unsafe-fixes = true", ["--fix", "--select=MLB001", "--no-unsafe-fixes"], [LOOP, OLD]),
        ("[tool.ruff]\nexclude = ['old']", [], [LOOP, TRAIN]),
        ("[tool.ruff]\nextend-exclude = ['old', 3]\nlint.exclude = ['train.py']", [], [LOOP]),
        ("exclude = []\n[tool.ruff]\nexclude = ['old']", [], [LOOP, OLD, TRAIN]),
    ],
)
def test_keys_and_the_options_over_them(tmp_path, table, arguments, expected):
    assert reported(*arguments, cwd=project(tmp_path, f"[tool.mlbugs]\n{table}")) == expected


def test_ruffs_excludes_need_no_table_of_ours(tmp_path):
    assert reported(cwd=project(tmp_path, "[tool.ruff]\nexclude = ['old']")) == [LOOP, TRAIN]


@pytest.mark.parametrize(
    ("files", "arguments", "expected"),
    [
        ({"ruff.toml": "exclude = ['old']"}, [], [LOOP, TRAIN]),
        ({"ruff.toml": "exclude = ['old']", ".ruff.toml": ""}, [], [LOOP, OLD, TRAIN]),
        ({"ruff.toml": "exclude = ['loop.py']", "old/ruff.toml": ""}, [], [OLD, TRAIN]),
        ({"ruff.toml": "extend = 'old/b.toml'", "old/b.toml": "exclude = ['./loop.py']"}, [], [LOOP, TRAIN]),
        (
            {"ruff.toml": "extend = 'b.toml'\nexclude = []", "b.toml": "exclude = ['old']"},
            [],
            [LOOP, OLD, TRAIN],
        ),
        ({"ruff.toml": "extend = 'ruff.toml'\nexclude = ['old', '[']"}, [], [LOOP, TRAIN]),
        ({"ruff.toml": "extend = 'gone.toml'\nexclude = ['old']"}, [], [LOOP, TRAIN]),
        ({"ruff.toml": "exclude = ["}, [], [LOOP, OLD, TRAIN]),
        ({"ruff.toml": "lint.exclude = ['old']"}, [], [LOOP, OLD, TRAIN]),
        ({"ruff.toml": "respect-gitignore = false", ".gitignore": "old"}, [], [LOOP, OLD, TRAIN]),
        ({"ruff.toml": FORCED}, ["old/loop.py", "train.py"], [TRAIN]),
        ({"ruff.toml": FORCED}, ["old/loop.py", "--no-force-exclude"], [OLD]),
        (
            {"ruff.toml": FORCED, "pyproject.toml": "[tool.mlbugs]\nforce-exclude = false"},
            ["old/loop.py"],
            [OLD],
        ),
    ],
)
def test_ruffs_own_files_and_those_they_extend(tmp_path, files, arguments, expected):
    assert reported(*arguments, cwd=project(tmp_path, "", **files)) == expected


def test_each_file_takes_the_nearest_table_from_any_working_directory(tmp_path):
    root = project(tmp_path, "[tool.mlbugs]\nignore = ['MLB001']", **{"old/pyproject.toml": "[project]"})
    assert reported(cwd=root / "old") == []
    (root / "old/pyproject.toml").write_text("[tool.mlbugs]")
    assert reported(cwd=root) == [OLD, TRAIN]
    (root / "old/pyproject.toml").write_text("{% a template %}\n[tool.ruff]")
    assert reported(cwd=root) == [TRAIN]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[tool.mlbugs]\nselct = []", "unknown key 'selct'; did you mean 'select'?"),
        ("[tool.mlbugs]\nper_file_ignores = {}", "did you mean 'per-file-ignores'?"),
        ("[tool.mlbugs]\nzzz = 1", "the keys are select, "),
        ("[tool.mlbugs]\nignore = ['MLB02O']", "ignore: unknown rule 'MLB02O'; did you mean 'MLB020'"),
        ("[tool.mlbugs.per-file-ignores]\n'a.py' = ['E501']", "per-file-ignores 'a.py': unknown rule 'E501'"),
        ("[tool.mlbugs.per-file-ignores]\na.py = ['MLB']", "per-file-ignores 'a' must be a list of strings"),
        ("[tool.mlbugs]\nselect = 'MLB'", "select must be a list of strings"),
        ("[tool.mlbugs]\ncheck-tests = 'yes'", "check-tests must be true or false, not 'yes'"),
        ("[tool.flake8-mlbugs]", "did you mean [tool.mlbugs]?"),
        ("[tool]\nmlbugs = 1", "tool.mlbugs must be a table"),
        ("[tool.mlbugs\n", "not valid TOML"),
        ("[tool.mlbugs]".encode("utf-16"), "save the file as UTF-8"),
        (f"[tool.mlbugs]\nexclude = ['{'{a,b}' * 30}']", "more than 1000 alternatives"),
        ("[tool.mlbugs]\nexclude = ['[a']", "pattern '[a' has a '[' with no ']'"),
        ("[tool.mlbugs]\nexclude = ['{a']", "a '{' with no '}'"),
        ("[tool.mlbugs]\nexclude = ['a}']", "a '}' with no '{'"),
        ("[tool.mlbugs]\nexclude = ['[b-a]']", "a range that runs backwards"),
    ],
)
def test_a_bad_table_is_status_2_with_the_reason(tmp_path, content, complaint):
    run = mlbugs("check", cwd=project(tmp_path, content))
    assert (run.status, run.out) == (2, "")
    assert complaint in run.err
    assert str(tmp_path) in run.err


@pytest.mark.parametrize(
    ("layers", "code", "expected"),
    [
        ([], "MLB057", False),
        ([Layer(("MLB",))], "MLB801", False),
        ([Layer(("MLB05",))], "MLB057", False),
        ([Layer(("MLB057",))], "MLB057", True),
        ([Layer(extend_select=("MLB8",))], "MLB801", True),
        ([Layer(("ALL",))], "MLB057", True),
        ([Layer(("ALL",), ignore=("MLB8",))], "MLB801", False),
        ([Layer(("MLB801",), ignore=("MLB801",))], "MLB801", False),
        ([Layer(("MLB8",)), Layer(("MLB",))], "MLB801", False),
    ],
)
def test_an_opt_in_rule_must_be_asked_for(layers, code, expected):
    assert is_enabled(layers, code, Level.OPT_IN, all_rules=False) is expected


def test_an_import_root_must_exist(tmp_path):
    run = mlbugs("check", cwd=project(tmp_path, "[tool.mlbugs]\nimport-roots = ['libs']"))
    assert (run.status, "import-roots: there is no folder 'libs'" in run.err) == (2, True)


def test_an_empty_baseline_key_means_none(tmp_path):
    assert OLD in reported(cwd=project(tmp_path, "[tool.mlbugs]\nbaseline = ''"))


def test_analysis_keys_reach_the_checker(tmp_path):
    (tmp_path / "lib").mkdir()
    table = "[tool.mlbugs]\nall-rules = true\ncheck-tests = true\nimport-roots = ['lib']\nselect = ['MLB001']"
    settings = ConfigFinder().for_file(str(project(tmp_path, table) / "old/loop.py")).settings
    assert settings[:4] == (("MLB001",), True, True, (str(tmp_path / "lib"),))


def test_the_plugin_reads_the_table_unless_isolated(tmp_path):
    table = "[tool.mlbugs]\nimport-roots = ['lib']\ncheck-tests = true\nper-file-ignores = {old = ['MLB001']}"
    test = f"import pytest\ndef test_it():\n{textwrap.indent(NEVER_CLEARED, '    ')}"
    root = project(tmp_path, table, **{"loop.py": test})
    (root / "lib").mkdir()
    (root / "net.py").rename(root / "lib/net.py")
    assert by_flake8(root) == reported(cwd=root) == [LOOP, TRAIN]
    assert by_flake8(root, "--isolated") == reported("--isolated", cwd=root) == [OLD]


def test_a_code_given_to_flake8_overrules_the_table(tmp_path):
    root = project(tmp_path, "[tool.mlbugs]\nignore = ['MLB0']")
    assert by_flake8(root, "--extend-select=MLB020") == [TRAIN]


def test_the_plugin_reports_a_bad_table(tmp_path):
    root = project(tmp_path, "", **{"old/pyproject.toml": "[tool.mlbugs]\nselct = []"})
    assert by_flake8(root) == [LOOP, ("old/loop.py", "MLB902"), TRAIN]
    run = run_flake8(cwd=root / "old")
    assert run.returncode == 2
    assert run.stderr.endswith("unknown key 'selct'; did you mean 'select'?\n")


def test_every_key_is_documented():
    page = (REPOSITORY / "docs/configuration.md").read_text()
    assert [key for key in KEYS if f"| `{key}` |" not in page] == []
