"""Which files are worth analysing. Only code decides."""

import ast
import logging

import pytest
from helpers import codes, lint, write_project
from helpers.fixtures import REPOSITORY

from flake8_mlbugs.session import Session
from flake8_mlbugs.source import triage
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.triage import ML

PROSE = [
    "# loss.backward()\n",
    "# note: import torch\n",
    '"""Usage:\n\nimport torch\nmodel.fit(np.zeros(3))\n"""\n',
    "text = '''it's \\'''\nimport numpy\n'''\n",
    "text = 'a \\\nimport torch'\n",
    "text = f'torch.zeros({1})'\n",
    '"""\nfrom uses_ml import x\n"""\n',
]
IMPORTS = [
    "import os, \\\n    torch\n",
    "from \\\n    torch import nn\n",
    'quote = \'"""\'; import torch\n',
    "hash = '#'; import torch\n",
    "# '''\ndef run():\n    import torch\n",
    "import os; import torch\n",
    "from pkg import (  # two (or more), later\n    plain,  # first\n    heavy,\n)\n",
    "import os\rimport torch\r",
    "import gymnasium\n",
]
BESIDE = {
    "uses_ml.py": "import torch",
    "pkg/__init__.py": "",
    "pkg/plain.py": "",
    "pkg/heavy.py": "import jax",
}


def verdict(root, files):
    path = (
        write_project(root, {**BESIDE, **{name: text.encode() for name, text in files.items()}}) / "main.py"
    )
    return triage.look_for_ml(Session().project(files["main.py"], str(path)))


@pytest.mark.parametrize(
    ("source", "expected"),
    [*((each, ML.ABSENT) for each in PROSE), *((each, ML.PRESENT) for each in IMPORTS)],
)
def test_only_code_is_a_sign_of_ml(tmp_path, source, expected):
    assert verdict(tmp_path / "here", {"main.py": source}) is expected
    assert verdict(tmp_path / "there", {"main.py": "import other", "other.py": source}) is expected


def test_the_text_gives_the_imports_that_the_parser_does():
    paths = sorted((REPOSITORY / "tests").rglob("test_*.py"))
    assert len(paths) > 30
    for path in paths:
        module = SourceModule(str(path), path.read_text("utf-8"))
        parsed = set()
        for node in ast.walk(module.tree):
            if isinstance(node, ast.Import):
                parsed.update((0, each.name, ()) for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                parsed.add((node.level, node.module or "", tuple(each.name for each in node.names)))
        assert set(triage._imports(module)) == parsed, path


def far_from_ml(length):
    files = {f"link{n}.py": f"from link{n + 1} import *\n" for n in range(length)}
    return {**files, f"link{length}.py": "from torch.nn import Linear\nfrom torch.optim import SGD\n"}


def test_ml_is_found_many_imports_away(tmp_path):
    assert verdict(tmp_path, {**far_from_ml(10), "main.py": "from link0 import *"}) is ML.PRESENT


def test_a_bug_is_found_past_the_limit_of_the_search():
    plain = {f"plain{n}.py": "" for n in range(40)}
    hub = f"import {', '.join(name[:-3] for name in plain)}\nfrom parts import *\n"
    parts = "from torch.nn import CrossEntropyLoss, Linear, Sequential, Softmax\n"
    source = """
        from hub import *

        def train(x, y):
            return CrossEntropyLoss()(Sequential(Linear(4, 2), Softmax(dim=1))(x), y)
    """
    assert codes(lint(source, files={**plain, "hub.py": hub, "parts.py": parts})) == ["MLB020"]


def test_a_file_that_is_skipped_at_the_limit_is_named(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "flake8_mlbugs"):
        assert verdict(tmp_path, {**far_from_ml(40), "main.py": "import link0  # train"}) is ML.ABSENT
    assert "main.py: not analysed" in caplog.text
