"""Python under magics is checked, and IPython itself says which cells are valid."""

import ast
import re

import pytest
from helpers import write_project
from helpers.command import BUG_ROW, CORRECT, LOOP, NEVER_CLEARED, SET_UP, SOFTMAX_PROJECT, mlbugs, notebook
from helpers.projects import clean
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from flake8_mlbugs import check_source
from flake8_mlbugs.files.notebook import Notebook

BUG = "nn.functional.cross_entropy(model(x).softmax(1), y)"
NET, TRAIN = (clean(SOFTMAX_PROJECT[name]) for name in ("net.py", "train.py"))


def found_in(*cells):
    return check_source(notebook(*cells), "n.ipynb", isolated=True)


def places(*cells):
    return [(one.code, one.span.cell, one.span.row) for one in found_in(*cells)]


@pytest.mark.parametrize(
    "header",
    [
        *("%%wandb", "%%writefile train.py", "%%file -a 'my dir/train.py'", "%%python3", "%python"),
        *("%%script /usr/bin/python3 --out o", "%%capture\n%%time", "%%time\n\n%%writefile a.py"),
        *("%sql SELECT 1", "%%timeit -n1 -r 1 a = 1"),
    ],
)
def test_python_under_a_cell_magic_is_checked(header):
    assert places("a = 1", f"{header}\n{NEVER_CLEARED}") == [("MLB001", 2, BUG_ROW + header.count("\n") + 1)]


@pytest.mark.parametrize(
    "prefix",
    [
        *("%timeit ", "%timeit -n 10 -r3 -q ", "t = %timeit -qo ", "%prun -s cumulative -l 5 ", "timeit "),
        *("%lprun -f model.forward ", "%memit ", "%%timeit ", "%time --no-raise-error ", "%time %prun "),
        *("t: float = %time ", "%timeit for _ in range(3): "),
    ],
)
def test_a_statement_under_a_line_magic_is_checked_in_its_place(prefix):
    [plain], [found] = found_in(SET_UP, BUG), found_in(SET_UP, prefix + BUG)
    assert (found.code, found.span.column) == ("MLB020", plain.span.column + len(prefix))


def test_a_result_that_is_only_timed_is_not_lost():
    cells = SET_UP + "x = torch.zeros(3, 4)", "{}x.to('cuda')", "model(x)"
    assert places(*(cell.format("") for cell in cells))
    assert not places(*(cell.format("%timeit ") for cell in cells))


def test_a_written_file_has_its_own_namespace():
    other = "%%writefile other.py\nfrom torch import nn\nmodel = nn.Softmax(dim=1)"
    assert places(SET_UP, other, "nn.functional.cross_entropy(model(x), y)") == []


@pytest.mark.parametrize(("file", "module"), [("net.py", "net"), ("parts/net.py", "parts.net")])
@pytest.mark.parametrize("header", ["# here", "%%writefile train.py", "%%writefile parts/train.py"])
def test_a_written_file_can_be_imported(file, module, header):
    [found] = found_in(
        f"%%writefile {file}\n{NET}", f"{header}\n{TRAIN.replace('from net', f'from {module}')}"
    )
    assert (found.code, found.span.cell) == ("MLB020", 2)
    assert "cell 1 line 10" in found.message
    assert (1, 10) in [(note.span.cell, note.span.row) for note in found.evidence]


def test_a_file_that_is_written_twice_is_unknown_to_an_import():
    first = f"%%writefile net.py\n{NET.replace('.softmax(dim=1)', '')}"
    assert places(first, TRAIN, f"%%writefile net.py\n{NET}") == []


def test_a_bug_in_a_written_file_is_reported_once():
    fit = f"%%writefile fit.py\n{SET_UP}def fit():\n    return {BUG}"
    assert places(fit, "from fit import fit\nfit()") == [("MLB020", 1, 8)]


def test_strings_in_a_cell_do_not_split_the_notebook():
    written = Notebook("n.ipynb", notebook("%%writefile a.py\na = 1")).source
    use = "nn.functional.cross_entropy(head(x), y)"
    assert places(SET_UP + "head = nn.Softmax(1)", written.replace("a = 1", use)) == [("MLB020", 2, 3)]


def test_appending_continues_a_file():
    assert places(f"%%writefile a.py\n{SET_UP}", "optimizer = 1", f"%%writefile -a a.py\n{LOOP}") == [
        ("MLB001", 3, 5)
    ]


