from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain.events import TRACE, AttributeSet, ItemSet, OuterSet, Trace
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Invocation, Site, after, before, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits, mentions, nodes_in, quote, statements_in, targets_of
from flake8_mlbugs.queries.tracing import callable_name, callee_of
from flake8_mlbugs.queries.values import (
    Class,
    Dict,
    External,
    Function,
    Object,
    Scope,
    Value,
    constant,
    library_name,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.jax._closures import Variable, attributes_read, closed_over
from flake8_mlbugs.rules.jax._loops import runs_once

_CLEARING = (Op("jax.clear_caches"), Op(".clear_cache"), Op("._clear_cache"), Op("equinox.clear_caches"))


@rule("MLB111", Level.WARNING)
def static_argument_changed(program: Program) -> Iterator[Report]:
    """A static argument such as `self`, or a global, is changed between calls of a compiled function.

    `jit` bakes a static argument into the compiled code, and recognises it later by its hash. An ordinary
    object hashes by identity, so after `self.lr = ...` the cached code still runs with the old value. The
    same goes for the receiver of a compiled bound method, and for the globals, enclosing variables and dict
    entries that the function reads.

    ## Example
    ```python
    from functools import partial

    import jax

    class Descent:
        def __init__(self):
            self.lr = 0.1

        @partial(jax.jit, static_argnums=0)
        def step(self, w):
            return w - self.lr * w

    descent = Descent()
    for epoch in range(10):
        w = descent.step(w)
        descent.lr *= 0.5
    ```

    ## Fix
    ```python
    import jax

    @jax.jit
    def step(w, lr):
        return w - lr * w

    lr = 0.1
    for epoch in range(10):
        w = step(w, lr)
        lr *= 0.5
    ```

    ## When to ignore
    When you clear the cache after the change. Classes that define `__hash__`, and attributes that the
    compiled function does not read, are not reported.
    """
    traces = [each for each in program.events(Trace) if each.library == "jax" and each.is_compilation]
    if not traces or program.calls(*_CLEARING):
        return
    compiled = _Compiled(traces)
    for change in program.events(AttributeSet):
        if _may_be_baked_in(change.owner) and not change.at.ambient.get(TRACE):
            is_late, is_unseen = compiled.may_precede(change.at), _is_stepped_on_unseen(change)
            readers = compiled.reading_attribute(change.owner, change.name) if is_late or is_unseen else []
            trace = _called_around(change.at, change.owner, readers)
            if trace := trace or next(filter(_outlives_the_call, readers if is_unseen else ()), None):
                yield _stale(program, change.at, quote(change.at.node, change.name), trace)
    for item in program.events(ItemSet):
        key = constant(item.index)
        if isinstance(item.owner, Dict) and isinstance(key, str) and not item.at.ambient.get(TRACE):
            readers = compiled.reading_attribute(item.owner, key) if compiled.may_precede(item.at) else []
            if trace := _called_around(item.at, item.owner, readers):
                yield _stale(program, item.at, quote(item.at.node, key), trace)
    for outer in program.events(OuterSet):
        if isinstance(outer.scope, Scope) and not outer.at.ambient.get(TRACE):
            readers = compiled.reading(Variable(outer.scope, outer.name))
            if trace := _called_around(outer.at, outer.scope, readers):
                yield _stale(program, outer.at, outer.name, trace)
    for function, calls in compiled.calls.items():
        yield from _rebound(program, compiled, function, calls)


class _Compiled:
    """The compiled functions and their calls. What they read is worked out only once something changes."""

    def __init__(self, traces: list[Trace]) -> None:
        self._first = traces[0].at
        self._reads: dict[Function, dict[Function, list[Variable]]] = {}
        self.calls: dict[Function, list[Trace]] = {}
        for trace in traces:
            if callee := callee_of(trace.function):
                self.calls.setdefault(callee.function, []).append(trace)

    def may_precede(self, change: Site) -> bool:
        return bool(change.loops) or self._first.born < change.born

    def variables(self, function: Function) -> list[Variable]:
        if function not in self._reads:
            self._reads[function] = closed_over(function)
        return [each for own in self._reads[function].values() for each in own]

    def reading(self, variable: Variable) -> list[Trace]:
        return [
            each for one, calls in self.calls.items() if variable in self.variables(one) for each in calls
        ]

    def reading_attribute(self, owner: Value, name: str) -> list[Trace]:
        """The calls that read the attribute, and bake in its owner as a static argument or a closure."""
        found: list[Trace] = []
        for function, calls in self.calls.items():
            is_closed_over = any(each.value is owner for each in self.variables(function))
            baking = [
                each
                for each in calls
                if (
                    _hashes_by_identity(owner)
                    if owner in each.static
                    else is_closed_over and owner not in each.own
                )
            ]
            if baking and name in attributes_read(
                self._reads[function], owner, _parameters_for(owner, baking[0])
            ):
                found += baking
        return found


def _stale(program: Program, at: Site, changed: str, trace: Trace) -> Report:
    name = callable_name(trace.function, "")
    return Report(
        at,
        f"{changed} is changed after {trace.label} ({program.where(trace.made)}) baked it into "
        f"{f'{name}()' if name else 'the function'}, which goes on using the old value; pass it as an "
        "ordinary argument",
        [(trace.made, "compiled here"), (trace.at, "traced here")],
    )


def _parameters_for(argument: Value, trace: Trace) -> list[str]:
    callee = callee_of(trace.function)
    pairs = zip(callee.parameters if callee else (), trace.at.args, strict=False)
    return [parameter.node.arg for parameter, given in pairs if given is argument]


def _may_be_baked_in(value: Value) -> bool:
    return isinstance(value, Object) or library_name(value).endswith("Namespace")


def _hashes_by_identity(value: Value) -> bool:
    if not isinstance(value, Object) or not value.cls:
        return False
    return not any(
        "__hash__" in each.pending or (each.decorators and "hash" in _decoration(each))
        for each in value.cls.lineage
    )


def _decoration(cls: Class) -> str:
    return " ".join(map(ast.unparse, cls.node.decorator_list))


def _called_around(change: Site, owner: Value, readers: list[Trace]) -> Trace | None:
    """A compiled function that runs before the change, and again after it."""
    # A loop that builds the object gets another one, with a cache entry of its own, on each iteration.
    shared = [loop for loop in change.loops if not loop.spans(owner.born)]
    within = shared[-1] if shared and len(shared) < len(change.loops) else None
    for made in dict.fromkeys(each.made for each in readers):
        if not set(made.loops).isdisjoint(change.loops):
            continue
        calls = {each for each in readers if each.made is made}
        earlier = before(change, calls.__contains__, within=within, wrap=bool(shared)).events
        if earlier and after(change, calls.__contains__, within=within, wrap=bool(shared)).events:
            return next(each for each in readers if each in earlier)
    return None


def _is_stepped_on_unseen(change: AttributeSet) -> bool:
    """With no caller in sight, a method that steps a value on, as in `self.epsilon *= decay`."""
    method = change.at.entry.function
    if not method or not method.owner or change.at.entry.spans(change.owner.born):
        return False
    if any(each.function.name.startswith("__") for each in change.at.invocations):
        return False
    statement = edits.own_line_statement(change.at)
    if statement is None or isinstance(statement, ast.AugAssign):
        return statement is not None
    return sum(getattr(node, "attr", None) == change.name for node in nodes_in([statement])) > 1


def _outlives_the_call(trace: Trace) -> bool:
    """Whether it is compiled once for the module, or for the object."""
    return not trace.made.invocations or trace.made.invocations[-1].function.name == "__init__"


def _rebound(
    program: Program, compiled: _Compiled, function: Function, traces: list[Trace]
) -> Iterator[Report]:
    """Plain assignments in a variable's own scope, in a loop with a call or between two calls."""
    defined, module = function.at, function.closure.module
    if defined.module is not program.module or not any(each.at.loops for each in traces):
        return
    homes: dict[Scope, list[Invocation]] = {module: []}
    if defined.invocations and function.closure.parent:
        homes[function.closure] = defined.invocations[:1]
    for scope, home in homes.items():
        calls = [(each, at) for each in traces if (at := _as_seen_from(each.at, home))]
        if len({at.line for _, at in calls}) < 2 and not any(_is_repeated(*each) for each in calls):
            continue
        body = getattr(home[0].function.node if home else defined.module.tree, "body", None)
        changeable = {
            each.name
            for each in compiled.variables(function)
            if each.scope is scope and not isinstance(each.value, (Function, Class, External))
        }
        if not changeable or not isinstance(body, list):
            continue
        for name, statement in _assignments(body, changeable):
            for trace, at in calls:
                if _repeats_with(statement, trace, at) or _is_called_again(statement, trace, at, calls):
                    if name in changeable and not _may_retrace(name, at, body):
                        changeable.remove(name)
                        yield _stale(program, at.on(statement), name, trace)


def _is_repeated(trace: Trace, at: Site) -> bool:
    return any(not trace.made.inside(loop) for loop in at.loops)


def _assignments(body: list[ast.stmt], names: set[str]) -> list[tuple[str, ast.stmt]]:
    found: list[tuple[str, ast.stmt]] = [
        (target.id, statement)
        for statement in statements_in(body)
        if isinstance(statement, (ast.Assign, ast.AugAssign))
        for target in targets_of(statement)
        if isinstance(target, ast.Name) and target.id in names
    ]
    return sorted(found, key=lambda each: each[1].lineno)


def _as_seen_from(at: Site, home: list[Invocation]) -> Site | None:
    """The call, in the body of `home` or else of the module, that leads to a site."""
    route = at.route
    found = next((each for each in route if each.invocations[:1] == home), None)
    return found if found and (home or not found.entry.function) else None


def _repeats_with(statement: ast.stmt, trace: Trace, at: Site) -> bool:
    return any(
        not trace.made.inside(loop)
        and not runs_once(trace.at, loop)
        and isinstance(loop.at.node, (ast.For, ast.While))
        and statement in statements_in(loop.at.node.body)
        and (statement not in loop.at.node.body or not _is_constant(statement))
        for loop in at.loops
    )


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)


def _is_called_again(statement: ast.stmt, trace: Trace, at: Site, calls: list[tuple[Trace, Site]]) -> bool:
    """A second stage of training. Two lone calls are mostly a demonstration, or have other shapes."""
    return at.line < statement.lineno and any(
        other.made is trace.made
        and later.line > statement.lineno
        and trace.at.loops
        and other.at.loops
        and compatible(at.guards, later.guards)
        for other, later in calls
    )


def _may_retrace(name: str, at: Site, body: list[ast.stmt]) -> bool:
    """An argument that is made from the variable may have another shape each time."""
    names = {name}
    for statement in statements_in(body):
        if isinstance(statement, ast.Assign) and isinstance(statement.value, (ast.Call, ast.Subscript)):
            if mentions(statement.value, name):
                names.update(each.id for each in targets_of(statement) if isinstance(each, ast.Name))
    given = [*at.node.args, *at.node.keywords] if isinstance(at.node, ast.Call) else []
    return any(mentions(each, *names) for each in given)
