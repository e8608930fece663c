"""Where imports are looked for. Python itself says which module a script gets."""

import subprocess
import sys

import pytest
from helpers.command import reported

NET = "def net(x):\n    return x.softmax(dim=1)\n"
HARMLESS = "def net(x):\n    return x\n"
USE = "def loss(x, y):\n    import torch\n    return torch.nn.functional.cross_entropy(net(x), y)\n"


def finds_the_bug(root, files, script):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return reported(script, cwd=root) == [(script, "MLB020")]


def python_gets_the_bug(script):
    script.write_text(script.read_text() + "print('softmax' in net.__code__.co_names)")
    done = subprocess.run([sys.executable, script], cwd=script.parent, capture_output=True, check=False)
    return done.stdout.strip() == b"True"


@pytest.mark.parametrize("mark", ["setup.py", "setup.cfg", "requirements.txt", "environment.yml", ".hg/x"])
@pytest.mark.parametrize("folder", ["", "src/"])
def test_a_root_without_git(tmp_path, mark, folder):
    files = {f"{folder}pkg/model.py": NET, "scripts/a/train.py": f"from pkg.model import net\n{USE}"}
    assert not finds_the_bug(tmp_path, files, "scripts/a/train.py")
    assert finds_the_bug(tmp_path, {mark: "", "scripts/requirements.txt": ""}, "scripts/a/train.py")


@pytest.mark.parametrize(
    "addition",
    [
        "sys.path.append('../lib')",
        "sys.path.extend(['nowhere', '../lib/'])",
        "sys.path += [os.path.abspath('../lib')]",
        "sys.path = ['../lib'] + sys.path",
        "sys.path[:0] = [os.path.join(os.getcwd(), os.pardir, 'lib')]",
        "sys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'lib'))",
        "sys.path.insert(1, os.path.dirname(os.path.dirname(os.path.realpath(__file__))) + '/lib')",
        "sys.path.append(str(Path(__file__).resolve().parent.parent / 'lib'))",
        "sys.path.append(Path.cwd().parent.joinpath('lib').as_posix())",
        "sys.path.append(os.path.join(sys.path[0], '../lib'))",
        "ROOT = Path(__file__).parents[1]\nif ROOT not in sys.path:\n    sys.path.append(f'{ROOT}/lib')",
        "from sys import path as search\nsearch.append('../lib')",
        "import site\nsite.addsitedir('../lib')",
        "import _init_paths",
    ],
)
def test_additions_to_sys_path(tmp_path, addition):
    files = {
        "lib/model.py": NET,
        "run/_init_paths.py": "import sys\ndef add(p): sys.path.insert(0, p)\nadd('x')\nadd('../lib')",
        "run/train.py": f"import os, sys\nfrom pathlib import Path\n{addition}\nfrom model import net\n{USE}",
    }
    assert finds_the_bug(tmp_path, files, "run/train.py")
    assert python_gets_the_bug(tmp_path / "run/train.py")


@pytest.mark.parametrize(
    ("head", "files", "expected"),
    [
        ("sys.path.insert(0, 'lib')\nfrom model", {"lib/model.py": NET, "model.py": HARMLESS}, True),
        ("sys.path.append('lib')\nfrom model", {"lib/model.py": NET, "model.py": HARMLESS}, False),
        ("d = 'lib'\nd = input\nsys.path.append(d)\nfrom model", {"lib/model.py": NET}, False),
        ("from code.model", {"code/__init__.py": "", "code/model.py": NET}, True),
        ("from code.model", {"code/model.py": NET}, False),
        ("from statistics", {"statistics.py": NET}, True),
        ("sys.path.insert(0, 'lib')\nfrom profile", {"lib/profile.py": NET}, True),
        ("sys.path.append('lib')\nfrom profile", {"lib/profile.py": NET}, False),
        ("from io", {"io.py": NET}, False),
        ("from time", {"time.py": NET}, False),
    ],
)
def test_the_order_of_the_search_is_pythons(tmp_path, head, files, expected):
    files = {**files, "train.py": f"import sys\n{head} import net\n{USE}"}
    assert (
        finds_the_bug(tmp_path, files, "train.py") == python_gets_the_bug(tmp_path / "train.py") == expected
    )


def test_a_sibling_in_a_package_hides_no_standard_module(tmp_path):
    files = {"pkg/__init__.py": "", "pkg/code.py": NET, "pkg/train.py": f"from code import net\n{USE}"}
    assert not finds_the_bug(tmp_path, files, "pkg/train.py")


def test_installed_packages_are_not_read_through_sys_path(tmp_path):
    script = f"import sys\nsys.path.append('env/site-packages')\nfrom model import net\n{USE}"
    assert not finds_the_bug(tmp_path, {"env/site-packages/model.py": NET, "train.py": script}, "train.py")
