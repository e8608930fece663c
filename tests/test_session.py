"""Sessions: buffers, the record of reads, and a process that is left as it was found."""

import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from helpers import clean, codes, lint, write_project
from helpers.command import CORRECT, NEVER_CLEARED, mlbugs

from flake8_mlbugs.core.values.kinds import Const
from flake8_mlbugs.model_rows import parse_rows
from flake8_mlbugs.models import load_models
from flake8_mlbugs.session import Session, Skipped
from flake8_mlbugs.settings import Settings

STRICT = Settings(raise_errors=True)
HEAD = "from torch import nn\ndef build():\n    return nn.Sequential(nn.Linear(4, 2){})\n"
SOFT, PLAIN = HEAD.format(", nn.Softmax(dim=1)"), HEAD.format("")
TRAIN = "from torch import nn\n{}\ndef run(x, y):\n    return nn.CrossEntropyLoss()(build()(x), y)\n"
# The interpreter cannot settle this alone, so astroid reads `flags`, and looks for a compiled `native`.
HARD = clean("""
    import os
    from . import flags
    from .soft import build
    __all__ = ["build"] + flags.MORE
    if os.environ.get("FAST"):
        from .native import build
""")
PROJECT = {
    "app/train.py": TRAIN.format("import _paths\nfrom zoo import *"),
    "app/_paths.py": "import sys\nsys.path.insert(0, 'lib')\n",
    "lib/zoo/__init__.py": HARD,
    "lib/zoo/flags.py": "MORE = []",
    "lib/zoo/soft.py": SOFT,
    "lib/zoo/unused.py": PLAIN,
    "other/zoo.py": PLAIN,
}


def found(session, path):
    return codes(session.check(str(path)).findings)


def notebook(*cells):
    listed = [{"cell_type": "code", "source": each, "metadata": {}, "outputs": []} for each in cells]
    return json.dumps({"cells": listed, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_buffer_stands_in_for_the_disk_until_it_is_closed(tmp_path, line_end):
    root = write_project(tmp_path, {"train.py": TRAIN.format("from net import build"), "net.py": PLAIN})
    session = Session(settings=STRICT)
    assert found(session, root / "train.py") == []
    session.workspace.open(str(root / "net.py"), "\ufeff" + SOFT.replace("\n", line_end))
    assert found(session, root / "train.py") == ["MLB020"]
    session.workspace.close(str(root / "net.py"))
    assert found(session, root / "train.py") == []


def test_a_whole_project_can_be_unsaved(tmp_path):
    root, session = write_project(tmp_path, {}), Session(settings=STRICT)
    for name, text in PROJECT.items():
        session.workspace.open(str(root / name), text)
    checked = session.check(str(root / "app/train.py"))
    assert codes(checked.findings) == ["MLB020"]
    assert checked.reads.prefixes[str(root / "lib/zoo"), "native."] is False
    assert os.listdir(root) == [".git"]


def test_given_source_lasts_for_one_check(tmp_path):
    path, session = write_project(tmp_path, {"train.py": CORRECT}) / "train.py", Session()
    assert codes(session.check_source(NEVER_CLEARED, str(path)).findings) == ["MLB001"]
    assert found(session, path) == []


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("missing.py", None, ["MLB902"]),
        ("broken.py", "def (", ["MLB902"]),
        ("wide.py", "import torch".encode("utf-16"), ["MLB902"]),
        ("long.py", "#" * 2_000_001, ["MLB901"]),
        ("broken.ipynb", "{", ["MLB902"]),
        ("one_bad_cell.ipynb", notebook("def (", NEVER_CLEARED), ["MLB001", "MLB902"]),
    ],
    ids=lambda value: value if isinstance(value, str) and value.endswith(("py", "ipynb")) else "",
)
def test_bad_input_is_a_finding_that_goes_stale_with_the_file(tmp_path, name, content, expected):
    root, session = write_project(tmp_path, {name: content} if content else {}), Session(settings=STRICT)
    checked = session.check(str(root / name))
    assert codes(checked.findings) == expected
    assert session.is_current(checked.reads)
    (root / name).write_text("mended = True")
    assert not session.is_current(checked.reads)


