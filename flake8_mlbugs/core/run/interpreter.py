"""The abstract interpreter, and the operations that library models may use."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from flake8_mlbugs.core.flow.budget import Budget
from flake8_mlbugs.core.flow.frames import Frame
from flake8_mlbugs.core.flow.joins import bounded, join
from flake8_mlbugs.core.flow.notes import Appended, Extended
from flake8_mlbugs.core.flow.state import State
from flake8_mlbugs.core.flow.unseen import Holdings
from flake8_mlbugs.core.run import attributes, calls, library_calls, loops, subscripts
from flake8_mlbugs.core.run.expressions import EXPRESSIONS
from flake8_mlbugs.core.run.imports import Imported
from flake8_mlbugs.core.run.registry import Models
from flake8_mlbugs.core.run.statements import STATEMENTS
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import NO_KEYWORDS, Call
from flake8_mlbugs.core.values.definitions import Class, Function, Module, Scope
from flake8_mlbugs.core.values.kinds import (
    ITEMS,
    Attribute,
    Choice,
    Data,
    Entity,
    Some,
    Tuple,
    Value,
    sequence_of,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Context, Entry, Region, Site
from flake8_mlbugs.index.call_graph import CallGraph
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule


class Interpreter(State):
    """Runs one checked file, and whatever of the project it calls."""

    def __init__(self, project: Project, models: Models) -> None:
        super().__init__(project.checked)
        self.project = project
        self.models = self.first_models = models
        """The second stays as it is when the run meets a package that has models of its own."""
        self.evaluators = EXPRESSIONS
        """What `eval` looks up. The busiest callers do that themselves, which saves a frame."""
        self.main = Module(project.checked)
        self.modules: dict[SourceModule, Module] = {project.checked: self.main}
        self.scope: Scope = self.main
        self.frame = Frame()
        self.stack: list[Frame] = []
        self.budget = Budget()
        self.holdings = Holdings()
        self.call_graph = CallGraph(project)
        self.outlooks: dict[object, bool | None] = {}
        self.star_searches: dict[str, dict[tuple[Module, int, bool], Value | None]] = {}
        """For each name that is being looked for through `import *`, what the modules have answered."""
        self.idle_decorators: Counter[Value] = Counter()
        """How often each of the project's decorators gave a function back unchanged."""
        self.definitions: dict[ast.AST, Function | Class] = {}
        """The checked file's functions and classes; each becomes an entry point unless it is reached."""
        self.postponed: list[tuple[Function, Callable[[], object]]] = []
        """Runs that library models want as entry points of their own, once all the others are done."""
        self.body = Entry()
        """The run of the checked file's own statements."""
        self.context = Context(project.checked, self.body, (), {})
        self.import_time = Entry()
        """Where the functions of classes and other modules were defined."""
        self.libraries: set[str] = set()
        self.matched_rows: set[str] = set()
        self.dotted_names: dict[Function | Class, list[str]] = {}
        self.reached: set[ast.AST] = set()
        self.regions: list[Region] = [self.body]
        self.placeholders: list[Attribute] = []
        self.lists: list[Entity] = []
        self.defined: list[Function | Class] = []
        self.set_aside: list[tuple[Mapping[type, list[Any]], Mapping[Op, list[Call]]]] = []
        """What other modules did at import time. This and the four above are only for `dispose`."""
        self.assignments: list[tuple[Site, Value]] | None = None
        """If a list, it collects every assignment's target and value."""

    def eval(self, node: ast.expr) -> Value:
        return EXPRESSIONS[type(node)](self, node)

    def current(self, value: Value) -> Value:
        if type(value) is Imported:
            value = value.resolve(self)
        elif type(value) is Choice and value.holds_objects and Imported in map(type, value.options()):
            assert value.origin
            resolved = [(guards, self.current(each)) for guards, each in value.alternatives]
            value = join(resolved, value.origin)
        return self.latest(value) if value.volatile else value

    def run(self, block: Sequence[ast.stmt]) -> None:
        self.budget.steps += len(block)
        frame = self.frame
        for node in block:
            frame.statement = node
            STATEMENTS[type(node)](self, node)
            if not self.live:
                return

    call = calls.call
    call_method = calls.call_method
    attribute = attributes.get_attribute
    set_attribute = attributes.set_attribute
    item = subscripts.get_item
    element = loops.element
    for_each = loops.for_each
    derive = library_calls.derive
    construct = library_calls.construct
    escape = library_calls.escape
    lose_sight = library_calls.lose_sight

    def invoke(
        self, callee: Value, args: Iterable[Value], at: Site, keywords: Mapping[str, Value] = NO_KEYWORDS
    ) -> Value:
        """Call a value, as a library calls back into the user's code."""
        call = self.new_call(at.node, ops.UNNAMED, list(args), keywords)
        budget = self.budget
        if limit := budget.enter_callback():
            call.op = ops.CALL
            return self.escape(callee, call, limit)
        result = self.call(callee, call)
        budget.callbacks -= 1
        return result

    def operate(
        self, op: Op, args: Iterable[Value], at: Site, keywords: Mapping[str, Value] = NO_KEYWORDS
    ) -> Data:
        """The result of the neutral operation `op`, refiners applied."""
        return self.derive(self.new_call(at.node, op, list(args), keywords))

    def either(self, values: Iterable[Value], at: Site) -> Value:
        """Any one of the values; an unknown if there are none."""
        alternatives = [((), value) for value in values]
        return join(alternatives, at) if alternatives else Data()

    def set_items(self, holder: Entity, items: Iterable[Value]) -> None:
        self.store(holder, ITEMS, bounded(Tuple(tuple(items), holder)))

    def append(self, holder: Entity, items: Iterable[Value]) -> None:
        present = sequence_of(holder)
        self.set_items(holder, (*(present.items if present else ()), *items))

    def extend(self, holder: Entity, iterable: Value, at: Site) -> None:
        self.emit(Extended(at, holder, iterable))
        added = self.items(iterable, at)
        for item in added:
            if not isinstance(item, Some):
                self.emit(Appended(at, holder, item))
        self.append(holder, added)

    def items(self, value: Value, at: Call | Site) -> tuple[Value, ...]:
        """What iterating gives, as the items of a Tuple: a `Some` stands for an unknown number."""
        return loops.items(self, value, at)
