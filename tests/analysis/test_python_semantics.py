"""Values survive the ways in which Python moves them around, and do not appear where they cannot be."""

import pytest
from helpers import clean, codes, lint

PRELUDE = """
import collections, contextlib, dataclasses, functools, typing
import torch
import torch.nn.functional as F

def soft():
    return torch.randn(4, 3).softmax(1)

def raw():
    return torch.randn(4, 3)
"""

# Each snippet leaves in `out` what `MADE()` gave; `OTHER()` gives the opposite kind.
CARRIERS = {
    "tuple": "_, out = OTHER(), MADE()",
    "starred": "*_, out = [OTHER(), OTHER(), MADE()]",
    "dict": "out = {'a': MADE(), 'b': OTHER()}['a']",
    "dict get": "d = dict(a=MADE())\nd.update(b=OTHER())\nout = d.get('a')",
    "list append": "xs = [OTHER()]\nxs.append(MADE())\nout = xs[-1]",
    "list pop": "xs = [MADE(), OTHER()]\nxs.pop()\nout = xs[-1]",
    "walrus": "print(out := MADE())",
    "lambda": "out = (lambda make=MADE: make())()",
    "closure": "def outer(v):\n    def inner():\n        return v\n    return inner\nout = outer(MADE())()",
    "kwargs": "def pick(**kw):\n    return kw['v']\nout = pick(**{'v': MADE()}, w=OTHER())",
    "varargs": "def last(*vs):\n    return vs[-1]\nout = last(*(OTHER(), MADE()))",
    "partial": "def second(a, b):\n    return b\nout = functools.partial(second, OTHER())(MADE())",
    "global": "out = OTHER()\ndef put():\n    global out\n    out = MADE()\nput()",
    "generator": "def gen():\n    yield MADE()\nfor out in gen():\n    pass",
    "comprehension": "out = [make() for make in (OTHER, MADE)][1]",
    "constant flag": "def f(flag=False):\n    return OTHER() if flag else MADE()\nout = f()",
    "early return": "def f(kind):\n    if kind == 'a':\n        return MADE()\n    return OTHER()\nout = f('a')",
    "match": "match 'b':\n    case 'a':\n        out = OTHER()\n    case 'b':\n        out = MADE()",
    "finally": "try:\n    out = OTHER()\nfinally:\n    out = MADE()",
    "property": "class A:\n    @property\n    def v(self):\n        return MADE()\nout = A().v",
    "override": """
        class A:
            def get(self):
                return self.make()
            def make(self):
                return OTHER()
        class B(A):
            def make(self):
                return MADE()
        out = B().get()
    """,
    "super": """
        class A:
            def __init__(self, v):
                self.v = v
        class B(A):
            def __init__(self):
                super().__init__(MADE())
        out = B().v
    """,
    "classmethod": "class A:\n    @classmethod\n    def new(cls):\n        return cls.v()\n    v = staticmethod(MADE)\nout = A.new()",
    "dataclass": "@dataclasses.dataclass\nclass P:\n    a: object\n    b: object\nout = P(OTHER(), b=MADE()).b",
    "named tuple": "class P(typing.NamedTuple):\n    a: object\n    b: object\n_, out = P(OTHER(), MADE())",
    "namedtuple": "P = collections.namedtuple('P', 'a, b')\nout = P(OTHER(), b=MADE()).b",
    "namedtuple replaced": "P = collections.namedtuple('P', ['a'])\n(out,) = P(OTHER())._replace(a=MADE())",
    "namedtuple base": "class P(collections.namedtuple('P', 'a b')):\n    pass\nout = P(MADE(), OTHER())[0]",
    "vars": "class A:\n    pass\na = A()\na.v = OTHER()\nvars(a).update(v=MADE())\nout = a.v",
    "attribute dict": """
        class A:
            def __init__(self, **given):
                self.v = OTHER()
                self.__dict__.update(given)
        out = A(v=MADE()).__dict__["v"]
    """,
    "decorator": """
        def logged(f):
            @functools.wraps(f)
            def wrapper(*args, **kwargs):
                return f(*args, **kwargs)
            return wrapper
        @logged
        def same(v):
            return v
        out = same(MADE())
    """,
    "context manager": """
        box = [OTHER()]
        @contextlib.contextmanager
        def filling():
            try:
                yield
            finally:
                box[0] = MADE()
        def use():
            with filling():
                return 1
        use()
        out = box[0]
    """,
    "two objects": """
        class Box:
            def __init__(self, v):
                self.v = v
        one, two = Box(MADE()), Box(OTHER())
        out = one.v
    """,
}


