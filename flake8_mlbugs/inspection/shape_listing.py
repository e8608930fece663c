"""The shapes of a file's assignments, and the sizes in it that cannot match."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.core.run.entries import run_file
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Dict,
    Object,
    Tuple,
    Value,
    entries_of,
    exact_items,
    is_assigned,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import roles
from flake8_mlbugs.engine import findings_of, room_to_run
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.findings import Finding, Location
from flake8_mlbugs.inspection.shape_losses import Reason, may_be_tensor, why_unknown
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules import rules_with
from flake8_mlbugs.session import Session
from flake8_mlbugs.shape_trace import Trace, run_trace
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.syntax import quote

Sizes = tuple[int | str | None, ...]
"""Numbers, expressions, and None where unknown. A leading "..." stands for any number of axes."""
_OF_THE_OPTION = (1, 1, 1, 1)
"""The empty span that stands for a trace's `--input`."""
_MAX_NESTING = 3
_MAX_SHOWN = 4


class Assignment(NamedTuple):
    """`shapes` has one entry for each different shape that the target takes; None for an unknown one."""

    location: Location
    target: str
    shapes: list[Sizes | None]
    reason: Reason | None = None
    """For an output that is not wholly known: where its shape was lost."""


class Listing(NamedTuple):
    assignments: list[Assignment]
    outputs: list[Assignment]
    """What each traced model returns."""
    clashes: list[Finding]


def shapes_text(shapes: Sequence[Sizes | None]) -> str:
    shown = [_shape_text(each) for each in shapes[:_MAX_SHOWN]]
    if hidden := len(shapes) - len(shown):
        shown.append(f"{hidden} more")
    return " | ".join(shown)


def _shape_text(sizes: Sizes | None) -> str:
    return "?" if sizes is None else f"[{', '.join('?' if each is None else str(each) for each in sizes)}]"


def list_shapes(project: Project, path: str, session: Session, traces: Sequence[Trace] = ()) -> Listing:
    """A trace runs in each program that has its model. Lines that it runs show only what it gave them."""
    untraced = list(traces)
    listings = [_list_program(each, path, session, traces, untraced) for each in project.programs()]
    if untraced:
        name = ast.unparse(untraced[0].model)
        raise UsageError(f"{path} has no class, model or function {name!r} at its top level")
    return Listing(
        sorted((each for one in listings for each in one.assignments), key=lambda each: each.location),
        [each for one in listings for each in one.outputs],
        sorted((each for one in listings for each in one.clashes), key=lambda each: each.location[:3]),
    )


def _list_program(
    project: Project, path: str, session: Session, traces: Sequence[Trace], untraced: list[Trace]
) -> Listing:
    """Takes the traces that ran out of `untraced`."""
    vm = Interpreter(project, session.models)
    seen = vm.assignments = []
    outputs: list[Assignment] = []
    with room_to_run():
        assert project.checked.tree
        run_file(vm, project.checked.tree)
        traced = vm.assignments = []
        for trace in traces:
            name = ast.unparse(trace.model)
            if (result := run_trace(vm, trace)) is None:
                continue
            if trace in untraced:
                untraced.remove(trace)
            outputs += _outputs(vm, name, result, path)
        asked_for = session.settings._replace(selected=("MLB012",))
        clashes = findings_of(Program(vm), rules_with(["MLB012"]), path, asked_for)
    clashes = [_citing_the_option(each) for each in clashes] if traces else clashes
    retraced = {at.node for at, _ in traced}
    records = [*(each for each in seen if each[0].node not in retraced), *traced]
    own = [each for each in records if each[0].module is project.checked]
    return Listing(assignments_in(own, path), outputs, clashes)


def _outputs(vm: Interpreter, name: str, result: Value, path: str) -> list[Assignment]:
    at = Location(path, *_OF_THE_OPTION)
    found: dict[str, Assignment] = {}
    for target, part in _parts(name, result, fields=True):
        known = found.setdefault(target, Assignment(at, target, []))
        if (sizes := sizes_of(part)) not in known.shapes:
            known.shapes.append(sizes)
        if known.reason is None and (sizes is None or None in sizes or "..." in sizes):
            found[target] = known._replace(reason=why_unknown(vm, part, path))
    return list(found.values()) or [Assignment(at, name, [None], Reason(None, "it returns no tensor"))]


def _citing_the_option(clash: Finding) -> Finding:
    if any(each.location[1:] == _OF_THE_OPTION for each in clash.evidence):
        return clash._replace(message=clash.message.replace("(line 1)", "(from --input)"))
    return clash


def assignments_in(records: list[tuple[Site, Value]], path: str) -> list[Assignment]:
    found: dict[tuple[Location, str], list[Sizes | None]] = {}
    for at, value in records:
        name = "return" if isinstance(at.node, ast.Return) else quote(at.node, "target")
        # `x[mask] = y` stores the value inside another tensor.
        parts = _parts(name, value)
        if isinstance(at.node, ast.Return):
            # A record may have many fields, so only those with a shape are shown.
            parts = [each for each in _parts(name, value, fields=True) if each in parts or each[1].shape]
        for target, part in () if isinstance(at.node, ast.Subscript) else parts:
            known = found.setdefault((Location(path, *at.module.span(at.node)), target), [])
            if (sizes := sizes_of(part)) not in known:
                known.append(sizes)
    return [Assignment(*key, shapes) for key, shapes in sorted(found.items(), key=lambda each: each[0][0])]


def _parts(name: str, value: Value, *, fields: bool = False, depth: int = 0) -> list[tuple[str, Value]]:
    """The value or the items of a tuple, unless they are no tensors; with `fields`, those of records too."""
    if isinstance(value, Tuple) and value.exact:
        inner = [(f"[{n}]", each) for n, each in enumerate(value.items)]
    else:
        inner = _fields(value) if fields and depth < _MAX_NESTING else []
    own = [(name, value)] if any(map(may_be_tensor, value.options())) else []
    return own + [
        part for step, each in inner for part in _parts(name + step, each, fields=fields, depth=depth + 1)
    ]


def _fields(value: Value) -> list[tuple[str, Value]]:
    """What a dict, list, dataclass or `ModelOutput` holds, each with the way to spell it."""
    if isinstance(value, Choice):
        return [field for each in value.options() for field in _fields(each)]
    if isinstance(value, Dict):
        return [(f"[{key!r}]", each) for key, each in entries_of(value).items()]
    if not isinstance(value, Object) or roles.MODULE in value.types:
        return []
    named = [
        (f".{name}", each)
        for name, each in value.vars.items()
        if isinstance(name, str) and name.isidentifier() and is_assigned(value, name)
    ]
    return named or [(f"[{n}]", each) for n, each in enumerate(exact_items(value) or ())]


def sizes_of(value: Value) -> Sizes | None:
    shape = value.shape
    if shape is None or shape.guessed:
        return None
    sizes = [each.size if isinstance(each.size, int) else str(each) for each in shape.axes]
    return (*["..."] * shape.open, *(None if each == "?" else each for each in sizes))
