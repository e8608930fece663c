"""No program, however odd, crashes the analysis or a rule, and checking it twice gives the same findings."""

import ast
import copy
import random
from pathlib import Path

import pytest

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.models import load_models
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings

FIXTURES = sorted((Path(__file__).parents[2] / "fixtures").rglob("*.py"))
EVERYTHING = Settings(all_rules=True, check_tests=True, raise_errors=True)
ODD_VALUES = [
    *("None", "0", "-1", "2", "0.5", "1e999", "True", "''", "'a'", "b'a'", "...", "()", "[]", "{}", "[[]]"),
    *(
        "(1, None)",
        "[x, x]",
        "{'a': x}",
        "x",
        "unknown",
        "lambda *a: a",
        "x if flag else None",
        "[v for v in x]",
    ),
    *(
        "torch.zeros(2, 3)",
        "torch.nn.Linear(3, 1)",
        "numpy.zeros(3)",
        "pandas.read_csv('a')",
        "torch",
        "slice(1)",
    ),
    *("jax.random.key(0)", "keras.Sequential()", "torch.nn.ReLU() if flag else x", "Own()", "Own"),
]
PRELUDE = "import jax, keras, numpy, pandas, torch\nclass Own(torch.nn.Module): pass\nx = torch.randn(4, 3)\n"


def assert_checks_alike_twice(source, path):
    try:
        session = Session(settings=EVERYTHING)
        assert session.check_source(source, str(path)) == session.check_source(source, str(path))
    except Exception:
        print(source)
        raise


def mutated(tree, rng):
    """Expressions swapped for others or for odd values, arguments and statements dropped or moved."""
    nodes = list(ast.walk(tree))
    loads = [n for n in nodes if isinstance(n, ast.Name | ast.Call | ast.Attribute | ast.Subscript)]
    loads = [copy.deepcopy(n) for n in rng.sample(loads, min(8, len(loads)))]
    for node in rng.sample(nodes, len(nodes) // 6):
        other = (
            rng.choice(loads)
            if loads and rng.random() < 0.5
            else ast.parse(rng.choice(ODD_VALUES)).body[0].value
        )
        if isinstance(node, ast.Call):
            node.args = rng.choice(
                [node.args[1:], node.args[::-1], [other, *node.args[1:]], [ast.Starred(other)]]
            )
        elif isinstance(node, ast.keyword | ast.Assign | ast.AugAssign | ast.Return):
            node.value = other
        elif isinstance(node, ast.For | ast.FunctionDef | ast.If | ast.With):
            node.body = rng.sample(node.body, rng.randint(1, len(node.body)))
    return ast.unparse(tree)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_fixtures(seed):
    rng = random.Random(seed)
    for path in rng.sample(FIXTURES, min(60, len(FIXTURES))):
        assert_checks_alike_twice(mutated(ast.parse(path.read_text("utf-8")), rng), path)


def odd_arguments(rng, keywords):
    parts = rng.choices(ODD_VALUES, k=rng.choice([0, 1, 1, 2, 2, 3, 4]))
    parts += ["*rest"] * (rng.random() < 0.1)
    named = [name for name in keywords if name.isidentifier() and rng.random() < 0.15]
    parts += [f"{name}={rng.choice(ODD_VALUES)}" for name in named]
    return ", ".join([*parts, *["**more"] * (rng.random() < 0.1)])


def generated_calls(rng):
    """Every modelled function and class, and every modelled method, called with odd arguments."""
    load_models()
    methods = {}
    for (owner, name), models in registry.SHIPPED.methods.items():
        if name.isidentifier() and models:
            methods.setdefault(owner, []).append((name, models[0].signature))
    callables = {name: models[0].signature for name, models in registry.SHIPPED.functions.items() if models}
    callables.update({name: model.signature for name, model in registry.SHIPPED.classes.items()})
    for name, signature in sorted(callables.items()):
        if all(part.isidentifier() for part in name.split(".")):
            lines = [f"import {name.partition('.')[0]}", f"v = {name}({odd_arguments(rng, signature)})"]
            known = [
                each for owner in (*registry.SHIPPED.types_of(name), "?") for each in methods.get(owner, ())
            ]
            for method, keywords in rng.sample(known, 2) + known[: rng.randint(0, 3)]:
                lines.append(f"w = v.{method}({odd_arguments(rng, keywords)})")
            odd = rng.choice(ODD_VALUES)
            yield "\n".join(
                [*lines, f"for a, b in v:\n    w = v({odd_arguments(rng, ())})[{odd}] + v\n    w.backward()"]
            )


@pytest.mark.parametrize("seed", range(2))
def test_library_calls_with_odd_arguments(seed, tmp_path):
    calls = list(generated_calls(random.Random(seed)))
    assert len(calls) > 500
    for start in range(0, len(calls), 10):
        source = PRELUDE + "\n".join(calls[start : start + 10]).replace("builtins.exit", "print")
        assert_checks_alike_twice(source, tmp_path / "main.py")
