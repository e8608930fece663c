"""What the names of a file stand for, each time that they are read or written."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from flake8_mlbugs.core.run.entries import run_file
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.run.registry import Models
from flake8_mlbugs.core.values.kinds import Entity, Value, is_assigned
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.engine import room_to_run
from flake8_mlbugs.findings import Location
from flake8_mlbugs.inspection.shape_listing import Assignment, assignments_in, shapes_text, sizes_of
from flake8_mlbugs.queries import facts
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.imports import Project

_TOPICS = {"holds": facts.scale_text, "rows": facts.rows_text, "mode": facts.mode_text}
_MAX_ANSWERS = 4

_Evaluator = Callable[[Interpreter, ast.expr], Value]


class Known(NamedTuple):
    """A name, and what is known of it. A topic has several answers if its line runs in several ways."""

    location: Location
    name: str
    answers: dict[str, list[str]]


class _Watcher(Interpreter):
    """Keeps what the checked file reads with what it assigns, so that loops widen the shapes of both."""

    assignments: list[tuple[Site, Value]]

    def __init__(self, project: Project, models: Models) -> None:
        super().__init__(project, models)
        self.assignments = []
        nodes = ast.walk(project.checked.tree) if project.checked.tree else ()
        callees = (node.func for node in nodes if isinstance(node, ast.Call))
        self._called = {each.value: each for each in callees if isinstance(each, ast.Attribute)}
        """By its receiver, each attribute that is called: `self.net` in `self.net(x)` is never evaluated."""
        watched = {kind: self._watching(self.evaluators[kind]) for kind in (ast.Name, ast.Attribute)}
        self.evaluators = self.evaluators | watched

    def eval(self, node: ast.expr) -> Value:
        return self.evaluators[type(node)](self, node)

    def _watching(self, evaluate: _Evaluator) -> _Evaluator:
        def watch(vm: Interpreter, node: ast.expr) -> Value:
            value = evaluate(vm, node)
            if self.context.module is self.project.checked:
                self.assignments.append((self.site(node), value))
                called = self._called.get(node)
                if called and isinstance(value, Entity) and is_assigned(value, called.attr):
                    self.assignments.append((self.site(called), value.vars[called.attr]))
            return value

        return watch


class Values:
    """One run of a program. It is large, so keep the answers and not this."""

    def __init__(self, project: Project, models: Models, path: str) -> None:
        vm = _Watcher(project, models)
        with room_to_run():
            if project.checked.tree:
                run_file(vm, project.checked.tree)
        self._path = path
        self._module = project.checked
        self._program = Program(vm)
        self._records = [each for each in vm.assignments if each[0].module is project.checked]

    def assignments(self) -> list[Assignment]:
        """What `mlbugs shapes` lists."""
        written = [
            each for each in self._records if not isinstance(getattr(each[0].node, "ctx", 0), ast.Load)
        ]
        return assignments_in(written, self._path)

    def known_at(self, row: int, column: int) -> Known | None:
        """Of the variable, parameter or attribute whose name is at this place."""
        for node, seen in self._by_node.items():
            if node.end_lineno != row and node.lineno != row:
                continue
            name, location = self._name_of(node)
            if location.row == row and location.column <= column < location.end_column:
                with room_to_run():
                    answers = dict(self._answers(seen))
                return Known(location, name, answers) if answers else None
        return None

    @cached_property
    def _by_node(self) -> dict[ast.Name | ast.Attribute | ast.arg, list[tuple[Site, Value]]]:
        found: dict[ast.Name | ast.Attribute | ast.arg, list[tuple[Site, Value]]] = {}
        calls = set()
        for at, value in self._records:
            if at.entry.is_superseded:
                continue
            if isinstance(at.node, ast.Name | ast.Attribute):
                found.setdefault(at.node, []).append((at, value))
            if at.invocations and (call := at.invocations[0]) not in calls:
                calls.add(call)
                given = call.function.node.args
                for each in (*given.posonlyargs, *given.args, *given.kwonlyargs):
                    if each.arg in call.arguments:
                        found.setdefault(each, []).append((call.at, call.arguments[each.arg]))
        return found

    def _name_of(self, node: ast.Name | ast.Attribute | ast.arg) -> tuple[str, Location]:
        row, column, end_row, end_column = self._module.span(node)
        if isinstance(node, ast.Attribute):
            return node.attr, Location(self._path, end_row, end_column - len(node.attr), end_row, end_column)
        name = node.id if isinstance(node, ast.Name) else node.arg
        return name, Location(self._path, row, column, row, column + len(name))

    def _answers(self, seen: list[tuple[Site, Value]]) -> Iterator[tuple[str, list[str]]]:
        shapes = list(dict.fromkeys(sizes_of(value) for _, value in seen))
        if shapes != [None]:
            yield "shape", [shapes_text(shapes)]
        for topic, ask in _TOPICS.items():
            texts = dict.fromkeys(ask(self._program, value, at) for at, value in seen)
            if known := [text for text in texts if text]:
                hidden = len(known) - _MAX_ANSWERS
                more = [f"{hidden} more"] if hidden > 0 else []
                yield topic, [*known[:_MAX_ANSWERS], *more, *["unknown"] * (None in texts)]
