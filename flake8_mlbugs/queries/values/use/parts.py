"""Which parts of a call's result the code goes on with."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.queries.values.use import reads

_OUTPUTS = frozenset({"logits", "hidden_states", "attentions", "past_key_values", "last_hidden_state"})


def skips_the_loss(forward: Site) -> bool:
    """Whether a ready-made network's output is read, and only for its other fields."""
    takers = list(_takers(forward, reads.path_to(forward.module, forward.node)))
    return bool(takers) and all(map(_takes_no_loss, takers))


def ignores_the_first_id(tokenize: Site) -> bool:
    """Whether the ids are only counted, or lose their start."""
    takers = list(_takers(tokenize, reads.path_to(tokenize.module, tokenize.node), "input_ids"))
    return bool(takers) and all(_drops_the_start(each) or _is_counted(each) for each in takers)


def _takers(at: Site, path: reads.Path, field: str = "", depth: int = 2) -> Iterator[reads.Path]:
    """The paths to what is given an expression's value or its `field`, by way of local variables."""
    while field and len(path) > 1 and _field_of(path[-2]) == field:
        path = path[:-1]
    match path[-2:-1]:
        case [ast.Assign(targets=[ast.Name(id=name)])] if depth:
            shared = at.module.memo(reads.seen_from_elsewhere, reads.scope_of(path))
            if shared is None or name in shared:
                yield path[:-1]
            for read in reads.later_reads(path, name):
                yield from _takers(at, reads.path_to(at.module, read), field, depth - 1)
        case [_]:
            yield path[:-1]


def _field_of(node: ast.AST) -> object:
    match node:
        case ast.Attribute(attr=key) | ast.Subscript(slice=ast.Constant(value=key)):
            return key
    return None


def _takes_no_loss(path: reads.Path) -> bool:
    """With labels, the loss is the first of the outputs."""
    match path[-2:]:
        case [ast.Assign(targets=[ast.Tuple(elts=[ast.Name(id="_"), *_])]), ast.Subscript(slice=ast.Slice())]:
            return True
        case [_, ast.Assign(targets=[ast.Tuple(elts=[ast.Name(id="_"), *_])])]:
            return True
    key = _field_of(path[-1])
    return key in _OUTPUTS or (isinstance(key, int) and key > 0)


def _drops_the_start(path: reads.Path) -> bool:
    for node in reversed(path):
        if not isinstance(node, ast.Subscript):
            break
        match node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice:
            case ast.Slice(lower=ast.Constant(value=1)):
                return True
    return False


def _is_counted(path: reads.Path) -> bool:
    match path[-1]:
        case ast.Call(func=ast.Name(id="len")) | ast.Attribute(attr="shape" | "size"):
            return True
    return False
