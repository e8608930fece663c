"""Comments, docstrings and a `__main__` guard change no finding; a called function's name, only a guess."""

import ast
import io
import tokenize

import pytest
from helpers import rewrites
from helpers.fixtures import programs
from helpers.variants import added, as_written, judge, sample, trees_of

from flake8_mlbugs.domain import hints

PROSE = (
    "see __main__.py: optimizer.zero_grad() model.eval() model.train() loss.backward() scheduler.step() "
    "torch.no_grad() set_epoch( reset_state( manual_seed autocast clip_grad_norm_ stratify prefetch "
    "Monte Carlo dropout, test, validation, time series; import tensorflow, jax, tf_keras, wandb; "
    "from lightning import * global nonlocal LightningCLI add_argument torch.save"
)
ONE_WORD_DOCSTRING = "validation_amp_clip_grad_stratify_flip_prefetch_seed"
ASKS_FOR_A_COMMENT = "MLB844"
GUARD = "__name__ == '__main__'"
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def commented(tree):
    source = ast.unparse(tree) + "\n"
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.NEWLINE:
            lines[token.start[0] - 1] += f"  # {PROSE}"
    return "\n".join([f"# {PROSE}", *lines])


def add_docstrings(tree, text):
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | FUNCTIONS):
            node.body[: ast.get_docstring(node) is not None] = added(repr(text))


def toggle_the_guard(tree):
    """Remove it, or else put the statements after the last definition under one."""
    for index, node in enumerate(tree.body):
        if isinstance(node, ast.If) and ast.unparse(node.test) == GUARD:
            tree.body[index : index + 1] = node.body
            return True
    definitions = FUNCTIONS | ast.ClassDef | ast.Import | ast.ImportFrom
    start = max((n + 1 for n, node in enumerate(tree.body) if isinstance(node, definitions)), default=0)
    if start == len(tree.body):
        return False
    [guard] = added(f"if {GUARD}: pass")
    guard.body, tree.body[start:] = tree.body[start:], [guard]
    return True


def rename_called_functions(tree):
    nodes = list(ast.walk(tree))
    called = {node.func.id for node in nodes if isinstance(node, ast.Call) and type(node.func) is ast.Name}
    bound = rewrites.bound_names(tree)
    functions = [
        node
        for node in tree.body
        if isinstance(node, FUNCTIONS) and node.name in called and bound.count(node.name) == 1
    ]
    rewrites.rename(tree, {node.name: f"f{number}_" for number, node in enumerate(functions)})
    for number, node in enumerate(functions):
        node.name = f"f{number}_"
    return bool(functions)


def each_of(candidates, count):
    return pytest.mark.parametrize("program", sample(candidates, count), ids=lambda each: each.label)


SCRIPTS = [each for each in programs() if each.path.suffix == ".py"]


@each_of(programs(), 30)
def test_comments_and_docstrings(program):
    trees = trees_of(program)
    for tree in trees.values():
        add_docstrings(tree, ONE_WORD_DOCSTRING)
        tree.body[:1] = added(repr(PROSE))
    after = judge(program, trees, commented)
    changed = {code for _, _, code in after.found ^ as_written(program).found}
    assert changed <= {ASKS_FOR_A_COMMENT}, after.text


@each_of(SCRIPTS, 40)
def test_the_main_guard(program):
    trees = trees_of(program)
    if toggle_the_guard(*trees.values()):
        after = judge(program, trees)
        assert after.found == as_written(program).found, after.text


@each_of(SCRIPTS, 40)
def test_the_name_of_a_function_that_is_called(program):
    trees = trees_of(program)
    if rename_called_functions(*trees.values()):
        before, after = as_written(program), judge(program, trees)
        assert before.found - after.found <= before.guesses, after.text
        if gained := after.found - before.found - after.guesses:
            # A name may state an intent that silences a rule, but only through `hints`.
            with hints.hiding():
                assert gained <= judge(program, trees_of(program)).found, after.text