def program(snippet, made, other):
    body = clean(snippet).replace("MADE", made).replace("OTHER", other)
    return f"{clean(PRELUDE)}\n{body}\nF.cross_entropy(out, target)\n"


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_value_is_followed(carrier):
    assert codes(lint(program(CARRIERS[carrier], "soft", "raw"))) == ["MLB020"]


@pytest.mark.parametrize("carrier", CARRIERS)
def test_the_other_value_is_not_mistaken_for_it(carrier):
    assert lint(program(CARRIERS[carrier], "raw", "soft")) == []


def guarded(made_if, used_if):
    return f"""{clean(PRELUDE)}
def run(args, target):
    out = raw()
    if {made_if}:
        out = soft()
    print(out)
    if {used_if}:
        F.cross_entropy(out, target)
"""


@pytest.mark.parametrize(
    ("made_if", "used_if"),
    [
        ("args.serve", "not args.serve"),
        ("args.mode == 'test'", "args.mode == 'train'"),
        ("args.mode != 'train'", "args.mode == 'train' and args.supervised"),
        ("args.head is None", "args.head is not None"),
        ("args['serve']", "not args['serve']"),
        ("args.mode in ('a', 'b')", "args.mode not in ('a', 'b')"),
        ("args.mode in ('a', 'b')", "args.mode == 'c'"),
    ],
)
def test_the_same_guard_goes_the_same_way_twice(made_if, used_if):
    assert lint(guarded(made_if, used_if)) == []
    assert codes(lint(guarded(made_if, made_if))) == ["MLB020"]


def test_an_argparse_value_is_not_its_default():
    source = f"""{clean(PRELUDE)}
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--probabilities", action="store_true", default=False)
args = parser.parse_args()
F.cross_entropy(soft() if args.probabilities else raw(), target)
"""
    assert codes(lint(source)) == ["MLB020"]


def test_a_counter_is_not_stuck_at_its_first_value():
    source = """
        step = 0
        for x, y in loader:
            criterion(model(x), y).backward()
            optimizer.step()
            if step > 0:
                optimizer.zero_grad()
            step += 1
    """
    assert lint(source) == []


def test_a_cached_property_is_one_object():
    source = """
        import functools, torch

        class Trainer:
            @functools.cached_property
            def optimizer(self):
                return torch.optim.Adam(self.model.parameters())

            def fit(self, loader):
                for x in loader:
                    self.optimizer.zero_grad()
                    self.model(x).sum().backward()
                    self.optimizer.step()
    """
    assert lint(source) == []
    assert codes(lint(source.replace("self.optimizer.zero_grad()", "pass"))) == ["MLB001"]


def test_deleting_a_gradient_clears_it():
    source = """
        for x in loader:
            model(x).sum().backward()
            optimizer.step()
            for p in model.parameters():
                del p.grad
    """
    assert lint(source) == []
    assert codes(lint(source.replace("del p.grad", "pass"))) == ["MLB001"]


def test_an_imported_name_that_is_rebound_under_a_branch():
    other = """
        import sys
        folders = ["a"]
        first = folders[0]
        if sys.platform == "win32":
            folders = ["b"]
            label = first
        folders = ["c"]
    """
    source = "import torch\nfrom other import label\ntorch.nn.functional.cross_entropy(x.softmax(1), label)"
    assert codes(lint(source, files={"other.py": other})) == ["MLB020"]


def test_names_zipped_with_an_array_get_a_part_each():
    source = """
        from jax.random import normal, split

        def draw(key):
            keys = dict(zip(("a", "b"), split(key)))
            return normal(keys["a"], (3,)) + normal(keys["b"], (3,))
    """
    assert lint(source) == []
    assert codes(lint(source.replace('keys["b"]', 'keys["a"]'))) == ["MLB104"]


def test_calling_one_or_the_other_calls_each():
    source = """
        for x in loader:
            (getattr(optimizer, "zero_grad", None) or model.zero_grad)()
            model(x).sum().backward()
            optimizer.step()
    """
    assert lint(source) == []
    assert codes(lint(source.replace("zero_grad", "state_dict"))) == ["MLB001"]
