"""astroid reads the project, runs none of it, and is left as it was found."""

import os
import subprocess
import sys

import astroid
import pytest
from helpers import clean, write_project
from helpers.reexports import find_definition, star_names

TRAP = "open(__file__ + '.ran', 'w').close()\n"


def definition(root, name="Net"):
    return find_definition(str(root / "api.py"), name, [str(root)])


def test_projects_with_the_same_module_names_are_kept_apart(tmp_path):
    for name in ("One", "Two"):
        files = {"api.py": "from model import Net", "model.py": f"class {name}: ...\nNet = {name}"}
        root = write_project(tmp_path / name, files)
        assert definition(root) == (str(root / "model.py"), name)


def test_an_edit_is_seen_even_with_the_same_size_and_time(tmp_path):
    api = "from flags import A\nclass One: ...\nclass Two: ...\nNet = One if A else Two"
    root = write_project(tmp_path, {"api.py": api, "flags.py": "A = 1"})
    assert definition(root)[1] == "One"
    before = (root / "flags.py").stat()
    (root / "flags.py").write_text("A = 0")
    os.utime(root / "flags.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert definition(root)[1] == "Two"


@pytest.mark.parametrize("path", ["../outside.py", "venv/lib/site-packages/lib.py"])
def test_files_outside_the_project_are_not_read(tmp_path, path):
    root = write_project(tmp_path / "project", {path: "__all__ = ['x']"})
    assert star_names(str(root / path), [str(root)]) is None
    assert star_names(str(root / path), [str((root / path).parent)]) == {"x"}


def test_a_relative_import_cannot_leave_the_roots(tmp_path):
    write_project(tmp_path, {"net.py": "class Net: ...", "app/api.py": "from ..net import Net"})
    api = str(tmp_path / "app/api.py")
    assert find_definition(api, "Net", [str(tmp_path / "app")]) is None
    assert find_definition(api, "Net", [str(tmp_path)]) == (str(tmp_path / "net.py"), "Net")


@pytest.mark.parametrize("source", ["from model import Net", "def ("])
def test_astroid_is_left_as_it_was_found(tmp_path, source):
    astroid.parse("import json").body[0].do_import_module("json")

    def state():
        manager = astroid.MANAGER
        cached = dict(manager.astroid_cache), dict(astroid.context._INFERENCE_CACHE)
        return *cached, type(manager).ast_from_module_name, list(sys.path), os.getcwd()

    before = state()
    definition(write_project(tmp_path, {"api.py": source, "model.py": "if 1 + 1:\n    class Net: ..."}))
    assert state() == before


def test_nothing_is_run_and_no_installed_source_is_read(tmp_path):
    """In a fresh process with the project first on sys.path, as under `python -m flake8`."""
    traps = ["gi/__init__.py", "six.py", "numpy.py", "pprint.py", "dataclasses.py", "model.py"]
    api = """
        import gi, numpy, pytest, six
        from gi.repository import Gtk
        from six.moves import range
        if Gtk.X or numpy.X or pytest.X or six.moves.X or range:
            from model import Net
    """
    files = dict.fromkeys(traps, TRAP + "class Net: ...")
    root = write_project(tmp_path, {**files, "api.py": api})
    program = """
        import os, sys
        sys.path.remove("")
        from flake8_mlbugs.source.reexports import find_definition
        from flake8_mlbugs.source.snapshot import Snapshot
        from flake8_mlbugs.source.workspace import Workspace
        assert "astroid" not in sys.modules
        sys.path.insert(0, "")
        ask = lambda: find_definition(Snapshot(Workspace()), "api.py", "Net", [os.getcwd()])
        assert ask() == (os.path.abspath("model.py"), "Net")
        opened = []
        sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
        ask()
        assert opened and all(path.startswith(os.getcwd()) for path in opened), opened
        assert not any("pytest" in name for name in sys.modules["astroid"].MANAGER.astroid_cache)
    """
    subprocess.run([sys.executable, "-c", clean(program)], cwd=root, check=True)
    assert not list(root.rglob("*.ran"))
