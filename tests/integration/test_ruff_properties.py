"""Random patterns, settings and suppression comments mean to us what they mean to the real Ruff."""

import json
import os
import random
import re
import subprocess
import sys

import pytest
from helpers import write_project

from flake8_mlbugs.config.finder import ConfigFinder
from flake8_mlbugs.files.discovery import discover
from flake8_mlbugs.findings import Finding, Level, Location
from flake8_mlbugs.lint.suppression import Suppressions

# Ruff also tries a pattern with no slash on the whole absolute path, so `*a*` would hide all of /tmp/a.
# We do not, and these letters keep that out of the comparison.
FOLDERS = ["", "Q/", "X/", "Q/X/", "Q/X/Z/", "X/QZ/", "Z/"]
FILES = ["Q.py", "X.py", "QX.py", "^.py", "[Q].py", "Q,X.py", "-.py"]
NAMES = [folder + name for folder in FOLDERS for name in FILES]
FOLDER_STEPS = ["Q", "X", "Z", "Q*", "*Z", "?", "[QX]", "[^Q]", "{Q,Z}", "{Q/X,Z}", "**", "*", ".", "Q/.."]
FILE_STEPS = [
    *FILES,
    *["*X.py", "Q*.py", "Q**.py", "?.py", "[!Q].py", "[^Q].py", "[Q^].py", "[P-R].py", "[Q-].py", "[]X].py"],
    *[
        "{Q,X}.py",
        "Q{,X}.py",
        "{Q,{X,^}}.py",
        "Q[,{]X.py",
        "[[]Q].py",
        r"\[Q\].py",
        r"{Q\,X,Z}.py",
        r"Q\*.py",
    ],
]


def ruff(*arguments, cwd):
    """(absolute path, row) of each undefined name."""
    options = ["--no-cache", "--select=F821", "--output-format=json"]
    run = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *options, *arguments], cwd=cwd, capture_output=True
    )
    assert run.returncode in (0, 1), run.stderr
    found = json.loads(run.stdout)
    assert {item["code"] for item in found} <= {"F821"}
    return {(item["filename"], item["location"]["row"]) for item in found}


def pattern(choose, *, files_only=False):
    steps = choose.choices(FOLDER_STEPS, k=choose.choice([0, 0, 1, 1, 2]))
    if steps and steps != ["*"] and not files_only and choose.random() < 0.4:
        return "/".join(steps) + choose.choice(["", "/", "/*", "/**"])
    return "/".join([*steps, choose.choice(FILE_STEPS)])


def ruff_settings(choose, name, extend=None):
    lines = ["[tool.ruff]"] if name.endswith("pyproject.toml") else []
    lines += [f"extend = '{extend}'"] if extend else []
    for key in choose.sample(["exclude", "extend-exclude", "lint.exclude"], choose.randint(0, 3)):
        lines.append(f"{key} = {json.dumps([pattern(choose) for _ in range(choose.randint(0, 2))])}")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(60))
def test_ruffs_settings_choose_the_same_files(tmp_path, seed):
    choose = random.Random(seed)
    kinds = ["pyproject.toml", "ruff.toml", ".ruff.toml"]
    base = choose.choice(["base.toml", "Z/base.toml"])
    files = {base: ruff_settings(choose, base), ".gitignore": "QX.py\n"}
    switches = [
        f"{key} = {choose.choice(['true', 'false'])}\n" for key in ("force-exclude", "respect-gitignore")
    ]
    files[base] = "".join(switches) + files[base]
    for name in choose.sample(kinds, 2):
        files[name] = ruff_settings(choose, name, choose.choice([base, base, None]))
    # Ruff takes the two switches from the working directory's settings, and we from each file's.
    if not any("extend =" in text for text in files.values()) or choose.random() < 0.3:
        files[base] = files[base].replace("".join(switches), "")
        name = f"Q/{choose.choice(kinds)}"
        files[name] = ruff_settings(choose, name, choose.choice([f"../{base}", None]))
    root = write_project(tmp_path / "a [b] c", dict.fromkeys(NAMES, "undefined") | files)
    for paths in ([str(root)], [str(root / name) for name in NAMES]):
        assert discover(paths, ConfigFinder()) == sorted(path for path, _ in ruff(*paths, cwd=root)), files


