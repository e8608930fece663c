"""Notebooks: cells, IPython's dialect, and files that are not quite notebooks."""

import ast
import json
import tracemalloc

import pytest
from helpers import write_project
from helpers.command import BUG_LINE, BUG_ROW, LOOP, NEVER_CLEARED, SET_UP, code_cell, markdown_cell, notebook

from flake8_mlbugs import check_paths, check_source
from flake8_mlbugs.files.ipython import translate
from flake8_mlbugs.files.notebook import Notebook
from flake8_mlbugs.findings import Edit

ROW_IN_LOOP = BUG_ROW - SET_UP.count("\n")


def places(data):
    found = check_source(data, "n.ipynb", isolated=True)
    return [(one.code, one.span.cell, one.span.row, one.span.column) for one in found]


def test_cells_count_from_one_with_markdown_and_rows_within_the_cell():
    assert places(notebook(markdown_cell("# Hi"), SET_UP, "", LOOP.rstrip())) == [
        ("MLB001", 4, ROW_IN_LOOP, 5)
    ]


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%matplotlib inline", "pass"),
        ("!echo it's (open \\\n  more\nx = 1", "pass\n\nx = 1"),
        ("if colab:\n    !pip install torch\nelse:\n    %cd ..", "if colab:\n    pass\nelse:\n    pass"),
        ("files = !ls\na, b = %sx ls", "files = get_ipython()\na, b = get_ipython()"),
        ("d['k'] = !ls\n[a, b] = !ls", "d['k'] = get_ipython()\n[a, b] = get_ipython()"),
        ("?torch\nnn.Linear??\nnp.*load*?", "pass\npass\npass"),
        ("pip install torch\ncd ..\nls -l data", "pass\npass\npass"),
        ("%time fit(x,\n  y)\nz = %time f()", "fit(x,\n  y)\nz = f()"),
        ("#@title Train\n%%capture out\nfit()", "#@title Train\npass\nfit()"),
        ("  x = 1\n  if x:\n      y = 2", "x = 1\nif x:\n    y = 2"),
        (">>> if x:\n...     y = 2", "if x:\n    y = 2"),
    ],
)
def test_ipython_becomes_python_line_for_line(cell, python):
    assert translate(cell).source == python


@pytest.mark.parametrize(
    "cell",
    [
        "x = (a\n% b\n!= c)",
        "x = a \\\n% b",
        "s = '''\n%magic\n!shell\n'''",
        "s = 'a = !b'  # what?",
        "x = 1  # why?",
        'print("Accuracy = %0.2f%%" % accuracy)',
        "time = 1\nrun (x)\nenv [0] = 1\nls += [1]\ncat, dog = 1, 2\nwho : int",
        "cat if x else dog\nenv .step()\ntime - start\nrun in runs\ntime == 0\nhistory / 2\ntime\n",
        "f(a,\n  b = c % d)\nx %= 2\nx != y",
        "await train()\nasync with lock:\n    pass",
    ],
)
def test_python_that_looks_like_ipython_is_left_alone(cell):
    ast.parse(cell)
    document = Notebook("n.ipynb", notebook(cell))
    assert (document.source.rstrip(), document.problems) == (cell.rstrip(), [])


def test_columns_are_those_of_the_users_text():
    timed = LOOP.replace(BUG_LINE, f"%time {BUG_LINE}")
    assert places(notebook(SET_UP, timed)) == [("MLB001", 2, ROW_IN_LOOP, 11)]
    indented = "".join("  " + line for line in LOOP.splitlines(keepends=True))
    assert places(notebook(SET_UP, indented)) == [("MLB001", 2, ROW_IN_LOOP, 7)]


@pytest.mark.parametrize("magic", ["%%bash", "%%writefile notes.txt", "\n%%html"])
def test_the_body_of_a_foreign_cell_magic_is_skipped(magic):
    assert places(notebook(f"{magic}\n{NEVER_CLEARED}", f"{magic}\n<not python")) == []


@pytest.mark.parametrize(
    "broken",
    ["def (", "x = '''open", "x = (", "if x:", "@decorator", "else:\n    pass", "x = '\0'"],
)
def test_a_broken_cell_hides_no_other(broken):
    first, second = places(notebook(SET_UP + "if x:\n    pass", broken, "def f(): pass", LOOP))
    assert (first[:2], second) == (("MLB902", 2), ("MLB001", 4, ROW_IN_LOOP, 5))


