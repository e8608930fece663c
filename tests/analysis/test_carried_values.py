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
    "copied attribute dict": """
        import copy
        class A:
            pass
        a = A()
        a.v = MADE()
        state = copy.deepcopy(a.__dict__)
        state["v"] = OTHER()
        state.update(w=state["w"])
        out = a.v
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
    "registry of functions": """
        R = {}
        def reg(f):
            R[f.__name__] = f
            return f
        @reg
        def a():
            return MADE()
        @reg
        def b():
            return OTHER()
        out = R['a']()
    """,
    "registry of classes": """
        R = {}
        def reg(n):
            def add(f):
                R[n] = f
                return f
            return add
        @reg('a')
        class A:
            def v(self):
                return MADE()
        @reg('b')
        class B:
            def v(self):
                return OTHER()
        out = R['a']().v()
    """,
    "enum": """
        import enum
        class K(enum.Enum):
            A = enum.auto()
            B = enum.auto()
        def f(k):
            return MADE() if k is K.A else OTHER()
        out = f(K.A)
    """,
    "name by format": """
        class A:
            def run_a(self):
                return MADE()
            def go(self, n):
                return getattr(self, 'run_{}'.format(n))()
        out = A().go('a')
    """,
    "name by percent": """
        class A:
            def run_a(self):
                return MADE()
            def go(self, n):
                return getattr(self, 'run_%s' % n)()
        out = A().go('a')
    """,
    "globals": "def a():\n    return MADE()\nout = globals()['a']()",
    "dict union": "out = ({'a': OTHER()} | {'a': MADE()})['a']",
    "default of absent keyword": "def f(**kw):\n    return kw.pop('v', MADE())\nout = f()",
    "flag of absent keyword": "def f(**kw):\n    return MADE() if kw.get('v', True) else OTHER()\nout = f()",
    "absent keyword": "def f(**kw):\n    return OTHER() if 'v' in kw else MADE()\nout = f()",
    "zip of rows": "rows = [(MADE(), OTHER()) for _ in range(n)]\na, b = zip(*rows)\nout = torch.cat(a)",
    "delegating wrapper": """
        class In:
            def v(self):
                return MADE()
        class W:
            def __init__(self, i):
                self.i = i
            def __getattr__(self, n):
                return getattr(self.i, n)
        out = W(In()).v()
    """,
    "dict subclass": "class C(dict):\n    pass\nout = C(a=MADE())['a']",
    "own iterator": """
        class A:
            def __iter__(self):
                return self
            def __next__(self):
                return MADE()
        for out in A():
            pass
    """,
    "property setter": """
        class A:
            @property
            def v(self):
                return self._v
            @v.setter
            def v(self, x):
                self._v = x
        a = A()
        a._v = OTHER()
        a.v = MADE()
        out = a._v
    """,
    "exit stack": """
        @contextlib.contextmanager
        def m():
            yield MADE()
        with contextlib.ExitStack() as s:
            out = s.enter_context(m())
    """,
    "nullcontext": "with contextlib.nullcontext(MADE()) as out:\n    pass",
    "typed dict": "class T(typing.TypedDict):\n    a: object\nout = T(a=MADE())['a']",
    "asdict": """
        @dataclasses.dataclass
        class P:
            a: object
        def f(a):
            return a
        out = f(**dataclasses.asdict(P(MADE())))
    """,
    "_asdict": "class P(typing.NamedTuple):\n    a: object\nout = P(MADE())._asdict()['a']",
    "match sequence": "match (OTHER(), MADE()):\n    case [_, out]:\n        pass",
    "match alternatives": """
        match 'b':
            case 'a' | 'b':
                out = MADE()
            case _:
                out = OTHER()
    """,
    "match singleton": "match None:\n    case None:\n        out = MADE()\n    case _:\n        out = OTHER()",
    "chain.from_iterable": "import itertools\nfor out in itertools.chain.from_iterable([[MADE()]]):\n    pass",
    "zip_longest": "import itertools\nfor _, out in itertools.zip_longest([OTHER()], [MADE()]):\n    pass",
    "callable": "f = MADE\nout = f() if callable(f) else OTHER()",
    "hasattr": """
        class A:
            def v(self):
                return MADE()
        a = A()
        out = a.v() if hasattr(a, 'v') else OTHER()
    """,
    "checkpoint": "from torch.utils.checkpoint import checkpoint\nout = checkpoint(lambda: MADE())",
    "pydantic": "import pydantic\nclass P(pydantic.BaseModel):\n    a: object\nout = P(a=MADE()).a",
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
