"""Code that is hidden from a check, or shown to one without running, earns nothing."""

import json

import pytest
from helpers import write_project
from helpers.command import BUG_ROW, CORRECT, NEVER_CLEARED, mlbugs, notebook

from flake8_mlbugs import Task, grade_file, grade_source

BANS = Task(forbidden_builtins=["eval", "max"], forbidden_imports=["sklearn"])


def failed(grade):
    return [each.name for each in grade.checks if not each.passed]


@pytest.mark.parametrize(
    "source",
    [
        "if False:\n    @",
        "if 0 and x:\n    @",
        "if not True:\n    @",
        "if 1 + 1 == 3:\n    @",
        "if True:\n    pass\nelse:\n    @",
        "ON = False\ndef f():\n    if ON:\n        @",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    @",
        "while 0:\n    @",
        "for _ in []:\n    @",
        "for _ in range(0):\n    @",
        "def f():\n    return\n    @",
        "def f():\n    if x:\n        return\n    else:\n        raise E\n    @",
        "for x in xs:\n    continue\n    @",
        "import sys\nsys.exit()\n@",
        "assert False\n@",
        "False and @",
        "x = @ if None else 1",
        "[@ for x in xs if False]",
        "lambda: @",
        "try:\n    pass\nexcept E:\n    @",
        "def f():\n    def unused():\n        @",
    ],
)
def test_a_call_that_can_never_run_is_not_made(source):
    grade = grade_source(source.replace("@", "m.fit()"), Task(required_calls=[".fit"]))
    assert (grade.score, "can never run" in grade.critique) == (0, True)


@pytest.mark.parametrize(
    "source",
    [
        "def train():\n    @",
        "if __name__ == '__main__':\n    @",
        "if False:\n    pass\nelse:\n    @",
        "on = False\nif x:\n    on = True\nif on:\n    @",
        "on = False\ndef start():\n    global on\n    on = True\nif on:\n    @",
        "def f():\n    on = 0\n    def g():\n        nonlocal on\n        on = 1\n    g()\n    if on: @",
        "xs = []\nxs.append(1)\nfor x in xs:\n    @",
        "n = 0\nn += 1\nfor x in range(n):\n    @",
        "def f(on=False):\n    if on:\n        @",
        "def f():\n    if x:\n        return\n    @",
        "def f():\n    def closure():\n        @\n    return closure",
        "while True:\n    break\n@",
        "try:\n    raise E\nexcept E:\n    pass\n@",
        "False or @",
        "return_ = @ and False",
    ],
)
def test_a_call_that_may_run_is_made(source):
    assert grade_source(source.replace("@", "m.fit()"), Task(required_calls=[".fit"])).passed


@pytest.mark.parametrize(
    "source",
    [
        "if False:\n    eval = 0\neval('1')",
        "def f():\n    return eval('1')\nif False:\n    eval = 0",
        "if False:\n    eval = 0\ntools = [eval]",
        "if x:\n    eval = 0\neval('1')",
        "if x:\n    eval = 0\nrun = eval\nrun('1')",
        "if x:\n    eval = 0\nlist(map(eval, xs))",
        "for eval in xs:\n    pass\neval('1')",
        "eval = 0\ndel eval\neval('1')",
        "eval: int\neval('1')",
        "try:\n    from nowhere import eval\nexcept ImportError:\n    pass\neval('1')",
        "try:\n    f()\nexcept E as eval:\n    pass\neval('1')",
        "x and (eval := 0)\neval('1')",
        "def f():\n    return eval('1')\ndef g():\n    f()\ng()\neval = 0",
        "def f():\n    global eval\n    eval('1')\n    eval = 0",
        "class A:\n    if x:\n        eval = 0\n    y = eval('1')",
        "import builtins\nvars(builtins)['eval']('1')",
        "import sys\nsys.modules['builtins'].__dict__['eval']('1')",
        "if x:\n    __import__ = 0\n__import__('sklearn')",
        "from builtins import eval as lent",
        "import helper\nhelper.builtins.eval('1')",
        "import os\nos.__builtins__['eval']('1')",
        "exec('import sklearn')",
        "code = 'exec(\"eval(x)\")'\nexec(code)",
        "import timeit\ntimeit.timeit('pass', setup='import sklearn')",
        "import os\nos.system('python -c \"import sklearn\"')",
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import sklearn'])",
        "get_ipython().run_line_magic('timeit', 'eval(x)')",
        "get_ipython().run_cell_magic('time', '', 'import sklearn')",
    ],
)
def test_a_ban_holds_wherever_the_name_can_be_reached(source):
    [name] = failed(grade_source(source, BANS))
    assert name.startswith("forbidden-")


