"""Which functions and classes of a module are tests. Comments and strings have no say."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.modules import SourceModule

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|tests\.py|conftest\.py")
_TEST_CLASS = re.compile(r"Test(?![a-rt-z])")
_TEST_DECORATORS = ("pytest.", "hypothesis.given", "parameterized.", "absl.testing.")
_ASSERTING_CALL = re.compile(r"_*assert|(?:raises|warns|fail|gradcheck|gradgradcheck)$")
_FRAMEWORK_HOOKS = frozenset({"test_step", "test_step_end", "test_epoch_end", "test_dataloader"})
_RUNNER = re.compile(r"test\.main$|^sys\.exit$")
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


class Tests(NamedTuple):
    """A module's tests, with the fixtures and helpers that only they use."""

    definitions: frozenset[ast.AST] = frozenset()
    fill_the_file: bool = False
    """Whether nothing is left beside them that could train or evaluate."""


def tests_of(module: SourceModule) -> Tests:
    return module.memo(_find_in, (module.tree, module.path)) if module.tree else Tests()


def _find_in(file: tuple[ast.Module, str]) -> Tests:
    return find_tests(*file)


def find_tests(tree: ast.Module, path: str) -> Tests:
    """The file's name makes nothing a test. It only tells whether what the tests use is there for them."""
    statements = statements_in(tree.body)
    definitions = [node for node in statements if isinstance(node, _Definition)]
    if not any(map(_may_be_test, definitions)):
        return Tests()
    suite = _Suite(statements, definitions)
    tests = suite.tests()
    if not tests:
        return Tests()
    if is_named_for_tests(path):
        tests |= suite.helpers_of(tests)
    names = {each.name for each in tests}
    whole = len(tests) == len(definitions) and all(_only_starts(names, each) for each in statements)
    return Tests(frozenset(tests), whole)


def is_named_for_tests(path: str) -> bool:
    return _TEST_FILE.fullmatch(os.path.basename(path)) is not None


class _Suite:
    def __init__(self, statements: list[ast.AST], definitions: list[_Definition]) -> None:
        self._statements = statements
        self._definitions = definitions
        self._imported = dict(_imported_names(statements))
        self._uses_pytest = any(name.partition(".")[0] == "pytest" for name in self._imported.values())

    def tests(self) -> set[_Definition]:
        """A script's `test_model()` evaluates a model: the script calls it, or it asserts nothing."""
        declared: set[_Definition] = set()
        for node in self._definitions:
            if self._is_declared(node, declared):
                declared.add(node)
        likely = {node for node in self._definitions if node not in declared and self._is_likely(node)}
        if likely:
            used = self._names_read_outside(declared | likely)
            likely = {node for node in likely if node.name not in used or self._is_run_both_ways(node)}
        return declared | likely

    def helpers_of(self, tests: set[_Definition]) -> set[_Definition]:
        """The definitions that the tests use, and the rest of the module does not."""
        helpers = self._reached_from(_names_read(tests)) - tests
        return helpers - self._reached_from(self._names_read_outside(tests | helpers), apart_from=tests)

    def _is_declared(self, node: _Definition, earlier: set[_Definition]) -> bool:
        """Whether only a test runner has a use for it."""
        if any(self._meaning(each).startswith(_TEST_DECORATORS) for each in node.decorator_list):
            return True
        if not isinstance(node, ast.ClassDef):
            return False
        test_classes = {each.name for each in earlier if isinstance(each, ast.ClassDef)}
        return any(
            base.endswith("TestCase") or base in test_classes for base in map(self._meaning, node.bases)
        )

    def _is_likely(self, node: _Definition) -> bool:
        if not isinstance(node, ast.ClassDef):
            if node.name == "test" and node.args.args:
                return False
            return _has_test_name(node) and self._checks_something(node)
        methods = [each for each in node.body if isinstance(each, _Function)]
        # pytest collects no class that has a constructor.
        if not node.bases and any(each.name == "__init__" for each in methods):
            return False
        return any(map(_TEST_CLASS.search, [node.name, *map(self._meaning, node.bases)])) and any(
            _has_test_name(each) and self._checks_something(each) for each in methods
        )

    def _checks_something(self, node: _Function) -> bool:
        """A test gives its verdict by raising. An evaluation returns a score."""
        if any(isinstance(each, ast.Return) and each.value for each in statements_in(node.body)):
            return False
        return (self._uses_pytest and node.name != "test") or any(map(_is_assertion, ast.walk(node)))

    def _is_run_both_ways(self, node: _Definition) -> bool:
        """A pytest file may also call its tests when it is run as a script."""
        return self._uses_pytest and isinstance(node, _Function) and not node.args.args

    def _reached_from(self, names: set[str], apart_from: Iterable[_Definition] = ()) -> set[_Definition]:
        waiting = set(self._definitions).difference(apart_from)
        reached: set[_Definition] = set()
        while found := {each for each in waiting if each.name in names}:
            reached |= found
            waiting -= found
            names = _names_read(found)
        return reached

    def _names_read_outside(self, left_out: set[_Definition]) -> set[str]:
        return _names_read(
            part
            for statement in self._statements
            if statement not in left_out
            for part in ([statement] if isinstance(statement, _Definition) else _own_parts(statement))
        )

    def _meaning(self, node: ast.expr) -> str:
        """The dotted name of a base or a decorator, through the imports."""
        if isinstance(node, ast.Call):
            return self._meaning(node.func)
        if isinstance(node, ast.Attribute):
            return f"{self._meaning(node.value)}.{node.attr}"
        return self._imported.get(node.id, node.id) if isinstance(node, ast.Name) else ""


def _may_be_test(node: _Definition) -> bool:
    return isinstance(node, ast.ClassDef) or bool(node.decorator_list) or _has_test_name(node)


def _has_test_name(node: _Function) -> bool:
    return re.match(r"test(?![a-z])", node.name) is not None and node.name not in _FRAMEWORK_HOOKS


def _is_assertion(node: ast.AST) -> bool:
    return isinstance(node, ast.Assert) or _ASSERTING_CALL.match(_called_name(node)) is not None


def _called_name(node: ast.AST) -> str:
    called = getattr(node, "func", None)
    name: str = getattr(called, "attr", None) or getattr(called, "id", "")
    return name


def _imported_names(statements: list[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in statements:
        if isinstance(node, ast.Import):
            yield from ((each.asname or each.name, each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((each.asname or each.name, f"{node.module}.{each.name}") for each in node.names)


def _own_parts(statement: ast.AST) -> list[ast.AST]:
    """A statement's expressions, without the blocks under it."""
    blocks = (ast.stmt, ast.excepthandler, ast.match_case)
    return [each for each in ast.iter_child_nodes(statement) if not isinstance(each, blocks)]


def _names_read(roots: Iterable[ast.AST]) -> set[str]:
    return {node.id for root in roots for node in ast.walk(root) if isinstance(node, ast.Name)}


def _only_starts(tests: set[str], statement: ast.AST) -> bool:
    """Whether a statement of the module calls nothing but its tests, or their runner."""
    if isinstance(statement, _Definition):
        return True
    calls = (node for part in _own_parts(statement) for node in ast.walk(part) if isinstance(node, ast.Call))
    return not isinstance(statement, _LOOPS) and all(
        _called_name(call) in tests or _is_runner(call.func) for call in calls
    )


def _is_runner(called: ast.expr) -> bool:
    return isinstance(called, ast.Attribute) and _RUNNER.search(ast.unparse(called)) is not None
