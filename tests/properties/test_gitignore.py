"""The search finds the scripts that real git tracks or would add, under random ignore files."""

import os
import random
import subprocess

import pytest
from helpers import write_project

from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.files.discovery import discover

FOLDERS = ["a", "b", "ab", "a b", "c.py"]
FILES = ["a.py", "b.py", "ab.py", "A.py", "1.py", "!.py", "#.py", "[a].py", "é.py", "-.py", "].py", " .py"]
STEPS = [
    *FOLDERS,
    *FILES,
    *["*", "*", "**", "**", "***", "*.py", "*.py", "a*", "*b", "*b*", "a**.py", "?", "?.py", "??.py", "."],
    *["[ab]", "[ab].py", "[!a].py", "[^a].py", "[a-c]*", "[b-a].py", "[]a].py", "[!]].py", "[a-].py", "[a"],
    *["[[:digit:]].py", "[![:alpha:]].py", "[[:upper:]b].py", "[[:punct:]].py", "[[:odd:]a].py", r"[\]].py"],
    *[r"\!.py", r"\#.py", r"\[a\].py", r"a\ b", r"\*", "a\\", "{a,b}.py", ""],
]


def git(root, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    settings = ["-c", "core.excludesFile=", "-c", "core.ignoreCase=false"]
    return subprocess.check_output(["git", *settings, *arguments], cwd=root, env=environment)


def ignore_file(choose):
    lines = ["*", "!*/"] if choose.random() < 0.2 else []
    for _ in range(choose.randint(1, 6)):
        path = "/".join(choose.choices(STEPS, k=choose.choice([1, 1, 1, 2, 2, 3])))
        start, end = choose.choice(["", "", "", "/", "**/"]), choose.choice(["", "", "", "/", "/**", "  "])
        lines.append(choose.choice(["", "", "!"]) + start + path + end)
    return choose.choice(["\n", "\r\n"]).join(lines).encode()


@pytest.mark.parametrize("seed", range(5))
def test_the_search_agrees_with_git(tmp_path, seed):
    choose = random.Random(seed)
    folders = ["", *("/".join(choose.choices(FOLDERS, k=choose.randint(1, 3))) + "/" for _ in range(9))]
    names = sorted({folder + name for folder in folders for name in choose.sample(FILES, 7)})
    root = write_project(tmp_path, dict.fromkeys(names, ""))
    git(root, "init", "-q")
    git(root, "--literal-pathspecs", "add", "--", *choose.sample(names, seed))
    places = [".git/info/exclude", *(f"{folder}.gitignore" for folder in folders[:3])]
    sizes = set()
    for _ in range(40):
        ignores = {place: ignore_file(choose) if choose.random() < 0.7 else b"" for place in places}
        write_project(root, ignores)
        listing = os.fsdecode(git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        expected = sorted(str(root / name) for name in listing.split("\0") if name.endswith(".py"))
        assert discover([str(root)], ConfigFinder(Overrides(isolated=True))) == expected, ignores
        sizes.add(len(expected))

        # A search from a subfolder finds what the whole search finds there, and no less.
        folder = str(root / choose.choice(folders[1:])) + os.sep
        inside = {path for path in expected if path.startswith(folder)}
        assert set(discover([folder], ConfigFinder(Overrides(isolated=True)))) >= inside, ignores
    assert len(sizes) > 10