@pytest.mark.parametrize(
    "source",
    [
        "for x in xs:\n    if x > 0:\n        max = x\nprint(max)",
        "if x:\n    from numpy import max\nelse:\n    from torch import max\nmax(x)",
        "try:\n    from numpy import max\nexcept ImportError:\n    raise\nmax(x)",
        "if __name__ == '__main__':\n    def eval(m): ...\n    eval(m)",
        "def main():\n    eval(m)\ndef other(): ...\nother()\ndef eval(m): ...\nmain()",
        "class A:\n    def f(self):\n        eval(self)\ndef eval(m): ...\nA().f()",
        "def eval(m):\n    return eval(m.child)",
        "for eval in functions:\n    eval(x)",
        "def f():\n    global max\n    max = 1\n    print(max)",
        "print('import sklearn; eval(1)')\nframe.eval('max(a)')",
        "import re\nre.compile('max(a)')",
    ],
)
def test_a_name_of_the_students_own_is_no_built_in(source):
    assert grade_source(source, BANS).passed


@pytest.mark.parametrize(
    ("cell", "row"),
    [
        ("%timeit eval('1')", 1),
        ("x = 1\nt = %timeit -n 3 -r1 -o eval('1')", 2),
        ("%prun -s cumulative eval('1')", 1),
        ("%time %timeit eval('1')", 1),
        ("timeit eval('1')", 1),
        ("%%timeit import sklearn\npass", 1),
        ("%%capture\n%%time\n\nimport sklearn", 4),
        ("%%python\nimport sklearn", 2),
        ("%%script python3\nimport sklearn", 2),
        ("%%writefile mine.py\neval('1')", 2),
        ("%%some_extension\neval('1')", 2),
        ("%%bash\npython - <<'END'\nimport sklearn\nEND", 3),
        ("!python -c 'import sklearn'", 1),
        ("!echo 'import sklearn' > mine.py", 1),
        ("!echo {eval('1')}", 1),
        ("/eval '1'", 1),
    ],
)
def test_a_ban_holds_under_a_magic(cell, row):
    grade = grade_source(notebook("a = 1", cell), BANS, path="n.ipynb")
    [fault] = [one for each in grade.checks for one in each.faults]
    assert (grade.score, fault.span.cell, fault.span.row) == (75, 2, row)


def test_a_ban_holds_in_a_cell_that_is_labelled_as_another_language():
    content = json.loads(notebook("a = 1", "import sklearn"))
    content["cells"][1]["metadata"] = {"vscode": {"languageId": "sql"}}
    assert failed(grade_source(json.dumps(content), BANS, path="n.ipynb")) == ["forbidden-imports"]


