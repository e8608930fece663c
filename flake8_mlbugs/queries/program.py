"""What the analysis found in one file: all that a rule may look at."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.flow.guards import PURE_OPS
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run import described, outlook
from flake8_mlbugs.core.run.disposal import dispose
from flake8_mlbugs.core.run.entries import run_file
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, Method
from flake8_mlbugs.core.values.effort import allowance, spend
from flake8_mlbugs.core.values.graph import operands_through
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Entry, Invocation, Region, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.gaps import HeldBack, unseen_behind
from flake8_mlbugs.queries.paths.absence import Effect, Interval, Never, never
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.testcases import tests_of

_Kind = TypeVar("_Kind", bound=Note | Region)
_Result = TypeVar("_Result")
_TESTS = PURE_OPS | {ops.UNPACK, ops.EITHER}


class Program:
    """Events and calls are listed in the order of the run, those in other files included."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm
        self.project = vm.project
        self.models = vm.models
        self.first_models = vm.first_models
        self.call_graph = vm.call_graph
        self.module = vm.main.source
        self.libraries = vm.libraries
        """The outside packages that the run imported."""
        self.matched_rows = vm.matched_rows
        self.running_rule = ""
        self.held_back: list[HeldBack] = []
        self.withheld: list[tuple[Site, str]] = []
        """The place and code of each report that only a preview shows."""
        self.given_up: set[str] = set()
        """The codes of the rules that would have had to look at too much."""
        self._others: dict[SourceModule, Program] = {}
        self._reruns: list[Program] = []
        self._views: list[Program] = []
        self._shared: dict[object, Any] = {}
        self._by_region: dict[type, dict[Region, list[Any]]] = {}

    def events(self, kind: type[_Kind], within: Region | None = None) -> Sequence[_Kind]:
        """The notes, events, `Loop`s or `Entry`s of exactly this type: all, or those of one region."""
        every: Sequence[_Kind] = self._vm.notes.get(kind, ())
        if within is None or not every:
            return every
        index = self._by_region.get(kind)
        if index is None:
            index = self._by_region[kind] = {}
            for each in every:
                if each.at:
                    where = each.at.context.region
                    for around in (where.root, *where.loops, *where.invocations):
                        index.setdefault(around, []).append(each)
        return index.get(within, ())

    def never(self, effect: Effect, *, of: Value, between: Interval) -> Never | None:
        """The proof that nothing does `effect` to a value in an interval. Unseen code that might is a gap."""
        return never(self, effect, of, between)

    def hold_back(self, at: Site, by: Unseen | None) -> None:
        """Record that the running rule could not judge `at`."""
        if by and self.running_rule:
            self.held_back.append(HeldBack(at, by, self.running_rule))

    def stop_at(self, call: Call, limit: Reason) -> None:
        """Record that a limit kept the running rule from following a call."""
        self.hold_back(call, Unseen(call, call.first, limit, self._vm.holdings))

    def give_up(self) -> None:
        """Record that the running rule was cut short. What it left half worked out is forgotten."""
        self.given_up.add(self.running_rule)
        self._shared.clear()

    def is_unknown(self, value: Value, at: Site) -> bool:
        """Whether a value that the running rule needs at `at` came from unseen code, which is a gap."""
        by = unseen_behind(value, at)
        self.hold_back(at, by)
        return by is not None

    @property
    def limits_met(self) -> Sequence[Unseen]:
        """Where a limit cut the run short. Any rule may have been held back there."""
        return self.shared(Program._limits_met)

    def _limits_met(self) -> list[Unseen]:
        overflows = (
            Unseen(each.origin, each, Reason.ALTERNATIVES, self._vm.holdings)
            for entry in (self._vm.body, *self.events(Entry))
            for each in entry.overflows
            if each.origin
        )
        return sorted([*self._vm.budget.refused, *overflows], key=lambda each: each.at.born)

    def is_beside_the_point(self, limit: Unseen) -> bool:
        """Whether it is a repeated call of code in which the run has met no ML."""
        node = getattr(limit.callee, "node", None)
        return limit.reason is Reason.REPEATS and self._vm.budget.is_beside_the_point(node)

    def may_drive(self, callee: Value) -> bool:
        """Whether a function of the project, which need not have been run, may train or evaluate."""
        definition = callee.function if isinstance(callee, Method) else callee
        return isinstance(definition, Function | Class) and outlook.may_drive(self._vm, definition)

    def may_use(self, unseen: Unseen, attributes: frozenset[str]) -> bool:
        """False only for a repeated call of the project's own code, if that code names none of them."""
        if unseen.reason in (Reason.REPEATS, Reason.RECURSION) and isinstance(unseen.callee, Function):
            return self.mentions(unseen.callee, attributes)
        return True

    def mentions(self, function: Function, attributes: frozenset[str]) -> bool:
        """Whether a function of the project may come to use one of these attributes or methods."""
        return outlook.mentions(self._vm, function, attributes)

    def row_name(self, unseen: Unseen) -> str | None:
        """The name under which a row would describe the unseen code, if it has one."""
        return next(iter(described.names_of_unseen(self._vm, unseen)), None)

    def calls(self, *wanted: Op) -> list[Call]:
        """The library calls and operators with these `op`s."""
        calls = self._vm.calls
        found: list[Call] = []
        for op in wanted:
            if op in calls:
                found += calls[op]
        spend(len(found))
        return sorted(found, key=attrgetter("born")) if found and len(wanted) > 1 else found

    def calls_in(self, region: Region | None, *wanted: Op) -> list[Call]:
        """Those of one loop, call or entry point; all, for None."""
        if region is None:
            return self.calls(*wanted)
        found: list[Call] = []
        for op in wanted:
            calls = self._vm.calls.get(op, ())
            place = bisect_left(calls, region.born, key=attrgetter("born"))
            while place < len(calls) and calls[place].inside(region):
                found.append(calls[place])
                place += 1
        return found

    def ingredients(self) -> set[str]:
        """The names of the kinds of events, and the `op`s, that the run has."""
        kinds = (kind.__name__ for kind, notes in self._vm.notes.items() if notes)
        return {*kinds, *(op for op, calls in self._vm.calls.items() if calls)}

    def all_calls(self) -> list[Call]:
        """Those of every `op`, in no order."""
        return [call for calls in self._vm.calls.values() for call in calls]

    def uses(self, library_module: str) -> bool:
        """Whether anything in a library module is called, under whatever alias."""
        prefix = f"{library_module}."
        return any(call.name.startswith(prefix) for calls in self._vm.calls.values() for call in calls)

    @property
    def definitions(self) -> list[Function | Class]:
        """The functions and classes of the checked file."""
        return list(self._vm.definitions.values())

    @property
    def body(self) -> Entry:
        """The run of the checked file's own statements."""
        return self._vm.body

    @property
    def invocations(self) -> list[Invocation]:
        """Every call into the project that was followed."""
        return [each for each in self._vm.regions if isinstance(each, Invocation)]

    @property
    def assignments(self) -> Sequence[tuple[Site, Value]]:
        """Every target and returned value, if the analysis was asked to keep them."""
        return self._vm.assignments or ()

    def shared(self, compute: Callable[[Program], _Result]) -> _Result:
        """`compute(self)`, worked out once for all the rules that ask. They share its gaps too."""
        known = self._shared.get(compute)
        if known is None:
            first = len(self.held_back)
            known = self._shared[compute] = compute(self), self.held_back[first:], {self.running_rule}
        elif known[1] and self.running_rule not in known[2]:
            known[2].add(self.running_rule)
            self.held_back += [each._replace(code=self.running_rule) for each in known[1]]
        result: _Result = known[0]
        return result

    def of_another(self, module: SourceModule) -> Program:
        """The run of another of the project's files, for what that leaves on disk."""
        if module not in self._others:
            self._others[module] = self.again(self.project.around(module), check_tests=False)
        return self._others[module]

    def again(self, other: Project | None = None, *, check_tests: bool) -> Program:
        """A new run of this file, or of another of the project's. It is disposed of with this one."""
        vm = Interpreter(other or self.project, self.first_models)
        if other is None:
            vm.call_graph = self.call_graph
        if tree := vm.main.source.tree:
            with allowance():  # a run has its own limits
                run_file(vm, tree, () if check_tests else tests_of(vm.main.source).definitions)
        self._reruns.append(program := Program(vm))
        return program

    def afresh(self) -> Program:
        """The same run, with nothing yet worked out from it."""
        self._views.append(view := Program(self._vm))
        return view

    def dispose(self) -> None:
        """Free the run at once. Nothing that came from it may be used afterwards."""
        dispose(self._vm)
        for view in (self, *self._views):
            for each in view._reruns:
                each.dispose()
            vars(view).clear()

    def may_be_dead(self, at: Site, evidence: Sequence[Site]) -> bool:
        """Whether a site hangs on the result of a call that a limit cut short, and that might rule it out.

        A function that holds all the evidence is wrong whether or not it is called.
        """
        if not self._vm.budget.refused:
            return False
        running = at.invocations[0] if at.invocations and at.module is self.module else None
        is_local = running and evidence and all(each.inside(running) for each in evidence)
        guards = at.guards_within(running) if running and is_local else at.guards
        doubtful = (each.value for each in guards if not _tests_a_known_type(each.value))
        tested = (each for value in doubtful for each in operands_through(value, _TESTS))
        return any(
            each.origin and each.origin.unseen and each.origin.unseen.reason.is_limit for each in tested
        )

    def where(self, at: Site) -> str:
        """A place as messages give it: "line 5", or "models/net.py line 16"."""
        if at.module.shown_path == self.module.shown_path:
            return f"line {at.line}"
        return f"{self.project.display_path(at.module)} line {at.line}"


def _tests_a_known_type(test: Value) -> bool:
    """`isinstance(out, list)`, where `out` is of a known type for some of the candidates."""
    made = test.origin
    return made is not None and made.op == ops.ISINSTANCE and any(each.types for each in made.first.options())


def in_checked_file(program: Program, at: Site) -> Site | None:
    """The site, or the call in the checked file that leads to it."""
    return next((each for each in at.route if each.module is program.module), None)
