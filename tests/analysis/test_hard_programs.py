"""Programs that would blow up a naive analysis end in findings or a clear MLB901.

They run in a child process under caps on memory and CPU time that are far above what they need.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import codes, write_project

from flake8_mlbugs.session import Session
from flake8_mlbugs.source import modules

resource = pytest.importorskip("resource")

HEAD = "import torch\nimport torch.nn.functional as F\nx = torch.randn(4, 3)\n"
BUG = "F.cross_entropy(torch.randn(4, 3).softmax(1), target)\n"
MEMORY_CAP = 1 << 30
CPU_CAP = 60


def lines(template, count):
    return "".join(template.format(n=n, next=n + 1) for n in range(count))


def nested(header, depth, body):
    opened = "".join(f"{' ' * n}{header.format(n=n)}\n" for n in range(depth))
    return f"{opened}{' ' * depth}{body}\n"


FINDS_THE_BUG = {
    "recursion": "def f(v):\n    return f(v) + g(v)\ndef g(v):\n    return f(v)\nf(x)\n",
    "doubling calls": lines("def f{n}(v):\n    return f{next}(v) + f{next}(v)\n", 60) + "f0(x)\n",
    "doubling classes": lines(
        "class C{n}(torch.nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.a, self.b = C{next}(), C{next}()\n"
        "    def forward(self, v):\n        return self.a(v) + self.b(v)\n",
        40,
    )
    + "C0()(x)\n",
    "doubling modules": "m = torch.nn.ReLU()\n" + "m = torch.nn.Sequential(m, m)\n" * 60 + "m(x)\n",
    "doubling tuples": "t = (x,)\n" + "t = (t, t) if args.a else (t, x)\n" * 200,
    "doubling lists": "t = [x]\n" + "for _ in args.n:\n    t = t + t\n    t.sort()\n" * 100,
    "doubling numbers": "n = 9\ns = 'ab'\n" + "n = n * n ** n\ns = s + s\n" * 200,
    "doubling guards": "c = args.a\n" + "c = (c and c) or not c\nif c:\n    x = x + 1\n" * 200,
    "doubling sizes": "n = args.n\n" + "n = (n + args.a) * (n + args.b)\nx = torch.zeros(n, 2)\n" * 100,
    "long sum": "y = " + " + ".join(["x"] * 500) + "\n",
    "long method chain": "y = x" + ".abs()" * 200 + "\n",
    "many elifs": "if args.k == -1:\n    y = x\n" + lines("elif args.k == {n}:\n    y = x * {n}\n", 200),
    "many ifs": lines("if args.k{n}:\n    x = x + {n}\n", 1000),
    "nested loops": nested("for k{n} in ('a', 'b', 'c', 'd'):", 18, "x = x + 1"),
    "nested finally": "def f():\n"
    + "".join(f"{' ' * n}try:\n{' ' * n} return 1\n{' ' * n}finally:\n" for n in range(1, 19))
    + " " * 19
    + "return 2\n",
    "nested choices": "m = torch.nn.ReLU()\n"
    + lines("m = torch.nn.Sequential(m) if args.k{n} else torch.nn.Sequential(m, m)\n", 40)
    + "m(x)\n",
    "self reference": "a = []\na.append(a)\nd = {}\nd['d'] = d\nm = torch.nn.Sequential()\nm.append(m)\nm(x)\nimport copy\ncopy.deepcopy(a)\n",
    "import cycle": "from one import a, missing\nfrom two import *\na(x)\nmissing(x)\nnowhere(x)\n",
}
PAST_A_LIMIT = {
    "huge file": "y = 1\n" * 400_000,
    "very long chain": "y = x" + ".abs()" * 1800 + "\n",
}
NEIGHBOURS = {
    "one.py": "from two import *\nfrom two import missing\nfrom main import x\ndef a(v):\n    return b(v)\n",
    "two.py": "from one import *\nfrom one import missing\ndef b(v):\n    return a(v)\n",
}
RUNNER = """
import json, pathlib, sys
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings

for path in sorted(pathlib.Path(sys.argv[1]).glob("*/main.py")):
    findings = Session(settings=Settings(all_rules=True)).check(str(path)).findings
    print(json.dumps([path.parent.name, [each.code for each in findings]]), flush=True)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("hard")
    for name, body in {**FINDS_THE_BUG, **PAST_A_LIMIT}.items():
        (root / name).mkdir()
        write_project(root / name, NEIGHBOURS)
        (root / name / "main.py").write_text(HEAD + body + BUG)
    done = subprocess.run(
        [sys.executable, "-c", RUNNER, root], capture_output=True, text=True, preexec_fn=cap
    )
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", FINDS_THE_BUG)
def test_the_bug_after_it_is_still_found(results, name):
    assert "MLB020" in results[name]
    assert not {"MLB900", "MLB901"} & set(results[name])


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_there_is_one_clear_finding(results, name):
    assert results[name] == ["MLB901"]


def test_a_package_of_many_star_imports_parses_only_what_may_hold_the_name(tmp_path, monkeypatch):
    parts = {f"zoo/part_{n}.py": f"def head_{n}(x):\n    return x.softmax(1)\n" for n in range(300)}
    stars = "".join(f"from .part_{n} import *\n" for n in range(300))
    source = "import torch\nfrom zoo import head_250\ntorch.nn.functional.cross_entropy(head_250(x), y)\n"
    write_project(tmp_path, {**parts, "zoo/__init__.py": stars, "main.py": source})
    parsed, parse = [], modules.parse
    monkeypatch.setattr(modules, "parse", lambda text, path: parsed.append(path) or parse(text, path))
    assert codes(Session().check_source(source, str(tmp_path / "main.py")).findings) == ["MLB020"]
    assert [Path(path).name for path in parsed] == ["__init__.py", "part_250.py"]


def test_star_imports_with_many_ways_to_one_module_ask_it_once(tmp_path):
    layers = {
        f"layer_{n}.py": "".join(f"from layer_{below} import *\n" for below in range(max(0, n - 3), n))
        for n in range(1, 50)
    }
    source = (
        "import torch\nfrom layer_49 import *\n"
        "print(unbound)\ntorch.nn.functional.cross_entropy(head(x), y)\n"
    )
    write_project(tmp_path, {**layers, "layer_0.py": "def head(x):\n    return x.softmax(1)\n"})
    assert codes(Session().check_source(source, str(tmp_path / "main.py")).findings) == ["MLB020"]
