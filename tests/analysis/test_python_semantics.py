"""Guards, loops, imports and managers mean what they mean in Python."""

import pytest
from helpers import clean, codes, lint

PRELUDE = """
import torch
import torch.nn.functional as F

def soft():
    return torch.randn(4, 3).softmax(1)

def raw():
    return torch.randn(4, 3)
"""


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


def test_a_registry_that_its_own_module_fills():
    zoo = """
        HEADS = {}

        def register(cls):
            HEADS[cls.__name__.lower()] = cls
            return cls

        @register
        class Soft:
            def __call__(self, x):
                return x.softmax(1)

        @register
        class Raw:
            def __call__(self, x):
                return x
    """
    source = "import torch\nfrom zoo import HEADS\ntorch.nn.functional.cross_entropy(HEADS['soft']()(x), y)"
    assert codes(lint(source, files={"zoo.py": zoo})) == ["MLB020"]
    assert lint(source.replace("'soft'", "'raw'"), files={"zoo.py": zoo}) == []


def test_an_exit_stack_holds_a_setting_until_its_block_ends():
    source = """
        import contextlib, torch

        model = torch.nn.Linear(4, 1)
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            inside = model(x).sum()
        after = model(x).sum()
    """
    assert lint(clean(source) + "after.backward()") == []
    assert codes(lint(clean(source) + "inside.backward()")) == ["MLB031"]


def test_a_branch_that_hangs_on_a_call_past_the_limits_is_not_taken_for_a_setting():
    chain = "".join(f"def level_{n}():\n    return level_{n + 1}()\n" for n in range(20))
    source = f"{clean(PRELUDE)}\n{chain}def level_20():\n    return False\nif level_0():\n    F.cross_entropy(soft(), y)"
    assert lint(source) == []
    assert codes(lint(source.replace("if level_0()", "if unseen()"))) == ["MLB020"]