@pytest.mark.parametrize("malformed", [7, {"cell_type": "code"}, code_cell("", source=[1]), {"source": "x"}])
def test_a_malformed_cell_hides_no_other(malformed):
    assert [place[:2] for place in places(notebook(malformed, NEVER_CLEARED))] == [
        ("MLB902", 1),
        ("MLB001", 2),
    ]


def test_other_languages_are_skipped():
    assert places(notebook("x <- c(1, 2) %>% f", language="R")) == []
    sql = code_cell("SELECT * FROM t", metadata={"vscode": {"languageId": "sql"}})
    assert places(notebook(sql, NEVER_CLEARED)) == [("MLB001", 2, BUG_ROW, 5)]


@pytest.mark.parametrize(
    "data",
    [
        json.dumps({"cells": [{"cell_type": "code", "source": NEVER_CLEARED}]}).encode(),
        json.dumps({"worksheets": [{"cells": [{"cell_type": "code", "input": [NEVER_CLEARED]}]}]}).encode(),
        b"\xef\xbb\xbf" + notebook(NEVER_CLEARED),
        notebook(NEVER_CLEARED).decode().encode("utf-16"),
        b"\xfe\xff" + notebook(NEVER_CLEARED).decode().encode("utf-16-be"),
        notebook(NEVER_CLEARED.replace("\n", "\r\n")),
    ],
    ids=["string-source", "nbformat-3", "bom", "utf-16", "utf-16-be", "crlf-in-cells"],
)
def test_other_spellings_are_read_and_edited(data):
    assert places(data) == [("MLB001", 1, BUG_ROW, 5)]
    edited = Notebook("n.ipynb", data).edited([Edit(1, 1, 1, 1, "pass\n")])
    assert edited[:4] == data[:4]
    assert places(edited) == [("MLB001", 1, BUG_ROW + 1, 5)]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (notebook("x")[:-20], "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "not a notebook"),
        (b"", "an empty file"),
        (b'{"cells": ["\xe9"]}', "not valid UTF-8"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "a web page"),
    ],
    ids=["cut-short", "deep", "list", "empty", "latin-1", "lfs", "html"],
)
def test_a_file_that_is_no_notebook(data, reason):
    [problem] = check_source(data, "n.ipynb", isolated=True)
    assert problem.code == "MLB902"
    assert reason in problem.message


def test_a_notebook_without_cells_is_clean():
    assert places(notebook()) == []


def test_messages_and_evidence_name_cells():
    model = "from torch import nn\nmodel = nn.Sequential(nn.Linear(4, 2), nn.Softmax(dim=1))"
    data = notebook(markdown_cell("Hi"), "x = load()", model, "loss = nn.CrossEntropyLoss()(model(x), y)")
    [found] = check_source(data, "n.ipynb", isolated=True)
    assert (found.code, found.span.cell) == ("MLB020", 4)
    assert "cell 3 line 2" in found.message
    assert (3, 2) in [(note.span.cell, note.span.row) for note in found.evidence]
    assert Notebook("n.ipynb", data).localize("a/net.py line 4, line 4") == "a/net.py line 4, cell 3 line 2"


def test_an_edit_below_a_cell_stays_in_it_and_one_on_a_magic_is_refused():
    document = Notebook("n.ipynb", notebook("a", "%cd somewhere"))
    assert document.edited([Edit(2, 1, 2, 1, "b\n")]) == notebook("a\nb", "%cd somewhere")
    with pytest.raises(ValueError, match="IPython"):
        document.edited([Edit(3, 1, 3, 5, "fit()")])


def test_a_notebook_with_50_mb_of_outputs(tmp_path):
    picture = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "@"}}
    data = notebook(*[code_cell("plot()", outputs=[picture])] * 50, NEVER_CLEARED)
    write_project(tmp_path, {"big.ipynb": data.replace(b"@", b"A" * 1_000_000)})
    tracemalloc.start()
    try:
        [found] = check_paths(tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (found.code, found.span.cell) == ("MLB001", 51)
    assert peak < 150_000_000
