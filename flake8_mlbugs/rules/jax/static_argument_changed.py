from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import TRACE, AttributeSet, ItemSet, OuterSet, Trace
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site, after, before
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote, updates_itself
from flake8_mlbugs.queries.tracing import Compiled, callable_name, rebindings
from flake8_mlbugs.queries.values import Dict, Function, Object, Value, Wrapper, constant, library_name
from flake8_mlbugs.rules.base import Extent, Report, rule

_CLEARING = (Op("jax.clear_caches"), Op(".clear_cache"), Op("._clear_cache"), Op("equinox.clear_caches"))


@rule("MLB111", Level.WARNING, default_up_to=Extent.FUNCTION)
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
    compiled = Compiled(program)
    if not compiled.calls or program.calls(*_CLEARING):
        return
    for at, owner, name in _changes(program):
        readers = [] if at.ambient.get(TRACE) else compiled.baking_in(owner, name)
        if readers and (trace := _called_around(at, owner, readers) or _called_by_others(at, owner, readers)):
            if not _is_wrapped_anew(program, at, trace):
                yield _stale(program, at, quote(at.node, name), trace)
    for function in compiled.calls:
        for at, name, trace in rebindings(program, compiled, function):
            yield _stale(program, at, name, trace)


def _changes(program: Program) -> Iterator[tuple[Site, Value, str]]:
    for field in program.events(AttributeSet):
        if isinstance(field.owner, Object) or library_name(field.owner).endswith("Namespace"):
            yield field.at, field.owner, field.name
    for item in program.events(ItemSet):
        if isinstance(item.owner, Dict) and isinstance(key := constant(item.index), str):
            yield item.at, item.owner, key
    for variable in program.events(OuterSet):
        yield variable.at, variable.scope, variable.name


def _is_wrapped_anew(program: Program, change: Site, trace: Trace) -> bool:
    """The function that makes the change goes on to store a fresh closure from the same `jit`."""
    wrappers = (
        each.value
        for call in change.invocations[:1]
        for each in program.events(AttributeSet, call)
        if isinstance(each.value, Wrapper)
    )
    return any(
        each.origin
        and each.origin.node is trace.made.node
        and isinstance(each.inner, Function)
        and each.inner.born > change.born
        for each in wrappers
    )


def _stale(program: Program, at: Site, changed: str, trace: Trace) -> Report:
    name = callable_name(trace.function, "")
    return Report(
        at,
        f"{changed} is changed after {trace.label} ({program.where(trace.made)}) baked it into "
        f"{f'{name}()' if name else 'the function'}, which goes on using the old value; pass it as an "
        "ordinary argument",
        [(trace.made, "compiled here"), (trace.at, "traced here")],
    )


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


def _called_by_others(change: Site, owner: Value, readers: list[Trace]) -> Trace | None:
    """With no caller in sight: a method does `self.epsilon *= decay`, and the compiled code outlives it."""
    method = change.entry.function
    if not method or not method.owner or change.entry.spans(owner.born) or not updates_itself(change):
        return None
    if any(each.function.name.startswith("__") for each in change.invocations):
        return None
    lasting = (
        each
        for each in readers
        if all(call.function.name == "__init__" for call in each.made.invocations[-1:])
    )
    return next(lasting, None)