def test_sessions_with_their_own_rows_buffers_and_settings_live_side_by_side(tmp_path):
    source = clean("""
        import acme
        from torch import nn
        from net import build

        def run(x, y):
            return acme.Focal()(build()(x), y)

        def run_again(x, y):
            return nn.CrossEntropyLoss()(acme.squash(x), y)

        def test_it(x, y):
            assert nn.CrossEntropyLoss()(x.softmax(dim=1), y)
    """)
    root = write_project(tmp_path, {"train.py": source, "net.py": PLAIN})

    def rows(session):
        return [each.location.row for each in session.check(str(root / "train.py")).findings]

    def squash(models):
        @models.function("acme.squash")
        def _squash(vm, call):
            return vm.call(vm.models.external("torch.softmax"), call.with_args([*call.args, Const(1)]))

    shipped = Session(settings=STRICT)
    assert rows(shipped) == []  # its caches now say that nothing is known of `acme`
    focal = load_models().extended(lambda models: models.alias("acme.Focal", "torch.nn.CrossEntropyLoss"))
    one = Session(models=focal, settings=STRICT)
    other = Session(models=load_models().extended(squash), settings=STRICT._replace(check_tests=True))
    for session in (shipped, one):
        session.workspace.open(str(root / "net.py"), SOFT)
    for _ in range(2):
        assert [rows(each) for each in (one, other, shipped)] == [[6], [9, 12], []]


def test_a_row_that_is_added_to_a_shipped_name_stays_out_of_the_shipped_models():
    shipped = load_models()
    before = list(shipped.functions["torch.softmax"])

    def add_rows(models):
        models.function("torch.softmax", first=True)(print)
        models.declare_class("torch.nn.Linear", bases="acme.Base")
        models.transparent.add("acme")

    own = shipped.extended(add_rows)
    assert own.functions["torch.softmax"][1:] == shipped.functions["torch.softmax"] == before
    assert ["acme.Base" in each.types_of("torch.nn.Linear") for each in (own, shipped)] == [True, False]
    assert [each.is_transparent("acme.log") for each in (own, shipped)] == [True, False]


def test_what_was_skipped_is_counted(tmp_path):
    cells = notebook("%%bash\nls", "import torch\nprint(torch.ones(1))", "def test_it():\n    assert 1")
    path = str(write_project(tmp_path, {"book.ipynb": cells}) / "book.ipynb")
    assert Session().check(path).skipped == Skipped(tests=1, cells=1)
    assert Session(settings=Settings(check_tests=True)).check(path).skipped == Skipped(cells=1)


FOLDERS = ["", "app", "app/lib", "app/zoo", "lib", "lib/zoo", "lib/zoo/soft", "other", "src", "zoo"]
NAMES = ["__init__.py", "zoo.py", "soft.py", "flags.py", "native.py", "native.so", "_paths.py", "unused.py"]
NAMES += ["pyproject.toml", "setup.py", "notes.txt"]
TEXTS = [SOFT, PLAIN, HARD, "", "def (", "MORE = []", "import sys\nsys.path.insert(0, 'other')\n"]


def change_something(root, session, chance):
    """Gives the path that it changed."""
    present = sorted(each for each in root.rglob("*") if each.name != "train.py" and each != root / "app")
    anywhere = root / chance.choice(FOLDERS) / chance.choice(NAMES)
    path = chance.choice(present) if present and chance.random() < 0.3 else anywhere
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists() and chance.random() < 0.5:
        path.unlink()
    elif chance.random() < 0.3:
        session.workspace.open(str(path), chance.choice(TEXTS))
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chance.choice(TEXTS))
    return path


def is_named_in(reads, path):
    """Whether a change at `path`, or below it if it was a folder, touches something that was asked about."""
    asked = [
        *map(Path, reads.files),
        *(Path(*each) for each in reads.names),
        *(Path(f) for f, _ in reads.prefixes),
    ]
    missing = {Path(*each) for each, is_there in reads.names.items() if not is_there}
    return (
        any(each.is_relative_to(path) for each in asked)
        or not missing.isdisjoint(path.parents)
        or any(str(path).startswith(os.path.join(*each)) for each in reads.prefixes)
    )


