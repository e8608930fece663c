"""MLB904, and `--add-noqa`."""

import json

import pytest
from helpers import run_flake8, write_project
from helpers.command import BUG_LINE, CORRECT, LOOP, NEVER_CLEARED, SET_UP, mlbugs, notebook, reported

UNUSED = "--extend-select=MLB904"


def edited(tmp_path, content, *options, name="a.py"):
    data = content.encode() if isinstance(content, str) else content
    run = mlbugs("check", *options, "--stdin-filename", name, cwd=tmp_path, stdin=data)
    return run.out if isinstance(content, str) else run.raw


def on_the_bug(comment):
    return NEVER_CLEARED.replace(BUG_LINE, BUG_LINE + comment)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = 1  # noqa: MLB001\n", "x = 1\n"),
        ("x = 1  # noqa:MLB001 an old reason  # type: ignore\n", "x = 1  # type: ignore\n"),
        ("x = 'é'  # keep  # noqa: MLB001, MLB020", "x = 'é'  # keep"),
        ("x = 1  # noqa: E501,MLB001 F401 why\n", "x = 1  # noqa: E501, F401 why\n"),
        ("x = 1  # ruff: ignore[gradients-never-cleared, E501] why\n", "x = 1  # ruff: ignore[E501] why\n"),
        ("# ruff: disable[MLB001]\nx = 1\n# ruff: enable[MLB001]\n", "x = 1\n"),
        ("# ruff: noqa: MLB001\n# ruff: file-ignore[MLB020]\nx = 1\n", "x = 1\n"),
        (on_the_bug("  # noqa: MLB020, MLB001, MLB001"), on_the_bug("  # noqa: MLB001")),
    ],
)
def test_the_fix_takes_out_what_silences_nothing(tmp_path, before, after):
    assert edited(tmp_path, before, UNUSED, "--fix") == after
    assert edited(tmp_path, before, "--select=MLB904", "--fix") == after
    assert edited(tmp_path, before, "--fix") == before


@pytest.mark.parametrize(
    ("source", "option"),
    [
        (on_the_bug("  # noqa: MLB001"), "--select=MLB904"),
        (on_the_bug("  # noqa: MLB00"), UNUSED),
        ("x = 1  # noqa\ny = 1  # noqa: MLB\nz = 1  # noqa: E501, MLB999\n", UNUSED),
        ("x = 1  # noqa: MLB803, MLB057\n", UNUSED),
        ("x = 1  # noqa: MLB001\n", "--select=MLB904,MLB020"),
        ("x = 1  # noqa: MLB001, MLB904\n", UNUSED),
        ("x = '# noqa: MLB001'\n", UNUSED),
        ("def test_it():\n    assert f()  # noqa: MLB001\nprint(g())\n", UNUSED),
        ("import acme\n" + on_the_bug("  # noqa: MLB001\n    acme.finish(optimizer)"), UNUSED),
    ],
    ids=["used", "prefix", "not ours", "not run", "off", "silenced", "string", "skipped test", "gap"],
)
def test_what_may_be_needed_is_left_alone(tmp_path, source, option):
    assert reported(option, cwd=write_project(tmp_path, {"a.py": source})) == []


def test_a_broken_cell_may_hide_the_cause(tmp_path):
    write_project(tmp_path, {"n.ipynb": notebook("def (", "x = 1  # noqa: MLB001")})
    assert reported(UNUSED, cwd=tmp_path) == [("n.ipynb", "MLB902")]


def test_flake8_reports_it_at_the_comment(tmp_path):
    write_project(tmp_path, {"a.py": CORRECT + "x = 1  # noqa: MLB001\n"})
    assert run_flake8("--select=MLB", cwd=tmp_path).stdout == ""
    assert "a.py:11:8: MLB904 " in run_flake8("--select=MLB904", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("before", "option", "after"),
    [
        ("  ", "--add-noqa", "  # noqa: MLB001"),
        ("  # why", "--add-noqa=old code", "  # why  # noqa: MLB001 old code"),
        ("  # noqa: E501", "--add-noqa=old code", "  # noqa: E501, MLB001 old code"),
        ("  # noqa: E501 a link", "--add-noqa=old code", "  # noqa: E501, MLB001 a link"),
        ("; x = '''\n'''", "--add-noqa", "; x = '''\n'''  # noqa: MLB001"),
    ],
)
def test_add_noqa_writes_one_comment(tmp_path, before, option, after):
    assert edited(tmp_path, on_the_bug(before), option) == on_the_bug(after)
    assert edited(tmp_path, on_the_bug(after), option) == on_the_bug(after)


def test_comments_come_and_go_with_no_other_byte_changed(tmp_path):
    cells = SET_UP, LOOP.replace(BUG_LINE, f"%time {BUG_LINE}")
    files = {
        "latin.py": f"# coding: latin-1\n# café\n{NEVER_CLEARED}".replace("\n", "\r\n").encode("latin-1"),
        "marked.py": NEVER_CLEARED.rstrip().encode("utf-8-sig"),
        "n.ipynb": json.dumps(json.loads(notebook(*cells)), indent="\t").replace("\n", "\r\n").encode(),
    }
    write_project(tmp_path, files)
    run = mlbugs("check", "--add-noqa", *files, cwd=tmp_path)
    assert (run.status, run.out, run.err) == (0, "", "Added 3 noqa directives.\n")
    assert reported(UNUSED, cwd=tmp_path) == []
    for name, data in files.items():
        silenced = (tmp_path / name).read_bytes()
        assert silenced == data.replace(b"step()", b"step()  # noqa: MLB001")
        mended = edited(tmp_path, silenced.replace(b"step()", b"zero_grad()"), UNUSED, "--fix", name=name)
        assert b"noqa" not in mended
        assert (
            edited(tmp_path, silenced.replace(b"MLB001", b"MLB020"), "--select=MLB904", "--fix", name=name)
            == data
        )


def test_add_noqa_names_what_it_could_not_silence(tmp_path):
    latin = f"# coding: latin-1\n{NEVER_CLEARED}"
    write_project(tmp_path, {"bad.py": "def (", "latin.py": latin})
    run = mlbugs("check", "--add-noqa=古い", cwd=tmp_path)
    assert run.status == 1
    assert (
        "MLB902" in run.err and "latin.py:10:5: MLB001" in run.err and "2 problems got no comment" in run.err
    )
    assert (tmp_path / "latin.py").read_text() == latin
