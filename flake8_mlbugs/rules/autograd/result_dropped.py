from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Discarded
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import assign_tensor
from flake8_mlbugs.queries.paths import Site, is_loader
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import in_notebook, quote, starts_top_level_statement
from flake8_mlbugs.queries.values import Call, unwrapped
from flake8_mlbugs.rules.base import Report, rule

_CONVERSIONS = frozenset({ops.TO, ops.CAST})
_PURE = frozenset(
    {
        ops.RESHAPE,
        ops.RESHAPE_AS,
        ops.FLATTEN,
        ops.SQUEEZE,
        ops.UNSQUEEZE,
        ops.TRANSPOSE,
        ops.PERMUTE,
        ops.EXPAND,
        ops.REPEAT,
    }
    | {
        ops.ADD,
        ops.SUB,
        ops.MUL,
        ops.DIV,
        ops.POW,
        ops.NEG,
        ops.ABS,
        ops.EXP,
        ops.LOG,
        ops.SQRT,
        ops.ROUND,
        ops.CLAMP,
        ops.DETACH,
    }
    | {
        ops.SOFTMAX,
        ops.LOG_SOFTMAX,
        ops.SIGMOID,
        ops.TANH,
        ops.RELU,
        ops.ACTIVATION,
        ops.DROPOUT,
        ops.NORMALIZE,
        ops.COPY,
    }
    | {ops.MASKED_FILL, ops.POINTWISE, ops.TRIANGLE, ops.REORDER, ops.PAD, ops.WHERE, ops.CAT, ops.CUMSUM}
)
_OUT_OF_PLACE = _PURE | _CONVERSIONS
_TENSOR_ONLY = frozenset(
    {"masked_fill", "masked_scatter", "index_fill", "index_add", "index_copy", "unsqueeze"}
    | {"clamp_min", "clamp_max"}
)
_ALSO_PURE = _TENSOR_ONLY | {"scatter", "scatter_add", "index_put", "lerp", "addcmul", "addcdiv", "renorm"}


@rule("MLB038", Level.ERROR)
def result_dropped(program: Program) -> Iterator[Report]:
    """The result of an out-of-place tensor operation is dropped.

    `x.to(device)`, `x.masked_fill(...)` and `x.clamp(...)` give a new tensor and leave `x` as it was. As a
    statement they do nothing: the mask is never applied, or the tensor stays where it is. Modules, which
    move in place, make the habit easy to pick up.

    ## Example
    ```python
    import torch

    scores = torch.matmul(queries, keys)
    scores.masked_fill(mask, -1e9)
    weights = scores.softmax(-1)
    ```

    ## Fix
    ```python
    import torch

    scores = torch.matmul(queries, keys)
    scores = scores.masked_fill(mask, -1e9)
    weights = scores.softmax(-1)
    ```

    ## When to ignore
    When the call is only timed, or made to see whether it raises. Modules and receivers of unknown type
    are not reported, nor is a top-level expression in a notebook, which is shown.
    """
    for dropped in program.events(Discarded):
        at, call = dropped.at, dropped.value.origin
        if call is None or not (call.op in _OUT_OF_PLACE or (call.is_method and call.name in _ALSO_PURE)):
            continue
        if call.node is not at.node or not isinstance(at.node, ast.Call):
            continue
        if _may_act(call) or not _works_on_array(call):
            continue
        subject = (
            call.node_of(next(iter(call.signature), ""))
            if not call.is_method
            else getattr(at.node.func, "value", None)
        )
        is_top_level = starts_top_level_statement(at)
        if is_top_level and call.op != ops.TO and (not call.is_method or in_notebook(at)):
            continue
        if (is_top_level or call.op in _CONVERSIONS) and not _is_read_later(at, subject):
            continue
        if _is_a_probe(call):
            continue
        name = quote(subject, "its input")
        yield Report(
            at,
            f"{call.name.rpartition('.')[2]}() gives a new array and leaves {name} unchanged, so this "
            "statement does nothing; assign the result",
            fix=assign_tensor(program, call, subject) if _is_read_later(at, subject) else None,
        )


def _may_act(call: Call) -> bool:
    """Whether this form of an out-of-place operation may change something after all."""
    if (call.layer and not _is_plain_layer(call)) or call.name.endswith("_") or call.open_keywords:
        return True
    if "out" in call.keywords or call.const("inplace", False) is not False or "copy" in call.keywords:
        return True
    if not call.is_method and (
        call.name.startswith(("builtins.", "copy.")) or (call.op == ops.DROPOUT and not call.layer)
    ):
        return True
    # NumPy also takes `out` by position.
    is_numpy = roles.NDARRAY in call.first.types or call.name.startswith("numpy.")
    return is_numpy and len(call.args) > {ops.CLAMP: 3, ops.RESHAPE: 9, ops.CAST: 2, ops.TRANSPOSE: 9}.get(
        call.op, 1
    )


def _is_plain_layer(call: Call) -> bool:
    """Called within a `forward`, so as no warm-up, and surely built without `inplace`."""
    running, made = call.running_function, call.layer.arguments if call.layer else None
    return bool(
        running and running.name == "forward" and made and (call.op != ops.ACTIVATION or not made.args)
    )


def _works_on_array(call: Call) -> bool:
    if not call.is_method or call.name in _TENSOR_ONLY:
        return True
    if call.name in ("view", "permute") and len(call.args) > 2:
        return True
    # Modules have `to` and `float` too, so those alone do not show a tensor.
    source = unwrapped(call.first, _CONVERSIONS)
    if not set(roles.ARRAYS).isdisjoint(source.types):
        return all(unwrapped(each, _CONVERSIONS).types for each in source.options())
    if source.origin and source.op == ops.UNPACK:
        batch = source.origin.first
        return batch.op == ops.BATCH or (
            batch.origin is not None and batch.op == ops.ELEMENT and is_loader(batch.origin.first)
        )
    if source.origin and source.op == ops.ATTRIBUTE and source.origin.name == "grad":
        return True
    return source.op in (ops.FORWARD, ops.DATA)


def _is_a_probe(at: Call) -> bool:
    """The only statement of a `try` is run to see whether it raises, and so is `broadcast_to`."""
    scope = at.scope_node
    return at.name.endswith("broadcast_to") or any(
        isinstance(node, ast.Try) and len(node.body) == 1 and getattr(node.body[0], "value", None) is at.node
        for node in (ast.walk(scope) if scope else ())
    )


def _is_read_later(at: Site, subject: ast.AST | None) -> bool:
    """A bare `.cpu()` on a value that is not used again only waits for the GPU."""
    while isinstance(subject, (ast.Call, ast.Subscript)):
        subject = getattr(subject.func, "value", None) if isinstance(subject, ast.Call) else subject.value
    if not isinstance(subject, ast.Name):
        return isinstance(subject, ast.Attribute)
    scope = at.scope_node
    end = getattr(at.node, "end_lineno", at.line)
    return scope is not None and any(
        isinstance(node, ast.Name) and node.id == subject.id and node.lineno > end for node in ast.walk(scope)
    )