def test_a_written_file_that_does_not_parse_is_reported():
    assert places("%%writefile a.py\ndef (", NEVER_CLEARED) == [("MLB902", 1, 2), ("MLB001", 2, BUG_ROW)]


def test_a_fix_lands_in_the_written_file(tmp_path):
    write_project(tmp_path, {"n.ipynb": notebook("a = 1", f"%%writefile a.py\n{NEVER_CLEARED}")})
    assert mlbugs("check", "--fix", "--unsafe-fixes", cwd=tmp_path).status == 0
    assert "zero_grad" in Notebook("n.ipynb", (tmp_path / "n.ipynb").read_bytes()).texts()[2]


def test_cells_without_python_are_counted(tmp_path):
    skipped = [
        *("%%bash\nls", "%%capture\n%%bash\napt-get install x", "%%time\n%%writefile a.txt\nhello there"),
        *("%%script false\nx = 1", "%%mystery\nnot python at all", "%sql\nSELECT * FROM t", "%sh\nls"),
        *("%md # Title\nSome words", "%run\n./other", "%sql SELECT a\nFROM t"),
    ]
    write_project(tmp_path, {"n.ipynb": notebook(*skipped, CORRECT), "r.ipynb": notebook("a", language="R")})
    assert mlbugs("check", cwd=tmp_path).out.splitlines() == [
        "All checks passed!",
        "Skipped 11 notebook cells with no Python to check.",
    ]


def test_python_cells_of_a_databricks_notebook_in_sql():
    data = notebook("SELECT 1 FROM t", f"%python\n{NEVER_CLEARED}", language="sql")
    assert [one.code for one in check_source(data, "n.ipynb", isolated=True)] == ["MLB001"]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    config = Config({"HistoryManager": {"enabled": False}})
    return InteractiveShell(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")))


def python_run_by(shell, cell):
    """The source that IPython would compile. Nothing is run. Raises SyntaxError if it would refuse."""
    source = shell.transform_cell(cell)
    for statement in ast.parse(source).body:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(_, "run_cell_magic"), [name, _, body])):
                return python_run_by(shell, body.value) if name.value in ("time", "capture") else ""
    return source


def test_every_line_magic_is_an_automagic(shell):
    for name in shell.magics_manager.lsmagic()["line"]:
        cell = f"{name} some words"
        assert "run_line_magic" in python_run_by(shell, cell)
        assert Notebook("n.ipynb", notebook(cell)).problems == [], name


LINES = [
    *("kept()", "x = kept(a,\n  b) % 2", "s = '''\n%text\n>>> a\n'''; kept()", "kept('a = !b')  # why?"),
    *(
        "if a:\n    kept()",
        "if a:\n    !ls (\nelse:\n    %cd it's",
        "if a == 1: b = !ls",
        "",
        "# note",
        "   # note",
    ),
    *("!echo 'a \\\n b", "!!ls", "%matplotlib inline", "%env A=1", "a, *b = %sx ls", "d['a=b'] = !ls"),
    *(
        "a: list = !ls",
        "f(a=1).b = !ls",
        "a.b?",
        "??a",
        "a = b.c??",
        "f(a, b).c?",
        "%time?",
        "%%time?",
        "/f a b",
    ),
    *(
        ",f a b",
        ";f a b",
        "%time",
        "%time !ls",
        "%timeit -n",
        "t = %timeit -o a = 1",
        ">>> kept()",
        "In [1]: kept()",
    ),
    *(
        "pip install a",
        "cd ~/a b",
        "cd/a b",
        "ls [ab]*",
        "ls -l | wc",
        "history -n 1-5",
        "mkdir -p a/b",
        "a b",
    ),
]
HEADERS = ["%%time", "%%capture out", "%%bash", "%%writefile a.txt", "%%html", "%%!", ""]


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(
    st.lists(st.sampled_from(HEADERS), max_size=2),
    st.lists(st.sampled_from(LINES), min_size=1, max_size=3),
    st.sampled_from(["", "  ", "\t"]),
)
def test_what_ipython_accepts_is_accepted_with_its_python(shell, headers, lines, margin):
    cell = "\n".join([*headers, re.sub("(?m)^", margin, "\n".join(lines))])
    try:
        python = python_run_by(shell, cell)
    except SyntaxError:
        return
    document = Notebook("n.ipynb", notebook(cell))
    assert document.problems == []
    assert document.source.count("kept(") == python.count("kept(")
