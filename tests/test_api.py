"""The public Python API, and the examples in its page."""

import doctest
import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import write_project
from helpers.command import BUG_ROW, NEVER_CLEARED, SOFTMAX_PROJECT, check_json, notebook
from helpers.fixtures import REPOSITORY

import flake8_mlbugs
from flake8_mlbugs import Task, UsageError, api, check_paths, check_source, grade_source


def test_the_public_names():
    assert flake8_mlbugs.__all__ == api.__all__
    assert set(flake8_mlbugs.__all__) <= set(dir(flake8_mlbugs))
    assert not hasattr(flake8_mlbugs, "run_job")


@pytest.mark.parametrize("source", [NEVER_CLEARED, "\ufeff" + NEVER_CLEARED, NEVER_CLEARED.encode()])
def test_check_source(source):
    [found] = check_source(source, isolated=True)
    assert (found.code, found.severity, found.span.row, found.span.cell) == ("MLB001", "error", BUG_ROW, None)
    assert not found.fix.safe
    assert "optimizer.zero_grad()" in found.fix.replacements[0].content
    assert check_source(source, isolated=True, ignore="MLB002, MLB001") == []


def test_the_path_places_the_source_in_a_project(tmp_path):
    root = write_project(tmp_path, SOFTMAX_PROJECT)
    [found] = check_source((root / "train.py").read_text(), root / "unsaved.py")
    assert (str(root / "net.py"), 9) in [(note.span.path, note.span.row) for note in found.evidence]


def test_check_paths_gives_what_the_command_gives(tmp_path):
    root = write_project(tmp_path, {**SOFTMAX_PROJECT, "n.ipynb": notebook(NEVER_CLEARED), "bad.py": "def ("})
    found = check_paths(root)
    assert [one.code for one in found] == ["MLB902", "MLB001", "MLB020"]
    items = check_json(cwd=root)
    assert [(one.span.path, one.message) for one in found] == [
        (one["filename"], one["message"]) for one in items
    ]
    assert check_paths([str(root)], jobs=2) == found
    assert check_paths([]) == []


def test_an_edit_between_two_calls_is_seen(tmp_path):
    root = write_project(tmp_path, SOFTMAX_PROJECT)
    assert len(check_paths(root)) == 1
    (root / "net.py").write_text((root / "net.py").read_text().replace(".softmax(dim=1)", ""))
    assert check_paths(root) == []


def test_bad_arguments_raise():
    with pytest.raises(UsageError, match="did you mean 'MLB001'"):
        check_source("", select=["MBL001"])
    with pytest.raises(UsageError, match="jobs"):
        check_paths([], jobs=0)


@pytest.mark.parametrize("source", [None, Path("source.py")])
def test_a_source_that_is_not_text_is_not_taken_for_a_file(source):
    with pytest.raises(TypeError, match="str or bytes"):
        check_source(source)
    with pytest.raises(TypeError, match="str or bytes"):
        grade_source(source, Task())


def test_llm_is_not_a_switch():
    with pytest.raises(TypeError, match="LLM"):
        grade_source("x = 1", Task(), llm=True)


def test_threads_get_their_own_results_and_leave_the_interpreter_as_it_was():
    def row(blank_lines):
        source = "\n" * blank_lines + NEVER_CLEARED
        [found] = (
            check_source(source, isolated=True) if blank_lines % 2 else grade_source(source, Task()).findings
        )
        return found.span.row

    before, interval = (sys.getrecursionlimit(), gc.isenabled()), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(row, range(80))) == [BUG_ROW + each for each in range(80)]
    finally:
        sys.setswitchinterval(interval)
    assert (sys.getrecursionlimit(), gc.isenabled()) == before


def test_the_examples_of_the_page():
    outcome = doctest.testfile(str(REPOSITORY / "docs/api.md"), module_relative=False)
    assert outcome.attempted > 0
    assert outcome.failed == 0
