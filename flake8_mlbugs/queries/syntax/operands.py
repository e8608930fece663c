"""The expressions that were written for the inputs of an operation."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Value,
)
from flake8_mlbugs.domain.hints import name_of
from flake8_mlbugs.source.syntax import quote


def operand_node(call: Call, value: Value) -> ast.expr | None:
    """The expression that was written for one of a call's or operator's arguments."""
    node = call.node
    if isinstance(node, ast.BinOp):
        nodes = [node.left, node.right]
    elif isinstance(node, ast.Compare) and len(node.comparators) == 1:
        nodes = [node.left, *node.comparators]
    elif isinstance(node, ast.AugAssign):
        nodes = [node.target, node.value]
    else:
        return next((call.node_of(name) for name in call.signature if call[name] is value), None)
    return next((each for each, held in zip(nodes, call.args, strict=False) if held is value), None)


def operand_text(call: Call, value: Value, fallback: str) -> str:
    return quote(operand_node(call, value), name_of(value, fallback))
