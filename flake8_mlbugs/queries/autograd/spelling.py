"""What only the syntax of a statement on tensors shows."""

from __future__ import annotations

import ast
from math import inf

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.queries.syntax.statements import attributes_named, dotted, enclosing, parent_of, reads_of
from flake8_mlbugs.source.syntax import quote


def owner_text(target: Site, fallback: str) -> str:
    """`model.fc`, for the target `model.fc.requires_grad`."""
    return quote(target.node.value if isinstance(target.node, ast.Attribute) else None, fallback)


def assigns_literal(target: Site) -> bool:
    return isinstance(getattr(parent_of(target.module, target.node), "value", None), ast.Constant)


def reads_own_attribute(cls: Class, name: str) -> bool:
    """Whether a class or one of its bases reads `self.name`, be that code run or not."""
    return any(
        isinstance(node.ctx, ast.Load)
        and dotted(node.value) == "self"
        and each.node in enclosing(each.at.module, node)
        for each in cls.lineage
        for node in attributes_named(each.at.module, name)
    )


def subject_of(call: Call) -> ast.AST | None:
    """The receiver or the first argument, as it is written."""
    if call.is_method:
        return getattr(getattr(call.node, "func", None), "value", None)
    return call.node_of(next(iter(call.signature), ""))


def is_tried_alone(at: Site) -> bool:
    """Whether the site is the only statement of a `try`, and so is run to see whether it raises."""
    statement, block, *_ = *enclosing(at.module, at.node), None
    return isinstance(block, ast.Try) and block.body == [statement]


def is_read_later(at: Site, subject: ast.AST | None) -> bool:
    """Whether the variable or attribute that an expression starts from is used below the site."""
    while isinstance(subject, (ast.Call, ast.Subscript)):
        subject = getattr(subject.func, "value", None) if isinstance(subject, ast.Call) else subject.value
    if not isinstance(subject, ast.Name):
        return isinstance(subject, ast.Attribute)
    end, last = getattr(at.node, "end_lineno", at.line), getattr(at.scope_node, "end_lineno", inf)
    return any(end < each.lineno <= last for each in reads_of(at.module, subject.id))


def is_collected(call: Invocation) -> bool:
    """Whether the call is the item of a comprehension: `[train_step(batch) for batch in loader]`."""
    around = parent_of(call.at.module, call.at.node)
    return isinstance(around, (ast.ListComp, ast.GeneratorExp)) and around.elt is call.at.node


def is_written_call(at: Site) -> bool:
    return isinstance(at.node, ast.Call)