def test_a_change_outside_the_reads_changes_no_finding(tmp_path):
    seen = Counter()
    for seed in range(60):
        chance, session = random.Random(seed), Session(settings=STRICT)
        root = write_project(tmp_path / str(seed), PROJECT)
        before = session.check(str(root / "app/train.py"))
        assert codes(before.findings) == ["MLB020"]
        for _ in range(6):
            path = change_something(root, session, chance)
            is_current = session.is_current(before.reads)
            after = session.check(str(root / "app/train.py"))
            assert is_current or is_named_in(before.reads, path), (seed, path)
            assert is_current == (after.reads == before.reads), (seed, path)
            assert not is_current or after.findings == before.findings, (seed, path)
            seen[is_current, after.findings == before.findings] += 1
            before = after
    assert len(seen) == 3
    assert min(seen.values()) >= 20


def test_the_reads_hold_no_more_than_was_needed(tmp_path):
    root = write_project(tmp_path, PROJECT)
    files = Session().check(str(root / "app/train.py")).reads.files
    assert set(files) == {str(root / name) for name in PROJECT.keys() - {"lib/zoo/unused.py", "other/zoo.py"}}


def test_shapes_and_review_see_the_programs_that_a_notebook_writes(tmp_path):
    script = f"%%writefile train.py\n{CORRECT}grid = torch.zeros(3, 5)\n"
    root = write_project(
        tmp_path, {"book.ipynb": notebook(script, "row = grid[0]\nimport torch\ncopy = row + 1")}
    )
    listed = mlbugs("shapes", "--output-format=json", "book.ipynb", cwd=root).json()["assignments"]
    shapes = {each["target"]: each["shapes"] for each in listed}
    assert shapes["grid"] == [[3, 5]]
    assert shapes.get("row", [None]) == [None]
    script = "%%writefile net.py\nfrom torch import nn\nclass Net(nn.Module): ..."
    write_project(root, {"book.ipynb": notebook(script, "from net import Net\nclass Wider(Net): ...")})
    assert "Wider" in mlbugs("review", "--output-format=json", ".", cwd=root).out


PROCESS = """
import gc, logging, sys, warnings
import astroid
from astroid import context
from astroid.manager import AstroidManager
from flake8.main.application import Application
import flake8_mlbugs

def state():
    loggers = map(logging.getLogger, ["", "flake8_mlbugs"])
    return {
        "collector": (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()),
        "recursion": sys.getrecursionlimit(),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": [(each.level, list(each.handlers), each.propagate) for each in loggers],
        "path": (list(sys.path), list(sys.meta_path)),
        "astroid": (dict(vars(AstroidManager)), id(context._INFERENCE_CACHE), len(context._INFERENCE_CACHE)),
        "trees": sorted(astroid.MANAGER.astroid_cache),
    }

astroid.parse("")
gc.set_threshold(701, 11, 12)
sys.setrecursionlimit(1234)
before = state()
{run}
after = state()
assert after == before, [name for name in before if after[name] != before[name]]
"""


@pytest.mark.parametrize(
    "run",
    [
        "print(*flake8_mlbugs.check_paths('app'))",
        "print(flake8_mlbugs.grade_file('app/train.py', flake8_mlbugs.Task()))",
        "Application().run(['-v', '-j1', '--select=MLB', 'app'])",
    ],
)
def test_the_process_is_left_as_it_was_found(tmp_path, run):
    script = PROCESS.replace("{run}", run)
    root = write_project(tmp_path, PROJECT)
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]
    assert "MLB020" in done.stdout


def test_a_list_past_the_bound_of_a_deep_copy_is_unknown():
    parts = "".join(f"        self.part_{n} = nn.Linear(2, 2)\n" for n in range(600))
    source = f"""
import copy
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
{parts}        self.sizes = [1]
print(sum(copy.deepcopy(Net()).sizes[:count]))
"""
    assert lint(source) == []


def test_a_registry_may_decorate_a_function_where_there_are_rows():
    source = """
import torch
from fvcore.common.registry import Registry
SETS = Registry("sets")
@SETS.register()
def digits():
    return torch.zeros(3)
"""
    assert lint(source, rows=parse_rows({"acme.watch": {"does": []}}, "a test")) == []