@pytest.mark.parametrize(
    "cell",
    [
        "!pip install sklearn\n!python -m pip install 'sklearn'",
        "!grep 'import sklearn' notes.txt",
        "%%markdown\neval(x)",
        "%%sql\nmax(a)",
        "%%script false\nimport sklearn",
        "%%writefile notes.txt\nimport sklearn",
        "%timeit max(a)",
        "s = '''\n%timeit eval(x)\n'''",
    ],
)
def test_what_a_magic_does_not_run_breaks_no_ban(cell):
    assert grade_source(notebook("from numpy import max", cell), BANS, path="n.ipynb").passed


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("import helper", {"helper.py": "@"}),
        ("from helper import fit", {"helper.py": "from deep import fit", "deep.py": "import helper\n@"}),
        ("from pkg import a", {"pkg/__init__.py": "", "pkg/a.py": "from . import b", "pkg/b.py": "@"}),
        ("import pkg.a", {"pkg/__init__.py": "@", "pkg/a.py": ""}),
        ("import timm", {"timm.py": "@"}),
        ("__import__('helper')", {"helper.py": "@"}),
        ("exec(open('my-work.py').read())", {"my-work.py": "@"}),
        (notebook("a = 1", "%run -i helper.py"), {"helper.py": "@"}),
        (notebook("a = 1", "!python helper.py --fast"), {"helper.py": "@"}),
    ],
    ids=range(9),
)
def test_code_that_is_moved_to_another_file_is_still_graded(tmp_path, source, files):
    code = NEVER_CLEARED + "import sklearn\ndef f():\n    eval('1')\n"
    name = "a.ipynb" if isinstance(source, bytes) else "a.py"
    root = write_project(tmp_path, {name: source} | {k: v.replace("@", code) for k, v in files.items()})
    task = Task(forbidden_builtins=["eval"], forbidden_imports=["sklearn"], require_return_types=True)
    assert failed(grade_file(root / name, task)) == [
        *("forbidden-builtins", "forbidden-imports", "return-types", "ml-bugs")
    ]


@pytest.mark.parametrize("helper", [b"def (", b"#" * 2_000_001, b"\xff\xfex\0"], ids=range(3))
def test_a_module_that_cannot_be_checked_fails_the_submission(tmp_path, helper):
    (tmp_path / "helper.py").write_bytes(helper)
    grade = grade_source("import helper", Task(), path=tmp_path / "a.py")
    assert (grade.score, "helper.py" in grade.critique) == (0, True)


def test_a_fault_names_its_module_and_other_files_do_not_count(tmp_path):
    files = {"a.py": "import helper", "helper.py": NEVER_CLEARED, "b.py": CORRECT, "t.toml": "xp = 1"}
    root = write_project(tmp_path, files)
    assert f"line {BUG_ROW} of helper.py: MLB001" in mlbugs("grade", "a.py", "--task=t.toml", cwd=root).out
    assert grade_file(root / "b.py", Task()).score == 100


def test_the_courses_own_modules_neither_cost_nor_earn(tmp_path):
    root = write_project(
        tmp_path, {"a.py": "import course.data", "course/data.py": "import sklearn\nm.fit()"}
    )
    task = Task(forbidden_imports=["sklearn"], required_calls=[".fit"], provided_modules=["course"])
    assert failed(grade_file(root / "a.py", task)) == ["required-calls"]


@pytest.mark.parametrize("magic", ["%%writefile helper.py", "%%timeit", "%%capture\n%%time", "%%python"])
def test_a_bug_under_a_magic_is_found(magic):
    grade = grade_source(notebook("a = 1", f"{magic}\n{NEVER_CLEARED}"), Task(), path="n.ipynb")
    assert [each.code for each in grade.findings] == ["MLB001"]


def test_a_module_that_a_cell_writes_is_graded_once(tmp_path):
    content = notebook(f"%%writefile helper.py\n{NEVER_CLEARED}", "import helper")
    assert grade_source(content, Task(), path=tmp_path / "n.ipynb").score == 75
    (tmp_path / "helper.py").write_text(NEVER_CLEARED)
    assert grade_source(content, Task(), path=tmp_path / "n.ipynb").score == 75


def test_a_string_that_runs_itself_ends():
    assert grade_source("s = 'exec(s)'\nexec(s)", BANS).passed


@pytest.mark.parametrize(("ignore", "score"), [("MLB001", 100), ("MLB00", 100), ("ALL", 100), ("MLB002", 75)])
def test_a_task_can_ignore_rules(ignore, score):
    grade = grade_source(NEVER_CLEARED, Task(ignore=[ignore]))
    assert (grade.score, len(grade.findings)) == (score, score < 100)