@pytest.mark.parametrize("seed", range(40))
def test_per_file_ignores_cover_the_same_files(tmp_path, seed):
    choose = random.Random(seed)
    patterns = {choose.choice(["", "", "", "!"]) + pattern(choose, files_only=True) for _ in range(2)}
    tables = "".join(
        f"[tool.{tool}.per-file-ignores]\n" + "".join(f"{json.dumps(one)} = ['{code}']\n" for one in patterns)
        for tool, code in [("mlbugs", "MLB001"), ("ruff.lint", "F821")]
    )
    root = write_project(tmp_path, dict.fromkeys(NAMES, "undefined") | {"pyproject.toml": tables})
    config = ConfigFinder().for_folder(str(root))
    ours = {name for name in NAMES if config.reports("MLB001", Level.ERROR, str(root / name))}
    assert ours == {os.path.relpath(path, root) for path, _ in ruff(cwd=root)}, patterns


# Each `u` is an undefined name, and each `@` a place for a comment. There is none right after the `if` block:
# from there Ruff lets a `disable` outlast its function, against its own manual.
PROGRAM = '''\
@
u  @
def function(a=u,  @
             b=u):  @
    @
    if u:  @
        @
        u  @
        @
    pass
    @
    a = [  @
        @
        u,  @
        u,
    ]  @
    a = u + \\
        u  @
    a = u, """
    # noqa
    # flake8: noqa
    """, u  @
    a = u, "# noqa"
    @
    return u
@
u
'''
LISTS = [
    *["F821", "F821", "F821", "E501", "E501,F821", "E501, F821", "F821 E501", "E501F821", "F821,", ",F821"],
    *["E501,,F821", "F821x", "f821", "F821.", "F821 E501x", "F821 as planned", "E501 See F821", "why", ""],
]


def comment(choose):
    def gap():
        return choose.choice(["", " ", " ", " ", "  ", "\t"])

    kind = choose.random()
    if kind < 0.5:
        tool = choose.choice([""] * 12 + [f"{name}{gap()}:{gap()}" for name in ("ruff", "flake8", "RUFF")])
        codes = f"{choose.choice(['', '', ' '])}:{gap()}{choose.choice(LISTS)}"
        text = (
            tool + choose.choice(["noqa", "noqa", "NoQA"]) + choose.choice([codes] * 5 + ["", " F821", "x"])
        )
    else:
        action = choose.choice(["ignore"] * 6 + ["disable", "disable", "enable", "enable", "file-ignore"])
        text = f"ruff{gap()}:{gap()}{action}{gap()}[{gap()}{choose.choice(LISTS[:3] * 5 + LISTS)}{gap()}]"
    before = choose.choice([""] * 8 + ["#", "# type: ignore  ", "# noqa: E501 "])
    return f"{before}#{gap()}{text}{choose.choice([''] * 5 + [' why', '# why', '  # noqa'])}"


@pytest.mark.parametrize("seed", range(3))
def test_comments_silence_the_same_lines(tmp_path, seed):
    choose = random.Random(seed)
    sources = {
        f"{number}.py": re.sub("@", lambda _: comment(choose) if choose.random() < 0.2 else "", PROGRAM)
        for number in range(400)
    }
    theirs = ruff(
        "--isolated", cwd=write_project(tmp_path, {name: text.encode() for name, text in sources.items()})
    )
    rows = [row for row, line in enumerate(PROGRAM.split("\n"), 1) if re.search(r"\bu\b", line)]
    assert 0.5 < len(theirs) / (len(rows) * len(sources)) < 0.95
    for name, source in sources.items():
        comments = Suppressions(source.replace("F821", "MLB001"))
        findings = [Finding("MLB001", "", "", Level.ERROR, Location(name, row, 1, row, 2)) for row in rows]
        ours = [one.location.row for one in findings if not comments.silence(one)]
        assert ours == [row for row in rows if (str(tmp_path / name), row) in theirs], source
