"""Seeded fuzzing: whatever a file holds, its reader gives a result or a clear error."""

import json

import pytest
from helpers.command import LOOP, NEVER_CLEARED, SET_UP, notebook
from helpers.fixtures import REPOSITORY
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flake8_mlbugs import UsageError, check_source
from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.config.table import KEYS
from flake8_mlbugs.files.ipython import translate
from flake8_mlbugs.files.notebook_json import python_cells, replace_cells
from flake8_mlbugs.findings import Level
from flake8_mlbugs.lint.baseline import read_baseline, render_baseline

seeded = settings(
    derandomize=True, max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
BASELINE = (REPOSITORY / "tests/data/baseline-v1.json").read_bytes()
TABLE = b"""[tool.mlbugs]
select = ["MLB0"]
exclude = ["a/**/{b,c}"]
per-file-ignores = {"!a" = ["ALL"]}
"""
FRAGMENTS = [
    "\n",
    "\r",
    "  ",
    "\t",
    "\\",
    "'",
    '"""',
    "(",
    ")",
    "#",
    "%",
    "%%",
    "%time ",
    "!",
    "?",
    "x",
    " = ",
    ">>> ",
]
FRAGMENTS += [
    "if x:",
    "pip install",
    "# noqa",
    "# ruff: disable[MLB001]",
    "\f",
    "\0",
    "é",
    "\ufeff",
    "\ud800",
    "\u2028",
]
PATTERN_PIECES = [
    "*",
    "**/",
    "{",
    "}",
    ",",
    "[",
    "]",
    "!",
    "-",
    "\\",
    "/",
    "..",
    "a",
    "\0",
    "MLB",
    "0",
    "ALL",
]

cell_text = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
words = st.lists(st.sampled_from(PATTERN_PIECES), max_size=6).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@st.composite
def damaged(draw, data):
    """`data` with a few stretches replaced by other bytes."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(st.binary(max_size=3)) + data[start + draw(st.integers(0, 8)) :]
    return data


@st.composite
def reshaped(draw, data):
    """The JSON `data` with one value, at any depth, replaced by another."""
    holder, key = (top := [json.loads(data)]), 0
    while isinstance(holder[key], dict | list) and holder[key] and draw(st.integers(0, 4)):
        holder = holder[key]
        key = draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = draw(values)
    return json.dumps(top[0]).encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def assert_sound(found):
    assert "MLB900" not in [one.code for one in found]
    assert all(one.message and one.span.row >= 1 and one.span.column >= 1 for one in found)


@seeded
@given(damaged(NEVER_CLEARED.encode()) | damaged(b"# coding: utf-16\n# noqa\n"))
def test_scripts(data):
    assert_sound(check_source(data, isolated=True))


@seeded
@given(damaged(notebook(SET_UP, LOOP)) | reshaped(notebook(SET_UP, LOOP)))
def test_notebooks(data):
    assert_sound(check_source(data, "n.ipynb", isolated=True))


@seeded
@given(cell_text)
def test_no_cell_hides_or_moves_a_finding_in_the_next(text):
    data = json.dumps({"cells": [{"cell_type": "code", "source": one} for one in (text, NEVER_CLEARED)]})
    found = check_source(data.replace("# ruff", "# "), "n.ipynb", isolated=True)
    assert_sound(found)
    assert (found[-1].code, found[-1].span[1:]) == ("MLB001", (2, *check_source(NEVER_CLEARED)[0].span[2:]))
    assert translate(text).source.count("\n") == text.count("\n")


@seeded
@given(cell_text, cell_text, st.sampled_from([None, 1, "\t"]), st.booleans())
def test_replacing_a_cell_changes_that_cell_alone(old, new, indent, as_lines):
    cell = {
        "cell_type": "code",
        "outputs": [{"source": old}],
        "source": old.splitlines(True) if as_lines else old,
    }
    data = json.dumps({"metadata": {"cells": []}, "cells": [cell, cell]}, indent=indent).encode()
    edited = replace_cells(data, {2: new})
    assert python_cells(edited) == {1: old, 2: new}
    assert json.loads(edited)["cells"][1]["outputs"] == cell["outputs"]


@seeded
@given(damaged(BASELINE) | reshaped(BASELINE))
def test_baselines(folder, data):
    path = folder / "baseline.json"
    path.write_bytes(data)
    try:
        marks = read_baseline(str(path)).marks
    except UsageError as error:
        assert str(error).startswith(str(path))
    else:
        path.write_bytes(render_baseline(str(path), marks, {}))
        assert read_baseline(str(path)).marks == {file: sorted(its) for file, its in marks.items()}


@seeded
@given(
    damaged(TABLE)
    | st.tuples(st.sampled_from(["mlbugs", "ruff"]), st.sampled_from(list(KEYS)), values).map(
        lambda entry: (
            f"[tool.{entry[0]}]\n{entry[1]} = {json.dumps(entry[2], separators=(',', '='))}".encode()
        )
    )
)
def test_settings(folder, data):
    (folder / "pyproject.toml").write_bytes(data)
    path = str(folder / "a/b.py")
    try:
        config = ConfigFinder().for_file(path)
    except UsageError as error:
        assert str(error).startswith(str(folder / "pyproject.toml"))
    else:
        assert {config.excludes(path), config.reports("MLB001", Level.ERROR, path)} <= {True, False}
