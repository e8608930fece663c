"""Computed `__all__`, and conditional and aliased re-exports."""

import pytest
from helpers import write_project
from helpers.reexports import find_definition, star_names

PARTS = {
    "pkg/a.py": "__all__ = ['Net']\n__all__.append('build')\nclass Net: ...\ndef build(): ...\nother = 1",
    "pkg/b.py": "__all__ = ('Head',)\nclass Head: ...\nclass Net: ...",
    "pkg/plain.py": "import os\nclass Net: ...\n_hidden = 1",
    "pkg/flags.py": "FAST = False\ndef available():\n    return True",
    "pkg/broken.py": "def (",
    "pkg/loop.py": "from pkg import Net\nfrom pkg import __all__",
    "pkg/native.cpython-311-x86_64-linux-gnu.so": "",
}
A, B = ("pkg/a.py", "Net"), ("pkg/b.py", "Net")
HERE = ("pkg/__init__.py", "Net")


def package(tmp_path, source):
    root = write_project(tmp_path / "v1.0", {**PARTS, "pkg/__init__.py": source})
    return str(root / "pkg/__init__.py"), root


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("__all__ = ['x'] + ['y']", "x y"),
        ("__all__: list = ['x']\n__all__ += ('y',)\n__all__.extend(['z'])\n__all__.remove('x')", "y z"),
        ("__all__ = ['x']\n__all__ = ['y']", "y"),
        ("__all__ = ['x']\n__all__ = __all__ + ['y']\n__all__.sort()", "x y"),
        ("__all__ = []", ""),
        ("from . import a, b\n__all__ = a.__all__ + list(b.__all__)", "Net build Head"),
        ("from .a import *\nfrom .b import *\n__all__ = [*a.__all__, *b.__all__]", "Net build Head"),
        ("import pkg.a\n__all__ = pkg.a.__all__.copy()", "Net build"),
        ("from .a import __all__ as names\n__all__ = sorted(names + ['x'])", "Net build x"),
        ("from .b import __all__", "Head"),
        ("from . import a, b\n__all__ = []\nfor m in (a, b):\n    __all__ += m.__all__", "Net build Head"),
        ("names = ['x']\nnames.append('y')\n__all__ = names", "x y"),
        ("P = 'res'\n__all__ = [P + '18']", "res18"),
        ("from .a import Net as N\n__all__ = [N.__name__]", "Net"),
        ("__all__ = 'x y'.split()", "x y"),
        ("__all__ = ['x']\nif unknown:\n    __all__.append('y')", "x y"),
        ("from .flags import FAST as _F\n__all__ = ['x']\nif _F:\n    __all__.append('y')", "x"),
        ("from .a import *\nx = _y = z = 1\ndel z\nif __name__ == '__main__':\n    w = 1", "Net build x"),
        ("__all__ = compute()", None),
        ("__all__ = ['x', unknown]", None),
        ("__all__ = []\ndef export(f):\n    __all__.append(f.__name__)", None),
        ("__all__ = []\nregister(__all__)", None),
        ("__all__ = ['x']\n__all__[0] = 'y'", None),
        ("import json\n__all__ = json.__all__", None),
        ("from json import *", None),
        ("from .broken import __all__", None),
        ("from .loop import __all__", None),
        ("__all__ = " + " + ".join(["['x']"] * 2000), None),
        ("def (", None),
    ],
    ids=lambda value: str(value)[:60],
)
def test_star_names(tmp_path, source, expected):
    path, root = package(tmp_path, source)
    assert star_names(path, [str(root)]) == (None if expected is None else frozenset(expected.split()))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("class Net: ...", HERE),
        ("from .a import build\nNet = build()", HERE),
        ("from .a import Net", A),
        ("from pkg.b import Head as Net", ("pkg/b.py", "Head")),
        ("from .a import Net as _Net\nNet = _Net\ndel _Net", A),
        ("from . import a as impl\nNet = impl.Net", A),
        ("import pkg.b\nNet = pkg.b.Net", B),
        ("from .a import Net\nfrom .b import Net", B),
        ("from .a import Net\nNet: type", A),
        ("from .a import *\nfrom .b import *", A),
        ("from .a import *\nfrom .plain import *", ("pkg/plain.py", "Net")),
        ("from json import *\nfrom .a import Net", A),
        ("try:\n    from .a import Net\nexcept ImportError:\n    from pkg.a import Net", A),
        ("try:\n    from .a import Net\nexcept ImportError:\n    Net = None", A),
        ("try:\n    from .gone import Net\nexcept ImportError:\n    from .b import Net", B),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from .a import Net", A),
        ("from .flags import FAST\nif FAST:\n    from .a import Net\nelse:\n    from .b import Net", B),
        ("from . import a, b, flags\nNet = a.Net if flags.FAST else b.Net", B),
        ("if x:\n    from .a import Net\nelse:\n    from .b import Net", None),
        ("from . import a, b, flags\nNet = a.Net if flags.available() else b.Net", None),
        ("try:\n    from .native import Net\nexcept ImportError:\n    from .b import Net", None),
        ("try:\n    from apex import Net\nexcept ImportError:\n    from .b import Net", None),
        ("from .a import Net\nfrom json import *", None),
        ("from .a import Net\ndef swap():\n    global Net\n    Net = 1", None),
        ("from .a import Net\ndel Net", None),
        ("from json import JSONDecoder as Net", None),
        ("from . import a as Net", None),
        ("from .broken import Net", None),
        ("from .loop import Net", None),
        ("", None),
    ],
    ids=lambda value: str(value)[:60],
)
def test_find_definition(tmp_path, source, expected):
    path, root = package(tmp_path, source)
    assert find_definition(path, "Net", [str(root)]) == (expected and (str(root / expected[0]), expected[1]))


def test_folders_without_an_init_file(tmp_path):
    root = write_project(
        tmp_path, {"ns/api.py": "from . import impl\nNet = impl.Net", "ns/impl.py": "class Net: ..."}
    )
    assert find_definition(str(root / "ns/api.py"), "Net", [str(root)]) == (str(root / "ns/impl.py"), "Net")


def test_missing_file(tmp_path):
    assert star_names(str(tmp_path / "gone.py"), [str(tmp_path)]) is None
    assert find_definition(str(tmp_path / "gone.py"), "Net", [str(tmp_path)]) is None
